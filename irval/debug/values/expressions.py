"""Evaluating expressions with C's rules, over whatever names and memory an environment offers."""

import operator
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken
from lark.visitors import Interpreter

from irval.backend_gen.binary.dwarf.model import (
    ArrayType,
    BaseType,
    Encoding,
    PointerType,
    StructType,
    Type,
    underlying,
)
from irval.debug.messages import suggestion
from irval.debug.results import DebugError
from irval.debug.values.scalars import (
    BOOL,
    INT,
    LONG,
    TYPES,
    UINT,
    ULONG,
    Number,
    encoding_of,
    is_signed,
    number,
    scalar,
    to_bytes,
)
from irval.debug.values.storage import Datum, Pieces, Storage

MAX_LENGTH = 2000
# A decimal literal takes the type of a float that it meets, so that a value copied from the screen compares equal.
_LITERAL = BaseType("double", 8, Encoding.FLOAT)
_CONSTANTS = {"true": scalar(True, BOOL), "false": scalar(False, BOOL)}
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*|%\d+")
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift}

Syntax = Tree[Token]


class Environment(Protocol):
    def lookup(self, name: str) -> Datum:
        """Raises DebugError for a name that means nothing here."""

    def memory_at(self, address: int) -> Storage: ...


def parse(text: str) -> Syntax:
    text = text.strip()
    if _PLAIN_NAME.fullmatch(text):  # Most expressions are, and they need no parser to be built.
        return Tree("name", [Token("NAME", text)])
    if not text or len(text) > MAX_LENGTH:
        raise DebugError(f"An expression is needed, of at most {MAX_LENGTH} characters.")
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        is_cut = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        place = "it ends too soon" if is_cut else f"near `{text[error.pos_in_stream :]}`"
        raise DebugError(f"A syntax error in the expression: {place}.") from None


def names_in(syntax: Syntax) -> list[str]:
    names = (str(tree.children[0]).strip("`") for tree in syntax.find_data("name"))
    return [name for name in names if name not in _CONSTANTS]


def assigns(syntax: Syntax) -> bool:
    return any(tree.data in ("assign", "update") for tree in syntax.iter_subtrees())


def evaluate(syntax: Syntax, environment: Environment) -> Datum:
    try:
        return _Evaluator(environment).visit(syntax)
    except RecursionError:
        raise DebugError("The expression is nested too deeply.") from None


def assign(target: Datum, source: Datum) -> Datum:
    if encoding_of(target.type) is None and underlying(source.type) == underlying(target.type):
        target.write(source.read())
    else:
        target.write(to_bytes(number(source), target.type))
    return target


def dereference(pointer: Datum, environment: Environment, index: int = 0) -> Datum:
    match underlying(pointer.type):
        case ArrayType(element, count):
            if not 0 <= index < count:
                raise DebugError(f"Index {index} is outside the {pointer.type.name}: use 0 to {count - 1}.")
            return pointer.part(element, index * element.size)
        case PointerType(target=target) if target:
            return Datum(target, environment.memory_at(int(number(pointer)) + index * target.size))
    raise DebugError(f"A value of type {pointer.type.name} points to nothing. Cast it, as in *(float *)address.")


def decay(datum: Datum) -> Datum:
    """An array as a pointer to its first element; anything else as it is."""
    type = underlying(datum.type)
    return _pointer_to(datum.part(type.element, 0), datum) if isinstance(type, ArrayType) else datum


@cache
def _parser() -> Lark:
    return Lark(Path(__file__).with_suffix(".lark").read_text(), parser="lalr")


