"""Other code for the built-in functions that Intel's library gets wrong."""

import struct
from collections.abc import Callable
from enum import IntEnum
from functools import partial

from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Instruction, Module, decode_string


class BuiltIn(IntEnum):
    """Numbers in the instruction set `OpenCL.std`. Those on integers are the signed ones."""

    CEIL = 12
    COPYSIGN = 13
    EXP = 19
    FABS = 23
    FLOOR = 25
    LGAMMA = 35
    ROUND = 55
    SINPI = 60
    TGAMMA = 65
    ADD_SAT = 143
    MAD_SAT = 155
    MUL_HI = 160


def faulty_built_in(module: Module, instruction: Instruction) -> BuiltIn | None:
    if instruction.opcode != Op.ExtInst or instruction.operands[1] not in _REPLACEMENTS:
        return None
    if decode_string(module[instruction.operands[0]].operands) != "OpenCL.std":
        return None
    called = BuiltIn(instruction.operands[1])
    return called if called is BuiltIn.ROUND or module.bits(instruction.type) == 64 else None


def replace_built_ins(module: Module) -> None:
    def replace(call: Instruction) -> list[Instruction] | None:
        if (called := faulty_built_in(module, call)) is None:
            return None
        code = _Code(module, call)
        value = _REPLACEMENTS[called](code, *call.operands[2:])
        return [*code.instructions, module.new(Op.CopyObject, call.type, value, result=call.result)]

    module.rewrite(replace)


class _Code:
    """Instructions that compute in the type of one call's result."""

    def __init__(self, module: Module, call: Instruction) -> None:
        self._module = module
        self._call = call
        self.instructions: list[Instruction] = []

    def op(self, opcode: Op, *operands: int, type_id: int = 0) -> int:
        self.instructions.append(self._module.new(opcode, type_id or self._call.type, *operands))
        return self.instructions[-1].result

    def call(self, built_in: BuiltIn, *arguments: int) -> int:
        return self.op(Op.ExtInst, self._call.operands[0], built_in, *arguments)

    def constant(self, value: int) -> int:
        return self._module.constant(self._call.type, value)

    def double(self, value: float) -> int:
        return self.constant(int.from_bytes(struct.pack("<d", value), "little"))

    def select(self, comparison: Op, a: int, b: int, if_true: int, if_false: int) -> int:
        truth = self.op(comparison, a, b, type_id=self._module.bool_type(self._module.length(self._call.type)))
        return self.op(Op.Select, truth, if_true, if_false)

    def sign(self, value: int) -> int:
        """-1 for a negative `long`, and otherwise 0."""
        return self.op(Op.ShiftRightArithmetic, value, self.constant(63))


def _keeping_sign(rounding: BuiltIn, code: _Code, value: int) -> int:
    """Intel's give +0 where the result is -0."""
    return code.call(BuiltIn.COPYSIGN, code.call(rounding, value), value)


def _tgamma(code: _Code, value: int) -> int:
    """Intel's gives +infinity for -0, and for arguments so negative that the result is all but zero."""
    sine = code.call(BuiltIn.SINPI, value)
    sign = code.op(Op.FDiv, sine, code.call(BuiltIn.FABS, sine))  # A NaN at the poles.
    tiny = code.op(Op.FMul, sign, code.call(BuiltIn.EXP, code.call(BuiltIn.LGAMMA, value)))
    result = code.select(Op.FOrdLessThan, value, code.double(-170), tiny, code.call(BuiltIn.TGAMMA, value))
    return code.select(Op.FOrdEqual, value, code.double(0), code.op(Op.FDiv, code.double(1), value), result)


def _add_sat(code: _Code, a: int, b: int) -> int:
    """Intel's gives the greatest `long` for two of the least."""
    return _saturated_sum(code, code.sign(a), a, b)


def _mad_sat(code: _Code, a: int, b: int, c: int) -> int:
    """Intel's saturates many sums that fit, such as -1 * 0 + c."""
    return _saturated_sum(code, code.call(BuiltIn.MUL_HI, a, b), code.op(Op.IMul, a, b), c)


def _saturated_sum(code: _Code, high: int, low: int, addend: int) -> int:
    """A number of 128 bits plus a `long`, clamped to a `long`."""
    low_sum = code.op(Op.IAdd, low, addend)
    carry = code.select(Op.ULessThan, low_sum, low, code.constant(1), code.constant(0))
    high_sum = code.op(Op.IAdd, code.op(Op.IAdd, high, code.sign(addend)), carry)
    limit = code.op(Op.BitwiseXor, code.sign(high_sum), code.constant(2**63 - 1))
    return code.select(Op.IEqual, high_sum, code.sign(low_sum), low_sum, limit)


_REPLACEMENTS: dict[int, Callable[..., int]] = {
    **{each: partial(_keeping_sign, each) for each in (BuiltIn.CEIL, BuiltIn.FLOOR, BuiltIn.ROUND)},
    BuiltIn.TGAMMA: _tgamma,
    BuiltIn.ADD_SAT: _add_sat,
    BuiltIn.MAD_SAT: _mad_sat,
}
