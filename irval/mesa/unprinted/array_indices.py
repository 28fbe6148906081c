"""Which constant indexes an array. Mesa prints `(*%1)[2]` and hides the value that holds the 2."""

from __future__ import annotations

from irval.ir import Const, Def, Deref, Function
from irval.ir.dominance import Dominance


def index_holders(function: Function) -> dict[Deref, Def]:
    """For each constant index, the `load_const` that most likely holds it. One that has none needs a new constant.

    That is the nearest with no use in the text, for it is there for some reason. Otherwise it is the nearest of all.
    """
    constants: dict[tuple[int, int], list[Const]] = {}
    holders: dict[Deref, Def] = {}
    dominance = None
    for instr in function.instructions():
        if isinstance(instr, Const) and len(instr.values) == 1:
            constants.setdefault((instr.values[0], instr.dest.bit_size), []).append(instr)
        elif isinstance(instr, Deref) and instr.const_index is not None and instr.block:
            dominance = dominance or Dominance(function)
            bit_size = instr.dest.bit_size
            nearest_first = constants.get((instr.const_index % (1 << bit_size), bit_size), [])[::-1]
            for constant in sorted(nearest_first, key=lambda each: bool(each.dest.uses)):
                if constant.block and dominance.dominates(constant.block, instr.block):
                    holders[instr] = constant.dest
                    break
    return holders
