"""From the addresses in a message to checked offsets into a buffer object. No access to memory goes around this."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from irval.backend_gen.isa import BTI_SLM, BTI_STATELESS, BTI_STATELESS_NON_COHERENT
from irval.device.eu.regions import join
from irval.device.eu.threads import Cohort, first_culprit
from irval.device.events import MemoryAccess
from irval.device.faults import FaultKind, Trap
from irval.device.memory import Array, BufferObject
from irval.device.shared.payload import BUFFER_BASE, Send
from irval.text import plural

_LONGEST_RUN = 128  # With what one channel reads, it stays within the slack after a buffer object.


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

    verb: str
    size: int
    alignment: int
    first_channel: int | None
    widened: bool = False
    """The channels may be one run that a compiler rounded up, which then need only begin in bounds."""

    @property
    def writes(self) -> bool:
        return self.verb != "read"


Space: TypeAlias = Callable[[Cohort, Array, Array | None], Part]
"""Places 32-bit offsets, given which of them are on."""


def _in_buffer(cohort: Cohort, buffer: BufferObject, offsets: Array, on: Array | None) -> Part:
    """A thread may touch only its own block of private memory or scratch."""
    if not buffer.per_thread:
        return Part(buffer, 0, buffer.size, offsets, on)
    start = cohort.slots * buffer.per_thread
    return Part(buffer, start, buffer.per_thread, offsets - start.astype(np.uint32), on)


def _shared(cohort: Cohort, offsets: Array, on: Array | None) -> Part:
    threads = cohort.threads
    start = cohort.slots // threads.pipeline.threads_per_group * threads.shared_stride
    # Hardware ignores the top bits, and Intel's compiler sets one so that no pointer to local memory is null.
    offsets = ((offsets << 4).view(np.int32) >> 4).view(np.uint32)
    return Part(threads.shared, start, threads.pipeline.shared_bytes, offsets, on)


def stateless(send: Send, based: bool) -> Space:
    """Offsets from the general state base, and from the base in the header if there is one."""
    general_base = send.pipeline.general_base
    buffer = send.pipeline.memory.find(general_base)
    if buffer is None:
        raise Trap(FaultKind.OUT_OF_BOUNDS, "a stateless message, in a kernel that asked for no scratch space")
    start, row = general_base - buffer.address, send.header(BUFFER_BASE) if based else None

    def place(cohort: Cohort, offsets: Array, on: Array | None) -> Part:
        return _in_buffer(cohort, buffer, offsets + (start if row is None else (cohort[row] & 0xFFFF_FC00) + start), on)

    return place


def space(send: Send) -> Space:
    """What the message's binding table index stands for."""
    index = send.message.bti
    if index == BTI_SLM:
        return _shared
    if index in (BTI_STATELESS, BTI_STATELESS_NON_COHERENT):
        return stateless(send, send.message.header)
    surface = send.pipeline.surface(index)
    if surface.format is not None:
        raise Trap(FaultKind.ILLEGAL, f"an untyped message to {surface.buffer.name}, which is bound as an image")
    return lambda _, offsets, on: Part(surface.buffer, surface.start, surface.size, offsets, on)


def by_address(cohort: Cohort, low: Array, high: Array, on: Array | None, operation: Operation) -> list[Part]:
    """Sorts 64-bit addresses by their high dword, which names a buffer object."""
    memory, parts = cohort.threads.pipeline.memory, []
    left = on
    while True:
        page = int(high.flat[0 if left is None else left.argmax()])
        others = high != page if left is None else (high != page) & left
        mixed = np.count_nonzero(others)
        here = left if not mixed else ~others if left is None else left ^ others
        buffer = memory.find(page << 32)
        if buffer is None:
            raise _unmapped(cohort, join(low, high), np.ones(low.shape, bool) if here is None else here, operation)
        parts.append(_in_buffer(cohort, buffer, low, here))
        if not mixed:
            return parts
        left = others


def _describe(operation: Operation) -> str:
    return f"{operation.verb} of {plural(operation.size, 'byte')}"


def _channel(operation: Operation, row: int) -> int | None:
    return None if operation.first_channel is None else operation.first_channel + row


def _unmapped(cohort: Cohort, addresses: Array, guilty: Array, operation: Operation) -> Trap:
    row, column = first_culprit(guilty)
    address = int(addresses[row, column])
    near = cohort.threads.pipeline.memory.nearest(address)
    where = "outside every buffer"
    if near is not None:
        where = f"at offset {address - near.address} of {near.name}, which has {plural(near.size, 'byte')}"
    problem = f"{_describe(operation)} {where}"
    return cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, _channel(operation, row), address)


def _refuse(cohort: Cohort, part: Part, operation: Operation, guilty: Array, kind: FaultKind) -> None:
    guilty = guilty if part.on is None else guilty & part.on
    if not guilty.any():
        return
    row, column = first_culprit(guilty)
    offset = int(part.offsets[row, column].view(np.int32))
    problem = f"{_describe(operation)} at offset {offset} of {part.buffer.name}, which "
    if kind is FaultKind.MISALIGNED:
        problem += f"is not a multiple of {operation.alignment}"
    else:
        problem += f"has {plural(part.size, 'byte')}" + (" for each thread" if part.buffer.per_thread else "")
    start = int(np.broadcast_to(part.start, cohort.size)[column])
    address = offset if part.buffer is cohort.threads.shared else part.buffer.address + start + offset
    raise cohort.trap(kind, problem, column, _channel(operation, row), address % (1 << 64))


def checked(cohort: Cohort, part: Part, operation: Operation, size: int | None = None) -> Array:
    """Each channel's offset into the buffer object, once all are known to be sound. One that is off gets a safe one.

    `size` is how many of the bytes must be in bounds, if not all.
    """
    offsets = part.offsets if part.on is None else part.offsets * part.on
    # A dword may be read to get at the last bytes of a buffer whose size is not a multiple of four.
    room = part.size if operation.writes or operation.alignment == 1 else part.size + 3 & ~3
    last = room - (size or operation.size)
    ored = int(np.bitwise_or.reduce(offsets, axis=None))
    if ored > last and int(offsets.max()) > last:
        beyond = offsets > last
        if operation.widened:
            beyond &= (offsets[0] >= part.size) | (offsets - offsets[0] >= _LONGEST_RUN)
        _refuse(cohort, part, operation, beyond, FaultKind.OUT_OF_BOUNDS)
    if ored % operation.alignment:
        _refuse(cohort, part, operation, offsets % operation.alignment != 0, FaultKind.MISALIGNED)
    places = offsets.astype(np.intp)
    if not isinstance(part.start, int) or part.start:
        places += part.start
    return places


def announce(cohort: Cohort, buffer: BufferObject, places: Array, on: Array | None, operation: Operation) -> None:
    """Tell the listeners of an access. Callers first see that there are any."""
    listeners = [each for each in cohort.threads.pipeline.listeners if operation.writes or each.reads]
    if listeners:
        enabled = np.broadcast_to(True if on is None else on, places.shape)
        size, channel = operation.size, operation.first_channel
        access = MemoryAccess(buffer, places, size, enabled, cohort.slots, channel, operation.writes, cohort.ip)
        for listener in listeners:
            listener.on_access(access)
