"""Data races: two accesses to one byte, at least one of them a write, of which neither happens before the other.

Two atomics do not race. Nor do two writes of the same value, since either order leaves the same bytes.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from irval.checkers.checker import Checker, Subject
from irval.checkers.history import History
from irval.checkers.order import Order
from irval.checkers.reports import ReportKind, Reports, Site
from irval.launch.events import AccessKind, Allocation, Barrier, Dispatched, Fence, MemoryAccess
from irval.launch.model import Array
from irval.launch.ordering import MemoryClass

_CONFLICTS = {
    AccessKind.READ: (AccessKind.WRITE, AccessKind.ATOMIC),
    AccessKind.WRITE: (AccessKind.WRITE, AccessKind.ATOMIC, AccessKind.READ),
    AccessKind.ATOMIC: (AccessKind.WRITE, AccessKind.READ),
}


class _Accesses(NamedTuple):
    """One instruction's accesses, with an element for each cell that each of them covers."""

    event: MemoryAccess
    memory: MemoryClass
    history: History
    cells: Array
    invocations: Array
    agents: Array
    stamps: Array

    @property
    def cells_each(self) -> int:
        return self.event.size // self.history.width


class Races(Checker):
    """Finds the races in shared memory, buffers and images."""

    def __init__(self, subject: Subject, reports: Reports) -> None:
        super().__init__(subject, reports)
        self.order = Order(subject)
        self.copying = np.zeros(subject.groups * subject.group_size, bool)
        """The invocations whose accesses are, for now, their work group's async copy."""
        self.copy: Hashable = None
        """The instruction of the copy that started last."""
        self._global: dict[Allocation, History] = {}
        self._shared: dict[Allocation, History] = {}
        self._groups_in_batch = 1
        self._collective: set[Hashable] = set()

    def on_dispatch(self, dispatched: Dispatched) -> None:
        self._shared.clear()
        self._groups_in_batch = dispatched.groups

    def on_fence(self, fence: Fence) -> None:
        self.order.fence(fence)

    def on_barrier(self, barrier: Barrier) -> None:
        self.order.barrier(barrier)

    def on_access(self, access: MemoryAccess) -> None:
        if access.space == "private" or not access.enabled.any():
            return
        if access.is_collective:
            self._collective.add(access.instruction)
        new, kind, sharing = self._by_cell(access), access.kind, self.subject.sharing(access.instruction)
        values = _values(new) if kind is AccessKind.WRITE else None
        changes = None if values is None else values != new.history.written[new.cells]
        for other_kind in _CONFLICTS[kind]:
            self._compare(new, other_kind, changes if other_kind is AccessKind.WRITE else None)
        latest = new.history.record(kind, new.cells, new.stamps)
        if values is not None:
            new.history.written[new.cells] = values
            overwritten = (latest != new.stamps) & (values != new.history.written[new.cells])
            if sharing != "atomic":
                self._report(new, np.flatnonzero(overwritten), kind, latest)
        if kind is AccessKind.ATOMIC or sharing != "plain":
            reads = kind is not AccessKind.WRITE
            self.order.atomic(new.stamps, new.history.publishers, new.cells, reads, access.writes)

    def _by_cell(self, access: MemoryAccess) -> _Accesses:
        memory: MemoryClass = "image" if access.buffer.name in self.subject.images else "global"
        memory, histories = ("shared", self._shared) if access.space == "shared" else (memory, self._global)
        if access.buffer not in histories:
            histories[access.buffer] = History(access.buffer.data.size + access.size, self.order)
        history = histories[access.buffer]
        cells = history.cells(_enabled(access, access.offsets), access.size)
        invocations = _enabled(access, access.invocations)
        if cells.shape[1] > 1:
            invocations = invocations.repeat(cells.shape[1])
        agents, instruction = self.order.agents(invocations), access.instruction
        if self.copy is not None and self.copying[invocations[0]]:
            agents, instruction = self.order.copiers(invocations // self.subject.group_size), self.copy
        return _Accesses(
            access, memory, history, cells.ravel(), invocations, agents, self.order.stamps(agents, instruction)
        )

    def _compare(self, new: _Accesses, other_kind: AccessKind, only: Array | None) -> None:
        """Report the races with earlier accesses of one kind. Each new access counts once."""
        if only is not None and not only.any():
            return
        needs_acquire = self.subject.sharing(new.event.instruction) == "plain"
        rivals = None
        for earlier in new.history.earlier(other_kind, new.cells):
            at = self.order.concurrent(
                earlier if only is None else earlier * only, new.agents, new.memory, needs_acquire
            )
            if at.size:
                rivals = np.zeros_like(earlier) if rivals is None else rivals
                at = self._without_allowed(new, at[rivals[at] == 0], other_kind, earlier)
                rivals[at] = earlier[at]
        if rivals is not None:
            self._report(new, np.flatnonzero(rivals), other_kind, rivals)

    def _without_allowed(self, new: _Accesses, at: Array, other_kind: AccessKind, earlier: Array) -> Array:
        """Drop the positions at which the two instructions may meet."""
        event = new.event
        for time in np.unique(self.order.times(earlier[at])).tolist():
            other, is_other = self.order.instruction(time), self.order.times(earlier[at]) == time
            if self._are_atomics((event.kind, event.instruction), (other_kind, other)):
                at = at[~is_other]
            elif event.is_collective or other in self._collective:
                # Which lane such an access belongs to is not known.
                at = at[~is_other | ((earlier[at] ^ new.agents[at]) & self.order.subgroup_mask != 0)]
        return at

    def _are_atomics(self, *accesses: tuple[AccessKind, Hashable]) -> bool:
        marks = [(kind, self.subject.sharing(instruction)) for kind, instruction in accesses]
        certain = [kind is AccessKind.ATOMIC or sharing == "atomic" for kind, sharing in marks]
        return all(certain) or (any(certain) and (AccessKind.READ, "coherent") in marks)

    def _report(self, new: _Accesses, at: Array, other_kind: AccessKind, rivals: Array) -> None:
        """Report the races of the accesses at these positions, once for each instruction that they race with."""
        if not at.size:
            return
        times = self.order.times(rivals[at])
        for time in np.unique(times).tolist():
            racing = at[times == time]
            first = int(racing[new.invocations[racing].argmin()])
            stamp, rival = int(new.stamps[first]), int(rivals[first])
            instruction = self.order.instruction(int(self.order.times(new.stamps[first])))
            other = self._other(other_kind, self.order.instruction(time), rival)
            by_copy = " by this async copy" if self.order.invocation(stamp) is None else ""
            self.report(
                ReportKind.DATA_RACE,
                f"{new.event.kind}{by_copy} at {self._where(new, first)} races with {_one(other_kind)}",
                instruction,
                int(new.invocations[first]),
                count=np.unique(racing // new.cells_each).size,
                other=other,
                note=self._advice(new.memory, rival, stamp),
                alike=new.event.buffer.name,
            )

    def _other(self, kind: AccessKind, instruction: Hashable, stamp: int) -> Site:
        invocation = self.order.invocation(stamp)
        if invocation is None:
            return Site(f"other {kind} by an async copy", None, self.subject.place(instruction))
        return self.site(f"other {kind}", instruction, invocation)

    def _where(self, new: _Accesses, position: int) -> str:
        buffer, offset = new.event.buffer, int(new.cells[position]) * new.history.width
        if new.memory == "shared":
            offset %= buffer.data.size // self._groups_in_batch
        return f"offset {offset} of {buffer.name}"

    def _advice(self, memory: MemoryClass, earlier: int, later: int) -> str:
        order = self.order
        if order.group(earlier) != order.group(later):
            return "they are in different work groups, which no barrier orders"
        if order.invocation(earlier) is None:
            return "the copy has not been waited for"
        if (barrier := order.barrier_between(earlier, later)) is None:
            return ""
        place = self.subject.place(barrier)
        name = self.subject.shared_name if memory == "shared" else f"{memory} memory"
        return f"the barrier {f'at {place} ' if place else ''}between them does not order {name}"


def _enabled(access: MemoryAccess, array: Array) -> Array:
    """The elements, or the rows, of the accesses that were made."""
    return array.reshape(-1, *array.shape[access.enabled.ndim :]) if access.enabled.all() else array[access.enabled]


def _values(new: _Accesses) -> Array:
    """What each write puts in its cell. If the engine does not say, it is what the last of them left there."""
    event, width = new.event, new.history.width
    written: Array
    if event.written is None:
        written = event.buffer.data[new.cells[:, None] * width + np.arange(width)]
    else:
        written = np.ascontiguousarray(_enabled(event, event.written))
    return written.view(f"u{width}").ravel()


def _one(kind: AccessKind) -> str:
    return f"an {kind}" if kind is AccessKind.ATOMIC else f"a {kind}"
