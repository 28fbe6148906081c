"""Loads, stores and copies through derefs: a scalar or vector of the deref's size, never into a read-only mode."""

from __future__ import annotations

import re

from irval.ir import Def, Deref, Intrinsic, Src
from irval.validate import modes
from irval.validate.derefs import deref_of, may_be_unknown_number_type, same_type
from irval.validate.signs import MESA_26_1
from irval.validate.state import IntrinsicChecks, State, validate_assert
from irval.validate.values import size_of, value_of

_HANDLES = ("sampler", "texture", "image")  # Bindless, they load and store as scalars.
# Mesa 26's small floats, which irval cannot compute with, and so reads as the names of structs.
_SMALL_FLOAT = re.compile(r"(bfloat16|bf16|e4m3fn|e5m2)(?:_t|vec(2|3|4|5|8|16))")


def _check_load(state: State, instr: Intrinsic) -> None:
    deref = deref_of(state, instr.srcs[0], "access-not-deref", "the address")
    if deref is not None and instr.dest is not None and not _may_be_subroutine(state, deref, instr.dest):
        _check_transfer(state, instr, deref, instr.dest)


def _check_store(state: State, instr: Intrinsic) -> None:
    deref = deref_of(state, instr.srcs[0], "access-not-deref", "the address")
    if deref is not None:
        _check_writable(state, instr.srcs[0], deref)
        _check_transfer(state, instr, deref, instr.srcs[1])


def _check_copy(state: State, instr: Intrinsic) -> None:
    target = deref_of(state, instr.srcs[0], "access-not-deref", "the destination")
    origin = deref_of(state, instr.srcs[1], "access-not-deref", "the source")
    if target is not None:
        _check_writable(state, instr.srcs[0], target)
    if target is not None and origin is not None:
        message = "copies `{}` from {:at} to `{}` at {:at}"
        args = origin.type, origin.dest, target.type, target.dest
        validate_assert(state, same_type(target.type, origin.type), "access-copy-type", message, *args)


def _may_be_subroutine(state: State, deref: Deref, value: Def) -> bool:
    """A subroutine uniform loads as a 32-bit scalar, and its type prints as a struct's does."""
    if deref.type.kind != "struct" or deref.modes != ("uniform",):
        return False
    return size_of(value) == (32, 1) and deref.type.name not in state.structs


def _check_writable(state: State, src: Src, deref: Deref) -> None:
    message = "writes through {:at}, but mode {:modes} is read-only"
    writable = modes.READ_ONLY.isdisjoint(deref.modes)
    validate_assert(state, writable, "access-read-only", message, src, deref.modes, at=src)


def _check_transfer(state: State, instr: Intrinsic, deref: Deref, part: Src | Def) -> None:
    """`part` is the result of a load, or the source of a store. It has the size of what the deref points to."""
    pointee, address, value = deref.type, instr.srcs[0], value_of(part)
    sizes: tuple[int, ...]
    if pointee.kind in _HANDLES:
        sizes = (64,) if state.mesa.is_reference or state.mesa.newest == MESA_26_1 else (32, 64)
        width = 1
    elif pointee.is_vector_or_scalar:
        sizes = (1, 32) if pointee.base == "bool" else (pointee.bit_size,)
        width = pointee.components
    elif small := _SMALL_FLOAT.fullmatch(pointee.bare.name):
        sizes, width = (16 if small[1].startswith("b") else 8,), int(small[2] or 1)
    else:
        message = "@{} moves one scalar or vector, but {:at} points to `{}`"
        may_be_vector = may_be_unknown_number_type(state, pointee)
        validate_assert(state, may_be_vector, "access-aggregate", message, instr.op, address, pointee, at=address)
        return
    if value.num_components not in (width, 0):
        message = "{0} has {0:width}, but {1:at} points to `{2}`, which has {3}"
        validate_assert(state, False, "access-components", message, value, address, pointee, width, at=part)
    if value.bit_size and value.bit_size not in sizes:
        message = "{0} has {0:bits}, but {1:at} points to `{2}`, which has {3:or}"
        validate_assert(state, False, "access-bit-size", message, value, address, pointee, sizes, at=part)


INTRINSIC_CHECKS: IntrinsicChecks = {
    _check_load: ["load_deref"],
    _check_store: ["store_deref"],
    _check_copy: ["copy_deref"],
}
