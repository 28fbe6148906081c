"""Recipes for 64-bit integers, which are worked on in halves: `lo(x)` and `hi(x)`, which `pair` joins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from irval.backend_gen.codegen.lower.conversions import b2i, i2i, u2u
from irval.backend_gen.codegen.lower.number import Number, hi, lo, pair
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    bit_count,
    bitfield_reverse,
    find_lsb,
    iabs,
    ieq,
    ilt,
    ine,
    ishr,
    udiv,
    ufind_msb,
    uge,
    ult,
    umin,
    umod,
    umul_high,
)
from irval.backend_gen.codegen.lower.recipes.bits import shfr, sign_mask
from irval.backend_gen.codegen.lower.recipes.integers import umul_2x32_64
from irval.backend_gen.codegen.lower.recipes.table import Recipes
from irval.backend_gen.codegen.scalar.form import Value

if TYPE_CHECKING:
    from irval.backend_gen.codegen.lower.alu import Arithmetic

recipe = Recipes()


@recipe("iand")
def _iand(a: Number, b: Number) -> Number:
    return pair(lo(a) & lo(b), hi(a) & hi(b))


@recipe("ior")
def _ior(a: Number, b: Number) -> Number:
    return pair(lo(a) | lo(b), hi(a) | hi(b))


@recipe("ixor")
def _ixor(a: Number, b: Number) -> Number:
    return pair(lo(a) ^ lo(b), hi(a) ^ hi(b))


@recipe("inot")
def _inot(a: Number) -> Number:
    return pair(~lo(a), ~hi(a))


@recipe("iadd")
def _iadd(a: Number, b: Number) -> Number:
    low = lo(a) + lo(b)
    return pair(low, hi(a) + hi(b) + b2i(ult(low, lo(a)), 32))


@recipe("isub")
def _isub(a: Number, b: Number) -> Number:
    return pair(lo(a) - lo(b), hi(a) - hi(b) - b2i(ult(lo(a), lo(b)), 32))


@recipe("ineg")
def _ineg(a: Number) -> Number:
    return 0 - a


@recipe("iabs")
def _iabs(a: Number) -> Number:
    return _negated_if(sign_mask(a), a)


def _negated_if(mask: Number, a: Number) -> Number:
    """`-a` if the mask is all ones, and `a` if it is 0."""
    return (a ^ mask) - mask


@recipe("imul")
def _imul(a: Number, b: Number) -> Number:
    return pair(lo(a) * lo(b), umul_high(lo(a), lo(b)) + lo(a) * hi(b) + hi(a) * lo(b))


@recipe("umul_high")
def _umul_high(a: Number, b: Number) -> Number:
    middle = umul_2x32_64(hi(a), lo(b)) + u2u(umul_high(lo(a), lo(b)), 64)
    high = umul_2x32_64(hi(a), hi(b)) + (middle >> 32)
    other_middle = umul_2x32_64(lo(a), hi(b)) + u2u(lo(middle), 64)
    return high + (other_middle >> 32)


@recipe("imul_high")
def _imul_high(a: Number, b: Number) -> Number:
    return umul_high(a, b) - (sign_mask(a) & b) - (sign_mask(b) & a)


@recipe("udiv")
def _udiv(a: Number, b: Number) -> Number:
    return bcsel(ieq(b, 0), 0, _long_division(a, b).quotient)


@recipe("umod")
def _umod(a: Number, b: Number) -> Number:
    return bcsel(ieq(b, 0), 0, _long_division(a, b).remainder)


@recipe("idiv")
def _idiv(a: Number, b: Number) -> Number:
    return _negated_if(sign_mask(a ^ b), udiv(iabs(a), iabs(b)))


@recipe("irem")
def _irem(a: Number, b: Number) -> Number:
    return _negated_if(sign_mask(a), umod(iabs(a), iabs(b)))


class _Division(NamedTuple):
    quotient: Number
    remainder: Number

    @classmethod
    def from_words(cls, alu: Arithmetic, words: Sequence[Value]) -> _Division:
        return cls(alu.from_words(words[:2], 64), alu.from_words(words[2:], 64))


def _long_division(dividend: Number, divisor: Number) -> _Division:
    """A loop of 64 rounds. Its result is remembered, so that a quotient and a remainder share one loop."""
    alu, builder = dividend.alu, dividend.alu.builder
    key = ("long_division", dividend.value, divisor.value)
    result = builder.available.get(key)
    if result is None:
        end = Value("endloop")
        counter = builder.cell(builder.const(64), end)
        cells = [builder.cell(word) for word in (*dividend.words(), *dividend.constant(0).words())]
        with builder.loop(end):
            state = _Division.from_words(alu, [builder.get(cell) for cell in cells])
            quotient, remainder = _division_round(state, divisor)
            for cell, word in zip(cells, quotient.words() + remainder.words(), strict=True):
                builder.set(cell, word)
            rounds_left = alu.get(counter) - 1
            builder.set(counter, rounds_left.value)
            builder.break_if(ieq(rounds_left, 0).value)
        result = builder.available.add(key, Value("division", tuple(map(builder.get, cells))))
    return _Division.from_words(alu, result.args)


def _division_round(state: _Division, divisor: Number) -> _Division:
    """`quotient` starts as the dividend. Its top bit moves into the remainder, and a bit of the result comes in."""
    remainder = (state.remainder << 1) | (state.quotient >> 63)
    fits = uge(remainder, divisor) | ilt(hi(state.remainder), 0)
    return _Division((state.quotient << 1) | b2i(fits, 64), bcsel(fits, remainder - divisor, remainder))


@recipe("ieq")
def _ieq(a: Number, b: Number) -> Number:
    return ieq(lo(a), lo(b)) & ieq(hi(a), hi(b))


@recipe("ine")
def _ine(a: Number, b: Number) -> Number:
    return ine(lo(a), lo(b)) | ine(hi(a), hi(b))


@recipe("ult")
def _ult(a: Number, b: Number) -> Number:
    return bcsel(ieq(hi(a), hi(b)), ult(lo(a), lo(b)), ult(hi(a), hi(b)))


@recipe("ilt")
def _ilt(a: Number, b: Number) -> Number:
    return bcsel(ieq(hi(a), hi(b)), ult(lo(a), lo(b)), ilt(hi(a), hi(b)))


@recipe("uge")
def _uge(a: Number, b: Number) -> Number:
    return ~ult(a, b)


@recipe("ige")
def _ige(a: Number, b: Number) -> Number:
    return ~ilt(a, b)


@recipe("umin")
def _umin(a: Number, b: Number) -> Number:
    return bcsel(ult(a, b), a, b)


@recipe("umax")
def _umax(a: Number, b: Number) -> Number:
    return bcsel(ult(a, b), b, a)


@recipe("imin")
def _imin(a: Number, b: Number) -> Number:
    return bcsel(ilt(a, b), a, b)


@recipe("imax")
def _imax(a: Number, b: Number) -> Number:
    return bcsel(ilt(a, b), b, a)


@recipe("ishl")
def _ishl(a: Number, count: Number) -> Number:
    low = lo(a) << count
    return bcsel(ine(count & 32, 0), pair(low.constant(0), low), pair(low, (hi(a) << count) | (lo(a) >> 1 >> ~count)))


@recipe("ushr")
def _ushr(a: Number, count: Number) -> Number:
    high = hi(a) >> count
    return bcsel(ine(count & 32, 0), u2u(high, 64), pair(shfr(hi(a), lo(a), count), high))


@recipe("ishr")
def _ishr(a: Number, count: Number) -> Number:
    high = ishr(hi(a), count)
    return bcsel(ine(count & 32, 0), i2i(high, 64), pair(shfr(hi(a), lo(a), count), high))


@recipe("bit_count")
def _bit_count(a: Number) -> Number:
    return bit_count(lo(a)) + bit_count(hi(a))


@recipe("find_lsb")
def _find_lsb(a: Number) -> Number:
    """A half with no bit set gives -1, which as an unsigned number is never the less."""
    return umin(find_lsb(lo(a)), find_lsb(hi(a)) | 32)


@recipe("ufind_msb")
def _ufind_msb(a: Number) -> Number:
    return bcsel(ieq(hi(a), 0), ufind_msb(lo(a)), ufind_msb(hi(a)) + 32)


@recipe("bitfield_reverse")
def _bitfield_reverse(a: Number) -> Number:
    return pair(bitfield_reverse(hi(a)), bitfield_reverse(lo(a)))
