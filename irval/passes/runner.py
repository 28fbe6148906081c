"""Finding passes by name, and running them with validation in between."""

from __future__ import annotations

import importlib
import linecache
import sys
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from functools import reduce
from types import FrameType

import attrs

from irval.errors import InputError, InternalError, IrvalError, as_internal_error
from irval.ir import Instr, Shader, modernize
from irval.ir.float_controls import FloatControls
from irval.passes.base import Pass
from irval.passes.pipeline import PASSES
from irval.passes.rules import EXACT, INEXACT, Rule
from irval.validate import validate

_REPORT_CONTEXT = 3
"""The lines around each error, in the report of a bug in a built-in pass."""


class PassError(IrvalError):
    """A pass raised an exception, which is this one's cause."""


def run_passes(shader: Shader, passes: Iterable[Pass | type[Pass] | str], *, context: int | None = None) -> bool:
    """Run passes in order, and return whether any made progress.

    The shader is validated first and after each pass. A `ValidationError` names the pass, and shows the shader as it
    left it: all of it, or `context` lines around each error. A bug in a built-in pass raises `InternalError` instead.
    """
    steps = [named_pass(step) for step in passes]
    validate(shader).raise_if_failed(context=context)
    progress = modernize(shader)
    if progress:
        _require_valid("modernize", shader)
    for name, step in steps:
        if _is_built_in(step):
            progress |= _run_built_in(name, step, shader)
        else:
            progress |= _run_users(name, step, shader, context)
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
    error = PassError(f"pass {name} failed: {_describe(cause, shader)}")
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
    try:
        found = reduce(getattr, attribute.split("."), importlib.import_module(module.removesuffix(".py")))
        step: object = found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load pass {name}: {_describe(error)}") from error
    if not callable(step):
        raise InputError(f"cannot load pass {name}: it is a {type(step).__name__}, which cannot be called")
    return step


def _describe(error: BaseException, shader: Shader | None = None) -> str:
    """The exception, the user's line of Python that led to it, and the instruction that was in hand there."""
    if isinstance(error, IrvalError):
        return str(error)
    lines = [f"{type(error).__name__}: {error}".removesuffix(": ")]
    frames = list(traceback.walk_tb(error.__traceback__))[1:]  # The first is the runner's own.
    users_frames = [(frame, line) for frame, line in frames if _is_users(frame)]
    if users_frames:
        lines += _describe_frame(*users_frames[-1], shader)
    elif frames and shader is not None:  # A pass that is made of rules has no code of its own.
        lines += _describe_frame(*frames[-1], shader)
    return "\n".join(lines)


def _describe_frame(frame: FrameType, line: int, shader: Shader | None) -> list[str]:
    path = frame.f_code.co_filename
    lines = [f"  at {path}:{line}, in {frame.f_code.co_name}", f"    {linecache.getline(path, line).strip()}"]
    source = None if shader is None else shader.source
    for name, value in frame.f_locals.items():
        if isinstance(value, Instr):
            place = f" ({source.path}:{value.line})" if source and value.line else ""
            lines.append(f"  where {name} is {value!r}{place}")
    return lines


def _is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package != "irval" and package not in sys.stdlib_module_names
