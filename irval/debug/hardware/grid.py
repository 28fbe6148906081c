"""The work items of a launch, by their global ids."""

import math
from itertools import product

from attrs import frozen

from irval.debug.messages import format_item
from irval.debug.results import DebugError, WorkItem
from irval.launch.invocations import NDRange
from irval.launch.model import Size, as_size


@frozen
class Grid:
    """A global id includes the launch's offset."""

    range: NDRange

    @property
    def first(self) -> WorkItem:
        return self.range.offset

    def checked(self, item: tuple[int, ...]) -> WorkItem:
        """`item`, with the first of each missing coordinate. Raises DebugError if it is outside the launch."""
        if not 1 <= len(item) <= 3:
            raise DebugError("A work item is a global id of one to three numbers, such as 1,2,3.")
        whole = as_size((*map(int, item), *self.first[len(item) :]))
        if self.range.find(whole) is None:
            last = tuple(start + size - 1 for start, size in zip(self.first, self.range.global_size, strict=True))
            choice = f"Choose a global id from {format_item(self.first)} to {format_item(last)}."
            raise DebugError(f"Work item {format_item(whole)} is outside the launch. {choice}")
        return whole

    def position(self, item: WorkItem) -> Size:
        """The global id without the offset."""
        return as_size(index - start for index, start in zip(item, self.first, strict=True))

    def group_id(self, item: WorkItem) -> Size:
        return as_size(index // size for index, size in zip(self.position(item), self.range.local_size, strict=True))

    def local_id(self, item: WorkItem) -> Size:
        return as_size(index % size for index, size in zip(self.position(item), self.range.local_size, strict=True))

    def group_number(self, item: WorkItem) -> int:
        invocation = self.range.find(item)
        assert invocation is not None
        return invocation.index // math.prod(self.range.local_size)

    def group_size(self, item: WorkItem) -> Size:
        """The size of its own group, which may be smaller at the far edge of the launch."""
        group = self.range.group(self.group_number(item))
        assert group is not None
        return group[1]

    def group_of(self, item: WorkItem) -> list[WorkItem]:
        """The work items that share a group with `item`, with x fastest."""
        starts = (index - local for index, local in zip(item, self.local_id(item), strict=True))
        xs, ys, zs = (range(start, start + size) for start, size in zip(starts, self.group_size(item), strict=True))
        return [(x, y, z) for z, y, x in product(zs, ys, xs)]
