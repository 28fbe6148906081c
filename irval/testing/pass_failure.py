"""The failure of a pass: finding which of several is guilty, and the smallest shader that shows it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from attrs import evolve

from irval.ir import Shader
from irval.ir.clone import clone
from irval.launch.model import Launch
from irval.testing.failures import CheckFailed
from irval.testing.reducer import Candidate, Reduction
from irval.testing.reducer.edits import instructions

if TYPE_CHECKING:
    from irval.testing.trial import Trial

FailureKind: TypeAlias = Literal["crash", "assertion", "hang", "invalid", "progress", "results", "promise"]

_MAX_SHRINK_TESTS = 3000
_MAX_TESTS_OF_A_HANG = 100
"""Each test that succeeds has to wait for the hang."""


class Symptom(NamedTuple):
    """What stays the same while a shader shrinks."""

    kind: FailureKind
    culprit: str
    """The guilty pass, or the whole list if that is not known yet."""
    detail: str = ""
    """Such as the broken rule, or the assertion."""


class PassFailed(CheckFailed):
    """A pass crashed, made a shader invalid, changed it without saying so, or changed what it computes or promises."""

    kind: FailureKind
    """Which of those it was: `crash`, `invalid`, `progress`, `results` or `promise`; in Mesa, `assertion` or `hang`."""
    shader: Shader
    """The shader on which the pass fails, as it was before the pass."""
    launch: Launch | None
    """The inputs on which the results differ, if they do."""

    def __init__(self, message: str, symptom: Symptom, trial: Trial, shader: Shader) -> None:
        super().__init__(message)
        self.kind, self.shader, self.launch = symptom.kind, shader, next(iter(trial.launches), None)
        self.symptom, self.trial = symptom, trial
        self.is_endless = False
        """Whether only the result reaches the step limit. Hypothesis would take a subclass for a second bug."""

    @property
    def instructions(self) -> int:
        """How many instructions the shader has."""
        return len(instructions(self.shader))

    def shrink(self, *, keep_going: Callable[[], bool] = lambda: True) -> PassFailed:
        """The same failure, on as small a shader as the reducer finds. `keep_going` is asked before each try."""
        quick = self._quick_trial()

        def is_interesting(candidate: Candidate) -> bool:
            if not keep_going():
                reduction.max_tests = reduction.tests
            return bool(recurrence(self, quick, clone(candidate.shader)))

        reduction = Reduction(is_interesting, _MAX_TESTS_OF_A_HANG if self.kind == "hang" else _MAX_SHRINK_TESTS)
        if not reduction.start(self.shader):
            return self
        reduction.run()
        return recurrence(self, evolve(self.trial, launches=quick.launches), reduction.best.shader) or self

    def _quick_trial(self) -> Trial:
        if self.kind == "hang":
            return self.trial.hurried()
        # Cutting a shader up makes many endless loops, which must not take long to spot.
        quick = evolve(self.trial.impatient(self.shader), explains=False)
        if self.launch is None:
            return quick
        one_group = evolve(quick, launches=[evolve(self.launch, groups=(1, 1, 1))])
        if recurrence(self, one_group, self.shader):
            return one_group
        # A pass may change how inputs are read, so that no one launch fits both shaders.
        return quick if recurrence(self, quick, self.shader) else evolve(quick, launches=[])


def failure_of(trial: Trial, shader: Shader) -> PassFailed | None:
    """None also if the trial shows nothing either way."""
    try:
        trial.run(shader)
    except PassFailed as failure:
        return failure
    except CheckFailed:
        pass
    return None


def recurrence(failure: PassFailed, trial: Trial, shader: Shader) -> PassFailed | None:
    """The failure of another trial, if it has the same symptom."""
    found = failure_of(trial, shader)
    return found if found and found.symptom == failure.symptom else None


def isolated(failure: PassFailed) -> PassFailed:
    """The failure of the first pass of a list that fails alone. If none does, that of as few passes as it takes."""
    if len(failure.trial.steps) == 1:
        return failure
    trial = evolve(failure.trial, checks=())
    start = _first_suspect(failure)
    with suppress(CheckFailed):
        shader = evolve(trial.without_running(), steps=trial.steps[:start]).run(failure.shader).after
        for step in trial.steps[start:]:
            alone = evolve(trial, steps=[step])
            try:
                shader = alone.run(shader).after
            except PassFailed as own:
                return own
            except CheckFailed:
                shader = alone.without_running().run(shader).after
    # A pass may be misled by what an earlier one left behind outside the text, such as stale metadata.
    for position in reversed(range(len(trial.steps))):
        rest = [step for index, step in enumerate(trial.steps) if index != position]
        found = failure_of(evolve(failure.trial, steps=rest), failure.shader)
        if found and found.kind == failure.kind:
            return isolated(found)
    return failure


def _first_suspect(failure: PassFailed) -> int:
    """The position of the pass that is named, or else of the first with which the list already fails."""
    steps = failure.trial.steps
    names = [name for name, _ in steps]
    if failure.symptom.culprit in names:
        return names.index(failure.symptom.culprit)

    def fails_by(position: int) -> bool:
        start = evolve(failure.trial, steps=steps[: position + 1], checks=(), explains=False)
        return bool(failure_of(start, failure.shader))

    return bisect_left(range(len(steps) - 1), True, key=fails_by)
