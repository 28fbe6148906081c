"""Which agents may have heard from each other through atomics."""

from __future__ import annotations

import numpy as np

from irval.launch.model import Array


class Links:
    """Sets of agents, as a union-find forest. Two agents are joined when one finds what the other released.

    A barrier passes on what one member of a work group has heard. So a link between two groups joins both whole.
    """

    def __init__(self, groups: int, agents_per_group: int) -> None:
        self._agents_per_group = agents_per_group
        self._parents = np.arange(groups * agents_per_group)
        self._is_whole = np.zeros(groups, bool)

    def join(self, first: Array, second: Array) -> None:
        """Join each agent of `first` with the one at its position in `second`."""
        size = self._agents_per_group
        groups = np.stack([first, second]) // size
        crossing = groups[:, groups[0] != groups[1]]
        whole = np.unique(crossing[~self._is_whole[crossing]])
        self._is_whole[whole] = True
        leaders = whole * size
        self._unite((leaders[:, None] + np.arange(size)).ravel(), leaders.repeat(size))
        self._unite(first, second)

    def are_joined(self, first: Array, second: Array) -> Array:
        return np.asarray(self._roots(first) == self._roots(second))

    def _unite(self, first: Array, second: Array) -> None:
        while first.size:
            first, second = self._roots(first), self._roots(second)
            apart = first != second
            first, second = first[apart], second[apart]
            np.minimum.at(self._parents, np.maximum(first, second), np.minimum(first, second))

    def _roots(self, agents: Array) -> Array:
        """On the way, each agent that is passed is moved up to its grandparent."""
        parents = self._parents
        while not np.array_equal(above := parents[agents], agents):
            parents[agents] = parents[above]
            agents = parents[agents]
        return agents
