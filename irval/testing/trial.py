"""Running passes on a shader, checking all that should hold of any pass, and shrinking a failure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from textwrap import indent
from typing import Literal, TypeAlias

from attrs import Factory, evolve, frozen

from irval.interp.equivalence.comparison import Verdict, compare
from irval.interp.equivalence.judging import UNDEFINED_PATH
from irval.interp.equivalence.prepared import Prepared
from irval.interp.equivalence.rules import Allowances
from irval.interp.equivalence.traces import MAX_SHOWN_LINES
from irval.interp.equivalence.verdicts import CannotCompare, NoDifference
from irval.interp.equivalence.witness import Different
from irval.interp.runner import run
from irval.ir import Shader
from irval.ir.clone import Cloner, clone
from irval.ir.compare import same_structure
from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Launch, LaunchError
from irval.passes.base import Pass
from irval.passes.pipeline import PASSES
from irval.print.diff import diff, diff_text
from irval.print.printer import to_text
from irval.testing.assertions import CONTEXT_LINES
from irval.testing.failures import CheckFailed
from irval.testing.promises.accesses import has_flags, misused_flag
from irval.testing.promises.marks import lost_mark
from irval.testing.reducer import NotInteresting, reduce
from irval.testing.reducer.edits import instructions
from irval.testing.touched import Origins, Reach, origins_of, reach
from irval.validate import validate
from irval.validate.state import Check

FailureKind: TypeAlias = Literal["crash", "invalid", "progress", "results", "promise"]

_SEEDS_PER_EFFORT = 4
_MAX_SHRINK_TESTS = 3000
_NO_OUTPUTS = "the shader writes no buffer, image or output"


class PassFailed(CheckFailed):
    """A pass crashed, made a shader invalid, changed it without saying so, or changed what it computes or promises."""

    kind: FailureKind
    """Which of those it was: `crash`, `invalid`, `progress`, `results` or `promise`."""
    shader: Shader
    """The shader on which the pass fails, as it was before the pass."""
    launch: Launch | None
    """The inputs on which the results differ, if they do."""

    def __init__(self, message: str, kind: FailureKind, trial: Trial, shader: Shader, rule: str = "") -> None:
        super().__init__(message)
        self.kind, self.shader, self.launch = kind, shader, next(iter(trial.launches), None)
        self._trial, self._rule = trial, rule

    @property
    def instructions(self) -> int:
        """How many instructions the shader has."""
        return len(instructions(self.shader))

    def shrink(self) -> PassFailed:
        """The same kind of failure, on as small a shader as the reducer finds."""
        trial, launch = self._trial, self.launch
        # Cutting a shader up makes many endless loops, which must not take long to spot.
        quick = evolve(trial.impatient(self.shader), explains=False)
        if launch is not None:
            one_group = evolve(quick, launches=[evolve(launch, groups=(1, 1, 1))])
            if self._recurs(one_group):
                quick = one_group
            elif not self._recurs(quick):  # The pass changes how inputs are read, so no one launch fits both shaders.
                quick = evolve(quick, launches=[])
        try:
            small = reduce(self.shader, lambda shader: bool(self._recurs(quick, shader)), max_tests=_MAX_SHRINK_TESTS)
        except NotInteresting:
            return self
        return self._recurs(evolve(trial, launches=quick.launches), small) or self

    def _recurs(self, trial: Trial, shader: Shader | None = None) -> PassFailed | None:
        """The failure of another trial, if it is of the same kind as this one."""
        try:
            trial.run(shader or self.shader)
        except PassFailed as failure:
            return failure if failure._symptom == self._symptom else None
        except CheckFailed:
            pass
        return None

    @property
    def _symptom(self) -> tuple[object, ...]:
        return self.kind, self._rule, type(self.__cause__)


class NeverEnds(PassFailed):
    """The shader ended before the pass, and reaches the step limit after it."""


@frozen
class Outcome:
    """What a trial that did not fail has shown."""

    before: Shader
    after: Shader
    progress: bool
    is_changed: bool
    is_tested: bool
    """Whether a pass under test changed it, and not only one that prepares or tidies up."""
    reach: Reach = Factory(Reach)
    obstacle: str = ""
    """Why running the two shaders showed nothing."""


@frozen
class Trial:
    """The checks that need no expected text, and so hold for any shader."""

    steps: Sequence[tuple[str, Pass]]
    checks: Sequence[Check]
    launches: Sequence[Launch]
    """With none, inputs are made up."""
    seeds: int
    """With none, the shaders do not run."""
    tolerance: float
    max_steps: int
    explains: bool = True
    """Whether a difference in the results comes with a trace of both shaders."""
    is_generated: bool = False

    @property
    def name(self) -> str:
        names = [name for name, _ in self.steps]
        return names[0] if len(names) == 1 else f"[{', '.join(names)}]"

    def _is_under_test(self, name: str) -> bool:
        """Beside a pass of the user's own, those of irval only prepare or tidy up."""
        return name not in PASSES or all(other in PASSES for other, _ in self.steps)

    def without_running(self) -> Trial:
        return evolve(self, launches=[], seeds=0)

    def impatient(self, shader: Shader) -> Trial:
        """With a step limit that is little more than this shader needs, so that an endless loop is soon found."""
        steps: list[object] = []
        for launch in self.launches:
            run(shader, launch, max_steps=self.max_steps, listener=lambda _: steps.append(None))
        return evolve(self, max_steps=2 * len(steps) + 100)

    def leaves_alone(self, shader: Shader) -> bool:
        """Whether no pass under test reports progress. Taking them at their word costs far less than `run`."""
        copy = clone(shader)
        try:
            return not any(step(copy) and self._is_under_test(name) for name, step in self.steps)
        except Exception:  # `run` will report it.
            return False

    def run(self, before: Shader) -> Outcome:
        __tracebackhide__ = True
        cloner = Cloner()
        after = cloner.shader(before)
        progress = is_changed = is_tested = False
        for position, (name, _) in enumerate(self.steps):
            has_reported, has_changed = self._apply(position, before, after)
            progress |= has_reported
            is_changed |= has_changed
            is_tested |= has_changed and self._is_under_test(name)
        outcome = Outcome(before, after, progress, is_changed, is_tested)
        if not outcome.is_changed or not self.seeds:
            return outcome
        try:
            return self._compare(outcome, origins_of(cloner))
        except PassFailed:
            if len(self.steps) > 1 and self.explains:
                self._blame(before)
            raise

    def _apply(self, position: int, before: Shader, shader: Shader) -> tuple[bool, bool]:
        """Run one of the passes in place: whether it reported progress, and whether it changed the shader.

        The user's rules hold only after the last pass.
        """
        __tracebackhide__ = True
        name, step = self.steps[position]
        structural, given = self.without_running(), clone(shader) if position else before
        try:
            progress: object = step(shader)
        except Exception as error:
            problem = f"{name} raised {type(error).__name__}: {error}".removesuffix(": ")
            raise structural._failure("crash", problem, before) from error
        report = validate(shader, edited=True, checks=self.checks if position == len(self.steps) - 1 else ())
        if not report.ok:
            dump = report.annotated(label=name, context=CONTEXT_LINES)
            is_own = bool(self.checks) and validate(shader, edited=True).ok
            rule = report.errors[0].rule if is_own else ""
            problem = f"{self.name} left a shader that breaks {rule}" if is_own else f"{name} made the shader invalid"
            raise structural._failure("invalid", f"{problem}\n\n{dump}", before, rule)
        if progress not in (True, False):
            raise CheckFailed(f"{name} returned {progress!r}, but a pass returns whether it changed the shader")
        has_changed = not same_structure(given, shader)
        if has_changed and not progress:
            changes = diff_text(diff(given, shader), "before", "after")
            raise structural._failure("progress", f"{name} reported no progress, but made changes\n\n{changes}", before)
        return bool(progress), has_changed

    def _blame(self, shader: Shader) -> None:
        """Fail as the first of several passes does, if one fails alone."""
        __tracebackhide__ = True
        for step in self.steps:
            alone = evolve(self, steps=[step], checks=())
            try:
                shader = alone.run(shader).after
            except PassFailed as failure:
                raise failure from None
            except CheckFailed:
                return

    def _failure(self, kind: FailureKind, problem: str, before: Shader, rule: str = "") -> PassFailed:
        text = to_text(before)
        shown = f"\n\nBefore the pass:\n{indent(text, '    ')}" if text.count("\n") <= MAX_SHOWN_LINES else ""
        return PassFailed(f"{problem.rstrip()}{shown}", kind, self, before, rule)

    def _compare(self, outcome: Outcome, origins: Origins) -> Outcome:
        __tracebackhide__ = True
        before, after = outcome.before, outcome.after
        if problem := lost_mark(before, after, origins):
            raise self._failure("promise", f"{self.name} {problem}", before)
        pair = Prepared(before), Prepared(after)
        agreed = []
        launches: Sequence[Launch | None] = self.launches
        for launch in launches or [None]:
            verdict = self._judge(pair, launch)
            if isinstance(verdict, NoDifference):
                agreed.append(verdict)
            elif self.is_generated and (launch is None or verdict.reason == UNDEFINED_PATH):
                return evolve(outcome, obstacle=verdict.reason)  # The tally counts it, and others will show more.
            else:
                raise CheckFailed(
                    f"cannot tell whether {self.name} keeps the results: {verdict.reason}\n\n"
                    "Give inputs that suit the shader with launch=, or turn this check off with compare=False."
                )
        if has_flags(before) or has_flags(after):
            self._check_flags(before, agreed)
        obstacle = "" if any(each.has_outputs for each in agreed) else _NO_OUTPUTS
        return evolve(outcome, reach=reach(before, after, origins, agreed), obstacle=obstacle)

    def _judge(self, pair: tuple[Prepared, Prepared], launch: Launch | None) -> NoDifference | CannotCompare:
        __tracebackhide__ = True
        allow, effort = Allowances(tolerance=self.tolerance), math.ceil(self.seeds / _SEEDS_PER_EFFORT)
        try:
            verdict: Verdict = compare(*pair, launch=launch, effort=effort, allow=allow, max_steps=self.max_steps)
        except LaunchError as error:
            return CannotCompare(str(error))
        if isinstance(verdict, Different):
            witness, shown = verdict.launches[0], verdict.explain() if self.explains else ""
            where = f"{witness.origin}{_aliases(witness)}"
            message = f"{self.name} changed what the shader computes\n\nOn {where}, {verdict}\n\n{shown}"
            fault = verdict.difference.fault
            is_endless = isinstance(fault, Fault) and fault.kind is FaultKind.STEP_LIMIT
            raise (NeverEnds if is_endless else PassFailed)(message, "results", self._on(witness), pair[0].shader)
        return verdict

    def _check_flags(self, before: Shader, agreed: Sequence[NoDifference]) -> None:
        __tracebackhide__ = True
        for trial in (sample.trial for verdict in agreed for sample in verdict.samples):
            with suppress(Fault):  # A sample that needed a robust run shows nothing.
                if problem := misused_flag(trial):
                    raise self._on(trial.copies[0].launch)._failure("promise", f"{self.name} {problem}", before)

    def _on(self, launch: Launch) -> Trial:
        return evolve(self, launches=[launch], is_generated=False)


def _aliases(launch: Launch) -> str:
    buffers = list(launch.ssbo.values())
    shared = [str(index) for index, buffer in launch.ssbo.items() if buffers.count(buffer) > 1]
    return f", where the SSBOs {' and '.join(shared)} share their memory" if shared else ""
