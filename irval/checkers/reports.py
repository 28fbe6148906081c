"""What the checkers find. Alike reports are merged and counted."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from enum import StrEnum
from typing import NamedTuple

from attrs import define

from irval.launch.faults import Place
from irval.launch.invocations import Invocation
from irval.launch.model import Array


class ReportKind(StrEnum):
    """What was found. Each kind equals its name in messages, such as `"data-race"`."""

    DATA_RACE = "data-race"
    UNINITIALIZED = "uninitialized"
    ASYNC_COPY = "async-copy"
    ACCESS_FLAGS = "access-flags"
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    BARRIER = "barrier"


class Site(NamedTuple):
    """Something that one invocation did at one place. `action` is a few words, such as `write`."""

    action: str
    invocation: Invocation | None
    place: Place | None

    def __str__(self) -> str:
        who = f" by {self.invocation}" if self.invocation else ""
        return f"{self.action}{who}" + (f" at {self.place}" if self.place else "")


@define
class Report:
    """A fault that a checked run found, as it first happened. `count` says how often it did."""

    kind: ReportKind
    problem: str
    invocation: Invocation | None
    place: Place | None
    other: Site | None = None
    """What else had a part in it: for a race, the earlier access."""
    note: str = ""
    count: int = 1

    def __str__(self) -> str:
        heading = f"error[{self.kind}]: {self.problem}"
        lines = [f"{self.place}: {heading}" if self.place else heading]
        if self.place and self.place.text:
            lines.append(self.place.text)
        if self.invocation:
            lines.append(f"in {self.invocation}")
        if self.other:
            lines.append(str(self.other))
            if self.other.place and self.other.place.text and self.other.place != self.place:
                lines.append(self.other.place.text)
        if self.note:
            lines.append(f"note: {self.note}")
        if self.count > 1:
            lines.append(f"{self.count - 1:,} more like it")
        return "\n    ".join(lines)


class Reports:
    """The reports of one run, in the order in which they were first made. `on_new` is called with each."""

    def __init__(self, on_new: Callable[[Report], object] | None = None) -> None:
        self._on_new = on_new
        self._reports: dict[Hashable, Report] = {}
        self.unchecked: list[str] = []
        """What the checkers could not look for in a ready-made binary, in a few words each."""

    def add(self, report: Report, alike: Hashable = None) -> None:
        """Two reports are alike if they have one kind, one `alike` and the same places, in either order."""
        places = frozenset([report.place, report.other.place if report.other else report.place])
        first = self._reports.setdefault((report.kind, places, alike), report)
        if first is not report:
            first.count += report.count
        elif self._on_new:
            self._on_new(report)

    def __iter__(self) -> Iterator[Report]:
        return iter(self._reports.values())

    def __len__(self) -> int:
        return len(self._reports)


class Checked(NamedTuple):
    """The outcome of a checked run: the arrays, as a plain run gives them, and the reports."""

    outputs: dict[str, Array]
    reports: list[Report]
