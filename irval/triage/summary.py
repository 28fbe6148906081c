"""The counts of a run: its last line, and its exit status."""

from __future__ import annotations

from collections import Counter
from typing import get_args

from irval.errors import InputError, IrvalError
from irval.text import plural
from irval.triage.batch import Checked
from irval.triage.inputs import File
from irval.triage.verdict import MesaStatus
from irval.validate.diagnostics import Status


class Summary:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.severities: Counter[str] = Counter()
        self.by_mesa: Counter[str] = Counter()
        self.differences = 0
        self.files = self.unreadable_files = self.passed_over = 0

    def count(self, result: Checked | File) -> None:
        if isinstance(result, File):
            self.files += 1
            self.passed_over += result.passed_over
            if result.error is not None:
                self.unreadable_files += 1
        else:
            self.statuses[result.verdict.status] += 1
            if opinion := result.verdict.by_mesa:
                self.by_mesa[opinion.status] += 1
                self.differences += opinion.differs
            for diagnostic in result.verdict.diagnostics:
                self.severities[diagnostic.severity] += 1

    @property
    def exit_status(self) -> int:
        if self.statuses["invalid"]:
            return IrvalError.exit_status
        incomplete = self.unreadable_files or self.statuses["valid"] < self.statuses.total()
        return InputError.exit_status if incomplete or self.by_mesa["unchecked"] else 0

    def __str__(self) -> str:
        """Such as `12 shaders in 3 files: 11 valid, 1 invalid; 2 errors; 1 file could not be read`."""
        parts = [
            ", ".join(f"{self.statuses[status]} {status}" for status in get_args(Status) if self.statuses[status]),
            ", ".join(plural(count, severity) for severity, count in sorted(self.severities.items())),
            self._of_mesa(),
            f"{plural(self.unreadable_files, 'file')} could not be read" if self.unreadable_files else "",
            f"{plural(self.passed_over, 'other file')} passed over" if self.passed_over else "",
        ]
        subject = f"{plural(self.statuses.total(), 'shader')} in {plural(self.files, 'file')}"
        return f"{subject}: {'; '.join(filter(None, parts))}"

    def _of_mesa(self) -> str:
        counts = [f"{self.by_mesa[status]} {status}" for status in get_args(MesaStatus) if self.by_mesa[status]]
        differences = f" (it differs from irval on {self.differences})" if self.differences else ""
        return f"Mesa's validator: {', '.join(counts)}{differences}" if counts else ""
