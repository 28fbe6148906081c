"""Running passes on a shader, and checking all that should hold of any pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from textwrap import indent

from attrs import evolve, frozen

from irval.interp.equivalence.comparison import Verdict, compare
from irval.interp.equivalence.judging import UNDEFINED_PATH, may_take_another_path
from irval.interp.equivalence.prepared import Prepared
from irval.interp.equivalence.rules import Allowances
from irval.interp.equivalence.traces import MAX_SHOWN_LINES
from irval.interp.equivalence.verdicts import CannotCompare, NoDifference
from irval.interp.equivalence.witness import Different
from irval.interp.runner import run
from irval.ir import Alu, Shader
from irval.ir.clone import Cloner, clone
from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Launch, LaunchError
from irval.mesa.bridge import Mesa
from irval.passes.pipeline import PASSES
from irval.print.printer import to_text
from irval.testing.assertions import CONTEXT_LINES
from irval.testing.failures import CheckFailed, Untestable
from irval.testing.pass_failure import PassFailed, Symptom, isolated
from irval.testing.promises.accesses import has_flags, misused_flag
from irval.testing.promises.marks import lost_mark
from irval.testing.steps import Applied, Step, StepFailed, apply_in_mesa, apply_in_python, name_of, rows
from irval.testing.touched import Origins, Reach, origins_by_text, origins_of, reach
from irval.validate import validate
from irval.validate.state import Check

SEEDS = 4
"""So many make one unit of a comparison's effort."""
MAX_STEPS = 20_000
_HURRIED_SECONDS = 1.0
_NO_OUTPUTS = "the shader writes no buffer, image or output"


@frozen
class Outcome:
    """What a trial that did not fail has shown."""

    before: Shader
    after: Shader
    progress: bool
    changers: Sequence[str]
    """The passes that changed it."""
    is_tested: bool
    """Whether a pass under test changed it, and not only one that prepares or tidies up."""
    find_reach: Callable[[], Reach] = Reach
    """It is slow, and neither fuzzing nor shrinking asks for it."""
    obstacle: str = ""
    """Why running the two shaders showed nothing."""


class Inconclusive(CheckFailed):
    """The passes left a valid shader, which could not be compared with the first. The outcome's obstacle says why."""

    def __init__(self, name: str, outcome: Outcome) -> None:
        super().__init__(
            f"cannot tell whether {name} keeps the results: {outcome.obstacle}\n\n"
            "Give inputs that suit the shader with launch=, or turn this check off with compare=False."
        )
        self.outcome = outcome


