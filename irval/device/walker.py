"""GPGPU_WALKER: deals work groups out to hardware threads, as many at a time as there are thread slots."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from irval.backend_gen.isa.control_register import ROUNDING_SHIFT
from irval.backend_gen.isa.targets import GRF_COUNT
from irval.device.encodings import scratch_sizes
from irval.device.eu import threads as eu
from irval.device.eu.exceptions import BREAKPOINT_ENABLE
from irval.device.eu.program import Program
from irval.device.eu.scheduler import Scheduler
from irval.device.faults import BatchError
from irval.device.shared.gateway import BARRIER_ID_DWORD, barrier_ids
from irval.device.state import Pipeline
from irval.launch.model import Array

# Dwords of r0, a thread's header.
_GROUP_ID_DWORDS = (1, 6, 7)
_SCRATCH_SIZE_DWORD, _BINDING_TABLE_DWORD, _SCRATCH_POINTER_DWORD = 3, 4, 5
_SAMPLER_TABLE_DWORD = _SCRATCH_SIZE_DWORD  # The table's alignment leaves room for the size.
_SLOT_MASK = 0x1FF  # The thread's id, in the low bits of its scratch pointer.


class Walker:
    """One GPGPU_WALKER command, with the interface descriptor and the constant data (CURBE) that it uses."""

    def __init__(
        self, pipeline: Pipeline, command: Mapping[str, int], descriptor: Mapping[str, int], curbe: bytes
    ) -> None:
        self.pipeline = pipeline
        self.program = Program(pipeline)
        self._start = [command[f"start_{axis}"] for axis in "xyz"]
        self._grid = [command[f"groups_{axis}"] - command[f"start_{axis}"] for axis in "xyz"]
        if min(self._grid) < 0:
            raise BatchError("the walker starts past its last work group")
        size = pipeline.threads_per_group
        if command["thread_height_max"] or command["thread_depth_max"]:
            raise BatchError("a work group of several rows of threads is not modelled")
        if command["thread_width_max"] + 1 != size or size > pipeline.max_threads:
            raise BatchError("the walker, the interface descriptor and MEDIA_VFE_STATE disagree about threads")
        self._masks = np.full(size, (1 << pipeline.simd) - 1, np.uint32)
        self._masks[-1] &= command["right_mask"]
        self._masks &= command["bottom_mask"]
        self._constants = _constants(curbe, descriptor, size)

    def batches(self) -> Iterator[Scheduler]:
        """The threads of each batch of work groups, ready to run."""
        total = math.prod(self._grid)
        groups_per_batch = self.pipeline.max_threads // self.pipeline.threads_per_group
        for first in range(0, total, groups_per_batch):
            yield Scheduler(self._dispatch(first, min(groups_per_batch, total - first)), self.program)

    def _dispatch(self, first: int, groups: int) -> eu.Threads:
        pipeline = self.pipeline
        threads = eu.Threads(pipeline, pipeline.earlier_groups + first, groups)
        registers, slots = threads.registers, np.arange(threads.count)
        group, thread = np.divmod(slots, pipeline.threads_per_group)
        ids = np.unravel_index(first + group, self._grid, order="F")
        for dword, start, values in zip(_GROUP_ID_DWORDS, self._start, ids, strict=True):
            registers[dword] = start + values
        registers[BARRIER_ID_DWORD] = barrier_ids(threads, slots)
        registers[_SCRATCH_SIZE_DWORD] = scratch_sizes(pipeline.target).index(pipeline.scratch_size)
        registers[_SAMPLER_TABLE_DWORD] |= pipeline.sampler_table
        registers[_BINDING_TABLE_DWORD] = pipeline.binding_table
        registers[_SCRATCH_POINTER_DWORD] = (pipeline.scratch_base + slots * pipeline.scratch_size) | (
            slots & _SLOT_MASK
        )
        registers[eu.GRF_DWORDS : eu.GRF_DWORDS + len(self._constants)] = self._constants.take(thread, axis=1)
        masks = self._masks[thread]
        for row in (eu.EXECUTION_MASK, eu.DISPATCH_MASK, eu.VECTOR_MASK, eu.CALL_MASK):
            registers[row] = masks
        registers[eu.SLOT] = slots
        registers[eu.CONTROL] = pipeline.rounding_mode << ROUNDING_SHIFT
        registers[eu.EXCEPTION_STATUS] = BREAKPOINT_ENABLE if pipeline.breakpoints_enabled else 0
        return threads


def _constants(curbe: bytes, descriptor: Mapping[str, int], threads: int) -> Array:
    """What follows r0 in each thread of a group, as a column: the cross-thread data, then the thread's own."""
    common = eu.GRF_DWORDS * descriptor["cross_thread_registers"]
    own = eu.GRF_DWORDS * descriptor["per_thread_registers"]
    if 4 * (common + own * threads) > len(curbe) or common + own > eu.GRF_DWORDS * (GRF_COUNT - 1):
        raise BatchError("the interface descriptor reads more constant data than was loaded, or than fits")
    dwords = np.frombuffer(curbe, "<u4", common + own * threads)
    return np.concatenate([dwords[:common, None].repeat(threads, axis=1), dwords[common:].reshape(threads, own).T])
