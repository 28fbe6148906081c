"""A job's memory, as one work item addresses it."""

from attrs import frozen

from irval.backend_gen.binary.dwarf.expressions import SCRATCH_TAG, SHARED_TAG
from irval.debug.igc import local_pointers
from irval.debug.results import DebugError
from irval.debug.values.storage import NOT_SET, Storage, Unavailable
from irval.device.definedness.tracker import Definedness
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job

_ADDRESS_SPACE = 2**64
_TAG_MASK = 0xFF << 56


def tag_of(address: int) -> int:
    """The top byte of an address, in place. It says whether the rest is an offset into local or scratch memory."""
    return address & _TAG_MASK


@frozen(eq=False)
class Memory:
    """Addresses are the GPU's own, or tagged offsets into the local or scratch memory of the thread in `slot`."""

    job: Job
    definedness: Definedness
    slot: int | None

    def resolve(self, address: int, size: int) -> tuple[BufferObject, int]:
        """The buffer object that holds some bytes, and their offset in it. Raises Unavailable if there is none."""
        job, address = self.job, address % _ADDRESS_SPACE
        tag = tag_of(address)
        offset = address - tag
        buffer = job.memory.find(address)
        if buffer is None and local_pointers.is_local_pointer(address):
            tag, offset = SHARED_TAG, address & local_pointers.OFFSET_MASK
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
        self.definedness.define(buffer, offset, len(data))

    def private_base(self) -> int:
        buffer = self.job.private_buffer
        if buffer is None or self.slot is None:
            raise Unavailable("the kernel has no private memory")
        return buffer.address + self.slot * buffer.per_thread


@frozen(eq=False)
class InMemory(Storage):
    """Storage in the job's memory. Bytes that have not been set, or were computed from such, are unavailable."""

    memory: Memory
    address: int

    def read(self, offset: int, size: int) -> bytes:
        buffer, start = self.memory.resolve(self.address + offset, size)
        if not self.memory.definedness.is_defined(buffer, start, size):
            raise Unavailable(NOT_SET)
        return buffer.data[start : start + size].tobytes()

    def write(self, offset: int, data: bytes) -> None:
        self.memory.write(self.address + offset, data)

    def extents(self, offset: int, size: int) -> list[tuple[int, int]]:
        return [((self.address + offset) % _ADDRESS_SPACE, size)]
