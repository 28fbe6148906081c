"""Which bits of a result are undefined, given those of its sources. A shadow is an array of unsigned integers."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from irval.backend_gen.isa import Instruction, Op, Type
from irval.backend_gen.isa.operands import Reg
from irval.launch.model import Array

Rule: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], Array]
"""From the sources' shadows and values to the result's shadow. All are 64 bits wide, extended by their types' signs."""


def spread(shadow: Array) -> Array:
    """All bits, wherever any is."""
    ones: Array = np.negative(shadow != 0, dtype=np.uint64)
    return ones


def _union(shadows: Sequence[Array], _: Sequence[Array]) -> Array:
    return reduce(np.bitwise_or, shadows)


def _whole(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    return spread(_union(shadows, values))


def _carried(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """A carry only travels upwards."""
    either = _union(shadows, values)
    return either | np.negative(either)


def _and(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """A defined 0 decides the result."""
    (first, second), (a, b) = shadows, values
    return (first | second) & (first | a) & (second | b)


def _or(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    return _and(shadows, [~value for value in values])


def _shift(inst: Instruction, dst: Reg) -> Rule:
    bits = 8 * inst.srcs[0].type.size
    count_mask = np.uint64(63 if 8 in (inst.srcs[0].type.size, dst.type.size) else 31)

    def rule(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
        shadow, count = shadows[0], values[1] & count_mask
        if inst.op is Op.SHL:
            shifted = shadow << count
        elif inst.op is Op.ASR:
            shifted = (shadow.view(np.int64) >> count.view(np.int64)).view(np.uint64)
        else:
            shifted = (shadow & np.uint64(2**bits - 1)) >> count
        result: Array = shifted | spread(shadows[1] & count_mask)
        return result

    return rule


_BITWISE: dict[Op, Rule] = {Op.NOT: _union, Op.XOR: _union, Op.AND: _and, Op.OR: _or}


def keeps_bits(inst: Instruction, dst: Reg) -> bool:
    """Whether a move or a select hands on the bits of its source as they are."""
    is_plain = not inst.saturate and not _is_modified(inst)
    return is_plain and all(_converts_bitwise(source.type, dst.type) for source in inst.srcs)


def rule_for(inst: Instruction, dst: Reg) -> Rule:
    """Any undefined bit spoils the whole result, unless the operation is known to keep bits apart."""
    if inst.op is Op.MOV and keeps_bits(inst, dst):
        return _union
    if inst.saturate or any(each.type.is_float for each in (dst, *inst.srcs)):
        return _whole
    if inst.op in (Op.ADD, Op.MUL):
        return _carried
    if _is_modified(inst):
        return _whole
    if inst.op in (Op.SHL, Op.SHR, Op.ASR):
        return _shift(inst, dst)
    return _BITWISE.get(inst.op, _whole)


def _is_modified(inst: Instruction) -> bool:
    return any(isinstance(source, Reg) and (source.negate or source.absolute) for source in inst.srcs)


def _converts_bitwise(source: Type, destination: Type) -> bool:
    return source is destination or not (source.is_float or destination.is_float)
