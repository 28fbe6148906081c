"""The faults that end a plain run: overruns, misaligned accesses, and barriers that not all reach."""

from irval.checkers.checker import Checker, Subject
from irval.checkers.reports import Report, ReportKind, Reports
from irval.launch.events import Listener, Violation
from irval.launch.faults import Fault, FaultKind

_BAD_ACCESSES = frozenset({FaultKind.OUT_OF_BOUNDS, FaultKind.MISALIGNED})


class Violations(Checker):
    """Makes the run go on after these faults, and reports them. In a `robust` run a bad access is no fault."""

    survives = _BAD_ACCESSES | {FaultKind.BARRIER}
    reads = False

    def __init__(self, subject: Subject, reports: Reports, robust: bool = False) -> None:
        super().__init__(subject, reports)
        self._allowed = _BAD_ACCESSES if robust else frozenset()

    def on_violation(self, violation: Violation) -> None:
        if violation.kind in self._allowed:
            return
        kind = ReportKind(violation.kind)
        self.report(kind, violation.problem, violation.instruction, violation.invocation, count=violation.count)

    def on_fault(self, fault: Fault) -> None:
        """An engine cannot go on after every such fault."""
        if fault.kind in self.survives:
            note = "the run cannot go on after this"
            self.reports.add(
                Report(ReportKind(fault.kind), fault.problem, fault.invocation, fault.place, note=note), note
            )


class Robustness(Listener):
    """Makes the run go on after a bad access, in silence."""

    survives = _BAD_ACCESSES
    reads = False
