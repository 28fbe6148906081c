"""Which threads run next.

The threads at the lowest address go first, until they branch apart or catch up with others. That brings threads
back together after a branch or a loop. So that a thread which spins cannot keep out the one that it waits for,
threads that have been passed over for long get a short turn of their own.
"""

from __future__ import annotations

from functools import reduce
from operator import or_

import numpy as np

from irval.backend_gen.isa.control_register import FLOAT_MODE_BITS
from irval.device.eu import exceptions
from irval.device.eu.program import Program
from irval.device.eu.threads import (
    AT_HOST,
    CONTROL,
    ENDED,
    EXECUTION_MASK,
    READY,
    RESCHEDULE,
    Cohort,
    Threads,
    lowest_bit,
)
from irval.device.shared.gateway import deadlock
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array
from irval.launch.spinning import SpinWatch, spin_lock_problem, steps_to_watch

_LONGEST_WAIT = 512
"""How many instructions others may execute before a thread that could run gets its turn."""
_FAVOURED_TURN = 128
"""How many instructions that turn lasts."""
_CONTENDED_SWAPS = 8
"""After so many compare-and-swap messages in which most channels lost, threads queue to run one at a time."""
_TURNS_IN_QUEUE = 8
"""How many turns in a row each of them may have."""
_NOWHERE = np.iinfo(np.int64).max


