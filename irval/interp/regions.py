"""Pieces of memory, and the addresses by which derefs and global pointers find them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Literal

import numpy as np
from attrs import define

from irval.interp.faults import Trap
from irval.interp.layout import round_up
from irval.launch.model import Array

Scope = Literal["run", "group", "lane"]

# Variables get addresses that fit a 32-bit deref, with gaps between them.
_FIRST_ADDRESS = 0x1000_0000
_GAP = 0x1000
POISON = 0xF000_0000
"""Where a deref points after an index past the end of its array. Only an access through it is a fault."""


@define(eq=False)
class Region:
    """`data` holds one copy of `size` bytes for the run, or a copy every `stride` bytes for each group or lane."""

    name: str
    data: Array
    size: int
    scope: Scope = "run"
    stride: int = 0

    @staticmethod
    def holding(name: str, content: Array) -> Region:
        """It is padded, so that it can be viewed as numbers of any size."""
        padding = np.zeros(-content.size % 8 + 8 * (content.size == 0), np.uint8)
        return Region(name, np.concatenate([content, padding]) if padding.size else content, content.size)

    @staticmethod
    def absent(name: str) -> Region:
        return Region.holding(name, np.zeros(0, np.uint8))

    def rows(self, dtype: np.typing.DTypeLike) -> Array:
        return self.data.view(dtype).reshape(-1, (self.stride or self.data.size) // np.dtype(dtype).itemsize)


class AddressSpace:
    def __init__(self, fixed: dict[int, Region]) -> None:
        self._fixed = sorted(fixed.items(), key=lambda item: item[0])
        self._regions = {0: Region.absent("memory that nothing is bound to")} | fixed
        self._addresses: dict[Hashable, int] = {}
        self._next = _FIRST_ADDRESS

    def map(self, key: Hashable, region: Region) -> int:
        """The address of `region`, which replaces any other that was mapped under this key."""
        if key not in self._addresses:
            for start, taken in self._fixed:
                if start < self._next + region.size + _GAP and self._next < start + taken.size + _GAP:
                    self._next = round_up(start + taken.size + _GAP, _GAP)
            if self._next + region.size > POISON:
                raise Trap("limit", "the memory that derefs reach does not fit in a 32-bit address space")
            self._addresses[key] = self._next
            self._next = round_up(self._next + region.size + _GAP, _GAP)
        self._regions[self._addresses[key]] = region
        return self._addresses[key]

    def find(self, addresses: Array) -> Iterator[tuple[Region, int, Array | slice]]:
        """Each region that is nearest below some of the addresses, its own address, and which of them."""
        starts = sorted(self._regions)
        nearest = np.searchsorted(np.array(starts, np.uint64), addresses.astype(np.uint64), "right") - 1
        for position, which in partition(nearest):
            yield self._regions[starts[position]], starts[position], which


def partition(keys: Array) -> list[tuple[int, Array | slice]]:
    """Each distinct key, and which lanes have it."""
    distinct = set(keys.tolist()) if keys.size < 64 else np.unique(keys).tolist()
    if len(distinct) == 1:
        return [(int(keys[0]), slice(None))]
    return [(key, np.flatnonzero(keys == key)) for key in sorted(distinct)]
