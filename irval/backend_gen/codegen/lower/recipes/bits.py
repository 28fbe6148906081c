"""Recipes for shifts, bit searches and bit fields. As in NIR, a shift takes its count modulo the operand's size."""

from __future__ import annotations

from functools import partial

from irval.backend_gen.codegen.lower.conversions import u2u
from irval.backend_gen.codegen.lower.number import Number
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    find_lsb,
    ieq,
    ine,
    ishr,
    uclz,
    ufind_msb,
    ult,
    umin,
)
from irval.backend_gen.codegen.lower.recipes.table import Recipes
from irval.backend_gen.codegen.scalar.form import low_bits

recipe = Recipes()


@recipe()
def urol(a: Number, count: Number) -> Number:
    return (a << count) | (a >> -count)


@recipe()
def uror(a: Number, count: Number) -> Number:
    return (a >> count) | (a << -count)


@recipe()
def shfr(high: Number, low: Number, count: Number) -> Number:
    """The low half of `high:low >> count`. The left shift takes two steps, since one by 32 would shift by 0."""
    return (low >> count) | (high << 1 << ~count)


@recipe()
def bitz(a: Number, position: Number) -> Number:
    return ieq((a >> position) & 1, 0)


@recipe()
def bitnz(a: Number, position: Number) -> Number:
    return ine((a >> position) & 1, 0)


@recipe("ufind_msb")
def _ufind_msb(a: Number) -> Number:
    return 31 - uclz(u2u(a, 32))


@recipe()
def ifind_msb(a: Number) -> Number:
    return ufind_msb(a ^ sign_mask(a))


@recipe()
def ufind_msb_rev(a: Number) -> Number:
    word = u2u(a, 32)
    return bcsel(ieq(word, 0), -1, uclz(word))


@recipe()
def ifind_msb_rev(a: Number) -> Number:
    return ufind_msb_rev(a ^ sign_mask(a))


def sign_mask(a: Number) -> Number:
    """All ones if `a` is negative, and else 0."""
    return ishr(a, a.bits - 1)


@recipe()
def bitfield_select(mask: Number, inserted: Number, base: Number) -> Number:
    return (mask & inserted) | (~mask & base)


@recipe()
def bfm(width: Number, offset: Number) -> Number:
    return ((1 << width) - 1) << offset


@recipe()
def bfi(mask: Number, inserted: Number, base: Number) -> Number:
    return bitfield_select(mask, inserted << find_lsb(mask), base)


@recipe()
def ubfe(base: Number, offset: Number, width: Number) -> Number:
    return (base >> offset) & ((1 << width) - 1)


@recipe()
def ibfe(base: Number, offset: Number, width: Number) -> Number:
    width = umin(width & 31, 32 - (offset & 31))
    return bcsel(ieq(width, 0), 0, ishr(_field_at_top(base, offset, width), -width))


@recipe()
def ubitfield_extract(base: Number, offset: Number, width: Number) -> Number:
    return bcsel(_field_fits(base, offset, width), _field_at_top(base, offset, width) >> -width, 0)


@recipe()
def ibitfield_extract(base: Number, offset: Number, width: Number) -> Number:
    return bcsel(_field_fits(base, offset, width), ishr(_field_at_top(base, offset, width), -width), 0)


@recipe()
def bitfield_insert(base: Number, inserted: Number, offset: Number, width: Number) -> Number:
    fits = _field_fits(base, offset, width)
    mask = base.constant(-1) >> -width << offset
    return bcsel(fits, bitfield_select(mask, inserted << offset, base), bcsel(ieq(width, 0), base, 0))


def _field_at_top(base: Number, offset: Number, width: Number) -> Number:
    return base << -(offset + width)


def _field_fits(base: Number, offset: Number, width: Number) -> Number:
    limit = base.bits + 1
    return ult(offset, limit) & ult(width, limit - offset) & ine(width, 0)


def extract_unsigned(a: Number, index: Number | int, width: int) -> Number:
    """Field number `index` of those that are `width` bits wide."""
    return (a >> _field_start(index, width)) & low_bits(width)


def extract_signed(a: Number, index: Number | int, width: int) -> Number:
    spare_bits = a.bits - width
    return ishr(a << (spare_bits - _field_start(index, width)), spare_bits)


def _insert(a: Number, index: Number, width: int) -> Number:
    return (a & low_bits(width)) << _field_start(index, width)


def _field_start(index: Number | int, width: int) -> Number | int:
    return index * width if isinstance(index, int) else u2u(index, 32) * width


for _width in (8, 16):
    recipe[f"extract_u{_width}"] = partial(extract_unsigned, width=_width)
    recipe[f"extract_i{_width}"] = partial(extract_signed, width=_width)
    recipe[f"insert_u{_width}"] = partial(_insert, width=_width)


@recipe()
def interleave(a: Number, b: Number) -> Number:
    return _spread(a) | (_spread(b) << 1)


def _spread(a: Number) -> Number:
    """The low 16 bits, each moved to twice its position."""
    word = u2u(a, 32) & 0xFFFF
    for distance, mask in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        word = (word | (word << distance)) & mask
    return word
