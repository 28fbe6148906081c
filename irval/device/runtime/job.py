"""A launch on the device: run at once, or driven event by event as a debugger does."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from irval.backend_gen.isa import set_breakpoint
from irval.device.dump import dump_batch
from irval.device.eu.scheduler import Scheduler
from irval.device.eu.threads import AT_HOST, ENDED, EXECUTION_MASK, lowest_bit
from irval.device.events import Attention, Event, Faulted, Stalled
from irval.device.faults import KernelFault
from irval.device.memory import BufferObject
from irval.device.runtime.failed_checks import explain
from irval.device.runtime.fault_details import SourceLines, hint, instruction_text, with_text
from irval.device.runtime.loader import KernelLike, LoadedKernel, kernel_for
from irval.device.runtime.printing import write_to_stdout
from irval.device.runtime.setup import DebugSetup, Setup
from irval.device.runtime.windows import add_windows
from irval.device.shared.check_port import FailedCheck
from irval.device.shared.gateway import Deadlock, break_deadlock
from irval.device.state import DEFAULT_MAX_STEPS, Limits
from irval.device.streamer import CommandStreamer
from irval.device.walker import Walker
from irval.errors import InputError
from irval.launch.events import Dispatched, Listener
from irval.launch.faults import FaultKind, Place, Trap
from irval.launch.invocations import Invocation
from irval.launch.model import Array, Launch, Size

Outputs: TypeAlias = dict[str, Array]
LaunchHook: TypeAlias = Callable[[LoadedKernel, Launch, int | None], Outputs | None]

launch_hooks: list[LaunchHook] = []
"""`run` offers its launch and step limit to these, latest first. One that returns outputs has taken it over."""

DEBUGGER_VARIABLE = "IRVAL_DEBUGGER"
"""The environment variable that names the socket of a debugger in another process."""
_DEBUGGER_HOOK = "irval.debugger"
"""The group of the entry point that talks to it. The device lies below the debugger, and cannot import it."""
_MOST_CHECKING_PER_STEP = 1000


def run(kernel: KernelLike, launch: Launch, *, max_steps: int | None = DEFAULT_MAX_STEPS) -> Outputs:
    """Run a kernel on the simulated GPU, and give every buffer and image as it is afterwards, by name.

    A fault raises `KernelFault`, as does a thread that executes more than `max_steps` instructions. The launch's own
    arrays are not changed.
    """
    kernel = kernel_for(kernel, launch)
    for hook in reversed(launch_hooks):
        if (outputs := hook(kernel, launch, max_steps)) is not None:
            return outputs
    address = os.environ.get(DEBUGGER_VARIABLE)
    if address and (outputs := _offer_to_debugger(address, kernel, launch, max_steps)) is not None:
        return outputs
    return Job(kernel, launch, max_steps=max_steps).finish()


def _offer_to_debugger(address: str, kernel: LoadedKernel, launch: Launch, max_steps: int | None) -> Outputs | None:
    from importlib.metadata import entry_points  # Slow to load, and only a run under a debugger needs it.

    for hook in entry_points(group=_DEBUGGER_HOOK, name="offer_launch"):
        outputs: Outputs | None = hook.load()(address, kernel, launch, max_steps)
        return outputs
    raise InputError(f"{DEBUGGER_VARIABLE} is set, but this Python has no `{_DEBUGGER_HOOK}` hook; install irval in it")


class Job(Setup):
    """A launch that is set up in GPU memory, and runs only as `events` or `finish` drives it.

    `listeners` hear of what it does, and `debug` adds what a debugger needs. A slot is the number of one of the
    `max_threads` hardware threads that are resident at once. `output` gets the text of the kernel's `printf` calls,
    after each batch and before each stop or fault.
    """

    def __init__(
        self,
        kernel: LoadedKernel,
        launch: Launch,
        *,
        debug: DebugSetup | None = None,
        listeners: Iterable[Listener] = (),
        max_steps: int | None = DEFAULT_MAX_STEPS,
        output: Callable[[str], object] = write_to_stdout,
    ) -> None:
        kernel = kernel.for_launch(launch)
        super().__init__(kernel, launch, debug)
        self.launch = launch
        self.loaded = kernel
        self.listeners = [*listeners, self.printf] if self.printf else list(listeners)
        self._output = output
        self.windows = add_windows(self.memory) if self.binary.checks.for_checkers and not self.kernel.nir else None
        """The memory that a kernel's probes use, if it has them."""
        self._limits = Limits(
            max_steps,
            self.shared_bytes,
            self.shared_gaps,
            from_intel=self.kernel.nir is None,
            doubts=kernel.doubts,
            group_size=math.prod(self.local_size),
            bordered_images=self.bordered_images,
            unaddressed_samplers=self.unaddressed_samplers,
        )
        self._walker: Walker | None = None
        self._scheduler: Scheduler | None = None
        self._halt_next_batch = False
        self._events = self._run()
        if debug and debug.break_at_entry:
            self.set_breakpoint(0)

    def events(self) -> Iterator[Event]:
        """The run, as an iterator of events. The device moves only while this is asked for its next one."""
        return self._events

    def finish(self) -> Outputs:
        """Run to the end, and give every buffer and image by name. A thread that stops for the host is resumed."""
        for event in self._events:
            if isinstance(event, Faulted):
                raise event.fault
            if isinstance(event, Attention | Stalled):
                self.resume(self.live_slots())
        return self.outputs(copy=False)

    def outputs(self, copy: bool = True) -> Outputs:
        """Every buffer and image as it is now. Without `copy`, the arrays may be views of the GPU's memory."""
        return {item.name: item.from_bytes(self.buffers[item.name].data, copy) for item in self.launch.buffers}

    def dump_batch(self) -> str:
        return dump_batch(self.target, self.memory, self.batch.address)

    def resume(self, slots: ArrayLike) -> None:
        """Let those of these threads go on that wait for the host."""
        if self._scheduler:
            self._scheduler.resume(np.asarray(slots, np.intp).reshape(-1))

    def halt(self, slots: ArrayLike | None = None) -> None:
        """Raise the external halt exception in these threads, or in all. It is safe from a signal handler."""
        scheduler = self._scheduler
        # A request must not be lost between batches, unless the host has a stopped thread already.
        if slots is None and not (scheduler and (scheduler.threads.status == AT_HOST).any()):
            self._halt_next_batch = True
        if scheduler:
            scheduler.request_halt(None if slots is None else np.asarray(slots, np.intp))

    def set_breakpoint(self, offset: int, on: bool = True) -> None:
        """Patch the breakpoint bit of the instruction at `offset` in the kernel's code."""
        address = self.kernel_start + offset
        start = bytearray(self.memory.read(self.instructions.address + address, 4))
        set_breakpoint(start, 0, on)
        self.instructions.write(address, bytes(start))
        if self._walker:
            self._walker.program.pop(address, None)

    def live_slots(self) -> Array:
        return np.flatnonzero(self._scheduler.threads.status != ENDED) if self._scheduler else np.zeros(0, np.intp)

    def locate(self, work_item: Size) -> tuple[int, int] | None:
        """The slot and lane of a global id, if its work group is in the batch that is loaded."""
        invocation = self.grid.find(work_item)
        if self._scheduler is None or invocation is None:
            return None
        group, index_in_group = divmod(invocation.index, math.prod(self.local_size))
        if not 0 <= group - self._first_group < self._scheduler.threads.groups:
            return None
        thread, lane = divmod(index_in_group, self.simd)
        return (group - self._first_group) * self.threads_per_group + thread, lane

    def work_item(self, slot: int, lane: int) -> Size | None:
        """The global id of a lane, if it holds a work item."""
        invocation = self._invocation(slot, lane)
        return invocation.global_id if invocation else None

    def _invocation(self, slot: int, lane: int) -> Invocation | None:
        group_in_batch, thread = divmod(int(slot), self.threads_per_group)
        group, index_in_group = self._first_group + group_in_batch, thread * self.simd + lane
        group_size = math.prod(self.local_size)
        if lane >= self.simd or index_in_group >= group_size:
            return None
        return self.grid.invocation(group * group_size + index_in_group)

    def invocation(self, index: int) -> Invocation:
        """The work item that events give by this index."""
        return self.grid.invocation(index) or Invocation(index)

    def place_of(self, offset: int) -> Place | None:
        """The source line of the instruction at `offset` in the kernel's code, if it is known."""
        return self._lines.place(offset)

    @cached_property
    def _lines(self) -> SourceLines:
        return SourceLines(self.loaded)

    @property
    def _first_group(self) -> int:
        return self._scheduler.threads.first_group if self._scheduler else 0

    @property
    def shared_buffer(self) -> BufferObject | None:
        """The shared local memory of all the groups that are loaded. Each batch has a new one."""
        return self._scheduler.threads.shared if self._scheduler else None

    def shared_start(self, slot: int) -> int:
        """Where in `shared_buffer` the memory of a thread's group starts."""
        return slot // self.threads_per_group * self._scheduler.threads.shared_stride if self._scheduler else 0

    def shared_memory(self, slot: int) -> Array:
        return _view(self.shared_buffer, self.shared_start(slot), self.shared_bytes)

    def scratch_memory(self, slot: int) -> Array:
        size = self.scratch_buffer.per_thread if self.scratch_buffer else 0
        return _view(self.scratch_buffer, slot * size, size)

    def _run(self) -> Iterator[Event]:
        streamer = CommandStreamer(self.target, self.memory, self.listeners, self._limits)
        for walker in streamer.walkers(self.batch.address):
            for scheduler in walker.batches():
                self._walker, self._scheduler = walker, scheduler
                self.threads_per_group = walker.pipeline.threads_per_group
                if self._halt_next_batch:
                    scheduler.request_halt(None)
                dispatched = Dispatched(scheduler.threads.first_group, scheduler.threads.groups)
                for listener in self.listeners:
                    listener.on_dispatch(dispatched)
                yield dispatched
                yield from self._run_batch(scheduler)
                for listener in self.listeners:
                    listener.on_retire()

    def _run_batch(self, scheduler: Scheduler) -> Iterator[Event]:
        threads = scheduler.threads
        may_extend = True
        while True:
            try:
                scheduler.run()
            except Trap as trap:
                if trap.kind == FaultKind.STEP_LIMIT and may_extend and self._steps_for_checks:
                    threads.steps -= self._steps_for_checks
                    may_extend = False
                    continue
                if isinstance(trap, Deadlock) and break_deadlock(threads, trap):
                    continue
                self._print()
                fault = self._fault(trap, scheduler)
                for listener in self.listeners:
                    listener.on_fault(fault)
                if not threads.pipeline.halt_enabled or trap.ip < self.kernel_start:
                    raise fault from None
                scheduler.request_halt(None)
                yield Faulted(fault)
                continue
            self._print()
            if threads.attention:
                self._halt_next_batch = False
                slots = threads.attention.pop()
                for listener in self.listeners:
                    listener.on_attention(slots)
                yield Attention(slots)
            elif len(self.live_slots()):
                yield Stalled()
            else:
                return

    def _print(self) -> None:
        if self.printf and (text := self.printf.take()):
            self._output(text)

    @cached_property
    def _steps_for_checks(self) -> int:
        """The steps that a thread gets beyond its limit. It gets them only if the limit is enough without checks.

        The compiler mixes the checks with the kernel's own instructions, so they cannot be left out of the count.
        """
        unchecked, limit = self.loaded.without_checks(), self._limits.steps
        if unchecked is None or limit is None:
            return 0
        try:
            Job(unchecked, self.launch, max_steps=limit, output=lambda _: None).finish()
        except KernelFault as fault:
            if fault.kind == FaultKind.STEP_LIMIT:
                return 0
        return _MOST_CHECKING_PER_STEP * limit

    def _fault(self, trap: Trap, scheduler: Scheduler) -> KernelFault:
        slot = trap.slot or 0
        invocation = None if trap.lane is None else self._invocation(slot, trap.lane)
        if invocation is None:
            first_live_lane = lowest_bit(int(scheduler.threads.registers[EXECUTION_MASK, slot]))
            invocation = self._invocation(slot, first_live_lane) or self.invocation(0)
        code, offset = self.instructions.data.tobytes(), trap.ip - self.kernel_start
        place = explain(trap, self.binary.checks, self.launch) if isinstance(trap, FailedCheck) else None
        return KernelFault(
            trap.kind,
            trap.problem + hint(code, trap.ip, self.target),
            invocation,
            with_text(place, self.binary) if place else self.place_of(offset),
            kernel=self.kernel.name,
            offset=offset,
            instruction="(the check of this access)" if place else instruction_text(code, trap.ip, self.target),
            address=trap.address,
        )


def _view(buffer: BufferObject | None, start: int, size: int) -> Array:
    return np.zeros(0, np.uint8) if buffer is None else buffer.data[start : start + size]
