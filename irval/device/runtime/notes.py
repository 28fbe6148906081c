"""Telling the checkers what a kernel's source says and its Gen code does not: what a barrier orders, and more.

A kernel that was built from OpenCL C for the checkers sends its notes to the check port as it runs. Any other has a
table of them, or SPIR-V to make one of, in which the line of a fence or a barrier message is looked up.
"""

from __future__ import annotations

import os
from collections.abc import Hashable
from functools import cache

import numpy as np

from irval.backend_gen.binary.checks import NOTE_STEP, Note
from irval.backend_gen.isa import Instruction, Msg, decode_message
from irval.device.eu.threads import CHANNEL_BITS, Cohort, Step
from irval.device.events import InstructionListener, PortMessage
from irval.device.runtime.job import Job
from irval.device.state import Pipeline
from irval.interp.regions import partition
from irval.launch.events import Barrier, CopyStep, Fence
from irval.launch.model import Array
from irval.launch.ordering import Ordering, Scope, Sharing, strongest
from irval.ocloc.fences import fence_notes, unpacked
from irval.ocloc.known_faults import functions_of
from irval.ocloc.spirv import Module

_IN_LIBRARY = Ordering(scope=Scope.WORKGROUP, memory=("shared",))
"""A barrier inside a built-in function, such as `wait_group_events`."""


def live_invocations(cohort: Cohort) -> tuple[Array, Array]:
    """The invocation of each channel, and whether it is live. Both have the shape (channels, threads)."""
    simd = cohort.threads.pipeline.simd
    invocations = cohort.threads.first_invocations(cohort.slots) + np.arange(simd)[:, None]
    return invocations, cohort.mask & CHANNEL_BITS[:simd] != 0


def notes_of(job: Job) -> Notes:
    return SentNotes(job) if job.binary.checks.for_checkers and not job.kernel.nir else ListedNotes(job)


