"""Keeping virtual registers in scratch space.

Scratch block messages move whole registers, whatever the execution mask. So where some lanes may be off, a write
first fetches what the register held, and those lanes keep their values.
"""

from __future__ import annotations

from irval.backend_gen.codegen.machine import REGISTER_LANES, SCALAR_BYTES, Inst, Pseudo, View, VReg
from irval.backend_gen.codegen.regalloc.liveness import Span, write_position
from irval.backend_gen.isa import Message, Msg, Op, Target
from irval.backend_gen.isa.message_kinds import BTI_STATELESS
from irval.backend_gen.isa.operands import Imm
from irval.backend_gen.isa.targets import GRF_BYTES

_BLOCK_OFFSETS = 4096 * GRF_BYTES  # What the descriptor of a scratch block message can reach.
_OWORD = 16
_OFFSET_DWORD = 2  # Of the header of an oword block message.
_MAX_SEND_WIDTH = 16


class Spiller:
    def __init__(self, header: VReg, target: Target, simd: int) -> None:
        self.header = header
        self.simd = simd
        self._target = target
        self.size = self.spills = self.fills = 0

    def rewrite(self, code: list[Inst], victims: list[VReg], hulls: dict[VReg, Span]) -> list[Inst]:
        offsets = {}
        for reg in victims:
            offsets[reg] = self.size
            self.size += max(reg.size, GRF_BYTES)
        out: list[Inst] = []
        divergent = [False]  # For each open construct, whether some lanes may be off in it.
        for index, inst in enumerate(code):
            if inst.op in (Op.IF, Pseudo.DO):
                divergent.append(divergent[-1] or not inst.uniform)
            elif inst.op in (Op.ENDIF, Op.WHILE):
                divergent.pop()
            read = [reg for reg in inst.reads() if reg in offsets]
            written = [reg for reg in inst.writes() if reg in offsets]
            if not (read or written):
                out.append(inst)
                continue
            masked = divergent[-1] and not inst.no_mask
            read += [reg for reg in written if inst.partial or (masked and hulls[reg][0] < write_position(index))]
            temporaries = {reg: _temporary(max(reg.size, GRF_BYTES), reg.scalar) for reg in read + written}
            for reg in dict.fromkeys(read):
                out += self._fill(temporaries[reg], offsets[reg], inst.line)
            inst.rename(temporaries)
            out.append(inst)
            for reg in written:
                out += self._spill(temporaries[reg], offsets[reg], inst)
        return out

    def _own_header(self, offset: int, line: int) -> tuple[VReg, list[Inst]]:
        header = _temporary(GRF_BYTES)
        code = [Inst(Op.MOV, REGISTER_LANES, View(header), [View(self.header)], no_mask=True, line=line)]
        if offset >= _BLOCK_OFFSETS:
            field = View(header, offset=_OFFSET_DWORD * SCALAR_BYTES)
            code.append(Inst(Op.MOV, 1, field, [Imm(offset // _OWORD)], no_mask=True, line=line, partial=True))
        return header, code

    def _fill(self, reg: VReg, offset: int, line: int) -> list[Inst]:
        self.fills += 1
        header, code = self._own_header(offset, line) if offset >= _BLOCK_OFFSETS else (self.header, [])
        message = _message(Msg.SCRATCH_READ, Msg.OWORD_BLOCK_READ, reg, offset)
        send = Inst(
            Op.SEND, REGISTER_LANES, no_mask=True, line=line, message=message, payloads=([header],), results=(reg,)
        )
        return [*code, send]

    def _spill(self, reg: VReg, offset: int, writer: Inst) -> list[Inst]:
        self.spills += 1
        line, is_split = writer.line, self._target.has_split_sends
        header, code = (self.header, []) if is_split and offset < _BLOCK_OFFSETS else self._own_header(offset, line)
        if not is_split and (len(writer.results) > 1 or any(reg in payload for payload in writer.payloads)):
            # It has its place in another message, so it cannot also follow the header.
            data = _temporary(reg.size)
            code.append(Inst(Op.MOV, reg.size // SCALAR_BYTES, View(data), [View(reg)], no_mask=True, line=line))
            reg = data
        payloads = ([header], [reg]) if is_split else ([header, reg],)
        message = _message(Msg.SCRATCH_WRITE, Msg.OWORD_BLOCK_WRITE, reg, offset)
        width = min(reg.size // SCALAR_BYTES, _MAX_SEND_WIDTH)
        return [*code, Inst(Op.SEND, width, no_mask=True, line=line, message=message, payloads=payloads)]


def _temporary(size: int, scalar: bool = False) -> VReg:
    return VReg(size, scalar, spillable=False)


def _message(near: Msg, far: Msg, reg: VReg, offset: int) -> Message:
    if offset < _BLOCK_OFFSETS:
        return Message(near, header=True, registers=reg.size // GRF_BYTES, offset=offset)
    return Message(far, header=True, owords=reg.size // _OWORD, bti=BTI_STATELESS)
