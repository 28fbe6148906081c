"""What a pass may do with an instruction. An operation that irval does not know has every effect."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

from irval.ir import ops
from irval.ir.indices import flags_index
from irval.ir.nodes import Alu, Const, Deref, Instr, Intrinsic, Phi, Shader, Tex, Undef
from irval.ir.ops.records import Freedom

__all__ = ["can_remove", "can_reorder", "can_speculate"]

_FREEDOM_BY_CLASS = {
    Const: Freedom.SPECULATE,
    Undef: Freedom.SPECULATE,
    Deref: Freedom.SPECULATE,
    Tex: Freedom.REORDER,
    Phi: Freedom.REMOVE,
}
_READ_ONLY_MODES = frozenset({"uniform", "shader_in", "ubo", "constant", "push_const", "system"})
# Mesa moves loads from these out of an `if` when it turns the `if` into a select.
_FLATTENED_MODES = _READ_ONLY_MODES | {"function_temp", "shader_temp"}
# A local array may have been lowered since, to constant data, scratch or a register.
_FLATTENED_MEMORY = frozenset({"ubo", "uniform", "push_constant", "constant", "scratch", "register"})
_PLAIN_MEMORY = _FLATTENED_MEMORY | {"deref", "ssbo", "shared", "global"}
_MASKS = ("iand", "ior")


def can_remove(instr: Instr) -> bool:
    """Whether an instruction may be deleted once nothing uses its result."""
    return freedom(instr) >= Freedom.REMOVE


def can_reorder(instr: Instr) -> bool:
    """Whether an instruction's result depends on its sources alone, so that it may move past any other."""
    return freedom(instr) >= Freedom.REORDER


def can_speculate(instr: Instr) -> bool:
    """Whether an instruction may also run where it would not have, such as ahead of its `if` or loop."""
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
    if not isinstance(deref, Deref) or not _READ_ONLY_MODES.issuperset(deref.modes):
        return False
    # Demotion changes whether an invocation is a helper.
    return deref.var is None or "HELPER_INVOCATION" not in (deref.var.location or "")


def guarded_loads(shader: Shader) -> set[Instr]:
    """The loads that may have run ahead of their bounds test, so that a result from out of bounds is thrown away.

    Mesa flattens `i < n ? a[i] : 0` where `a` is a uniform or a local array. Its GLSL front end computes both sides of
    `i < n && a[i] > 0`, for any memory. It may move a load that it marks `speculatable` anywhere.

    Where such a load would fault, both engines give zeros with poison. That spreads as `passes_poison` says, until
    `drop_of` ends it. The load's fault is raised once poison reaches any other instruction, or a branch.
    """
    flattened = filter(_is_flattenable_load, _feeding(shader, _may_drop_a_source))
    eager = filter(is_plain_load, _feeding(shader, _joins_tests))
    instrs = (instr for function in shader.impls for instr in function.instructions())
    return {*flattened, *eager, *filter(_is_speculatable_load, instrs)}


def passes_poison(instr: Instr) -> bool:
    """Whether an instruction hands the poison of its sources to its result. Any other faults on it."""
    return isinstance(instr, Alu | Deref | Phi) or is_plain_load(instr)


class Drop(Enum):
    """What every component of one source must be, for another to count for nothing."""

    ZERO = auto()
    NOT_ZERO = auto()
    ALL_ONES = auto()


def drop_of(alu: Alu, position: int) -> tuple[int, Drop] | None:
    """Which other source can drop the poison of this one, and when. It does so only if it has none itself."""
    if ops.alu(alu.op).selects_by_boolean and position > 0:
        return 0, Drop.ZERO if position == 1 else Drop.NOT_ZERO
    if alu.op in _MASKS:
        return 1 - position, Drop.ZERO if alu.op == "iand" else Drop.ALL_ONES
    return None


def _is_speculatable_load(instr: Instr) -> bool:
    return isinstance(instr, Intrinsic) and "speculatable" in flags_index(instr, "access") and is_plain_load(instr)


def is_plain_load(instr: Instr) -> bool:
    """Whether this loads from a variable or a buffer, whose bounds are known."""
    if not isinstance(instr, Intrinsic):
        return False
    record = ops.intrinsic(instr.op)
    return record.kind == "load" and record.memory in _PLAIN_MEMORY


def _is_flattenable_load(instr: Instr) -> bool:
    if not isinstance(instr, Intrinsic) or not is_plain_load(instr):
        return False
    memory = ops.intrinsic(instr.op).memory
    if memory != "deref":
        return memory in _FLATTENED_MEMORY
    deref = instr.srcs[0].value.instr
    return isinstance(deref, Deref) and _FLATTENED_MODES.issuperset(deref.modes)


def _may_drop_a_source(alu: Alu) -> bool:
    return alu.op in _MASKS or ops.alu(alu.op).selects_by_boolean


def _joins_tests(alu: Alu) -> bool:
    if alu.op not in _MASKS:
        return False
    return alu.dest.bit_size == 1 or any(_is_test(src.value.instr) for src in alu.srcs)


def _is_test(instr: Instr | None) -> bool:
    signatures = ops.alu(instr.op).signatures if isinstance(instr, Alu) else ()
    return bool(signatures) and signatures[0].out.base == "bool"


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
