"""The table of `irval dumps`. Its rows come as the log is read, so each column has a set width."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from irval.text import plural, printable_line
from irval.triage.batch import Checked
from irval.triage.inputs import File
from irval.triage.verdict import Verdict

_ROW = "{:>5} {:>8}  {:<9}  {:<12}  {:<38} {:>6}  {}\n"
_HEADINGS = ("dump", "line", "stage", "name", "pass", "size", "verdict")
_ABSENT = "-"


def dump_table(results: Iterable[Checked | File], headings: bool) -> Iterator[str]:
    """A line for each dump."""
    dumps = (result for result in results if isinstance(result, Checked))
    for number, (source, verdict) in enumerate(dumps, start=1):
        if headings and number == 1:
            yield _ROW.format(*_HEADINGS)
        names = (verdict.identity.stage, verdict.identity.name, source.label)
        shown = (printable_line(name or _ABSENT) for name in names)
        yield _ROW.format(number, source.line, *shown, verdict.instructions, _outcome(verdict))


def _outcome(verdict: Verdict) -> str:
    errors = len(verdict.errors)
    if verdict.status == "invalid":
        return f"invalid ({plural(errors, 'error')})"
    warnings = len(verdict.diagnostics) - errors
    return f"valid ({plural(warnings, 'warning')})" if verdict.status == "valid" and warnings else verdict.status