@frozen
class Trial:
    """The checks that need no expected text, and so hold for any shader."""

    steps: Sequence[Step]
    checks: Sequence[Check] = ()
    launches: Sequence[Launch] = ()
    """With none, inputs are made up."""
    seeds: int = SEEDS
    """With none, the shaders do not run."""
    tolerance: float = 0.0
    max_steps: int = MAX_STEPS
    explains: bool = True
    """Whether a difference in the results comes with a trace of both shaders, and is pinned on one pass."""
    is_generated: bool = False
    first_seed: int = 0
    """Picks the made-up inputs."""
    timeout: float | None = None
    """How many seconds a pass may take. With None, only Mesa's own limit holds."""

    @property
    def name(self) -> str:
        return name_of(self.steps)

    @property
    def mesas(self) -> set[Mesa]:
        return {step for _, step in self.steps if isinstance(step, Mesa)}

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

    def hurried(self) -> Trial:
        """With little patience for a pass that hangs."""
        return evolve(self, timeout=min(self.timeout or math.inf, _HURRIED_SECONDS))

    def leaves_alone(self, shader: Shader) -> bool:
        """Whether no pass under test reports progress. Taking them at their word costs far less than `run`."""
        copy = clone(shader)
        try:
            for name, step in self.steps:
                if isinstance(step, Mesa):
                    return not self.without_running().run(shader).is_tested
                if step(copy) and self._is_under_test(name):
                    return False
        except Untestable:
            return True
        except Exception:  # `run` will report it.
            return False
        return True

    def run(self, before: Shader) -> Outcome:
        __tracebackhide__ = True
        try:
            return self._run(before)
        except PassFailed as failure:
            if not self.explains:
                raise
            if failure.symptom.culprit == self.name and failure.kind in ("invalid", "results", "promise"):
                self._require_faithful_trip(before)
            if failure.kind in ("results", "promise") and len(self.steps) > 1:
                raise isolated(failure) from None
            raise

    def _run(self, before: Shader) -> Outcome:
        __tracebackhide__ = True
        cloner = Cloner()
        after = copy = cloner.shader(before)
        progress, changers = False, list[str]()
        for row in rows(self.steps):
            applied = self._apply(row, before, after, is_untouched=not changers)
            after, progress = applied.shader, progress or applied.progress
            changers += applied.changers
        self._require_own_rules(before, after)
        outcome = Outcome(before, after, progress, changers, any(map(self._is_under_test, changers)))
        if not changers or not self.seeds:
            return outcome
        origins = partial(origins_of, cloner) if after is copy else partial(origins_by_text, before, after)
        return self._compare(outcome, cache(origins))

    def _apply(self, row: Sequence[Step], before: Shader, shader: Shader, is_untouched: bool) -> Applied:
        __tracebackhide__ = True
        name, step = row[0]
        try:
            if not isinstance(step, Mesa):
                return apply_in_python(name, step, shader, before if is_untouched else clone(shader), self.timeout)
            # Mesa's complaints are shown on the user's lines, which only the original has.
            applied = apply_in_mesa(step, row, before if is_untouched else shader, self.timeout)
            return applied if applied.changers else applied._replace(shader=shader)
        except StepFailed as failed:
            raise self.without_running()._failure(failed.symptom, str(failed), before) from failed.__cause__

    def _require_own_rules(self, before: Shader, after: Shader) -> None:
        """The user's rules hold only after the last pass."""
        __tracebackhide__ = True
        if self.checks and not (report := validate(after, edited=True, checks=self.checks)).ok:
            rule, dump = report.errors[0].rule, report.annotated(label=self.steps[-1][0], context=CONTEXT_LINES)
            problem = f"{self.name} left a shader that breaks {rule}\n\n{dump}"
            raise self.without_running()._failure(Symptom("invalid", self.name, rule), problem, before)

    def _require_faithful_trip(self, before: Shader) -> None:
        """A fault that shows with no pass at all lies in the way to Mesa and back."""
        __tracebackhide__ = True
        for mesa in self.mesas:
            copy = mesa.run(before).shader
            if self._is_sound_copy(before, copy, mesa.release):
                continue
            if _preserves_specials(before) and not _preserves_specials(copy):
                raise Untestable(f"Mesa {mesa.release} does not print `// preserve:`, so its results lack that mark")
            raise Untestable("the shader changes on its way to Mesa and back, which is a bug in irval")

    def _is_sound_copy(self, before: Shader, copy: Shader, release: str) -> bool:
        if not validate(copy, edited=False, mesa_version=release).ok:
            return False
        try:
            if self.seeds:
                self._compare(Outcome(before, copy, False, [], False), partial(origins_by_text, before, copy))
        except CheckFailed as failure:
            return isinstance(failure, Inconclusive)
        return True

    def _failure(self, symptom: Symptom, problem: str, before: Shader) -> PassFailed:
        text = to_text(before)
        shown = f"\n\nBefore the pass:\n{indent(text, '    ')}" if text.count("\n") <= MAX_SHOWN_LINES else ""
        return PassFailed(f"{problem.rstrip()}{shown}", symptom, self, before)

    def _broken_promise(self, problem: str, before: Shader) -> PassFailed:
        return self._failure(Symptom("promise", self.name), f"{self.name} {problem}", before)

    def _compare(self, outcome: Outcome, origins: Callable[[], Origins]) -> Outcome:
        __tracebackhide__ = True
        before, after = outcome.before, outcome.after
        if problem := lost_mark(before, after, origins):
            raise self._broken_promise(problem, before)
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
                raise Inconclusive(self.name, evolve(outcome, obstacle=verdict.reason))
        if has_flags(before) or has_flags(after):
            self._check_flags(before, agreed)
        obstacle = "" if any(each.has_outputs for each in agreed) else _NO_OUTPUTS
        return evolve(outcome, find_reach=lambda: reach(before, after, origins(), agreed), obstacle=obstacle)

    def _judge(self, pair: tuple[Prepared, Prepared], launch: Launch | None) -> NoDifference | CannotCompare:
        __tracebackhide__ = True
        allow, effort = Allowances(tolerance=self.tolerance), math.ceil(self.seeds / SEEDS)
        try:
            verdict: Verdict = compare(
                *pair, launch=launch, seed=self.first_seed, effort=effort, allow=allow, max_steps=self.max_steps
            )
        except LaunchError as error:
            return CannotCompare(str(error))
        if isinstance(verdict, Different):
            if any(mesa.has_own_constant_data(pair[0].shader, pair[1].shader) for mesa in self.mesas):
                return CannotCompare("the passes read or wrote constant data, which the comparison does not have")
            witness, shown = verdict.launches[0], verdict.explain() if self.explains else ""
            where = f"{witness.origin}{_aliases(witness)}"
            message = f"{self.name} changed what the shader computes\n\nOn {where}, {verdict}\n\n{shown}"
            fault = verdict.difference.fault
            failure = PassFailed(message, Symptom("results", self.name), self._on(witness), pair[0].shader)
            failure.is_endless = isinstance(fault, Fault) and fault.kind is FaultKind.STEP_LIMIT
            raise failure
        return verdict

    def _check_flags(self, before: Shader, agreed: Sequence[NoDifference]) -> None:
        __tracebackhide__ = True
        for trial in (sample.trial for verdict in agreed for sample in verdict.samples):
            with suppress(Fault):  # A sample that needed a robust run shows nothing.
                if (problem := misused_flag(trial)) and not may_take_another_path(trial):
                    raise self._on(trial.copies[0].launch)._broken_promise(problem, before)

    def _on(self, launch: Launch) -> Trial:
        return evolve(self, launches=[launch], is_generated=False)


def _preserves_specials(shader: Shader) -> bool:
    instrs = (instr for function in shader.impls for instr in function.instructions())
    return any(isinstance(instr, Alu) and instr.fp_math.preserved for instr in instrs)


def _aliases(launch: Launch) -> str:
    buffers = list(launch.ssbo.values())
    shared = [str(index) for index, buffer in launch.ssbo.items() if buffers.count(buffer) > 1]
    return f", where the SSBOs {' and '.join(shared)} share their memory" if shared else ""
