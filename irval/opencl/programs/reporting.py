"""Telling the user what went wrong in a launch. What an earlier launch of the host had too is only counted."""

import re

from irval.checkers.reports import Report
from irval.errors import IrvalError
from irval.launch.faults import Fault
from irval.opencl.core import run

_first_launches: dict[tuple[str, str], int] = {}
"""The number of the launch that first had each problem, by its summary and its words."""
_notes: set[str] = set()


class LaunchReporter:
    def __init__(self, kernel: str, number: int) -> None:
        self._kernel, self._number = kernel, number
        self._counted: set[str] = set()
        self.where = f"in launch {number}, of kernel {kernel}"
        """The last line of each report."""

    def report(self, found: Report | IrvalError) -> None:
        if isinstance(found, Report | Fault):
            # An offset or a size may differ from launch to launch, but a buffer's name tells two problems apart.
            summary, words = f"{self._kernel}: {_summary(found)}", re.sub(r"\b\d[\w,]*", "", found.problem)
        else:
            summary, words = str(found).partition("\n")[0], ""
        if _first_launches.setdefault((summary, words), self._number) == self._number:
            run.report(f"{found}\n    {self.where}")
        elif summary not in self._counted:
            self._counted.add(summary)
            run.note_repeat(summary)

    def note_unchecked(self, missing: list[str]) -> None:
        note = f"{self._kernel}: note: not checked: {'; '.join(missing)}"
        if missing and note not in _notes:
            _notes.add(note)
            run.warn(note)


def _summary(found: Report | Fault) -> str:
    other = found.other.place if isinstance(found, Report) and found.other else None
    places = sorted({str(place) for place in (found.place, other) if place})
    return f"{found.kind} at {' and '.join(places)}" if places else found.kind
