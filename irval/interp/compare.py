"""Whether two shaders compute the same on one launch; and if not, which output differs and who wrote it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import frozen

from irval.interp.binding import check_fit, make_grid
from irval.interp.faults import unsupported
from irval.interp.grid import Grid
from irval.interp.io_slots import INPUT_LOADS
from irval.interp.operands import has_source, source
from irval.interp.program import Program
from irval.interp.runner import default_subgroup_size, run_program
from irval.ir import Alu, Intrinsic, Phi, Shader, Tex, ops
from irval.ir.indices import name_index
from irval.launch.events import Listener, MemoryAccess
from irval.launch.faults import Fault
from irval.launch.invocations import Invocation
from irval.launch.model import Array, Launch, LaunchError

_OTHER_UNDEFINED = (0x01, 0xA4, 0xFF)
"""Bytes to fill undefined values with. A result that changes with them is undefined itself."""
_STEP_ALLOWANCE = 10
"""How many times more steps the second shader gets. A pass may lengthen a shader that was just within the limit."""
_FLOAT_SIZES = (2, 4, 8)
_LEAST_LIKELY_FLOAT, _GREATEST_LIKELY_FLOAT = 1e-9, 1e12
# Ways to reach the same data: a mode of variable, or an intrinsic. A launch gives the data apart for each.
_FORMS = (
    {"shader_in", *INPUT_LOADS},
    {"shader_out", "store_output"},
    {"uniform", "ubo", "push_const", "load_uniform", "load_ubo", "load_ubo_vec4", "load_push_constant"},
)


@frozen
class Outcome:
    """What one shader left in one place. `line` is 0 if it never wrote there, or did so in code built in memory."""

    value: np.generic
    invocation: Invocation | None
    line: int

    def __str__(self) -> str:
        text = _describe(self.value)
        if self.invocation is None:
            return f"{text}, never written"
        place = f" at line {self.line}" if self.line else ""
        return f"{text}, from {self.invocation}{place}"


def _describe(value: np.generic) -> str:
    """An integer comes in hex and in decimal, and as a float too if its bits look like one."""
    if value.dtype.kind not in "iu":
        return str(value)
    bits = f"{value:#0{2 + 2 * value.itemsize}x}"
    if value.dtype == np.uint32:
        number = value.view(np.float32)
        if _LEAST_LIKELY_FLOAT < abs(number) < _GREATEST_LIKELY_FLOAT:
            return f"{bits} ({value}, or {number!s} as a float)"
    return f"{bits} ({value})"


@frozen
class Difference:
    """How two shaders differ: in one element of one result, or by a `fault` that only the second meets."""

    name: str = ""
    index: tuple[int, ...] = ()
    before: Outcome | None = None
    after: Outcome | None = None
    count: int = 0
    """How many elements of that result differ."""
    fault: Fault | LaunchError | None = None

    @property
    def invocation(self) -> Invocation | None:
        if self.before and self.after:
            return self.before.invocation or self.after.invocation
        return self.fault.invocation if isinstance(self.fault, Fault) else None

    def __str__(self) -> str:
        if self.fault:
            return f"only the second shader fails: {self.fault}"
        others = f" (and {self.count - 1} more)" if self.count > 1 else ""
        return f"{self.name}{list(self.index)} differs{others}\n  before: {self.before}\n  after:  {self.after}"


class _WriteLog(Listener):
    """Every write of one run, in order."""

    reads = False

    def __init__(self) -> None:
        self.writes: list[MemoryAccess] = []

    def on_access(self, access: MemoryAccess) -> None:
        self.writes.append(access)

    def to_buffer(self, name: str) -> list[MemoryAccess]:
        return [write for write in self.writes if write.buffer.name == name and write.space == "global"]


def first_difference(
    before: Shader,
    after: Shader,
    launch: Launch,
    *,
    tolerance: float = 0.0,
    subgroup_size: int | None = None,
    max_steps: int = 50_000,
    robust: bool = False,
) -> Difference | None:
    """Run two shaders on one launch, and give the first difference in their results, or None if there is none.

    Results must have the same bits, but for three things. Any NaN equals another. Floats may differ by `tolerance`,
    both relative and absolute. And whatever `before` computes from an undefined value may be anything.

    A `Fault` of `before` is raised, since the launch then shows nothing about `after`. So is one of kind `unsupported`
    if inputs, outputs or uniforms are variables in one shader and lowered in the other.
    """
    size = subgroup_size or default_subgroup_size(before)
    old_program, new_program = Program(before), Program(after)
    run_old = partial(run_program, old_program, launch, size, max_steps, robust)
    run_new = partial(run_program, new_program, launch, size, _STEP_ALLOWANCE * max_steps, robust)

    _require_same_forms(old_program, new_program)
    check_fit(old_program, launch)  # A pass may leave `after` with no use for some of the launch.
    old = run_old()
    try:
        new = run_new()
    except (Fault, LaunchError) as fault:
        return Difference(fault=fault)
    # An output that only one shader writes is zero in the other.
    for name in old.keys() - new.keys():
        new[name] = np.zeros_like(old[name])
    for name in new.keys() - old.keys():
        old[name] = np.zeros_like(new[name])
    suspects = [name for name in old if old[name].tobytes() != new[name].tobytes()]
    if not suspects:
        return None

    old_log, new_log = _WriteLog(), _WriteLog()
    run_old(listeners=[old_log])
    run_new(listeners=[new_log])
    variants = [run_old(undefined=byte) for byte in _OTHER_UNDEFINED]
    grid = make_grid(before, launch, size)
    for name in suspects:
        was, now = old[name], new[name]
        if was.shape != now.shape or was.itemsize != now.itemsize:
            problem = f"had {was.dtype} of shape {was.shape}, and now has {now.dtype} of shape {now.shape}"
            return Difference(fault=launch.error(name, problem))
        differs = _bytes(was) != _bytes(now)
        for float_size, is_float in _float_bytes(name, was, (old_log, new_log)):
            differs &= ~(is_float & _close(_bytes(was), _bytes(now), float_size, tolerance))
        by_element = differs.reshape(was.size, -1)
        elements = by_element.any(axis=1)
        for variant in variants:
            is_defined = _bytes(variant.get(name, was)) == _bytes(was)
            elements &= is_defined.reshape(was.size, -1).all(axis=1)
        if elements.any():
            element = int(elements.argmax())
            byte = element * was.itemsize + int(by_element[element].argmax())
            index = tuple(map(int, np.unravel_index(element, was.shape)))
            old_outcome = Outcome(was[index], *_writer(name, index, byte, old_log, grid))
            new_outcome = Outcome(now[index], *_writer(name, index, byte, new_log, grid))
            return Difference(name, index, old_outcome, new_outcome, int(elements.sum()))
    return None


def _require_same_forms(before: Program, after: Program) -> None:
    old, new = _forms_used(before), _forms_used(after)
    for forms in _FORMS:
        lost, gained = sorted(forms & (old - new)), sorted(forms & (new - old))
        if lost and gained and not {*lost, *gained} <= set(INPUT_LOADS):
            problem = f"one shader uses {lost[0]} where the other uses {gained[0]}, so no launch means the same to both"
            raise unsupported(problem, before.shader)


def _forms_used(program: Program) -> set[str]:
    return program.operations | {variable.mode for variable in program.variables}


def _bytes(array: Array) -> Array:
    return np.frombuffer(array.tobytes(), np.uint8)


def _writer(name: str, index: tuple[int, ...], byte: int, log: _WriteLog, grid: Grid) -> tuple[Invocation | None, int]:
    """The last invocation to write a byte of a result, and the line at which it did."""
    if name == "out:discarded":
        return grid.invocation(index[0]), 0
    if name.startswith("out:"):
        variable, row = name.partition(".")[0], index[0]  # An output has a row for each invocation.
        for write in reversed(log.writes):
            if write.buffer.name == variable and row in write.invocations[write.enabled]:
                return grid.invocation(row), _instruction(write).line
    for write in reversed(log.to_buffer(name)):
        covers = write.enabled & (write.offsets <= byte) & (byte < write.offsets + write.size)
        if covers.any():
            return grid.invocation(int(write.invocations[covers][-1])), _instruction(write).line
    return None, 0


def _instruction(write: MemoryAccess) -> Intrinsic:
    assert isinstance(write.instruction, Intrinsic)
    return write.instruction


def _float_bytes(name: str, array: Array, logs: Sequence[_WriteLog]) -> list[tuple[int, Array]]:
    """For each size of float, which bytes of a result hold one: by its type, or by what either shader stored."""
    if array.dtype.kind == "f":
        return [(array.itemsize, np.ones(array.nbytes, bool))]
    found = []
    for log in logs:
        writes = log.to_buffer(name)
        float_stores = set(filter(_stores_float, {_instruction(write) for write in writes}))
        sizes = np.zeros(array.nbytes, np.uint8)  # For each byte, the size of the float that it is part of, or 0.
        for write in writes:
            written = write.offsets[write.enabled][:, None] + np.arange(write.size)
            sizes[written] = write.size if write.instruction in float_stores else 0
        found += [(size, sizes == size) for size in _FLOAT_SIZES if size in sizes]
    return found


def _close(old: Array, new: Array, size: int, tolerance: float) -> Array:
    """For each byte, whether the floats that it is part of count as the same."""
    a, b = (np.pad(raw, (0, -raw.size % size)).view(f"f{size}") for raw in (old, new))
    with np.errstate(all="ignore"):
        same = np.isnan(a) & np.isnan(b)
        if tolerance > 0:
            same |= np.isclose(a, b, tolerance, tolerance)
    return np.repeat(same, size)[: old.size]


def _stores_float(store: Intrinsic) -> bool:
    """Whether a float operation feeds the stored value, through moves, selects and phis."""
    if ops.intrinsic(store.op).kind == "atomic":
        return name_index(store, "atomic_op").startswith("f")
    if not has_source(store, "value"):
        return False
    pending = [source(store, "value").value]
    seen = set(pending)
    while pending:
        instr = pending.pop().instr
        record = ops.alu(instr.op) if isinstance(instr, Alu) else None
        if isinstance(instr, Tex) or (record and record.signature.out.base == "float"):
            return True
        if instr is not None and (isinstance(instr, Phi) or (record and record.kind in ("move", "select"))):
            unseen = {src.value for src in instr.srcs} - seen
            seen |= unseen
            pending += unseen
    return False
