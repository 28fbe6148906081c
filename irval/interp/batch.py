"""The state of a run, and of the work groups that are running: each invocation is one lane of every array."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import Factory, define, frozen

from irval.interp.alu import dtype_of
from irval.interp.faults import Trap
from irval.interp.grid import Grid
from irval.interp.layout import round_up
from irval.interp.program import Program
from irval.interp.regions import AddressSpace, Region, Scope
from irval.ir import Def, If, Instr, Intrinsic, Src
from irval.launch.model import MAX_ARRAY_BYTES, Array, Buffer, Launch


@frozen(eq=False)
class Step:
    """One instruction that has just run, or one `if` that is about to branch. A call is told before it is entered."""

    instr: Instr | If
    invocations: Array
    """The `Invocation.index` of each that ran it."""
    value: Array | None
    """The bits of its result or condition, of shape (components, len(invocations))."""


class Write(NamedTuple):
    region: Region
    positions: Array
    """In the region's data, of the first byte of each number written."""
    itemsize: int
    invocations: Array
    instr: Instr


@define(eq=False, kw_only=True)
class Run:
    program: Program
    launch: Launch
    grid: Grid
    buffers: dict[Buffer, Region]
    addresses: AddressSpace
    inputs: dict[str, Array]
    uniforms: dict[str, Array]
    max_steps: int
    robust: bool
    undefined: int
    """The byte that fills whatever has no defined value."""
    listener: Callable[[Step], object] | None
    writes: list[Write] | None
    """Filled in, unless it is None."""
    regions: dict[Hashable, Region] = Factory(dict)


@define(eq=False)
class Frame:
    """One call."""

    arguments: Sequence[Array]
    depth: int = 0
    values: dict[Def, Array] = Factory(dict)
    regions: dict[Hashable, Region] = Factory(dict)
    poison: dict[Def, Array] = Factory(dict)
    """The values that some lane derived from a read out of bounds: see `speculation`."""


class Batch:
    """Values span all lanes. Intrinsics, though, see only the active lanes, through `read` and its like."""

    instr: Instr

    def __init__(self, run: Run, first: int, lanes: int) -> None:
        self.run, self.program, self.grid = run, run.program, run.grid
        self.first, self.lanes = first, lanes
        self._all = np.arange(lanes)
        self.alive: Array = self._all < run.grid.count - first
        """Not halted or terminated."""
        self.discarded: Array | None = None
        self.regions: dict[Hashable, Region] = {}
        self.slots: dict[str, np.dtype[np.generic]] = {}
        """The lowered outputs written so far."""
        self.frame = Frame(())
        self.select(self.alive)

    def select(self, mask: Array) -> None:
        self.mask = mask
        self.count = int(np.count_nonzero(mask))
        self.is_full = self.count == self.lanes
        self._active: Array | None = self._all if self.is_full else None

    @property
    def active(self) -> Array:
        if self._active is None:
            self._active = self.mask.nonzero()[0]
        return self._active

    @property
    def invocations(self) -> Array:
        return self.active + self.first

    def narrow(self, value: Array) -> Array:
        """The active lanes of a value."""
        if value.shape[1] == 1:
            return value.repeat(self.count, axis=1)
        return value if self.is_full else value.take(self.active, axis=1)

    def widen(self, value: Array) -> Array:
        """The inverse of `narrow`."""
        if self.is_full or value.shape[1] == 1:
            return value
        wide = np.zeros((len(value), self.lanes), value.dtype)
        wide[:, self.active] = value
        return wide

    def read(self, src: Src) -> Array:
        return self.narrow(self.frame.values[src.value])

    def integers(self, src: Src) -> Array:
        """The first component, zero-extended."""
        return self.narrow(self.frame.values[src.value][:1].astype(np.int64))[0, :]

    def truth(self, src: Src) -> Array:
        return self.read(src)[0, :].astype(bool)

    def undefined(self, like: Def) -> Array:
        bits = int.from_bytes(bytes([self.run.undefined]) * 8) & (1 << like.bit_size) - 1
        return np.full((like.num_components, 1), bits, dtype_of(like.bit_size))

    def allocate(self, name: str, size: int, scope: Scope) -> Region:
        rows = {"run": 1, "group": self.lanes // self.grid.group_lanes, "lane": self.lanes}[scope]
        stride = round_up(size or 1, 16)
        if rows * stride > MAX_ARRAY_BYTES:
            raise Trap("limit", f"{name} needs {rows * stride:,} bytes, past the limit of {MAX_ARRAY_BYTES:,}")
        data = np.zeros(rows * stride, np.uint8)
        if self.run.undefined:
            data.fill(self.run.undefined)
        return Region(name, data, size, scope, stride)

    def region(self, name: str, size: int, scope: Scope) -> Region:
        """The memory of this name, which lasts as long as the batch."""
        if name not in self.regions:
            self.regions[name] = self.allocate(name, size, scope)
        return self.regions[name]

    def bound(self, key: str, index: int) -> Region:
        buffer = (self.run.launch.ssbo if key == "ssbo" else self.run.launch.ubo).get(index)
        return self.run.buffers[buffer] if buffer else Region.absent(f"{key}.{index}, which the launch does not bind")


Compute: TypeAlias = Callable[[Batch], "Array | None"]
Handler: TypeAlias = Callable[[Batch, Intrinsic], "Array | None"]
"""It gives its result for the active lanes, or one lane for all: as integers of any size, or as booleans."""


def result_of(instr: Instr) -> Def:
    assert instr.dest is not None
    return instr.dest
