"""The shadow of memory, and the undefined bits that one instruction's accesses move."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from irval.checkers.uninitialized.bits import spread
from irval.interp.alu.bits import join, split
from irval.interp.batch import Batch
from irval.interp.intrinsics import variables
from irval.ir import Variable
from irval.launch.events import Allocation, MemoryAccess
from irval.launch.model import Array

_UNDEFINED = 0xFF
_NOT_GIVEN = ("function_temp", "shader_temp", "shader_out", "shared")


class ShadowMemory:
    """A region that has no shadow is wholly defined."""

    def __init__(self) -> None:
        self._shadows: WeakKeyDictionary[Allocation, Array] = WeakKeyDictionary()

    def of(self, region: Allocation) -> Array | None:
        return self._shadows.get(region)

    def begin(self, region: Allocation, is_defined: bool) -> Array:
        """The region's shadow. If it has none yet, `is_defined` says how it starts."""
        if region not in self._shadows:
            self._shadows[region] = np.full(region.data.size, 0 if is_defined else _UNDEFINED, np.uint8)
        return self._shadows[region]

    def declare(self, batch: Batch, variable: Variable) -> None:
        """Give a variable its shadow, if it is of a kind that the launch does not fill."""
        if variable.mode in _NOT_GIVEN:
            self.begin(variables.locate(batch, variable)[0], is_defined=variable.initializer is not None)

    def read(self, access: MemoryAccess) -> Array:
        """The shadow of each number that the access reaches, widened to 64 bits."""
        shadow = self.of(access.buffer)
        if shadow is None:
            return np.zeros(access.offsets.shape, np.uint64)
        numbers = _numbers(shadow, access.size)
        found: Array = np.where(access.enabled, numbers[access.offsets], 0).astype(np.uint64)
        return found

    def write(self, access: MemoryAccess, bits: Array) -> None:
        if self.of(access.buffer) is not None or bits.any():
            numbers = _numbers(self.begin(access.buffer, is_defined=True), access.size)
            numbers[access.offsets[access.enabled]] = bits[access.enabled]

    def combine(self, access: MemoryAccess, bits: Array) -> None:
        """Add to the undefined bits. Several lanes may reach one place."""
        chosen = access.enabled & (bits != 0)
        if chosen.any():
            numbers = _numbers(self.begin(access.buffer, is_defined=True), access.size)
            numbers[access.offsets[chosen]] = np.iinfo(numbers.dtype).max


class Stream:
    """The shadows of the numbers that each lane of an instruction reads or writes, in their order.

    An instruction may make many accesses, each for only some of its lanes.
    """

    def __init__(self, lanes: int) -> None:
        self.size = 0
        """The bytes of each number."""
        self._numbers = np.zeros((0, lanes), np.uint64)
        self._put = np.zeros(lanes, np.intp)
        self._taken = np.zeros(lanes, np.intp)

    def put(self, lanes: Array, numbers: Array, size: int) -> None:
        if not (self._put > self._taken).any():
            self._put[:] = self._taken[:] = 0
        rows = self._put[lanes] + np.arange(len(numbers))[:, None]
        self._reserve(rows)
        self._numbers[rows, lanes] = numbers
        self._put[lanes] += len(numbers)
        self.size = size

    def take(self, lanes: Array, count: int, size: int, converts: bool) -> Array:
        """The next `count` numbers of `size` bytes. Those that were never put are defined.

        A 64-bit number travels through a slot of 32-bit words as two. Any other change of size is a conversion.
        """
        if (self.size, size) == (8, 4) and not converts:
            halves = split(self._numbers, 32).swapaxes(0, 1)
            self._numbers, self.size = halves.reshape(-1, self._put.size).astype(np.uint64), 4
            self._put *= 2
        if (self.size, size) == (4, 8) and not converts:
            words = self.take(lanes, 2 * count, 4, converts)
            return join(32, words[::2], words[1::2])
        rows = self._taken[lanes] + np.arange(count)[:, None]
        self._reserve(rows)
        self._taken[lanes] += count
        numbers: Array = self._numbers[rows, lanes]
        return spread(numbers) if converts or size != self.size else numbers

    def _reserve(self, rows: Array) -> None:
        if (missing := int(rows.max(initial=-1)) + 1 - len(self._numbers)) > 0:
            self._numbers = np.concatenate([self._numbers, np.zeros((missing, self._put.size), np.uint64)])


def _numbers(shadow: Array, size: int) -> Array:
    """The `size`-byte number that starts at each byte."""
    return np.ndarray((shadow.size - size + 1,), f"<u{size}", shadow.data, strides=(1,))
