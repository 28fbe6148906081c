"""From the addresses in a message to checked offsets into a buffer object. No access to memory goes around this."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from irval.backend_gen.isa.message_kinds import BTI_SLM, BTI_STATELESS, BTI_STATELESS_NON_COHERENT
from irval.device.eu.regions import join
from irval.device.eu.threads import EXECUTION_MASK, Cohort, Threads, first_culprit, lowest_bit
from irval.device.events import InstructionListener, MessageAccess, Transfer
from irval.device.memory import BufferObject, align
from irval.device.shared.payload import BUFFER_BASE, Refusal, Send
from irval.launch.events import AccessKind, MemorySpace, Violation, is_survived
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array
from irval.text import plural

# How far a widened read may reach from its first byte. That keeps it within the spare bytes after a buffer object.
_LONGEST_RUN = 128
_IGNORED_SHARED_BITS = 4
_BUFFER_BASE_MASK = 0xFFFF_FC00
_NOWHERE = BufferObject("no buffer", 0, 0)
"""Stands for the memory at an address that nothing is mapped to, in a run that goes on."""


class Part(NamedTuple):
    """The channels of a message that fall in one window: `size` bytes of `buffer`, from each thread's `start` on."""

    buffer: BufferObject
    start: int | Array
    size: int
    offsets: Array
    """From `start`, as unsigned dwords."""
    on: Array | None
    """None if every channel is."""


class Operation(NamedTuple):
    """What each channel does at its address."""

    kind: AccessKind
    size: int
    alignment: int
    first_channel: int | None = None
    """None for a block, which belongs to no channel."""
    is_collective: bool = True
    """Whether the thread acts as a whole, and not for the work items in its channels."""
    widened: bool = False
    """The channels may be one run that a compiler rounded up, which then need only begin in bounds.

    Using the surplus is a fault: see `eu.overreads`.
    """

    @staticmethod
    def by_channel(send: Send, kind: AccessKind, size: int, alignment: int) -> Operation:
        return Operation(kind, size, alignment, send.inst.channel_offset, is_collective=send.inst.no_mask)

    @property
    def writes(self) -> bool:
        return self.kind is not AccessKind.READ

    def channel(self, row: int) -> int | None:
        """The channel of a row of the message's arrays."""
        return None if self.first_channel is None else self.first_channel + row

    def __str__(self) -> str:
        return f"{self.kind} of {plural(self.size, 'byte')}"


Space: TypeAlias = Callable[[Cohort, Array, Array | None], Part]
"""Places 32-bit offsets, given which of them are on."""


def survive(cohort: Cohort, trap: Trap, count: int = 1) -> None:
    """Raise the trap, unless a listener wants the run to go on. `count` channels have made this fault."""
    trap.ip = cohort.ip
    if not is_survived(cohort.threads.pipeline.listeners, violation_of(cohort.threads, trap, count)):
        raise trap


def violation_of(threads: Threads, trap: Trap, count: int = 1) -> Violation:
    slot = trap.slot or 0
    lane = lowest_bit(int(threads.registers[EXECUTION_MASK, slot])) if trap.lane is None else trap.lane
    invocation = int(threads.first_invocations(np.array(slot))) + lane
    return Violation(trap.kind, trap.problem, trap.ip - threads.pipeline.kernel_start, invocation, count)


def _in_buffer(cohort: Cohort, buffer: BufferObject, offsets: Array, on: Array | None) -> Part:
    """A thread may touch only its own block of private memory or scratch."""
    if not buffer.per_thread:
        return Part(buffer, 0, buffer.size, offsets, on)
    start = cohort.slots * buffer.per_thread
    return Part(buffer, start, buffer.per_thread, offsets - start.astype(np.uint32), on)


def _shared(cohort: Cohort, offsets: Array, on: Array | None) -> Part:
    threads = cohort.threads
    start = cohort.slots // threads.pipeline.threads_per_group * threads.shared_stride
    if threads.pipeline.from_intel:
        # Hardware ignores the top bits, and Intel's compiler sets one so that no pointer to local memory is null.
        offsets = ((offsets << _IGNORED_SHARED_BITS).view(np.int32) >> _IGNORED_SHARED_BITS).view(np.uint32)
    return Part(threads.shared, start, threads.pipeline.shared_bytes, offsets, on)