class Scheduler:
    """Runs one batch of threads. Its clock counts the instructions that cohorts have executed."""

    def __init__(self, threads: Threads, program: Program) -> None:
        self.threads = threads
        self._program = program
        self._clock = 0
        self._last_run = np.zeros(threads.count, np.int64)
        self._next_review = _LONGEST_WAIT
        self._favoured: Array | None = None
        self._queue: list[int] = []
        self._halt_requests = np.zeros(threads.count, bool)
        self._halting = False
        self._spin_watch: SpinWatch | None = None
        self._watched = range(0)

    def request_halt(self, slots: Array | None) -> None:
        """Only sets flags, so that it is safe from a signal handler or another thread."""
        if self.threads.pipeline.halt_enabled:
            self._halt_requests[slice(None) if slots is None else slots] = True
            self._halting = self.threads.interrupted = True

    def resume(self, slots: Array) -> None:
        waiting = slots[self.threads.status[slots] == AT_HOST]
        self._halt_requests[waiting] = False
        self.threads.release(waiting)

    def run(self) -> None:
        """Run until every thread has ended or waits for the host, or until some call for its attention."""
        threads = self.threads
        with np.errstate(all="ignore"):
            while not threads.attention:
                threads.interrupted = False
                if self._halting:
                    self._halt()
                ready = threads.status == READY
                if ready.any():
                    self._take_turn(self._eligible(ready))
                elif (threads.status == AT_HOST).any() or (threads.status == ENDED).all():
                    self._stop_watching()
                    return
                else:
                    raise deadlock(threads)

    def _halt(self) -> None:
        """A request waits for a thread that is on its way out of the system routine."""
        threads, requests = self.threads, self._halt_requests
        self._halting = False
        requests[(threads.status == AT_HOST) | (threads.status == ENDED)] = False
        slots = np.flatnonzero(requests & ~threads.in_routine)
        requests[slots] = False
        exceptions.enter(threads, slots, exceptions.EXTERNAL_HALT_STATUS)
        if requests.any():
            self._halting = True

    def _eligible(self, ready: Array) -> Array:
        """The ready threads that may have the next turn: all of them, unless some are favoured for a while."""
        favoured = None if self._favoured is None else ready & self._favoured
        if self._clock >= self._next_review or (favoured is not None and not favoured.any()):
            favoured = self._next_in_queue(ready)
            if favoured is None:
                oldest = self._last_run[ready].min()
                starved = self._clock - oldest >= _LONGEST_WAIT and self._favoured is None
                favoured = ready & (self._last_run == oldest) if starved else None
            self._favoured = favoured
            self._next_review = self._clock + (_LONGEST_WAIT if favoured is None else _FAVOURED_TURN)
        return ready if favoured is None else favoured

    def _next_in_queue(self, ready: Array) -> Array | None:
        """Threads that fight over a compare-and-swap go one at a time: together, all but one would fail each round."""
        contention, self.threads.contended_swaps = self.threads.contended_swaps, 0
        if not self._queue and contention >= _CONTENDED_SWAPS and self._favoured is None:
            self._queue = [int(slot) for slot in np.flatnonzero(ready)[::-1] for _ in range(_TURNS_IN_QUEUE)]
        elif self._queue and not contention:
            # The thread that had the last turn is through, and needs no more of them.
            del self._queue[len(self._queue) - len(self._queue) % _TURNS_IN_QUEUE :]
        while self._queue and not ready[self._queue[-1]]:
            self._queue.pop()
        if not self._queue:
            return None
        is_next: Array = np.arange(len(ready)) == self._queue.pop()
        return is_next

    def _take_turn(self, eligible: Array) -> None:
        threads = self.threads
        addresses = np.where(eligible, threads.ip, _NOWHERE)
        ip = int(addresses.min())
        slots = np.flatnonzero(addresses == ip)
        addresses[slots] = _NOWHERE
        # Threads that differ in their float mode, or in being inside the system routine, go one kind at a time.
        modes = threads.registers[CONTROL].take(slots) & FLOAT_MODE_BITS
        in_routine = threads.in_routine[slots]
        like_the_first = (modes == modes[0]) & (in_routine == in_routine[0])
        cohort = Cohort(threads, slots[like_the_first], ip, int(modes[0]))
        try:
            self._execute(cohort, int(addresses.min()), in_routine=bool(in_routine[0]))
        except Trap as trap:
            cohort.disperse(cohort.ip)
            trap.ip = cohort.ip
            if trap.slot is None:
                trap.slot, trap.lane = int(cohort.slots[0]), lowest_bit(int(cohort.mask[0]))
            raise

    def _execute(self, cohort: Cohort, others: int, in_routine: bool) -> None:
        """Run a cohort until it reaches the address of the nearest `others`, or its turn is over."""
        threads, program = self.threads, self._program
        parked, ip = threads.parked, cohort.ip
        budget = max(self._next_review - self._clock, 1)
        if not in_routine:
            budget = min(budget, self._steps_left(cohort))
        stepping = threads.pipeline.breakpoints_enabled and not in_routine and exceptions.is_stepping(cohort)
        if stepping:
            budget = 1
        executed = 0
        try:
            while True:
                cohort.ip = ip
                if ip in parked:
                    cohort.wake(ip)
                step, following, stops = program[ip]
                if (stops or stepping) and not in_routine and exceptions.raise_breakpoints(cohort, stops):
                    return
                target = step(cohort)
                executed += 1
                if target == RESCHEDULE:
                    return
                ip = following if target is None else target
                if ip >= others or executed == budget or threads.interrupted:
                    cohort.disperse(ip)
                    return
        finally:
            self._clock += executed
            self._last_run[cohort.columns] = self._clock
            if not in_routine:
                threads.steps[cohort.columns] += executed

    def _steps_left(self, cohort: Cohort) -> int:
        """How far a cohort may run before the step limit needs another look."""
        threads = self.threads
        limit, steps = threads.pipeline.max_steps, threads.steps[cohort.columns]
        if limit is None:
            return _NOWHERE
        column = int(steps.argmax())
        most = int(steps[column])
        if self._spin_watch and most >= self._watched.stop and (trap := self._spin_lock(is_early=most < limit)):
            raise trap
        if most >= limit:
            problem = f"still running after {limit:,} instructions; if it does end, raise the limit with --max-steps"
            raise cohort.trap(FaultKind.STEP_LIMIT, problem, column)
        if self._spin_watch is None:
            self._watched = steps_to_watch(most, limit)
            if most < self._watched.start:
                return self._watched.start - most
            self._spin_watch = SpinWatch(threads.registers.tobytes, needs_proof=self._watched.stop < limit)
            threads.pipeline.listeners.append(self._spin_watch)
        return self._watched.stop - most

    def _spin_lock(self, is_early: bool) -> Trap | None:
        """The fault of a thread in which some channels spin while others wait for them.

        Before the limit, it counts only if no thread could still end the wait.
        """
        threads, watch = self.threads, self._spin_watch
        self._stop_watching()
        if watch is None or not watch.spinning:
            return None
        trap = None
        for slot in np.flatnonzero((threads.status == READY) | (threads.status == AT_HOST)).tolist():
            first = int(threads.first_invocations(np.array(slot)))
            channels = sum(1 << lane for lane in range(threads.pipeline.simd) if first + lane in watch.spinning)
            if not channels:
                if is_early:
                    return None
                continue
            memory = watch.spinning[first + lowest_bit(channels)]
            if watch.is_collective:
                channels = int(threads.registers[EXECUTION_MASK, slot])
            if trap is None and channels and _waiting_channels(threads, slot) & ~channels:
                trap = Trap(FaultKind.STEP_LIMIT, spin_lock_problem(memory), lowest_bit(channels), slot=slot)
        return trap

    def _stop_watching(self) -> None:
        if self._spin_watch:
            self.threads.pipeline.listeners.remove(self._spin_watch)
            self._spin_watch = None


def _waiting_channels(threads: Threads, slot: int) -> int:
    return reduce(or_, (int(channels[slot]) for channels in threads.parked.values()), 0)
