"""Running the kernel until something should stop it.

Breakpoints stop whole threads. Which of their work items, if any, that is a stop for is decided here, and the threads
are resumed at once if it is for none.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen

from irval.debug.frames import Activation
from irval.debug.hardware.grid import spell
from irval.debug.inferior import Inferior
from irval.debug.results import DebugError, Stop, StopReason, WorkItem
from irval.debug.running.breakpoints import Change, Entry, Table, Watcher
from irval.debug.values import expressions
from irval.debug.values.scalars import number
from irval.device import KernelFault

# Up to this many threads stop together, so that any can be inspected nearby. Past it, only the chosen group does.
_MAX_THREADS_IN_STEP = 256
_MAX_NUDGES = 200  # Enough to leave any of Intel's built-in routines.


@frozen
class Goal:
    """Stop when `item` is live at one of `addresses`, or at any address if that is None, with a stack that passes."""

    reason: StopReason
    item: WorkItem
    addresses: frozenset[int] | None
    accepts: Callable[[list[Activation]], bool] = lambda _: True


class Control:
    """Drives one inferior. While `chosen` is set, breakpoints stop no other work item."""

    def __init__(self, inferior: Inferior, table: Table) -> None:
        self.notices: list[str] = []
        self._inferior = inferior
        self._threads = inferior.threads
        self._threads.on_dispatch = self._begin_batch
        self._table = table
        self._watcher = Watcher(inferior.job, table)
        self._pending: deque[tuple[int, int]] = deque()  # The slots and lanes at a breakpoint, not yet looked at.
        self._goal: Goal | None = None
        self._chosen: WorkItem | None = None
        self._current: WorkItem | None = None
        self._in_force: set[Entry] = set()
        self._is_busy = False
        self._is_interrupted = False
        self._has_reported_fault = False
        self._has_deaf_threads = False

    def interrupt(self) -> None:
        if self._is_busy:
            self._is_interrupted = True
            self._inferior.job.halt()

    def proceed(self, goal: Goal | None, chosen: WorkItem | None, current: WorkItem | None) -> Stop:
        self._is_interrupted, self._is_busy = False, True
        try:
            self._prepare(goal, chosen, current)
            while (stop := self._examine()) is None:
                self._run_on()
            return stop
        finally:
            self._is_busy = False

    def run_to_end(self) -> KernelFault | None:
        """With no breakpoints and nothing recorded."""
        self._listen(recording=False, watching=False)
        self._inferior.has_started = self._inferior.has_ended = True
        return self._threads.run_to_end()

    def _prepare(self, goal: Goal | None, chosen: WorkItem | None, current: WorkItem | None) -> None:
        threads, inferior = self._threads, self._inferior
        if self._has_deaf_threads and (chosen != self._chosen or (goal and goal.item != chosen)):
            threads.gather()
        self._note_gaps(goal, chosen)
        self._goal, self._chosen, self._current = goal, chosen, current
        if current and (place := inferior.place(current)) and place in self._pending:
            self._pending.remove(place)  # The user has been shown this arrival, by selecting the work item.
        if goal and (place := inferior.place(goal.item)):
            self._pending.clear()
            threads.take_arrivals()
            threads.pass_breakpoint(place[0])
        for _, watch in self._table.watches():
            watch.refresh()
        inferior.has_started = True

    def _note_gaps(self, goal: Goal | None, chosen: WorkItem | None) -> None:
        """Work items pass a breakpoint unseen before it is set or they are chosen, and while another is stepped."""
        is_narrowed = chosen != self._chosen or (goal is not None and goal.item != chosen)
        for entry in self._table.entries.values():
            is_missed = self._inferior.has_started and (is_narrowed or entry not in self._in_force)
            entry.has_gaps |= is_missed
        self._in_force = set(self._table.enabled())

    def _run_on(self) -> None:
        threads, inferior, goal = self._threads, self._inferior, self._goal
        focus = goal.item if goal else self._chosen
        is_here = focus is None or inferior.is_loaded(focus)
        threads.arm(self._table.addresses().union(goal.addresses or () if goal else ()) if is_here else set())
        place = inferior.job.locate(focus) if focus and is_here else None
        heeding = None
        if place and focus == self._chosen and inferior.job.max_threads > _MAX_THREADS_IN_STEP:
            first = place[0] - place[0] % inferior.job.threads_per_group
            heeding, self._has_deaf_threads = range(first, first + inferior.job.threads_per_group), True
        # A watchpoint, a fault or an interrupt may stop in any batch, so stores are recorded in all of them.
        self._listen(recording=True, watching=bool(self._table.watches()))
        threads.release(heeding, place[0] if place and goal and goal.addresses is None else None)
        threads.advance()

    def _begin_batch(self) -> None:
        self._inferior.log.clear()
        self._drop_watches()

    def _listen(self, *, recording: bool, watching: bool) -> None:
        listeners = self._inferior.job.listeners
        own = {self._inferior.log: recording, self._watcher: watching}
        listeners[:] = [*(each for each in listeners if each not in own), *(each for each in own if own[each])]

    def _examine(self) -> Stop | None:
        threads = self._threads
        if threads.fault:
            return self._fault(threads.fault)
        while self._watcher.changes:
            if stop := self._watchpoint(self._watcher.changes.pop(0)):
                return stop
        if threads.has_ended:
            return self._end("exited")
        self._check_goal_item()
        self._queue_arrivals()
        while self._pending:
            if stop := self._arrival(*self._pending.popleft()):
                return stop
            if self._is_interrupted:
                break
        return self._interruption() if self._is_interrupted else None

    def _check_goal_item(self) -> None:
        goal, inferior = self._goal, self._inferior
        if goal and not inferior.is_waiting(goal.item) and inferior.place(goal.item) is None:
            self.notices.append(f"Work item {spell(goal.item)} has finished.")
            self._goal = None

    def _queue_arrivals(self) -> None:
        threads, job = self._threads, self._inferior.job
        slots = threads.take_arrivals()
        if focus := self._goal.item if self._goal else self._chosen:
            place = job.locate(focus) if len(slots) else None
            if place and place[0] in slots and threads.is_live(*place):
                self._pending.append(place)
            return
        slots = slots[np.isin(threads.addresses(slots), list(self._table.addresses()))]
        rows, lanes = np.nonzero(threads.live_lanes(slots)[:, None] >> np.arange(job.simd, dtype=np.uint32) & 1)
        self._pending += zip(slots[rows].tolist(), lanes.tolist(), strict=True)

    def _arrival(self, slot: int, lane: int) -> Stop | None:
        goal, address = self._goal, int(self._threads.addresses(slot))
        item = self._inferior.job.work_item(slot, lane)
        entries = [entry for entry in self._table.enabled() if address in entry.shown.addresses]
        is_goal = goal is not None and (goal.addresses is None or address in goal.addresses)
        if item is None or not (entries or is_goal) or (goal is None and self._chosen not in (None, item)):
            return None
        stack = self._inferior.stack(item)
        hits = [self._table.count_hit(entry, item) for entry in entries if self._holds(entry, item, stack[0])]
        if hits:
            return self._stop("breakpoint", item, breakpoint=hits[0])
        return self._stop(goal.reason, item) if goal and is_goal and goal.accepts(stack) else None

    def _holds(self, entry: Entry, item: WorkItem, activation: Activation) -> bool:
        entry.arrivals.add(item)
        if entry.condition is None:
            return True
        try:
            return bool(number(expressions.evaluate(entry.condition, self._inferior.names(item, activation))))
        except DebugError as error:
            self.notices.append(f"The condition of breakpoint {entry.shown.number} could not be tested. {error}")
            return True

    def _watchpoint(self, change: Change) -> Stop | None:
        self._threads.gather()
        entry, watch = change.entry, change.entry.watch
        item = self._inferior.job.work_item(change.slot, change.lane or 0)
        if change.lane is None and watch and watch.owner:
            item = watch.owner
        stack = self._inferior.stack(item) if item else []
        if not (item and stack and watch and entry in self._table.enabled()):
            return None
        if watch.function and watch.function not in (each.frame.function for each in stack):
            self.drop_watch(entry, f"{watch.function} has returned")
            return None
        if not self._holds(entry, item, stack[0]):
            return None
        row = self._inferior.program.row_at(change.address)
        if row and row.line != stack[0].frame.line:
            self.notices.append(f"The store was at line {row.line}.")
        hit = self._table.count_hit(entry, item)
        return self._stop("watchpoint", item, breakpoint=hit, old=change.old, new=change.new)

    def _drop_watches(self) -> None:
        for entry, watch in self._table.watches():
            if watch.owner:
                self.drop_watch(entry, f"the work group of {spell(watch.owner)} has finished")

    def drop_watch(self, entry: Entry, why: str) -> None:
        self._table.delete(entry)
        self.notices.append(f"Watchpoint {entry.shown.number} on {entry.shown.location} is deleted because {why}.")

    def _interruption(self) -> Stop | None:
        """Stop in a thread that is at work, and at an instruction that has a live lane and, if one is near, a line."""
        threads, program = self._threads, self._inferior.program
        nudges = 0
        while True:
            threads.gather()
            if threads.fault or self._watcher.changes or threads.has_ended:
                return self._examine()
            if not threads.held.any():  # Before the first batch, or between two.
                self._inferior.job.halt()
                threads.advance()
                continue
            slot, lane = self._busiest()
            has_line = not program.rows or program.row_at(int(threads.addresses(slot))) is not None
            is_waiting = int(threads.addresses(slot)) in program.barrier_waits
            if (threads.is_live(slot, lane) and (has_line or is_waiting)) or nudges == _MAX_NUDGES:
                return self._stop("interrupt", self._inferior.job.work_item(slot, lane))
            threads.nudge(slot)
            nudges += 1

    def _busiest(self) -> tuple[int, int]:
        """The current work item's slot and lane, unless it is inactive or at a barrier while another is neither."""
        threads, inferior = self._threads, self._inferior
        slots = np.flatnonzero(threads.held)
        ranks = 2 * np.isin(threads.addresses(slots), inferior.program.barrier_waits) + (threads.live_lanes(slots) == 0)
        for item in (self._current, self._chosen):
            place = inferior.place(item) if item else None
            if place and threads.is_live(*place) and ranks[slots == place[0]][0] == ranks.min():
                return place
        slot = int(slots[ranks.argmin()])
        mask = int(threads.live_lanes(slot)) or 1
        return slot, (mask & -mask).bit_length() - 1

    def _fault(self, fault: KernelFault) -> Stop:
        if self._has_reported_fault:
            return self._end("terminated", fault=fault)
        self._has_reported_fault = True
        self._threads.gather()
        return self._stop("fault", fault.work_item, fault=fault)

    def _end(self, reason: StopReason, **details: Any) -> Stop:
        if self._goal and self._goal.reason != "start" and reason == "exited":
            self.notices.append(f"Work item {spell(self._goal.item)} has finished.")
        self._inferior.has_ended = True
        self.notices += self._table.never_hit(self._chosen)
        self._drop_watches()
        return self._stop(reason, None, **details)

    def _stop(self, reason: StopReason, item: WorkItem | None, **details: Any) -> Stop:
        stack = self._inferior.stack(item) if item else []
        notices, self.notices = tuple(self.notices), []
        return Stop(reason, item, stack[0].frame if stack else None, notices=notices, **details)
