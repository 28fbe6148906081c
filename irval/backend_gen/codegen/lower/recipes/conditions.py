"""Recipes for comparisons and selections."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from operator import and_, or_

from irval.backend_gen.codegen.lower.conversions import b2f, f2f
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    feq,
    fge,
    flt,
    fneu,
    ieq,
    ige,
    ilt,
    ine,
)
from irval.backend_gen.codegen.lower.recipes.floats import matching_components
from irval.backend_gen.codegen.lower.recipes.table import VECTOR_WIDTHS, Recipes

recipe = Recipes()

Binary = Callable[[Number, Number], Number]


@recipe()
def fneo(a: Number, b: Number) -> Number:
    return flt(a, b) | flt(b, a)


@recipe()
def fequ(a: Number, b: Number) -> Number:
    return ~fneo(a, b)


@recipe()
def fltu(a: Number, b: Number) -> Number:
    return ~fge(a, b)


@recipe()
def fgeu(a: Number, b: Number) -> Number:
    return ~flt(a, b)


@recipe()
def ford(a: Number, b: Number) -> Number:
    return feq(a, a) & feq(b, b)


@recipe()
def funord(a: Number, b: Number) -> Number:
    return fneu(a, a) | fneu(b, b)


def _as_float(compare: Binary, a: Number, b: Number) -> Number:
    return f2f(b2f(compare(a, b), 32), a.bits)


recipe["fne"] = fneu  # Its name before Mesa 21.
recipe["slt"] = partial(_as_float, flt)
recipe["sge"] = partial(_as_float, fge)
recipe["seq"] = partial(_as_float, feq)
recipe["sne"] = partial(_as_float, fneu)


def _all(compare: Binary, a: Vector, b: Vector) -> Number:
    return reduce(and_, (compare(x, y) for x, y in matching_components(a, b)))


def _any(compare: Binary, a: Vector, b: Vector) -> Number:
    return reduce(or_, (compare(x, y) for x, y in matching_components(a, b)))


for _width in VECTOR_WIDTHS:
    recipe[f"ball_fequal{_width}"] = partial(_all, feq)
    recipe[f"ball_iequal{_width}"] = partial(_all, ieq)
    recipe[f"bany_fnequal{_width}"] = partial(_any, fneu)
    recipe[f"bany_inequal{_width}"] = partial(_any, ine)
    recipe[f"fall_equal{_width}"] = lambda a, b: b2f(_all(feq, a, b), 32)
    recipe[f"fany_nequal{_width}"] = lambda a, b: b2f(_any(fneu, a, b), 32)


@recipe("b8csel", "b16csel", "b32csel")
def _select_by_sized_boolean(condition: Number, a: Number, b: Number) -> Number:
    return bcsel(ine(condition, 0), a, b)


@recipe()
def fcsel(condition: Number, a: Number, b: Number) -> Number:
    return bcsel(fneu(condition, 0.0), a, b)


@recipe()
def fcsel_gt(condition: Number, a: Number, b: Number) -> Number:
    return bcsel(flt(0.0, condition), a, b)


@recipe()
def fcsel_ge(condition: Number, a: Number, b: Number) -> Number:
    return bcsel(fge(condition, 0.0), a, b)


@recipe()
def icsel_eqz(condition: Number, a: Number, b: Number) -> Number:
    return bcsel(ieq(condition, 0), a, b)


@recipe()
def i32csel_gt(condition: Number, a: Number, b: Number) -> Number:
    return bcsel(ilt(0, condition), a, b)


@recipe()
def i32csel_ge(condition: Number, a: Number, b: Number) -> Number:
    return bcsel(ige(condition, 0), a, b)


# Only Mesa before 21 has these, which take floats as booleans.
@recipe()
def fnot(a: Number) -> Number:
    return _as_float(feq, a, a.constant(0.0))


@recipe()
def fand(a: Number, b: Number) -> Number:
    return b2f(fneu(a, 0.0) & fneu(b, 0.0), 32)


@recipe("for")
def _for(a: Number, b: Number) -> Number:
    return b2f(fneu(a, 0.0) | fneu(b, 0.0), 32)


@recipe()
def fxor(a: Number, b: Number) -> Number:
    return b2f(fneu(a, 0.0) ^ fneu(b, 0.0), 32)
