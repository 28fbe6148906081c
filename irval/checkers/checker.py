"""What all checkers have in common, and what they need to know of the engine that runs them."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from attrs import frozen

from irval.checkers.reports import Report, ReportKind, Reports, Site
from irval.launch.events import Listener
from irval.launch.faults import Place
from irval.launch.invocations import Invocation
from irval.launch.ordering import Sharing


@frozen(kw_only=True)
class Subject:
    """The run that is checked. It turns the numbers in events into what a report shows."""

    place: Callable[[Hashable], Place | None]
    """The source line of an event's `instruction`."""
    invocation: Callable[[int], Invocation]
    """The invocation with an index."""
    groups: int
    group_size: int
    """How many indices each work group takes."""
    members: Callable[[int], int]
    """How many invocations the work group with a number has."""
    subgroup_size: int
    sharing: Callable[[Hashable], Sharing] = lambda _instruction: "plain"
    """How the source marks a load or a store."""
    images: frozenset[str] = frozenset()
    """The names of the allocations that are images."""
    shared_name: str = "shared memory"
    """What the source language calls a work group's memory."""


class Checker(Listener):
    """A listener that reports one kind of fault."""

    def __init__(self, subject: Subject, reports: Reports) -> None:
        self.subject = subject
        self.reports = reports

    def report(
        self,
        kind: ReportKind,
        problem: str,
        instruction: Hashable,
        invocation: int,
        *,
        count: int = 1,
        other: Site | None = None,
        note: str = "",
        alike: Hashable = None,
    ) -> None:
        """Report `count` faults of one instruction, the first of which is that of `invocation`."""
        place = self.subject.place(instruction)
        # Without a line, only the instruction tells one fault from another.
        alike = alike if place and place.line else (alike, instruction)
        report = Report(kind, problem, self.subject.invocation(invocation), place, other, note, count)
        self.reports.add(report, alike)

    def site(self, action: str, instruction: Hashable, invocation: int) -> Site:
        return Site(action, self.subject.invocation(invocation), self.subject.place(instruction))
