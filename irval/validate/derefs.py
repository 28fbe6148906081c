"""Derefs: each repeats what its variable or its parent says, and steps only into what has parts.

A check here that returns a boolean says whether the deref's type and modes can be trusted.
"""

from __future__ import annotations

from irval.ir import Deref, Src, Type, Variable
from irval.validate import modes
from irval.validate.state import State, validate_assert, validate_warn
from irval.validate.values import size_of
from irval.validate.versions import NEW_SYNTAX


def is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


def same_type(one: Type, other: Type) -> bool:
    """Whether two types are equal apart from their layout, of which Mesa prints only part."""
    return one is other or one.bare == other.bare


def deref_of(state: State, src: Src, rule: str, role: str) -> Deref | None:
    """The deref that a source must be. None if it is not one, or if it is already known to be wrong."""
    value = src.value
    instr = value.instr
    if isinstance(instr, Deref):
        return None if instr in state.mistyped or value in state.suspect else instr
    validate_assert(state, not value.bit_size, rule, "{} must be a deref, but {:at} is not one", role, src, at=src)
    return None


def check_deref(state: State, instr: Deref) -> None:
    for mode in instr.modes:
        if mode not in modes.KNOWN and instr.kind == "cast":
            validate_warn(state, False, "unknown-mode", "`{}` is not a known mode", mode, cause=mode)
    if not _has_its_operands(state, instr):
        sound = False
    elif instr.kind == "var":
        sound = instr.var is not None and _check_var(state, instr, instr.var)
    elif instr.kind == "cast":
        sound = _check_cast(state, instr)
    else:
        sound = _check_child(state, instr)
    if not sound:
        state.mistyped.add(instr)


def _has_its_operands(state: State, instr: Deref) -> bool:
    """The parser always gives a deref the operands of its kind, but a pass may not."""
    if instr.kind == "var":
        if instr.var is None:
            return validate_assert(state, False, "ir-malformed", "this deref_var names no variable")
        wanted = 0
    elif instr.kind in ("array", "ptr_as_array") and instr.const_index is None:
        wanted = 2
    else:
        wanted = 1
    message = "a deref of kind {} has {:#source}, not {}"
    given = len(instr.srcs)
    return given == wanted or validate_assert(state, False, "ir-malformed", message, instr.kind, wanted, given)


def _check_var(state: State, instr: Deref, var: Variable) -> bool:
    if var in state.suspect:
        return False
    if var not in state.in_scope:
        _report_undeclared(state, var)
    same_mode = len(instr.modes) == 1 and instr.modes[0] == var.mode
    if same_mode and instr.type is var.type:
        return True
    message = "says {:modes}, but {:at} has mode {}"
    validate_assert(state, same_mode, "deref-var-mode", message, instr.modes, var, var.mode, at=var)
    message = "says `{}`, but {:at} is declared `{}`"
    fits = same_type(instr.type, var.type)
    return validate_assert(state, fits, "deref-var-type", message, instr.type, var, var.type, at=var) and same_mode


def _report_undeclared(state: State, var: Variable) -> None:
    # Since Mesa 24.1, whose dumps look like those of 23.2, inputs and outputs with no location are left out.
    unlisted = var.mode in ("shader_in", "shader_out") and not var.line and state.shader.source is not None
    if (unlisted and state.version >= NEW_SYNTAX) or state.lost_lines:
        return
    rule = "deref-undeclared-var"
    if state.shader.stage is not None or var.mode == "function_temp" or var.line:
        validate_assert(state, False, rule, "{} is not declared, in this function or in the shader", var, at=var)
    else:  # A lone `impl` shows none of the shader's declarations, and one without its header may show only some.
        message = "{} is not declared, unless that line was cut off along with the header"
        validate_warn(state, not state.shader.variables, rule, message, var, at=var)


