"""Running one shader for a comparison: on one launch, or on many copies of it side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from attrs import Factory, asdict, define, evolve, frozen

from irval.interp import binding
from irval.interp.batch import Batch, Run
from irval.interp.copies import Copies
from irval.interp.equivalence.tracking import Tracker
from irval.interp.executor import Executor
from irval.interp.grid import Grid
from irval.interp.program import Program
from irval.interp.runner import argument_uniforms, run_batches, run_program
from irval.ir import Block, Def, Function, Loop
from irval.ir.layout import round_up
from irval.launch.events import Listener
from irval.launch.invocations import Invocation
from irval.launch.model import Array

DISCARDED = "out:discarded"
_ROW_ALIGNMENT = 16
RARE_TRIPS = 40
_MOST = 0.9
_KEPT_TRIPS = 64


@frozen(kw_only=True)
class Conditions:
    """How to run a shader, apart from its inputs."""

    subgroup_size: int
    max_steps: int
    filler: int
    """The byte that stands for whatever is undefined."""
    robust: bool = False
    largest_alignment: int | None = None
    rare_trips: int = RARE_TRIPS
    """After so many, a loop goes on only while most copies are in it. Others drew a bound that is far too large."""


@define(eq=False)
class Execution:
    """What one run left behind."""

    failed: Array
    """Which copies faulted or ran too long. A run of a single launch raises its fault instead."""
    results: dict[str, Array] = Factory(dict)
    """As `run` gives them, or their shadows if the run was tracked. Each array holds one copy after another."""
    reached: dict[Block, Array] = Factory(dict)
    """Which copies ran each block."""
    values: list[dict[Def, Array]] = Factory(list)
    """The SSA values at the end, and then as they were before each of the first trips of the loops."""
    steps: int = 0
    """How many instructions ran, each for any number of lanes."""
    is_cut_short: bool = False
    """Whether some copies were still running at the step limit."""
    has_speculated: bool = False
    """Whether a guarded load went out of bounds."""
    opaque: frozenset[str] = frozenset()
    invocations: int = 0
    """Of one copy."""


def execute(
    program: Program,
    copies: Copies,
    conditions: Conditions,
    *,
    tracker: Tracker | None = None,
    listeners: Sequence[Listener] = (),
) -> Execution:
    """Run a shader. Of several copies, those that go out of bounds or loop too long fail alone."""
    listeners = [*listeners, tracker] if tracker else listeners
    driver = _Driver(copies, conditions, tracker, listeners)
    # With copies the driver keeps the step limit, and lets those that are done with their loops finish.
    max_steps = conditions.max_steps * (1 if copies.count == 1 else 4)
    results = run_program(
        program,
        copies.launch,
        conditions.subgroup_size,
        max_steps,
        conditions.robust,
        listeners=listeners,
        undefined=conditions.filler,
        driver=driver.drive,
    )
    execution = driver.execution
    execution.results, execution.opaque = dict(results), frozenset(results.opaque)
    return execution


def by_copy(flags: Array, count: int) -> Array:
    """For each copy, whether any of its flags is set."""
    return np.asarray(flags.reshape(count, -1).any(axis=1))


@frozen
class _CopiedGrid(Grid):
    """One grid after another. `count` is that of all copies, and an invocation has only its index among those."""

    def invocation(self, index: int) -> Invocation:
        return Invocation(index)


class _Driver(Executor):
    def __init__(
        self, copies: Copies, conditions: Conditions, tracker: Tracker | None, listeners: Sequence[Listener]
    ) -> None:
        super().__init__(listeners)
        self._copies, self._conditions, self._tracker = copies, conditions, tracker
        self.execution = Execution(np.zeros(copies.count, bool))
        self._visits: Counter[Block] = Counter()
        self._steps_left = conditions.max_steps

    def drive(self, state: Run, entry: Function, arguments: list[Array]) -> dict[str, Array]:
        count = self._copies.count
        state.largest_alignment = self._conditions.largest_alignment
        self.execution.invocations = state.grid.count
        if count > 1:
            _spread(state, self._copies)
            arguments = _spread_arguments(state, self._copies, arguments)
        outputs = run_batches(state, entry, arguments, self)
        self.execution.has_speculated = state.has_speculated
        for buffer in state.launch.buffers:
            region = state.buffers[buffer]
            if self._tracker:
                region.data = self._tracker.memory.of(region, "global")
            if count > 1:
                rows = np.ascontiguousarray(region.rows(np.uint8)[:, : region.size])
                outputs[buffer.name] = rows.view(buffer.array.dtype).reshape(count, *buffer.array.shape)
        return outputs

    def execute(self, batch: Batch, entry: Function, arguments: Sequence[Array]) -> None:
        count, execution = self._copies.count, self.execution
        self._lanes: dict[Block, Array] = {}
        if count > 1:
            batch.strays = np.zeros(batch.lanes, bool)
        if self._tracker:
            self._tracker.begin(batch)
        super().execute(batch, entry, arguments)
        if count > 1:
            execution.values.insert(0, batch.activation.values)
        execution.steps = sum(visits * _size(block) for block, visits in self._visits.items())
        execution.reached |= {block: by_copy(lanes, count) for block, lanes in self._lanes.items()}
        if batch.strays is not None:
            execution.failed = by_copy(batch.strays, count)
        if self._tracker:
            for region in batch.regions.values():
                region.data = self._tracker.memory.of(region, region.space)

    def enter(self, batch: Batch, block: Block) -> bool:
        self._visits[block] += 1
        if batch.strays is not None and self._visits[block] > 1:
            if self._is_too_long(batch, block):
                batch.strays |= batch.mask
                batch.alive = batch.alive & ~batch.mask
                return False
            if _starts_loop(block) and len(self.execution.values) < _KEPT_TRIPS:
                self.execution.values.append(dict(batch.activation.values))
        self._lanes[block] = self._lanes[block] | batch.mask if block in self._lanes else batch.mask
        if self._tracker:
            self._tracker.enter(block)
        return True

    def _is_too_long(self, batch: Batch, block: Block) -> bool:
        self._steps_left -= _size(block)
        if self._steps_left < 0:
            self.execution.is_cut_short = True
            self._steps_left = self._conditions.max_steps // 8
            return True
        is_late = self._visits[block] > self._conditions.rare_trips
        return is_late and _starts_loop(block) and batch.count < _MOST * int(np.count_nonzero(batch.alive))


def _size(block: Block) -> int:
    return 1 + sum(1 for _ in block)


def _starts_loop(block: Block) -> bool:
    return isinstance(block.parent, Loop) and block.parent.body[0] is block


def _spread(state: Run, copies: Copies) -> None:
    """Turn a run of the first copy into one of all."""
    count, grid = copies.count, state.grid
    if grid.count < grid.group_lanes:  # Too few vertices or fragments to fill a subgroup.
        grid = evolve(grid, size=(grid.count, 1, 1))
    state.grid = _CopiedGrid(**asdict(evolve(grid, count=count * grid.count), recurse=False))
    state.copies = count
    for buffer, region in state.buffers.items():
        region.stride = round_up(region.size or 1, _ROW_ALIGNMENT)
        rows = np.zeros((count, region.stride), np.uint8)
        own = copies.buffers.get(buffer)
        content = region.data[: region.size] if own is None else np.ascontiguousarray(own).reshape(count, -1)
        rows[:, : region.size] = content.view(np.uint8)
        region.data = rows.ravel()
        if region.repeats and own is not None:
            state.opaque_numbers = content.view(np.uint8)
    inputs = {
        name: np.broadcast_to(copies.inputs.get(name, rows), (count, *rows.shape)).reshape(
            count * len(rows), *rows.shape[1:]
        )
        for name, rows in state.launch.inputs.items()
    }
    state.launch = evolve(state.launch, inputs=inputs)
    state.inputs = binding.bind_inputs(state.program, state.launch, state.grid.count)
    state.uniforms = {name: copies.uniforms.get(name, array) for name, array in state.uniforms.items()}


def _spread_arguments(state: Run, copies: Copies, arguments: list[Array]) -> list[Array]:
    """Give each lane the kernel's arguments of its own copy."""
    rows = [copies.scalars.get(position, each.T.repeat(copies.count, 0)) for position, each in enumerate(arguments)]
    for name, numbers in argument_uniforms(state.program, rows).items():
        state.uniforms[name] = numbers.reshape(copies.count, *state.program.uniforms[name].shape)
    lanes = state.grid.count // copies.count
    return [rows[at].T.repeat(lanes, 1) if at in copies.scalars else each for at, each in enumerate(arguments)]
