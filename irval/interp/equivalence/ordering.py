"""Where the results of a run depend on the order of its invocations, which NIR leaves open."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from irval.checkers.checker import Subject
from irval.checkers.races import Races
from irval.checkers.reports import Report, Reports
from irval.ir import Intrinsic
from irval.ir.indices import name_index
from irval.launch.events import AccessKind, MemoryAccess, MemorySpace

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
        for offset in np.unique(offsets).tolist():
            is_repeated = (name, offset) in self._updates
            users, operations = self._updates.setdefault((name, offset), _Updates(set(), set()))
            users.update(invocations[offsets == offset].tolist())
            operations.add(operation)
            if is_repeated and len(users) > 1:
                commutes = len(operations) == 1 and operation in _COMMUTING
                (self.contended if commutes else self.racy).add(name)
