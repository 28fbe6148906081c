"""Data port messages in which each channel has an address of its own: gathers, scatters and untyped atomics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from irval.backend_gen.isa import Msg
from irval.device.eu import overreads
from irval.device.eu.threads import Cohort, Lanes, Rows
from irval.device.events import Carried, Transfer
from irval.device.memory import BufferObject
from irval.device.shared.addressing import Operation, Part, announce, announce_transfer, by_address, checked, space
from irval.device.shared.atomics import atomic_transfer, atomic_update
from irval.device.shared.check_port import is_bound_to_port, reporter
from irval.device.shared.payload import GLOBAL_OFFSET, Plan, Send, components, deliver
from irval.launch.events import AccessKind
from irval.launch.model import Array

Locate: TypeAlias = Callable[[Cohort, Lanes], list[tuple[Part, Array]]]
"""Gives each part of a message, with its channels' checked offsets into the buffer object."""

_UNTYPED = (Msg.UNTYPED_READ, Msg.UNTYPED_WRITE, Msg.A64_UNTYPED_READ, Msg.A64_UNTYPED_WRITE)
_BY_DWORD = (Msg.DWORD_SCATTERED_READ, Msg.DWORD_SCATTERED_WRITE, Msg.CONSTANT_DWORD_SCATTERED_READ)
_BY_BYTE = (Msg.BYTE_SCATTERED_READ, Msg.BYTE_SCATTERED_WRITE)


class Piece(NamedTuple):
    """`size` bytes at `offset` from a channel's address, which travel in every `stride`-th dword from `start` on."""

    offset: int
    size: int
    start: int
    stride: int = 1


def _pieces(send: Send) -> tuple[Sequence[Piece], int]:
    """What each channel transfers, and the alignment that its address needs."""
    message, width = send.message, send.width
    if message.kind in _UNTYPED:
        wanted = components(message.channels)
        return [Piece(4 * component, 4, n * width) for n, component in enumerate(wanted)], 4
    if message.kind in _BY_DWORD:
        return [Piece(0, 4, 0)], 4
    if message.kind in _BY_BYTE:
        return [Piece(0, message.element_size, 0)], 1
    # What is left are the A64 scattered messages, of bytes, dwords or qwords.
    if message.element_size == 1:
        if message.elements == 8:
            return [Piece(0, 4, 0, 2), Piece(4, 4, 1, 2)], 1
        return [Piece(0, message.elements, 0)], 1
    dwords = message.element_size // 4
    return [
        Piece(4 * (dwords * n + half), 4, dwords * n * width + half, dwords)
        for n in range(message.elements)
        for half in range(dwords)
    ], 4


def _locator(send: Send, operation: Operation) -> tuple[Locate, int]:
    """How to find each channel's memory, and the dword of the payload at which the addresses end."""
    kind, body = send.message.kind, send.body
    if kind is not None and kind.is_a64:
        low, high = send.field(body, stride=2), send.field(body + 1, stride=2)

        def locate_anywhere(cohort: Cohort, lanes: Lanes) -> list[tuple[Part, Array]]:
            parts = by_address(cohort, cohort[low], cohort[high], None if lanes.all else lanes.on, operation)
            return [(part, checked(cohort, part, operation)) for part in parts]

        return locate_anywhere, body + 2 * send.width
    place, rows = space(send), send.field(body)
    in_dwords = kind in _BY_DWORD
    global_offset = send.header(GLOBAL_OFFSET) if send.message.header and kind in (*_BY_DWORD, *_BY_BYTE) else None

    def locate(cohort: Cohort, lanes: Lanes) -> list[tuple[Part, Array]]:
        offsets = cohort[rows] if global_offset is None else cohort[rows] + cohort[global_offset]
        part = place(cohort, offsets << 2 if in_dwords else offsets, None if lanes.all else lanes.on)
        return [(part, checked(cohort, part, operation))]

    return locate, body + send.width


def _address_rows(send: Send) -> Rows:
    """The rows with the low dword of each channel's address."""
    kind = send.message.kind
    return send.field(send.body, stride=2 if kind is not None and kind.is_a64 else 1)


def _carried(pieces: Sequence[Piece], rows: Sequence[tuple[int, Rows]], alignment: int) -> tuple[Carried, ...]:
    return tuple(
        Carried(piece.offset, piece.size, its_rows, is_aligned=alignment == 4)
        for piece, (_, its_rows) in zip(pieces, rows, strict=False)  # A reply may be discarded.
    )


def _operation(send: Send, kind: AccessKind, pieces: Sequence[Piece], alignment: int) -> Operation:
    return Operation.by_channel(send, kind, pieces[-1].offset + pieces[-1].size, alignment)


