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

from irval.errors import InputError, IrvalError
from irval.ir import Instr, Shader, modernize
from irval.passes.base import Pass
from irval.passes.pipeline import PASSES
from irval.validate import validate


class PassError(IrvalError):
    """A pass raised an exception, which is this one's cause."""


def run_passes(shader: Shader, passes: Iterable[Pass | type[Pass] | str], *, context: int | None = None) -> bool:
    """Run passes in order, and return whether any made progress.

    The shader is validated first and after each pass. A `ValidationError` names the pass, and shows the shader as it
    left it: all of it, or `context` lines around each error.
    """
    steps = [named_pass(step) for step in passes]
    validate(shader).raise_if_failed(context=context)
    progress = modernize(shader)
    for name, step in steps:
        try:
            # A pass that returns nothing may have changed anything.
            progress |= step(shader) not in (False, 0)
        except (Exception, SystemExit) as error:
            failure = PassError(f"pass {name} failed: {_describe(error, shader)}")
            failure.exit_status = error.exit_status if isinstance(error, IrvalError) else failure.exit_status
            raise failure from error
        validate(shader, edited=True).raise_if_failed(name, context)
    return progress


def named_pass(step: Pass | type[Pass] | str) -> tuple[str, Pass]:
    """A pass and its name, from the pass, its class or its name."""
    if isinstance(step, str):
        return step, find_pass(step)
    made = step() if isinstance(step, type) else step
    return pass_name(made), made


def pass_name(step: Pass) -> str:
    """What messages call a pass. A `functools.partial` goes by its function."""
    known = (name for name, built_in in PASSES.items() if built_in == step)
    return next(known, None) or getattr(getattr(step, "func", step), "__name__", None) or type(step).__name__


def find_pass(name: str) -> Pass:
    """One of `PASSES`, or `module:attribute`. A class is called with no arguments to make the pass."""
    if name in PASSES:
        return PASSES[name]
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        hint = "".join(f"; did you mean {close}?" for close in get_close_matches(name, PASSES, 1))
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
    frames = list(traceback.walk_tb(error.__traceback__))[1:]
    theirs = [(frame, line) for frame, line in frames if _is_users(frame)]
    for frame, line in (theirs or (frames if shader else []))[-1:]:
        path = frame.f_code.co_filename
        lines += [f"  at {path}:{line}, in {frame.f_code.co_name}", f"    {linecache.getline(path, line).strip()}"]
        source = shader and shader.source
        for name, value in frame.f_locals.items():
            if isinstance(value, Instr):
                place = f" ({source.path}:{value.line})" if source and value.line else ""
                lines.append(f"  where {name} is {value!r}{place}")
    return "\n".join(lines)


def _is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package != "irval" and package not in sys.stdlib_module_names
