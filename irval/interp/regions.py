"""Pieces of memory, and the addresses by which derefs and global pointers find them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np
from attrs import define

from irval.ir.layout import round_up
from irval.launch.events import MemorySpace
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

# Variables get addresses that fit a 32-bit deref, with gaps between them.
_FIRST_ADDRESS = 0x1000_0000
_GAP = 0x1000
# Lowered code reaches a kernel's arguments by bare addresses, so only distance tells an overrun from the next buffer.
# Neither distance is near a power of two.
_WIDE_SPACING = 0x0000_1357_9BDF_1000
_NARROW_GAP = 0x0123_5000
INVALID_ADDRESS = 0xF000_0000
"""Where a deref points after an index past the end of its array. Only an access through it is a fault."""
WIDEST_NUMBER = 8
"""In bytes. The data of a region is a multiple of it, so that it can be viewed as numbers of any size."""
_FEW_LANES = 64
"""Below this, a Python set finds distinct keys sooner than NumPy does."""


@define(eq=False)
class Region:
    """A piece of memory of `size` bytes.

    In shared or private memory, `data` holds a copy for each work group or lane, every `stride` bytes.
    """

    name: str
    data: Array
    size: int
    space: MemorySpace = "global"
    stride: int = 0
    repeats: bool = False
    """Whether offsets wrap around, so that none is out of bounds."""

    @staticmethod
    def holding(name: str, content: Array) -> Region:
        """A region of global memory with these bytes."""
        padding = np.zeros(round_up(max(content.size, 1), WIDEST_NUMBER) - content.size, np.uint8)
        return Region(name, np.concatenate([content, padding]) if padding.size else content, content.size)

    @staticmethod
    def absent(name: str) -> Region:
        """A region in which every access is out of bounds."""
        return Region.holding(name, np.zeros(0, np.uint8))

    def rows(self, dtype: np.typing.DTypeLike) -> Array:
        """A view of the data with a row for each copy."""
        return self.data.view(dtype).reshape(-1, (self.stride or self.data.size) // np.dtype(dtype).itemsize)


class AddressSpace:
    """Gives regions their addresses. The launch fixes those of global memory, and the others avoid them.

    If the region at address 0 repeats, it also answers wherever no other region is near.
    """

    def __init__(self, fixed: dict[int, Region]) -> None:
        self._fixed = sorted(fixed.items(), key=lambda item: item[0])
        self._regions = {0: Region.absent("memory that nothing is bound to")} | fixed
        self._addresses: dict[Hashable, int] = {}
        self._next = _FIRST_ADDRESS

    def map_argument(self, key: Hashable, region: Region, is_wide: bool) -> int:
        """Like `map`, but far from all else. `is_wide` says that the kernel's pointer has 64 bits."""
        if key not in self._addresses:
            if is_wide:
                self._addresses[key] = _WIDE_SPACING * (len(self._addresses) + 1)
            elif self._next < INVALID_ADDRESS // 2:
                self._next += _NARROW_GAP
        return self.map(key, region)

    def map(self, key: Hashable, region: Region) -> int:
        """The address of `region`, which replaces any other that was mapped under this key."""
        if key not in self._addresses:
            for start, taken in self._fixed:
                if start < self._next + region.size + _GAP and self._next < start + taken.size + _GAP:
                    self._next = round_up(start + taken.size + _GAP, _GAP)
            if self._next + region.size > INVALID_ADDRESS:
                raise Trap(FaultKind.LIMIT, "the memory that derefs reach does not fit in a 32-bit address space")
            self._addresses[key] = self._next
            self._next = round_up(self._next + region.size + _GAP, _GAP)
        self._regions[self._addresses[key]] = region
        return self._addresses[key]

    def find(self, addresses: Array) -> Iterator[tuple[Region, int, Array | slice]]:
        """Each region that is nearest below some of the addresses, its own address, and which of them."""
        starts = sorted(self._regions)
        nearest = np.searchsorted(np.array(starts, np.uint64), addresses.astype(np.uint64), "right") - 1
        if self._regions[0].repeats:
            reaches = np.array([start + self._regions[start].size + _GAP for start in starts], np.uint64)
            is_invalid = addresses.astype(np.uint64) - np.uint64(INVALID_ADDRESS) < _GAP
            nearest = np.where((addresses.astype(np.uint64) < reaches[nearest]) | is_invalid, nearest, 0)
        for position, which in partition(nearest):
            yield self._regions[starts[position]], starts[position], which


def partition(keys: Array) -> list[tuple[int, Array | slice]]:
    """Each distinct key, and which lanes have it."""
    distinct = set(keys.tolist()) if keys.size < _FEW_LANES else np.unique(keys).tolist()
    if len(distinct) == 1:
        return [(int(keys[0]), slice(None))]
    return [(key, np.flatnonzero(keys == key)) for key in sorted(distinct)]
