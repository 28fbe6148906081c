"""A value that is chosen by a branch on an undefined flag takes no undefined bit from it, so it is given them here.

Such a value is a phi of NIR, or in OpenCL C the result of `?:`, `&&`, `||` or a built-in function. Each arm leaves it
in a register, while a debug build keeps all else in memory. So where the arms meet again, the registers that they write
are made undefined.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from irval.backend_gen.isa import Decoded, Instruction, Op, decode_message
from irval.backend_gen.isa.operands import File
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.debug.igc.calls import FIRST_RESERVED_REGISTER
from irval.debug.symbols.program import Program
from irval.device.definedness.tracker import Definedness
from irval.device.eu.predication import ALL_CHANNELS, flag_place
from irval.device.eu.threads import GRF_DWORDS, Cohort, Step
from irval.device.events import InstructionListener
from irval.device.runtime.job import Job
from irval.device.state import Pipeline
from irval.launch.events import Dispatched
from irval.launch.model import Array


class _Fork:
    """A conditional jump ahead. `arms` is the code from there to `end`, where all its paths have met again."""

    def __init__(self, code: list[Decoded], program: Program) -> None:
        """`code` starts with the jump."""
        self._program = program
        self._is_uniform = code[0].instruction.op is Op.JMPI
        self.end = program.jumps[code[0].offset]
        self.arms: list[Instruction] = []
        for each in code[1:]:
            if each.offset >= self.end:
                break
            if not program.is_nir:  # Its phis stand right after the `if`, wherever a jump in an arm may lead.
                self.end = max(self.end, program.jumps.get(each.offset, 0))
            self.arms.append(each.instruction)

    @cached_property
    def results(self) -> tuple[Array, Array]:
        """The bytes of the general registers that the arms write, and for each the lanes that it belongs to."""
        lanes = {place: bits for inst in self.arms if self._may_give_result(inst) for place, bits in self._bytes(inst)}
        return np.array(list(lanes), np.int64), np.array(list(lanes.values()), np.uint32)

    def _may_give_result(self, inst: Instruction) -> bool:
        dst = inst.dst
        if dst is None or dst.file is not File.GRF or dst.indirect:
            return False
        # What is written for the whole thread may be the stack's upkeep, or something that was saved around a call.
        return not inst.no_mask or (self._is_uniform and not inst.op.is_send and dst.nr < FIRST_RESERVED_REGISTER)

    def _bytes(self, inst: Instruction) -> Iterator[tuple[int, int]]:
        assert inst.dst is not None
        size, count = inst.dst.type.size, inst.exec_size
        step = size * inst.dst.region.dst_stride
        if inst.op.is_send:
            size = step = max(size, 4)
            target = self._program.target
            registers = decode_message(inst.sfid, inst.desc, target).rlen if isinstance(inst.desc, int) else 0
            count = registers * GRF_BYTES // size
        for index in range(count):
            lanes = ALL_CHANNELS if inst.no_mask else 1 << (inst.channel_offset + index % inst.exec_size)
            yield from ((inst.dst.address + index * step + byte, lanes) for byte in range(size))


class UndefinedConditions(InstructionListener):
    """It must come after `definedness` among the job's listeners."""

    reads = False

    def __init__(self, job: Job, definedness: Definedness, program: Program) -> None:
        self._registers = definedness.registers
        self._max_threads = job.max_threads
        code = program.decoded()
        self._forks = {
            each.offset: _Fork(code[index:], program)
            for index, each in enumerate(code)
            if each.instruction.pred is not None
            and program.jumps.get(each.offset, 0) > each.offset
            and (each.instruction.op is Op.IF or not program.is_nir)
        }
        self._ending: dict[int, list[_Fork]] = defaultdict(list)
        for fork in self._forks.values():
            self._ending[fork.end].append(fork)
        # For each thread, a bit for each lane that has taken the fork on an undefined flag and not got to its end.
        self._in_doubt: dict[_Fork, Array] = {}

    def on_dispatch(self, dispatched: Dispatched) -> None:
        self._in_doubt.clear()

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        if offset in self._forks:
            step = self._noting(step, inst, self._forks[offset])
        return self._meeting(step, self._ending[offset]) if offset in self._ending else step

    def _noting(self, branch: Step, inst: Instruction, fork: _Fork) -> Step:
        row, first = flag_place(inst)

        def noting(cohort: Cohort) -> int | None:
            if row // GRF_DWORDS in self._registers.suspects:
                flags = (self._registers.of(cohort)[row] >> first) & ((1 << inst.exec_size) - 1)
                lanes = flags << inst.channel_offset if inst.exec_size > 1 else flags * np.uint32(ALL_CHANNELS)
                doubt = self._in_doubt.setdefault(fork, np.zeros(self._max_threads, np.uint32))
                doubt[cohort.slots] |= cohort.mask & lanes
            return branch(cohort)

        return noting

    def _meeting(self, step: Step, forks: list[_Fork]) -> Step:
        def meeting(cohort: Cohort) -> int | None:
            for fork in forks:
                if (doubt := self._in_doubt.get(fork)) is not None and doubt[cohort.slots].any():
                    places, owners = fork.results
                    self._registers.forget(cohort, places, (owners[:, None] & doubt[cohort.slots]) != 0)
                    doubt[cohort.slots] = 0
            return step(cohort)

        return meeting
