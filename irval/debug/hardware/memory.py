"""A job's memory as one work item addresses it, and a record of which of its bytes have been set.

Private, scratch and local memory start as whatever was there before. So the stores to them are recorded, and a
variable whose bytes no store has reached says that it is not yet set.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from irval.backend_gen.binary.dwarf.expressions import SCRATCH_TAG, SHARED_TAG
from irval.debug.igc.calls import CallGraph
from irval.debug.igc.locations import SHARED_OFFSET_MASK
from irval.debug.igc.write_backs import partial_stores
from irval.debug.results import DebugError
from irval.debug.symbols.program import Program
from irval.debug.values.storage import NOT_SET, Storage, Unavailable
from irval.device import BufferObject, Job, Listener, MemoryAccess

_SHARED_POINTER = 0x1000_0000  # What Intel's kernels add to an offset to make a __local pointer.
_BY_DEBUGGER = 1

# Whether what the instruction at this address stored is still the variable's value.
Freshness = Callable[[int], bool]


class StoreLog(Listener):
    """For each byte, 0 if it was never stored, or else 2 plus the address of the last instruction that stored it.

    For OpenCL C it also keeps when each lane last made each store to private memory.
    """

    reads = False

    def __init__(self, job: Job, program: Program, calls: CallGraph) -> None:
        self._job = job
        self._own = job.scratch_buffer if program.is_nir else job.private_buffer
        self._keeps_addresses = not program.is_nir
        self._new_frames = {
            routine.frame_store: np.arange(routine.frame_size)
            for routine in calls.routines[1:]
            if program.scopes_at(routine.start)
        }
        self._partial_stores = {address: np.array(new, np.intp) for address, new in partial_stores(program).items()}
        self._stores: dict[BufferObject, NDArray[np.uint32 | np.uint8]] = {}
        self._times: dict[int, NDArray[np.int64]] = defaultdict(lambda: np.zeros((job.simd, job.max_threads), np.int64))
        self._clock = 0

    def clear(self) -> None:
        """A new batch of work groups takes over the same memory."""
        buffers = self._own, self._job.shared_buffer
        dtype = np.uint32 if self._keeps_addresses else np.uint8
        self._stores = {buffer: np.zeros(buffer.size + 8, dtype) for buffer in buffers if buffer}
        self._times.clear()

    def on_access(self, access: MemoryAccess) -> None:
        stores = self._stores.get(access.buffer) if access.writes else None
        if stores is None:
            return
        address = access.ip - self._job.kernel_start
        if (frame := self._new_frames.get(address)) is not None:
            stores.put(access.offsets[0][:, None] + frame, 0, mode="clip")
            return
        offsets = access.offsets[access.enabled]
        if self._keeps_addresses and access.buffer is self._own and access.first_channel is not None:
            self._clock += 1
            lanes = self._times[address][access.first_channel :][: len(access.enabled)]
            lanes[:, access.slots] = np.where(access.enabled[: len(lanes)], self._clock, lanes[:, access.slots])
        if (new := self._partial_stores.get(address)) is not None:
            stores[offsets[:, None] + new] = address + 2
            return
        # Rows of `size` entries that start at every byte, so that one assignment marks whole elements.
        row = np.dtype((np.void, access.size * stores.itemsize))
        rows = np.ndarray((len(stores) - access.size + 1,), row, stores.data, strides=stores.strides)
        mark = np.full(access.size, address + 2 if self._keeps_addresses else _BY_DEBUGGER, stores.dtype)
        rows[offsets] = mark.view(row)[0]

    def is_set(self, buffer: BufferObject, offset: int, size: int, is_fresh: Freshness | None) -> bool:
        if buffer not in self._stores:
            return True
        marks = set(self._stores[buffer][offset : offset + size].tolist()) - {_BY_DEBUGGER}
        return 0 not in marks and (is_fresh is None or all(is_fresh(mark - 2) for mark in marks))

    def times(self, slot: int, lane: int) -> dict[int, int]:
        """By the address of each store to private memory, when the lane last made it; 0 if it never did."""
        return {address: int(times[lane, slot]) for address, times in self._times.items()}

    def mark(self, buffer: BufferObject, offset: int, size: int) -> None:
        if buffer in self._stores:
            self._stores[buffer][offset : offset + size] = _BY_DEBUGGER


@frozen(eq=False)
class Memory:
    """Addresses are the GPU's own, or tagged offsets into the local or scratch memory of the thread in `slot`."""

    job: Job
    log: StoreLog
    slot: int | None

    def resolve(self, address: int, size: int) -> tuple[BufferObject, int]:
        """Raises Unavailable unless the bytes lie in one buffer object."""
        job, address = self.job, address % 2**64
        tag, offset = address >> 56 << 56, address % 2**56
        buffer = job.memory.find(address)
        if buffer is None and address & ~SHARED_OFFSET_MASK == _SHARED_POINTER:
            tag, offset = SHARED_TAG, address & SHARED_OFFSET_MASK
        start, limit = 0, 0
        if buffer is not None:
            offset, limit = address - buffer.address, buffer.size
        elif tag == SHARED_TAG and self.slot is not None and (buffer := job.shared_buffer):
            start, limit = job.shared_start(self.slot), job.shared_bytes
        elif tag == SCRATCH_TAG and self.slot is not None and (buffer := job.scratch_buffer):
            start, limit = self.slot * buffer.per_thread, buffer.per_thread
        if buffer is None or size < 0 or offset + size > limit:
            raise Unavailable(f"cannot access memory at {address + max(limit - offset, 0):#x}")
        return buffer, start + offset

    def read(self, address: int, size: int) -> bytes:
        """The bytes as they are, set or not."""
        buffer, offset = self.resolve(address, size)
        return buffer.data[offset : offset + size].tobytes()

    def write(self, address: int, data: bytes) -> None:
        buffer, offset = self.resolve(address, len(data))
        job = self.job
        data_buffers = (*job.buffers.values(), job.private_buffer, job.scratch_buffer, job.shared_buffer)
        if buffer not in data_buffers:
            raise DebugError(f"Address {address:#x} is in the {buffer.name}, which is not the kernel's data.")
        buffer.write(offset, data)
        self.log.mark(buffer, offset, len(data))

    def store_times(self, lane: int) -> dict[int, int]:
        return {} if self.slot is None else self.log.times(self.slot, lane)

    def private_base(self) -> int:
        buffer = self.job.private_buffer
        if buffer is None or self.slot is None:
            raise Unavailable("the kernel has no private memory")
        return buffer.address + self.slot * buffer.per_thread


@frozen(eq=False)
class InMemory(Storage):
    memory: Memory
    address: int
    is_fresh: Freshness | None = None

    def read(self, offset: int, size: int) -> bytes:
        buffer, start = self.memory.resolve(self.address + offset, size)
        if not self.memory.log.is_set(buffer, start, size, self.is_fresh):
            raise Unavailable(NOT_SET)
        return buffer.data[start : start + size].tobytes()

    def write(self, offset: int, data: bytes) -> None:
        self.memory.write(self.address + offset, data)

    def extents(self, offset: int, size: int) -> list[tuple[int, int]]:
        return [((self.address + offset) % 2**64, size)]
