"""Which accesses happen before which, for many at once.

An access is known by its stamp, a 64-bit number that holds a time and an agent. An agent is an invocation, or what
makes a work group's async copies. The time moves on at each fence, and for each instruction that is new since the
last one, so it also names the instruction. Stamp 0 stands for no access.

An access happens before a later one of the same agent. It happens before another agent's in two ways:
- its agent released that memory, and then both met at a barrier, at or next to which their group acquired it;
- its agent released that memory and then wrote an atomic, and later the other read an atomic and then acquired.
  A chain of such atomics must join the two: see `Links`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import TypeAlias

import numpy as np

from irval.checkers.checker import Subject
from irval.checkers.links import Links
from irval.launch.events import Barrier, Fence
from irval.launch.model import Array
from irval.launch.ordering import ALL_MEMORY, MemoryClass, Scope

_AGENT_BITS = 36
AGENT_MASK = (1 << _AGENT_BITS) - 1
_SCOPES = (Scope.SUBGROUP, Scope.WORKGROUP, Scope.DEVICE)

_Times: TypeAlias = dict[tuple[MemoryClass, Scope], Array]
"""For a kind of memory and a scope, a time for each agent. An entry is made when it is first written."""


class Order:
    """The happens-before relation of one run, as far as it has come."""

    def __init__(self, subject: Subject) -> None:
        self._group_size = subject.group_size
        # Each group takes a power of two of agents, with a spare subgroup for its copier.
        self._stride = 1 << (subject.group_size + subject.subgroup_size - 1).bit_length()
        self.subgroup_mask = AGENT_MASK & -subject.subgroup_size
        self.group_mask = AGENT_MASK & -self._stride
        """The bits that the stamps of one subgroup, or of one work group, have in common."""
        self._instructions: list[Hashable] = [None]
        self._times: dict[Hashable, int] = {}
        per_agent = partial(np.zeros, subject.groups * self._stride, np.int64)
        self._released: _Times = defaultdict(per_agent)
        self._met: _Times = defaultdict(per_agent)  # What the others of that scope have met the agent after.
        self._visible: _Times = defaultdict(per_agent)  # What they have also acquired.
        self._acquiring = {memory: np.zeros(subject.groups, bool) for memory in ALL_MEMORY}  # Since the last barrier.
        self._published: _Times = defaultdict(per_agent)  # What an atomic has followed the release of.
        self._published_by_group: _Times = defaultdict(per_agent)
        self._acquired: _Times = defaultdict(per_agent)
        self._polled = per_agent()  # When each agent last read an atomic.
        self._links = Links(subject.groups, self._stride)
        self._last_barrier = np.zeros(subject.groups, np.int64)

    def agents(self, invocations: Array) -> Array:
        return np.asarray(invocations + invocations // self._group_size * (self._stride - self._group_size))

    def copiers(self, groups: Array) -> Array:
        return np.asarray((groups + 1) * self._stride - 1)

    def group(self, stamp: int) -> int:
        return (stamp & AGENT_MASK) // self._stride

    def invocation(self, stamp: int) -> int | None:
        """None for a copier."""
        group, index = divmod(stamp & AGENT_MASK, self._stride)
        return group * self._group_size + index if index < self._group_size else None

    def stamps(self, agents: Array, instruction: Hashable) -> Array:
        if instruction not in self._times:
            self._times[instruction] = len(self._instructions)
            self._instructions.append(instruction)
        return agents | self._times[instruction] << _AGENT_BITS

    @staticmethod
    def times(stamps: Array) -> Array:
        return stamps >> _AGENT_BITS

    def instruction(self, time: int) -> Hashable:
        return self._instructions[time]

    def tick(self, instruction: Hashable = None) -> int:
        """A time that is later than every stamp so far, and earlier than every stamp to come."""
        self._times.clear()
        self._instructions.append(instruction)
        return len(self._instructions) - 1

    def fence(self, fence: Fence) -> None:
        agents, ordering, now = self.agents(fence.invocations), fence.ordering, self.tick()
        for key in [(memory, scope) for memory in ordering.memory for scope in _SCOPES if scope <= ordering.scope]:
            if ordering.releases:
                self._released[key][agents] = now
            if ordering.acquires and self._published:
                self._acquired[key][agents] = self._polled[agents]
        if ordering.acquires:
            groups = np.unique(agents // self._stride)
            for memory in ordering.memory:
                self._acquiring[memory][groups] = True
            self._receive(groups)
        if ordering.waits >= Scope.SUBGROUP:
            for key, released in self._released.items():
                if key[1] is Scope.SUBGROUP:
                    self._visible[key][agents] = released[agents]

    def barrier(self, barrier: Barrier) -> None:
        groups, members = barrier.groups, (barrier.groups, slice(self._group_size))
        self._last_barrier[groups] = self.tick(barrier.instruction)
        for key, released in self._released.items():
            if key[1] <= Scope.WORKGROUP:
                self._by_group(self._met[key])[members] = self._by_group(released)[members]
        self._receive(groups)
        for acquiring in self._acquiring.values():
            acquiring[groups] = False
        if self._published:
            for times in map(self._by_group, [self._polled, *self._acquired.values()]):
                times[groups] = times[groups].max(axis=1, keepdims=True)

    def _receive(self, groups: Array) -> None:
        """Old Mesa acquires in a fence before the barrier, and SPIR-V may do so in one after it."""
        for key, met in self._met.items():
            ready, visible = groups[self._acquiring[key[0]][groups]], self._by_group(self._visible[key])
            visible[ready] = np.maximum(visible[ready], self._by_group(met)[ready])

    def finish_copies(self, groups: Array, times: Array) -> None:
        """Each of these groups has waited for what it copied before its time."""
        for memory in ALL_MEMORY:
            np.maximum.at(self._visible[memory, Scope.WORKGROUP], self.copiers(groups), times)

    def atomic(self, stamps: Array, publishers: Array, cells: Array, reads: bool, writes: bool) -> None:
        """An atomic may pass on what was released before it. `cells` are its places in `History.publishers`."""
        if not self._released:
            return
        agents, now = stamps & AGENT_MASK, self.tick()
        if writes:
            for key, released in self._released.items():
                times = self._published[key][agents] = released[agents]
                self._published_by_group[key][agents[times > 0] & self.group_mask] = now
            at = np.flatnonzero(self._has_news(agents))
            self._link(agents[at], publishers[cells[at]])
            publishers[cells[at]] = stamps[at]
        if reads:
            self._polled[agents] = now
        self._link(agents, publishers[cells])

    def concurrent(self, earlier: Array, agents: Array, memory: MemoryClass, needs_acquire: bool) -> Array:
        """The positions at which the stamp in `earlier` does not happen before what the agent in `agents` does now."""
        others = earlier & AGENT_MASK
        found = (others != agents) & (earlier != 0)
        if not found.any():
            return np.flatnonzero(found)
        times, apart = self.times(earlier), others ^ agents
        if (visible := self._visible.get((memory, Scope.WORKGROUP))) is not None:
            found &= (apart >= self._stride) | (times > visible.take(others))
        at = np.flatnonzero(found)
        if at.size and (visible := self._visible.get((memory, Scope.SUBGROUP))) is not None:
            at = at[(apart[at] & self.subgroup_mask != 0) | (times[at] > visible[others[at]])]
        for scope, mask in zip(_SCOPES, (self.subgroup_mask, self.group_mask, 0), strict=True):
            if at.size and (memory, scope) in self._published:
                acquired = self._acquired[memory, scope] if needs_acquire else self._polled
                is_received = (apart[at] & mask == 0) & (times[at] < acquired[agents[at]])
                is_received &= self._links.are_joined(others[at], agents[at])
                at = at[~(is_received & self._is_published(times[at], others[at], memory, scope))]
        return at

    def barrier_between(self, earlier: int, later: int) -> Hashable:
        """The last barrier of their work group, if it came between these stamps."""
        time = int(self._last_barrier[self.group(later)])
        is_between = self.group(earlier) == self.group(later) and earlier >> _AGENT_BITS < time
        return self._instructions[time] if is_between else None

    def _has_news(self, agents: Array) -> Array:
        """Whether each agent has released more than a barrier has shown to the others."""
        found = np.zeros(len(agents), bool)
        for key, released in self._released.items():
            found |= released[agents] > (self._visible[key][agents] if key in self._visible else 0)
        return found

    def _link(self, agents: Array, publishers: Array) -> None:
        if (at := np.flatnonzero(publishers)).size:
            self._links.join(agents[at], publishers[at] & AGENT_MASK)

    def _is_published(self, times: Array, agents: Array, memory: MemoryClass, scope: Scope) -> Array:
        """An agent publishes its own accesses, and those of its group that a barrier has made visible to it."""
        by_group = self._published_by_group[memory, scope][agents & self.group_mask]
        by_group = np.minimum(by_group, self._visible[memory, Scope.WORKGROUP][agents])
        return np.asarray(times < np.maximum(self._published[memory, scope][agents], by_group))

    def _by_group(self, times: Array) -> Array:
        return times.reshape(-1, self._stride)
