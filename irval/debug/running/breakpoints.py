"""A session's breakpoints and watchpoints, and the listener that sees watched memory being written."""

from collections.abc import Iterator

import numpy as np
from attrs import define, evolve, field

from irval.debug.hardware.memory import InMemory, Memory
from irval.debug.messages import format_item
from irval.debug.results import Breakpoint, DebugError, Value, WorkItem
from irval.debug.values import expressions
from irval.debug.values.expressions import Syntax
from irval.debug.values.formatting import describe
from irval.debug.values.storage import Datum
from irval.device.events import MessageAccess
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job
from irval.launch.events import Listener, MemoryAccess
from irval.text import shown_path


class Watch:
    """Memory under watch.

    A watch on anything but a buffer has an `owner`, and lasts only as long as that work item's group. One on private
    memory also ends when `function` returns.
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
        self._datum = datum
        self.refresh()

    def moved(self, memory: Memory) -> "Watch":
        """The same watch on a buffer of a new launch, where every buffer has the address that it had."""
        address, _ = self._datum.extents[0]
        return Watch(self.name, Datum(self._datum.type, InMemory(memory, address)), memory, None, None)

    def refresh(self) -> None:
        self.value = describe(self.name, self._datum)
        self.contents = [buffer.data[start : start + size].copy() for buffer, start, size in self.extents]

    def writer(self, access: MessageAccess) -> tuple[int, int | None] | None:
        """The slot and lane whose part in `access` changed the value, if any did."""
        found = None
        for (buffer, start, size), before in zip(self.extents, self.contents, strict=True):
            if buffer is not access.buffer:
                continue
            offsets = access.offsets.astype(np.int64) - start
            rows, columns = np.nonzero(access.enabled & (offsets > -access.size) & (offsets < size))
            if not len(rows):
                continue
            touched = np.clip(offsets[rows, columns][:, None] + np.arange(access.size), 0, size - 1)
            changed = np.flatnonzero((buffer.data[start : start + size][touched] != before[touched]).any(axis=1))
            if len(changed) or describe(self.name, self._datum).text != self.value.text:
                which = changed[-1] if len(changed) else -1
                lane = None if access.first_channel is None else access.first_channel + int(rows[which])
                found = int(access.slots[columns[which]]), lane
        return found


@define(eq=False)
class Entry:
    """A breakpoint or watchpoint, with its state in one launch.

    `arrivals` are the work items that got there, and `hit_by` those for which the condition held too.
    If it `was_partly_in_force`, a work item may have passed it unseen.
    """

    point: Breakpoint
    condition: Syntax | None = None
    watch: Watch | None = None
    arrivals: set[WorkItem] = field(factory=set)
    hit_by: set[WorkItem] = field(factory=set)
    was_partly_in_force: bool = False

    def reset(self) -> None:
        """For a new launch."""
        self.point = evolve(self.point, hits=0)
        self.arrivals.clear()
        self.hit_by.clear()
        self.was_partly_in_force = False

    def why_never_hit(self, chosen: WorkItem | None) -> str | None:
        """A sentence for the user, or None if it was hit."""
        point = self.point
        if self.watch:
            why = "its condition was never true" if self.arrivals else "the value never changed"
            return None if point.hits else f"Watchpoint {point.number} on {point.location} was never hit: {why}."
        if chosen:
            was_hit, was_reached = chosen in self.hit_by, chosen in self.arrivals
            who, absent = f"for work item {format_item(chosen)}", "it did not get there"
        else:
            was_hit, was_reached = bool(self.hit_by), bool(self.arrivals)
            who, absent = "by any work item", "none got there"
        if was_hit:
            return None
        if was_reached:
            why = f"the condition `{point.condition}` was never true there"
        elif self.was_partly_in_force:
            why = f"{absent} while it was in force; `run` begins again"
        else:
            why = f"{absent}; choose another with `workitem`" if chosen else absent
        place = f"{shown_path(point.file)}:{point.line}" if point.line else point.location
        return f"Breakpoint {point.number} at {place} was never hit {who}: {why}."


@define
class Change:
    """A store, by the instruction at `address`, that changed a watched value."""

    entry: Entry
    slot: int
    lane: int | None
    address: int
    old: Value
    new: Value


@define
class BreakpointTable:
    entries: dict[int, Entry] = field(factory=dict)
    _last_number: int = 0

    def add(self, point: Breakpoint, condition: Syntax | None, watch: Watch | None = None) -> Breakpoint:
        """A breakpoint with number 0 gets the next one."""
        number = point.number or self._last_number + 1
        if number < 0 or number in self.entries:
            raise DebugError(f"Breakpoint number {number} is not free.")
        self._last_number = max(self._last_number, number)
        self.entries[number] = Entry(evolve(point, number=number), condition, watch)
        return self.entries[number].point

    def get(self, number: int) -> Entry:
        if number not in self.entries:
            known = ", ".join(map(str, self.entries)) or "none"
            raise DebugError(f"No breakpoint number {number}. The breakpoints are: {known}.")
        return self.entries[number]

    def delete(self, entry: Entry) -> None:
        self.entries.pop(entry.point.number, None)

    def enabled(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.point.enabled]

    def watches(self) -> list[tuple[Entry, Watch]]:
        return [(entry, entry.watch) for entry in self.entries.values() if entry.watch]

    def addresses(self) -> set[int]:
        return {address for entry in self.enabled() for address in entry.point.addresses}

    def count_hit(self, entry: Entry, item: WorkItem) -> Breakpoint:
        entry.hit_by.add(item)
        entry.point = evolve(entry.point, hits=entry.point.hits + 1)
        if entry.point.temporary:
            self.delete(entry)
        return entry.point

    def never_hit(self, chosen: WorkItem | None) -> Iterator[str]:
        """A sentence for each breakpoint that the run ended without."""
        for entry in self.enabled():
            if sentence := entry.why_never_hit(chosen):
                yield sentence


def parse_condition(text: str | None) -> Syntax | None:
    syntax = expressions.parse(text) if text else None
    if syntax and expressions.assigns(syntax):
        raise DebugError(f"The condition `{text}` assigns. Compare with `==`.")
    return syntax


class Watcher(Listener):
    """Halts the device after any instruction that changes watched memory."""

    reads = False

    def __init__(self, job: Job, table: BreakpointTable) -> None:
        self.changes: list[Change] = []
        self._job = job
        self._table = table

    def on_access(self, access: MemoryAccess) -> None:
        assert isinstance(access, MessageAccess)
        if not access.writes:
            return
        for entry, watch in self._table.watches():
            if entry.point.enabled and (writer := watch.writer(access)):
                old = watch.value
                watch.refresh()
                self.changes.append(Change(entry, *writer, access.instruction, old, watch.value))
                self._job.halt()
