"""The user's own rules and passes: loading them by name, and saying where they failed."""

from __future__ import annotations

import importlib
import linecache
import sys
import traceback
from collections.abc import Iterable
from functools import cache, partial, reduce
from types import FrameType
from typing import Any

from irval.errors import InputError, InternalError, IrvalError
from irval.ir import Instr, Shader
from irval.text import shown_path
from irval.validate.state import Check, Node, State


class RuleError(InputError):
    """A rule of the user's raised an exception, so there is no verdict."""


def load_named(name: str, noun: str) -> object:
    """What `module:attribute` names. A class is called with no arguments."""
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        raise InputError(f"cannot load {noun} {name}: write module:name")
    try:
        found = reduce(getattr, attribute.split("."), importlib.import_module(module.removesuffix(".py")))
        return found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {noun} {name}: {describe_failure(error)}") from error


@cache
def load_rules(names: tuple[str, ...]) -> tuple[Check, ...]:
    """The checks that `module:name` stands for, a function or a list of them. Their exceptions become `RuleError`."""
    checks: list[Check] = []
    for name in names:
        found = load_named(name, "rules")
        listed: list[Any] = list(found) if isinstance(found, Iterable) else [found]
        if not listed or not all(map(callable, listed)):
            raise InputError(f"cannot load rules {name}: it must be a function of (state, node), or a list of them")
        checks += [partial(_run_rule, name, check) for check in listed]
    return tuple(checks)


def _run_rule(name: str, check: Check, state: State, node: Node) -> None:
    try:
        check(state, node)
    except (InternalError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        message = f"your rule {name} failed: {describe_failure(error, state.shader)}"
        if source := state.shader.source:
            message += f"\n  while checking {shown_path(source.path)}:{getattr(node, 'line', 0) or source.line}"
        raise RuleError(message) from error


def describe_failure(error: BaseException, shader: Shader | None = None) -> str:
    """The exception, the user's line of Python that led to it, and the instruction that was in hand there."""
    if isinstance(error, IrvalError):
        return str(error)
    lines = [f"{type(error).__name__}: {error}".removesuffix(": ")]
    frames = list(traceback.walk_tb(error.__traceback__))[1:]  # The first is irval's own call.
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
