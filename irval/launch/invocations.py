"""How both engines number invocations, which OpenCL calls work items: through the first work group, then the next."""

from __future__ import annotations

import math

import numpy as np
from attrs import frozen

from irval.launch.model import Size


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
        """The invocation with this index, in a launch of so many `groups` along each axis."""
        group_index, local_index = divmod(index, math.prod(group_size))
        group, local_id = _coordinates(group_index, groups), _coordinates(local_index, group_size)
        x, y, z = (group[axis] * group_size[axis] + local_id[axis] for axis in range(3))
        return Invocation(index, (x, y, z), group, local_id)

    def __str__(self) -> str:
        if self.global_id is None:
            return f"invocation {self.index}"
        return f"invocation {self.global_id} (group {self.group}, local {self.local_id})"


def _coordinates(index: int, size: Size) -> Size:
    x, y, z = np.unravel_index(index, size, order="F")
    return int(x), int(y), int(z)
