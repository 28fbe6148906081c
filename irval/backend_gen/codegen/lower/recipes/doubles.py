"""Recipes for doubles. The hardware adds, multiplies, compares and selects them, and the rest is built from that."""

from __future__ import annotations

from collections.abc import Sequence
from math import factorial, log, sqrt

from irval.backend_gen.codegen.lower.conversions import b2i, f2f, f2i, i2f
from irval.backend_gen.codegen.lower.number import Number, hi, lo, pair
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    fabs,
    fadd,
    fdiv,
    feq,
    ffloor,
    ffma,
    flog2,
    flt,
    fmax,
    fmin,
    fmul,
    fneg,
    frcp,
    fround_even,
    frsq,
    fsqrt,
    ishr,
    umin,
)
from irval.backend_gen.codegen.lower.recipes.floats import fisfinite, frexp_exp, frexp_sig, fsub
from irval.backend_gen.codegen.lower.recipes.table import Recipes
from irval.backend_gen.codegen.scalar.form import SIGN_BIT

recipe = Recipes()

_LEAST_WITHOUT_FRACTION = 2.0**52
# These are exponent fields, as they lie in the high half of a double.
_EXPONENT_BITS = 0x7FF00000
_EVEN_EXPONENT_BITS = 0x7FE00000
_GREATEST_SCALED_EXPONENT = 0x7FC00000
_MIRROR_EXPONENT = 0x7FD00000
_SQUARE_ROOT_EXPONENT_BIAS = 0x20000000
_EXPONENT_OF_ONE = 0x3FF00000
_EXPONENT_SHIFT = 20

_BEYOND_ANY_EXPONENT = 1100.0
# Each series has the terms that a double needs.
_EXP2_SERIES = [log(2) ** n / factorial(n) for n in range(14)]
_LOG2_SERIES = [2 / log(2) / (2 * n + 1) for n in range(11)]


def _with_sign_of(source: Number, magnitude: Number) -> Number:
    return pair(lo(magnitude), hi(magnitude) | (hi(source) & SIGN_BIT))


def _rounded_magnitude(a: Number) -> Number:
    """Adding 2**52 rounds the fraction away."""
    x = fabs(a)
    return bcsel(flt(x, _LEAST_WITHOUT_FRACTION), fadd(fadd(x, _LEAST_WITHOUT_FRACTION), -_LEAST_WITHOUT_FRACTION), x)


@recipe("fround_even")
def _fround_even(a: Number) -> Number:
    return _with_sign_of(a, _rounded_magnitude(a))


@recipe("ftrunc")
def _ftrunc(a: Number) -> Number:
    rounded = _rounded_magnitude(a)
    return _with_sign_of(a, bcsel(flt(fabs(a), rounded), fadd(rounded, -1.0), rounded))


@recipe("ffloor")
def _ffloor(a: Number) -> Number:
    rounded = fround_even(a)
    return bcsel(flt(a, rounded), fadd(rounded, -1.0), rounded)


@recipe("fceil")
def _fceil(a: Number) -> Number:
    return fneg(ffloor(fneg(a)))


@recipe("ffract")
def _ffract(a: Number) -> Number:
    return fsub(a, ffloor(a))


def _power_of_two(exponent_field: Number) -> Number:
    return pair(exponent_field.constant(0), exponent_field)


def _inverse_scale(exponent_field: Number) -> Number:
    """The power of two that brings a normal number with this exponent to between 0.5 and 1."""
    return _power_of_two(_MIRROR_EXPONENT - exponent_field)


@recipe("fdiv")
def _fdiv(a: Number, b: Number) -> Number:
    """Both operands are scaled so that a single can seed Newton's method. The seed alone settles 0, inf and NaN."""
    scale = _inverse_scale(umin(hi(b) & _EXPONENT_BITS, _GREATEST_SCALED_EXPONENT))
    dividend, divisor = fmul(a, scale), fmul(b, scale)
    reciprocal = seed = f2f(frcp(f2f(divisor, 32)), 64)
    for _ in range(2):
        reciprocal = ffma(ffma(fneg(divisor), reciprocal, 1.0), reciprocal, reciprocal)
    quotient = fmul(dividend, reciprocal)
    quotient = ffma(ffma(fneg(divisor), quotient, dividend), reciprocal, quotient)
    return bcsel(flt(0.0, fabs(quotient)), quotient, fmul(dividend, seed))


@recipe("frcp")
def _frcp(a: Number) -> Number:
    return fdiv(1.0, a)


@recipe("fsqrt")
def _fsqrt(a: Number) -> Number:
    """Goldschmidt's method, on the operand scaled by an even power of two. A single settles 0, inf and NaN."""
    exponent = umin(hi(a) & _EVEN_EXPONENT_BITS, _GREATEST_SCALED_EXPONENT)
    scaled = fmul(a, _inverse_scale(exponent))
    seed = f2f(frsq(f2f(scaled, 32)), 64)
    root, half_inverse = fmul(scaled, seed), fmul(seed, 0.5)
    error = ffma(fneg(half_inverse), root, 0.5)
    root, half_inverse = ffma(root, error, root), ffma(half_inverse, error, half_inverse)
    for _ in range(2):
        root = ffma(ffma(fneg(root), root, scaled), half_inverse, root)
    converged = flt(0.0, root)
    result = fmul(root, _power_of_two((exponent >> 1) + _SQUARE_ROOT_EXPONENT_BIAS))
    return bcsel(converged, result, f2f(fsqrt(f2f(scaled, 32)), 64))


@recipe("frsq")
def _frsq(a: Number) -> Number:
    return frcp(fsqrt(a))


def _polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """The coefficients start with the constant term."""
    total = x.constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = ffma(total, x, coefficient)
    return total


@recipe("fexp2")
def _fexp2(a: Number) -> Number:
    """Taylor's series for the fraction. The whole part is applied in two halves, so that each is a normal number."""
    x = fmin(fmax(a, -_BEYOND_ANY_EXPONENT), _BEYOND_ANY_EXPONENT)
    whole = fround_even(x)
    result, power = _polynomial(fsub(x, whole), _EXP2_SERIES), f2i(whole, 32)
    for part in (ishr(power, 1), power - ishr(power, 1)):
        result = fmul(result, _power_of_two((part << _EXPONENT_SHIFT) + _EXPONENT_OF_ONE))
    return bcsel(feq(a, a), result, a)


@recipe("flog2")
def _flog2(a: Number) -> Number:
    """The series of atanh, for a significand near 1. A single settles 0, inf, NaN and what is negative."""
    significand = frexp_sig(a)
    is_low = flt(significand, sqrt(0.5))
    near_one = bcsel(is_low, fadd(significand, significand), significand)
    ratio = fdiv(fadd(near_one, -1.0), fadd(near_one, 1.0))
    whole = i2f(frexp_exp(a) - b2i(is_low, 32), 64)
    result = ffma(ratio, _polynomial(fmul(ratio, ratio), _LOG2_SERIES), whole)
    return bcsel(flt(0.0, a) & fisfinite(a), result, f2f(flog2(f2f(significand, 32)), 64))
