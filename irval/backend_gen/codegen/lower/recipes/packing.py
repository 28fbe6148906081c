"""Recipes for packing several numbers into one, and for unpacking them. The first lies in the lowest bits."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from operator import or_

from irval.backend_gen.codegen.lower.conversions import f2f, f2i, f2u, i2f, u2f, u2u
from irval.backend_gen.codegen.lower.number import Number, Vector, hi, lo, pair
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    fdiv,
    fmax,
    fmul,
    fround_even,
    fsat,
    ieq,
    imax,
    imin,
    umin,
)
from irval.backend_gen.codegen.lower.recipes.bits import extract_signed, extract_unsigned
from irval.backend_gen.codegen.lower.recipes.float_formats import HALF_SIGN_BIT, f2f16_rtz
from irval.backend_gen.codegen.lower.recipes.floats import fsat_signed
from irval.backend_gen.codegen.lower.recipes.table import Recipes
from irval.backend_gen.codegen.scalar.form import low_bits

recipe = Recipes()

_HALF_EXPONENT_BITS = 0x7C00


def _packed(fields: Iterable[Number], width: int) -> Number:
    return reduce(or_, (field << (index * width) for index, field in enumerate(fields)))


@recipe("pack_32_2x16_split", "pack_32_4x8_split")
def _pack_split(*fields: Number) -> Number:
    return _packed((u2u(field, 32) for field in fields), fields[0].bits)


@recipe("pack_32_2x16", "pack_32_4x8")
def _pack_32(fields: Vector) -> Number:
    return _pack_split(*fields)


@recipe()
def pack_64_2x32_split(low: Number, high: Number) -> Number:
    return pair(low, high)


@recipe()
def pack_64_2x32(halves: Vector) -> Number:
    return pair(*halves)


@recipe()
def pack_64_4x16(fields: Vector) -> Number:
    return pair(_pack_32(fields[:2]), _pack_32(fields[2:]))


@recipe()
def pack_half_2x16_split(a: Number, b: Number) -> Number:
    return _pack_split(f2f(a, 16), f2f(b, 16))


@recipe()
def pack_half_2x16_rtz_split(a: Number, b: Number) -> Number:
    return _pack_split(f2f16_rtz(a), f2f16_rtz(b))


@recipe()
def pack_half_2x16(fields: Vector) -> Number:
    return pack_half_2x16_split(*fields)


@recipe()
def pack_uint_2x16(fields: Vector) -> Number:
    return _packed((umin(field, 0xFFFF) for field in fields), 16)


@recipe()
def pack_sint_2x16(fields: Vector) -> Number:
    return _packed((imax(imin(field, 0x7FFF), -0x8000) & 0xFFFF for field in fields), 16)


@recipe()
def pack_uvec2_to_uint(fields: Vector) -> Number:
    return (fields[0] & 0xFFFF) | (fields[1] << 16)


@recipe()
def pack_uvec4_to_uint(fields: Vector) -> Number:
    return _packed(fields, 8)


@recipe("pack_unorm_2x16", "pack_unorm_4x8")
def _pack_unorm(fields: Vector) -> Number:
    width = 32 // len(fields)
    scaled = (fmul(fsat(f2f(field, 32)), float(low_bits(width))) for field in fields)
    return _packed((f2u(fround_even(field), 32) for field in scaled), width)


@recipe("pack_snorm_2x16", "pack_snorm_4x8")
def _pack_snorm(fields: Vector) -> Number:
    width = 32 // len(fields)
    scaled = (fmul(fsat_signed(f2f(field, 32)), float(low_bits(width - 1))) for field in fields)
    return _packed((f2i(fround_even(field), 32) & low_bits(width) for field in scaled), width)


@recipe()
def unpack_32_2x16_split_x(a: Number) -> Number:
    return u2u(a, 16)


@recipe()
def unpack_32_2x16_split_y(a: Number) -> Number:
    return u2u(a >> 16, 16)


@recipe()
def unpack_64_2x32_split_x(a: Number) -> Number:
    return lo(a)


@recipe()
def unpack_64_2x32_split_y(a: Number) -> Number:
    return hi(a)


@recipe()
def unpack_64_2x32(a: Number) -> Vector:
    return lo(a), hi(a)


@recipe("unpack_32_2x16", "unpack_64_4x16")
def _unpack_16(a: Number) -> Vector:
    return [u2u(a >> start, 16) for start in range(0, a.bits, 16)]


@recipe()
def unpack_32_4x8(a: Number) -> Vector:
    return [u2u(a >> start, 8) for start in range(0, 32, 8)]


@recipe("unpack_half_2x16_split_x")
def _low_half(a: Number) -> Number:
    return f2f(u2u(a, 16), 32)


@recipe("unpack_half_2x16_split_y")
def _high_half(a: Number) -> Number:
    return _low_half(a >> 16)


@recipe()
def unpack_half_2x16(a: Number) -> Vector:
    return _low_half(a), _high_half(a)


@recipe("unpack_half_2x16_split_x_flush_to_zero")
def _low_half_flushed(a: Number) -> Number:
    return _low_half(bcsel(ieq(a & _HALF_EXPONENT_BITS, 0), a & HALF_SIGN_BIT, a))


@recipe("unpack_half_2x16_split_y_flush_to_zero")
def _high_half_flushed(a: Number) -> Number:
    return _low_half_flushed(a >> 16)


@recipe()
def unpack_half_2x16_flush_to_zero(a: Number) -> Vector:
    return _low_half_flushed(a), _high_half_flushed(a)


def unpack_unorm(a: Number, width: int) -> Vector:
    fields = (extract_unsigned(a, index, width) for index in range(32 // width))
    return [fdiv(u2f(field, 32), float(low_bits(width))) for field in fields]


def unpack_snorm(a: Number, width: int) -> Vector:
    fields = (extract_signed(a, index, width) for index in range(32 // width))
    return [fmax(fdiv(i2f(field, 32), float(low_bits(width - 1))), -1.0) for field in fields]


recipe["unpack_unorm_2x16"] = partial(unpack_unorm, width=16)
recipe["unpack_unorm_4x8"] = partial(unpack_unorm, width=8)
recipe["unpack_snorm_2x16"] = partial(unpack_snorm, width=16)
recipe["unpack_snorm_4x8"] = partial(unpack_snorm, width=8)