def _announce(cohort: Cohort, part: Part, places: Array, operation: Operation, pieces: Sequence[Piece]) -> None:
    """Pieces with gaps between them are announced one by one."""
    if sum(piece.size for piece in pieces) == operation.size:
        announce(cohort, part.buffer, places, part.on, operation)
        return
    for piece in pieces:
        announce(cohort, part.buffer, places + piece.offset, part.on, operation._replace(size=piece.size))


def _indexed(buffer: BufferObject, places: Array, size: int, alignment: int) -> tuple[Array, Array]:
    """An array of the buffer's `size`-byte numbers, and the index in it of each place."""
    if alignment < size:
        return buffer.unaligned(size), places
    return buffer.elements[size], places >> 2 if size == 4 else places


def _skip(piece: Piece, alignment: int) -> int:
    """How many of `_indexed`'s numbers lie between a channel's address and this piece."""
    return piece.offset if alignment < piece.size else piece.offset // piece.size


def _mark_overreads(cohort: Cohort, transfer: Transfer, part: Part, offsets: Array, size: int) -> None:
    if int(offsets.max()) + size > part.size:
        for each in transfer.received:
            overreads.mark(cohort, each.rows, each.size, offsets + each.offset, part.on, part.buffer.name, part.size)


def _refuse_overreads(cohort: Cohort, transfer: Transfer, lanes: Lanes) -> None:
    if cohort.threads.overreads:
        for each in transfer.sent:
            overreads.refuse_sent(cohort, each.rows, each.size, lanes.on)


def gather(send: Send) -> Plan:
    pieces, alignment = _pieces(send)
    size = pieces[0].size
    operation = _operation(send, AccessKind.READ, pieces, alignment)
    operation = operation._replace(widened=send.inst.no_mask and send.from_intel)
    locate, _ = _locator(send, operation)
    results = [(_skip(each, alignment), send.result(each.start, stride=each.stride)) for each in pieces if send.reply]
    transfer = Transfer(_address_rows(send), received=_carried(pieces, results, alignment))

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        for part, places in locate(cohort, lanes):
            if operation.widened or part.size % 4:
                _mark_overreads(cohort, transfer, part, places - part.start, operation.size)
            numbers, index = _indexed(part.buffer, places, size, alignment)
            for skip, rows in results:
                # `take` is the quicker, but would first copy an array whose elements overlap.
                values = numbers[skip:][index] if alignment < size else numbers[skip:].take(index)
                deliver(cohort, rows, values, part.on)
            if cohort.threads.pipeline.listeners:
                announce_transfer(cohort, transfer, part.buffer, places, part.on)
                _announce(cohort, part, places, operation, pieces)

    return send.channels(pixel_mask=send.message.kind is Msg.UNTYPED_READ), handle


def scatter(send: Send) -> Plan:
    pieces, alignment = _pieces(send)
    size = pieces[0].size
    operation = _operation(send, AccessKind.WRITE, pieces, alignment)
    locate, data = _locator(send, operation)
    sources = [(_skip(each, alignment), send.field(data + each.start, stride=each.stride)) for each in pieces]
    transfer = Transfer(_address_rows(send), sent=_carried(pieces, sources, alignment))

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        _refuse_overreads(cohort, transfer, lanes)
        for part, places in locate(cohort, lanes):
            numbers, index = _indexed(part.buffer, places if part.on is None else places[part.on], size, alignment)
            for skip, rows in sources:
                numbers[skip:][index] = cohort[rows] if part.on is None else cohort[rows][part.on]
            if cohort.threads.pipeline.listeners:
                announce_transfer(cohort, transfer, part.buffer, places, part.on)
                _announce(cohort, part, places, operation, pieces)

    return send.channels(pixel_mask=send.message.kind is Msg.UNTYPED_WRITE), handle


def atomic(send: Send) -> Plan:
    report = reporter(send)
    if is_bound_to_port(send):

        def handle_port(cohort: Cohort, lanes: Lanes) -> None:
            report(cohort, lanes)

        return send.channels(pixel_mask=True), handle_port
    size = send.message.element_size
    operation = Operation.by_channel(send, AccessKind.ATOMIC, size, size)
    locate, data = _locator(send, operation)
    update, transfer = atomic_update(send, data, operation), atomic_transfer(send, data, _address_rows(send))

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        if report(cohort, lanes):
            return
        _refuse_overreads(cohort, transfer, lanes)
        for part, places in locate(cohort, lanes):
            announce_transfer(cohort, transfer, part.buffer, places, part.on)
            update(cohort, part.buffer, places, lanes.on if part.on is None else part.on)

    return send.channels(pixel_mask=send.message.kind in (Msg.UNTYPED_ATOMIC, Msg.UNTYPED_FLOAT_ATOMIC)), handle
