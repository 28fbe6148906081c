"""Recipes for float arithmetic. The integer operators work on a float's bits."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from math import inf, tau
from typing import NamedTuple

from irval.backend_gen.codegen.lower.conversions import u2u
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    fabs,
    fadd,
    fcos,
    fdiv,
    feq,
    ffloor,
    ffma,
    flt,
    fmax,
    fmin,
    fmul,
    fneg,
    fneu,
    fround_even,
    fsin,
    ftrunc,
    imax,
    imin,
    ult,
)
from irval.backend_gen.codegen.lower.recipes.table import VECTOR_WIDTHS, Recipes
from irval.backend_gen.codegen.scalar.form import FloatMode, low_bits

recipe = Recipes()


class _Format(NamedTuple):
    mantissa_bits: int
    bias: int


_FORMATS = {16: _Format(10, 15), 32: _Format(23, 127), 64: _Format(52, 1023)}
_BEYOND_ANY_EXPONENT = 4096


@recipe()
def fsub(a: Number, b: Number) -> Number:
    return fadd(a, fneg(b))


@recipe()
def ffma_weak(a: Number, b: Number, c: Number) -> Number:
    return ffma(a, b, c)


@recipe()
def fmad(a: Number, b: Number, c: Number) -> Number:
    return fadd(fmul(a, b), c)


@recipe()
def fcanonicalize(a: Number) -> Number:
    return fmul(a, 1.0)


@recipe()
def fmulz(a: Number, b: Number) -> Number:
    return bcsel(feq(a, 0.0) | feq(b, 0.0), 0.0, fmul(a, b))


@recipe()
def fmadz(a: Number, b: Number, c: Number) -> Number:
    return fadd(fmulz(a, b), c)


@recipe()
def ffmaz(a: Number, b: Number, c: Number) -> Number:
    return bcsel(feq(a, 0.0) | feq(b, 0.0), fadd(c, 0.0), ffma(a, b, c))


@recipe()
def fmul_rtz(a: Number, b: Number) -> Number:
    return a.alu.in_mode(FloatMode(toward_zero=True), "fmul", a, b)


@recipe()
def flrp(a: Number, b: Number, weight: Number) -> Number:
    return fadd(fmul(a, fadd(1.0, fneg(weight))), fmul(b, weight))


@recipe()
def fmod(a: Number, b: Number) -> Number:
    return fsub(a, fmul(b, ffloor(fdiv(a, b))))


@recipe()
def frem(a: Number, b: Number) -> Number:
    return fsub(a, fmul(b, ftrunc(fdiv(a, b))))


@recipe()
def fsign(a: Number) -> Number:
    """A zero keeps its sign, and NaN gives 0."""
    return bcsel(flt(0.0, fabs(a)), (a & a.sign_bit) | a.constant(1.0), bcsel(feq(a, a), a, 0))


@recipe()
def fsat_signed(a: Number) -> Number:
    return fmin(fmax(a, -1.0), 1.0)


@recipe()
def fclamp_pos(a: Number) -> Number:
    return fmax(a, 0.0)


@recipe()
def fsin_normalized_2_pi(turns: Number) -> Number:
    return fsin(_radians(turns))


@recipe()
def fcos_normalized_2_pi(turns: Number) -> Number:
    return fcos(_radians(turns))


def _radians(turns: Number) -> Number:
    return fmul(fsub(turns, fround_even(turns)), tau)


def matching_components(a: Vector, b: Vector) -> Iterator[tuple[Number, Number]]:
    """From last to first, which is the order in which Mesa combines them."""
    return zip(reversed(a), reversed(b), strict=True)


def _fdot(a: Vector, b: Vector) -> Number:
    return reduce(fadd, (fmul(x, y) for x, y in matching_components(a, b)))


for _width in VECTOR_WIDTHS:
    recipe[f"fdot{_width}"] = recipe[f"fdot{_width}_replicated"] = _fdot
recipe("fdot_replicated2", "fdot_replicated3", "fdot_replicated4")(_fdot)  # Their names before Mesa 21.


@recipe("fdph", "fdph_replicated")
def _fdph(a: Vector, b: Vector) -> Number:
    return fadd(reduce(fadd, (fmul(a[axis], b[axis]) for axis in range(3))), b[3])


@recipe("fsum2", "fsum3", "fsum4")
def _fsum(a: Vector) -> Number:
    return reduce(fadd, a)


@recipe()
def fisfinite(a: Number) -> Number:
    return flt(fabs(a), inf)


@recipe()
def fisnormal(a: Number) -> Number:
    return fisfinite(a) & ~_is_denormal_or_zero(a)


def _is_denormal_or_zero(a: Number) -> Number:
    return flt(fabs(a), 2.0 ** (1 - _FORMATS[a.bits].bias))


def _has_exponent(a: Number) -> Number:
    return fisfinite(a) & fneu(a, 0.0)


def _normalized(a: Number) -> Number:
    """A denormal is scaled into the normal range."""
    return bcsel(_is_denormal_or_zero(a), fmul(a, 2.0 ** _FORMATS[a.bits].mantissa_bits), a)


@recipe()
def frexp_exp(a: Number) -> Number:
    mantissa_bits, bias = _FORMATS[a.bits]
    has_exponent = _has_exponent(a)
    biased = u2u(_normalized(a) << 1 >> (mantissa_bits + 1), 32)
    return bcsel(has_exponent, biased + bcsel(_is_denormal_or_zero(a), 1 - bias - mantissa_bits, 1 - bias), 0)


@recipe()
def frexp_sig(a: Number) -> Number:
    sign_and_mantissa = a.sign_bit | low_bits(_FORMATS[a.bits].mantissa_bits)
    return bcsel(_has_exponent(a), (_normalized(a) & sign_and_mantissa) | a.constant(0.5), a)


@recipe()
def ldexp(a: Number, power: Number) -> Number:
    """As in Mesa, a result that is not a normal number becomes a zero."""
    mantissa_bits, bias = _FORMATS[a.bits]
    exponent = frexp_exp(a) + imax(imin(power, _BEYOND_ANY_EXPONENT), -_BEYOND_ANY_EXPONENT)
    is_normal = _has_exponent(a) & ult(exponent + (bias - 2), 2 * bias)
    return bcsel(is_normal, frexp_sig(a) + (u2u(exponent, a.bits) << mantissa_bits), a & a.sign_bit)


# Only Mesa before 21 has these.
@recipe()
def fmin3(a: Number, b: Number, c: Number) -> Number:
    return fmin(fmin(a, b), c)


@recipe()
def fmax3(a: Number, b: Number, c: Number) -> Number:
    return fmax(fmax(a, b), c)


@recipe()
def fmed3(a: Number, b: Number, c: Number) -> Number:
    return fmax(fmin(fmax(a, b), c), fmin(a, b))
