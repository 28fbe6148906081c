"""Recipes for integer arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from operator import add

from irval.backend_gen.codegen.lower.conversions import b2i, i2i, u2u
from irval.backend_gen.codegen.lower.number import Number, Vector, hi, lo, pair
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    iadd_sat,
    ilt,
    imax,
    imin,
    imul_high,
    ine,
    irem,
    ishr,
    uadd_sat,
    ult,
    umax,
    umin,
    umul_high,
)
from irval.backend_gen.codegen.lower.recipes.bits import extract_signed, extract_unsigned, shfr, sign_mask
from irval.backend_gen.codegen.lower.recipes.table import Recipe, Recipes

recipe = Recipes()

Extract = Callable[[Number, int, int], Number]


@recipe("mov", "imov", "fmov")
def _move(a: Number) -> Number:
    return a


@recipe()
def isub(a: Number, b: Number) -> Number:
    return a + -b


@recipe()
def iadd3(a: Number, b: Number, c: Number) -> Number:
    return a + b + c


@recipe()
def isign(a: Number) -> Number:
    return imax(imin(a, 1), -1)


@recipe("iadd_sat")
def saturating_iadd(a: Number, b: Number) -> Number:
    total = a + b
    overflows = ilt((a ^ total) & (b ^ total), 0)
    return bcsel(overflows, _limit_towards(a), total)


@recipe()
def isub_sat(a: Number, b: Number) -> Number:
    difference = a - b
    overflows = ilt((a ^ b) & (a ^ difference), 0)
    return bcsel(overflows, _limit_towards(a), difference)


def _limit_towards(a: Number) -> Number:
    """The least signed number if `a` is negative, and else the greatest."""
    return sign_mask(a) ^ (a.sign_bit - 1)


@recipe("uadd_sat")
def saturating_uadd(a: Number, b: Number) -> Number:
    return a + umin(b, ~a)


@recipe()
def usub_sat(a: Number, b: Number) -> Number:
    return a - umin(a, b)


@recipe()
def uadd_carry(a: Number, b: Number) -> Number:
    return b2i(ult(a + b, a), a.bits)


@recipe()
def usub_borrow(a: Number, b: Number) -> Number:
    return b2i(ult(a, b), a.bits)


@recipe()
def uabs_isub(a: Number, b: Number) -> Number:
    return imax(a, b) - imin(a, b)


@recipe()
def uabs_usub(a: Number, b: Number) -> Number:
    return umax(a, b) - umin(a, b)


@recipe()
def ihadd(a: Number, b: Number) -> Number:
    return (a & b) + ishr(a ^ b, 1)


@recipe()
def uhadd(a: Number, b: Number) -> Number:
    return (a & b) + ((a ^ b) >> 1)


@recipe()
def irhadd(a: Number, b: Number) -> Number:
    return (a | b) - ishr(a ^ b, 1)


@recipe()
def urhadd(a: Number, b: Number) -> Number:
    return (a | b) - ((a ^ b) >> 1)


@recipe()
def uadd64_32(low: Number, high: Number, addend: Number) -> Vector:
    total = pair(low, high) + u2u(addend, 64)
    return lo(total), hi(total)


@recipe("amul", "imul24_relaxed", "umul24_relaxed")
def _multiply(a: Number, b: Number) -> Number:
    return a * b


@recipe("imad", "umad24_relaxed")
def _multiply_add(a: Number, b: Number, c: Number) -> Number:
    return a * b + c


@recipe("umul_low", "umul_16x16")
def _multiply_low_halves(a: Number, b: Number) -> Number:
    return (a & 0xFFFF) * (b & 0xFFFF)


@recipe()
def imul24(a: Number, b: Number) -> Number:
    return ishr(a << 8, 8) * ishr(b << 8, 8)


@recipe()
def umul24(a: Number, b: Number) -> Number:
    return (a & 0xFFFFFF) * (b & 0xFFFFFF)


@recipe()
def umad24(a: Number, b: Number, c: Number) -> Number:
    return umul24(a, b) + c


@recipe()
def imul_32x16(a: Number, b: Number) -> Number:
    return a * extract_signed(b, 0, 16)


@recipe()
def umul_32x16(a: Number, b: Number) -> Number:
    return a * (b & 0xFFFF)


@recipe()
def imadsh_mix16(a: Number, b: Number, c: Number) -> Number:
    return (((a & 0xFFFF) * (b >> 16)) << 16) + c


@recipe()
def imul_2x32_64(a: Number, b: Number) -> Number:
    return pair(a * b, imul_high(a, b))


@recipe()
def umul_2x32_64(a: Number, b: Number) -> Number:
    return pair(a * b, umul_high(a, b))


@recipe()
def umad64_32(a: Number, b: Number, low: Number, high: Number) -> Vector:
    total = umul_2x32_64(a, b) + pair(low, high)
    return lo(total), hi(total)


@recipe()
def imod(a: Number, b: Number) -> Number:
    remainder = irem(a, b)
    return bcsel(ine(remainder, 0) & ilt(a ^ b, 0), remainder + b, remainder)


@recipe()
def udiv_aligned_4(a: Number) -> Number:
    return a >> 2


def _products(a: Number, b: Number, width: int, from_a: Extract, from_b: Extract) -> Iterator[Number]:
    """The products of the matching fields of two dwords."""
    return (from_a(a, index, width) * from_b(b, index, width) for index in range(32 // width))


def _dot(width: int, from_a: Extract, from_b: Extract, accumulate: Callable[[Number, Number], Number]) -> Recipe:
    return lambda a, b, c: accumulate(reduce(add, _products(a, b, width, from_a, from_b)), c)


recipe["sdot_4x8_iadd"] = _dot(8, extract_signed, extract_signed, add)
recipe["udot_4x8_uadd"] = _dot(8, extract_unsigned, extract_unsigned, add)
recipe["sudot_4x8_iadd"] = _dot(8, extract_signed, extract_unsigned, add)
recipe["sdot_4x8_iadd_sat"] = _dot(8, extract_signed, extract_signed, iadd_sat)
recipe["udot_4x8_uadd_sat"] = _dot(8, extract_unsigned, extract_unsigned, uadd_sat)
recipe["sudot_4x8_iadd_sat"] = _dot(8, extract_signed, extract_unsigned, iadd_sat)
recipe["sdot_2x16_iadd"] = _dot(16, extract_signed, extract_signed, add)
recipe["udot_2x16_uadd"] = _dot(16, extract_unsigned, extract_unsigned, add)


@recipe()
def udot_2x16_uadd_sat(a: Number, b: Number, c: Number) -> Number:
    first, second = _products(a, b, 16, extract_unsigned, extract_unsigned)
    return uadd_sat(uadd_sat(first, second), c)


@recipe()
def sdot_2x16_iadd_sat(a: Number, b: Number, c: Number) -> Number:
    first, second = (i2i(product, 64) for product in _products(a, b, 16, extract_signed, extract_signed))
    total = first + second + i2i(c, 64)
    return u2u(imax(imin(total, 2**31 - 1), -(2**31)), 32)


def _byte_distance(a: Number, b: Number, index: int) -> Number:
    return uabs_usub(extract_unsigned(u2u(a, 32), index, 8), extract_unsigned(u2u(b, 32), index, 8))


@recipe()
def sad_u8x4(a: Number, b: Number, c: Number) -> Number:
    distances = (_byte_distance(a, b, index) for index in range(4))
    return c + u2u(reduce(add, distances), c.bits)


@recipe()
def msad_4x8(reference: Number, b: Number, c: Number) -> Number:
    """As `sad_u8x4`, but bytes that are 0 in the reference do not count."""
    distances = (
        bcsel(ine(extract_unsigned(reference, index, 8), 0), _byte_distance(reference, b, index), 0)
        for index in range(4)
    )
    total: Number = reduce(add, distances)
    return total + c


@recipe()
def mqsad_4x8(reference: Number, b: Vector, c: Vector) -> Vector:
    windows = (shfr(b[1], b[0], reference.constant(8 * index)) for index in range(4))
    return [msad_4x8(reference, window, addend) for window, addend in zip(windows, c, strict=True)]


# Only Mesa before 21 has these.
@recipe()
def imin3(a: Number, b: Number, c: Number) -> Number:
    return imin(imin(a, b), c)


@recipe()
def imax3(a: Number, b: Number, c: Number) -> Number:
    return imax(imax(a, b), c)


@recipe()
def imed3(a: Number, b: Number, c: Number) -> Number:
    return imax(imin(imax(a, b), c), imin(a, b))


@recipe()
def umin3(a: Number, b: Number, c: Number) -> Number:
    return umin(umin(a, b), c)


@recipe()
def umax3(a: Number, b: Number, c: Number) -> Number:
    return umax(umax(a, b), c)


@recipe()
def umed3(a: Number, b: Number, c: Number) -> Number:
    return umax(umin(umax(a, b), c), umin(a, b))
