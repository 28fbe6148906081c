"""The faults of Intel's compiler that show only on some values. The device stops at such a value, and at no other."""

from collections.abc import Sequence
from enum import Flag, auto

from irval.ocloc.built_ins import BuiltIn, called_built_in, faulty_built_in
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Function, Instruction, Module


class Doubt(Flag):
    NONE = 0
    NARROW_NEGATION = auto()
    """A `-` or `abs` on a byte or word source may be meant to wrap. Without this doubt the source is widened first."""
    ROUND = auto()
    """The kernel may call `round`, which loses the sign of -0."""
    CEIL_OR_FLOOR = auto()
    """The kernel may call `ceil` or `floor` on doubles, which lose the sign of a result of -0."""


_ARITHMETIC = (Op.SNegate, Op.IAdd, Op.ISub, Op.IMul, Op.SDiv)
_RIGHT_SHIFTS = (Op.ShiftRightArithmetic, Op.ShiftRightLogical)
_KEEPS_VALUES = (BuiltIn.CLAMP, BuiltIn.MAX, BuiltIn.MIN, BuiltIn.VLOADN)
_BLIND_TO_SIGN_OF_ZERO = (Op.ConvertFToS, Op.ConvertFToU)
_ROUNDINGS = {BuiltIn.ROUND: Doubt.ROUND, BuiltIn.CEIL: Doubt.CEIL_OR_FLOOR, BuiltIn.FLOOR: Doubt.CEIL_OR_FLOOR}


def doubts_about(module: Module, functions: Sequence[Function]) -> Doubt:
    doubts = Doubt.NONE
    for function in functions:
        for instruction in function.body:
            if _may_wrap(module, instruction):
                doubts |= Doubt.NARROW_NEGATION
            called = faulty_built_in(module, instruction)
            if called in _ROUNDINGS and _shows_sign_of_zero(function, instruction.result):
                doubts |= _ROUNDINGS[called]
    return doubts


def _may_wrap(module: Module, instruction: Instruction) -> bool:
    """Whether the compiler could make a negation or an `abs` in 8 or 16 bits of this."""
    if instruction.opcode == Op.ShiftRightArithmetic:
        # `(x << 24) >> 24` is a way to narrow `x`.
        return module[instruction.operands[0]].opcode == Op.ShiftLeftLogical
    if instruction.opcode not in (*_ARITHMETIC, Op.UConvert, Op.SConvert, Op.Bitcast, Op.ExtInst):
        return False
    if module.component(instruction.type).opcode != Op.TypeInt or module.bits(instruction.type) >= 32:
        return False
    if instruction.opcode == Op.ExtInst:
        return called_built_in(module, instruction) not in _KEEPS_VALUES
    return instruction.opcode in _ARITHMETIC or not _shifts_right(module, module[instruction.operands[0]])


def _shifts_right(module: Module, instruction: Instruction) -> bool:
    """A negation cannot be narrowed through such a shift. A count that is no constant may yet turn out to be 0."""
    return instruction.opcode in _RIGHT_SHIFTS and bool(module.constant_value(instruction.operands[1]))


def _shows_sign_of_zero(function: Function, value: int) -> bool:
    return any(value in each.operands and each.opcode not in _BLIND_TO_SIGN_OF_ZERO for each in function.body)
