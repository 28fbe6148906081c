"""What a pass may do with an instruction. An operation that irval does not know has every effect."""

from __future__ import annotations

from typing import TypeGuard

from irval.errors import require_type
from irval.ir import ops
from irval.ir.indices import flags_index
from irval.ir.nodes import Alu, Const, Deref, Instr, Intrinsic, Phi, Tex, Undef
from irval.ir.ops.records import Freedom

__all__ = ["can_remove", "can_reorder", "can_speculate"]

_FREEDOM_BY_CLASS = {
    Const: Freedom.SPECULATE,
    Undef: Freedom.SPECULATE,
    Deref: Freedom.SPECULATE,
    Tex: Freedom.REORDER,
    Phi: Freedom.REMOVE,
}
READ_ONLY_MODES = frozenset({"uniform", "shader_in", "ubo", "constant", "push_const", "system"})


def is_move(instr: Instr | None) -> TypeGuard[Alu]:
    """Whether it only copies components, as `mov` and `vec4` do."""
    return isinstance(instr, Alu) and ops.alu(instr.op).kind == "move"


def can_remove(instr: Instr) -> bool:
    """Whether an instruction may be deleted once nothing uses its result."""
    require_type("instr", instr, Instr, "an Instr")
    return freedom(instr) >= Freedom.REMOVE


def can_reorder(instr: Instr) -> bool:
    """Whether an instruction's result depends on its sources alone, so that it may move past any other."""
    require_type("instr", instr, Instr, "an Instr")
    return freedom(instr) >= Freedom.REORDER


def can_speculate(instr: Instr) -> bool:
    """Whether an instruction may also run where it would not have, such as ahead of its `if` or loop."""
    require_type("instr", instr, Instr, "an Instr")
    return freedom(instr) >= Freedom.SPECULATE


def freedom(instr: Instr) -> Freedom:
    if isinstance(instr, Alu):
        return ops.alu(instr.op).freedom
    if isinstance(instr, Intrinsic):
        return _intrinsic_freedom(instr)
    return _FREEDOM_BY_CLASS.get(type(instr), Freedom.NONE)


def _intrinsic_freedom(instr: Intrinsic) -> Freedom:
    level = ops.intrinsic(instr.op).freedom
    access = flags_index(instr, "access")
    if level is Freedom.NONE or "volatile" in access:
        return Freedom.NONE
    if "reorderable" in access or (instr.op == "load_deref" and _reads_constant_memory(instr)):
        return Freedom.REORDER
    return Freedom.SPECULATE if level is Freedom.REORDER and not instr.srcs else level


def _reads_constant_memory(load: Intrinsic) -> bool:
    deref = load.srcs[0].value.instr if load.srcs else None  # The reducer asks this of invalid shaders too.
    if not isinstance(deref, Deref) or not READ_ONLY_MODES.issuperset(deref.modes):
        return False
    # Demotion changes whether an invocation is a helper.
    return deref.var is None or "HELPER_INVOCATION" not in (deref.var.location or "")