class Notes(InstructionListener):
    """Announces fences to the job's listeners, and says how far its code stands for its source."""

    reads = False

    def __init__(self, job: Job) -> None:
        self._job = job
        self.is_optimised = not (job.binary.checks.for_checkers or "-cl-opt-disable" in job.binary.build_options)
        """Whether the compiler may have merged, moved or removed accesses."""

    def sharing(self, instruction: Hashable) -> Sharing:
        return "plain"

    def hides_barriers(self) -> bool:
        """Whether the lanes of a thread may meet at a barrier that has left no message."""
        return False

    def unchecked(self) -> list[str]:
        """What the code does not show the checkers."""
        return []

    def _announce(self, fence: Fence) -> None:
        for listener in self._job.listeners:
            listener.on_fence(fence)
        # Compilers leave out the barrier message where a work group is one thread.
        if fence.ordering.waits == Scope.WORKGROUP and self._job.threads_per_group == 1:
            barrier = Barrier(np.unique(fence.invocations // np.prod(self._job.local_size)), fence.instruction)
            for listener in self._job.listeners:
                listener.on_barrier(barrier)


class SentNotes(Notes):
    """Announces the notes that the kernel sends."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._at_own_barrier = np.zeros(np.prod(job.groups) * np.prod(job.local_size), bool)
        self._in_atomic_step = np.zeros_like(self._at_own_barrier)
        self._has_atomic_steps = any(note.kind == "atomic" for note in job.binary.checks.notes or ())
        self._atomic_messages: set[Hashable] = set()

    def sharing(self, instruction: Hashable) -> Sharing:
        return "atomic" if instruction in self._atomic_messages else "plain"

    def on_port(self, message: PortMessage) -> bool:
        notes, numbers = self._job.binary.checks.notes or (), message.offsets // NOTE_STEP
        if not message.are_notes or numbers.max() >= len(notes):
            return False
        for number, which in partition(numbers):
            self._take(notes[number], message.invocations[which], message.values[which])
        return True

    def _take(self, note: Note, invocations: Array, values: Array) -> None:
        if note.kind == "fence":
            for value, which in partition(values):
                fence = Fence(invocations[which], unpacked(value), note)
                self._at_own_barrier[fence.invocations] = fence.ordering.waits == Scope.WORKGROUP
                self._announce(fence)
        elif note.kind == "atomic":
            self._in_atomic_step[invocations] = values != 0
        elif note.kind != "coherent":
            for listener in self._job.listeners:
                listener.on_copy(CopyStep(note.kind, invocations, values, note))

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        def barrier(cohort: Cohort) -> int | None:
            invocations, is_live = live_invocations(cohort)
            arrived = invocations[is_live]
            if (in_library := arrived[~self._at_own_barrier[arrived]]).size:
                self._announce(Fence(in_library, _IN_LIBRARY, offset))
            self._at_own_barrier[arrived] = False
            return step(cohort)

        def message(cohort: Cohort) -> int | None:
            invocations, is_live = live_invocations(cohort)
            if self._in_atomic_step[invocations[is_live]].any():
                self._atomic_messages.add(offset)
            return step(cohort)

        if _message_kind(inst, pipeline) is Msg.BARRIER:
            return barrier
        return message if inst.op.is_send and self._has_atomic_steps else step


class ListedNotes(Notes):
    """Announces a fence at each fence or barrier message. Where it cannot tell which, it takes the strongest."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.notes = _listed(job)
        """None if the binary does not show them."""
        self._fences = [note for note in self.notes or () if note.ordering]
        self._on_line = cache(self._find)

    def sharing(self, instruction: Hashable) -> Sharing:
        kinds = {note.kind for note in self._on_line(instruction)}
        return "atomic" if "atomic" in kinds else "coherent" if "coherent" in kinds else "plain"

    def hides_barriers(self) -> bool:
        if self.notes is None:
            return True
        is_one_thread = self.is_optimised and self._job.threads_per_group == 1
        return any(
            (each.waits == Scope.SUBGROUP and not (each.memory and self._job.kernel.nir))
            or (each.waits == Scope.WORKGROUP and is_one_thread)
            for each in (note.ordering for note in self._fences)
            if each
        )

    def unchecked(self) -> list[str]:
        missing = {
            "races of accesses that the compiler has merged or removed": self.is_optimised,
            "races within a hardware thread": self.hides_barriers(),
            "the flags of barriers": self.notes is None and self._job.kernel.barrier_count > 0,
            "the flags of each single barrier": self.is_optimised and len({each.ordering for each in self._fences}) > 1,
            "async copies": any(note.kind == "starts" for note in self.notes or ()),
        }
        return [what for what, is_missing in missing.items() if is_missing]

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        kind = _message_kind(inst, pipeline)
        if kind not in (Msg.BARRIER, Msg.MEMORY_FENCE, Msg.RENDER_MEMORY_FENCE):
            return step
        ordering = self._ordering(offset, may_be_merged=kind is not Msg.BARRIER or not self._job.kernel.nir)

        def fence(cohort: Cohort) -> int | None:
            invocations, is_live = live_invocations(cohort)
            self._announce(Fence(invocations[is_live], ordering, offset))
            return step(cohort)

        return fence

    def _ordering(self, offset: int, may_be_merged: bool) -> Ordering:
        on_line = [] if may_be_merged and self.is_optimised else self._on_line(offset)
        for notes in (on_line, self._fences):
            if orderings := [note.ordering for note in notes if note.ordering]:
                return strongest(orderings)
        return Ordering()

    def _find(self, instruction: Hashable) -> list[Note]:
        place = self._job.place_of(instruction) if self.notes and isinstance(instruction, int) else None
        if place is None:
            return []
        name = os.path.basename(place.file)
        return [note for note in self.notes or () if (os.path.basename(note.file), note.line) == (name, place.line)]


def _listed(job: Job) -> list[Note] | None:
    if job.binary.checks.notes is not None:
        return list(job.binary.checks.notes)
    if job.binary.spirv:
        module = Module(job.binary.spirv)
        return [note for function in functions_of(module, job.kernel.name) for note in fence_notes(module, function)]
    return None


def _message_kind(inst: Instruction, pipeline: Pipeline) -> Msg | None:
    if not inst.op.is_send or not isinstance(inst.desc, int):
        return None
    return decode_message(inst.sfid, inst.desc, pipeline.target).kind
