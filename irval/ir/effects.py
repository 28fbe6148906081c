"""What a pass may do with an instruction. An operation that we do not know has every effect.

The facts about intrinsics are in `effects.tsv`.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from pathlib import Path

from irval.ir.indices import flag_set
from irval.ir.nodes import Alu, Const, Deref, Instr, Intrinsic, Phi, Shader, Tex, Undef
from irval.ir.signatures import ALU

__all__ = ["Freedom", "can_remove", "can_reorder", "can_speculate", "eager_loads", "freedom", "guarded_loads"]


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
_PLAIN_LOADS = _FLATTENED_LOADS | {"load_ssbo", "load_shared", "load_scratch"}


def can_remove(instr: Instr) -> bool:
    return freedom(instr) >= Freedom.REMOVE


def can_reorder(instr: Instr) -> bool:
    return freedom(instr) >= Freedom.REORDER


def can_speculate(instr: Instr) -> bool:
    return freedom(instr) >= Freedom.SPECULATE


def guarded_loads(shader: Shader) -> set[Instr]:
    """The loads that may have run ahead of their bounds test, so that a result from out of bounds is thrown away.

    Mesa flattens `i < n ? a[i] : 0` where `a` is a uniform or a local array.
    """
    return set(filter(is_flattenable_load, _feeding(shader, lambda alu: alu.op in _DROPPING)))


def eager_loads(shader: Shader) -> set[Instr]:
    """Likewise for any memory: Mesa's GLSL front end computes both sides of `i < n && a[i] > 0`."""
    return set(filter(is_plain_load, _feeding(shader, _joins_tests)))


def _joins_tests(alu: Alu) -> bool:
    makers = (src.value.instr for src in alu.srcs)
    compared = (isinstance(maker, Alu) and ALU[maker.op][0].out.base == "bool" for maker in makers)
    return alu.op in ("iand", "ior") and (alu.dest.bit_size == 1 or any(compared))


def _feeding(shader: Shader, wanted: Callable[[Alu], bool]) -> set[Instr]:
    """The wanted instructions, and the arithmetic and loads that lead to them."""
    instrs = (instr for function in shader.impls for instr in function.instructions())
    pending: list[Instr] = [instr for instr in instrs if isinstance(instr, Alu) and wanted(instr)]
    seen = set(pending)
    while pending:
        for src in pending.pop().srcs:
            feeder = src.value.instr
            if feeder and feeder not in seen and (isinstance(feeder, Alu | Deref) or is_plain_load(feeder)):
                seen.add(feeder)
                pending.append(feeder)
    return seen


def is_plain_load(instr: Instr) -> bool:
    return isinstance(instr, Intrinsic) and instr.op in _PLAIN_LOADS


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
