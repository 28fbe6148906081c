"""The commands that move bytes. Each works on boxes, and so serves buffers and images alike."""

from typing import NamedTuple

import numpy as np

from irval.opencl.api.memory import Mapping, MemoryObject
from irval.opencl.api.queue import Queue, Work
from irval.opencl.boxes import Box
from irval.opencl.constants.commands import Command
from irval.opencl.constants.memory import MapFlags
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.status import Status
from irval.opencl.validation import known_flags, require


class Transfer(NamedTuple):
    """What every call that enqueues a transfer is given, apart from what to move."""

    queue: Queue
    command: Command
    waits: int
    wait_list: Address
    event_ret: Address
    blocking: bool = False

    def read(self, source: MemoryObject, box: Box, pointer: Address, host_box: Box) -> None:
        require(pointer)
        source.require_host_access(reads=True)
        self._enqueue(lambda: host_box.write_host(pointer, source.read(box)), source)

    def write(self, target: MemoryObject, box: Box, pointer: Address, host_box: Box) -> None:
        require(pointer)
        target.require_host_access(writes=True)
        self._enqueue(lambda: target.write(box, host_box.read_host(pointer)), target)

    def copy(self, source: MemoryObject, source_box: Box, target: MemoryObject, target_box: Box) -> None:
        def work() -> None:
            unset = 0 if source.unset is None else source_box.of(source.unset)
            target.write(target_box, source.read(source_box), unset)

        require(not np.shares_memory(source_box.of(source.data), target_box.of(target.data)), Status.MEM_COPY_OVERLAP)
        self._enqueue(work, source, target)

    def fill(self, target: MemoryObject, box: Box, pattern: bytes) -> None:
        repeats = box.size // len(pattern)
        self._enqueue(lambda: target.write(box, np.frombuffer(pattern * repeats, np.uint8)), target)

    def map(self, memory: MemoryObject, box: Box, bits: int) -> Address:
        flags = known_flags(MapFlags, bits)
        require(MapFlags.WRITE_INVALIDATE_REGION not in flags or flags == MapFlags.WRITE_INVALIDATE_REGION)
        writes = bool(flags & (MapFlags.WRITE | MapFlags.WRITE_INVALIDATE_REGION))
        memory.require_host_access(reads=MapFlags.READ in flags, writes=writes)
        # With no flags the specification names no restriction, and hosts use the pointer for both.
        mapping = Mapping(memory, box, memory.mapped_at(), is_written=writes or not flags)
        self._enqueue(mapping.open, memory)
        memory.mappings.append(mapping)
        return mapping.pointer

    def unmap(self, memory: MemoryObject, pointer: Address) -> None:
        mappings = [each for each in memory.mappings if each.pointer == pointer]
        require(mappings)

        def work() -> None:
            # The host cannot say which of the mappings at one address it means, so each that writes counts.
            for mapping in mappings:
                mapping.write_back()

        self._enqueue(work, memory)
        memory.mappings.remove(mappings[-1])

    def _enqueue(self, work: Work, *uses: MemoryObject) -> None:
        self.queue.enqueue(
            self.command, work, self.waits, self.wait_list, self.event_ret, uses=uses, blocking=self.blocking
        )


@entry_point
def clEnqueueUnmapMemObject(
    queue: Queue, memory: MemoryObject, pointer: Address, count: int, wait_list: Address, event_ret: Address
) -> None:
    Transfer(queue, Command.UNMAP_MEM_OBJECT, count, wait_list, event_ret).unmap(memory, pointer)
