"""What a pass may do with an instruction. An operation that we do not know has every effect.

The facts about intrinsics are in `effects.tsv`.
"""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from pathlib import Path

from irval.ir.indices import flag_set
from irval.ir.nodes import Alu, Const, Deref, Instr, Intrinsic, Phi, Tex, Undef
from irval.ir.signatures import ALU

__all__ = ["Freedom", "can_remove", "can_reorder", "can_speculate", "freedom", "may_be_guarded"]


class Freedom(IntEnum):
    """Each level includes those before it."""

    NONE = 0
    """It has an effect: a store, an atomic, a barrier, a call, a jump."""
    REMOVE = 1
    """It can go if its result is unused, but that depends on where it runs: a load, a vote, a derivative, a phi."""
    REORDER = 2
    """Its result depends on its sources alone, but it may fault on those it was guarded against: a UBO load."""
    SPECULATE = 3
    """It can also run where it would not have: arithmetic, a system value."""


_READ_ONLY_MODES = frozenset({"uniform", "shader_in", "ubo", "constant", "push_const", "system"})
_FLATTENED_MODES = _READ_ONLY_MODES | {"function_temp", "shader_temp"}
_DROPPING = frozenset({"bcsel", "b8csel", "b16csel", "b32csel", "iand", "ior"})
_FLATTENED_LOADS = frozenset({"load_deref", "load_ubo", "load_ubo_vec4", "load_uniform", "load_push_constant"})


def can_remove(instr: Instr) -> bool:
    return freedom(instr) >= Freedom.REMOVE


def can_reorder(instr: Instr) -> bool:
    return freedom(instr) >= Freedom.REORDER


def can_speculate(instr: Instr) -> bool:
    return freedom(instr) >= Freedom.SPECULATE


def may_be_guarded(load: Instr) -> bool:
    """Whether this load may have run ahead of its bounds test, so that a result from out of bounds is thrown away.

    Mesa flattens `i < n ? a[i] : 0` and `i < n && a[i] > 0` where `a` is a uniform or a local array.
    """
    if not is_flattenable_load(load):
        return False
    pending, seen = [load], {load}
    while pending:
        result = pending.pop().dest
        for use in result.uses if result else ():
            user = use.user
            if isinstance(user, Alu) and user.op in _DROPPING:
                return True
            if isinstance(user, Instr) and user not in seen:
                seen.add(user)
                if isinstance(user, Alu | Deref) or is_flattenable_load(user):
                    pending.append(user)
    return False


def is_flattenable_load(instr: Instr) -> bool:
    if not isinstance(instr, Intrinsic) or instr.op not in _FLATTENED_LOADS:
        return False
    pointer = instr.srcs[0].value.instr
    return instr.op != "load_deref" or (isinstance(pointer, Deref) and _FLATTENED_MODES.issuperset(pointer.modes))


def freedom(instr: Instr) -> Freedom:
    if isinstance(instr, Alu):
        return _alu_freedom(instr.op)
    if isinstance(instr, Intrinsic):
        return _intrinsic_freedom(instr)
    return _BY_CLASS.get(type(instr), Freedom.NONE)


_BY_CLASS = {
    Const: Freedom.SPECULATE,
    Undef: Freedom.SPECULATE,
    Deref: Freedom.SPECULATE,
    Tex: Freedom.REORDER,
    Phi: Freedom.REMOVE,
}


@cache
def _alu_freedom(op: str) -> Freedom:
    if op not in ALU:
        return Freedom.NONE
    return Freedom.REMOVE if op.startswith(("fddx", "fddy")) else Freedom.SPECULATE


@cache
def _table() -> dict[str, Freedom]:
    rows = Path(__file__).with_name("effects.tsv").read_text("utf-8").splitlines()
    cells = (row.split("\t") for row in rows if not row.startswith("#"))
    return {name: Freedom[level.upper()] for name, level in cells}


def _intrinsic_freedom(instr: Intrinsic) -> Freedom:
    level = _table().get(instr.op, Freedom.NONE)
    access = flag_set(instr.indices.get("access"))
    if level is Freedom.NONE or "volatile" in access:
        return Freedom.NONE
    if "reorderable" in access or (instr.op == "load_deref" and _reads_constant_memory(instr)):
        return Freedom.REORDER
    return Freedom.SPECULATE if level is Freedom.REORDER and not instr.srcs else level


def _reads_constant_memory(load: Intrinsic) -> bool:
    deref = load.srcs[0].value.instr
    if not isinstance(deref, Deref) or not _READ_ONLY_MODES.issuperset(deref.modes):
        return False
    # Demotion changes whether an invocation is a helper.
    return deref.var is None or "HELPER_INVOCATION" not in (deref.var.location or "")
