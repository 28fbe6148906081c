"""Recipes for 16 bits and fewer, where it would be wrong to extend the operands and cut the 32-bit result."""

from __future__ import annotations

from irval.backend_gen.codegen.lower.conversions import b2i, f2f, i2i, u2u
from irval.backend_gen.codegen.lower.number import Number
from irval.backend_gen.codegen.lower.opcodes import (
    bitfield_reverse,
    fabs,
    fadd,
    flt,
    fmul,
    ilt,
    ishr,
)
from irval.backend_gen.codegen.lower.recipes.floats import fsub
from irval.backend_gen.codegen.lower.recipes.integers import saturating_iadd, saturating_uadd
from irval.backend_gen.codegen.lower.recipes.table import Recipes

recipe = Recipes()

recipe["iadd_sat"] = saturating_iadd
recipe["uadd_sat"] = saturating_uadd


@recipe("ffma")
def _ffma(a: Number, b: Number, c: Number) -> Number:
    """The product is exact as a single. The sum is rounded to odd, so that its two roundings give what one would."""
    product, addend = fmul(f2f(a, 32), f2f(b, 32)), f2f(c, 32)
    total = fadd(product, addend)
    from_addend = fsub(total, product)
    error = fadd(fsub(product, fsub(total, from_addend)), fsub(addend, from_addend))
    inexact = flt(0.0, fabs(error))
    toward_zero = total - b2i(inexact & ilt(total ^ error, 0), 32)
    return f2f(toward_zero | b2i(inexact, 32), 16)


@recipe("ishl")
def _ishl(a: Number, count: Number) -> Number:
    return u2u(u2u(a, 32) << (count & (a.bits - 1)), a.bits)


@recipe("ushr")
def _ushr(a: Number, count: Number) -> Number:
    return u2u(u2u(a, 32) >> (count & (a.bits - 1)), a.bits)


@recipe("ishr")
def _ishr(a: Number, count: Number) -> Number:
    return u2u(ishr(i2i(a, 32), count & (a.bits - 1)), a.bits)


@recipe("umul_high")
def _umul_high(a: Number, b: Number) -> Number:
    return u2u((u2u(a, 32) * u2u(b, 32)) >> a.bits, a.bits)


@recipe("imul_high")
def _imul_high(a: Number, b: Number) -> Number:
    return u2u((i2i(a, 32) * i2i(b, 32)) >> a.bits, a.bits)


@recipe("bitfield_reverse")
def _bitfield_reverse(a: Number) -> Number:
    return u2u(bitfield_reverse(u2u(a, 32)) >> (32 - a.bits), a.bits)
