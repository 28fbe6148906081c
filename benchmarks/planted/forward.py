"""Store-to-load forwarding: a load of what a dominating store wrote becomes the stored value."""

from attrs import define, frozen
from memory import Access, access_of, instructions_in, is_barrier, is_opaque, may_alias

from irval.ir import Block, CFNode, Function, If, Instr, Jump, Loop
from irval.ir.builder import Builder
from irval.ir.indices import written_channels
from irval.ir.rewrite import replace
from irval.passes import FunctionPass

BUGS = {
    "same_start_only": "misses a store that overlaps the known one but starts elsewhere",
    "distinct_buffers": "takes two bindings for different memory, without `restrict`",
    "distinct_bases": "takes offsets with different variable parts for different addresses",
    "ignores_write_mask": "forwards a component that the store did not write",
    "word_components": "counts components in 4 bytes, whatever their size",
    "past_barrier": "keeps what it knows across a barrier",
    "ignores_back_edge": "enters a loop without forgetting what the loop overwrites",
    "ignores_else": "forgets after an if only what the then branch overwrites",
}


@frozen
class Forward(FunctionPass):
    bug: str = ""

    def run(self, function: Function) -> bool:
        walk = _Walk(self.bug)
        walk.body(function.body, [])
        return walk.progress


@define
class _Walk:
    """`known` is always the stores whose data is still in memory."""

    bug: str
    progress: bool = False

    def body(self, nodes: list[CFNode], known: list[Access]) -> list[Access]:
        for node in nodes:
            if isinstance(node, Block):
                known = self.block(node, known)
            elif isinstance(node, If):
                after_then, after_else = (self.body(branch, known) for branch in node.bodies)
                if self.bug == "ignores_else":
                    after_else = known
                known = [store for store in after_then if store in after_else]
            else:
                known = self.loop(node, known)
        return known

    def loop(self, loop: Loop, known: list[Access]) -> list[Access]:
        lasting = known
        for instr in instructions_in([loop]):
            lasting = self.survivors(lasting, instr)
        self.body(loop.body, known if self.bug == "ignores_back_edge" else lasting)
        self.body(loop.continue_body, lasting)
        return lasting

    def block(self, block: Block, known: list[Access]) -> list[Access]:
        for instr in block:
            known = self.survivors(known, instr)
            access = access_of(instr)
            if access is None or access.flags & {"volatile", "coherent"}:
                continue
            if access.kind == "store":
                known = [*known, access]
            elif access.kind == "load":
                self.progress |= any(self.forward(store, access) for store in reversed(known))
        return known

    def survivors(self, known: list[Access], instr: Instr) -> list[Access]:
        access = access_of(instr)
        if access is None:
            harmless = isinstance(instr, Jump) or (self.bug == "past_barrier" and is_barrier(instr))
            return [] if is_opaque(instr) and not harmless else known
        return known if access.kind == "load" else [store for store in known if not self.overwrites(access, store)]

    def overwrites(self, new: Access, old: Access) -> bool:
        if self.bug == "same_start_only" and new.origin == old.origin:
            return new.offset == old.offset
        if self.bug == "distinct_buffers" and new.buffer != old.buffer:
            return False
        if self.bug == "distinct_bases" and new.buffer == old.buffer and new.base != old.base:
            return False
        return may_alias(new, old)

    def forward(self, store: Access, load: Access) -> bool:
        distance = load.offset - store.offset
        if store.origin != load.origin or store.stride != load.stride or distance % store.stride:
            return False
        if distance < 0 or load.end > store.end:
            return False
        first = distance // (4 if self.bug == "word_components" else store.stride)
        wanted, width = range(first, first + load.data.num_components), store.data.num_components
        written = range(width) if self.bug == "ignores_write_mask" else written_channels(store.instr, width)
        if not set(wanted) <= set(written):
            return False
        replace(load.instr, Builder.before(load.instr).channel(store.data, wanted))
        return True
