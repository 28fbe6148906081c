"""What an instruction does to the shadow registers. Messages that reach memory are left to the tracker."""

from collections.abc import Callable, Container
from functools import cached_property
from typing import TypeGuard

import numpy as np

from irval.backend_gen.isa import (
    Decoded,
    Instruction,
    Msg,
    Op,
    Pred,
    Target,
    Type,
    Undecodable,
    decode_all,
    decode_message,
)
from irval.backend_gen.isa.instruction import element_offsets
from irval.backend_gen.isa.messages import data_length
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, Operand, Reg
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.checkers.uninitialized.bits import spread
from irval.device.definedness.registers import registers_under
from irval.device.definedness.rules import is_modified, keeps_bits, rule_for
from irval.device.eu.alu import accumulator, canonical
from irval.device.eu.operations import ACCUMULATED, COMPARISONS
from irval.device.eu.predication import enable, flag_place, flag_writer, predicate
from irval.device.eu.regions import reader, writer
from irval.device.eu.threads import CHANNEL_BITS, FILE_ROWS, FIRST_ROW, GRF_DWORDS, ONE_LANE, Cohort, Lanes
from irval.device.shared.payload import Send, deliver
from irval.device.state import Pipeline
from irval.launch.model import Array

_ADDRESS_ROWS = slice(FIRST_ROW[File.A], FIRST_ROW[File.A] + FILE_ROWS[File.A])
_COMPARES = (Op.CMP, Op.CMPN)
_TEXEL_READS = (
    Msg.TYPED_READ,
    Msg.TYPED_ATOMIC,
    Msg.SAMPLER_LD,
    Msg.SAMPLER_LD_LZ,
    Msg.SAMPLER_SAMPLE_L,
    Msg.SAMPLER_SAMPLE_LZ,
    Msg.SAMPLER_RESINFO,
)
_LONGEST_MESSAGE = 16 * GRF_BYTES
_SWAP_BYTES = 48  # Three instructions.
_DEFINED = np.zeros((1, 1), np.uint64)


