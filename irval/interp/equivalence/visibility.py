"""Who can see what an instruction does."""

from __future__ import annotations

from irval.interp.addresses import COPIES
from irval.ir import Deref, Instr, Intrinsic, ops
from irval.ir.effects import can_remove

_OF_ONE_INVOCATION = {"scratch", "register", "function_temp", "shader_temp"}
_OUTPUTS = {"output", "shader_out"}


def writes_for_others(instr: Instr, shares_outputs: bool) -> bool:
    """Whether it writes memory that other invocations can reach."""
    return bool(_written(instr) - _OF_ONE_INVOCATION - (set() if shares_outputs else _OUTPUTS))


def is_visible(instr: Instr) -> bool:
    """Whether it does something that outlasts the run."""
    if written := _written(instr):
        return bool(written - _OF_ONE_INVOCATION - {"shared"})
    return isinstance(instr, Intrinsic) and not can_remove(instr) and ops.intrinsic(instr.op).kind is None


def _written(instr: Instr) -> set[str]:
    """The kinds of memory, or the modes of variable, that it may write."""
    if not isinstance(instr, Intrinsic):
        return set()
    record = ops.intrinsic(instr.op)
    if record.kind not in ("store", "atomic") and instr.op not in COPIES:
        return set()
    deref = instr.srcs[0].value.instr
    is_by_deref = record.memory == "deref" or instr.op in COPIES
    return set(deref.modes) if is_by_deref and isinstance(deref, Deref) else {record.memory or "global"}
