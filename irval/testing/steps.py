"""Running the steps of a trial: passes in Python one at a time, and passes in Mesa a row at a time."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, pairwise
from traceback import extract_tb
from typing import NamedTuple, NoReturn, TypeAlias

from irval.errors import InternalError
from irval.ir import Shader
from irval.ir.compare import same_structure
from irval.ir.info import ShaderInfo
from irval.mesa.bridge import Mesa, Result
from irval.mesa.errors import MesaFailure, Refused
from irval.passes.base import Pass
from irval.print.diff import diff, diff_text
from irval.testing.assertions import CONTEXT_LINES
from irval.testing.failures import CheckFailed, Untestable
from irval.testing.pass_failure import Symptom
from irval.validate import validate
from irval.validate.report import Report

Step: TypeAlias = tuple[str, Pass | Mesa]
"""A name and its pass; or a call, such as `nir_opt_if(0)`, and the Mesa that makes it."""


class Applied(NamedTuple):
    shader: Shader
    progress: bool
    changers: list[str]
    """The passes that changed the shader."""


class StepFailed(Exception):
    """The trial adds what it takes to repeat the failure."""

    def __init__(self, message: str, symptom: Symptom) -> None:
        super().__init__(message)
        self.symptom = symptom


class _OutOfTime(BaseException):
    """No handler in a pass should catch it."""


def rows(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    """Neighbours in one Mesa run together, so that each meets the metadata that the one before left behind."""
    for mesa, group in groupby(steps, key=lambda step: step[1] if isinstance(step[1], Mesa) else None):
        row = list(group)
        yield from [row] if mesa else [[step] for step in row]


def name_of(steps: Sequence[Step]) -> str:
    names = [name for name, _ in steps]
    return names[0] if len(names) == 1 else f"[{', '.join(names)}]"


def apply_in_python(name: str, step: Pass, shader: Shader, given: Shader, timeout: float | None) -> Applied:
    """Run a pass in place. `given` is a copy of the shader, which stays as it is."""
    __tracebackhide__ = True
    try:
        with _time_limit(timeout):
            progress: object = step(shader)
    except _OutOfTime:
        raise StepFailed(f"{name} did not end within {timeout:g} seconds", Symptom("hang", name)) from None
    except InternalError:
        raise
    except (Exception, SystemExit) as error:
        kind, frame = type(error).__name__, extract_tb(error.__traceback__)[-1]
        symptom = Symptom("crash", name, f"{kind} at {frame.filename}:{frame.lineno}")
        raise StepFailed(f"{name} raised {kind}: {error}".removesuffix(": "), symptom) from error
    _require_valid(name, validate(shader, edited=True))
    if progress not in (True, False):
        raise CheckFailed(f"{name} returned {progress!r}, but a pass returns whether it changed the shader")
    has_changed = not same_structure(given, shader)
    if has_changed and not progress:
        changes = diff_text(diff(given, shader), "before", "after")
        raise StepFailed(f"{name} reported no progress, but made changes\n\n{changes}", Symptom("progress", name))
    return Applied(shader, bool(progress), [name] if has_changed else [])


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    def expire(*_: object) -> NoReturn:
        raise _OutOfTime

    if seconds is None:
        yield
        return
    handler = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)


def apply_in_mesa(mesa: Mesa, row: Sequence[Step], shader: Shader, timeout: float | None) -> Applied:
    """Run passes on a copy in Mesa, which validates after each. If none changes it, the result is `shader` itself."""
    __tracebackhide__ = True
    calls, usual_timeout = [call for call, _ in row], mesa.timeout
    mesa.timeout = timeout or usual_timeout
    try:
        result = mesa.run(shader, calls)
    except Refused as refusal:
        raise Untestable(str(refusal)) from None
    except MesaFailure as failure:
        if failure.pass_name is None:
            raise Untestable(f"Mesa rejects the shader before any pass: {failure.message}\n\n{failure}") from None
        call = next((each for each in calls if each.partition("(")[0].strip() == failure.pass_name), failure.pass_name)
        detail = "" if failure.kind in ("hang", "progress") else failure.message
        raise StepFailed(str(failure), Symptom(failure.kind, call, detail)) from None
    finally:
        mesa.timeout = usual_timeout
    changers = [  # Reading each text in between would cost more than all the rest, so a pass's word counts.
        call
        for call, progress, (old, new) in zip(calls, result.progress, pairwise(result.texts), strict=True)
        if (old != new if progress else progress is None and result.differ(old, new))
    ]
    after = _read_back(result, shader, name_of(row), mesa.release) if changers else shader
    return Applied(after, bool(changers) or any(result.progress), changers)


def _read_back(result: Result, given: Shader, name: str, release: str) -> Shader:
    __tracebackhide__ = True
    after = result.shader
    report = validate(after, edited=False, mesa_version=release)
    if report.status not in ("valid", "invalid"):
        raise Untestable(f"irval cannot read what Mesa printed\n\n{report.annotated(context=CONTEXT_LINES)}")
    _require_valid(name, report)
    # Each release prints other fields in the header. If no pass touched it, a golden file need not depend on that.
    if result.texts[0].partition("\ndecl_")[0] == result.text.partition("\ndecl_")[0]:
        after.stage, after.info = given.stage, ShaderInfo(given.info)
    return after


def _require_valid(name: str, report: Report) -> None:
    __tracebackhide__ = True
    if not report.ok:
        dump = report.annotated(label=name, context=CONTEXT_LINES)
        raise StepFailed(f"{name} made the shader invalid\n\n{dump}", Symptom("invalid", name, report.errors[0].rule))
