"""The rule for the undefined bits of each instruction. Sources are 64 bits wide, extended by their types' signs."""

from collections.abc import Sequence

import numpy as np

from irval.backend_gen.isa import Cond, Instruction, Op, Type
from irval.backend_gen.isa.operands import Reg
from irval.checkers.uninitialized import bits
from irval.launch.model import Array


def _shift(inst: Instruction, dst: Reg) -> bits.Rule:
    width = 8 * inst.srcs[0].type.size
    count_mask = np.uint64(63 if 8 in (inst.srcs[0].type.size, dst.type.size) else 31)

    def rule(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
        shadow, count = shadows[0], values[1] & count_mask
        if inst.op is Op.SHL:
            shifted = shadow << count
        elif inst.op is Op.ASR:
            shifted = (shadow.view(np.int64) >> count.view(np.int64)).view(np.uint64)
        else:
            shifted = (shadow & np.uint64(2**width - 1)) >> count
        result: Array = shifted | (bits.spread(shadows[1] & count_mask) & bits.spread(shadow | values[0]))
        return result

    return rule


_BITWISE: dict[Op, bits.Rule] = {
    Op.NOT: bits.union,
    Op.XOR: bits.union,
    Op.AND: bits.conjunction,
    Op.OR: bits.disjunction,
}
_OTHERS: dict[Op, bits.Rule] = {Op.ADD: bits.total, Op.MACH: bits.whole_product}


def keeps_bits(inst: Instruction, dst: Reg) -> bool:
    """Whether a move or a select hands on the bits of its source as they are."""
    is_plain = not inst.saturate and not is_modified(inst)
    return is_plain and all(_converts_bitwise(source.type, dst.type) for source in inst.srcs)


def rule_for(inst: Instruction, dst: Reg) -> bits.Rule:
    """Any undefined bit spoils the whole result, unless the operation is known to keep bits apart."""
    if inst.op is Op.MOV and keeps_bits(inst, dst):
        return bits.union
    is_compare = inst.op is Op.CMP
    if inst.saturate or any(each.type.is_float for each in (inst.srcs if is_compare else (dst, *inst.srcs))):
        return bits.whole
    if inst.op in _BITWISE:
        return _inverting(inst, _BITWISE[inst.op])
    if inst.op is Op.MUL:
        return bits.product
    if is_modified(inst):
        return bits.carried if inst.op is Op.ADD else bits.whole
    if inst.op is Op.SEL and inst.cond in (Cond.LT, Cond.GE):
        return bits.extreme(is_signed=inst.srcs[0].type is not Type.UQ, is_least=inst.cond is Cond.LT)
    if is_compare:
        return _comparison(inst)
    if inst.op in (Op.SHL, Op.SHR, Op.ASR):
        return _shift(inst, dst)
    return _OTHERS.get(inst.op, bits.whole)


def _inverting(inst: Instruction, rule: bits.Rule) -> bits.Rule:
    """To a logical operation, a negated source is an inverted one."""
    inverted = [isinstance(source, Reg) and source.negate for source in inst.srcs]
    return lambda shadows, values: rule(
        shadows, [~each if flip else each for each, flip in zip(values, inverted, strict=True)]
    )


def _comparison(inst: Instruction) -> bits.Rule:
    if inst.cond in (Cond.EQ, Cond.NE):
        return bits.equality
    less = bits.unsigned_order if any(source.type is Type.UQ for source in inst.srcs) else bits.signed_order
    if inst.cond in (Cond.LT, Cond.GE):
        return less
    return lambda shadows, values: less(shadows[::-1], values[::-1])


def is_modified(inst: Instruction) -> bool:
    return any(isinstance(source, Reg) and (source.negate or source.absolute) for source in inst.srcs)


def _converts_bitwise(source: Type, destination: Type) -> bool:
    return source is destination or not (source.is_float or destination.is_float)
