"""How invocations are numbered: through the first work group, x fastest, then through the next."""

from __future__ import annotations

import math

import numpy as np
from attrs import frozen

from irval.interp.faults import Invocation
from irval.launch.model import Array, Size


@frozen
class Grid:
    """Vertices and fragments go in groups of one subgroup, of which the last may not be full."""

    groups: Size
    size: Size
    count: int
    subgroup_size: int
    is_compute: bool

    @property
    def group_lanes(self) -> int:
        return math.prod(self.size)

    @property
    def subgroups(self) -> int:
        """In one work group."""
        return -(-self.group_lanes // self.subgroup_size)

    def local_ids(self, indices: Array) -> Array:
        return _coordinates(indices % self.group_lanes, self.size)

    def group_ids(self, indices: Array) -> Array:
        return _coordinates(indices // self.group_lanes, self.groups)

    def global_ids(self, indices: Array) -> Array:
        return np.asarray(self.group_ids(indices) * np.array(self.size)[:, None] + self.local_ids(indices))

    def invocation(self, index: int) -> Invocation:
        if not self.is_compute:
            return Invocation(index)
        ids = (self.global_ids, self.group_ids, self.local_ids)
        return Invocation(index, *(tuple(of(np.array([index]))[:, 0].tolist()) for of in ids))


def _coordinates(indices: Array, size: Size) -> Array:
    return np.array(np.unravel_index(indices, size, order="F"))
