"""A session in a host program. Its launch is one of many, and its caller is in another process."""

from collections.abc import Callable, Hashable
from itertools import count
from typing import Any

from attrs import evolve

from irval.checkers.reports import Report
from irval.debug.attach.transcript import Transcript
from irval.debug.namespace import Namespace
from irval.debug.results import Stop, Value
from irval.debug.running.control import Goal
from irval.debug.session import Session
from irval.debug.symbols import locations
from irval.debug.values.storage import Datum
from irval.device.runtime.job import Outputs
from irval.device.runtime.loader import LoadedKernel
from irval.launch.model import Launch

_earlier_reports: set[Hashable] = set()
"""What the checkers found in this process's earlier launches. A report like one of those is no stop."""


class HostedSession(Session):
    """`printed` takes the kernel's own text, if that is not to go to `on_output` with the breakpoints' messages."""

    def __init__(
        self,
        kernel: LoadedKernel,
        launch: Launch,
        max_steps: int | None,
        check: bool,
        printed: Transcript | None,
    ) -> None:
        self._printed = printed
        self._values: dict[object, Value] = {}
        self._value_numbers = count()
        super().__init__(kernel, launch, max_steps=max_steps, check=check)
        self._table.tells_of_misses = False  # A later launch may yet hit them.

    def misfit(self, location: str) -> str | None:
        return locations.misfit(self._program, location, self._file())

    def misses(self) -> dict[int, tuple[bool, str]]:
        """For each breakpoint that this launch has not hit: whether a work item got there, and a sentence."""
        reasons = ((entry, entry.why_never_hit(self._chosen)) for entry in self._table.enabled())
        return {entry.point.number: (bool(entry.arrivals), why) for entry, why in reasons if why}

    def conclude(self, on_report: Callable[[Report], object]) -> tuple[Outputs, Outputs]:
        """As `detach`, with the bits of the outputs that are unset. `on_report` gets what the user was not shown."""
        execution = self._execution
        try:
            return self.detach(), execution.checkers.unset_outputs() if execution.checkers else {}
        finally:
            for report in execution.new_reports:
                on_report(report)
            _earlier_reports.update(map(_likeness, execution.reports))

    def _reset(self) -> None:
        super()._reset()
        self.has_shown_fault = False
        if self._printed:
            self._printed.rewind()
            self._execution.on_printf = self._printed.write
        self._execution.is_news = lambda report: _likeness(report) not in _earlier_reports

    # What a value was read from cannot cross the link, so a number stands for it until the kernel runs.

    def _proceed(self, goal: Goal | None) -> Stop:
        self._values.clear()
        stop = super()._proceed(goal)
        self.has_shown_fault |= stop.fault is not None
        return stop

    def _value(self, *arguments: Any, **keywords: Any) -> Value:
        number = next(self._value_numbers)
        self._values[number] = value = super()._value(*arguments, **keywords)
        return evolve(value, origin=number)

    def _origin(self, value: Value) -> tuple[Datum, Namespace]:
        return super()._origin(self._values.get(value._origin, value))


def _likeness(report: Report) -> Hashable:
    return report.kind, frozenset([report.place, report.other.place if report.other else report.place])