def stateless(send: Send, based: bool) -> Space:
    """Offsets from the general state base, and from the base in the header if there is one."""
    row = send.header(BUFFER_BASE) if based else None

    def place(cohort: Cohort, offsets: Array, on: Array | None) -> Part:
        pipeline = cohort.threads.pipeline
        buffer = pipeline.memory.find(pipeline.general_base)
        if buffer is None:
            problem = "a stateless message, in a kernel that asked for no scratch space"
            raise Refusal(Trap(FaultKind.OUT_OF_BOUNDS, problem))
        start = pipeline.general_base - buffer.address
        base = start if row is None else start + (cohort[row] & _BUFFER_BASE_MASK)
        return _in_buffer(cohort, buffer, offsets + base, on)

    return place


def _in_surface(index: int, cohort: Cohort, offsets: Array, on: Array | None) -> Part:
    try:
        surface = cohort.threads.pipeline.surface(index)
    except Trap as trap:
        raise Refusal(trap) from None
    if surface.format is not None:
        problem = f"an untyped message to {surface.buffer.name}, which is bound as an image"
        raise Refusal(Trap(FaultKind.ILLEGAL, problem))
    return Part(surface.buffer, surface.start, surface.size, offsets, on)


def space(send: Send) -> Space:
    """What the message's binding table index stands for."""
    index = send.message.bti
    if index == BTI_SLM:
        return _shared
    if index in (BTI_STATELESS, BTI_STATELESS_NON_COHERENT):
        return stateless(send, send.message.header)
    return partial(_in_surface, index)


def by_address(cohort: Cohort, low: Array, high: Array, on: Array | None, operation: Operation) -> list[Part]:
    """Sorts 64-bit addresses by their high dword, which names a buffer object."""
    memory, parts = cohort.threads.pipeline.memory, []
    remaining = on  # As in `Part`, None stands for every channel.
    while True:
        high_dword = int(high.flat[0 if remaining is None else remaining.argmax()])
        elsewhere = high != high_dword
        if remaining is not None:
            elsewhere &= remaining
        is_last = not np.count_nonzero(elsewhere)
        here = remaining
        if not is_last:
            here = ~elsewhere if remaining is None else remaining & ~elsewhere
        buffer = memory.find(high_dword << 32)
        if buffer is None:
            guilty = np.ones(low.shape, bool) if here is None else here
            survive(cohort, _unmapped(cohort, join(low, high), guilty, operation), int(guilty.sum()))
            buffer = _NOWHERE
        parts.append(_in_buffer(cohort, buffer, low, here))
        if is_last:
            return parts
        remaining = elsewhere


def _unmapped(cohort: Cohort, addresses: Array, guilty: Array, operation: Operation) -> Trap:
    row, column = first_culprit(guilty)
    address = int(addresses[row, column])
    near = cohort.threads.pipeline.memory.nearest(address)
    where = "outside every buffer"
    if near is not None:
        where = f"at offset {address - near.address} of {near.name}, which has {plural(near.size, 'byte')}"
    problem = f"{operation} {where}"
    return cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, operation.channel(row), address)


def _refuse(cohort: Cohort, part: Part, operation: Operation, guilty: Array, kind: FaultKind) -> Array:
    """Fault if any of the `guilty` channels is on. If the run goes on, give those channels."""
    guilty = guilty if part.on is None else guilty & part.on
    if not guilty.any() or part.buffer is _NOWHERE:
        return guilty
    row, column = first_culprit(guilty)
    offset = int(part.offsets[row, column].view(np.int32))
    problem = f"{operation} at offset {offset} of {part.buffer.name}, which "
    if kind is FaultKind.MISALIGNED:
        problem += f"is not a multiple of {operation.alignment}"
    else:
        problem += f"has {plural(part.size, 'byte')}" + (" for each thread" if part.buffer.per_thread else "")
    start = int(np.broadcast_to(part.start, cohort.size)[column])
    address = offset if part.buffer is cohort.threads.shared else part.buffer.address + start + offset
    trap = cohort.trap(kind, problem, column, operation.channel(row), address % (1 << 64))
    survive(cohort, trap, int(guilty.sum()))
    return guilty


