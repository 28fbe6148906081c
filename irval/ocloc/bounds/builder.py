"""Writing the instructions of a check. Numbers have 64 bits, and what is constant is worked out at once."""

import operator
from collections.abc import Callable

from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Instruction, Module

_BITS = 64
_DEVICE_SCOPE, _RELAXED = 1, 0


def _signed(value: int, bits: int = _BITS) -> int:
    return value - (value >> (bits - 1) << bits)


_ARITHMETIC: dict[Op, Callable[[int, int], int]] = {Op.IAdd: operator.add, Op.ISub: operator.sub, Op.IMul: operator.mul}
_NEUTRAL = {Op.IAdd: 0, Op.ISub: 0, Op.IMul: 1}
_COMPARISONS: dict[Op, Callable[[int, int], bool]] = {
    Op.INotEqual: operator.ne,
    Op.ULessThan: operator.lt,
    Op.ULessThanEqual: operator.le,
    Op.UGreaterThanEqual: operator.ge,
    Op.SLessThan: lambda left, right: _signed(left) < _signed(right),
}


class Builder:
    """Appends to `code`. Every argument and result is the id of a value, unless it is named as a number."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.code: list[Instruction] = []
        self.long = module.int_type(_BITS)
        self.bool = module.bool_type()
        self.zero = self.constant(0)
        self.true = module.declare(Op.ConstantTrue, self.bool)
        self.false = module.declare(Op.ConstantFalse, self.bool)

    def emit(self, opcode: Op, type_id: int, *operands: int, result: int = 0) -> int:
        self.code.append(self.module.new(opcode, type_id, *operands, result=result))
        return self.code[-1].result

    def constant(self, number: int) -> int:
        return self.module.constant(self.long, number)

    def private_pointer(self, type_id: int) -> int:
        return self.module.declare(Op.TypePointer, 0, StorageClass.Function, type_id)

    def widen(self, value: int) -> int:
        """An index of any width, with its sign."""
        bits, known = self.module.bits(self.module[value].type), self.module.constant_value(value)
        if known is not None:
            return self.constant(_signed(known, bits))
        return value if bits == _BITS else self.emit(Op.SConvert, self.long, value)

    def address(self, pointer: int) -> int:
        return self.emit(Op.ConvertPtrToU, self.long, pointer)

    def dwords(self, value: int) -> tuple[int, int]:
        """The low and the high half."""
        dword, known = self.module.int_type(32), self.module.constant_value(value)
        if known is not None:
            return self.module.constant(dword, known), self.module.constant(dword, known >> 32)
        high = self.emit(Op.ShiftRightLogical, self.long, value, self.constant(32))
        return self.emit(Op.UConvert, dword, value), self.emit(Op.UConvert, dword, high)

    def send(self, address: int, value: int) -> None:
        """Send a number to an address of the check port."""
        module, dword = self.module, self.module.int_type(32)
        port = self.emit(
            Op.ConvertUToPtr, module.declare(Op.TypePointer, 0, StorageClass.CrossWorkgroup, dword), address
        )
        low, high = self.dwords(value)
        scope, relaxed = module.constant(dword, _DEVICE_SCOPE), module.constant(dword, _RELAXED)
        self.emit(Op.AtomicCompareExchange, dword, port, scope, relaxed, relaxed, high, low)

    def add(self, left: int, right: int) -> int:
        return right if left == self.zero else self._arithmetic(Op.IAdd, left, right)

    def subtract(self, left: int, right: int) -> int:
        return self._arithmetic(Op.ISub, left, right)

    def times(self, value: int, number: int) -> int:
        return self._arithmetic(Op.IMul, value, self.constant(number))

    def multiply(self, left: int, right: int) -> int:
        return self._arithmetic(Op.IMul, left, right)

    def low_bits(self, value: int, power_of_two: int) -> int:
        """The remainder of a division by that number."""
        known = self.module.constant_value(value)
        if known is not None or power_of_two == 1:
            return self.constant((known or 0) % power_of_two)
        return self.emit(Op.BitwiseAnd, self.long, value, self.constant(power_of_two - 1))

    def compare(self, opcode: Op, left: int, right: int) -> int:
        first, second = self.module.constant_value(left), self.module.constant_value(right)
        if first is None or second is None:
            return self.emit(opcode, self.bool, left, right)
        return self.true if _COMPARISONS[opcode](first, second) else self.false

    def either(self, left: int, right: int) -> int:
        if self.false in (left, right):
            return right if left == self.false else left
        return self.emit(Op.LogicalOr, self.bool, left, right)

    def both(self, left: int, right: int) -> int:
        if self.false in (left, right):
            return self.false
        return left if right == self.true else self.emit(Op.LogicalAnd, self.bool, left, right)

    def select(self, condition: int, if_true: int, if_false: int) -> int:
        if condition == self.true or if_true == if_false:
            return if_true
        return if_false if condition == self.false else self.emit(Op.Select, self.long, condition, if_true, if_false)

    def minimum(self, left: int, right: int) -> int:
        return self.select(self.compare(Op.SLessThan, left, right), left, right)

    def maximum(self, left: int, right: int) -> int:
        return self.select(self.compare(Op.SLessThan, left, right), right, left)

    def _arithmetic(self, opcode: Op, left: int, right: int) -> int:
        first, second = self.module.constant_value(left), self.module.constant_value(right)
        if first is not None and second is not None:
            return self.constant(_ARITHMETIC[opcode](first, second))
        return left if second == _NEUTRAL[opcode] else self.emit(opcode, self.long, left, right)
