"""Recipes for conversions that round in a given way, and for the float formats that the hardware lacks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from irval.backend_gen.codegen.lower.conversions import f2f, f2i, f2u, i2f, i2i, u2f, u2u
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    fabs,
    ffma,
    flt,
    fmul,
    fneg,
    fneu,
    fround_even,
    ieq,
    ishr,
)
from irval.backend_gen.codegen.lower.recipes.table import Recipes

recipe = Recipes()

Convert = Callable[[Number], Number]

HALF_SIGN_BIT = 0x8000
_SINGLE_NAN = 0x7FC00000

# `mp` is medium precision.
for _convert in (f2f, f2i, f2u, i2f, u2f, i2i):
    recipe[f"{_convert.__name__}mp"] = partial(_convert, bits=16)

for _bits in (8, 16, 32):
    recipe[f"f2i{_bits}_sat"] = partial(f2i, bits=_bits)
    recipe[f"f2u{_bits}_sat"] = partial(f2u, bits=_bits)


@recipe()
def f2i32_rtne(a: Number) -> Number:
    return f2i(fround_even(a), 32)


@recipe()
def f2u32_rtne(a: Number) -> Number:
    return f2u(fround_even(a), 32)


@recipe()
def f2f16_rtne(a: Number) -> Number:
    return f2f(a, 16)


@recipe()
def f2f16_rtz(a: Number) -> Number:
    half = f2f(a, 16)
    return bcsel(flt(fabs(a), fabs(f2f(half, a.bits))), half - 1, half)


@recipe()
def f2f16_ru(a: Number) -> Number:
    """The next half up is one more in the bits of a positive one, and one less in those of a negative one."""
    half = f2f(a, 16)
    return bcsel(flt(f2f(half, a.bits), a), half + (ishr(half, 15) | 1), half)


@recipe()
def f2f16_rd(a: Number) -> Number:
    return f2f16_ru(fneg(a)) ^ HALF_SIGN_BIT


@recipe()
def fquantize2f16(a: Number) -> Number:
    return bcsel(flt(fabs(a), 2.0**-14), a & a.sign_bit, f2f(f2f(a, 16), a.bits))


@recipe()
def f16dot2_fadd(a: Vector, b: Vector, c: Number) -> Number:
    total = f2f(c, 32)
    for x, y in zip(a, b, strict=True):
        total = ffma(f2f(x, 32), f2f(y, 32), total)
    return f2f(total, c.bits)


@recipe()
def bf2f(a: Number) -> Number:
    """A bfloat16 is the high half of a single."""
    return u2u(a, 32) << 16


@recipe()
def f2bf(a: Number) -> Number:
    is_nan = fneu(a, a)
    quiet_nan = (a >> 16) | 0x40
    rounded_to_even = (a + 0x7FFF + ((a >> 16) & 1)) >> 16
    return u2u(bcsel(is_nan, quiet_nan, rounded_to_even), 16)


@recipe()
def bfmul(a: Number, b: Number) -> Number:
    return f2bf(fmul(bf2f(a), bf2f(b)))


@recipe()
def e5m22f(a: Number) -> Number:
    """An E5M2 float is the high byte of a half."""
    return f2f(u2u(a, 16) << 8, 32)


@recipe()
def e4m3fn2f(a: Number) -> Number:
    """The fields of an E4M3 float are moved to their places in a half, whose bias is greater by 8."""
    is_nan = ieq(a & 0x7F, 0x7F)
    half = (i2i(a, 16) << 7) & 0xBF80
    return bcsel(is_nan, _SINGLE_NAN, fmul(f2f(half, 32), 2.0**8))


def _dot4(from_a: Convert, from_b: Convert, a: Number, b: Number, total: Number) -> Number:
    for start in range(0, 32, 8):
        total = ffma(from_a(u2u(a >> start, 8)), from_b(u2u(b >> start, 8)), total)
    return total


recipe["e4m3fn_dot4_fadd"] = partial(_dot4, e4m3fn2f, e4m3fn2f)
recipe["e5m2_dot4_fadd"] = partial(_dot4, e5m22f, e5m22f)
recipe["e4m3fn_e5m2_dot4_fadd"] = partial(_dot4, e4m3fn2f, e5m22f)
