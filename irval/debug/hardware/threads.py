"""The hardware threads of a job as a debugger sees them: through attentions and the debug surface, and nothing else."""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from irval.backend_gen.isa import Target
from irval.debug.hardware import system_routine as sip
from irval.debug.values.storage import Storage
from irval.device import KernelFault
from irval.device.events import Attention, Event, Faulted, Stalled
from irval.device.runtime.job import Job
from irval.device.runtime.setup import DebugSetup
from irval.launch.events import Dispatched

Slots = NDArray[np.intp]


def debug_setup(target: Target) -> DebugSetup:
    """What the runtime needs in order to launch a kernel under debug."""
    return DebugSetup(sip.system_routine(target), sip.AREA_SIZE, sip.surface_index(target))


@frozen(eq=False)
class SavedRegisters(Storage):
    """Part of a stopped thread's area of the debug surface. What is written here, the thread takes when it resumes."""

    area: NDArray[np.uint8]
    start: int = 0

    def read(self, offset: int, size: int) -> bytes:
        return self.area[self.start + offset :][:size].tobytes().ljust(size, b"\0")

    def write(self, offset: int, data: bytes) -> None:
        self.area[self.start + offset :][: len(data)] = np.frombuffer(data, np.uint8)


class Threads:
    """`held` marks the slots that wait in the system routine. `batch` is the work groups that are loaded."""

    def __init__(self, job: Job) -> None:
        assert job.debug_surface is not None
        self.job = job
        self.held = np.zeros(job.max_threads, bool)
        self.batch = range(0)
        self.fault: KernelFault | None = None
        self.has_ended = False
        self.on_dispatch: Callable[[], None] = lambda: None
        self._events = job.events()
        self._error: Exception | None = None
        self._arrivals: list[Slots] = []
        self._areas = job.debug_surface.data[: job.max_threads * sip.AREA_SIZE].reshape(-1, sip.AREA_SIZE)
        self._words = self._areas.view("<u4")
        self._breakpoints = {0}  # The runtime's breakpoint on the first instruction.
        self._has_entered = False

    def advance(self) -> Event | None:
        """Let the device run until its next event. None means that the kernel has ended."""
        if self._error:  # It ended the device's run, which must not now pass for the kernel's own end.
            raise self._error
        try:
            event = next(self._events, None)
        except Exception as error:
            self._error = error
            raise
        match event:
            case None:
                self.has_ended = True
            case Dispatched(first_group=first, groups=count):
                self.batch = range(first, first + count)
                self.on_dispatch()
            case Attention(slots=slots):
                self.held[slots] = True
                self._has_entered = True
                self._arrivals.append(slots)
            case Faulted(fault=fault):
                self.fault = self.fault or fault
        return event

    def stop_all(self) -> None:
        """Bring every running thread into the system routine, without letting any run on."""
        if not self.has_ended and not self.held[self.job.live_slots()].all():
            self.job.halt()
            while not isinstance(event := self.advance(), Stalled | None):
                if isinstance(event, Dispatched):
                    self.job.halt()

    def take_arrivals(self) -> Slots:
        """The threads that have met a breakpoint, or finished a single step, since this was last asked."""
        slots = np.sort(np.concatenate([np.zeros(0, np.intp), *self._arrivals]))
        self._arrivals.clear()
        return np.extract(self._word(sip.EXCEPTION_STATUS)[slots] & sip.BREAKPOINT_STATUS, slots)

    def run_to_end(self) -> KernelFault | None:
        """Take out every breakpoint, and resume whatever stops."""
        while not (self.has_ended or self.fault):
            self.set_breakpoints(set())
            self.release()
            self.advance()
        return self.fault

    def set_breakpoints(self, addresses: set[int]) -> None:
        """Make these the instructions with a breakpoint, once the first threads have stopped at the runtime's own."""
        if not self._has_entered:
            return
        for address in addresses ^ self._breakpoints:
            self.job.set_breakpoint(address, address in addresses)
        self._breakpoints = addresses

    def release(self, stoppable: range | None = None, single_step: int | None = None) -> None:
        """Resume every held thread. Those outside `stoppable` ignore breakpoints until they are next stopped."""
        self._arrivals.clear()
        if self.held.any():
            self._resume(np.flatnonzero(self.held), stoppable, single_step)

    def step_alone(self, slot: int) -> None:
        """Have one held thread execute one instruction while the others stay held."""
        self.pass_breakpoint(slot)
        self._resume(np.array([slot]), None, slot)
        self.advance()

    def _resume(self, slots: Slots, stoppable: range | None, single_step: int | None) -> None:
        status = self._word(sip.EXCEPTION_STATUS)[slots]
        # A thread that was merely halted has yet to meet the breakpoint that may be on its next instruction.
        at_breakpoint = slots[(status & sip.BREAKPOINT_STATUS) != 0]
        self._word(sip.CR0)[at_breakpoint] |= sip.SUPPRESS_BREAKPOINT
        status &= ~np.uint32(sip.BREAKPOINT_STATUS | sip.HALT_STATUS | sip.BREAKPOINT_ENABLE)
        if stoppable is None:
            status |= sip.BREAKPOINT_ENABLE
        else:
            status[(slots >= stoppable.start) & (slots < stoppable.stop)] |= sip.BREAKPOINT_ENABLE
        if single_step is not None:
            status[slots == single_step] |= sip.BREAKPOINT_STATUS
        self._word(sip.EXCEPTION_STATUS)[slots] = status
        self.held[slots] = False
        self.job.resume(slots)

    def pass_breakpoint(self, slot: int) -> None:
        """Have a held thread execute its next instruction even if that has a breakpoint."""
        self._word(sip.CR0)[slot] |= sip.SUPPRESS_BREAKPOINT

    def addresses(self, slots: Any) -> Any:
        """The addresses of the instructions that held threads execute next."""
        return self._word(sip.NEXT_ADDRESS)[slots].astype(np.int64) - self.job.kernel_start

    def live_lanes(self, slots: Any) -> Any:
        """The bit masks of the lanes that execute those instructions."""
        return self._word(sip.LIVE_LANES)[slots] & self._word(sip.DISPATCH_MASK)[slots]

    def is_live(self, slot: int, lane: int) -> bool:
        return bool(self.live_lanes(slot) >> lane & 1)

    def registers(self, slot: int, start: int = sip.GRF) -> SavedRegisters:
        return SavedRegisters(self._areas[slot], start)

    def _word(self, place: int) -> NDArray[np.uint32]:
        """The word at one place of every thread's area, by slot."""
        return self._words[:, place // 4]
