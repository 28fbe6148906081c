"""Memory under watch, and which lanes of an access read or changed it."""

from typing import NamedTuple

import numpy as np

from irval.debug.hardware.memory import InMemory, Memory
from irval.debug.results import DebugError, Value, WatchedAccess, WorkItem
from irval.debug.values.formatting import describe
from irval.debug.values.storage import Datum, Pieces
from irval.device.events import MessageAccess
from irval.device.memory import BufferObject
from irval.launch.events import AccessKind


class Touch(NamedTuple):
    """One lane's access of a watched value. `old` is None unless the value changed.

    There is no `lane` where a thread made one access for all of its lanes.
    """

    slot: int
    lane: int | None
    old: Value | None
    new: Value


class Watch:
    """A watch on anything but a buffer has an `owner`, and lasts only as long as that work item's group.

    One on private memory also ends when `function` returns.
    """

    def __init__(self, name: str, datum: Datum, memory: Memory, owner: WorkItem | None, function: str | None) -> None:
        if not datum.extents:
            datum.read()  # If it is unavailable, that is the better message.
            raise DebugError(f"`{name}` is not in memory, so it cannot be watched. Use a breakpoint with a condition.")
        self.name = name
        self.extents: list[tuple[BufferObject, int, int]] = []
        for address, size in datum.extents:
            buffer, start = memory.resolve(address, size)
            self.extents.append((buffer, start, size))
        is_global = all(buffer in memory.job.buffers.values() for buffer, _, _ in self.extents)
        self.owner = None if is_global else owner
        self.function = function if any(buffer is memory.job.private_buffer for buffer, _, _ in self.extents) else None
        self.is_private = any(buffer.per_thread for buffer, _, _ in self.extents)
        self._datum = datum
        self.refresh()

    def moved(self, memory: Memory) -> "Watch":
        """The same watch on a buffer of a new launch, where every buffer has the address that it had."""
        pieces = Pieces([(InMemory(memory, address), size) for address, size in self._datum.extents])
        return Watch(self.name, Datum(self._datum.type, pieces), memory, None, None)

    def refresh(self) -> None:
        self.value = describe(self.name, self._datum)
        self.contents = [buffer.data[start : start + size].copy() for buffer, start, size in self.extents]

    def touches(self, access: MessageAccess, watched: WatchedAccess) -> list[Touch]:
        """The lanes whose part in `access` is of the kind that is watched for."""
        lanes, writer = self._lanes(access)
        old = self.value
        if writer:
            self.refresh()
        if watched == "write":
            lanes = [writer] if writer else []
        elif watched == "read" and access.kind is AccessKind.WRITE:
            lanes = []
        return [Touch(*each, old if each == writer and watched != "read" else None, self.value) for each in lanes]

    def _lanes(self, access: MessageAccess) -> tuple[list[tuple[int, int | None]], tuple[int, int | None] | None]:
        """Each slot and lane that reached the value, and the one that changed it, if any did."""
        lanes, writer = set(), None
        first_lane = None if access.is_collective else access.first_channel
        for (buffer, start, size), before in zip(self.extents, self.contents, strict=True):
            if buffer is not access.buffer:
                continue
            offsets = access.offsets.astype(np.int64) - start
            rows, columns = np.nonzero(access.enabled & (offsets > -access.size) & (offsets < size))
            reached = [
                (int(access.slots[column]), None if first_lane is None else first_lane + int(row))
                for row, column in zip(rows, columns, strict=True)
            ]
            lanes.update(reached)
            if reached and access.writes:
                touched = np.clip(offsets[rows, columns][:, None] + np.arange(access.size), 0, size - 1)
                changed = np.flatnonzero((buffer.data[start : start + size][touched] != before[touched]).any(axis=1))
                if len(changed) or describe(self.name, self._datum).text != self.value.text:
                    writer = reached[changed[-1] if len(changed) else -1]
        return sorted(lanes), writer
