"""Finding passes by name, and running them with validation in between."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

import attrs

from irval.errors import InputError, InternalError, IrvalError, as_internal_error, require_type
from irval.ir import Shader, modernize
from irval.ir.float_controls import FloatControls
from irval.passes.base import Pass
from irval.passes.pipeline import PASSES
from irval.passes.rules import EXACT, INEXACT, Rule
from irval.validate import validate
from irval.validate.state import Checks, listed_checks
from irval.validate.user_code import describe_failure, load_named

_REPORT_CONTEXT = 3
"""The lines around each error, in the report of a bug in a built-in pass."""


class PassError(IrvalError):
    """A pass raised an exception, which is this one's cause."""


def run_passes(
    shader: Shader, passes: Iterable[Pass | type[Pass] | str], *, context: int | None = None, checks: Checks = ()
) -> bool:
    """Run passes in order, and return whether any made progress.

    The shader is validated first and after each pass. A `ValidationError` names the pass, and shows the shader as it
    left it: all of it, or `context` lines around each error. A bug in a built-in pass raises `InternalError` instead.

    `checks` are rules of your own, which the final result must keep. The input may break them, as that of a lowering
    does. The error names the pass that broke them, or the last pass if they never held.
    """
    require_type("shader", shader, Shader, "a Shader")
    require_type("passes", passes, Iterable, "a list of passes")
    if isinstance(passes, str):  # It would be taken letter by letter.
        raise TypeError(f"`passes` must be a list of passes, such as [{passes!r}]")
    checks = listed_checks(checks)
    steps = [named_pass(step) for step in passes]
    validate(shader).raise_if_failed(context=context)
    progress = modernize(shader)
    if progress:
        _require_valid("modernize", shader)
    culprit = steps[-1][0] if steps else None
    for name, step in steps:
        if checks and len(steps) > 1 and validate(shader, checks=checks, edited=True).ok:
            culprit = name
        if _is_built_in(step):
            progress |= _run_built_in(name, step, shader)
        else:
            progress |= _run_users(name, step, shader, context)
    if checks:
        validate(shader, checks=checks, edited=True).raise_if_failed(culprit, context)
    return progress


def _run_built_in(name: str, step: Pass, shader: Shader) -> bool:
    try:
        progress = step(shader)
    except IrvalError as refusal:
        raise _pass_error(name, refusal, shader) from refusal
    except MemoryError:
        raise
    except Exception as error:
        error.add_note(f"while running the built-in pass {name}")
        raise as_internal_error(error) from error
    _require_valid(name, shader)
    return progress


def _require_valid(name: str, shader: Shader) -> None:
    report = validate(shader, edited=True)
    if not report.ok:
        dump = report.annotated(label=name, context=_REPORT_CONTEXT).rstrip()
        raise InternalError(f"the built-in pass {name} made a valid shader invalid\n{dump}")


def _run_users(name: str, step: Pass, shader: Shader, context: int | None) -> bool:
    try:
        # A pass that returns nothing may have changed anything.
        progress = step(shader) not in (False, 0)
    except InternalError:
        raise
    except (Exception, SystemExit) as error:
        raise _pass_error(name, error, shader) from error
    validate(shader, edited=True).raise_if_failed(name, context)
    return progress


def _pass_error(name: str, cause: BaseException, shader: Shader) -> PassError:
    error = PassError(f"pass {name} failed: {describe_failure(cause, shader)}")
    if isinstance(cause, IrvalError):
        error.exit_status = cause.exit_status
    return error


def _is_built_in(part: object) -> bool:
    """Whether a pass, or an option of one, is irval's throughout. `Algebraic` with a user's rule is not."""
    if isinstance(part, int | FloatControls):
        return True
    if isinstance(part, tuple):
        return all(map(_is_built_in, part))
    if isinstance(part, Rule):
        return part in EXACT or part in INEXACT
    kind = type(part)
    if not kind.__module__.startswith("irval.passes.") or not attrs.has(kind):
        return False
    return all(_is_built_in(getattr(part, option.name)) for option in attrs.fields(kind))


def named_pass(step: Pass | type[Pass] | str) -> tuple[str, Pass]:
    """A pass and its name, from the pass, its class or its name."""
    if isinstance(step, str):
        return step, find_pass(step)
    made = step() if isinstance(step, type) else step
    if not callable(made):
        raise TypeError(f"a pass must be a function of a shader, a class or a name, not {type(made).__name__}")
    return pass_name(made), made


def pass_name(step: Pass) -> str:
    """What messages call a pass. A `functools.partial` goes by its function."""
    for name, built_in in PASSES.items():
        if built_in == step:
            return name
    function = getattr(step, "func", step)
    return getattr(function, "__name__", None) or type(step).__name__


def find_pass(name: str) -> Pass:
    """One of `PASSES`, or `module:attribute`. A class is called with no arguments to make the pass."""
    if name in PASSES:
        return PASSES[name]
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        close = get_close_matches(name, PASSES, 1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise InputError(f"no pass is named {name!r}{hint}\nGive module:function, or one of: {', '.join(PASSES)}")
    step = load_named(name, "pass")
    if not callable(step):
        raise InputError(f"cannot load pass {name}: it is a {type(step).__name__}, which cannot be called")
    return step
