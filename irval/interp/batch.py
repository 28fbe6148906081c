"""The state of a run, and of the work groups that are running: each invocation is one lane of every array."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import numpy as np
from attrs import Factory, define

from irval.interp.alu.bits import dtype_of
from irval.interp.descriptors import COMPUTED_BINDINGS
from irval.interp.grid import Grid
from irval.interp.program import Program
from irval.interp.regions import AddressSpace, Region
from irval.ir import Def, Instr, Intrinsic, Src
from irval.ir.layout import round_up
from irval.launch.events import Listener, MemorySpace
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import MAX_ARRAY_BYTES, Array, Buffer, Launch

_ROW_ALIGNMENT = 16


@define(eq=False, kw_only=True)
class Run:
    """What all the batches of one run share."""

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
    listeners: Sequence[Listener]
    copies: int = 1
    """How many launches run side by side, in one batch. Each has its own global memory."""
    opaque_numbers: Array | None = None
    """What opaque operations draw their results from: global memory as it starts, with a row for each copy."""
    largest_alignment: int | None = None
    """If there is one, a promise of more counts only as a promise of that."""
    has_speculated: bool = False
    """Whether a guarded load has gone out of bounds."""
    regions: dict[Hashable, Region] = Factory(dict)
    opaque: set[str] = Factory(set)
    """What the run has used that has no true model."""

    def rest_on(self, guess: str, problem: str) -> None:
        """Note that the results rest on something made up. A launch of the user's own stops with `problem` instead."""
        if not self.launch.is_made_up:
            raise Trap(FaultKind.UNSUPPORTED, problem)
        self.opaque.add(guess)


@define(eq=False)
class Activation:
    """One call of a function, with its SSA values and the memory of its locals."""

    arguments: Sequence[Array]
    depth: int = 0
    values: dict[Def, Array] = Factory(dict)
    regions: dict[Hashable, Region] = Factory(dict)
    poison: dict[Def, Array] = Factory(dict)
    """By component and lane, the read out of bounds that a value derives from: see `speculation`."""


class Batch:
    """Whole work groups that run in step: `lanes` invocations, from the one numbered `first` on.

    An SSA value is an array of shape (components, lanes), or (components, 1) if it is the same in every lane.
    Intrinsics see only the active lanes of a value, through `read`, `integers` and `truth`.
    """

    instr: Instr
    """The instruction that is running."""

    def __init__(self, run: Run, first: int, lanes: int) -> None:
        self.run, self.program, self.grid = run, run.program, run.grid
        self.first, self.lanes = first, lanes
        self._all = np.arange(lanes)
        self._row_starts: dict[tuple[int, int], Array] = {}
        self.alive: Array = self._all < run.grid.count - first
        """Which lanes have neither halted nor been terminated."""
        self.discarded: Array | None = None
        self.strays: Array | None = None
        """While this is set, a lane that would fault is noted here and goes on: in a guarded load, and among copies."""
        self.regions: dict[Hashable, Region] = {}
        self.slots: dict[str, np.dtype[np.generic]] = {}
        """The lowered outputs written so far."""
        self.effects: dict[str, Region] = {}
        """The sources of each opaque side effect so far."""
        self.effect_counts: dict[str, Array] = {}
        """How often each lane has had each kind of opaque side effect."""
        self.activation = Activation(())
        self.select(self.alive)

    def select(self, mask: Array) -> None:
        """Make these lanes the active ones."""
        self.mask = mask
        self.count = int(np.count_nonzero(mask))
        self.is_full = self.count == self.lanes
        self._active: Array | None = self._all if self.is_full else None

    @property
    def active(self) -> Array:
        """The numbers of the active lanes."""
        if self._active is None:
            self._active = self.mask.nonzero()[0]
        return self._active

    @property
    def invocations(self) -> Array:
        return self.active + self.first

    def row_starts(self, lanes_per_row: int, stride: int) -> Array:
        """For each active lane, where its copy of a region starts."""
        if (lanes_per_row, stride) not in self._row_starts:
            self._row_starts[lanes_per_row, stride] = self._all // lanes_per_row * stride
        starts = self._row_starts[lanes_per_row, stride]
        return starts if self.is_full else starts.take(self.active)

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
        return self.narrow(self.activation.values[src.value])

    def integers(self, src: Src) -> Array:
        """The first component, zero-extended."""
        return self.narrow(self.activation.values[src.value][:1].astype(np.int64))[0, :]

    def truth(self, src: Src) -> Array:
        return self.read(src)[0, :].astype(bool)

    def own_rows(self, rows: Array) -> Array:
        """From an array with a row for each invocation of the launch, a row for each lane."""
        return rows.take(self.first + self._all, axis=0, mode="clip")

    def undefined(self, like: Def) -> Array:
        """What stands for an undefined value of the same size as `like`."""
        bits = int.from_bytes(bytes([self.run.undefined]) * 8) % (1 << like.bit_size)
        return np.array([[bits]] * like.num_components, dtype_of(like.bit_size))

    def allocate(self, name: str, size: int, space: MemorySpace) -> Region:
        rows = {"global": self.run.copies, "shared": self.lanes // self.grid.group_lanes, "private": self.lanes}[space]
        stride = round_up(size or 1, _ROW_ALIGNMENT)
        if rows * stride > MAX_ARRAY_BYTES:
            raise Trap(FaultKind.LIMIT, f"{name} needs {rows * stride:,} bytes, past the limit of {MAX_ARRAY_BYTES:,}")
        data = np.zeros(rows * stride, np.uint8)
        if self.run.undefined:
            data.fill(self.run.undefined)
        return Region(name, data, size, space, stride)

    def region(self, name: str, size: int, space: MemorySpace) -> Region:
        """The memory of this name, which lasts as long as the batch."""
        if name not in self.regions:
            self.regions[name] = self.allocate(name, size, space)
        return self.regions[name]

    def bound(self, key: str, index: int) -> Region:
        """The buffer that the launch binds at an index, where `key` is `ssbo` or `ubo`."""
        buffer = (self.run.launch.ssbo if key == "ssbo" else self.run.launch.ubo).get(index)
        return self.run.buffers[buffer] if buffer else Region.absent(f"{key}.{index}, which the launch does not bind")

    def described(self, key: str, index: int) -> Region:
        """Like `bound`, for an index that stands for a descriptor. If it is not bound, it shares a buffer that is."""
        return self.bound(key, index if index in self.run.launch.bindings[key] else index % COMPUTED_BINDINGS)


Compute: TypeAlias = Callable[[Batch], "Array | None"]
"""Runs one instruction, and gives its result for all lanes."""
Handler: TypeAlias = Callable[[Batch, Intrinsic], "Array | None"]
"""Runs an intrinsic. The result, integers of any size or booleans, is for the active lanes, or one lane for all."""
