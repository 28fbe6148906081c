"""Radii in memory. A shadow has the layout of the memory that it describes, so it can be read out as results are.

Each 16 bits of a float's shadow hold the float's size, in the top two, and the logarithm of its radius. Certain bits
that are no float have a shadow of zeros, and those that may be anything have all ones.
"""

from __future__ import annotations

import numpy as np

from irval.interp.equivalence.freedom import Freedom
from irval.interp.equivalence.rounding import ANYTHING
from irval.launch.events import Allocation, MemoryAccess, MemorySpace
from irval.launch.model import Array

FLOAT_SIZES = (2, 4, 8)
UNKNOWN_BYTE = 0xFF
_RADIUS_BITS = 14
_RADIUS_MASK = (1 << _RADIUS_BITS) - 1
_STEPS_PER_DOUBLING = 7
_LEAST_EXPONENT = -1075
_PRINTING_ERROR = 1e-6
_SLACK = 1e-6  # So that a radius that is loaded and stored again does not grow.


def encode(radius: Array, size: int, is_float: bool) -> Array:
    """The shadows of numbers of `size` bytes. `is_float` marks even those that are certain as floats."""
    dtype = np.dtype(f"u{size}")
    is_unknown = ~np.isfinite(radius) if size in FLOAT_SIZES else radius > 0
    shadow = np.zeros(radius.shape, dtype)
    if size in FLOAT_SIZES:
        is_near = (radius > 0) & ~is_unknown
        exponent = np.log2(radius, out=np.full(radius.shape, float(_LEAST_EXPONENT)), where=is_near)
        steps = np.ceil((exponent - _LEAST_EXPONENT) * _STEPS_PER_DOUBLING - _SLACK).astype(dtype)
        shadow = np.where(is_near | is_float, _repeated(steps | _tag(size), size), shadow)
    return np.where(is_unknown, np.iinfo(dtype).max, shadow)


def decode(shadow: Array) -> Array:
    """The radii of numbers that have the size of these shadows."""
    if shadow.itemsize not in FLOAT_SIZES:
        return np.where(shadow == 0, 0, ANYTHING)
    is_certain = shadow & _repeated(np.array(_RADIUS_MASK, shadow.dtype), shadow.itemsize) == 0
    with np.errstate(over="ignore"):
        radius = np.exp2((shadow & _RADIUS_MASK) / _STEPS_PER_DOUBLING + _LEAST_EXPONENT)
    return np.where(is_certain, 0, np.where(holds_float(shadow), radius, ANYTHING))


def holds_float(shadow: Array) -> Array:
    """Which shadows are those of one whole float that has a radius."""
    unit = shadow & 0xFFFF
    is_whole = shadow == _repeated(unit, shadow.itemsize)
    return np.asarray(is_whole & (unit ^ _tag(shadow.itemsize) < _RADIUS_MASK))


def resized(shadow: Array, size: int) -> Array:
    """The shadows of the same floats, once those are converted to another size."""
    bits = shadow.view(f"u{shadow.itemsize}")
    return shadow if size == shadow.itemsize else encode(decode(bits), size, is_float=False)


def _tag(size: int) -> int:
    return (FLOAT_SIZES.index(size) + 1) << _RADIUS_BITS


def _repeated(unit: Array, size: int) -> Array:
    return unit * int.from_bytes(b"\x00\x01" * (size // 2))


class ShadowMemory:
    """The shadow of each piece of memory that a run has touched."""

    def __init__(self, freedom: Freedom, filler: int) -> None:
        self._racy, self._initialized = freedom.racy, freedom.initialized
        self._filler = filler if freedom.is_first else None
        """The byte that memory holds until it is written, if that is to count as undefined."""
        self._shadows: dict[Allocation, Array] = {}

    def of(self, memory: Allocation, space: MemorySpace, written: Array | None = None) -> Array:
        """`written` has the positions of bytes that have only just been stored."""
        if memory not in self._shadows:
            self._shadows[memory] = shadow = np.zeros(memory.data.size, np.uint8)
            if memory.name in self._racy:
                shadow[:] = UNKNOWN_BYTE
            elif size := self._initialized.get(memory.name):
                shadow.view(f"u{size}")[:] = encode(np.array([_PRINTING_ERROR]), size, is_float=True)
            elif self._filler is not None and space != "global":
                data = memory.data.copy()
                if written is not None:
                    data[written] = self._filler
                is_filler = data.view(np.uint16) == self._filler * 0x0101  # One byte alone may be chance.
                np.multiply(is_filler, np.uint16(UNKNOWN_BYTE * 0x0101), out=shadow.view(np.uint16))
        return self._shadows[memory]

    def read(self, access: MemoryAccess) -> Array:
        """A shadow for each offset of an access."""
        found = self.of(access.buffer, access.space).take(_positions(access), mode="clip")
        return np.where(access.enabled, found.view(f"u{access.size}")[..., 0], 0)

    def write(self, access: MemoryAccess, shadows: Array) -> None:
        if access.buffer.name in self._racy:
            return
        positions = _positions(access)[access.enabled]
        chosen = np.broadcast_to(shadows, access.offsets.shape)[access.enabled]
        self.of(access.buffer, access.space, positions)[positions] = chosen[:, None].view(np.uint8)


def _positions(access: MemoryAccess) -> Array:
    return access.offsets[..., None] + np.arange(access.size)
