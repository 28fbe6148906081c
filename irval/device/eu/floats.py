"""Floating-point results that NumPy has no operation for: fused multiply-add, and rounding other than to nearest."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from irval.backend_gen.isa.control_register import Rounding
from irval.launch.model import Array

DType: TypeAlias = np.dtype[Any]

# The low 29 bits of a double, which a float has no room for, and their value halfway between two floats.
_DROPPED_BITS = (1 << 29) - 1
_HALFWAY = 1 << 28


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its exact error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _high_half(value: Array) -> Array:
    """A double rounded to 26 bits, so that the product of two such halves is exact."""
    scaled = value * (2**27 + 1)
    return np.asarray(scaled - (scaled - value))


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product of doubles and its exact error, by Dekker's splitting."""
    a_high, b_high = _high_half(a), _high_half(b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _to_odd(value: Array, error: Array) -> Array:
    """Make the last bit of an inexact double 1, after which rounding it again does no harm."""
    even = (value.view(np.uint64) & 1) == 0
    return np.where(even & (abs(error) > 0), np.nextafter(value, error * np.inf), value)


def _directed(nearest: Array, error: Array, mode: int) -> Array:
    """Correct a result that was rounded to nearest, given the sign of what that lost."""
    if mode == Rounding.UP:
        wrong, toward = error > 0, np.inf
    elif mode == Rounding.DOWN:
        wrong, toward = error < 0, -np.inf
    else:
        wrong, toward = np.sign(error) * np.sign(nearest) < 0, 0.0
    return np.where(wrong, np.nextafter(nearest, nearest.dtype.type(toward)), nearest)


def _narrow(value: Array, error: Array, dtype: DType, mode: int) -> Array:
    """Round the sum of a double and a far smaller error."""
    if dtype.itemsize == 8:
        return _directed(value, error, mode) if mode else value
    value = _to_odd(value, error)
    nearest = value.astype(dtype)
    return _directed(nearest, value - nearest, mode) if mode else nearest


def to_float(value: Array, dtype: DType, mode: int) -> Array:
    if not mode or value.dtype == dtype:
        return value.astype(dtype, copy=False)
    if value.dtype.kind == "f":
        return _narrow(value.astype(np.float64), np.zeros(1), dtype, mode)
    wide = value if value.dtype.itemsize == 8 else value.astype(np.int64)
    low = wide & 0xFFFF
    return _narrow(*_two_sum((wide - low).astype(np.float64), low.astype(np.float64)), dtype, mode)


def to_integer(value: Array, dtype: DType) -> Array:
    """Toward zero, and saturated. A NaN gives 0."""
    limits, wide = np.iinfo(dtype), value.astype(np.float64)
    wide[np.isnan(wide)] = 0
    if dtype.itemsize < 8:
        return wide.clip(float(limits.min), float(limits.max)).astype(dtype)
    return np.where(wide >= float(limits.max), dtype.type(limits.max), np.maximum(wide, limits.min).astype(dtype))


def fused(a: Array, b: Array, c: Array, mode: int = Rounding.NEAREST_EVEN) -> Array:
    """`a * b + c` with one rounding, in the operands' type."""
    dtype = a.dtype
    if dtype.itemsize == 8:
        return _narrow(*_fused_doubles(*np.broadcast_arrays(a, b, c)), dtype, mode)
    product = np.multiply(a, b, dtype=np.float64)  # Exact.
    if mode:
        return _narrow(*_two_sum(product, c.astype(np.float64)), dtype, mode)
    total = product + c
    result: Array = total.astype(dtype)
    # Rounding twice goes wrong only where the first rounding lands halfway between two floats.
    dropped_bits = total.view(np.uint64).astype(np.uint32) & _DROPPED_BITS
    halfway = np.flatnonzero(dropped_bits == _HALFWAY)
    if len(halfway):
        left, right = (np.broadcast_to(x, total.shape).flat[halfway].astype(np.float64) for x in (product, c))
        result.flat[halfway] = _narrow(*_two_sum(left, right), dtype, mode)
    return result


def _fused_doubles(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """The result to nearest and the sign of its error, after Boldo and Melquiond's emulation of FMA."""
    product, product_error = _two_product(a, b)
    total, total_error = _two_sum(c, product)
    rest = _to_odd(*_two_sum(total_error, product_error))
    result = total + rest
    error = (total - result) + rest
    finite = np.isfinite(a) & np.isfinite(b)
    trivial = ~finite | ~np.isfinite(c) | (a == 0) | (b == 0)
    # The error terms are exact only while nothing overflows or underflows.
    extreme = ~trivial & ~(np.isfinite(result) & (abs(product) > 2.0**-900))
    result = np.where(trivial, np.where(finite & np.isinf(c), c, total), result)
    error[trivial] = 0
    for index in map(tuple, np.argwhere(extreme)):
        result[index], error[index] = _fused_exactly(a[index], b[index], c[index])
    return result, error


def _fused_exactly(a: float, b: float, c: float) -> tuple[float, int]:
    """The same for one element, by exact arithmetic."""
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if exact == nearest:
        return nearest, 0
    return nearest, 1 if exact > nearest else -1
