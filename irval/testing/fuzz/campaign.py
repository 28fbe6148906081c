"""One run of the fuzzer. Workers only screen shaders, and their answers are taken in order, so `-j` changes no find."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import redirect_stdout, suppress
from pathlib import Path

from irval.testing.failures import CheckFailed
from irval.testing.fuzz.cases import Case, Screened, attempt, screen
from irval.testing.fuzz.findings import BY_OPERATIONS, Finding, apart_from, headline, save
from irval.testing.fuzz.record import Record
from irval.testing.pass_failure import PassFailed, Symptom, isolated
from irval.text import shown_path
from irval.triage.pool import Pool

_SAMPLED_REPEATS = frozenset(4**power for power in range(1, 10))
"""A known failure may hide another that needs the same operation. So a few of its repeats are reduced all the same."""


class Campaign:
    def __init__(
        self, record: Record, folder: Path, say: Callable[[str], None], keep_reducing: Callable[[], bool]
    ) -> None:
        self.record, self._folder, self._say, self._keep_reducing = record, folder, say, keep_reducing

    def run(self, cases: Iterable[Case], pool: Pool) -> Iterator[None]:
        """Takes one case for each step, so that the caller decides when to stop."""
        for case, screened in _screened(map(self._paced, cases), pool):
            if screened.symptom:
                with redirect_stdout(sys.stderr):
                    screened = self._follow_up(case, screened.symptom)
            self.record.count(case, screened)
            yield

    def _paced(self, case: Case) -> Case:
        return case._replace(is_hurried=any(each.symptom.kind == "hang" for each in self.record.findings))

    def _follow_up(self, case: Case, symptom: Symptom) -> Screened:
        """Count a failure as a repeat, or else reduce and save it."""
        known = [each for each in self.record.findings if each.symptom == symptom]
        if known and symptom.kind not in BY_OPERATIONS:
            known[0].repeats += 1
        elif failure := _failure_again(case._replace(is_hurried=False)):
            self._examine(failure, known, case)
        else:
            return Screened("not compared", reason=f"{headline(symptom)} on one run, but not on the next")
        return Screened("failed")

    def _examine(self, failure: PassFailed, known: list[Finding], case: Case) -> None:
        for finding in known:
            rest = apart_from(finding, failure)
            if rest is None and finding.repeats + 1 not in _SAMPLED_REPEATS:
                finding.repeats += 1
                return
            failure = rest or failure
        if not known:
            self._say(f"{case}: {headline(failure.symptom)}; reducing it")
        failure = failure.shrink(keep_going=self._keep_reducing)
        new = Finding.of(failure)
        if same := next(filter(new.is_like, self.record.findings), None):
            same.repeats += 1
            return
        new.folder = save(failure, new, str(case), self._folder)
        self.record.findings.append(new)
        self._say(f"saved {shown_path(new.folder)}: {new}")


def _failure_again(case: Case) -> PassFailed | None:
    with suppress(CheckFailed):
        try:
            attempt(case)
        except PassFailed as failure:
            return isolated(failure)
    return None


def _screened(cases: Iterable[Case], pool: Pool) -> Iterator[tuple[Case, Screened]]:
    waiting: deque[tuple[Case, Future[Screened]]] = deque()
    for case in cases:
        if pool.jobs == 1:
            yield case, screen(case)
            continue
        waiting.append((case, pool.submit(screen, case)))
        if len(waiting) > pool.backlog:
            oldest, future = waiting.popleft()
            yield oldest, future.result()
    for case, future in waiting:
        yield case, future.result()
