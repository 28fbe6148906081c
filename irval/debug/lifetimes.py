"""Where the life of a variable begins again, so that what an earlier call or iteration left in it is not its value."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from irval.backend_gen.binary.dwarf import expressions as dwarf
from irval.backend_gen.binary.dwarf.model import Variable
from irval.backend_gen.isa import Instruction
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.debug.frames import FrameReader
from irval.debug.hardware.memory import tag_of
from irval.debug.igc.calls import FRAME_POINTER
from irval.debug.igc.loops import loop_variables
from irval.debug.symbols.program import Program
from irval.debug.values.storage import Unavailable
from irval.device.definedness.tracker import Definedness
from irval.device.eu.threads import RESCHEDULE, Cohort, Lanes, Step
from irval.device.events import InstructionListener
from irval.device.runtime.job import Job
from irval.device.state import Pipeline
from irval.launch.model import Array


class _Extent(NamedTuple):
    """`size` bytes at `offset + lane * stride` in a frame. With no stride, it is the whole thread's."""

    offset: int
    stride: int
    size: int


class _LaneAtZero(NamedTuple):
    """A lane whose frame is at address 0, so that a variable's location comes out as its offset."""

    lane: int

    def register(self, number: int) -> bytes:
        return bytes([self.lane]) if number == dwarf.LANE_REGISTER else bytes(GRF_BYTES)

    def read(self, address: int, size: int) -> bytes:
        raise Unavailable("it is reached through a pointer")


class Lifetimes(InstructionListener):
    """Has `definedness` forget variables when a lane gets to the start of their function, or repeats their loop."""

    reads = False

    def __init__(self, job: Job, definedness: Definedness, program: Program, frames: FrameReader) -> None:
        self._job = job
        self._definedness = definedness
        self._buffer = job.scratch_buffer if program.is_nir else job.private_buffer
        self._before: dict[int, list[_Extent]] = {}
        self._after_jump: dict[int, list[_Extent]] = {}
        if program.is_optimized:
            return
        self._before = _by_address(_beginnings(program), frames)
        if not program.is_nir:
            self._after_jump = _by_address(loop_variables(program), frames)
        for routine in frames.calls.routines[1:]:
            if routine.frame_store is not None and program.scopes_at(routine.start):
                self._before[routine.frame_store].append(_Extent(0, 0, routine.frame_size))

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        def starting(cohort: Cohort) -> int | None:
            self._forget(self._before[offset], cohort, cohort.mask)
            return step(cohort)

        def repeating(cohort: Cohort) -> int | None:
            # The loop's first instruction would be too late: a stop there comes before it.
            following = step(cohort)
            goes_to = cohort.threads.ip[cohort.slots] if following == RESCHEDULE else following
            if goes_to is not None:
                self._forget(self._after_jump[offset], cohort, cohort.mask * (goes_to < pipeline.kernel_start + offset))
            return following

        return starting if offset in self._before else repeating if offset in self._after_jump else step

    def _forget(self, extents: list[_Extent], cohort: Cohort, lanes: Array) -> None:
        buffer, simd = self._buffer, self._job.simd
        if buffer is None:
            return
        # A buffer starts on a boundary of 4 GiB, so the low dword of an address is the offset in it.
        frame = cohort[FRAME_POINTER // 4] if self._job.kernel.has_stack_calls else cohort.slots * buffer.per_thread
        for start, stride, size in extents:
            starts = frame.astype(np.int64) + start
            if stride:
                starts = (starts + np.arange(simd)[:, None] * stride)[Lanes(lanes, simd).on]
            self._definedness.forget(buffer, starts, size)


def _by_address(variables: Iterator[tuple[int, Variable]], frames: FrameReader) -> dict[int, list[_Extent]]:
    extents: dict[int, list[_Extent]] = defaultdict(list)
    for address, variable in variables:
        with suppress(Unavailable, dwarf.LocationError):
            extents[address] += _extents_of(frames.corrected(variable))
    return extents


def _beginnings(program: Program) -> Iterator[tuple[int, Variable]]:
    """Variables, each with an address at which it has no value. A stack call has a whole new frame instead."""
    if program.is_nir:
        for call in program.callables:
            # The function's own first instruction may be that of a loop, so the call's statement is used.
            earlier = (at for at, row in program.statements.items() if row.line == call.call_line)
            start = max((at for at in earlier if at <= call.ranges[0][0]), default=None)
            if call.kind == "inlined" and start is not None:
                yield from ((start, variable) for variable in call.variables if not variable.is_temporary)
    elif not program.kernel.has_stack_calls:
        for function in program.functions:
            if start := function.ranges[0][0]:
                yield from ((start, variable) for scope in function.walk() for variable in scope.variables)


def _extents_of(variable: Variable) -> Iterator[_Extent]:
    """None for a variable that the lanes share, such as a constant or one in local memory."""
    for location in variable.locations[:1]:
        match [dwarf.evaluate(location.expression, _LaneAtZero(lane)) for lane in (0, 1)]:
            case [dwarf.InMemory(address=first), dwarf.InMemory(address=second)] if second > first:
                yield _Extent(first - tag_of(first), second - first, variable.type.size)
