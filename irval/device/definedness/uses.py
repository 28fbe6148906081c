"""The listener that finds where a kernel uses undefined bits: in a branch, in an address or in an output."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache

import numpy as np

from irval.backend_gen.binary.probes import PROBE_STEP, Probe
from irval.backend_gen.isa import Instruction, Msg, Pred
from irval.checkers.uninitialized.checker import Use, UseKind
from irval.device.definedness.excuses import Excuses
from irval.device.definedness.instructions import may_send, send_of
from irval.device.definedness.registers import registers_in
from irval.device.definedness.tracker import Definedness
from irval.device.eu.predication import flag_place
from irval.device.eu.threads import GRF_DWORDS, Cohort, Lanes, Rows, Step
from irval.device.events import InstructionListener, Transfer
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job
from irval.device.shared.payload import components
from irval.device.state import Pipeline
from irval.launch.model import IMAGE_FORMATS, Array

_PROBED: dict[UseKind, Probe] = {"branch": Probe.BRANCH, "address": Probe.ADDRESS}
_TEXEL_WRITES = (Msg.TYPED_WRITE, Msg.TYPED_ATOMIC)


class Uses(InstructionListener):
    """It must come before `definedness` among the job's listeners, to see each message's registers as they were sent.

    Where the kernel has probes, they name the source's branches and addresses. Otherwise all of the code's are judged.
    """

    reads = False

    def __init__(self, job: Job, definedness: Definedness, excuses: Excuses, on_use: Callable[[Use], object]) -> None:
        self._job, self._registers, self._on_use = job, definedness.registers, on_use
        self._unset_in_buffer = definedness.unset_in_buffer
        self._probes = job.windows.probes if job.windows else None
        self._copies_padding = np.zeros(job.max_threads, bool)
        self._sending: Instruction | None = None
        self._excuses = excuses
        self._place_of = cache(job.place_of)
        self._last: tuple[Hashable, int] = None, 0
        self._checked_lines = {check.line for check in job.binary.checks.sites} if job.kernel.nir else set()

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        if inst.op.is_send:
            step = self._sending_step(step, inst, pipeline)
        if inst.pred is not None and (inst.op.is_branch or inst.op.is_send) and self._probes is None:
            step = self._deciding_step(step, inst, offset)
        return step

    def on_transfer(
        self, cohort: Cohort, transfer: Transfer, buffer: BufferObject, places: Array, on: Array | None
    ) -> None:
        if transfer.combines:
            self._judge("atomic", cohort, self._unset_in_buffer(buffer, places), on, buffer.name)
        if buffer is self._probes:
            self._probe(cohort, transfer, places, on)
        elif self._registers.suspects:
            if self._probes is None:
                self._judge("address", cohort, self._unset(cohort, transfer.address), on)
            if transfer.sent and not buffer.per_thread and buffer is not cohort.threads.shared:
                unset = self._unset_output(cohort, transfer, buffer, places, on)
                self._judge("output", cohort, unset, on, buffer.name)

    def _probe(self, cohort: Cohort, transfer: Transfer, places: Array, on: Array | None) -> None:
        kinds = places // PROBE_STEP if on is None else np.where(on, places // PROBE_STEP, -1)
        self._copies_padding[cohort.slots] |= (kinds == Probe.PADDING_BEGINS).any(axis=0)
        self._copies_padding[cohort.slots] &= ~(kinds == Probe.PADDING_ENDS).any(axis=0)
        if (unset := self._unset_data(cohort, transfer)).any():
            for kind, probe in _PROBED.items():
                self._judge(kind, cohort, unset, kinds == probe)

    def _sending_step(self, step: Step, inst: Instruction, pipeline: Pipeline) -> Step:
        may_write_texels = may_send(inst, _TEXEL_WRITES, pipeline.target)

        def sending(cohort: Cohort) -> int | None:
            self._sending = inst
            if may_write_texels and self._registers.suspects:
                self._judge_texels(cohort, inst, pipeline)
            return step(cohort)

        return sending

    def _judge_texels(self, cohort: Cohort, inst: Instruction, pipeline: Pipeline) -> None:
        """Only the components that the image has are written."""
        send = send_of(inst, cohort, pipeline)
        message, on = send.message, send.channels()(cohort).on
        if message.kind not in _TEXEL_WRITES or not on.any():
            return
        surface = pipeline.surface(message.bti)
        if surface.format is not None:
            sent = [0] * message.atomic.operands if message.atomic is not None else components(message.channels)
            data = len(send.sent) - len(sent) * send.width
            stored = (n for n, component in enumerate(sent) if component < IMAGE_FORMATS[surface.format].channels)
            unset = sum((self._unset(cohort, send.field(data + n * send.width)) for n in stored), np.zeros_like(on))
            self._judge("output", cohort, unset, on, surface.buffer.name)

    def _deciding_step(self, step: Step, inst: Instruction, offset: int) -> Step:
        row, first = flag_place(inst)
        # A predicate that combines flags has one for each lane, though the instruction may have only one channel.
        is_one_flag = inst.exec_size == 1 and inst.pred is Pred.NORMAL
        channels = (1 << (inst.exec_size if inst.pred is Pred.NORMAL else self._job.simd)) - 1

        def deciding(cohort: Cohort) -> int | None:
            if row // GRF_DWORDS in self._registers.suspects:
                flags = (self._registers.of(cohort)[row] >> first) & channels
                lanes = np.negative(flags) if is_one_flag else flags << inst.channel_offset
                if (guilty := Lanes(lanes & cohort.mask, self._job.simd).on).any():
                    self._report(self._kind_of_branch(offset), cohort, guilty)
            return step(cohort)

        return deciding

    def _kind_of_branch(self, offset: int) -> UseKind:
        """In a kernel from NIR, a branch on the line of an access is that access's bounds check."""
        place = self._place_of(offset) if self._checked_lines else None
        return "address" if place and place.line in self._checked_lines else "branch"

    def _unset(self, cohort: Cohort, rows: Rows, size: int = 4) -> Array:
        """Whether the low `size` bytes of each dword in these rows have an undefined bit."""
        if self._registers.suspects.isdisjoint(registers_in(rows)):
            return np.zeros((1, cohort.size), bool)
        unset: Array = self._registers.of(cohort)[rows] << (32 - 8 * size) != 0
        return unset

    def _unset_data(self, cohort: Cohort, transfer: Transfer) -> Array:
        unset = np.zeros((1, cohort.size), bool)
        for piece in transfer.sent:
            unset = unset | self._unset(cohort, piece.rows, piece.size)
        return unset & ~self._copies_padding[cohort.slots]

    def _unset_output(
        self, cohort: Cohort, transfer: Transfer, buffer: BufferObject, places: Array, on: Array | None
    ) -> Array:
        unset = self._unset_data(cohort, transfer)
        if not unset.any():
            return unset
        shadow = self._registers.of(cohort)
        is_sent = np.broadcast_to(unset if on is None else unset & on, places.shape)
        sent = [(piece, byte) for piece in transfer.sent for byte in range(piece.size)]
        guilty = np.array([is_sent & ((shadow[piece.rows] >> 8 * byte) & 0xFF != 0) for piece, byte in sent])
        offsets = np.array([places + piece.offset + byte for piece, byte in sent])
        guilty[guilty] = self._excuses.holds_data(buffer, offsets[guilty])
        return np.asarray(guilty.any(axis=0))

    def _judge(self, kind: UseKind, cohort: Cohort, unset: Array, on: Array | None, target: str = "") -> None:
        """`unset` and `on` have a row for each channel of the message that is being sent."""
        inst, guilty = self._sending, unset if on is None else unset & on
        if inst is None or not guilty.any():
            return
        if inst.no_mask:  # The thread sends it for all of its live lanes.
            self._report(kind, cohort, Lanes(cohort.mask, self._job.simd).on & guilty.any(axis=0), target)
        else:
            self._report(kind, cohort, guilty, target, inst.channel_offset)

    def _report(self, kind: UseKind, cohort: Cohort, guilty: Array, target: str = "", first_lane: int = 0) -> None:
        lanes, columns = np.nonzero(guilty)
        if lanes.size:
            invocations = cohort.threads.first_invocations(cohort.slots)[columns] + first_lane + lanes
            offset = cohort.ip - cohort.threads.pipeline.kernel_start
            place = self._place_of(offset)
            if kind in _PROBED and self._excuses.is_in_built_in(_PROBED[kind], place.line if place else 0):
                return
            # An access may take several messages, and a bounds check before them. They count as one use.
            same, (before, earlier) = (kind, target, place, invocations.tobytes()), self._last
            self._last = same, offset
            if not (place and same == before and offset > earlier):
                self._on_use(Use(kind, offset, invocations, target))
