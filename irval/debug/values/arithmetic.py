"""C's operators on scalars and pointers."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from irval.backend_gen.binary.dwarf.model import BaseType, Encoding, PointerType, Type, underlying
from irval.debug.results import DebugError
from irval.debug.values.scalars import INT, LONG, UINT, ULONG, Number, encoding_of, number, scalar
from irval.debug.values.storage import Datum

DECIMAL = BaseType("double", 8, Encoding.FLOAT)
"""A decimal literal takes the type of a float that it meets, so that a value copied from the screen compares equal."""
TRUTH = BaseType("bool", 4, Encoding.BOOLEAN)
"""The result of a comparison. It is shown as true or false, but in C it is an `int`."""

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SHIFTS = {"<<": operator.lshift, ">>": operator.rshift}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def integer(value: Number, symbol: str) -> int:
    if isinstance(value, float):
        raise DebugError(f"`{symbol}` needs an integer, not {value}.")
    return int(value)


def is_pointer(type: Type) -> bool:
    return isinstance(underlying(type), PointerType)


def truth(holds: object) -> Datum:
    return Datum(TRUTH, scalar(bool(holds), INT).storage)


def common_type(left: Type, right: Type) -> Type:
    """C's usual arithmetic conversions."""
    if floats := [type for type in (left, right) if encoding_of(type) is Encoding.FLOAT]:
        return max(floats, key=lambda type: 0 if type is DECIMAL else type.size)
    size = max(left.size, right.size, 4)
    is_unsigned = any(type.size == size and encoding_of(type) is Encoding.UNSIGNED for type in (left, right))
    if size == 4:
        return UINT if is_unsigned else INT
    return ULONG if is_unsigned else LONG


def unary(symbol: str, operand: Datum) -> Datum:
    value, type = number(operand), common_type(operand.type, operand.type)
    if symbol == "!":
        return truth(not value)
    if symbol == "~":
        return scalar(~integer(value, "~"), type)
    return scalar(-value if symbol == "-" else value, type)


def binary(symbol: str, left: Datum, right: Datum) -> Datum:
    a, b = number(left), number(right)
    if symbol in "+-" and (result := _pointer_arithmetic(symbol, left, right)):
        return result
    type = common_type(left.type, left.type if symbol in SHIFTS else right.type)
    if symbol not in SHIFTS and not (is_pointer(left.type) or is_pointer(right.type)):
        a, b = number(scalar(a, type)), number(scalar(b, type))
    if symbol in COMPARISONS:
        return truth(COMPARISONS[symbol](a, b))
    return computed(symbol, a, b, type)


def computed(symbol: str, a: Number, b: Number, type: Type) -> Datum:
    """The result of an operator that is no comparison, on two numbers of `type`."""
    if symbol in _ARITHMETIC:
        return scalar(_ARITHMETIC[symbol](a, b), type)
    if symbol == "/" and isinstance(a, float):
        with np.errstate(all="ignore"):
            return scalar(float(np.float64(a) / b), type)
    a, b = integer(a, symbol), integer(b, symbol)
    if symbol in SHIFTS:
        return scalar(SHIFTS[symbol](a, b % (8 * type.size)), type)
    if symbol in _BITWISE:
        return scalar(_BITWISE[symbol](a, b), type)
    if b == 0:
        raise DebugError("Division by zero.")
    quotient = abs(a) // abs(b)  # C rounds towards zero, and Python downwards.
    if (a < 0) != (b < 0):
        quotient = -quotient
    return scalar(quotient if symbol == "/" else a - quotient * b, type)


def _pointer_arithmetic(symbol: str, left: Datum, right: Datum) -> Datum | None:
    if symbol == "+" and is_pointer(right.type):
        left, right = right, left
    pointer = underlying(left.type)
    if not isinstance(pointer, PointerType):
        return None
    stride = max(pointer.target.size, 1) if pointer.target else 1
    address, other = int(number(left)), integer(number(right), symbol)
    if not is_pointer(right.type):
        return scalar(_ARITHMETIC[symbol](address, other * stride), PointerType(pointer.target))
    if symbol == "+":
        raise DebugError("Two pointers cannot be added.")
    return scalar((address - other) // stride, LONG)