def _refuse_gaps(cohort: Cohort, part: Part, operation: Operation, size: int) -> Iterator[Array]:
    """The same for an access to the room that the runtime has left between the arrays of shared local memory."""
    for gap in cohort.threads.pipeline.shared_gaps:
        # A widened read need only begin outside.
        offsets, reach = (part.offsets[:1], 1) if operation.widened else (part.offsets, size)
        guilty = (offsets < gap.stop) & (offsets + reach > gap.start)
        if part.on is not None:
            guilty = guilty & part.on[: len(offsets)]
        if guilty.any():
            row, column = first_culprit(guilty)
            offset = int(offsets[row, column])
            problem = f"{operation} at offset {offset} of {part.buffer.name}, past the array that ends at {gap.start}"
            trap = cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, operation.channel(row), offset)
            survive(cohort, trap, int(guilty.sum()))
            yield guilty


def checked(cohort: Cohort, part: Part, operation: Operation, size: int | None = None) -> Array:
    """Each channel's offset into the buffer object, once all are known to be sound. One that is off gets a safe one.

    `size` is how many of the bytes must be in bounds, if not all. Where a run goes on after a fault, the guilty
    channels get an offset past the end of the buffer object: see `_divert`.
    """
    offsets = part.offsets if part.on is None else part.offsets * part.on  # Quicker than `where`.
    # Intel's compiler may read a dword to get at the last bytes of a buffer whose size is not a multiple of four.
    may_straddle = cohort.threads.pipeline.from_intel and not operation.writes and operation.alignment > 1
    last = (align(part.size, 4) if may_straddle else part.size) - (size or operation.size)
    # One pass gives both a bound on the largest offset and the low bits of all.
    ored = int(np.bitwise_or.reduce(offsets, axis=None))
    refused: list[Array] = []
    if ored > last and int(offsets.max()) > last:
        beyond = offsets > last
        if operation.widened:
            beyond &= (offsets[0] >= part.size) | (offsets - offsets[0] >= _LONGEST_RUN)
        refused.append(_refuse(cohort, part, operation, beyond, FaultKind.OUT_OF_BOUNDS))
    if part.buffer is cohort.threads.shared:
        refused += _refuse_gaps(cohort, part, operation, size or operation.size)
    if ored % operation.alignment:
        refused.append(_refuse(cohort, part, operation, offsets % operation.alignment != 0, FaultKind.MISALIGNED))
    places = offsets.astype(np.intp)
    if not isinstance(part.start, int) or part.start:
        places += part.start
    for guilty in refused:
        if guilty.any():
            places = np.where(guilty, _divert(part.buffer), places)
    return places


def _divert(buffer: BufferObject) -> int:
    """An offset into the spare bytes after a buffer object, at which a read finds zeros and a write does no harm."""
    start = align(buffer.size, 8)
    buffer.elements[1][start:] = 0
    return start


def announce_transfer(
    cohort: Cohort, transfer: Transfer, buffer: BufferObject, places: Array, on: Array | None
) -> None:
    """Tell the listeners which registers a message of the kernel's moves to or from memory."""
    pipeline = cohort.threads.pipeline
    for listener in pipeline.listeners:
        if isinstance(listener, InstructionListener) and cohort.ip >= pipeline.kernel_start:
            listener.on_transfer(cohort, transfer, buffer, places, on)


def announce(
    cohort: Cohort,
    buffer: BufferObject,
    places: Array,
    on: Array | None,
    operation: Operation,
    written: Array | None = None,
) -> None:
    """Tell the listeners of an access. `written` is as in `MemoryAccess`."""
    threads = cohort.threads
    listeners = [each for each in threads.pipeline.listeners if operation.writes or each.reads]
    if not listeners or buffer.is_window:
        return
    enabled = places < buffer.size if on is None else on & (places < buffer.size)
    invocations = threads.first_invocations(cohort.slots)
    if operation.first_channel is not None and not operation.is_collective:
        invocations = invocations + operation.first_channel + np.arange(len(places))[:, None]
    access = MessageAccess(
        kind=operation.kind,
        buffer=buffer,
        space=_memory_space(cohort, buffer),
        offsets=places,
        size=operation.size,
        enabled=enabled,
        invocations=np.broadcast_to(invocations, places.shape),
        instruction=cohort.ip - threads.pipeline.kernel_start,
        is_collective=operation.is_collective,
        written=written,
        slots=cohort.slots,
        first_channel=operation.first_channel,
    )
    for listener in listeners:
        listener.on_access(access)


def _memory_space(cohort: Cohort, buffer: BufferObject) -> MemorySpace:
    if buffer is cohort.threads.shared:
        return "shared"
    return "private" if buffer.per_thread else "global"
