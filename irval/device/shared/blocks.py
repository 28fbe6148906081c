"""Data port messages that move one run of dwords for a whole thread: oword, hword and scratch blocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from attrs import evolve

from irval.backend_gen.isa import Msg
from irval.device.eu import overreads
from irval.device.eu.predication import Enable, enable
from irval.device.eu.threads import GRF_DWORDS, Cohort, Lanes, Rows
from irval.device.events import Carried, Transfer
from irval.device.faults import unsupported
from irval.device.shared.addressing import (
    Operation,
    Part,
    announce,
    announce_transfer,
    by_address,
    checked,
    space,
    stateless,
)
from irval.device.shared.payload import BUFFER_BASE, GLOBAL_OFFSET, Plan, Send, deliver
from irval.launch.events import AccessKind
from irval.launch.model import Array

Locate: TypeAlias = Callable[[Cohort, Array | None], list[Part]]

_OWORD_DWORDS = 4
_SCRATCH = (Msg.SCRATCH_READ, Msg.SCRATCH_WRITE)
# These obey the execution mask dword by dword, which is what lets a compiler spill inside a branch.
_MASKED = (*_SCRATCH, Msg.OWORD_BLOCK_WRITE)
_IN_REGISTERS = (*_SCRATCH, Msg.A64_HWORD_BLOCK_READ, Msg.A64_HWORD_BLOCK_WRITE)
_OFFSET_IN_BYTES = (Msg.UNALIGNED_OWORD_BLOCK_READ, Msg.CONSTANT_UNALIGNED_OWORD_BLOCK_READ)


class _Block:
    """What reads and writes have in common."""

    def __init__(self, send: Send, kind: AccessKind) -> None:
        message = send.message
        self.dwords = (
            GRF_DWORDS * message.registers if message.kind in _IN_REGISTERS else _OWORD_DWORDS * message.owords
        )
        self.start = _OWORD_DWORDS if message.high_oword else 0
        self.whole = Operation(kind, size=4 * self.dwords, alignment=4)
        self.one_dword = Operation(kind, size=4, alignment=4)
        self.displacements = np.arange(self.dwords)[:, None]
        self.locate = _locator(send, self.whole)
        self._by_channel = message.kind in _MASKED and not send.inst.no_mask
        if self._by_channel and message.kind in _SCRATCH and not message.dword_channels:
            raise unsupported("a scratch message with oword channels and without NoMask")
        self.enabled: Enable = enable(evolve(send.inst, align16=False)) if self._by_channel else send.threads()

    def parts(self, cohort: Cohort, lanes: Lanes) -> list[tuple[Part, Array | None]]:
        """Where the blocks start, and which of their dwords move."""
        if lanes.all:
            return [(part, part.on) for part in self.locate(cohort, None)]
        parts = self.locate(cohort, (lanes.bits != 0)[None])
        if self._by_channel:
            return [(parts[0], lanes.on[(self.start + self.displacements[:, 0]) % lanes.count])]
        return [(part, part.on) for part in parts]


def _address_row(send: Send) -> Rows:
    """The row with the low dword of the address. A scratch message has only its thread's base in a register."""
    kind = send.message.kind
    if kind is not None and kind.is_a64:
        return send.field(0, 1)
    return send.field(BUFFER_BASE if kind in _SCRATCH else GLOBAL_OFFSET, 1)


def _locator(send: Send, operation: Operation) -> Locate:
    message = send.message
    if message.kind is not None and message.kind.is_a64:
        low, high = send.field(0, 1), send.field(1, 1)
        return lambda cohort, on: by_address(cohort, cohort[low], cohort[high], on, operation)
    if message.kind in _SCRATCH:
        scratch, offset = stateless(send, based=True), np.array([[message.offset]], np.uint32)
        return lambda cohort, on: [scratch(cohort, offset, on)]
    place, rows = space(send), send.field(GLOBAL_OFFSET, 1)
    unit = 1 if message.kind in _OFFSET_IN_BYTES else 4 * _OWORD_DWORDS
    return lambda cohort, on: [place(cohort, cohort[rows] * unit, on)]


def read_block(send: Send) -> Plan:
    """Compilers round a block up, so it need only begin in bounds. What lies beyond must not be used."""
    block = _Block(send, AccessKind.READ)
    rows = send.result(block.start, block.dwords) if send.reply else None
    transfer = Transfer(_address_row(send), received=() if rows is None else (Carried(0, 4, rows),))

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        found = [(part, on, checked(cohort, part, block.whole, size=1)) for part, on in block.parts(cohort, lanes)]
        for part, on, starts in found:
            index = (starts >> 2) + block.displacements
            values = part.buffer.elements[4].take(index, mode="clip")
            room = part.start + part.size - starts
            if room.min() < block.whole.size:
                inside = 4 * block.displacements < room
                values, index = np.where(inside, values, 0), np.where(inside, index, 0)
                if rows is not None:
                    offsets = starts - part.start + 4 * block.displacements
                    overreads.mark(cohort, rows, 4, offsets, on, part.buffer.name, part.size)
            if rows is not None:
                deliver(cohort, rows, values, on)
            if cohort.threads.pipeline.listeners:
                announce_transfer(cohort, transfer, part.buffer, 4 * index, on)
                announce(cohort, part.buffer, 4 * index, on, block.one_dword)

    return block.enabled, handle


def write_block(send: Send) -> Plan:
    block = _Block(send, AccessKind.WRITE)
    rows = send.field(GRF_DWORDS + block.start, block.dwords)
    transfer = Transfer(_address_row(send), sent=(Carried(0, 4, rows),))

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        found = [(part, on, checked(cohort, part, block.whole)) for part, on in block.parts(cohort, lanes)]
        for part, on, starts in found:
            index, cells = (starts >> 2) + block.displacements, part.buffer.elements[4]
            if on is None:
                cells[index] = cohort[rows]
            else:
                chosen = np.broadcast_to(on, index.shape)
                cells[index[chosen]] = cohort[rows][chosen]
            if cohort.threads.pipeline.listeners:
                announce_transfer(cohort, transfer, part.buffer, 4 * index, on)
                announce(cohort, part.buffer, 4 * index, on, block.one_dword)

    return block.enabled, handle
