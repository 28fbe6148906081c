"""Values as arrays of bits, and the ways to take them apart and put them together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Operation: TypeAlias = Callable[..., Array]

BIT_SIZES = (1, 8, 16, 32, 64)
WIDTHS = (2, 3, 4, 5, 8, 16)
BOOL_SUFFIXES = ("", "8", "16", "32")
SMALLEST_NORMAL_HALF = 2.0**-14
_DTYPES: dict[int, np.dtype[Any]] = {1: np.dtype(bool), **{n: np.dtype(f"uint{n}") for n in (8, 16, 32, 64)}}


def dtype_of(bit_size: int) -> np.dtype[Any]:
    return _DTYPES[bit_size]


def bit_size_of(value: Array) -> int:
    return 1 if value.dtype == bool else value.itemsize * 8


def signed(value: Array) -> Array:
    return value.view(f"i{value.itemsize}")


def unsigned(value: Array) -> Array:
    return value.view(f"u{value.itemsize}")


def stack(*parts: Array) -> Array:
    """A vector of the first component of each part."""
    result = np.empty((len(parts), max(part.shape[1] for part in parts)), parts[0].dtype)
    for row, part in enumerate(parts):
        result[row] = part[0]
    return result


def selector(test: Operation) -> Operation:
    """Picks the second operand where `test` holds between the first and zero, and the third elsewhere."""

    def select(condition: Array, a: Array, b: Array) -> Array:
        return np.where(test(condition, 0), a, b)

    return select


def median_of_three(lower: Operation, higher: Operation) -> Operation:
    return lambda a, b, c: higher(lower(higher(a, b), c), lower(a, b))


def split(value: Array, bits: int, kind: str = "u") -> Array:
    """The fields of `bits` bits in each component, lowest first, along a new first axis."""
    shifts = np.arange(0, value.itemsize * 8, bits, dtype=value.dtype)[:, None, None]
    fields: Array = (value >> shifts).astype(f"u{bits // 8}").view(f"{kind}{bits // 8}")
    return fields


def join(bits: int, *fields: Array) -> Array:
    """The inverse of `split`. Each field is cut to `bits` bits."""
    result: Array = np.zeros((1, 1), np.uint64)
    for position, field in enumerate(fields):
        result = result | ((field.astype(np.uint64) & ((1 << bits) - 1)) << (position * bits))
    return result