class _Evaluator(Interpreter[Token, Datum]):
    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def name(self, tree: Syntax) -> Datum:
        name = str(tree.children[0]).strip("`")
        return _CONSTANTS.get(name) or self._environment.lookup(name)

    def integer(self, tree: Syntax) -> Datum:
        text = str(tree.children[0]).lower()
        digits = text.rstrip("ul")
        suffix = text[len(digits) :]
        is_octal = re.fullmatch("0[0-7]+", digits)
        value = int(digits, 8 if is_octal else 10) if digits.isdigit() else int(digits, 0)
        if "u" in suffix:
            types = [UINT, ULONG]
        elif digits.isdigit():
            types = [INT, LONG, ULONG]
        else:
            types = [INT, UINT, LONG, ULONG]
        for type in types:
            value_bits = 8 * type.size - 1 if is_signed(type) else 8 * type.size
            if value.bit_length() <= value_bits and ("l" not in suffix or type.size == 8):
                return scalar(value, type)
        raise DebugError(f"{text[:40]} does not fit in 64 bits.")

    def real(self, tree: Syntax) -> Datum:
        text = str(tree.children[0]).lower()
        return scalar(float(text.rstrip("f")), TYPES["float"] if text.endswith("f") else _LITERAL)

    def character(self, tree: Syntax) -> Datum:
        return scalar(ord(str(tree.children[0])[1]), TYPES["char"])

    def assign(self, tree: Syntax) -> Datum:
        return assign(*self.visit_children(tree))

    def update(self, tree: Syntax) -> Datum:
        """`x += 2`, or `x++`, whose value is the old one."""
        target = self._operand(tree, 0)
        before = target.snapshot()
        symbol = str(tree.children[1])[:-1]  # `+` of both `+=` and `++`.
        is_postfix = len(tree.children) == 2
        operand = scalar(1, INT) if is_postfix else self._operand(tree, 2)
        assign(target, _binary(symbol, before, operand))
        return before if is_postfix else target

    def size(self, tree: Syntax) -> Datum:
        return scalar(self._operand(tree, 0).type.size, ULONG)

    def choose(self, tree: Syntax) -> Datum:
        return self._operand(tree, 1 if number(self._operand(tree, 0)) else 2)

    def either(self, tree: Syntax) -> Datum:
        return scalar(any(number(self._operand(tree, n)) for n in range(2)), BOOL)

    def both(self, tree: Syntax) -> Datum:
        return scalar(all(number(self._operand(tree, n)) for n in range(2)), BOOL)

    def binary(self, tree: Syntax) -> Datum:
        left, symbol, right = self.visit_children(tree)
        return _binary(str(symbol), _decayed(left), _decayed(right))

    def unary(self, tree: Syntax) -> Datum:
        (symbol,), operand = self.visit_children(tree)
        value = number(operand)
        if symbol == "!":
            return scalar(not value, BOOL)
        type = _common_type(operand.type, operand.type)
        if symbol == "~":
            return scalar(~_integer(value, "~"), type)
        return scalar(-value if symbol == "-" else value, type)

    def dereference(self, tree: Syntax) -> Datum:
        return dereference(self._operand(tree, 0), self._environment)

    def address(self, tree: Syntax) -> Datum:
        operand = self._operand(tree, 0)
        return _pointer_to(operand, operand)

    def index(self, tree: Syntax) -> Datum:
        return dereference(self._operand(tree, 0), self._environment, _integer(number(self._operand(tree, 1)), "[]"))

    def repeat(self, tree: Syntax) -> Datum:
        first, count = self._operand(tree, 0), _integer(number(self._operand(tree, 1)), "@")
        if first.address is None or count < 1:
            raise DebugError("`@` needs a value in memory on its left and a positive count on its right.")
        return Datum(ArrayType(first.type, count), self._environment.memory_at(first.address))

    def member(self, tree: Syntax) -> Datum:
        owner, name = self._operand(tree, 0), str(tree.children[1])
        if isinstance(underlying(owner.type), PointerType):
            owner = dereference(owner, self._environment)
        type = underlying(owner.type)
        if isinstance(type, ArrayType) and type.is_vector:
            return _swizzle(owner, type, name)
        members = {member.name: member for member in type.members} if isinstance(type, StructType) else {}
        if name not in members:
            raise DebugError(f"A value of type {owner.type.name} has no member `{name}`.{suggestion(name, members)}")
        return owner.part(members[name].type, members[name].offset)

    def cast(self, tree: Syntax) -> Datum:
        name, stars, operand = self.visit_children(tree)
        name = "uint" if name == "unsigned" else re.sub(r"unsigned\s+", "u", name)
        type: Type | None = TYPES.get(name)
        for _ in stars:
            type = PointerType(type)
        if type is None:
            raise DebugError("Nothing can be cast to void.")
        return scalar(number(decay(operand) if stars else operand), type)

    def reinterpret(self, tree: Syntax) -> Datum:
        name, operand = str(tree.children[0]), self._operand(tree, 1)
        type, whole = TYPES.get(name.removeprefix("as_")), underlying(operand.type)
        if type is None:
            raise DebugError(f"No function `{name}`. The functions are as_float, as_int, as_uint and their like.")
        if isinstance(whole, ArrayType) and whole.element.size == type.size:
            return operand.part(ArrayType(type, whole.count, whole.is_vector), 0)
        if whole.size != type.size:
            raise DebugError(f"{name} takes {type.size} bytes, but a {operand.type.name} has {whole.size}.")
        return operand.part(type, 0)

    def _operand(self, tree: Syntax, index: int) -> Datum:
        child = tree.children[index]
        assert isinstance(child, Tree)
        return self.visit(child)


