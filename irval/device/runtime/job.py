"""A launch on the device: run at once, or driven event by event as a debugger does."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from irval.backend_gen.isa import DecodeError, Op, Target, decode, format_instruction, set_breakpoint
from irval.device.dump import dump_batch
from irval.device.eu.scheduler import Scheduler
from irval.device.eu.threads import AT_HOST, ENDED, EXECUTION_MASK, lowest_bit
from irval.device.events import Attention, Dispatched, Event, Faulted, Listener, Stalled
from irval.device.faults import KernelFault, Trap
from irval.device.memory import Array, BufferObject
from irval.device.runtime.loader import LoadedKernel
from irval.device.runtime.setup import DebugSetup, Setup
from irval.device.state import DEFAULT_MAX_STEPS, Limits
from irval.device.streamer import CommandStreamer
from irval.device.walker import Walker
from irval.errors import InputError
from irval.launch.model import Launch, Size

Outputs: TypeAlias = dict[str, Array]
LaunchHook: TypeAlias = Callable[[LoadedKernel, Launch, int | None], Outputs | None]

launch_hooks: list[LaunchHook] = []
"""`run` offers its launch and step limit to these, latest first. One that returns outputs has taken it over."""

DEBUGGER_VARIABLE = "IRVAL_DEBUGGER"
"""Names the socket of a debugger in another process. Its agent is a plug-in, as a driver loads a debugger's library."""


def run(kernel: LoadedKernel, launch: Launch, *, max_steps: int | None = DEFAULT_MAX_STEPS) -> Outputs:
    """Every buffer and image after the launch, by name. Raises `KernelFault`. The launch's arrays are not changed."""
    for hook in reversed(launch_hooks):
        if (outputs := hook(kernel, launch, max_steps)) is not None:
            return outputs
    if address := os.environ.get(DEBUGGER_VARIABLE):
        offer_launch: Callable[..., Outputs | None] = import_module("irval.debug.attach.agent").offer_launch
        if (outputs := offer_launch(address, kernel, launch, max_steps)) is not None:
            return outputs
    return Job(kernel, launch, max_steps=max_steps).finish()


