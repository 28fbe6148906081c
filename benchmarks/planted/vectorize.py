"""Merges neighbouring loads, and neighbouring stores, within a block. A load moves up and a store moves down."""

from attrs import frozen
from memory import Access, access_of, is_barrier, is_opaque, may_alias

from irval.ir import Def, Function, Instr, Intrinsic, Src, ops
from irval.ir.accesses import alignment_of
from irval.ir.builder import Builder, swizzle
from irval.ir.index_values import typed_index
from irval.ir.indices import int_index, written_channels
from irval.ir.rewrite import remove, replace
from irval.passes import FunctionPass

BUGS = {
    "load_past_store": "moves a load above a store to its address",
    "store_past_load": "moves a store below a load of its address",
    "past_atomic": "does not count an atomic as a hazard",
    "past_barrier": "moves an access across a barrier",
    "any_buffer": "pairs accesses to different buffers",
    "first_alignment": "keeps the alignment of the earlier access, though the later has the lower address",
    "full_write_mask": "writes every component of a merged store",
    "drops_access": "leaves the access flags off a merged access",
}
MAX_COMPONENTS = 4


@frozen
class Vectorize(FunctionPass):
    bug: str = ""

    def run(self, function: Function) -> bool:
        progress = False
        for block in function.blocks():
            candidates: list[Access] = []
            for instr in block:
                access = access_of(instr)
                if access is None or access.kind == "atomic" or "volatile" in access.flags:
                    continue
                for earlier in reversed(candidates):
                    if self.are_neighbours(earlier, access) and self.can_meet(earlier, access):
                        candidates.remove(earlier)
                        access, progress = self.merge(earlier, access), True
                        # They may have read a load that is now gone.
                        candidates = [access_of(each.instr) or each for each in candidates]
                        break
                candidates.append(access)
        return progress

    def are_neighbours(self, a: Access, b: Access) -> bool:
        return (
            (a.instr.op, a.base, a.stride, a.flags) == (b.instr.op, b.base, b.stride, b.flags)
            and (a.buffer == b.buffer or self.bug == "any_buffer")
            and (a.end == b.offset or b.end == a.offset)
            and a.data.num_components + b.data.num_components <= MAX_COMPONENTS
        )

    def can_meet(self, first: Access, second: Access) -> bool:
        moved, instr = second if first.kind == "load" else first, first.instr.next
        while instr is not second.instr:
            if instr is None or self.is_hazard(instr, moved):
                return False
            instr = instr.next
        return True

    def is_hazard(self, instr: Instr, moved: Access) -> bool:
        other = access_of(instr)
        if other is None:
            return is_opaque(instr) and not (self.bug == "past_barrier" and is_barrier(instr))
        if moved.kind == other.kind == "load":
            return False
        if self.bug == f"{moved.kind}_past_{other.kind}" or (self.bug == "past_atomic" and other.kind == "atomic"):
            return False
        return may_alias(moved, other)

    def merge(self, first: Access, second: Access) -> Access:
        low, high = sorted((first, second), key=lambda access: access.offset)
        kept = first if first.kind == "load" else second
        b = Builder.before(kept.instr)
        roles = ops.intrinsic(kept.instr.op).roles
        srcs = {role: src.value for role, src in zip(roles, kept.instr.srcs, strict=True)}
        indices = dict(kept.instr.indices)
        if kept is not low:
            # The base takes what it can of the step back, so that the offset does not wrap around.
            from_base = min(int_index(kept.instr, "base"), kept.offset - low.offset)
            if from_base:
                indices["base"] = int_index(kept.instr, "base") - from_base
            srcs["offset"] = b.iadd(srcs["offset"], low.offset - kept.offset + from_base)
        aligned = first if self.bug == "first_alignment" else low
        indices["align_mul"], indices["align_offset"] = alignment_of(aligned.instr)
        if "range" in indices:
            indices["range_base"], indices["range"] = 0, 0xFFFFFFFF
        if self.bug == "drops_access" and "access" in indices:
            indices["access"] = typed_index("access", "none")

        split = low.data.num_components
        width = split + high.data.num_components
        dest = Def(low.data.bit_size, width) if kept.kind == "load" else None
        if dest is None:
            parts = [swizzle(each.data, channel) for each in (low, high) for channel in range(each.data.num_components)]
            srcs["value"] = b.vec(*parts)
            mask = _write_mask(low) | _write_mask(high) << split
            indices["write_mask"] = (1 << width) - 1 if self.bug == "full_write_mask" else mask
        merged = b.insert(Intrinsic(dest, [Src(value) for value in srcs.values()], kept.instr.op, indices))
        if dest is None:
            remove(low.instr)
            remove(high.instr)
        else:
            low_part, high_part = b.channel(dest, range(split)), b.channel(dest, range(split, width))
            replace(low.instr, low_part)
            replace(high.instr, high_part)
        access = access_of(merged)
        assert access is not None
        return access


def _write_mask(store: Access) -> int:
    return sum(1 << channel for channel in written_channels(store.instr, store.data.num_components))
