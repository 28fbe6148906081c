"""Instruction memory, decoded once: each address maps to a closure that executes what is there."""

from __future__ import annotations

from typing import NamedTuple

from irval.backend_gen.isa import Decoded, DecodeError, Instruction, Op, decode
from irval.backend_gen.isa.operands import File, Reg
from irval.device.eu.alu import compile_arithmetic
from irval.device.eu.exceptions import after_control_write
from irval.device.eu.flow import BRANCHES, Site
from irval.device.eu.lost_signs import refusing_lost_signs
from irval.device.eu.overreads import following_overreads
from irval.device.eu.threads import Step
from irval.device.events import InstructionListener
from irval.device.faults import illegal, unsupported
from irval.device.shared.gateway import wait
from irval.device.shared.messages import compile_send
from irval.device.state import Pipeline

_CHANNELS = 32
_COMPACT_BYTES = 8  # Every instruction starts at a multiple of the shortest one's size.


class Entry(NamedTuple):
    step: Step
    following: int
    breakpoint: bool


class Program(dict[int, Entry]):
    """Decodes an address when a thread first gets there. Whoever patches an instruction deletes its entry."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._code = pipeline.instructions.data.data

    def __missing__(self, address: int) -> Entry:
        decoded = self._decode(address)
        following = address + decoded.size
        stops = decoded.instruction.breakpoint and self._pipeline.breakpoints_enabled
        step = self._compile(decoded.instruction, address, following)
        offset = address - self._pipeline.kernel_start  # The system routine lies before the kernel.
        for listener in self._pipeline.listeners:
            if isinstance(listener, InstructionListener) and offset >= 0:
                step = listener.around(step, decoded.instruction, offset, self._pipeline)
        entry = self[address] = Entry(step, following, stops)
        return entry

    def _decode(self, address: int) -> Decoded:
        if address % _COMPACT_BYTES or not 0 <= address < len(self._code):
            raise illegal("control flow leaves the kernel's code")
        try:
            return decode(self._code, address, self._pipeline.target)
        except DecodeError as error:
            raise illegal(f"the instruction does not decode: {error}") from None

    def _compile(self, inst: Instruction, address: int, following: int) -> Step:
        if inst.op is Op.ILLEGAL:
            raise illegal("the illegal opcode")
        if inst.op is Op.NOP or _discards_timestamp(inst):
            return lambda _: None
        if inst.channel_offset + inst.exec_size > _CHANNELS:
            raise illegal("the instruction has channels past the 32nd")
        if inst.op.is_send:
            return compile_send(inst, self._pipeline)
        if inst.op is Op.WAIT:
            return wait(inst, following)
        if inst.op in BRANCHES:
            return BRANCHES[inst.op](Site(inst, address, following, lambda at: at + self._decode(at).size))
        if inst.op.is_branch:
            raise unsupported(f"the {inst.op.mnemonic} instruction")
        doubts = self._pipeline.doubts
        step = refusing_lost_signs(compile_arithmetic(inst, self._pipeline.target, doubts), inst, doubts)
        step = following_overreads(step, inst)
        return after_control_write(step, following) if inst.dst and inst.dst.file is File.CR else step


def _discards_timestamp(inst: Instruction) -> bool:
    """Intel's compiler follows each read of a `read_write` image with such a `mov`, which changes nothing."""
    is_plain_move = inst.op is Op.MOV and inst.cond is None and inst.dst is not None and inst.dst.file is File.NULL
    return is_plain_move and isinstance(source := inst.srcs[0], Reg) and source.file is File.TM
