"""Fused multiply-add, rounded once. NumPy has none.

A sum that is rounded to odd keeps enough to be rounded again correctly (Boldo and Melquiond, "Emulation of a FMA and
correctly-rounded sums", 2008).
"""

from __future__ import annotations

import math

import numpy as np

from irval.interp.alu.bits import Array

_SPLITTER = 2.0**27 + 1
_SAFE = 2.0**450  # Between this and its inverse, no step of the double-precision method overflows or underflows.


def fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c` as doubles. For narrower operands, the caller's cast to their size is the one rounding."""
    if a.dtype != np.float64:
        return _add_to_odd(a.astype(np.float64) * b, c.astype(np.float64))
    a, b, c = np.broadcast_arrays(a, b, c)
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, total_error = _add_exactly(product, c)
    result: Array = total + _add_to_odd(total_error, product_error)
    # A zero or an infinity among the operands makes the plain formula exact, unless the product alone overflows.
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, np.where(np.isfinite(c), result, c), product + c)
    sizes = np.abs([a, b, np.where(c == 0, 1, c)])
    extreme = ordinary & np.isfinite(c) & ((sizes > _SAFE) | (sizes < 1 / _SAFE)).any(axis=0)
    result[extreme] = list(map(_with_integers, a[extreme].tolist(), b[extreme].tolist(), c[extreme].tolist()))
    return result


def _halves(a: Array) -> tuple[Array, Array]:
    """Two doubles that add up to `a`, each with so few bits that their products are exact."""
    scaled = a * _SPLITTER
    high = scaled - (scaled - a)
    return high, a - high


def _add_exactly(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and its rounding error."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _add_to_odd(a: Array, b: Array) -> Array:
    """The sum, rounded toward zero, with its last bit set if it is inexact."""
    total, error = _add_exactly(a, b)
    inexact = np.abs(error) > 0
    if not inexact.any():
        return total
    bits = total.view(np.int64)
    rounded_away = inexact & (np.signbit(error) != np.signbit(total))
    toward_zero = np.where(rounded_away, bits - 1, bits)
    odd: Array = np.where(inexact, toward_zero | 1, toward_zero).view(np.float64)
    return odd


def _with_integers(a: float, b: float, c: float) -> float:
    """`a * b + c` as an exact fraction, rounded once. It is slow, but suits operands of any size."""
    (a_top, a_bottom), (b_top, b_bottom), (c_top, c_bottom) = (x.as_integer_ratio() for x in (a, b, c))
    top = a_top * b_top * c_bottom + c_top * a_bottom * b_bottom
    try:
        return top / (a_bottom * b_bottom * c_bottom)
    except OverflowError:
        return math.inf if top > 0 else -math.inf
