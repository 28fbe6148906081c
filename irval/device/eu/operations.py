"""What each arithmetic opcode computes, on sources that already share one working type."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from irval.backend_gen.isa import Cond, Op
from irval.backend_gen.isa.opcodes import MathFn
from irval.device.eu.floats import fused
from irval.launch.model import Array

Function: TypeAlias = Callable[..., Array]


class Needs(Enum):
    """The working type that an integer operation needs."""

    LOW_BITS = auto()  # The low bits of the result depend on those of the sources alone, so it may wrap.
    VALUES = auto()  # Any type that holds the sources holds the result.
    HEADROOM = auto()  # More bits than the sources have.
    DWORDS = auto()  # Bit fields of unsigned dwords.


class IntegerOperation(NamedTuple):
    needs: Needs
    function: Function


def _same(value: Array) -> Array:
    return value


def _trailing_zeros(value: Array) -> Array:
    count: Array = np.bitwise_count(~value & (value - 1)).astype(np.uint32)
    return count


def _leading_zeros(value: Array) -> Array:
    count: Array = (32 - np.frexp(value.astype(np.float64))[1]).astype(np.uint32)
    return count


def _or_all_ones(count: Array) -> Array:
    """Where no bit was found, the result is all ones."""
    return np.where(count == 32, np.uint32(0xFFFF_FFFF), count)


def _first_bit_high(value: Array) -> Array:
    """The first bit from the top that differs from the sign, which for an unsigned source is 0."""
    return _or_all_ones(_leading_zeros(np.where(value < 0, ~value, value)))


def _reverse(value: Array) -> Array:
    for shift, mask in ((1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0F0F_0F0F)):
        value = ((value >> shift) & mask) | ((value & mask) << shift)
    return value.byteswap()


def _extract(width: Array, offset: Array, value: Array) -> Array:
    width, offset = width & 31, offset & 31
    mask = (1 << width) - 1
    return np.asarray((value >> offset) & mask)


def extract_signed(width: Array, offset: Array, value: Array) -> Array:
    field = _extract(width, offset, value)
    sign = (1 << (width & 31)) >> 1
    return np.asarray((field ^ sign) - sign)


def _field_mask(width: Array, offset: Array) -> Array:
    return np.asarray(((1 << (width & 31)) - 1) << (offset & 31))


def _insert(mask: Array, new: Array, old: Array) -> Array:
    return np.asarray(((new << _trailing_zeros(mask)) & mask) | (old & ~mask))


def is_nan(value: Array) -> Array:
    """Unlike `np.isnan`, it takes every working type."""
    return np.asarray(value != value)


def _quotient(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b)


def divide(function: Function, signed: bool) -> Function:
    """Dividing by zero gives the type's extreme, as quotient and as remainder."""

    def guarded(a: Array, b: Array) -> Array:
        extreme = np.where(a < 0, -(1 << 31), (1 << 31) - 1) if signed else (1 << 32) - 1
        return np.where(b == 0, extreme, function(a, b))

    return guarded


DIVISIONS: dict[MathFn | None, Function] = {MathFn.IDIV: _quotient, MathFn.IQOT: _quotient, MathFn.IREM: np.fmod}

# A shift's count is already reduced to the width of its operands, and an accumulator is a last, implicit source.
INTEGER = {
    Op.MOV: IntegerOperation(Needs.VALUES, _same),
    Op.NOT: IntegerOperation(Needs.LOW_BITS, np.invert),
    Op.AND: IntegerOperation(Needs.LOW_BITS, np.bitwise_and),
    Op.OR: IntegerOperation(Needs.LOW_BITS, np.bitwise_or),
    Op.XOR: IntegerOperation(Needs.LOW_BITS, np.bitwise_xor),
    Op.SHL: IntegerOperation(Needs.LOW_BITS, np.left_shift),
    Op.SHR: IntegerOperation(Needs.VALUES, np.right_shift),
    Op.ASR: IntegerOperation(Needs.VALUES, np.right_shift),
    Op.ADD: IntegerOperation(Needs.LOW_BITS, np.add),
    Op.MUL: IntegerOperation(Needs.LOW_BITS, np.multiply),
    Op.MAC: IntegerOperation(Needs.LOW_BITS, lambda a, b, accumulator: a * b + accumulator),
    Op.AVG: IntegerOperation(Needs.HEADROOM, lambda a, b: (a + b + 1) >> 1),
    Op.MACH: IntegerOperation(Needs.HEADROOM, lambda a, b: (a * b) >> 32),
    Op.ADDC: IntegerOperation(Needs.DWORDS, np.add),
    Op.SUBB: IntegerOperation(Needs.DWORDS, np.subtract),
    Op.LZD: IntegerOperation(Needs.DWORDS, _leading_zeros),
    Op.FBH: IntegerOperation(Needs.HEADROOM, _first_bit_high),
    Op.FBL: IntegerOperation(Needs.DWORDS, lambda value: _or_all_ones(_trailing_zeros(value))),
    Op.CBIT: IntegerOperation(Needs.DWORDS, np.bitwise_count),
    Op.BFREV: IntegerOperation(Needs.DWORDS, _reverse),
    Op.BFE: IntegerOperation(Needs.HEADROOM, _extract),
    Op.BFI1: IntegerOperation(Needs.DWORDS, _field_mask),
    Op.BFI2: IntegerOperation(Needs.DWORDS, _insert),
}
ACCUMULATED: dict[Op, Function] = {Op.MACH: np.multiply, Op.ADDC: lambda a, b: a + b < a, Op.SUBB: np.less}
"""What these opcodes leave in the accumulator, in place of their result."""


