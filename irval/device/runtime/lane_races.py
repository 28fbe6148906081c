"""The race checker on the device, where a message may stand for a whole thread and holds its data in registers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from irval.checkers.checker import Subject
from irval.checkers.races import Races
from irval.checkers.reports import Reports
from irval.device.eu.threads import Cohort
from irval.device.events import InstructionListener, MessageAccess, Transfer
from irval.device.memory import BufferObject
from irval.device.runtime.notes import live_invocations
from irval.launch.events import AccessKind, MemoryAccess
from irval.launch.model import Array


class LaneRaces(Races, InstructionListener):
    """`is_optimised` code may read more than the source does.

    If lanes are `in_step`, they may have met at a barrier that the code does not show, so they never race.
    """

    def __init__(self, subject: Subject, reports: Reports, *, is_optimised: bool, in_step: bool) -> None:
        super().__init__(subject, reports)
        self._is_optimised, self._in_step = is_optimised, in_step
        self._message: tuple[Cohort, Transfer, Array, int] | None = None

    def on_transfer(
        self, cohort: Cohort, transfer: Transfer, buffer: BufferObject, places: Array, on: Array | None
    ) -> None:
        self._message = cohort, transfer, places, cohort.ip - cohort.threads.pipeline.kernel_start

    def on_access(self, access: MemoryAccess) -> None:
        assert isinstance(access, MessageAccess)
        if access.space == "private" or access.instruction < 0:  # The debugger's system routine lies before the kernel.
            return
        for each in self._by_lane(access):
            super().on_access(evolve(each, is_collective=True) if self._in_step else each)

    def _by_lane(self, access: MessageAccess) -> Iterator[MessageAccess]:
        if self._message is None or self._message[3] != access.instruction:
            yield access
            return
        cohort, transfer, places, _ = self._message
        if access.kind is AccessKind.WRITE and access.written is None:
            start = int(access.offsets.flat[0] - places.flat[0])
            access = evolve(access, written=_sent_bytes(cohort, transfer, places)[..., start : start + access.size])
        if access.is_collective and self._is_optimised and access.kind is AccessKind.READ:
            access = evolve(_row(access, 0), size=min(access.size, 4))  # Only its start is sure to be used.
        if not access.is_collective or access.first_channel is None:
            yield access
        else:
            yield from (_for_live_lanes(_row(access, number), cohort) for number in range(len(access.offsets)))


def _for_live_lanes(row: MessageAccess, cohort: Cohort) -> MessageAccess:
    """A thread makes an access once where all of its live lanes have one address."""
    invocations, is_live = live_invocations(cohort)
    return evolve(
        row,
        offsets=np.broadcast_to(row.offsets, is_live.shape),
        enabled=row.enabled & is_live,
        invocations=invocations,
        is_collective=False,
        written=None if row.written is None else row.written.repeat(len(is_live), axis=0),
    )


def _row(access: MessageAccess, number: int) -> MessageAccess:
    row = slice(number, number + 1)
    return evolve(
        access,
        offsets=access.offsets[row],
        enabled=access.enabled[row],
        invocations=access.invocations[row],
        written=None if access.written is None else access.written[row],
    )


def _sent_bytes(cohort: Cohort, transfer: Transfer, places: Array) -> Array:
    """For each channel, the bytes from its address on."""
    sent = np.zeros((*places.shape, max(piece.offset + piece.size for piece in transfer.sent)), np.uint8)
    for piece in transfer.sent:
        dwords = np.ascontiguousarray(cohort[piece.rows])[..., None]
        sent[..., piece.offset : piece.offset + piece.size] = dwords.view(np.uint8)[..., : piece.size]
    return sent
