"""The invocations of a launch, and their ids for many at once."""

from __future__ import annotations

import math

import numpy as np
from attrs import frozen

from irval.launch.invocations import Invocation
from irval.launch.model import Array, Size


@frozen
class Grid:
    """Vertices and fragments go in work groups of one subgroup each, and the last of those may not be full."""

    groups: Size
    size: Size
    """Of one work group."""
    count: int
    """The number of invocations in all."""
    subgroup_size: int
    is_compute: bool
    dimensions: int = 3
    """How many axes the host gave an OpenCL kernel."""

    @property
    def group_lanes(self) -> int:
        return math.prod(self.size)

    @property
    def subgroups(self) -> int:
        """The number of subgroups in one work group."""
        return math.ceil(self.group_lanes / self.subgroup_size)

    def local_ids(self, indices: Array) -> Array:
        return _coordinates(indices % self.group_lanes, self.size)

    def group_ids(self, indices: Array) -> Array:
        return _coordinates(indices // self.group_lanes, self.groups)

    def global_ids(self, indices: Array) -> Array:
        return np.asarray(self.group_ids(indices) * np.array(self.size)[:, None] + self.local_ids(indices))

    def invocation(self, index: int) -> Invocation:
        return Invocation.in_grid(index, self.groups, self.size) if self.is_compute else Invocation(index)


def _coordinates(indices: Array, size: Size) -> Array:
    return np.array(np.unravel_index(indices, size, order="F"))
