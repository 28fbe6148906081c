"""Running a pass on a shader, and checking all that should hold of any pass."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from textwrap import indent
from typing import Literal, TypeAlias

from attrs import evolve, frozen

from irval.errors import InputError
from irval.files import write_atomically
from irval.interp.equivalence import Allowances, CannotCompare, Different, compare
from irval.interp.equivalence.judging import UNDEFINED_PATH
from irval.interp.equivalence.traces import MAX_SHOWN_LINES
from irval.interp.runner import run
from irval.ir import Shader, modernize
from irval.ir.clone import clone
from irval.ir.compare import same_structure
from irval.launch.model import Launch, LaunchError
from irval.passes.base import Pass
from irval.passes.runner import named_pass
from irval.print.diff import diff, diff_text
from irval.print.printer import to_text
from irval.read import parse_file
from irval.testing.assertions import CONTEXT_LINES, ShaderLike, parse_valid
from irval.testing.failures import CheckFailed, NothingCompared
from irval.testing.generator import Generated
from irval.testing.reducer import NotInteresting, reduce, renumbered_text
from irval.testing.reducer.edits import instructions
from irval.validate import validate

FailureKind: TypeAlias = Literal["crash", "invalid", "progress", "results"]

_SEEDS_PER_EFFORT = 4
_MAX_SHRINK_TESTS = 3000


class PassFailed(CheckFailed):
    """A pass crashed, made a shader invalid, changed it without saying so, or changed what it computes."""

    kind: FailureKind
    """Which of those it was: `crash`, `invalid`, `progress` or `results`."""
    shader: Shader
    """The shader on which the pass fails, as it was before the pass."""
    launch: Launch | None
    """The inputs on which the results differ, if they do."""

    def __init__(self, message: str, kind: FailureKind, trial: _Trial, shader: Shader) -> None:
        super().__init__(message)
        self.kind, self.shader, self.launch, self._trial = kind, shader, trial.launch, trial

    @property
    def instructions(self) -> int:
        """How many instructions the shader has."""
        return len(instructions(self.shader))

    def shrink(self) -> PassFailed:
        """The same kind of failure, on as small a shader as the reducer finds."""
        trial, launch = self._trial, self._trial.launch
        # Cutting a shader up makes many endless loops, which must not take long to spot.
        quick = evolve(trial, max_steps=2 * _count_steps(self.shader, trial) + 100, explains=False)
        if launch is not None:
            one_group = evolve(quick, launch=evolve(launch, groups=(1, 1, 1)))
            if self._recurs(one_group):
                quick = one_group
            elif not self._recurs(quick):  # The pass changes how inputs are read, so no one launch fits both shaders.
                quick = evolve(quick, launch=None)
        try:
            small = reduce(self.shader, lambda shader: bool(self._recurs(quick, shader)), max_tests=_MAX_SHRINK_TESTS)
        except NotInteresting:
            return self
        return self._recurs(evolve(trial, launch=quick.launch), small) or self

    def _recurs(self, trial: _Trial, shader: Shader | None = None) -> PassFailed | None:
        """The failure of another trial, if it is of the same kind as this one."""
        try:
            trial.run(shader or self.shader)
        except PassFailed as failure:
            same = failure.kind == self.kind and type(failure.__cause__) is type(self.__cause__)
            return failure if same else None
        except CheckFailed:
            pass
        return None


def _count_steps(shader: Shader, trial: _Trial) -> int:
    steps: list[object] = []
    if trial.launch is not None:
        run(shader, trial.launch, max_steps=trial.max_steps, listener=lambda _: steps.append(None))
    return len(steps)


@frozen
class _Trial:
    """The checks that need no expected text, and so hold for any shader."""

    apply_pass: Pass
    name: str
    launch: Launch | None
    seeds: int
    tolerance: float
    max_steps: int
    explains: bool = True
    """Whether a difference in the results comes with a trace of both shaders."""
    is_users: bool = False
    """Whether the user gave the shader, and so expects it to show something."""

    def without_running(self) -> _Trial:
        return evolve(self, launch=None, seeds=0)

    def run(self, before: Shader) -> tuple[Shader, bool]:
        """The shader after the pass, and whether the pass reported progress."""
        __tracebackhide__ = True
        after = clone(before)
        structural = self.without_running()
        try:
            progress: object = self.apply_pass(after)
        except Exception as error:
            problem = f"raised {type(error).__name__}: {error}".removesuffix(": ")
            raise structural.failure("crash", problem, before) from error
        report = validate(after, edited=True)
        if not report.ok:
            dump = report.annotated(label=self.name, context=CONTEXT_LINES)
            raise structural.failure("invalid", f"made the shader invalid\n\n{dump}", before)
        if progress not in (True, False):
            raise CheckFailed(f"{self.name} returned {progress!r}, but a pass returns whether it changed the shader")
        if progress:
            self.compare(before, after)
        elif not same_structure(before, after):
            changes = diff_text(diff(before, after), "before", "after")
            raise structural.failure("progress", f"reported no progress, but made changes\n\n{changes}", before)
        return after, bool(progress)

    def failure(self, kind: FailureKind, problem: str, before: Shader) -> PassFailed:
        text = to_text(before)
        shown = f"\n\nBefore the pass:\n{indent(text, '    ')}" if text.count("\n") <= MAX_SHOWN_LINES else ""
        return PassFailed(f"{self.name} {problem.rstrip()}{shown}", kind, self, before)

    def compare(self, before: Shader, after: Shader) -> None:
        __tracebackhide__ = True
        if self.launch is None and not self.seeds:
            return
        allow, effort = Allowances(tolerance=self.tolerance), math.ceil(self.seeds / _SEEDS_PER_EFFORT)
        try:
            verdict = compare(before, after, launch=self.launch, effort=effort, allow=allow, max_steps=self.max_steps)
        except LaunchError as error:
            verdict = CannotCompare(str(error))
        if isinstance(verdict, Different):
            launch, shown = verdict.launches[0], verdict.explain() if self.explains else ""
            message = f"{self.name} changed what the shader computes\n\nOn {launch.origin}, {verdict}\n\n{shown}"
            raise PassFailed(message, "results", evolve(self, launch=launch, is_users=False), before)
        if isinstance(verdict, CannotCompare):
            if verdict.reason == UNDEFINED_PATH and not self.is_users:  # Other generated shaders will show more.
                return
            raise CheckFailed(
                f"cannot tell whether {self.name} keeps the results: {verdict.reason}\n\n"
                "Give inputs that suit the shader with launch=, or turn this check off with compare=False."
            )
        if self.is_users and not verdict.has_outputs:
            problem = f"the shader writes no buffer, image or output, so running it shows nothing about {self.name}"
            warnings.warn(f"{problem}; store a result, or pass compare=False", NothingCompared, stacklevel=4)


@frozen
class PassChecker:
    """Runs a pass on a shader and checks the result. The fixture `check_pass` is one of these.

    With `on_update`, it writes golden files, and calls `on_update` with each that it changed.
    """

    on_update: Callable[[Path], object] | None = None

    def __call__(
        self,
        step: Pass | type[Pass] | str,
        shader: ShaderLike | Generated,
        expected: ShaderLike | None = None,
        *,
        progress: bool | None = None,
        compare: bool = True,
        launch: Launch | None = None,
        seeds: int = 4,
        tolerance: float = 0.0,
        max_steps: int = 20_000,
    ) -> Shader:
        """Run a pass on a copy of a shader, and return that copy.

        The result must be valid; be unchanged if the pass reports no progress; compute the same, on `launch` or else
        on made-up inputs, of which more `seeds` try more; and match `expected` but for numbering. An `expected` that
        is a path is a golden file.
        """
        __tracebackhide__ = True
        if seeds < 1:
            raise ValueError("seeds must be at least 1; to compare nothing, pass compare=False")
        if isinstance(step, Shader | Generated | os.PathLike) or (isinstance(step, str) and "\n" in step):
            raise TypeError("the pass comes first: check_pass(a_pass, shader, expected)")
        name, step = named_pass(step)
        if isinstance(shader, Generated):
            before, launch = shader.shader, launch or shader.launch
        else:
            before = clone(parse_valid(shader, "<input>"))
            modernize(before)
        trial = _Trial(step, name, launch, seeds, tolerance, max_steps, is_users=not isinstance(shader, Generated))
        after, reported = (trial if compare else trial.without_running()).run(before)
        if isinstance(expected, os.PathLike):
            self._check_golden(name, after, Path(expected))
        elif expected is not None:
            _check_text(name, after, parse_valid(expected, "<expected>"))
        if progress not in (None, reported):
            changes = diff_text(diff(before, after), "before", "after") or "It changed nothing."
            wrong = "reported no progress, but should have" if progress else "reported progress, but should not have"
            raise CheckFailed(f"{name} {wrong}\n\n{changes}")
        return after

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
