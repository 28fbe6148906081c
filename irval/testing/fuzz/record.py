"""What a run of the fuzzer has tried and found."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from irval.errors import InputError, InternalError, IrvalError
from irval.testing.fuzz.cases import Case, Ending, Screened
from irval.testing.fuzz.findings import Finding
from irval.text import plural, shown_path

_MOST_REASONS = 5
_PLACE = re.compile(r"^\S+:\d+: ")
_NUMBER = re.compile(r"\b\d+\b")
_WITH_REASONS: dict[Ending, str] = {
    "not compared": "changed, but could not be compared",
    "refused": "refused, and so not tested",
    "bug": "not tested, because of a bug in irval",
}


class Record:
    def __init__(self, passes: Sequence[str]) -> None:
        self.endings: Counter[Ending] = Counter()
        self.changed = dict.fromkeys(passes, 0)
        """How many shaders each pass changed, of those on which no pass failed."""
        self.findings: list[Finding] = []
        self.first_bug = ""
        self._reasons: dict[Ending, Counter[str]] = {ending: Counter() for ending in _WITH_REASONS}
        self._examples: dict[str, str] = {}

    def count(self, case: Case, screened: Screened) -> None:
        self.endings[screened.ending] += 1
        for name in set(screened.changers):
            self.changed[name] += 1
        if screened.ending in _WITH_REASONS:
            reason = _PLACE.sub("", screened.reason.partition("\n")[0]).rstrip(":")
            kind = _NUMBER.sub("N", reason)
            self._reasons[screened.ending][kind] += 1
            self._examples.setdefault(kind, f"{reason} (first on {case})")
        if screened.ending == "bug":
            self.first_bug = self.first_bug or screened.reason

    def status(self) -> str:
        return f"{self.endings['compared']:,} compared, {plural(len(self.findings), 'distinct failure')}"

    def lines(self) -> Iterator[str]:
        endings, width = self.endings, max(map(len, self.changed))
        yield from (f"  {name:<{width}}  changed {count:,}" for name, count in self.changed.items())
        yield f"{endings['compared']:,} changed and computed the same; {endings['unchanged']:,} were left alone"
        for ending, words in _WITH_REASONS.items():
            if reasons := self._reasons[ending]:
                yield f"{endings[ending]:,} {words}:"
                for kind, count in reasons.most_common(_MOST_REASONS):
                    yield f"  {count:,}: {self._examples[kind]}"
                if len(reasons) > _MOST_REASONS:
                    yield f"  and {plural(len(reasons) - _MOST_REASONS, 'further reason')}"
        if self.findings:
            yield f"{endings['failed']:,} failed, with {plural(len(self.findings), 'distinct failure')}:"
            for finding in self.findings:
                yield f"  {finding}; met {plural(1 + finding.repeats, 'time')}"
                yield f"    {shown_path(finding.folder / 'report.txt')}"
        else:
            yield self._conclusion()

    def _conclusion(self) -> str:
        if self.endings["failed"]:
            return f"{self.endings['failed']:,} failed, but the run was stopped before any was saved"
        if not self.endings["compared"]:
            return "nothing was tested: no shader was both changed and compared"
        idle = [name for name, count in self.changed.items() if not count]
        return "no failure found" + (f", but nothing was tested of {', '.join(idle)}" if idle else "")

    @property
    def exit_status(self) -> int:
        if self.endings["failed"]:
            return IrvalError.exit_status
        if self.first_bug:
            return InternalError.exit_status
        return 0 if self.endings["compared"] else InputError.exit_status
