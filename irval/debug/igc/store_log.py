"""Which bytes have been set, in IGC's code, where a variable's place is reused by later calls and iterations."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from irval.debug.hardware.store_log import NEVER_STORED, STORED, Freshness, Marks, StoreLog, mark_elements
from irval.debug.igc.calls import CallGraph
from irval.debug.igc.write_backs import partial_stores
from irval.debug.symbols.program import Program
from irval.device.events import MessageAccess
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job

_STORED_AT = STORED + 1


class IgcStoreLog(StoreLog):
    """A byte's mark is `_STORED_AT` plus the address of the last instruction that stored it."""

    mark_type = np.uint32

    def __init__(self, job: Job, program: Program, calls: CallGraph) -> None:
        super().__init__(job, job.private_buffer)

        self._new_frames = {
            routine.frame_store: np.arange(routine.frame_size)
            for routine in calls.routines[1:]
            if program.scopes_at(routine.start)
        }
        self._partial_stores = {address: np.array(new, np.intp) for address, new in partial_stores(program).items()}
        self._times: dict[int, NDArray[np.int64]] = defaultdict(lambda: np.zeros((job.simd, job.max_threads), np.int64))
        self._clock = 0

    def clear(self) -> None:
        super().clear()
        self._times.clear()

    def is_set(self, buffer: BufferObject, offset: int, size: int, is_fresh: Freshness | None) -> bool:
        if not super().is_set(buffer, offset, size, is_fresh):
            return False
        if is_fresh is None or buffer not in self._marks:
            return True
        marks = set(self._marks[buffer][offset : offset + size].tolist())
        return all(is_fresh(mark - _STORED_AT) for mark in marks if mark >= _STORED_AT)

    def times(self, slot: int, lane: int) -> dict[int, int]:
        return {address: int(times[lane, slot]) for address, times in self._times.items()}

    def _record(self, access: MessageAccess, marks: Marks) -> None:
        address = access.instruction
        if address in self._new_frames:  # A call begins, so what an earlier one left in its frame is not set.
            marks.put(access.offsets[0][:, None] + self._new_frames[address], NEVER_STORED, mode="clip")
            return
        if access.buffer is self._job.private_buffer and access.first_channel is not None:
            self._clock += 1
            lanes = self._times[address][access.first_channel :][: len(access.enabled)]
            lanes[:, access.slots] = np.where(access.enabled[: len(lanes)], self._clock, lanes[:, access.slots])
        if address in self._partial_stores:
            starts = access.offsets[access.enabled]
            marks[starts[:, None] + self._partial_stores[address]] = _STORED_AT + address
        else:
            mark_elements(marks, access, _STORED_AT + address)
