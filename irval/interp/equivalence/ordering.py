"""Where the results of a run depend on the order of its invocations, which NIR leaves open."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from irval.checkers.checker import Subject
from irval.checkers.races import Races
from irval.checkers.reports import Report, Reports
from irval.ir import Intrinsic
from irval.ir.indices import name_index
from irval.launch.events import AccessKind, Barrier, Fence, MemoryAccess, MemorySpace
from irval.launch.ordering import MemoryClass

_COMMUTING = ("iadd", "imin", "umin", "imax", "umax", "iand", "ior", "ixor")


class _Updates(NamedTuple):
    """Of one address so far: which invocations made them, and with what operations."""

    users: set[int]
    operations: set[str]


class Ordering(Races):
    """Looks for data races, and for atomics whose order a pass may change by moving them."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, Reports())
        self.racy: set[str] = set()
        """The names of the memories whose contents depend on the order."""
        self.contended: set[str] = set()
        """The names of those in which what an atomic finds does."""
        self.first_races: dict[MemorySpace, Report] = {}
        self._updates: dict[tuple[str, int], _Updates] = {}
        self._since_barrier: dict[tuple[MemoryClass, int], dict[tuple[str, int], _Updates]] = {}
        """For each kind of memory and each work group, the updates that no barrier has put before all to come."""
        self._fenced: dict[Hashable, Sequence[MemoryClass]] = {}

    def on_fence(self, fence: Fence) -> None:
        super().on_fence(fence)
        self._fenced[fence.instruction] = fence.ordering.memory

    def on_barrier(self, barrier: Barrier) -> None:
        super().on_barrier(barrier)
        for memory in self._fenced.get(barrier.instruction, ()):
            for group in barrier.groups.tolist():
                self._since_barrier.pop((memory, group), None)

    def on_access(self, access: MemoryAccess) -> None:
        counts = {id(report): report.count for report in self.reports}
        super().on_access(access)
        for report in self.reports:
            if report.count > counts.get(id(report), 0):
                self.racy.add(access.buffer.name)
                self.first_races.setdefault(access.space, report)
        if access.kind is AccessKind.ATOMIC:
            self._note_atomic(access)

    def _note_atomic(self, access: MemoryAccess) -> None:
        """The lanes of one instruction always take their turns in one order, so only two instructions can swap."""
        assert isinstance(access.instruction, Intrinsic)
        name, operation = access.buffer.name, name_index(access.instruction, "atomic_op")
        offsets, invocations = access.offsets[access.enabled], access.invocations[access.enabled]
        memory: MemoryClass = "image" if name in self.subject.images else "global"
        memory = "shared" if access.space == "shared" else memory
        for offset in np.unique(offsets).tolist():
            update = (name, offset), invocations[offsets == offset].tolist(), operation
            is_repeated, (users, operations) = _record(self._updates, *update)
            group = min(users) // self.subject.group_size
            if group == max(users) // self.subject.group_size:
                recent = self._since_barrier.setdefault((memory, group), {})
                is_repeated, (users, operations) = _record(recent, *update)
            if is_repeated and len(users) > 1:
                commutes = len(operations) == 1 and operation in _COMMUTING
                (self.contended if commutes else self.racy).add(name)


def _record(
    updates: dict[tuple[str, int], _Updates], address: tuple[str, int], users: list[int], operation: str
) -> tuple[bool, _Updates]:
    """Add an update. Returns whether the address had any before, and all that it has now."""
    is_repeated = address in updates
    found = updates.setdefault(address, _Updates(set(), set()))
    found.users.update(users)
    found.operations.add(operation)
    return is_repeated, found
