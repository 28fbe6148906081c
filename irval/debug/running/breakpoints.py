"""A session's breakpoints and watchpoints, and the listener that sees watched memory being reached."""

from collections import deque
from collections.abc import Callable, Iterator

from attrs import define, evolve, field

from irval.debug.messages import format_item
from irval.debug.results import Breakpoint, DebugError, WorkItem
from irval.debug.running.watches import Touch, Watch
from irval.debug.values.printf import Message
from irval.debug.values.syntax import Syntax, assigns, parse
from irval.device.events import MessageAccess
from irval.device.runtime.job import Job
from irval.launch.events import Listener, MemoryAccess
from irval.text import shown_path

_NEVER = {"write": "the value never changed", "read": "the value was never read", "access": "nothing reached the value"}


@define(eq=False)
class Entry:
    """A breakpoint or watchpoint, with its state in one launch.

    `arrivals` are the work items that got there, and `hit_by` those for which the condition held too.
    If it `was_partly_in_force`, a work item may have passed it unseen.
    """

    point: Breakpoint
    condition: Syntax | None = None
    watch: Watch | None = None
    message: Message | None = None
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
            why = "its condition was never true" if self.arrivals else _NEVER[point.access]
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
class Trigger:
    """An access, by the instruction at `address`, that a watchpoint waits for."""

    entry: Entry
    address: int
    touch: Touch


@define
class BreakpointTable:
    entries: dict[int, Entry] = field(factory=dict)
    tells_of_misses: bool = True
    _last_number: int = 0

    def add(self, entry: Entry) -> Breakpoint:
        """A breakpoint with number 0 gets the next one."""
        number = entry.point.number or self._last_number + 1
        if number < 0 or number in self.entries:
            raise DebugError(f"Breakpoint number {number} is not free.")
        self._last_number = max(self._last_number, number)
        entry.point = evolve(entry.point, number=number)
        self.entries[number] = entry
        return entry.point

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

    def count_hit(self, entry: Entry, item: WorkItem) -> Breakpoint | None:
        """None if the hit is to be ignored."""
        entry.hit_by.add(item)
        to_ignore = entry.point.ignore_count
        entry.point = evolve(entry.point, hits=entry.point.hits + 1, ignore_count=max(to_ignore - 1, 0))
        if to_ignore:
            return None
        if entry.point.temporary:
            self.delete(entry)
        return entry.point

    def never_hit(self, chosen: WorkItem | None) -> Iterator[str]:
        """A sentence for each breakpoint that the run ended without."""
        for entry in self.enabled():
            if self.tells_of_misses and (sentence := entry.why_never_hit(chosen)):
                yield sentence


def parse_condition(text: str | None, starts_type: Callable[[str], bool] = lambda _: False) -> Syntax | None:
    syntax = parse(text, starts_type) if text else None
    if syntax and assigns(syntax):
        raise DebugError(f"The condition `{text}` assigns. Compare with `==`.")
    return syntax


class Watcher(Listener):
    """Halts the device after any instruction that a watchpoint waits for."""

    def __init__(self, job: Job, table: BreakpointTable) -> None:
        self.triggers: deque[Trigger] = deque()
        self._job = job
        self._table = table

    def listen(self, is_wanted: bool) -> None:
        """Hear of the accesses that the present watchpoints need, or of none."""
        listeners, watches = self._job.listeners, self._table.watches()
        if self in listeners:
            listeners.remove(self)
        if is_wanted and watches:
            self.reads = any(entry.point.access != "write" for entry, _ in watches)
            listeners.append(self)

    def on_access(self, access: MemoryAccess) -> None:
        assert isinstance(access, MessageAccess)
        for entry, watch in self._table.watches():
            is_wanted = entry.point.enabled and (access.writes or entry.point.access != "write")
            if is_wanted and (touches := watch.touches(access, entry.point.access)):
                self.triggers += (Trigger(entry, access.instruction, touch) for touch in touches)
                self._job.halt()
