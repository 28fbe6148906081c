"""Variable declarations: one mode, which suits the scope and the stage; flags and an initializer that suit the type."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irval.ir import Variable
from irval.validate import modes
from irval.validate.header import STAGES
from irval.validate.state import State, validate_assert, validate_warn

# The stages in which a variable of each mode has an outer array, of one element for each vertex.
_PER_VERTEX = {"shader_in": ("geometry", "tess_ctrl", "tess_eval"), "shader_out": ("tess_ctrl", "mesh")}
_TEMPORARY = ("shader_temp", "function_temp")


def check_variables(state: State, variables: Sequence[Variable]) -> None:
    """The shader's variables, or those of the current function."""
    earlier: dict[str, Variable] = {}
    for var in variables:
        state.node = var
        first = earlier.setdefault(var.name, var)
        if not (_has_one_mode(state, var, first) and _check_mode(state, var)):
            state.suspect.update((var, first))
        _check_flags(state, var)
        if var.initializer is not None:
            _check_initializer(state, var)


def _has_one_mode(state: State, var: Variable, first: Variable) -> bool:
    """Mesa prints a variable of several modes as `generic` or with none, and a global once for each of them."""
    rule = "var-one-mode"
    if var.mode in ("generic", "") or "|" in var.mode:
        return validate_assert(state, False, rule, "{} needs exactly one mode, but has `{}`", var, var.mode or "none")
    if var.mode not in _TEMPORARY or state.shader.source is None or not var.line:
        return True
    if var.location is None and first is var:
        return True
    # A pass may have made the variable temporary, so only the text can tell.
    source = state.shader.source
    words = re.findall(r"\w+", source.lines[source.position(var.line)].partition("INTERP_MODE")[0])
    if not modes.KNOWN.isdisjoint(words):
        return True
    message = "{} has a location but no mode, which is how Mesa prints several modes at once"
    if not validate_assert(state, var.location is None, rule, message, var):
        return False
    twice = var.name and state.function is None and first.mode == var.mode and first.line not in (0, var.line)
    message = "{:at} is declared again with no mode, which is how Mesa prints several modes at once"
    return validate_assert(state, not twice, rule, message, first)


def _check_mode(state: State, var: Variable) -> bool:
    if not validate_warn(state, var.mode in modes.KNOWN, "unknown-mode", "`{}` is not a known mode", var.mode):
        return True
    if state.function is not None:
        message = "{} is declared in a function, so its mode must be function_temp, not {}"
        return validate_assert(state, var.mode == "function_temp", "var-mode-scope", message, var, var.mode)
    message = "{} is function_temp, but is declared outside any function"
    if not validate_assert(state, var.mode != "function_temp", "var-mode-scope", message, var):
        return False
    stage, stages = state.shader.stage, modes.STAGES_OF.get(var.mode, STAGES)
    message = "{} has mode {}, which is for {:or} shaders, not {} shaders"
    suits = stage in stages or stage not in STAGES
    return validate_assert(state, suits, "var-mode-stage", message, var, var.mode, stages, stage)


def _check_flags(state: State, var: Variable) -> None:
    if "per_view" in var.qualifiers:
        message = "{} is per_view, so it must be an array, not `{}`"
        validate_assert(state, var.type.kind == "array", "var-per-view", message, var, var.type)
    if "per_vertex" in var.qualifiers:
        stage = state.shader.stage
        message = "{} is per_vertex, which is for fragment shaders, not {} shaders"
        validate_assert(state, stage == "fragment" or stage not in STAGES, "var-per-vertex", message, var, stage)
    if var.compact:
        depths = _compact_depths(state, var)
        fits = var.type.without_array.kind == "scalar" and var.type.name.count("[") in depths
        wanted = "an array of scalars" + (" for each vertex" if depths == (2,) else "")
        message = "{} is compact, so it must be {}, not `{}`"
        validate_assert(state, fits, "var-compact", message, var, wanted, var.type)
    if var.mode == "image":
        message = "{} has mode image, so it must be an image or an array of them, not `{}`"
        if not validate_assert(state, var.type.without_array.kind == "image", "var-image-type", message, var, var.type):
            state.suspect.add(var)
        message = "{} has mode image, so it cannot be bindless"
        validate_assert(state, "bindless" not in var.qualifiers, "var-image-bindless", message, var)


def _compact_depths(state: State, var: Variable) -> tuple[int, ...]:
    """How many levels of array a compact variable may have."""
    stage = state.shader.stage
    if "patch" in var.qualifiers:
        return (1,)
    if "per_view" in var.qualifiers:
        return (1, 2)
    if "per_vertex" in var.qualifiers:
        return (2,)
    if stage in _PER_VERTEX.get(var.mode, ()):
        return (1, 2) if stage == "mesh" else (2,)
    return (1, 2) if stage == "fragment" or stage not in STAGES else (1,)  # Old Mesa hides `per_vertex`.


def _check_initializer(state: State, var: Variable) -> None:
    """Report the first part of an initializer whose length is not that of its type."""
    rule = "var-initializer"
    pending = [(var.initializer, var.type)]
    while pending:
        items, declared = pending.pop()
        if not isinstance(items, tuple):
            continue
        given, element = len(items), declared.element
        if declared.kind == "array" and element is not None:
            message = "the initializer gives {:#element} for `{}`, which has {}"
            if not validate_assert(state, given == declared.length, rule, message, given, declared, declared.length):
                return
            pending += [(item, element) for item in reversed(items)]
        elif declared.components and not any(isinstance(item, tuple) for item in items):
            wanted = declared.components * declared.length if declared.kind == "matrix" else declared.components
            # Of a vector of 64-bit integers, Mesa prints only the first.
            shortened = given == 1 and declared.bit_size == 64 and declared.base != "float"
            message = "the initializer gives {:#value} for `{}`, which has {}"
            if not validate_assert(state, given == wanted or shortened, rule, message, given, declared, wanted):
                return
