"""One component of a NIR value, with operators that emit code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from attrs import define

from irval.backend_gen.codegen.scalar.form import Value
from irval.errors import InternalError

if TYPE_CHECKING:
    from irval.backend_gen.codegen.lower.alu import Arithmetic


@define(eq=False, weakref_slot=False)
class Number:
    """`bits` is the size in NIR, and `value` holds the number in the scalar form.

    The operators are NIR's integer opcodes, and `>>` is unsigned. A literal takes the size of the other operand.
    """

    alu: Arithmetic
    value: Value
    bits: int = 32

    @property
    def sign_bit(self) -> int:
        return 1 << (self.bits - 1)

    def constant(self, literal: int | float) -> Number:
        """A constant of this number's size."""
        return self.alu.constant(literal, self.bits)

    def words(self) -> list[Value]:
        """The one or two 32-bit values that hold it."""
        return [lo(self).value, hi(self).value] if self.bits == 64 else [self.value]

    def __add__(self, other: Number | int) -> Number:
        return self.alu("iadd", self, other)

    def __sub__(self, other: Number | int) -> Number:
        return self.alu("isub", self, other)

    def __rsub__(self, other: int) -> Number:
        return self.alu("isub", other, self)

    def __mul__(self, other: Number | int) -> Number:
        return self.alu("imul", self, other)

    def __and__(self, other: Number | int) -> Number:
        return self.alu("iand", self, other)

    def __or__(self, other: Number | int) -> Number:
        return self.alu("ior", self, other)

    def __xor__(self, other: Number | int) -> Number:
        return self.alu("ixor", self, other)

    def __lshift__(self, count: Number | int) -> Number:
        return self.alu("ishl", self, count)

    def __rlshift__(self, shifted: int) -> Number:
        return self.alu("ishl", shifted, self)

    def __rshift__(self, count: Number | int) -> Number:
        return self.alu("ushr", self, count)

    def __neg__(self) -> Number:
        return self.alu("ineg", self)

    def __invert__(self) -> Number:
        return self.alu("inot", self)

    def __bool__(self) -> NoReturn:
        raise InternalError("a lowering tested a number that is known only at run time; it must use `bcsel`")


Vector = Sequence[Number]
Operand = Number | int | float


def lo(x: Number) -> Number:
    """The low half of 64 bits."""
    return Number(x.alu, x.alu.builder.op("lo", x.value))


def hi(x: Number) -> Number:
    """The high half of 64 bits."""
    return Number(x.alu, x.alu.builder.op("hi", x.value))


def pair(low: Number, high: Number) -> Number:
    """64 bits, from their halves."""
    return low.alu.from_words([low.value, high.value], 64)
