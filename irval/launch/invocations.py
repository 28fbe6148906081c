"""How both engines number invocations, which OpenCL calls work items: through the first work group, then the next."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import product
from typing import NamedTuple

from attrs import frozen

from irval.launch.model import Launch, Size, as_size

_ID_LIMIT = 1 << 32


@frozen
class Invocation:
    """One invocation of a shader, or one work item of a kernel. A vertex or fragment has only an `index`."""

    index: int
    """It counts through the first work group, x fastest, and then through the next."""
    global_id: Size | None = None
    group: Size | None = None
    local_id: Size | None = None

    @staticmethod
    def in_grid(index: int, groups: Size, group_size: Size) -> Invocation:
        """The invocation with this index, in a launch of so many whole `groups` along each axis."""
        return NDRange.of_groups(groups, group_size).invocation(index) or Invocation(index)

    def __str__(self) -> str:
        if self.global_id is None:
            return f"invocation {self.index}"
        return f"invocation {self.global_id} (group {self.group}, local {self.local_id})"


class Block(NamedTuple):
    """A box of work groups that all have one size: `groups` along each axis, from the group with the id `first` on."""

    first: Size
    groups: Size
    local_size: Size

    @property
    def end(self) -> Size:
        return as_size(start + count for start, count in zip(self.first, self.groups, strict=True))


@frozen
class NDRange:
    """The work items of a launch. Where `local_size` does not divide `global_size`, the last groups are smaller.

    Groups are numbered block by block, with x fastest. Each takes up as many indices as a whole group does.
    """

    global_size: Size
    local_size: Size
    offset: Size = (0, 0, 0)

    @staticmethod
    def of(launch: Launch, required: Size | None) -> NDRange:
        """Given the work-group size that the kernel fixes. Raises if the launch does not fit that, or is too large."""
        local_size = launch.group_size(required)
        global_size = launch.global_size or NDRange.of_groups(launch.groups, local_size).global_size
        if any(start + count > _ID_LIMIT for start, count in zip(launch.global_offset, global_size, strict=True)):
            raise launch.error("global_offset", "puts a global id past 32 bits")
        return NDRange(global_size, local_size, launch.global_offset)

    @staticmethod
    def of_groups(groups: Size, local_size: Size) -> NDRange:
        return NDRange(as_size(count * size for count, size in zip(groups, local_size, strict=True)), local_size)

    @property
    def groups(self) -> Size:
        return as_size(math.ceil(total / size) for total, size in zip(self.global_size, self.local_size, strict=True))

    @property
    def is_even(self) -> bool:
        return not any(total % size for total, size in zip(self.global_size, self.local_size, strict=True))

    @cached_property
    def blocks(self) -> list[Block]:
        """The whole groups, and then up to seven blocks of smaller ones."""
        xs, ys, zs = map(_spans, self.global_size, self.local_size)
        return [Block(*map(as_size, zip(x, y, z, strict=True))) for z, y, x in product(zs, ys, xs)]

    def group(self, number: int) -> tuple[Size, Size] | None:
        """The id and the size of the group with this number."""
        for block in self.blocks:
            if number < math.prod(block.groups):
                within = _coordinates(number, block.groups)
                return as_size(map(sum, zip(block.first, within, strict=True))), block.local_size
            number -= math.prod(block.groups)
        return None

    def invocation(self, index: int) -> Invocation | None:
        """None if no work item has this index."""
        number, in_group = divmod(int(index), math.prod(self.local_size))
        group, size = self.group(number) or (None, (0, 0, 0))
        if group is None or in_group >= math.prod(size):
            return None
        local_id = _coordinates(in_group, size)
        global_id = as_size(self.offset[n] + group[n] * self.local_size[n] + local_id[n] for n in range(3))
        return Invocation(index, global_id, group, local_id)

    def find(self, global_id: Size) -> Invocation | None:
        """None if no work item has this id."""
        position = [global_id[n] - self.offset[n] for n in range(3)]
        if not all(0 <= position[n] < self.global_size[n] for n in range(3)):
            return None
        group = as_size(position[n] // self.local_size[n] for n in range(3))
        local_id = as_size(position[n] % self.local_size[n] for n in range(3))
        number = 0
        for block in self.blocks:
            within = as_size(group[n] - block.first[n] for n in range(3))
            if all(0 <= within[n] < block.groups[n] for n in range(3)):
                break
            number += math.prod(block.groups)
        number += _linear(within, block.groups)
        index = number * math.prod(self.local_size) + _linear(local_id, block.local_size)
        return Invocation(index, global_id, group, local_id)


def _spans(total: int, size: int) -> list[Size]:
    """Along one axis, for the whole groups and for the rest: the first group, how many there are, and their size."""
    whole, rest = divmod(total, size)
    return [span for span in ((0, whole, size), (whole, 1, rest)) if span[1] and span[2]]


def _coordinates(index: int, size: Size) -> Size:
    rows, x = divmod(index, size[0])
    z, y = divmod(rows, size[1])
    return x, y, z


def _linear(position: Size, size: Size) -> int:
    return position[0] + size[0] * (position[1] + size[1] * position[2])
