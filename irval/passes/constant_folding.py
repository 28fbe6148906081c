"""Constant folding, by the interpreter's table of opcodes."""

from __future__ import annotations

from typing import Self

from attrs import evolve, field, frozen

from irval.interp.alu import OPCODES, fold
from irval.ir import Alu, Const, Deref, Instr, Shader, ops
from irval.ir.builder import Builder
from irval.ir.effects import can_reorder
from irval.ir.float_controls import NO_CONTROLS, FloatControls, float_controls
from irval.ir.rewrite import constant, set_sources
from irval.passes.base import InstrPass


@frozen
class ConstantFolding(InstrPass):
    """Compute each ALU instruction whose sources are all constant, and write constant indices into derefs."""

    controls: FloatControls = field(default=NO_CONTROLS, kw_only=True, repr=False)
    """Calling the pass on a shader takes these from its header."""

    def for_shader(self, shader: Shader) -> Self:
        return evolve(self, controls=float_controls(shader))

    def rewrite(self, instr: Instr) -> bool:
        if isinstance(instr, Alu):
            return fold_alu(instr, self.controls)
        return isinstance(instr, Deref) and _fold_index(instr)


def fold_alu(alu: Alu, controls: FloatControls) -> bool:
    """Replace an instruction with a constant, if its sources are constant. The constant takes over its `Def`."""
    operands = []
    for src in alu.srcs:
        bits = constant(src)
        if bits is None:
            return False
        operands.append((src.value.bit_size, bits))
    if alu.op == "pack_uvec4_to_uint" and max(operands[0][1]) > 0xFF:  # The result depends on the version of Mesa.
        return False
    if ops.alu(alu.op).kind == "move":
        result = tuple([component for _, bits in operands for component in bits])
    elif alu.op in OPCODES and can_reorder(alu):
        result = fold(alu.op, operands, alu.dest.bit_size, controls=controls)
    else:
        return False
    if len(result) != alu.dest.num_components:  # An opcode such as `fdot3_replicated` fills any width.
        result = result[:1] * alu.dest.num_components
    Builder.before(alu).insert(Const(alu.dest, result))
    alu.remove()
    return True


def _fold_index(deref: Deref) -> bool:
    if len(deref.srcs) != 2 or (bits := constant(deref.srcs[1])) is None:
        return False
    sign = 1 << (deref.srcs[1].value.bit_size - 1)
    deref.const_index = (bits[0] ^ sign) - sign
    set_sources(deref, deref.srcs[:1])
    return True
