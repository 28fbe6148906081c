"""The work items of a launch, by their global ids."""

from itertools import product

from attrs import frozen

from irval.debug.messages import format_item
from irval.debug.results import DebugError, WorkItem


@frozen
class Grid:
    local_size: WorkItem
    groups: WorkItem

    @property
    def global_size(self) -> WorkItem:
        x, y, z = (size * count for size, count in zip(self.local_size, self.groups, strict=True))
        return x, y, z

    def checked(self, item: tuple[int, ...]) -> WorkItem:
        """`item` with missing coordinates as 0. Raises DebugError if it is outside the launch."""
        if not 1 <= len(item) <= 3:
            raise DebugError("A work item is a global id of one to three numbers, such as 1,2,3.")
        x, y, z = (*map(int, item), 0, 0)[:3]
        if not all(0 <= index < size for index, size in zip((x, y, z), self.global_size, strict=True)):
            last = format_item(tuple(size - 1 for size in self.global_size))
            raise DebugError(
                f"Work item {format_item((x, y, z))} is outside the launch. Choose a global id from (0,0,0) to {last}."
            )
        return x, y, z

    def group_id(self, item: WorkItem) -> WorkItem:
        x, y, z = (index // size for index, size in zip(item, self.local_size, strict=True))
        return x, y, z

    def local_id(self, item: WorkItem) -> WorkItem:
        x, y, z = (index % size for index, size in zip(item, self.local_size, strict=True))
        return x, y, z

    def group_number(self, item: WorkItem) -> int:
        x, y, z = self.group_id(item)
        return x + self.groups[0] * (y + self.groups[1] * z)


def group_of(item: WorkItem, local_size: WorkItem) -> list[WorkItem]:
    """The work items that share a group with `item`, with x fastest."""
    starts = (index - index % size for index, size in zip(item, local_size, strict=True))
    xs, ys, zs = (range(start, start + size) for start, size in zip(starts, local_size, strict=True))
    return [(x, y, z) for z, y, x in product(zs, ys, xs)]