def _check_cast(state: State, instr: Deref) -> bool:
    align_mul, offset = instr.layout.get("align_mul", 0), instr.layout.get("align_offset", 0)
    message = "align_mul={} is neither 0 nor a power of two"
    if validate_assert(state, not align_mul or is_power_of_two(align_mul), "deref-cast-alignment", message, align_mul):
        message = "align_offset={} must be " + ("below align_mul={}" if align_mul else "0 when align_mul={}")
        validate_assert(state, offset < (align_mul or 1), "deref-cast-alignment", message, offset, align_mul)
    src, parent = instr.srcs[0], instr.parent
    if not validate_assert(state, instr.modes, "deref-cast-mode", "a cast needs a mode, and this has none"):
        return False
    mixable = len(instr.modes) == 1 or all(mode in modes.GENERIC or mode not in modes.KNOWN for mode in instr.modes)
    message = "mixes {:modes}, but only shader_temp, function_temp, shared and global may be mixed"
    if not validate_assert(state, mixable, "deref-cast-mode", message, instr.modes):
        return False
    if parent is None or parent in state.mistyped or not modes.KNOWN.issuperset(parent.modes):
        return True
    contents = [held for mode in parent.modes for held in modes.HEAP_CONTENTS.get(mode, ())]
    message = "casts to {:modes}, which shares no mode with {:at}, of {:modes}"
    shared = not set(instr.modes).isdisjoint([*parent.modes, *contents])
    return validate_assert(state, shared, "deref-cast-mode", message, instr.modes, src, parent.modes, at=src)


def _check_child(state: State, instr: Deref) -> bool:
    src = instr.srcs[0]
    if instr.parent is not None:
        _check_pointer(state, instr)
    parent = deref_of(state, src, "deref-parent", "the parent")
    if parent is None:
        return True
    message = "says {:modes}, but its parent {:at} has {:modes}"
    same = instr.modes == parent.modes or set(instr.modes) == set(parent.modes)
    sound = validate_assert(state, same, "deref-child-mode", message, instr.modes, src, parent.modes, at=src)
    if instr.kind == "struct":
        return _check_member(state, instr, parent) and sound
    if instr.kind == "ptr_as_array":
        message = "pointer indexing must follow a cast or an index, but {:at} is a deref_{}"
        follows = parent.kind in ("array", "ptr_as_array", "cast")
        return validate_assert(state, follows, "deref-ptr-as-array", message, src, parent.kind, at=src) and sound
    return _check_element(state, instr, parent) and sound


def _check_pointer(state: State, instr: Deref) -> None:
    src, dest = instr.srcs[0], instr.dest
    if size_of(dest) != size_of(src.value):
        message = "{0} is a {0:size} pointer, but its parent {1:at} is {1:size}"
        validate_assert(state, not dest.num_components, "deref-pointer-size", message, dest, src, at=src)
        state.suspect.add(dest)
        return
    for index in instr.srcs[1:]:
        fits = index.value.bit_size in (dest.bit_size, 0) and index.value.num_components <= 1
        message = "an index must be a scalar of the pointer's {0:bits}, but {1:at} is {1:size}"
        validate_assert(state, fits, "deref-index-size", message, dest, index, at=index)


def _check_element(state: State, instr: Deref, parent: Deref) -> bool:
    src, whole = instr.srcs[0], parent.type
    element = whole.element
    if element is None:
        message = "{:at} points to `{}`, which cannot be indexed"
        may_be_vector = may_be_unknown_number_type(state, whole)
        return validate_assert(state, may_be_vector, "deref-array-parent", message, src, whole, at=src)
    if whole.kind == "vector":
        allowed = any(mode in modes.VECTOR_INDEXABLE or mode not in modes.KNOWN for mode in parent.modes)
        message = "{:at} points to `{}`, and vectors of mode {:modes} cannot be indexed"
        validate_assert(state, allowed, "deref-array-of-vector", message, src, whole, parent.modes, at=src)
    message = "says `{}`, but {:at} points to `{}`, whose elements are `{}`"
    fits = same_type(instr.type, element)
    return validate_assert(state, fits, "deref-element-type", message, instr.type, src, whole, element, at=src)


def _check_member(state: State, instr: Deref, parent: Deref) -> bool:
    src, whole = instr.srcs[0], parent.type
    message = "{:at} points to `{}`, which has no members"
    if not validate_assert(state, whole.kind == "struct", "deref-struct-parent", message, src, whole, at=src):
        return False
    first = state.first_examples.setdefault((whole.name, instr.member), instr)
    if instr.member and isinstance(first, Deref) and not same_type(first.type, instr.type):
        message = "says that member `{}` of `{}` is `{}`, but {:at} says `{}`"
        args = instr.member, whole, instr.type, first.dest, first.type
        validate_warn(state, False, "deref-member-type", message, *args, cause=first)
    return True


def may_be_unknown_number_type(state: State, pointee: Type) -> bool:
    """Whether what reads as a struct's name may be a number type of a later Mesa, such as `bf16vec4`."""
    name = pointee.bare.name
    if name.startswith("coopmat<"):
        return True
    numeric = name.rstrip("0123456789").endswith(("vec", "_t")) and any(map(str.isdigit, name))
    return pointee.kind == "struct" and numeric and pointee.name not in state.structs
