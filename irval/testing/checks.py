"""`check_pass`: what it takes, and what it asks of a pass beyond a `trial`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from attrs import evolve, field, frozen

from irval.errors import InputError, require_type
from irval.files import write_atomically
from irval.ir import Shader, modernize
from irval.ir.clone import clone
from irval.launch.model import Launch
from irval.passes.base import Pass
from irval.passes.runner import named_pass
from irval.print.diff import diff, diff_text
from irval.read import parse_file
from irval.testing.assertions import CONTEXT_LINES, ShaderLike, parse_valid
from irval.testing.failures import CheckFailed, NothingCompared, Untestable
from irval.testing.generator import Generated
from irval.testing.mesa_passes import Children, MesaPass
from irval.testing.pass_failure import PassFailed
from irval.testing.reducer import renumbered_text
from irval.testing.steps import Step
from irval.testing.tally import Tallies, Tally
from irval.testing.touched import listing, not_known_dead
from irval.testing.trial import MAX_STEPS, SEEDS, Outcome, Trial
from irval.validate import validate
from irval.validate.state import Checks, listed_checks

PassLike: TypeAlias = Pass | type[Pass] | MesaPass | str

_WANTED = "a function of a shader, a class of pass, the name of a pass, or a list of those"


@frozen
class PassChecker:
    """Runs a pass on a shader and checks the result. The fixture `check_pass` is one of these.

    With `on_update`, it writes golden files, and calls `on_update` with each that it changed. A `mesa_pass` runs in
    the build folder `mesa_build`; without one, it skips the test.
    """

    on_update: Callable[[Path], object] | None = None
    tallies: Tallies = field(factory=Tallies, eq=False, repr=False)
    """What each pass did to the generated shaders so far."""
    mesa_build: Path | None = None
    _children: Children = field(factory=Children, init=False, eq=False, repr=False)

    def __call__(
        self,
        step: PassLike | Sequence[PassLike],
        shader: ShaderLike | Generated,
        expected: ShaderLike | None = None,
        *,
        progress: bool | None = None,
        checks: Checks = (),
        compare: bool = True,
        coverage: bool = True,
        launch: Launch | Sequence[Launch] | None = None,
        seeds: int = SEEDS,
        tolerance: float = 0.0,
        max_steps: int = MAX_STEPS,
    ) -> Shader:
        """Run a pass, or a list of passes in turn, on a copy of a shader, and return that copy.

        The result must be valid, by your own `checks` too; be unchanged if the pass reports no progress; compute the
        same, on `launch` or else on made-up inputs, of which more `seeds` try more; and match `expected` but for
        numbering. An `expected` that is a path is a golden file. With `coverage`, all that the pass changed must run,
        unless the shader is generated.
        """
        __tracebackhide__ = True
        if seeds < 1:
            raise ValueError("seeds must be at least 1; to compare nothing, pass compare=False")
        steps = self._steps(step, isinstance(shader, Generated))
        trial = Trial(steps, listed_checks(checks), _launches(launch), seeds, tolerance, max_steps)
        require_type("expected", expected, (Shader, str, os.PathLike, type(None)), "a Shader, NIR text or a Path")
        if not compare:
            trial = trial.without_running()
        if isinstance(shader, Generated):
            is_open = expected is None and progress is None and launch is None
            outcome = self._on_generated(trial, shader, may_vary=is_open, is_counted=progress is not False)
        else:
            before = clone(parse_valid(shader, "<input>"))
            modernize(before)
            outcome = trial.run(before)
            if compare and outcome.changers:
                _require_evidence(trial.name, outcome, has_expected=expected is not None, coverage=coverage)
        if isinstance(expected, os.PathLike):
            self._check_golden(trial.name, outcome.after, Path(expected))
        elif expected is not None:
            _check_text(trial.name, outcome.after, parse_valid(expected, "<expected>"))
        if progress not in (None, outcome.progress):
            changes = diff_text(diff(outcome.before, outcome.after), "before", "after") or "It changed nothing."
            wrong = "reported no progress, but should have" if progress else "reported progress, but should not have"
            raise CheckFailed(f"{trial.name} {wrong}\n\n{changes}")
        return outcome.after

    def close(self) -> None:
        """End the processes that ran Mesa's passes."""
        self._children.close()

    def _steps(self, given: PassLike | Sequence[PassLike], is_generated: bool) -> list[Step]:
        __tracebackhide__ = True
        steps: list[Step] = []
        for each in _listed(given):
            if isinstance(each, MesaPass):
                steps += self._children.steps(each, self.mesa_build, is_generated)
            else:
                steps.append(named_pass(each))
        return steps

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How Hypothesis shows the fixture in a failing example."""
        printer.text("check_pass")

    def _on_generated(self, trial: Trial, generated: Generated, may_vary: bool, is_counted: bool) -> Outcome:
        """The outcome on this shader. If the pass leaves it alone, the tally has that of a relative that it changes."""
        __tracebackhide__ = True
        tally = self.tallies[trial.name] if is_counted else Tally()
        tally.shaders += 1
        if tally.hung:  # The test has failed, and Hypothesis will meet that hang many times more.
            trial = trial.hurried()
        relative = None
        try:
            first = last = _run_generated(trial, generated, tally)
            if may_vary and not first.is_tested:
                relative = next((each for each in generated.relatives() if not trial.leaves_alone(each.shader)), None)
            if relative:
                last = _run_generated(trial, relative, tally)
        except Untestable as refusal:
            if not may_vary:
                raise
            tally.refused += 1
            tally.refusal = tally.refusal or str(refusal).splitlines()[0]
            return Outcome(generated.shader, clone(generated.shader), False, [], False)
        except CheckFailed as failure:
            if relative:
                failure.add_note("The pass left the given shader alone. This is one of its relatives.")
            tally.changed += 1
            tally.failed += 1
            if isinstance(failure, PassFailed):
                tally.endless += failure.is_endless
                tally.hung += failure.kind == "hang"
            raise
        tally.changed += last.is_tested
        if last.is_tested and last.obstacle:
            tally.uncompared += 1
            tally.obstacle = tally.obstacle or last.obstacle.splitlines()[0].rstrip(":")
        elif last.is_tested:
            reach = last.find_reach()
            tally.lines += len(reach.touched)
            tally.lines_run += len(reach.touched) - len(reach.unreached)
        return first

    def _check_golden(self, name: str, after: Shader, path: Path) -> None:
        __tracebackhide__ = True
        if self.on_update is None:
            if not path.exists():
                raise CheckFailed(f"the golden file {path} does not exist; run pytest --irval-update to write it")
            advice = f"If that is right, run pytest --irval-update to rewrite {path}."
            _check_text(name, after, parse_valid(path), advice)
        elif not _is_current(path, after):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, renumbered_text(after).encode())
            self.on_update(path)


def _listed(given: PassLike | Sequence[PassLike]) -> list[PassLike]:
    steps: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not steps:
        raise ValueError("the list of passes is empty")
    for step in steps:
        if isinstance(step, Shader | Generated | os.PathLike) or (isinstance(step, str) and "\n" in step):
            raise TypeError("the pass comes first: check_pass(a_pass, shader, expected)")
        if not isinstance(step, str | MesaPass) and not callable(step):
            raise TypeError(f"the pass must be {_WANTED}, not {type(step).__name__}")
    return steps


def _launches(given: Launch | Sequence[Launch] | None) -> list[Launch]:
    if given is None:
        return []
    launches = list(given) if isinstance(given, Sequence) else [given]
    for launch in launches:
        require_type("launch", launch, Launch, "a Launch, from make_launch or load_launch, or a list of them")
    return launches


def _on_own_launch(trial: Trial, generated: Generated) -> Outcome | None:
    """A mutant's own launch has larger buffers than those of the search, and may serve where none of them did."""
    __tracebackhide__ = True
    try:
        return evolve(trial, launches=[generated.launch]).run(generated.shader)
    except PassFailed:
        raise
    except CheckFailed:
        return None


