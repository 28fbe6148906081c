"""The opcodes that obey a header's rounding toward zero: those whose result NIR rounds exactly once.

Each gives a double. Cutting that toward zero again, to the result's size, gives what one rounding would.
"""

from __future__ import annotations

import math
import sys
from fractions import Fraction

import numpy as np

from irval.interp.alu.bits import Array, Operation
from irval.interp.alu.floats import zero_wins
from irval.interp.alu.fma import fused_multiply_add

_LARGEST = Fraction(sys.float_info.max)


def _cut(exact: Fraction) -> float:
    nearest = float(max(min(exact, _LARGEST), -_LARGEST))
    return math.nextafter(nearest, 0) if abs(nearest) > abs(exact) else nearest


def _multiply_add(a: Array, b: Array, c: Array) -> Array:
    result = fused_multiply_add(a, b, c)
    if a.dtype != np.float64:
        return result  # It is rounded to odd.
    a, b, c = np.broadcast_arrays(a, b, c)
    rounded = np.isfinite(a) & np.isfinite(b) & np.isfinite(c) & (result != 0)
    operands = zip(*(map(Fraction, each[rounded].tolist()) for each in (a, b, c)), strict=True)
    result[rounded] = [_cut(x * y + z) for x, y, z in operands]
    return result


def _add(a: Array, b: Array) -> Array:
    return _multiply_add(a, np.ones_like(a), b)


def _multiply(a: Array, b: Array) -> Array:
    return _multiply_add(a, b, np.full_like(a, -0.0))


def _from_integer(a: Array) -> Array:
    if a.itemsize < 8:
        return a.astype(np.float64)
    return np.reshape([_cut(Fraction(number)) for number in a.ravel().tolist()], a.shape)


OPERATIONS: dict[str, Operation] = {
    "fadd": _add,
    "fsub": lambda a, b: _add(a, -b),
    "fmul": _multiply,
    "fmulz": lambda a, b: _multiply(*zero_wins(a, b)),
    "ffma": _multiply_add,
    "ffma_weak": _multiply_add,
    "ffmaz": lambda a, b, c: _multiply_add(*zero_wins(a, b), c),
    **{f"f2f{size}": lambda a: a for size in (16, 32, "mp")},
    **{f"{source}2f{size}": _from_integer for source in "iu" for size in (16, 32, 64, "mp")},
}
