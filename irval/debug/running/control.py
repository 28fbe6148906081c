"""Running the kernel until something should stop it.

A breakpoint stops whole hardware threads. This module decides which of their work items the user should see stop, and
resumes the threads at once if there is none.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve, frozen

from irval.checkers.reports import Report
from irval.debug.execution import Execution
from irval.debug.frames import Activation
from irval.debug.messages import format_item
from irval.debug.results import DebugError, Finding, Stop, StopReason, WorkItem
from irval.debug.running.breakpoints import BreakpointTable, Entry, Trigger, Watcher
from irval.debug.running.watches import Watch
from irval.debug.values import expressions
from irval.debug.values.scalars import number
from irval.device import KernelFault

# Up to this many threads stop together, so that any can be inspected nearby. Past it, only the chosen group does.
_MAX_THREADS_IN_STEP = 256
_MAX_STEPS_TO_A_LINE = 200  # Enough to leave any of Intel's built-in routines.


@frozen
class Goal:
    """Where a step ends: `item` is live at one of `addresses` (None for any), and `accepts` is true of its stack."""

    reason: StopReason
    item: WorkItem
    addresses: frozenset[int] | None
    accepts: Callable[[list[Activation]], bool] = lambda _: True


def finding(report: Report) -> Finding:
    return Finding(report.kind.value, report.problem, str(report))


class RunControl:
    """Drives one execution. While `chosen` is set, breakpoints stop no other work item."""

    def __init__(self, execution: Execution, table: BreakpointTable) -> None:
        self.notices: list[str] = []
        self._execution = execution
        self._threads = execution.threads
        self._threads.on_dispatch = self._drop_watches
        self._table = table
        self._watcher = Watcher(execution.job, table)
        self._pending: deque[tuple[int, int]] = deque()  # The slots and lanes at a breakpoint, not yet looked at.
        self._goal: Goal | None = None
        self._chosen: WorkItem | None = None
        self._current: WorkItem | None = None
        self._in_force: set[Entry] = set()
        self._is_busy = False
        self._is_interrupted = False
        self._has_reported_fault = False
        self._some_ignore_breakpoints = False

    def interrupt(self) -> None:
        if self._is_busy:
            self._is_interrupted = True
            self._execution.job.halt()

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
        """Let the kernel finish, with no breakpoints."""
        self._watcher.listen(False)
        self._execution.print_directly()
        self._execution.has_started = self._execution.has_ended = True
        return self._threads.run_to_end()

    def _prepare(self, goal: Goal | None, chosen: WorkItem | None, current: WorkItem | None) -> None:
        threads, execution = self._threads, self._execution
        if self._some_ignore_breakpoints and (chosen != self._chosen or (goal and goal.item != chosen)):
            threads.stop_all()
        self._mark_partly_in_force(goal, chosen)
        self._goal, self._chosen, self._current = goal, chosen, current
        if current and (position := execution.position(current)) and position in self._pending:
            self._pending.remove(position)  # The user has been shown this arrival, by selecting the work item.
        if goal and (position := execution.position(goal.item)):
            self._pending.clear()
            threads.take_arrivals()
            if position[0] != execution.reported_slot:  # That thread has yet to be shown at its next instruction.
                threads.pass_breakpoint(position[0])
        execution.reported_slot = None
        for _, watch in self._table.watches():
            watch.refresh()
        execution.has_started = True

    def _mark_partly_in_force(self, goal: Goal | None, chosen: WorkItem | None) -> None:
        """Work items pass a breakpoint unseen before it is set or they are chosen, and while another is stepped."""
        is_narrowed = chosen != self._chosen or (goal is not None and goal.item != chosen)
        for entry in self._table.entries.values():
            is_missed = self._execution.has_started and (is_narrowed or entry not in self._in_force)
            entry.was_partly_in_force |= is_missed
        self._in_force = set(self._table.enabled())

    def _run_on(self) -> None:
        """Set the breakpoints that matter now, and let the device run until its next event."""
        threads, job, goal = self._threads, self._execution.job, self._goal
        focus = goal.item if goal else self._chosen
        addresses: set[int] = set()
        position = None
        if focus is None or self._execution.is_loaded(focus):
            addresses = self._table.addresses()
            if goal and goal.addresses:
                addresses |= goal.addresses
            position = job.locate(focus) if focus else None
        threads.set_breakpoints(addresses)

        stoppable = single_step = None
        if position:
            slot, _ = position
            if focus == self._chosen and job.max_threads > _MAX_THREADS_IN_STEP:
                first = slot - slot % job.threads_per_group
                stoppable = range(first, first + job.threads_per_group)
                self._some_ignore_breakpoints = True
            if goal and goal.addresses is None:
                single_step = slot
        self._watcher.listen(True)
        threads.release(stoppable, single_step)
        threads.advance()

    def _examine(self) -> Stop | None:
        """The stop that the device's latest events amount to, if any."""
        threads = self._threads
        if self._execution.new_reports:
            return self._report(self._execution.new_reports.popleft())
        if threads.fault:
            return self._fault(threads.fault)
        while self._watcher.triggers:
            if stop := self._watchpoint(self._watcher.triggers.popleft()):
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
        goal, execution = self._goal, self._execution
        if goal and not execution.is_waiting(goal.item) and execution.position(goal.item) is None:
            self.notices.append(f"Work item {format_item(goal.item)} has finished.")
            self._goal = None

    def _queue_arrivals(self) -> None:
        threads, job = self._threads, self._execution.job
        slots = threads.take_arrivals()
        focus = self._goal.item if self._goal else self._chosen
        if focus:
            position = job.locate(focus) if len(slots) else None
            if position and position[0] in slots and threads.is_live(*position):
                self._pending.append(position)
            return
        slots = slots[np.isin(threads.addresses(slots), list(self._table.addresses()))]
        lane_bits = np.uint32(1) << np.arange(job.simd, dtype=np.uint32)
        rows, lanes = np.nonzero(threads.live_lanes(slots)[:, None] & lane_bits)
        self._pending += zip(slots[rows].tolist(), lanes.tolist(), strict=True)

    def _arrival(self, slot: int, lane: int) -> Stop | None:
        goal, address = self._goal, int(self._threads.addresses(slot))
        item = self._execution.job.work_item(slot, lane)
        entries = [entry for entry in self._table.enabled() if address in entry.point.addresses]
        is_goal = goal is not None and (goal.addresses is None or address in goal.addresses)
        if item is None or not (entries or is_goal) or (goal is None and self._chosen not in (None, item)):
            return None
        stack = self._execution.stack(item)
        hits = []
        for entry in entries:
            hit = self._table.count_hit(entry, item) if self._holds(entry, item, stack[0]) else None
            if hit and not self._print(entry, item, stack[0]):
                hits.append(hit)
        if hits:
            return self._stop("breakpoint", item, breakpoint=hits[0], also_hit=tuple(hits[1:]))
        return self._stop(goal.reason, item) if goal and is_goal and goal.accepts(stack) else None

    def _holds(self, entry: Entry, item: WorkItem, activation: Activation) -> bool:
        """Note an arrival, and say whether the breakpoint's condition is true for it."""
        entry.arrivals.add(item)
        if entry.condition is None:
            return True
        try:
            return bool(number(expressions.evaluate(entry.condition, self._execution.names(item, activation))))
        except DebugError as error:
            self.notices.append(f"The condition of breakpoint {entry.point.number} could not be tested. {error}")
            return True

    def _print(self, entry: Entry, item: WorkItem, activation: Activation) -> bool:
        """Print a breakpoint's message. If it has none, or that cannot be printed, the breakpoint stops instead."""
        try:
            if entry.message:
                self._execution.print(entry.message.text(self._execution.names(item, activation)))
        except DebugError as error:
            self.notices.append(f"The message of breakpoint {entry.point.number} could not be printed. {error}")
            return False
        return entry.message is not None

    def _watchpoint(self, trigger: Trigger) -> Stop | None:
        self._threads.stop_all()
        entry, watch, touch = trigger.entry, trigger.entry.watch, trigger.touch
        if touch.lane is None and watch:
            lanes = self._lanes_of(touch.slot, watch)
            if touch.old:  # A change is one stop, and is never lost.
                lanes = lanes[:1] or [0]
            shares = (evolve(trigger, touch=touch._replace(lane=lane)) for lane in reversed(lanes))
            self._watcher.triggers.extendleft(shares)
            return None
        item = self._execution.job.work_item(touch.slot, touch.lane or 0)
        if self._goal and self._goal.item != item and touch.old is None:
            return None  # A whole group may read one value, and a step would never end.
        stack = self._execution.stack(item) if item else []
        if not (item and stack and watch and entry in self._table.enabled()):
            return None
        if watch.function and watch.function not in (each.frame.function for each in stack):
            self.drop_watch(entry, f"{watch.function} has returned")
            return None
        if not (self._holds(entry, item, stack[0]) and (hit := self._table.count_hit(entry, item))):
            return None
        row = self._execution.program.row_at(trigger.address)
        if row and row.line != stack[0].frame.line:
            self.notices.append(f"The {'store' if touch.old else 'access'} was at line {row.line}.")
        return self._stop("watchpoint", item, breakpoint=hit, old=touch.old, new=touch.new)

    def _lanes_of(self, slot: int, watch: Watch) -> list[int]:
        """The lanes for which a thread has just reached a value. A private value is its owner's alone."""
        job = self._execution.job
        if watch.is_private and watch.owner and (position := job.locate(watch.owner)):
            return [position[1]]
        return [lane for lane in range(job.simd) if self._threads.is_live(slot, lane)]

    def _drop_watches(self) -> None:
        for entry, watch in self._table.watches():
            if watch.owner:
                self.drop_watch(entry, f"the work group of {format_item(watch.owner)} has finished")

    def drop_watch(self, entry: Entry, why: str) -> None:
        self._table.delete(entry)
        self.notices.append(f"Watchpoint {entry.point.number} on {entry.point.location} is deleted because {why}.")

    def _interruption(self) -> Stop | None:
        """Stop in a thread that is at work, and at an instruction that has a live lane and, if one is near, a line."""
        threads, program = self._threads, self._execution.program
        steps = 0
        while True:
            threads.stop_all()
            if threads.fault or self._watcher.triggers or self._execution.new_reports or threads.has_ended:
                return self._examine()
            if not threads.held.any():  # Before the first batch, or between two.
                self._execution.job.halt()
                threads.advance()
                continue
            slot, lane = self._lane_to_interrupt()
            has_line = not program.rows or program.row_at(int(threads.addresses(slot))) is not None
            is_waiting = int(threads.addresses(slot)) in program.barrier_waits
            if (threads.is_live(slot, lane) and (has_line or is_waiting)) or steps == _MAX_STEPS_TO_A_LINE:
                return self._stop("interrupt", self._execution.job.work_item(slot, lane))
            threads.step_alone(slot)
            steps += 1

    def _lane_to_interrupt(self) -> tuple[int, int]:
        """The current work item's slot and lane, unless it is inactive or at a barrier while another is neither."""
        threads, execution = self._threads, self._execution
        slots = np.flatnonzero(threads.held)
        is_at_barrier = np.isin(threads.addresses(slots), execution.program.barrier_waits)
        has_no_live_lane = threads.live_lanes(slots) == 0
        ranks = np.where(is_at_barrier, 2, 0) + np.where(has_no_live_lane, 1, 0)  # The lowest is best.
        for item in (self._current, self._chosen):
            position = execution.position(item) if item else None
            if position and threads.is_live(*position) and ranks[slots == position[0]][0] == ranks.min():
                return position
        slot = int(slots[ranks.argmin()])
        live = (lane for lane in range(execution.job.simd) if threads.is_live(slot, lane))
        return slot, next(live, 0)

    def _report(self, report: Report) -> Stop:
        self._threads.stop_all()
        execution = self._execution
        item = (report.invocation and report.invocation.global_id) or self._current or execution.grid.first
        if report.place and (position := execution.position(item)):
            row = execution.program.row_at(int(self._threads.addresses(position[0])) - 1)
            execution.reported_slot = position[0] if row and row.line == report.place.line else None
        return self._stop("report", item, report=finding(report))

    def _fault(self, fault: KernelFault) -> Stop:
        if self._has_reported_fault:
            return self._end("terminated", fault=fault)
        self._has_reported_fault = True
        self._threads.stop_all()
        return self._stop("fault", fault.work_item, fault=fault)

    def _end(self, reason: StopReason, **details: Any) -> Stop:
        if self._goal and self._goal.reason != "start" and reason == "exited":
            self.notices.append(f"Work item {format_item(self._goal.item)} has finished.")
        self._execution.has_ended = True
        self.notices += self._table.never_hit(self._chosen)
        self._drop_watches()
        return self._stop(reason, None, **details)

    def _stop(self, reason: StopReason, item: WorkItem | None, **details: Any) -> Stop:
        stack = self._execution.stack(item) if item else []
        notices, self.notices = tuple(self.notices), []
        frame = stack[0].frame if stack else None
        return Stop(reason, item, frame, notices=notices, output=self._execution.take_output(), **details)