def _pointer_to(target: Datum, whole: Datum) -> Datum:
    if whole.address is None:
        whole.read()  # If it is unavailable, that is the better message.
        raise DebugError("That value does not lie in memory in one piece, so it has no address.")
    return scalar(whole.address, PointerType(target.type))


def _decayed(datum: Datum) -> Datum:
    """An operand of arithmetic: an array decays to a pointer, but a vector does not."""
    type = underlying(datum.type)
    return datum if isinstance(type, ArrayType) and type.is_vector else decay(datum)


def _swizzle(vector: Datum, type: ArrayType, name: str) -> Datum:
    alphabet, letters = ("0123456789abcdef", name[1:].lower()) if name[0] in "sS" else ("xyzw", name)
    lanes = [alphabet.find(letter) for letter in letters]
    if not lanes or not all(0 <= lane < type.count for lane in lanes):
        raise DebugError(f"A {vector.type.name} has no component `{name}`. Use x, y, z, w, s0 to sf, or an index.")
    size = type.element.size
    components = [vector.part(type.element, lane * size) for lane in lanes]
    if len(components) == 1:
        return components[0]
    pieces = Pieces([(component.snapshot().storage, size) for component in components])
    return Datum(ArrayType(type.element, len(lanes), is_vector=True), pieces)


def _integer(value: Number, symbol: str) -> int:
    if isinstance(value, float):
        raise DebugError(f"`{symbol}` needs an integer, not {value}.")
    return int(value)


def _common_type(left: Type, right: Type) -> Type:
    """C's usual arithmetic conversions."""
    if floats := [type for type in (left, right) if encoding_of(type) is Encoding.FLOAT]:
        return max(floats, key=lambda type: 0 if type is _LITERAL else type.size)
    size = max(left.size, right.size, 4)
    is_unsigned = any(type.size == size and encoding_of(type) is Encoding.UNSIGNED for type in (left, right))
    if size == 4:
        return UINT if is_unsigned else INT
    return ULONG if is_unsigned else LONG


def _binary(symbol: str, left: Datum, right: Datum) -> Datum:
    a, b = number(left), number(right)
    if symbol in "+-" and (result := _pointer_arithmetic(symbol, left, right)):
        return result
    if symbol in ("<<", ">>"):
        type = _common_type(left.type, left.type)
        return scalar(_BITWISE[symbol](_integer(a, symbol), _integer(b, symbol) % (8 * type.size)), type)
    type = _common_type(left.type, right.type)
    if not any(isinstance(underlying(each.type), PointerType) for each in (left, right)):
        a, b = number(scalar(a, type)), number(scalar(b, type))
    if symbol in _COMPARISONS:
        return scalar(_COMPARISONS[symbol](a, b), BOOL)
    if symbol in _ARITHMETIC:
        return scalar(_ARITHMETIC[symbol](a, b), type)
    if symbol == "/" and isinstance(a, float):
        with np.errstate(all="ignore"):
            return scalar(float(np.float64(a) / b), type)
    a, b = _integer(a, symbol), _integer(b, symbol)
    if symbol in _BITWISE:
        return scalar(_BITWISE[symbol](a, b), type)
    if b == 0:
        raise DebugError("Division by zero.")
    quotient = abs(a) // abs(b)  # C rounds towards zero, and Python downwards.
    if (a < 0) != (b < 0):
        quotient = -quotient
    return scalar(quotient if symbol == "/" else a - quotient * b, type)


def _pointer_arithmetic(symbol: str, left: Datum, right: Datum) -> Datum | None:
    if symbol == "+" and isinstance(underlying(right.type), PointerType):
        left, right = right, left
    pointer = underlying(left.type)
    if not isinstance(pointer, PointerType):
        return None
    stride = max(pointer.target.size, 1) if pointer.target else 1
    address, other = int(number(left)), _integer(number(right), symbol)
    if not isinstance(underlying(right.type), PointerType):
        return scalar(_ARITHMETIC[symbol](address, other * stride), PointerType(pointer.target))
    if symbol == "+":
        raise DebugError("Two pointers cannot be added.")
    return scalar((address - other) // stride, LONG)
