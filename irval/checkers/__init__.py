"""Finding the faults that do not stop a run. Each checker is a listener to the events that both engines share."""

from irval.checkers.reports import Checked, Report, ReportKind, Reports

__all__ = ["Checked", "Report", "ReportKind", "Reports"]
