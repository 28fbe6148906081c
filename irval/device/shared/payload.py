"""A message as its shared function sees it: the dwords that were sent, and the registers for the reply."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from attrs import evolve, frozen

from irval.backend_gen.isa import Instruction, Message
from irval.backend_gen.isa.operands import File, Reg
from irval.backend_gen.isa.targets import GRF_COUNT
from irval.device.eu.predication import Enable, enable
from irval.device.eu.regions import rows_of
from irval.device.eu.threads import GRF_DWORDS, ONE_LANE, Cohort, Lanes, Rows
from irval.device.faults import illegal, unsupported
from irval.device.state import Origin, Pipeline
from irval.launch.faults import Trap
from irval.launch.model import Array

Handler: TypeAlias = Callable[[Cohort, Lanes], None]
Plan: TypeAlias = tuple[Enable, Handler]
"""Which channels take part in a message, and what it does when any do."""

GLOBAL_OFFSET, BUFFER_BASE, PIXEL_MASK = 2, 5, 7
"""Dwords of a data port header."""


@frozen
class Send:
    """`sent` and `reply` are the rows of the register file that hold each dword of the payload and the response."""

    inst: Instruction
    message: Message
    sent: list[int]
    reply: list[int]
    from_intel: bool

    @staticmethod
    def of(origin: Origin, inst: Instruction, message: Message, data_length: int) -> Send:
        lengths = (message.mlen, data_length)
        sent = [row for part, length in zip(inst.srcs, lengths, strict=False) for row in _rows(part, length)]
        discarded = inst.dst is None or inst.dst.file is File.NULL
        return Send(inst, message, sent, [] if discarded else _rows(inst.dst, message.rlen), origin.from_intel)

    @property
    def body(self) -> int:
        """The first dword after the header."""
        return GRF_DWORDS if self.message.header else 0

    @property
    def width(self) -> int:
        """How many dwords each of the message's parameters takes."""
        if self.message.simd not in (8, 16):
            raise unsupported("a message in SIMD4x2 or SIMD32 mode")
        return self.message.simd

    @property
    def count(self) -> int:
        """How many channels take part."""
        return min(self.inst.exec_size, self.width)

    def header(self, dword: int) -> int:
        """The row that holds this dword of the header."""
        if dword >= len(self.sent):
            raise illegal("the message has no header")
        return self.sent[dword]

    def field(self, start: int, count: int | None = None, stride: int = 1) -> Rows:
        """A dword for each channel, from dword `start` of the payload on."""
        return _pick(self.sent, start, count or self.count, stride, "payload")

    def result(self, start: int, count: int | None = None, stride: int = 1) -> Rows:
        """The same for the response."""
        return _pick(self.reply, start, count or self.count, stride, "response")

    def channels(self, pixel_mask: bool = False) -> Enable:
        """The channels that take part. In a surface message, the header can switch more of them off."""
        enabled = _enable(self.inst, self.count)
        if not (pixel_mask and self.message.header):
            return enabled
        row, shift, count = self.header(PIXEL_MASK), 8 * self.message.slot_group, self.count
        return lambda cohort: Lanes(enabled(cohort).bits & (cohort[row] >> shift), count)

    def threads(self) -> Enable:
        """One channel, which is on in each thread that sends the message."""
        enabled = _enable(self.inst, self.inst.exec_size)
        if self.inst.no_mask and self.inst.pred is None:
            return lambda cohort: cohort.lanes(ONE_LANE)
        return lambda cohort: Lanes((enabled(cohort).bits != 0).astype(np.uint32), 1)


@frozen
class BoundSend(Send):
    """A message of one launch. The plan for a plain `Send` serves all launches, so it cannot ask what is bound."""

    pipeline: Pipeline


class Refusal(Exception):
    """The launch has bound nothing that a message could go to. Its handler raises this before it has any effect."""

    def __init__(self, trap: Trap) -> None:
        self.trap = trap


def components(mask: int) -> list[int]:
    """The numbers of the components, red to alpha, that have their bit set in `mask`."""
    return [component for component in range(4) if (mask >> component) & 1]


def deliver(cohort: Cohort, rows: Rows, values: Array, on: Array | None) -> None:
    """Write a response to the channels that asked for it."""
    if on is None:
        cohort[rows] = values
    else:
        cohort.blend(rows, values, np.negative(on, dtype=np.uint32))


@lru_cache(maxsize=1 << 12)
def _enable(inst: Instruction, count: int) -> Enable:
    """The first `count` channels of a send, which has no write mask."""
    return enable(evolve(inst, exec_size=count, align16=False))


def _rows(operand: object, length: int) -> list[int]:
    if not length:
        return []
    if not isinstance(operand, Reg) or operand.file is not File.GRF or operand.indirect:
        raise unsupported("a message outside the directly addressed general registers")
    if operand.nr + length > GRF_COUNT:
        raise illegal("the message reaches past the last register")
    return list(range(GRF_DWORDS * operand.nr, GRF_DWORDS * (operand.nr + length)))


def _pick(rows: list[int], start: int, count: int, stride: int, what: str) -> Rows:
    picked = rows[start : start + count * stride : stride]
    if len(picked) < count or start < 0:
        raise illegal(f"the {what} is too short for this kind of message")
    return rows_of(picked)