def _run_generated(trial: Trial, generated: Generated, tally: Tally) -> Outcome:
    __tracebackhide__ = True
    if trial.seeds and not trial.launches:
        # Nothing is known to suit a mutated dump, so its inputs are searched for.
        trial = evolve(trial, launches=[] if generated.launch.is_made_up else [generated.launch], is_generated=True)
        if tally.endless and trial.launches:  # The test has failed, and Hypothesis will meet that loop many times more.
            trial = trial.impatient(generated.shader)
    try:
        outcome = trial.run(generated.shader)
        if outcome.obstacle and not trial.launches:
            return _on_own_launch(trial, generated) or outcome
        return outcome
    except PassFailed:
        if not (report := validate(generated.shader, edited=True)).ok:  # Asked only now, to save time.
            dump = report.annotated(context=CONTEXT_LINES)
            raise CheckFailed(f"the generated shader was invalid before {trial.name} ran\n\n{dump}") from None
        raise


def _require_evidence(name: str, outcome: Outcome, has_expected: bool, coverage: bool) -> None:
    __tracebackhide__ = True
    if outcome.obstacle:
        problem = f"{outcome.obstacle}, so running it shows nothing about {name}"
        if not has_expected:
            raise CheckFailed(
                f"{problem}\n\nStore a result in a buffer, give the expected shader, or pass compare=False."
            )
        warnings.warn(f"{problem}; store a result, or pass compare=False", NothingCompared, stacklevel=3)
    elif coverage:
        reach = outcome.find_reach()
        # An `expected` that lacks a branch is the author's word that it was dead.
        if unproven := reach.unreached or not_known_dead(outcome.before, () if has_expected else reach.cut_off):
            raise CheckFailed(
                f"{name} changed code that never ran, so nothing shows that it is right\n\n"
                f"{listing(outcome.before, outcome.after, unproven)}\n\n{_advice(reach.dropped)}"
            )


def _advice(dropped: int) -> str:
    left_out = f"{dropped:,} sets of inputs were left out: the shader faulted, ran too long or had no defined result.\n"
    return (
        f"{left_out if dropped else ''}"
        "Give inputs that reach it with launch=, which may be a list, or make it easier to reach.\n"
        "If no input can reach it, pass coverage=False."
    )


def _is_current(path: Path, after: Shader) -> bool:
    """Whether a golden file still matches. Such a file is not rewritten, so it keeps its comments."""
    try:
        return not _differences(parse_file(path), after)
    except InputError:
        return False


def _differences(expected: Shader, actual: Shader) -> str:
    """A diff, or nothing if they match. Headers are compared only if `expected` has one."""
    expected = clone(expected)
    modernize(expected)
    return diff_text(diff(expected, actual, header=expected.stage is not None), "expected", "actual")


def _check_text(name: str, after: Shader, expected: Shader, advice: str = "") -> None:
    __tracebackhide__ = True
    if differences := _differences(expected, after):
        raise CheckFailed(f"{name} did not give the expected shader\n\n{differences}\n{advice}")