def _in_doubles(function: Function) -> Function:
    """Round once, from double precision. Hardware is looser."""
    return lambda *sources: function(*(source.astype(np.float64) for source in sources)).astype(sources[0].dtype)


def _dot(terms: int, homogeneous: bool = False) -> Function:
    """Each four channels receive the sum over their first `terms`."""

    def dot(a: Array, b: Array) -> Array:
        a, b = np.broadcast_arrays(a, b)
        left, right = (np.resize(x, (max(len(a) // 4, 1), 4, a.shape[1])) for x in (a, b))
        total = (left * right)[:, :terms].sum(axis=1) + (right[:, 3] if homogeneous else 0)
        return np.repeat(total, 4, axis=0)[: len(a)]

    return _in_doubles(dot)


FLOAT: dict[Op, Function] = {
    Op.MOV: _same,
    Op.ADD: np.add,
    Op.MUL: np.multiply,
    Op.MAD: lambda c, a, b: fused(a, b, c),
    Op.MADM: lambda c, a, b: fused(a, b, c),
    Op.MAC: fused,
    Op.LRP: _in_doubles(lambda t, a, b: t * a + (1 - t) * b),
    Op.FRC: lambda value: value - np.floor(value),
    Op.RNDU: np.ceil,
    Op.RNDD: np.floor,
    Op.RNDE: np.rint,
    Op.RNDZ: np.trunc,
    Op.DP2: _dot(2),
    Op.DP3: _dot(3),
    Op.DP4: _dot(4),
    Op.DPH: _dot(3, homogeneous=True),
}
DIRECTED: dict[Op, Function] = {
    Op.ADD: lambda mode, a, b: fused(a, np.ones(1, a.dtype), b, mode),
    Op.MUL: lambda mode, a, b: fused(a, b, -np.zeros(1, a.dtype), mode),
    Op.MAD: lambda mode, c, a, b: fused(a, b, c, mode),
    Op.MADM: lambda mode, c, a, b: fused(a, b, c, mode),
    Op.MAC: lambda mode, a, b, c: fused(a, b, c, mode),
}
"""The opcodes that obey cr0's rounding mode, for when it is not to nearest."""
NEAREST_ONLY = (Op.LRP, Op.DP2, Op.DP3, Op.DP4, Op.DPH)
"""These would obey it too, but how they round their partial results is not known."""


def early_out(*sources: Array) -> Array:
    """The channels in which a math macro gives its final result at once, and the `madm` steps are skipped.

    Those are the ones with a zero, an infinity or a NaN, or a number so extreme that `madm` would need wider exponents.
    """
    reach = 2.0 ** (np.finfo(sources[0].dtype).maxexp // 4 - 1)
    sizes = np.broadcast_arrays(*(abs(source) for source in sources))
    return np.asarray(~np.logical_and.reduce([(size > 1 / reach) & (size < reach) for size in sizes]))


MATH: dict[MathFn | None, Function] = {
    MathFn.INV: np.reciprocal,
    MathFn.LOG: _in_doubles(np.log2),
    MathFn.EXP: _in_doubles(np.exp2),
    MathFn.SQT: np.sqrt,
    MathFn.RSQT: _in_doubles(lambda value: 1 / np.sqrt(value)),
    MathFn.SIN: _in_doubles(np.sin),
    MathFn.COS: _in_doubles(np.cos),
    MathFn.FDIV: np.divide,
    MathFn.POW: _in_doubles(np.power),
    MathFn.INVM: lambda a, b: np.where(early_out(a, b), a / b, 1 / b),
    MathFn.RSQTM: lambda value: np.where(early_out(value), np.sqrt(value), 1 / np.sqrt(value)),
}

COMPARISONS: dict[Cond | None, Function] = {
    Cond.EQ: np.equal,
    Cond.NE: np.not_equal,
    Cond.GT: np.greater,
    Cond.GE: np.greater_equal,
    Cond.LT: np.less,
    Cond.LE: np.less_equal,
    Cond.UN: lambda a, b: is_nan(a) | is_nan(b),
}


def extremum(cond: Cond | None, is_float: bool) -> Function:
    """`sel` with a conditional modifier. It prefers a number to a NaN, and holds -0 to be less than +0."""
    compare, least = COMPARISONS[cond], cond in (Cond.LT, Cond.LE)
    if not is_float and (least or cond in (Cond.GT, Cond.GE)):
        return np.minimum if least else np.maximum

    def choose(a: Array, b: Array) -> Array:
        takes_first = np.where(a == b, np.signbit(a) == least, compare(a, b) | is_nan(b))
        return np.where(takes_first, a, b)

    return choose
