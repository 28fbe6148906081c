"""A record of which bytes of the work items' own memory have been set.

Private, scratch and local memory start as whatever was there before. So the stores to them are recorded, and a
variable whose bytes no store has reached says that it is not yet set.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from irval.device.events import MessageAccess
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job
from irval.launch.events import Listener, MemoryAccess

Freshness = Callable[[int], bool]
"""Whether what the instruction at an address stored is still a variable's value."""

Marks = NDArray[np.uint8 | np.uint32]

NEVER_STORED = 0
STORED = 1
_SPARE_MARKS = 8  # So that even an empty buffer has room for the widest element.


class StoreLog(Listener):
    """Keeps a mark for each byte of local memory, and of `variables`, the buffer that holds the kernel's variables."""

    reads = False
    mark_type: type[np.uint8 | np.uint32] = np.uint8

    def __init__(self, job: Job, variables: BufferObject | None) -> None:
        self._job = job
        self._variables = variables
        self._marks: dict[BufferObject, Marks] = {}

    def clear(self) -> None:
        """A new batch of work groups takes over the same memory."""
        buffers = self._variables, self._job.shared_buffer
        self._marks = {buffer: np.zeros(buffer.size + _SPARE_MARKS, self.mark_type) for buffer in buffers if buffer}

    def on_access(self, access: MemoryAccess) -> None:
        assert isinstance(access, MessageAccess)
        if access.writes and access.buffer in self._marks:
            self._record(access, self._marks[access.buffer])

    def is_set(self, buffer: BufferObject, offset: int, size: int, is_fresh: Freshness | None) -> bool:
        return buffer not in self._marks or NEVER_STORED not in self._marks[buffer][offset : offset + size]

    def times(self, slot: int, lane: int) -> dict[int, int]:
        """By the address of each store to private memory, when a lane last made it. Only IGC's kernels make any."""
        return {}

    def mark(self, buffer: BufferObject, offset: int, size: int) -> None:
        """Record a change that the debugger has made."""
        if buffer in self._marks:
            self._marks[buffer][offset : offset + size] = STORED

    def _record(self, access: MessageAccess, marks: Marks) -> None:
        mark_elements(marks, access, STORED)


def mark_elements(marks: Marks, access: MemoryAccess, mark: int) -> None:
    """Give `mark` to every byte that a store writes."""
    # Overlapping rows, one starting at every byte, so that a single assignment marks whole elements.
    row = np.dtype((np.void, access.size * marks.itemsize))
    rows = np.ndarray((len(marks) - access.size + 1,), row, marks.data, strides=marks.strides)
    rows[access.offsets[access.enabled]] = np.full(access.size, mark, marks.dtype).view(row)[0]
