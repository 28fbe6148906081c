"""Whether two shaders compute the same on one launch; and if not, which output differs and who wrote it."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from irval.interp.batch import Write
from irval.interp.binding import make_grid
from irval.interp.faults import Fault, Invocation
from irval.interp.program import INPUT_LOADS, Program
from irval.interp.runner import default_subgroup_size, run_program
from irval.ir import Alu, Def, Instr, Intrinsic, Phi, Shader, Tex
from irval.ir.signatures import ALU
from irval.launch.model import Array, Launch, LaunchError

_OTHER_UNDEFINED = (0x01, 0xA4, 0xFF)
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
        value = self.value
        text = f"{value:#0{2 + 2 * value.itemsize}x} ({value})" if value.dtype.kind in "iu" else str(value)
        if value.dtype == np.uint32 and 1e-9 < abs(number := value.view(np.float32)) < 1e12:
            text = f"{value:#010x} ({value}, or {number!s} as a float)"
        if self.invocation is None:
            return f"{text}, never written"
        return f"{text}, from {self.invocation}{f' at line {self.line}' * bool(self.line)}"


@frozen
class Difference:
    """Either one element of one result, or else the `fault` that only the second shader meets."""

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
    """Run both. A `Fault` of `before` is raised: this launch then shows nothing about `after`. So is one of kind
    `unsupported` if inputs, outputs or uniforms are variables in one shader and lowered in the other.

    Results must have the same bits, but for three things. Any NaN equals another. Floats may differ by `tolerance`,
    both relative and absolute. And whatever `before` computes from an undefined value may be anything.
    """
    size = subgroup_size or default_subgroup_size(before)
    programs = Program(before), Program(after)
    # A pass may well lengthen a shader that was just within the limit.
    limits = max_steps, 10 * max_steps

    def run(side: int, undefined: int = 0, writes: list[Write] | None = None) -> dict[str, Array]:
        return run_program(programs[side], launch, size, limits[side], robust, undefined=undefined, writes=writes)

    _require_same_forms(*programs)
    old = run(0)
    try:
        new = run(1)
    except (Fault, LaunchError) as fault:
        return Difference(fault=fault)
    for name in old.keys() ^ new.keys():
        absent = np.zeros_like(old[name] if name in old else new[name])
        old.setdefault(name, absent), new.setdefault(name, absent)
    suspects = [name for name in old if old[name].tobytes() != new[name].tobytes()]
    if not suspects:
        return None

    logs: tuple[list[Write], list[Write]] = [], []
    for side, log in enumerate(logs):
        run(side, writes=log)
    variants = [run(0, undefined) for undefined in _OTHER_UNDEFINED]
    grid = make_grid(before, launch, size)
    for name in suspects:
        if old[name].shape != new[name].shape or old[name].itemsize != new[name].itemsize:
            return Difference(fault=launch.error(name, f"had {_layout(old[name])}, and now has {_layout(new[name])}"))
        differs = _bytes(old[name]) != _bytes(new[name])
        for size_in_bytes, is_float in _float_bytes(name, old[name], logs):
            differs &= ~(is_float & _close(_bytes(old[name]), _bytes(new[name]), size_in_bytes, tolerance))
        elements = differs.reshape(old[name].size, -1).any(axis=1)
        for variant in variants:
            other = variant.get(name, old[name])
            elements &= (_bytes(other) == _bytes(old[name])).reshape(old[name].size, -1).all(axis=1)
        if elements.any():
            at = int(elements.argmax())
            byte = at * old[name].itemsize + int(differs[at * old[name].itemsize :].argmax())
            index = tuple(map(int, np.unravel_index(at, old[name].shape)))
            outcomes = []
            for array, log in zip((old[name], new[name]), logs, strict=True):
                writer, line = _writer(name, index, byte, log)
                outcomes.append(Outcome(array[index], None if writer is None else grid.invocation(writer), line))
            return Difference(name, index, outcomes[0], outcomes[1], int(elements.sum()))
    return None


def _require_same_forms(before: Program, after: Program) -> None:
    old, new = ({*program.operations, *(v.mode for v in program.variables)} for program in (before, after))
    for forms in _FORMS:
        lost, gained = sorted(forms & old - new), sorted(forms & new - old)
        if lost and gained and not {*lost, *gained} <= set(INPUT_LOADS):
            problem = f"one shader uses {lost[0]} where the other uses {gained[0]}, so no launch means the same to both"
            raise Fault("unsupported", problem, before.shader, None, None)


def _layout(array: Array) -> str:
    return f"{array.dtype} of shape {array.shape}"


def _bytes(array: Array) -> Array:
    return np.frombuffer(array.tobytes(), np.uint8)


def _writer(name: str, index: tuple[int, ...], byte: int, log: list[Write]) -> tuple[int | None, int]:
    """The last invocation to write a byte, and the line. An output's row is its invocation."""
    for write in reversed(log):
        if name.startswith("out:") and write.region.name == name.partition(".")[0] and index[0] in write.invocations:
            return index[0], write.instr.line
        if write.region.name == name and write.region.scope == "run":
            hits = write.invocations[(write.positions <= byte) & (byte < write.positions + write.itemsize)]
            if hits.size:
                return int(hits[-1]), write.instr.line
    return (index[0] if name == "out:discarded" else None), 0


def _float_bytes(name: str, array: Array, logs: tuple[list[Write], list[Write]]) -> list[tuple[int, Array]]:
    """For each size of float, which bytes of a result hold one: by its type, or by what either shader stored."""
    if array.dtype.kind == "f":
        return [(array.itemsize, np.ones(array.nbytes, bool))]
    found = []
    for log in logs:
        writes = [write for write in log if write.region.name == name and write.region.scope == "run"]
        stores_float = {instr: _stores_float(instr) for instr in {write.instr for write in writes}}
        sizes = np.zeros(array.nbytes, np.uint8)
        for write in writes:
            sizes[write.positions[..., None] + np.arange(write.itemsize)] = write.itemsize * stores_float[write.instr]
        found += [(size, sizes == size) for size in (2, 4, 8) if size in sizes]
    return found


def _close(old: Array, new: Array, size: int, tolerance: float) -> Array:
    """For each byte, whether the floats that it is part of count as the same."""
    a, b = (np.pad(raw, (0, -raw.size % size)).view(f"f{size}") for raw in (old, new))
    with np.errstate(all="ignore"):
        same = (a != a) & (b != b) | (tolerance > 0) & np.isclose(a, b, tolerance, tolerance)
    return np.repeat(same, size)[: old.size]


def _stores_float(store: Instr) -> bool:
    """Whether a float operation feeds the stored value, through moves, selects and phis."""
    if not isinstance(store, Intrinsic) or "atomic" in store.op:
        return isinstance(store, Intrinsic) and str(store.indices.get("atomic_op")).startswith("f")
    pending: list[Def] = [src.value for src in store.srcs[store.op == "store_deref" :][:1]]
    seen = set(pending)
    while pending:
        instr = pending.pop().instr
        if isinstance(instr, Tex) or (isinstance(instr, Alu) and ALU[instr.op][0].out.base == "float"):
            return True
        if isinstance(instr, Phi) or (
            isinstance(instr, Alu) and ("csel" in instr.op or instr.op[:3] in ("mov", "vec"))
        ):
            sources = {src.value for src in instr.srcs} - seen
            seen |= sources
            pending += sources
    return False
