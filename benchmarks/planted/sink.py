"""Code sinking: arithmetic and loads move down to their first use, and into the one branch that needs them."""

from attrs import frozen
from memory import access_of, instructions_in, is_barrier, is_opaque, may_alias

from irval.ir import Alu, Block, Call, CFNode, Def, Function, If, Instr, Intrinsic, Jump, Loop, PhiSrc, Src, ops
from irval.ir.effects import can_speculate
from irval.ir.nodes import walk
from irval.ir.rewrite import Cursor, block_of, first_block, move, neighbour, place_of
from irval.passes import FunctionPass

BUGS = {
    "past_store": "moves a load below a store to its address",
    "past_nested_store": "does not look for stores inside an if or a loop that it steps over",
    "past_barrier": "moves a load below a barrier",
    "past_call": "moves a load below a call",
    "past_store_reg": "moves a read of a register below a write of it",
    "into_loop": "moves a load into a loop that overwrites its address",
    "subgroup_operations": "moves a vote, a ballot or a reduction into a branch",
    "atomics": "moves an atomic into a branch, as if it were a load",
}
_SUBGROUP_OPERATIONS = ("vote_any", "vote_all", "vote_ieq", "ballot", "reduce", "inclusive_scan", "exclusive_scan")


@frozen
class Sink(FunctionPass):
    bug: str = ""

    def run(self, function: Function) -> bool:
        progress = False
        for instr in reversed(list(function.instructions())):
            if instr.dest is not None and instr.dest.uses and self.can_move(instr):
                place = self.latest_place(instr, instr.dest)
                if place != Cursor.after(instr):
                    move(instr, place)
                    progress = True
        return progress

    def can_move(self, instr: Instr) -> bool:
        if not isinstance(instr, Intrinsic):
            return isinstance(instr, Alu) and can_speculate(instr)
        if access := access_of(instr):
            return "volatile" not in access.flags and (access.kind == "load" or self.bug == "atomics")
        return instr.op == "load_reg" or (self.bug == "subgroup_operations" and instr.op in _SUBGROUP_OPERATIONS)

    def latest_place(self, instr: Instr, value: Def) -> Cursor:
        users = {use.user for use in value.uses if not isinstance(use, PhiSrc)}
        needed_in = {_block_of_use(use) for use in value.uses}
        block, following = block_of(instr), instr.next
        while True:
            while following is not None:
                if following in users or isinstance(following, Jump) or self.is_hazard(following, instr):
                    return Cursor(block, following)
                following = following.next
            body, position = place_of(block)
            if block in needed_in or position + 1 == len(body):
                return Cursor(block)
            onward = self.next_block(instr, body[position + 1], needed_in)
            if onward is None:
                return Cursor(block)
            block, following = onward, Cursor.at_start(onward).next

    def next_block(self, instr: Instr, node: CFNode, needed_in: set[Block]) -> Block | None:
        """The block in or after an if or a loop to which an instruction can go on from just before it."""
        assert isinstance(node, If | Loop)
        if isinstance(node, If) or self.bug == "into_loop":
            for body in node.bodies:
                if needed_in <= set(walk(body)):
                    return first_block(body)
        if not needed_in.isdisjoint(walk([node])):
            return None
        for inner in instructions_in([node]):
            overlooked = self.bug == "past_nested_store" and access_of(inner) is not None
            if isinstance(inner, Jump) or (self.is_hazard(inner, instr) and not overlooked):
                return None
        return neighbour(node, 1)

    def is_hazard(self, instr: Instr, moved: Instr) -> bool:
        if not isinstance(moved, Intrinsic):
            return False
        if moved.op == "load_reg":
            return self.bug != "past_store_reg" and _writes_register(instr, moved.srcs[0].value)
        access, other = access_of(moved), access_of(instr)
        if access is None:
            return False
        if other is not None:
            overlooked = self.bug == "past_store" and other.kind == "store"
            return (access.kind, other.kind) != ("load", "load") and may_alias(access, other) and not overlooked
        if (self.bug == "past_barrier" and is_barrier(instr)) or (self.bug == "past_call" and isinstance(instr, Call)):
            return False
        return is_opaque(instr)


def _writes_register(instr: Instr, register: Def) -> bool:
    is_store = isinstance(instr, Intrinsic) and ops.intrinsic(instr.op).kind == "store"
    return is_store and any(src.value is register for src in instr.srcs)


def _block_of_use(use: Src) -> Block:
    """A phi reads its source at the end of the predecessor, and an if its condition in the block before it."""
    if isinstance(use, PhiSrc):
        return use.pred
    assert use.user is not None
    return neighbour(use.user, -1) if isinstance(use.user, If) else block_of(use.user)
