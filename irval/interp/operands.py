"""The result and the sources of an intrinsic in a valid shader."""

from __future__ import annotations

from irval.ir import Def, Instr, Intrinsic, Src, ops
from irval.ir.ops.records import Role


def result_of(instr: Instr) -> Def:
    assert instr.dest is not None
    return instr.dest


def source(instr: Intrinsic, role: Role) -> Src:
    """The source of a memory access that has this role, such as `offset`."""
    return instr.srcs[ops.intrinsic(instr.op).roles.index(role)]


def has_source(instr: Intrinsic, role: Role) -> bool:
    return role in ops.intrinsic(instr.op).roles
