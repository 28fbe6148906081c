"""Counting a batch's steps, and saying why a run reached its limit."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from irval.interp.batch import Batch
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array
from irval.launch.spinning import SpinWatch, spin_lock_problem, steps_to_watch


class StepLimit:
    """The steps of one batch."""

    def __init__(self, batch: Batch) -> None:
        self.steps = 0
        self._batch = batch
        self._watched = steps_to_watch(0, batch.run.max_steps)
        self._watch: SpinWatch | None = None

    def check(self, waiting: Iterable[Array] = ()) -> Trap | None:
        """The fault, if the limit is passed. `waiting` has masks of the lanes that wait for the active ones."""
        if self.steps <= self._watched.start:
            return None
        run = self._batch.run
        if self._watch is None:
            self._watch = SpinWatch(self._values, needs_proof=self._watched.stop < run.max_steps)
            run.listeners = [*run.listeners, self._watch]
        if self.steps <= self._watched.stop:
            return None
        trap = self._spin_lock(self._watch.spinning, waiting)
        if trap is None and self.steps > run.max_steps:
            problem = f"still running after {run.max_steps:,} steps; if it does end, raise the step limit"
            return Trap(FaultKind.STEP_LIMIT, problem)
        self.finish()
        self._watch, self._watched = None, steps_to_watch(self.steps, run.max_steps)
        return trap

    def finish(self) -> None:
        run = self._batch.run
        run.listeners = [each for each in run.listeners if each is not self._watch]

    def _values(self) -> tuple[bytes, ...]:
        return tuple(value.tobytes() for value in self._batch.activation.values.values())

    def _spin_lock(self, spinning: dict[int, str], waiting: Iterable[Array]) -> Trap | None:
        """The lanes that have left the loop are the first to wait for it, and one of them may hold the lock."""
        batch = self._batch
        spins = np.isin(batch.invocations, list(spinning))
        others = (np.setdiff1d(np.flatnonzero(mask) + batch.first, list(spinning)) for mask in waiting)
        holders = next((lanes for lanes in others if len(lanes)), None)
        if holders is None or not spins.any():
            return None
        beside_a_holder = spins & np.isin(self._subgroups(batch.invocations), self._subgroups(holders))
        lane = int((beside_a_holder if beside_a_holder.any() else spins).argmax())
        memory = spinning[int(batch.invocations[lane])]
        if beside_a_holder.any():
            return Trap(FaultKind.STEP_LIMIT, spin_lock_problem(memory), lane)
        problem = (
            f"a spin lock: this invocation spins on {memory}, while one of another subgroup waits for it to leave the "
            "loop. The interpreter runs all subgroups in step; on `--engine gen` they take turns"
        )
        return Trap(FaultKind.STEP_LIMIT, problem, lane)

    def _subgroups(self, invocations: Array) -> Array:
        grid = self._batch.grid
        group, in_group = np.divmod(invocations, grid.group_lanes)
        numbers: Array = group * grid.subgroups + in_group // grid.subgroup_size
        return numbers
