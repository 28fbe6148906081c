"""The steps of a log, each from one dump of a shader to the next, and comparing them in order on every core."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from irval.ir import Source
from irval.text import plural
from irval.triage.pool import Pool
from irval.triage.verdict import Options

if TYPE_CHECKING:
    from concurrent.futures import Future

_BATCH_LINES = 1_500  # A dump is in two steps, so one worker should get many steps in a row.
_MOST_EXAMPLES = 3
ONE_IS_INVALID = "one of the two dumps is invalid"
ANOTHER_VARIANT = "the second may start another variant of the shader"


class Step(NamedTuple):
    before: Source
    after: Source
    suspects: tuple[str, ...]
    """The passes that may have made the change: the one named above `after`, then any that the log cannot clear."""
    doubt: str = ""
    """Why a difference between the two would not show that a pass is wrong, if it would not."""
    may_be_linked: bool = True


class Values(NamedTuple):
    """What the invocation that differs saw in one dump."""

    by_line: dict[int, str]
    first_to_differ: int
    """A line; 0 if it is not known."""


class Witness(NamedTuple):
    """How a step changed the shader's meaning."""

    summary: str
    listings: str
    """The annotated lines that show where the values part."""
    line: int
    allows_linking: bool
    values: tuple[Values, ...]
    """Before the step, and after it."""


class NotCompared(NamedTuple):
    reason: str
    is_bug: bool = False
    """Whether irval itself failed."""
    differ: bool = False
    """Whether a difference was found, which may not be the pass's fault."""

    @staticmethod
    def despite_difference(doubt: str) -> NotCompared:
        return NotCompared(f"the two differ, but {doubt}", differ=True)


class Compared(NamedTuple):
    """No difference was found."""

    rests_on_opaque: bool
    without_dropped_outputs: bool
    """Whether outputs are gone, as a linker may have left them."""


Outcome: TypeAlias = Witness | NotCompared | Compared
Compare: TypeAlias = Callable[[list[Step], Options], list[Outcome]]
_Done: TypeAlias = Callable[[Outcome], None]


class Tally:
    """How many steps were compared, and why the others were not."""

    def __init__(self) -> None:
        self.compared = self.resting_on_opaque = self.without_dropped_outputs = 0
        self.met_bug = False
        self.reasons: Counter[str] = Counter()
        self.examples: dict[str, list[tuple[int, int]]] = {}
        """For each reason, the lines of the two dumps of its first few steps."""

    @property
    def steps(self) -> int:
        return self.compared + self.reasons.total()

    def count(self, step: Step, outcome: Outcome) -> None:
        if isinstance(outcome, NotCompared):
            self.met_bug |= outcome.is_bug
            self.reasons[outcome.reason] += 1
            if self.reasons[outcome.reason] <= _MOST_EXAMPLES:
                self.examples.setdefault(outcome.reason, []).append((step.before.line, step.after.line))
        else:
            self.compared += 1
        if isinstance(outcome, Compared):
            self.resting_on_opaque += outcome.rests_on_opaque
            self.without_dropped_outputs += outcome.without_dropped_outputs


class StepQueue:
    """Takes steps as the log is read, and calls each one's `done` with its outcome, in the same order."""

    def __init__(self, compare: Compare, pool: Pool, show_status: Callable[[str], None]) -> None:
        self._compare, self._pool, self._show_status = compare, pool, show_status
        self._delivered = 0
        self._batch: list[tuple[Step, _Done]] = []
        self._lines = 0
        self._submitted: deque[tuple[list[_Done], Future[list[Outcome]]]] = deque()

    def add(self, step: Step, done: _Done) -> None:
        self._batch.append((step, done))
        self._lines += len(step.after.lines)
        if self._lines >= _BATCH_LINES:
            self._send(here=self._pool.jobs == 1)
            while self._submitted and (len(self._submitted) > self._pool.backlog or self._submitted[0][1].done()):
                self._finish_oldest()

    def compare_now(self, step: Step) -> Outcome:
        return self._compare([step], self._pool.options)[0]

    def finish(self) -> None:
        self._send(here=not self._submitted)
        while self._submitted:
            self._finish_oldest()

    def _send(self, here: bool) -> None:
        steps, callbacks = [step for step, _ in self._batch], [done for _, done in self._batch]
        self._batch, self._lines = [], 0
        if here:
            self._deliver(callbacks, self._compare(steps, self._pool.options))
        else:
            self._submitted.append((callbacks, self._pool.submit(self._compare, steps)))

    def _finish_oldest(self) -> None:
        callbacks, future = self._submitted.popleft()
        self._deliver(callbacks, future.result())

    def _deliver(self, callbacks: list[_Done], outcomes: list[Outcome]) -> None:
        for done, outcome in zip(callbacks, outcomes, strict=True):
            done(outcome)
        self._delivered += len(outcomes)
        self._show_status(f"{plural(self._delivered, 'step')} done")
