"""Instruction memory, decoded once: each address maps to a closure that executes what is there."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import NamedTuple

from attrs import frozen

from irval.backend_gen.isa import DecodeError, Instruction, Op, decode
from irval.backend_gen.isa.layouts import COMPACT_SIZE, NATIVE_SIZE
from irval.backend_gen.isa.operands import File, Reg
from irval.device.eu.alu import compile_arithmetic
from irval.device.eu.exceptions import after_control_write
from irval.device.eu.flow import BRANCHES, Site, leave_loop
from irval.device.eu.lost_signs import refusing_lost_signs
from irval.device.eu.overreads import following_overreads
from irval.device.eu.threads import Step
from irval.device.events import InstructionListener
from irval.device.faults import illegal, unsupported
from irval.device.shared.gateway import wait
from irval.device.shared.messages import compile_send, lasting_send
from irval.device.state import Origin, Pipeline

_CHANNELS = 32
_PAUSE_COUNTER = 16  # The byte at which tm0.4 starts.


class Entry(NamedTuple):
    step: Step
    following: int
    breakpoint: bool


class Program(dict[int, Entry]):
    """Decodes an address when a thread first gets there. Whoever patches an instruction deletes its entry.

    Steps are kept from launch to launch, by the instruction's bytes, or making them would take most of a small launch's
    time. Such a step has no state, and knows the launch only through its cohort.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._code = pipeline.instructions.data.data
        self._origin = _origin(target=pipeline.target, from_intel=pipeline.from_intel, doubts=pipeline.doubts)

    def __missing__(self, address: int) -> Entry:
        prepared, pipeline = self._prepared(address), self._pipeline
        inst, offset = prepared.inst, address - pipeline.kernel_start  # The system routine lies before the kernel.
        step = prepared.step or self._compile_in_place(prepared, address)
        for listener in pipeline.listeners:
            if isinstance(listener, InstructionListener) and offset >= 0:
                step = listener.around(step, inst, offset, pipeline)
        entry = self[address] = Entry(step, address + prepared.size, inst.breakpoint and pipeline.breakpoints_enabled)
        return entry

    def _prepared(self, address: int) -> _Prepared:
        if address % COMPACT_SIZE or not 0 <= address < len(self._code):
            raise illegal("control flow leaves the kernel's code")
        return _prepare(self._code[address : address + NATIVE_SIZE].tobytes(), self._origin)

    def _compile_in_place(self, prepared: _Prepared, address: int) -> Step:
        if prepared.inst.op.is_send:
            return compile_send(prepared.inst, self._pipeline)
        if prepared.inst.op is Op.BREAK:
            site = Site(prepared.inst, address, address + prepared.size)
            return leave_loop(site, site.uip + self._prepared(site.uip).size)
        return _step_at(prepared, address, self._origin)


_origin = cache(Origin)
"""Equal origins are one object, which makes a quick key."""


@frozen(eq=False)
class _Prepared:
    inst: Instruction
    size: int
    step: Step | None
    """None unless it is the same at every address of every launch."""


@lru_cache(maxsize=1 << 15)
def _prepare(code: bytes, origin: Origin) -> _Prepared:
    """The instruction that `code` starts with."""
    try:
        decoded = decode(code, 0, origin.target)
    except DecodeError as error:
        raise illegal(f"the instruction does not decode: {error}") from None
    return _Prepared(decoded.instruction, decoded.size, _step_anywhere(decoded.instruction, origin))


def _step_anywhere(inst: Instruction, origin: Origin) -> Step | None:
    if inst.op is Op.ILLEGAL:
        raise illegal("the illegal opcode")
    if inst.op is Op.NOP or _discards_timestamp(inst) or _pauses(inst):
        return lambda _: None
    if inst.channel_offset + inst.exec_size > _CHANNELS:
        raise illegal("the instruction has channels past the 32nd")
    if inst.op.is_send:
        return lasting_send(inst, origin)
    if inst.op.is_branch or inst.op is Op.WAIT or (inst.dst and inst.dst.file is File.CR):
        return None
    return _arithmetic(inst, origin)


@lru_cache(maxsize=1 << 12)
def _step_at(prepared: _Prepared, address: int, origin: Origin) -> Step:
    """The step of an instruction that depends on its address."""
    inst, following = prepared.inst, address + prepared.size
    if inst.op is Op.WAIT:
        return wait(inst, following)
    if inst.op in BRANCHES:
        return BRANCHES[inst.op](Site(inst, address, following))
    if inst.op.is_branch:
        raise unsupported(f"the {inst.op.mnemonic} instruction")
    return after_control_write(_arithmetic(inst, origin), following)


def _arithmetic(inst: Instruction, origin: Origin) -> Step:
    step = compile_arithmetic(inst, origin.target, origin.doubts)
    return following_overreads(refusing_lost_signs(step, inst, origin.doubts), inst)


def _discards_timestamp(inst: Instruction) -> bool:
    """Intel's compiler follows each read of a `read_write` image with such a `mov`, which changes nothing."""
    is_plain_move = inst.op is Op.MOV and inst.cond is None and inst.dst is not None and inst.dst.file is File.NULL
    return is_plain_move and isinstance(source := inst.srcs[0], Reg) and source.file is File.TM


def _pauses(inst: Instruction) -> bool:
    """A `mov` to tm0.4 only delays its thread. Intel's compiler has one in the lock of 64-bit local atomics."""
    is_plain_move = inst.op is Op.MOV and inst.cond is None and inst.exec_size == 1
    return is_plain_move and inst.dst is not None and (inst.dst.file, inst.dst.address) == (File.TM, _PAUSE_COUNTER)
