"""One run of the fuzzer. Workers only screen shaders, and their answers are taken in order, so `-j` changes no find."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import redirect_stdout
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
        """Count a failure as a repeat, or else run it again with care, and examine it."""
        if symptom.kind not in BY_OPERATIONS and (known := self._known(symptom)):
            known[0].repeats += 1
            return Screened("failed")
        # Once asked to stop, do not wait again for a hang that has had its full time.
        is_hurried = symptom.kind == "hang" and not case.is_hurried and not self._keep_reducing()
        try:
            attempt(case._replace(is_hurried=is_hurried), explains=True)
        except PassFailed as failure:
            self._examine(isolated(failure), case)
            return Screened("failed")
        except CheckFailed as obstacle:
            return Screened("not compared", reason=str(obstacle))
        return Screened("not compared", reason=f"{headline(symptom)} on one run, but not on the next")

    def _known(self, symptom: Symptom) -> list[Finding]:
        return [each for each in self.record.findings if each.symptom == symptom]

    def _examine(self, failure: PassFailed, case: Case) -> None:
        """One shader may show several bugs of a pass, of which some are known."""
        for finding in self._known(failure.symptom):
            rest = apart_from(finding, failure)
            if rest is None and finding.repeats + 1 not in _SAMPLED_REPEATS:
                finding.repeats += 1
                return
            failure = rest or failure
        while True:
            rest = apart_from(self._reduce(failure, case), failure)
            if rest is None or rest is failure or not self._keep_reducing():
                return
            failure = rest

    def _reduce(self, failure: PassFailed, case: Case) -> Finding:
        """Save the reduced failure, unless it turns out to be known."""
        if not self._known(failure.symptom):
            self._say(f"{case}: {headline(failure.symptom)}; reducing it")
        small = failure.shrink(keep_going=self._keep_reducing)
        new = Finding.of(small)
        new.is_cut_short = not self._keep_reducing()
        if same := next(filter(new.is_like, self.record.findings), None):
            same.repeats += 1
        else:
            new.folder = save(small, new, str(case), self._folder)
            self.record.findings.append(new)
            self._say(f"saved {shown_path(new.folder)}: {new}")
        return new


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
