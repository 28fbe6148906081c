"""Loads, stores and copies through derefs: a scalar or vector of the deref's size, never into a read-only mode."""

from __future__ import annotations

from irval.ir import Def, Deref, Intrinsic, Src
from irval.validate import modes
from irval.validate.derefs import deref_of, is_unfamiliar, same_type
from irval.validate.state import State, validate_assert
from irval.validate.versions import REFERENCE

_HANDLES = ("sampler", "texture", "image")  # Bindless, they load and store as scalars.


def check_load_deref(state: State, instr: Intrinsic) -> None:
    deref = deref_of(state, instr.srcs[0], "access-not-deref", "the address")
    if deref is not None and instr.dest is not None and not _may_be_subroutine(state, deref, instr.dest):
        _check_transfer(state, instr, deref, instr.dest, instr.dest)


def check_store_deref(state: State, instr: Intrinsic) -> None:
    deref = deref_of(state, instr.srcs[0], "access-not-deref", "the address")
    if deref is not None:
        _check_writable(state, instr.srcs[0], deref)
        _check_transfer(state, instr, deref, instr.srcs[1].value, instr.srcs[1])


def check_copy_deref(state: State, instr: Intrinsic) -> None:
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
    return (value.bit_size, value.num_components) == (32, 1) and deref.type.name not in state.structs


def _check_writable(state: State, src: Src, deref: Deref) -> None:
    message = "writes through {:at}, but mode {:modes} is read-only"
    writable = modes.READ_ONLY.isdisjoint(deref.modes)
    validate_assert(state, writable, "access-read-only", message, src, deref.modes, at=src)


def _check_transfer(state: State, instr: Intrinsic, deref: Deref, value: Def, part: Src | Def) -> None:
    kind, address = deref.type, instr.srcs[0]
    sizes: tuple[int, ...]
    if kind.kind in _HANDLES:
        sizes, width = (64,) if state.version == REFERENCE else (32, 64), 1
    elif kind.is_vector_or_scalar:
        sizes, width = (1, 32) if kind.base == "bool" else (kind.bit_size,), kind.components
    else:
        message = "@{} moves one scalar or vector, but {:at} points to `{}`"
        validate_assert(
            state, is_unfamiliar(state, kind), "access-aggregate", message, instr.op, address, kind, at=address
        )
        return
    if value.num_components not in (width, 0):
        message = "{0} has {0:width}, but {1:at} points to `{2}`, which has {3}"
        validate_assert(state, False, "access-components", message, value, address, kind, width, at=part)
    if value.bit_size and value.bit_size not in sizes:
        message = "{0} has {0:bits}, but {1:at} points to `{2}`, which has {3:or}"
        validate_assert(state, False, "access-bit-size", message, value, address, kind, sizes, at=part)
