"""Which bits of a result are undefined, given those of its sources.

A value's shadow has a 1 for each bit that is undefined. Shadows and values are arrays of 64-bit unsigned integers.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from irval.launch.model import Array

Rule: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], Array]
"""From the sources' shadows and values to the result's shadow."""

_SIGN = np.uint64(1 << 63)


def spread(shadow: Array) -> Array:
    """All bits, wherever any is."""
    ones: Array = np.negative(shadow != 0, dtype=np.uint64)
    return ones


def union(shadows: Sequence[Array], _: Sequence[Array]) -> Array:
    return reduce(np.bitwise_or, shadows)


def whole(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    return spread(union(shadows, values))


def carried(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """A carry or a borrow only travels upwards."""
    either = union(shadows, values)
    return either | np.negative(either)


def total(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """A carry is undefined only where the least and the greatest sum differ."""
    (first, second), (a, b) = shadows, values
    result: Array = first | second | (((a & ~first) + (b & ~second)) ^ ((a | first) + (b | second)))
    return result


def product(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """A factor's defined low zeros move the other's undefined bits up, and a defined 0 removes them."""
    (first, second), (a, b) = shadows, values
    return carried([first * _lowest_bit(b | second), second * _lowest_bit(a | first)], values)


def whole_product(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """For the high half of a product, say, which only a defined 0 keeps defined."""
    (first, second), (a, b) = shadows, values
    return spread(first | second) & spread(a | first) & spread(b | second)


def conjunction(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """A defined 0 decides the result."""
    (first, second), (a, b) = shadows, values
    return (first | second) & (first | a) & (second | b)


def disjunction(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    return conjunction(shadows, [~value for value in values])


def equality(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """One defined bit that differs decides the result."""
    either = union(shadows, values)
    return spread(either) & ~spread((values[0] ^ values[1]) & ~either)


def unsigned_order(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """For `a < b`, which is defined if it comes out the same at both extremes."""
    (first, second), (a, b) = shadows, values
    return spread(((a & ~first) < (b | second)) != ((a | first) < (b & ~second)))


def signed_order(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    return unsigned_order(shadows, [value ^ _SIGN for value in values])


def extreme(is_signed: bool, is_least: bool) -> Rule:
    """For a minimum or a maximum, which has the shadow of the operand that wins whatever the undefined bits are."""
    flip = (_SIGN if is_signed else np.uint64(0)) ^ (np.uint64(0) if is_least else ~np.uint64(0))

    def rule(shadows: Sequence[Array], values: Sequence[Array]) -> Array:
        (first, second), (a, b) = shadows, (value ^ flip for value in values)
        otherwise = np.where((b | second) <= (a & ~first), second, whole(shadows, values))
        return np.where((a | first) <= (b & ~second), first, otherwise)

    return rule


def _lowest_bit(bits: Array) -> Array:
    return bits & np.negative(bits)
