"""The shadows of a run's results."""

from __future__ import annotations

import numpy as np

from irval.interp.batch import Batch
from irval.interp.definedness.memory import ShadowMemory
from irval.interp.runner import batch_outputs
from irval.launch.model import Array


class OutputMasks:
    def __init__(self, memory: ShadowMemory) -> None:
        self._memory = memory
        self._batch: Batch | None = None
        self._outputs: dict[str, Array] = {}

    def begin(self, batch: Batch) -> None:
        """The batch before this one has ended."""
        if self._batch:
            self._gather(self._batch)
        self._batch = batch

    def finish(self) -> dict[str, Array]:
        if self._batch is None:
            return {}
        self._gather(self._batch)
        run = self._batch.run
        shadows = {buffer: self._memory.begin(run.buffers[buffer], is_defined=True) for buffer in run.launch.buffers}
        return {buffer.name: buffer.from_bytes(shadow) for buffer, shadow in shadows.items()} | self._outputs

    def _gather(self, batch: Batch) -> None:
        """The batch's outputs are read just as the run reads them, while each region holds its shadow."""
        for variable in batch.program.variables:
            if variable.mode == "shader_out":
                self._memory.declare(batch, variable)
        own = {region: region.data for region in (*batch.regions.values(), *batch.effects.values())}
        for region in own:
            region.data = self._memory.begin(region, is_defined=True).copy()
        masks = batch_outputs(batch)
        for region, data in own.items():
            region.data = data
        for name, rows in masks.items():
            key = f"out:{name}"
            if key not in self._outputs:
                self._outputs[key] = np.zeros((batch.grid.count, *rows.shape[1:]), rows.dtype)
            if name != "discarded":  # A discard on an undefined value is a branch.
                part = self._outputs[key][batch.first :][: len(rows)]
                part[:] = rows[: len(part)]
