"""Common subexpression elimination."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from attrs import frozen

from irval.ir import Alu, Block, Const, Def, Deref, Dominance, Function, Instr, Intrinsic, Phi, Src, Tex, Undef, ops
from irval.ir.effects import can_reorder
from irval.ir.rewrite import constant, replace
from irval.passes.base import FunctionPass, Rewrite, sweep


@frozen
class Cse(FunctionPass):
    """Replace an instruction with an equal one that dominates it."""

    def run(self, function: Function) -> bool:
        return number_values(function)


def number_values(function: Function, first: Sequence[Rewrite] = ()) -> bool:
    """Eliminate common subexpressions, offering each instruction to the rewrites in `first` beforehand."""
    table = _Available()
    return sweep(table.walk(Dominance(function)), [*first, table.reuse])


class _Available:
    """The values computed by the blocks that dominate the current one."""

    def __init__(self) -> None:
        self.values: dict[Hashable, Def] = {}
        self.added: list[Hashable] = []

    def walk(self, dominance: Dominance) -> Iterator[Block]:
        """The blocks of the dominator tree. Before each, forget the values of the blocks that do not dominate it."""
        pending = [(dominance.order[0], 0)]
        while pending:
            block, inherited = pending.pop()
            while len(self.added) > inherited:
                del self.values[self.added.pop()]
            yield block
            pending += [(child, len(self.added)) for child in reversed(dominance.children[block])]

    def reuse(self, instr: Instr) -> bool:
        value = instr.dest
        if value is None or not (isinstance(instr, Phi) or can_reorder(instr)):
            return False
        key = (value.bit_size, value.num_components, _meaning(instr))
        earlier = self.values.get(key)
        if earlier is None:
            self.values[key] = value
            self.added.append(key)
            return False
        if earlier is value:
            return False
        replace(instr, earlier)
        return True


def _operand(src: Src) -> Hashable:
    bits = constant(src)
    return (src.value, src.swizzle) if bits is None else (src.value.bit_size, bits)


def _meaning(instr: Instr) -> Hashable:
    """A key that is equal for two instructions that compute the same."""
    if isinstance(instr, Const):
        return instr.values
    operands = tuple([_operand(src) for src in instr.srcs])
    if isinstance(instr, Alu):
        # Float arithmetic keeps its order, because that decides which of two NaNs it yields.
        in_any_order = len(operands) == 2 and ops.alu(instr.op).commutes_exactly
        return instr.op, instr.flags, instr.fp_math, frozenset(operands) if in_any_order else operands
    if isinstance(instr, Intrinsic):
        return instr.op, operands, tuple(instr.indices.items())
    if isinstance(instr, Phi):
        return instr.block, frozenset(zip([src.pred for src in instr.srcs], operands, strict=True))
    if isinstance(instr, Deref):
        target = instr.var, instr.const_index, instr.member
        return instr.kind, operands, target, instr.modes, instr.type, tuple(instr.layout.items()), instr.remarks
    if isinstance(instr, Tex):
        details = instr.result_type, tuple(instr.indices.items()), instr.gather_offsets, instr.flags
        return instr.op, operands, tuple([src.kind for src in instr.srcs]), details
    return Undef if isinstance(instr, Undef) else instr