class Job(Setup):
    """A launch that is set up in GPU memory. A slot is one of the `max_threads` threads that are resident at once."""

    def __init__(
        self,
        kernel: LoadedKernel,
        launch: Launch,
        *,
        debug: DebugSetup | None = None,
        listeners: Iterable[Listener] = (),
        max_steps: int | None = DEFAULT_MAX_STEPS,
    ) -> None:
        super().__init__(kernel, launch, debug)
        self.launch = launch
        self._loaded = kernel
        self.listeners = list(listeners)
        self._limits = Limits(max_steps, self.shared_bytes, widened_reads=self.kernel.nir is None)
        self._walker: Walker | None = None
        self._scheduler: Scheduler | None = None
        self._first_group = 0
        self._halt_next_batch = False
        self._events = self._run()
        if debug and debug.break_at_entry:
            self.set_breakpoint(0)

    def events(self) -> Iterator[Event]:
        """The run itself: the device moves only while this is asked for its next event."""
        return self._events

    def finish(self) -> Outputs:
        """Run to the end. A thread that stops for the host is resumed."""
        for event in self._events:
            if isinstance(event, Faulted):
                raise event.fault
            if isinstance(event, Attention | Stalled):
                self.resume(self.live_slots())
        return self.outputs()

    def outputs(self) -> Outputs:
        """Every buffer and image as it is now."""
        return {item.name: item.from_bytes(self.buffers[item.name].data) for item in self.launch.buffers}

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
        group_id, local_id = zip(*map(divmod, work_item, self.local_size), strict=True)
        if self._scheduler is None or not all(0 <= n < end for n, end in zip(group_id, self.groups, strict=True)):
            return None
        group = int(np.ravel_multi_index(group_id, self.groups, order="F")) - self._first_group
        thread, lane = divmod(int(np.ravel_multi_index(local_id, self.local_size, order="F")), self.simd)
        return (group * self.threads_per_group + thread, lane) if 0 <= group < self._scheduler.threads.groups else None

    def work_item(self, slot: int, lane: int) -> Size | None:
        """The global id of a lane, if it holds a work item."""
        group, thread = divmod(int(slot), self.threads_per_group)
        index = thread * self.simd + lane
        if group + self._first_group >= math.prod(self.groups) or lane >= self.simd:
            return None
        if index >= math.prod(self.local_size):
            return None
        group_id = np.unravel_index(self._first_group + group, self.groups, order="F")
        local_id = np.unravel_index(index, self.local_size, order="F")
        x, y, z = (int(g * size + n) for g, size, n in zip(group_id, self.local_size, local_id, strict=True))
        return x, y, z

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
            for first_group, scheduler in walker.batches():
                self._walker, self._first_group, self._scheduler = walker, first_group, scheduler
                if self._halt_next_batch:
                    scheduler.request_halt(None)
                yield Dispatched(first_group, scheduler.threads.groups)
                yield from self._run_batch(scheduler)

    def _run_batch(self, scheduler: Scheduler) -> Iterator[Event]:
        threads = scheduler.threads
        while True:
            try:
                scheduler.run()
            except Trap as trap:
                fault = self._fault(trap, scheduler)
                for listener in self.listeners:
                    listener.on_fault(fault)
                if not threads.pipeline.halt_enabled or trap.ip < self.kernel_start:
                    raise fault from None
                scheduler.request_halt(None)
                yield Faulted(fault)
                continue
            if threads.attention:
                slots, self._halt_next_batch = threads.attention.pop(), False
                for listener in self.listeners:
                    listener.on_attention(slots)
                yield Attention(slots)
            elif len(self.live_slots()):
                yield Stalled()
            else:
                return

    def _fault(self, trap: Trap, scheduler: Scheduler) -> KernelFault:
        slot, offset = trap.slot or 0, trap.ip - self.kernel_start
        lane = trap.channel
        if lane is None or self.work_item(slot, lane) is None:
            lane = lowest_bit(int(scheduler.threads.registers[EXECUTION_MASK, slot]))
        source, source_text = self._source(offset)
        return KernelFault(
            trap.kind,
            trap.problem + self._hint(offset),
            kernel=self.kernel.name,
            work_item=self.work_item(slot, lane) or (0, 0, 0),
            slot=slot,
            lane=lane,
            offset=offset,
            instruction=self._instruction(trap.ip),
            address=trap.address,
            source=source,
            source_text=source_text,
        )

    def _instruction(self, address: int) -> str:
        code = self.instructions.data.tobytes()
        try:
            text = format_instruction(decode(code, address, self.target).instruction, self.target, address)
        except DecodeError:
            return code[address : address + 16].hex(" ") if 0 <= address < len(code) else "(outside the code)"
        return " ".join(text.split())

    def _hint(self, offset: int) -> str:
        opcodes = [byte & 0x7F for byte in self.kernel.code[offset : offset + 1]]
        if self.target is Target.BDW and opcodes == [Op.SENDS.code]:
            return "; it is Skylake's sends, which ocloc wrongly emits in some unoptimised builds: build for skl"
        return ""

    def _source(self, offset: int) -> tuple[tuple[str, int] | None, str | None]:
        lined = self._loaded.with_lines()
        if not lined.binary.debug:
            return None, None
        from irval.backend_gen.binary import dwarf  # Slow to load, and a run that succeeds has no use for it.

        try:
            row = dwarf.row_at(dwarf.read_lines(lined.binary, lined.info), offset)
        except InputError:
            return None, None
        if row is None or not row.line:
            return None, None
        lines = dwarf.source_lines(row.file, self.binary.path) or []
        text = lines[row.line - 1].strip() if row.line <= len(lines) else None
        return (os.path.normpath(row.file), row.line), text


def _view(buffer: BufferObject | None, start: int, size: int) -> Array:
    return np.zeros(0, np.uint8) if buffer is None else buffer.data[start : start + size]
