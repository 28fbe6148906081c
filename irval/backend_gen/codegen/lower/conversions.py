"""Conversions between booleans, integers and floats of every size. Each takes the size of its result."""

from __future__ import annotations

from collections.abc import Callable

from irval.backend_gen.codegen.lower.number import Number, hi, lo, pair
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    fabs,
    ffma,
    fge,
    flt,
    fmul,
    fneu,
    iabs,
    imax,
    imin,
    ine,
    uclz,
    umin,
)
from irval.backend_gen.codegen.scalar.form import SIGN_BIT, low_bits


def u2u(x: Number, bits: int) -> Number:
    return _resize(x, bits, is_signed=False)


def i2i(x: Number, bits: int) -> Number:
    return _resize(x, bits, is_signed=True)


def _resize(x: Number, bits: int, is_signed: bool) -> Number:
    if x.bits == bits:
        return x
    op, word = x.alu.builder.op, x.value
    if x.bits == 64:
        word = op("lo", word)
    elif x.bits == 1 and not is_signed:
        word = op("ineg", word)
    elif x.bits in (8, 16) and x.bits < bits and is_signed:
        word = op(f"extract_i{x.bits}", word, 0)
    if bits == 64:
        high = op("ishr", word, 31) if is_signed else 0
        return x.alu.number(op("pair", word, high, bits=64), 64)
    word = op("iand", word, low_bits(bits))
    return x.alu.number(op("ine", word, 0) if bits == 1 else word, bits)


def b2b(x: Number, bits: int) -> Number:
    """From a boolean or an integer, which is true unless it is 0."""
    truth = x if x.bits == 1 else ine(x, 0)
    return truth if bits == 1 else u2u(x.alu.number(truth.value), bits)


def f2b(x: Number, bits: int) -> Number:
    return b2b(fneu(x, 0), bits)


def b2i(x: Number, bits: int) -> Number:
    truth = b2b(x, 1)
    return truth if bits == 1 else u2u(-x.alu.number(truth.value), bits)


def b2f(x: Number, bits: int) -> Number:
    return bcsel(b2b(x, 1), x.alu.constant(1.0, bits), 0)


def f2f(x: Number, bits: int) -> Number:
    if x.bits == bits:
        return x
    alu = x.alu
    if x.bits == 64:
        return _double_to_half(x) if bits == 16 else lo(alu.on_doubles("d2f", x))
    single = alu.number(alu.builder.op("h2f", x.value)) if x.bits == 16 else x
    if bits == 16:
        return u2u(alu.number(alu.builder.op("f2h", single.value)), 16)
    return alu.on_doubles("f2d", single) if bits == 64 else single


def _double_to_half(x: Number) -> Number:
    """By way of a single that is rounded to odd, so that the two roundings give what one would."""
    single = f2f(x, 32)
    back = f2f(single, 64)
    towards_zero = single - b2i(flt(fabs(x), fabs(back)), 32)
    inexact = flt(x, back) | flt(back, x)
    return f2f(towards_zero | b2i(inexact, 32), 16)


def u2f(x: Number, bits: int) -> Number:
    if x.bits < 64:
        return _word_to_float("u", u2u(x, 32), bits)
    if bits == 64:
        return ffma(u2f(hi(x), 64), 2.0**32, u2f(lo(x), 64))
    # The top 32 bits decide the rounding, with one sticky bit for all below them.
    zeros = uclz(hi(x))
    shifted = x << zeros
    top = u2f(hi(shifted) | b2i(ine(lo(shifted), 0), 32), 32)
    scale = (127 + 32 - zeros) << 23  # The single 2 ** (32 - zeros).
    return f2f(fmul(top, scale), bits)


def i2f(x: Number, bits: int) -> Number:
    if x.bits < 64:
        return _word_to_float("i", i2i(x, 32), bits)
    if bits == 64:
        return ffma(i2f(hi(x), 64), 2.0**32, u2f(lo(x), 64))
    return f2f(u2f(iabs(x), 32) | (hi(x) & SIGN_BIT), bits)


def _word_to_float(kind: str, word: Number, bits: int) -> Number:
    alu = word.alu
    if bits == 64:
        return alu.on_doubles(f"{kind}2d", word)
    return f2f(alu.number(alu.builder.op(f"{kind}2f", word.value)), bits)


def f2u(x: Number, bits: int) -> Number:
    """Like the hardware's conversions, this saturates."""
    if bits == 64:
        x = f2f(x, max(x.bits, 32))
        high = f2u(fmul(x, 2.0**-32), 32)
        low = f2u(ffma(u2f(high, x.bits), -(2.0**32), x), 32)
        return pair(bcsel(fge(x, 2.0**64), -1, low), high)
    word = _float_to_word("u", x)
    if bits < 32:
        word = umin(word, low_bits(max(bits, 8)))
    return u2u(word, bits)


def f2i(x: Number, bits: int) -> Number:
    if bits == 64:
        x = f2f(x, max(x.bits, 32))
        magnitude = f2u(fabs(x), 64)
        return bcsel(flt(x, 0.0), -umin(magnitude, 2**63), umin(magnitude, 2**63 - 1))
    word = _float_to_word("i", x)
    if bits < 32:
        most = low_bits(max(bits, 8) - 1)
        word = imin(imax(word, -most - 1), most)
    return i2i(word, bits)


def _float_to_word(kind: str, x: Number) -> Number:
    alu = x.alu
    if x.bits == 64:
        return lo(alu.on_doubles(f"d2{kind}", x))
    return alu.number(alu.builder.op(f"f2{kind}", f2f(x, 32).value))


CONVERSIONS: dict[str, Callable[[Number, int], Number]] = {
    **{convert.__name__: convert for convert in (u2u, i2i, b2b, f2b, b2i, b2f, f2f, u2f, i2f, f2u, f2i)},
    "i2b": b2b,
}
"""By the opcode's name without its size."""
