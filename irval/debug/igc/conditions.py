"""Intel's compiler makes branches of `?:`, `&&` and `||`, so their results take no undefined bit from the condition.

What a statement stores after it has branched on an undefined flag is therefore made undefined here.
"""

import re
from collections import defaultdict

import numpy as np

from irval.backend_gen.binary.dwarf.model import LineRow
from irval.backend_gen.isa import Instruction, Pred
from irval.debug.symbols.program import Program
from irval.device.definedness import Definedness
from irval.device.eu.predication import flag_place
from irval.device.eu.threads import GRF_DWORDS, Cohort, Lanes, Step
from irval.device.events import InstructionListener, Transfer
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job
from irval.device.state import Pipeline
from irval.launch.events import Dispatched
from irval.launch.model import Array

_Statement = tuple[str, int]  # A file, and the line at which the statement starts.
_GOES_ON = re.compile(r"(?:[?=&|(]|\s:)\s*(?://.*)?$")
_CONTINUES = re.compile(r"\s*(?:[?:]|&&|\|\|)")


class UndefinedConditions(InstructionListener):
    """It must come after `definedness` among the job's listeners."""

    reads = False

    def __init__(self, job: Job, definedness: Definedness, program: Program) -> None:
        self._job = job
        self._definedness = definedness
        self._program = program
        # For each statement and thread, a bit for each lane that has branched there on an undefined flag.
        self._lanes: dict[_Statement, Array] = defaultdict(lambda: np.zeros(job.max_threads, np.uint32))
        self._messages: dict[int, tuple[_Statement, int]] = {}  # By address: the statement, and the first channel.
        self._starts = {self._statement(row): address for address, row in reversed(program.statements.items())}

    def on_dispatch(self, dispatched: Dispatched) -> None:
        self._lanes.clear()

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        row = self._program.row_at(offset)
        if row is None:
            return step
        statement = self._statement(row)
        if inst.op.is_send and not inst.no_mask:
            self._messages[pipeline.kernel_start + offset] = statement, inst.channel_offset
        if inst.op.is_branch and inst.pred is not None:
            step = self._noting(step, inst, statement)
        return self._afresh(step, statement) if self._starts.get(statement) == offset else step

    def on_transfer(
        self, cohort: Cohort, transfer: Transfer, buffer: BufferObject, places: Array, on: Array | None
    ) -> None:
        if not (self._lanes and transfer.sent and cohort.ip in self._messages) or buffer is self._job.scratch_buffer:
            return
        statement, first_channel = self._messages[cohort.ip]
        if statement in self._lanes:
            doubtful = Lanes(self._lanes[statement][cohort.slots] >> first_channel, len(places)).on
            starts = places[doubtful if on is None else doubtful & on]
            for piece in transfer.sent:
                self._definedness.forget(buffer, starts + piece.offset, piece.size)

    def _noting(self, branch: Step, inst: Instruction, statement: _Statement) -> Step:
        registers, (row, first) = self._definedness.registers, flag_place(inst)
        is_by_lane = inst.pred is Pred.NORMAL and inst.exec_size > 1

        def noting(cohort: Cohort) -> int | None:
            if row // GRF_DWORDS in registers.suspects:
                flags = (registers.of(cohort)[row] >> first) & ((1 << inst.exec_size) - 1)
                lanes = cohort.mask & (flags << inst.channel_offset) if is_by_lane else cohort.mask * (flags != 0)
                self._lanes[statement][cohort.slots] |= lanes
            return branch(cohort)

        return noting

    def _afresh(self, step: Step, statement: _Statement) -> Step:
        def afresh(cohort: Cohort) -> int | None:
            if statement in self._lanes:
                self._lanes[statement][cohort.slots] &= ~cohort.mask
            return step(cohort)

        return afresh

    def _statement(self, row: LineRow) -> _Statement:
        source, line = self._program.source(row.file), row.line
        lines = source.lines if source else {}
        while line - 1 in lines and (_GOES_ON.search(lines[line - 1]) or _CONTINUES.match(lines.get(line, ""))):
            line -= 1
        return row.file, line