class Arithmetic:
    """`written` and `touched` are the registers that the instruction may write, and may read or write."""

    def __init__(self, inst: Instruction, target: Target) -> None:
        self._inst, self._dst = inst, dst = canonical(inst, target)
        count = inst.exec_size
        self._destinations = [dst]
        if inst.op in ACCUMULATED or (inst.acc_write and inst.op not in _COMPARES):
            self._destinations.append(accumulator(dst))
        if inst.math is MathFn.IDIV:
            self._destinations.append(dst.advance(max(4 * count, GRF_BYTES)))
        self._sets_flag = inst.is_macro if inst.op is Op.MATH else bool(inst.cond) and inst.op not in (Op.SEL, Op.CSEL)
        extent = ((count - 1) * dst.region.dst_stride + 1) * dst.type.size
        self.written = frozenset().union(*(registers_under(each, extent) for each in self._destinations))
        flags = {flag_place(inst)[0] // GRF_DWORDS} if inst.pred or self._sets_flag else set()
        self.written |= flags
        read = (
            registers_under(each, max(element_offsets(each, count, inst.align16)) + each.type.size)
            for each in inst.srcs
            if isinstance(each, Reg)
        )
        self.touched = self.written.union(*read)

    def __call__(self, cohort: Cohort, shadow: Cohort) -> None:
        inst = self._inst
        lanes = self._enabled(cohort)
        # An indirect operand's shadow lies where the real address register points.
        is_indirect = any(isinstance(each, Reg) and each.indirect for each in (self._dst, *inst.srcs))
        if is_indirect:
            addresses = shadow[_ADDRESS_ROWS].copy()
            shadow[_ADDRESS_ROWS] = cohort[_ADDRESS_ROWS]
        result = self._result(cohort, shadow, lanes)
        doubt = self._undefined_predicate(shadow)
        if is_indirect:
            result = result | self._undefined_index(addresses)
        self._write(shadow, lanes, result)
        if doubt is not None:
            live = self._live(cohort)
            self._write(shadow, Lanes(live.bits & doubt, live.count), ~_DEFINED)
        if is_indirect and self._dst.file is not File.A:
            shadow[_ADDRESS_ROWS] = addresses

    @cached_property
    def _enabled(self) -> Callable[[Cohort], Lanes]:
        return enable(self._inst, predicated=self._inst.op is not Op.SEL)

    @cached_property
    def _live(self) -> Callable[[Cohort], Lanes]:
        return enable(self._inst, predicated=False)

    def _read(self, source: Operand, cohort: Cohort, lanes: Lanes) -> Array:
        """A source's bits, widened to 64."""
        inst = self._inst
        value = reader(source, inst.exec_size, inst.align16, inst.channel_offset)(cohort, lanes)
        return (value.view(f"u{value.itemsize}") if value.dtype.kind == "f" else value).astype(np.uint64)

    def _result(self, cohort: Cohort, shadow: Cohort, lanes: Lanes) -> Array:
        inst = self._inst
        shadows = [self._read(each, shadow, lanes) if isinstance(each, Reg) else _DEFINED for each in inst.srcs]
        if not any(each.any() for each in shadows):
            return _DEFINED
        if inst.op is Op.SEL and inst.cond is None:
            chosen = np.where(Lanes(predicate(inst)(cohort), inst.exec_size).on, shadows[0], shadows[1])
            return chosen if keeps_bits(inst, self._dst) else spread(chosen)
        return rule_for(inst, self._dst)(shadows, [self._read(each, cohort, lanes) for each in inst.srcs])

    def _undefined_predicate(self, shadow: Cohort) -> Array | None:
        """For each thread, a bit for each channel whose flag is undefined. None if there is none."""
        if self._inst.pred is None:
            return None
        row, first = flag_place(self._inst)
        bits: Array = shadow[row] >> first
        return bits if bits.any() else None

    def _undefined_index(self, addresses: Array) -> Array:
        """The shadow that indirect sources take from `addresses`, the shadow of the address register."""
        words = np.stack([addresses & 0xFFFF, addresses >> 16], axis=1).reshape(-1, addresses.shape[1])
        result = _DEFINED
        for source in self._inst.srcs:
            if isinstance(source, Reg) and source.indirect:
                channels = np.arange(self._inst.exec_size)
                rows = channels // source.region.width if source.region.vstride is None else channels[:1]
                result = result | spread(words[source.indirect.subreg + rows])
        return result

    def _write(self, shadow: Cohort, lanes: Lanes, result: Array) -> None:
        inst, size = self._inst, self._dst.type.size
        bits = np.broadcast_to(result, (inst.exec_size, shadow.size)).astype(f"u{size}")
        for dst in self._destinations:
            writer(dst, inst.exec_size, inst.channel_offset)(shadow, lanes, bits)
        if self._sets_flag:
            flag_writer(inst)(shadow, lanes, bits != 0)


class ChainedCompare(Arithmetic):
    """A `cmp` that is predicated on the flag that it writes. That is an `and`, or an `or` if the predicate is inverted.

    A defined comparison that is false decides an `and`, and one that is true an `or`, whatever the flag was.
    """

    @staticmethod
    def is_one(inst: Instruction) -> bool:
        only_sets_flag = inst.op is Op.CMP and inst.dst is not None and inst.dst.file is File.NULL
        is_plain = not is_modified(inst) and not any(isinstance(each, Reg) and each.indirect for each in inst.srcs)
        return only_sets_flag and inst.pred is Pred.NORMAL and inst.cond in COMPARISONS and is_plain

    def __call__(self, cohort: Cohort, shadow: Cohort) -> None:
        super().__call__(cohort, shadow)
        inst, live = self._inst, self._live(cohort)
        values = [reader(each, inst.exec_size, inst.align16, inst.channel_offset)(cohort, live) for each in inst.srcs]
        decides = (COMPARISONS[inst.cond](*values) == inst.pred_inverse) & (self._result(cohort, shadow, live) == 0)
        decided = np.bitwise_or.reduce(decides * CHANNEL_BITS[: inst.exec_size], axis=0)
        self._write(shadow, Lanes(live.bits & decided, live.count), _DEFINED)


class SwapStep(Arithmetic):
    """One of three `xor`s that swap two registers. The same three swap their shadows."""

    @staticmethod
    def is_at(code: bytes, offset: int, target: Target) -> bool:
        for start in range(offset, offset - _SWAP_BYTES, -_SWAP_BYTES // 3):
            match [each.instruction for each in decode_all(code[start:][:_SWAP_BYTES], target) if _is_xor(each)]:
                case [first, second, third] if first == third and first.srcs == second.srcs and first.dst != second.dst:
                    return True
        return False

    def _result(self, cohort: Cohort, shadow: Cohort, lanes: Lanes) -> Array:
        first, second = (self._read(each, shadow, lanes) for each in self._inst.srcs)
        return first ^ second


def _is_xor(each: Decoded | Undecodable) -> TypeGuard[Decoded]:
    """Whether it is an `xor` of whole registers into one of them."""
    if not isinstance(each, Decoded) or each.instruction.op is not Op.XOR or not each.instruction.no_mask:
        return False
    dst, sources = each.instruction.dst, each.instruction.srcs
    return dst is not None and dst.nr in [source.nr for source in sources if isinstance(source, Reg)]


class TexelRead:
    """A message that may read an image. Its reply is undefined in each channel that sent something undefined."""

    def __init__(self, inst: Instruction, pipeline: Pipeline) -> None:
        self._inst, self._pipeline = inst, pipeline
        operands = [each for each in (inst.dst, *inst.srcs) if isinstance(each, Reg)]
        self.written = registers_under(operands[0], _LONGEST_MESSAGE)
        self.touched = frozenset().union(*(registers_under(each, _LONGEST_MESSAGE) for each in operands))

    @staticmethod
    def may_be(inst: Instruction, target: Target) -> bool:
        return may_send(inst, _TEXEL_READS, target)

    def __call__(self, cohort: Cohort, shadow: Cohort) -> None:
        send = send_of(self._inst, cohort, self._pipeline)
        if send.message.kind not in _TEXEL_READS:
            return
        sent = np.zeros((send.count, cohort.size), np.uint32)
        for start in range(send.body, len(send.sent), send.width):
            sent |= shadow[send.field(start)]
        on = send.channels()(cohort).on
        for start in range(0, len(send.reply), send.width):
            deliver(shadow, send.result(start), spread(sent).astype(np.uint32), on)


def may_send(inst: Instruction, kinds: Container[Msg | None], target: Target) -> bool:
    return isinstance(inst.desc, Reg) or decode_message(inst.sfid, inst.desc, target).kind in kinds


def send_of(inst: Instruction, cohort: Cohort, pipeline: Pipeline) -> Send:
    descriptor = inst.desc
    if isinstance(descriptor, Reg):  # The threads' descriptors differ only in their surface.
        descriptor = int(reader(descriptor.retype(Type.UD).scalar(), 1)(cohort, cohort.lanes(ONE_LANE))[0, 0])
    return Send.of(pipeline, inst, decode_message(inst.sfid, descriptor, pipeline.target), data_length(inst) or 0)
