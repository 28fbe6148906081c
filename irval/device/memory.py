"""The GPU's address space: buffer objects, and nothing between them."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from irval.errors import IrvalError
from irval.launch.model import Array

PAGE = 4096
# Spare bytes after each buffer object. A channel that is off still reads offset 0, even of an empty buffer, and a read
# that a compiler widened may run past the end.
_SLACK = 256
_NUMBERS = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}
_MAX_OBJECT_BYTES = (1 << 32) - 1  # A message's offset is a dword.


def align(size: int, unit: int) -> int:
    return (size + unit - 1) // unit * unit


class AddressError(IrvalError):
    """No buffer object holds a range of addresses, or there is no room for another."""


class BufferObject:
    """A named allocation. With `per_thread`, it is an array of blocks of that size, one for each thread slot."""

    def __init__(self, name: str, address: int, size: int, per_thread: int = 0) -> None:
        self.name = name
        self.address = address
        self.size = size
        self.per_thread = per_thread
        self.is_window = False
        """Whether it only serves the checkers, so that no listener hears of an access to it."""
        storage = np.zeros(align(size, 8) + _SLACK, np.uint8)
        self.data: NDArray[np.uint8] = storage[:size]
        self.elements: dict[int, Array] = {width: storage.view(dtype) for width, dtype in _NUMBERS.items()}
        """The same memory as an array of 1-, 2-, 4- or 8-byte numbers."""

    def unaligned(self, width: int) -> Array:
        """The `width`-byte number that starts at each byte."""
        storage = self.elements[1]
        return np.ndarray((len(storage) - width + 1,), f"<u{width}", storage.data, strides=(1,))

    def write(self, offset: int, data: bytes | Array) -> None:
        source = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
        self.data[offset : offset + len(source)] = source


class Memory:
    """Buffer objects lie far apart, so that an address that strays from one does not land in the next.

    With 64-bit addresses each starts on an 8 GiB boundary: the high dword names it and the low dword is the offset.
    """

    def __init__(self, address_bits: int) -> None:
        self._limit = 1 << address_bits
        self._spacing = 1 << (33 if address_bits > 32 else 16)
        self._objects: list[BufferObject] = []
        self._starts: list[int] = []

    def allocate(self, name: str, size: int, per_thread: int = 0) -> BufferObject:
        end = self._objects[-1].address + self._objects[-1].size if self._objects else 0
        address = align(end + PAGE, self._spacing)
        if address + size > self._limit or size > _MAX_OBJECT_BYTES:
            raise AddressError(f"the GPU's address space has no room for {name} ({size:,} bytes)")
        self._objects.append(BufferObject(name, address, size, per_thread))
        self._starts.append(address)
        return self._objects[-1]

    def add_window(self, name: str, address: int, size: int) -> BufferObject:
        """A buffer object at an address that a kernel has built in. It must lie above all others."""
        if self._objects and address < self._objects[-1].address + self._objects[-1].size:
            raise AddressError(f"the GPU's address space has no room for {name}")
        window = BufferObject(name, address, size)
        window.is_window = True
        self._objects.append(window)
        self._starts.append(address)
        return window

    def find(self, address: int) -> BufferObject | None:
        """The buffer object that holds `address`, or that is empty and starts there."""
        after = bisect_right(self._starts, address)
        found = self._objects[after - 1] if after else None
        return found if found and address - found.address < (found.size or 1) else None

    def nearest(self, address: int) -> BufferObject | None:
        """The buffer object that a stray address was probably meant for."""
        after = bisect_right(self._starts, address)
        distances = {
            max(item.address - address, address - item.address - item.size): item
            for item in self._objects[max(after - 1, 0) : after + 1]
        }
        return distances[min(distances)] if distances and min(distances) < self._spacing // 2 else None

    def read(self, address: int, size: int) -> bytes:
        return self._view(address, size).tobytes()

    def read_dword(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def write(self, address: int, data: bytes) -> None:
        self._view(address, len(data))[:] = np.frombuffer(data, np.uint8)

    def _view(self, address: int, size: int) -> NDArray[np.uint8]:
        found = self.find(address)
        if found is None or not 0 <= size <= found.address + found.size - address:
            raise AddressError(f"cannot access {size} bytes of memory at address {address:#x}")
        start = address - found.address
        return found.data[start : start + size]
