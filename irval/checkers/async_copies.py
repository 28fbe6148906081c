"""Async copies that a work group does not make as one, or never waits for."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from irval.checkers.checker import Checker, Subject
from irval.checkers.races import Races
from irval.checkers.reports import ReportKind, Reports
from irval.launch.events import CopyStep, Dispatched
from irval.launch.model import Array

_ARGUMENTS = ("destination", "source", "number of elements", "stride", "event")


class _Copy:
    """The copy that is the n-th of each work group in a batch. Each array has an element for each group."""

    def __init__(self, groups: int) -> None:
        self.first = np.full(groups, -1)
        """The first work item to call it, or -1. The call and the arguments are that one's."""
        self.call = np.zeros(groups, np.int64)
        self.arguments = np.zeros((len(_ARGUMENTS), groups), np.int64)
        self.callers = np.zeros(groups, np.int64)
        self.event = np.zeros(groups, np.int64)
        self.time = np.zeros(groups, np.int64)
        """When the last of its accesses was made."""
        self.is_pending = np.zeros(groups, bool)


class AsyncCopies(Checker):
    """It also tells `races` which accesses are a copy's, and when the copy has been waited for."""

    reads = False

    def __init__(self, subject: Subject, reports: Reports, races: Races) -> None:
        super().__init__(subject, reports)
        self._races = races
        self._calls: list[Hashable] = []
        self._batch = Dispatched(0, 0)
        self._copies: dict[int, _Copy] = {}
        self._given = np.zeros(0, np.int64)  # How many arguments each work item of the batch has given in all.
        self._arguments = np.zeros((len(_ARGUMENTS), 0), np.int64)

    def on_dispatch(self, dispatched: Dispatched) -> None:
        self._batch, self._copies = dispatched, {}
        self._given = np.zeros(dispatched.groups * self.subject.group_size, np.int64)
        self._arguments = np.zeros((len(_ARGUMENTS), len(self._given)), np.int64)

    def on_copy(self, copy: CopyStep) -> None:
        items = copy.invocations - self._batch.first_group * self.subject.group_size
        if copy.step == "argument":
            self._arguments[self._given[items] % len(_ARGUMENTS), items] = copy.numbers
            self._given[items] += 1
        elif copy.step == "wait":
            self._wait(items // self.subject.group_size, copy.numbers)
        else:
            self._races.copy = copy.instruction
            self._races.copying[copy.invocations] = copy.step == "starts"
            numbers = self._given[items] // len(_ARGUMENTS)
            for number in np.unique(numbers).tolist():
                record, which = self._copies.setdefault(number, _Copy(self._batch.groups)), numbers == number
                if copy.step == "starts":
                    self._start(record, items[which], copy.instruction)
                else:
                    groups = items[which] // self.subject.group_size
                    record.event[groups], record.time[groups] = copy.numbers[which], self._races.order.tick()

    def on_retire(self) -> None:
        for copy in self._copies.values():
            is_partial = (copy.first >= 0) & (copy.callers < self._members())
            self._report_groups(copy, is_partial, "not every work item of the group makes this async copy")
            self._report_groups(copy, copy.is_pending, "the kernel ends without waiting for this async copy")

    def _start(self, copy: _Copy, items: Array, instruction: Hashable) -> None:
        if instruction not in self._calls:
            self._calls.append(instruction)
        call, groups = self._calls.index(instruction), items // self.subject.group_size
        np.add.at(copy.callers, groups, 1)
        firsts = np.sort(items[copy.first[groups] < 0])
        new_groups, positions = np.unique(firsts // self.subject.group_size, return_index=True)
        copy.first[new_groups], copy.call[new_groups], copy.is_pending[new_groups] = firsts[positions], call, True
        copy.arguments[:, new_groups] = self._arguments[:, firsts[positions]]
        is_reported = copy.call[groups] != call
        self._report_items(
            copy, items[is_reported], instruction, "the work items of a group make different async copies"
        )
        for name, ours, theirs in zip(_ARGUMENTS, self._arguments, copy.arguments, strict=True):
            differs = (ours[items] != theirs[groups]) & ~is_reported
            self._report_items(
                copy, items[differs], instruction, f"this async copy's {name} differs between work items"
            )
            is_reported |= differs

    def _wait(self, groups: Array, events: Array) -> None:
        for number, copy in list(self._copies.items()):
            done = groups[copy.is_pending[groups] & ((events == copy.event[groups]) | (events == CopyStep.ANY_EVENT))]
            copy.is_pending[done] = False
            self._races.order.finish_copies(self._batch.first_group + done, copy.time[done])
            if not copy.is_pending.any() and (copy.callers == self._members()).all():
                del self._copies[number]

    def _members(self) -> int:
        """How many work items each group of the batch has."""
        return self.subject.members(self._batch.first_group)

    def _report_items(self, copy: _Copy, items: Array, instruction: Hashable, problem: str) -> None:
        if items.size:
            item = int(items.min())
            group = item // self.subject.group_size
            other = self.site("other call", self._calls[copy.call[group]], self._index(copy.first[group]))
            self.report(
                ReportKind.ASYNC_COPY,
                problem,
                instruction,
                self._index(item),
                count=items.size,
                other=other,
                alike=problem,
            )

    def _report_groups(self, copy: _Copy, guilty: Array, problem: str) -> None:
        for call in np.unique(copy.call[guilty]).tolist():
            firsts = copy.first[guilty & (copy.call == call)]
            self.report(
                ReportKind.ASYNC_COPY,
                problem,
                self._calls[call],
                self._index(firsts[0]),
                count=firsts.size,
                alike=problem,
            )

    def _index(self, item: int) -> int:
        return self._batch.first_group * self.subject.group_size + int(item)
