"""Other code for the built-in functions that Intel's library gets wrong."""

import math
import struct
from collections.abc import Callable
from enum import IntEnum
from functools import partial

from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Instruction, Module, decode_string

_STIRLING_FROM = 7
_STIRLING_SERIES = (
    1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400, 43867 / 244188,
)  # fmt: skip


class BuiltIn(IntEnum):
    """Numbers in the instruction set `OpenCL.std`. Of those on integers, only a `U_` one is unsigned."""

    CEIL = 12
    COPYSIGN = 13
    EXP = 19
    FABS = 23
    FLOOR = 25
    FMIN = 28
    POW = 48
    ROUND = 55
    SINPI = 60
    SQRT = 61
    TGAMMA = 65
    ADD_SAT = 143
    U_RHADD = 148
    CLAMP = 149
    MAD_SAT = 155
    MAX = 156
    MIN = 158
    MUL_HI = 160
    VLOADN = 171


def called_built_in(module: Module, instruction: Instruction) -> int | None:
    if instruction.opcode != Op.ExtInst or decode_string(module[instruction.operands[0]].operands) != "OpenCL.std":
        return None
    return instruction.operands[1]


def faulty_built_in(module: Module, instruction: Instruction) -> BuiltIn | None:
    if called_built_in(module, instruction) not in _REPLACEMENTS:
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
    """Intel's is `exp` of `lgamma`, which loses digits where that is large. It also gives +infinity for -0."""
    size = code.call(BuiltIn.FABS, value)
    # Past this the result is infinite or zero anyway, while each factor is still finite.
    bounded = code.call(BuiltIn.FMIN, size, code.double(200))
    root_of_power = code.call(BuiltIn.POW, bounded, code.op(Op.FMul, bounded, code.double(0.5)))
    positive = _stirling_factor(code, bounded)
    sine = code.call(BuiltIn.SINPI, value)
    negative = code.op(Op.FDiv, code.double(math.pi), code.op(Op.FMul, code.op(Op.FMul, bounded, sine), positive))
    for _ in range(2):
        positive = code.op(Op.FMul, positive, root_of_power)
        negative = code.op(Op.FDiv, negative, root_of_power)
    negative = code.select(Op.FOrdEqual, sine, code.double(0), code.double(math.nan), negative)
    large = code.select(Op.FOrdLessThan, value, code.double(0), negative, positive)
    # Near zero, gamma(x) is gamma(x + 1) / x.
    near_zero = (Op.FOrdLessThan, size, code.double(0.25))
    gamma = code.call(BuiltIn.TGAMMA, code.select(*near_zero, code.op(Op.FAdd, value, code.double(1)), value))
    small = code.select(*near_zero, code.op(Op.FDiv, gamma, value), gamma)
    return code.select(Op.FOrdLessThan, code.double(_STIRLING_FROM), size, large, small)


def _stirling_factor(code: _Code, x: int) -> int:
    """The gamma function of a large `x`, divided by `x ** x`."""
    inverse = code.op(Op.FDiv, code.double(1), x)
    square = code.op(Op.FMul, inverse, inverse)
    series = code.double(0)
    for coefficient in reversed(_STIRLING_SERIES):
        series = code.op(Op.FAdd, code.op(Op.FMul, series, square), code.double(coefficient))
    correction = code.call(BuiltIn.EXP, code.op(Op.FMul, series, inverse))
    root = code.call(BuiltIn.SQRT, code.op(Op.FMul, code.double(math.tau), inverse))
    decay = code.call(BuiltIn.EXP, code.op(Op.FMul, x, code.double(-1)))
    return code.op(Op.FMul, code.op(Op.FMul, root, correction), decay)


def _unsigned_rhadd(code: _Code, a: int, b: int) -> int:
    """Intel's loses the carry for two of the greatest `ulong`."""
    half_of_difference = code.op(Op.ShiftRightLogical, code.op(Op.BitwiseXor, a, b), code.constant(1))
    return code.op(Op.ISub, code.op(Op.BitwiseOr, a, b), half_of_difference)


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
    BuiltIn.U_RHADD: _unsigned_rhadd,
    BuiltIn.ADD_SAT: _add_sat,
    BuiltIn.MAD_SAT: _mad_sat,
}
