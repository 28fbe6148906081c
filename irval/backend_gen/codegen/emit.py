"""From allocated machine code to the instructions that the assembler takes.

This splits what is too wide for the hardware, expands pseudo-instructions, finds the targets of jumps, and notes
which line each instruction belongs to.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from attrs import Factory, define, evolve

from irval.backend_gen import isa
from irval.backend_gen.codegen.machine import (
    FLAGS,
    FLOW,
    REGISTER_LANES,
    SCALAR_BYTES,
    Inst,
    Pseudo,
    Source,
    View,
    VReg,
)
from irval.backend_gen.codegen.scalar.form import ALL_ONES, FloatMode
from irval.backend_gen.isa import Instruction, Label, Message, Msg, Op, Pred, Target, Type
from irval.backend_gen.isa.control_register import FLOAT_MODE_BITS, KEEPS_ALL_DENORMALS, ROUNDING_SHIFT, Rounding
from irval.backend_gen.isa.instruction import Flag
from irval.backend_gen.isa.legality.workarounds import unread_flags
from irval.backend_gen.isa.opcodes import MathFn, ThreadControl
from irval.backend_gen.isa.operands import PACKED, File, Imm, Reg, Region, acc, arf, indirect
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT

_INITIAL_FLOAT_MODE = 0  # A thread starts out rounding to nearest, and flushing denormals.


class Origin(NamedTuple):
    """The line of NIR that an instruction comes from."""

    line: int
    starts_statement: bool


class _Options(TypedDict, total=False):
    """The fields of an `Instruction` that say where and how it runs."""

    no_mask: bool
    channel_offset: int
    pred: Pred
    pred_inverse: bool
    flag: Flag
    thread_control: ThreadControl


@define
class _Construct:
    """An open `if` or loop. When its last lane goes, the thread skips to `next_stop`."""

    start: Label = Factory(Label)
    """The top of a loop, or where the lanes go that fail an `if`."""
    next_stop: Label = Factory(Label)
    end: Label = Factory(Label)
    has_else: bool = False
    join: Label | None = None
    """A `nop` just before the `endif`, for an `else` that must not jump straight there."""


def _physical(operand: Source, width: int, first_lane: int = 0) -> Reg | Imm:
    return _register(operand, width, first_lane) if isinstance(operand, View) else operand


def _register(view: View, width: int, first_lane: int = 0) -> Reg:
    size = view.type.size
    number, offset = divmod((view.reg.address or 0) + view.offset + first_lane * view.stride * size, GRF_BYTES)
    return Reg(File.GRF, number, offset, view.type, Region.linear(view.stride, width, size), view.negate, view.absolute)


def _destination(view: View, width: int, first_lane: int) -> Reg:
    """A part of a scalar is written with the stride that it has in a vector. A packed :hf would have to be aligned."""
    reg = _register(view, width, first_lane)
    return reg.strided(SCALAR_BYTES // view.type.size) if width == 1 and view.type.size < SCALAR_BYTES else reg


def _first(regs: Sequence[VReg]) -> Reg:
    return isa.grf((regs[0].address or 0) // GRF_BYTES)


def _length(regs: Sequence[VReg]) -> int:
    return sum(reg.size for reg in regs) // GRF_BYTES


def _widest(inst: Inst) -> int:
    """How many lanes one hardware instruction can take."""
    if inst.width <= REGISTER_LANES:
        return inst.width
    if inst.math in (MathFn.IQOT, MathFn.IREM) or inst.op in (Pseudo.MUL_HIGH, Pseudo.INDIRECT):
        return REGISTER_LANES
    views = [operand for operand in (inst.dst, *inst.srcs) if isinstance(operand, View)]
    if any(view.type in (Type.HF, Type.DF) or view.stride * view.type.size > SCALAR_BYTES for view in views):
        return REGISTER_LANES
    return min(inst.width, 2 * REGISTER_LANES)


class Emitter:
    def __init__(self, target: Target, spill_size: int) -> None:
        self.items: list[Instruction | Label] = []
        self.origins: list[Origin] = []
        """One for each instruction."""
        self._target, self._spill_size = target, spill_size
        self._line = 0
        self._starts_statement = False
        self._after_long_math = False
        self._float_mode: int | None = _INITIAL_FLOAT_MODE
        """The float bits of cr0.0, or None where paths meet that may differ in them."""
        self._float_mode_varies = False
        self._constructs: list[_Construct] = []
        self._loops: list[_Construct] = []

    def run(self, code: list[Inst], uses_shared_memory: bool) -> None:
        self._begin(code, uses_shared_memory)
        for inst in code:
            if self._starts_statement and inst.op in (Pseudo.STATEMENT, Pseudo.LABEL, Pseudo.DO):
                self._add(Instruction(Op.NOP))  # A statement with no code still needs an address to stop at.
            if not self._starts_statement:
                self._line = inst.line
            if inst.op is Pseudo.STATEMENT:
                self._starts_statement = True
            elif inst.label:
                self.items.append(inst.label)
            elif inst.op in FLOW:
                self._flow(inst)
                if self._float_mode_varies:
                    self._float_mode = None
            elif inst.message:
                self._send(inst, inst.message)
            else:
                if self._float_mode_varies and (mode := self._mode_for(inst)) is not None:
                    self._set_float_mode(mode)
                width = _widest(inst)
                for lane in range(0, inst.width, width):
                    self._alu(inst, width, lane)
        self._end()

    def _add(self, instruction: Instruction) -> None:
        if self._after_long_math and instruction.dst and not instruction.op.is_send:
            # The thread can hang if the instruction after a pow or fdiv writes two registers.
            dst = instruction.dst
            if dst.file is not File.NULL and instruction.exec_size * dst.region.dst_stride * dst.type.size > GRF_BYTES:
                self._add(Instruction(Op.NOP))
        self._after_long_math = instruction.math in (MathFn.POW, MathFn.FDIV) and self._target.has_long_math_hazard
        self.items.append(instruction)
        self.origins.append(Origin(self._line, self._starts_statement))
        self._starts_statement = False

    def _scalar(self, op: Op, dst: Reg, *srcs: Reg | Imm, thread_control: ThreadControl = ThreadControl.NORMAL) -> None:
        self._add(Instruction(op, 1, dst, srcs, no_mask=True, thread_control=thread_control))

    def _begin(self, code: list[Inst], uses_shared_memory: bool) -> None:
        if self._target.thread_sets_shared_memory_index and uses_shared_memory:
            # The index of the group's part of shared memory arrives in r0, and is needed in sr0.
            self._scalar(Op.MOV, arf(File.SR, 0, 2, Type.UW), isa.grf(0, Type.UW).scalar(1))
        modes = [mode for mode in map(self._mode_for, code) if mode is not None]
        self._float_mode_varies = len(set(modes)) > 1
        if modes:
            self._set_float_mode(modes[0])

    def _mode_for(self, inst: Inst) -> int | None:
        """What the float bits of cr0.0 must be for an instruction. None if they do not matter to it."""
        operands = [operand for operand in (inst.dst, *inst.srcs) if operand is not None]
        if inst.message or not any(operand.type.is_float for operand in operands):
            return None
        copies = inst.op in (Op.MOV, Op.SEL) and inst.cond is None and not inst.saturate
        if copies and len({operand.type for operand in operands}) == 1:
            return None
        mode = inst.float_mode or FloatMode()
        rounding = Rounding.TOWARD_ZERO if mode.toward_zero else Rounding.NEAREST_EVEN
        keeps = self._target.has_denormal_control and not mode.flushes
        return rounding << ROUNDING_SHIFT | (KEEPS_ALL_DENORMALS if keeps else 0)

    def _set_float_mode(self, mode: int) -> None:
        control, known = arf(File.CR), self._float_mode
        if known is None or known & ~mode:
            others = Imm(ALL_ONES & ~(FLOAT_MODE_BITS & ~mode))
            self._scalar(Op.AND, control, control, others, thread_control=ThreadControl.SWITCH)
        if mode & ~(known or 0):
            self._scalar(Op.OR, control, control, Imm(mode), thread_control=ThreadControl.SWITCH)
        self._float_mode = mode

    def _end(self) -> None:
        self._line, last = 0, isa.grf(GRF_COUNT - 1)
        if self._target.flag_writes_outlast_thread:
            unread = unread_flags(item for item in self.items if isinstance(item, Instruction))
            for number in sorted({flag.nr for flag in unread}):
                self._scalar(Op.MOV, isa.null(), arf(File.F, number))
        self._add(Instruction(Op.MOV, REGISTER_LANES, last, (isa.grf(0),), no_mask=True))
        self._add(
            isa.send(Message(Msg.END_OF_THREAD), self._target, REGISTER_LANES, None, last, no_mask=True, eot=True)
        )

    def _options(self, inst: Inst, lane: int = 0) -> _Options:
        options: _Options = {"no_mask": inst.no_mask}
        if not inst.no_mask:
            options["channel_offset"] = inst.first_lane + lane
        if inst.predicate:
            options["pred"] = Pred.NORMAL
            options["pred_inverse"] = inst.predicate < 0
        if inst.predicate or (inst.cond and inst.op is not Op.SEL):
            options["flag"] = FLAGS[inst.flag]
        return options

    def _alu(self, inst: Inst, width: int, lane: int) -> None:
        dst = _destination(inst.dst, width, lane) if isinstance(inst.dst, View) else inst.dst
        srcs, options = tuple([_physical(src, width, lane) for src in inst.srcs]), self._options(inst, lane)
        if isinstance(inst.op, Op):
            if inst.op is Op.CMP and self._target.null_compare_needs_switch and dst and dst.file is File.NULL:
                options["thread_control"] = ThreadControl.SWITCH
            self._add(
                Instruction(
                    inst.op, width, dst, srcs, cond=inst.cond, saturate=inst.saturate, math=inst.math, **options
                )
            )
            return
        assert dst is not None
        if inst.op is Pseudo.PAST_SPILLS:
            self._add(Instruction(Op.ADD, width, dst, (srcs[0], Imm(self._spill_size)), **options))
        elif inst.op is Pseudo.MUL_HIGH:
            factor = inst.srcs[1]
            if self._target.has_dword_multiply:
                # `mach` expects the product with only the low word, so the `mul` must not see the rest.
                factor = factor.field(Type.UW, 0) if isinstance(factor, View) else isa.imm(_bits(factor), Type.UW)
            low = srcs[0], _physical(factor, width, lane)
            self._add(Instruction(Op.MUL, width, acc(dst.type), low, **options))
            self._add(Instruction(Op.MACH, width, dst, srcs, acc_write=True, **options))
        else:
            self._add(Instruction(Op.MOV, width, dst, (self._indirect(inst, width, srcs[1], options),), **options))

    def _indirect(self, inst: Inst, width: int, offset: Reg | Imm, options: _Options) -> Reg:
        start = _first(inst.reads())
        if isinstance(offset, Imm):
            return start.scalar(offset.bits // SCALAR_BYTES)
        base = Imm(start.address, Type.UW)
        if offset.region.is_scalar:
            self._scalar(Op.ADD, arf(File.A, type=Type.UW), offset, base)
            return indirect(0)
        # The addresses of idle lanes are looked at too, so they must lie in the register file.
        addresses = arf(File.A, type=Type.UW, region=PACKED)
        self._add(Instruction(Op.MOV, width, addresses, (base,), no_mask=True))
        self._add(Instruction(Op.ADD, width, addresses, (offset, base), **options))
        return indirect(0, region=Region(None, 1, 0))

    def _send(self, inst: Inst, message: Message) -> None:
        head, *data = inst.payloads
        message = evolve(message, mlen=_length(head), rlen=_length(inst.results))
        second, second_length = (_first(data[0]), _length(data[0])) if data else (None, 0)
        dst, options = _first(inst.results) if inst.results else None, self._options(inst)
        send = isa.send(message, self._target, inst.width, dst, _first(head), second, second_length, **options)
        if inst.srcs and isinstance(send.desc, int):
            self._scalar(Op.ADD, arf(File.A), _physical(inst.srcs[0], 1), Imm(send.desc))
            send = evolve(send, desc=arf(File.A))
        self._add(send)
        if message.commit and dst:
            self._scalar(Op.MOV, isa.null(), dst.scalar())  # Reading the reply stalls until the fence is done.

    def _flow(self, inst: Inst) -> None:
        op, items, constructs = inst.op, self.items, self._constructs

        def jump(jip: Label, uip: Label | None = None, joins: bool = False) -> None:
            assert isinstance(op, Op)
            self._add(Instruction(op, inst.width, jip=jip, uip=uip, branch_control=joins, **self._options(inst)))

        if op is Op.IF:
            branch = _Construct()
            constructs.append(branch)
            jump(branch.start, branch.end)
        elif op is Op.ELSE:
            branch = constructs[-1]
            items.append(branch.next_stop)
            if self._target.else_can_skip_endif:
                branch.join = Label()
            jump(branch.join or branch.end, branch.end, joins=branch.join is not None)
            items.append(branch.start)
            branch.next_stop, branch.has_else = branch.end, True
        elif op is Op.ENDIF:
            branch, following = constructs.pop(), Label()
            if branch.join:
                items.append(branch.join)
                self._add(Instruction(Op.NOP))
            items += [branch.end] if branch.has_else else [branch.start, branch.next_stop, branch.end]
            jump(constructs[-1].next_stop if constructs else following)
            items.append(following)
        elif op is Pseudo.DO:
            loop = _Construct()
            constructs.append(loop)
            self._loops.append(loop)
            items.append(loop.start)
        elif op is Op.WHILE:
            if items[-1] is constructs.pop().start:
                self._add(Instruction(Op.NOP))  # A `while` cannot jump to itself.
            items.append(self._loops[-1].next_stop)
            jump(self._loops.pop().start)
        else:
            jump(constructs[-1].next_stop, self._loops[-1].next_stop)


def _bits(operand: Imm | Reg) -> int:
    assert isinstance(operand, Imm)
    return operand.bits
