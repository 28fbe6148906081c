"""Evaluating expressions with C's rules, over whatever names and memory an environment offers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from lark import Token, Tree
from lark.visitors import Interpreter

from irval.backend_gen.binary.dwarf.model import ArrayType, PointerType, StructType, Type, underlying
from irval.debug.messages import suggestion
from irval.debug.results import DebugError
from irval.debug.values import arithmetic, functions, vectors
from irval.debug.values.arithmetic import DECIMAL, integer, is_pointer, truth
from irval.debug.values.scalars import BOOL, INT, LONG, TYPES, UINT, ULONG, encoding_of, is_signed, number, scalar
from irval.debug.values.storage import Datum, Storage
from irval.debug.values.syntax import Syntax
from irval.debug.values.type_names import TypeNames

_CONSTANTS = {"true": scalar(True, BOOL), "false": scalar(False, BOOL), "NULL": scalar(0, PointerType(None))}
_TYPE_RULES = ("type", "array_pointer")


class Environment(Protocol):
    @property
    def types(self) -> TypeNames: ...

    def lookup(self, name: str) -> Datum:
        """Raises DebugError for a name that means nothing here."""

    def ask(self, function: str, arguments: Sequence[Datum]) -> Datum | None:
        """The result of a function that asks about the work item or the launch; None for any other."""

    def memory_at(self, address: int) -> Storage: ...


def evaluate(syntax: Syntax, environment: Environment) -> Datum:
    refuse_type(syntax)
    with _limited_depth():
        return _Evaluator(environment).visit(syntax)


def is_type(syntax: Syntax) -> bool:
    return syntax.data in _TYPE_RULES


def refuse_type(syntax: Syntax) -> None:
    if is_type(syntax):
        raise DebugError("Attempt to use a type name as an expression.")


def type_of(syntax: Syntax, environment: Environment) -> Type:
    """The type that `syntax` names, or that of its value. Nothing is read or changed."""
    if not is_type(syntax):
        with _limited_depth():
            return _TypeFinder(environment).visit(syntax).type
    words, bounds = map(_subtree, syntax.children)
    type = environment.types.spelled([str(word) for word in words.children])
    if type is None:
        raise DebugError("No value has the type void.")
    for bound in reversed(bounds.children):
        type = ArrayType(type, int(number(_integer_literal(str(bound)))))
    return PointerType(type) if syntax.data == "array_pointer" else type


def assign(target: Datum, source: Datum) -> Datum:
    value = _cast(source, target.type)
    # Every component is read before any is written, for `v.xy = v.yx`.
    contents = [part.read() for part in vectors.components(value)]
    for part, data in zip(vectors.components(target), contents, strict=True):
        part.write(data)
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


class _Evaluator(Interpreter[Token, Datum]):
    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def name(self, tree: Syntax) -> Datum:
        name = str(tree.children[0]).strip("`")
        return _CONSTANTS.get(name) or self._environment.lookup(name)

    def integer(self, tree: Syntax) -> Datum:
        return _integer_literal(str(tree.children[0]))

    def real(self, tree: Syntax) -> Datum:
        text = str(tree.children[0]).lower()
        return scalar(float(text.rstrip("f")), TYPES["float"] if text.endswith("f") else DECIMAL)

    def character(self, tree: Syntax) -> Datum:
        return scalar(ord(str(tree.children[0])[1]), TYPES["char"])

    def assign(self, tree: Syntax) -> Datum:
        return assign(*self._operands(tree))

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
        return scalar(type_of(_subtree(tree.children[0]), self._environment).size, ULONG)

    def choose(self, tree: Syntax) -> Datum:
        condition = self._operand(tree, 0)
        if vectors.shape(condition.type):
            return vectors.select(condition, self._operand(tree, 1), self._operand(tree, 2))
        taken, other = (1, 2) if number(_decayed(condition)) else (2, 1)
        value, other_type = self._operand(tree, taken), type_of(_subtree(tree.children[other]), self._environment)
        return _cast(value, _type_of_choice(value.type, other_type))

    def either(self, tree: Syntax) -> Datum:
        return self._logical(tree, "||", decisive=True)

    def both(self, tree: Syntax) -> Datum:
        return self._logical(tree, "&&", decisive=False)

    def _logical(self, tree: Syntax, symbol: str, decisive: bool) -> Datum:
        """Between scalars, a left operand that is `decisive` spares the right one."""
        left = _decayed(self._operand(tree, 0))
        if vectors.shape(left.type) or vectors.shape(type_of(_subtree(tree.children[1]), self._environment)):
            return vectors.binary(symbol, left, self._operand(tree, 1))
        return truth(decisive if bool(number(left)) == decisive else number(_decayed(self._operand(tree, 1))))

    def binary(self, tree: Syntax) -> Datum:
        left, right = self._operands(tree)
        return _binary(str(tree.children[1]), _decayed(left), _decayed(right))

    def unary(self, tree: Syntax) -> Datum:
        symbol, operand = str(_subtree(tree.children[0]).children[0]), _decayed(self._operand(tree, 1))
        return vectors.unary(symbol, operand) if vectors.shape(operand.type) else arithmetic.unary(symbol, operand)

    def dereference(self, tree: Syntax) -> Datum:
        return dereference(self._operand(tree, 0), self._environment)

    def address(self, tree: Syntax) -> Datum:
        operand = self._operand(tree, 0)
        return _pointer_to(operand, operand)

    def index(self, tree: Syntax) -> Datum:
        return dereference(self._operand(tree, 0), self._environment, integer(number(self._operand(tree, 1)), "[]"))

    def repeat(self, tree: Syntax) -> Datum:
        first = self._operand(tree, 0)
        # The count is part of the type, so its real value is needed even where only types are.
        count = integer(number(evaluate(_subtree(tree.children[1]), self._environment)), "@")
        if first.address is None or count < 1:
            raise DebugError("`@` needs a value in memory on its left and a positive count on its right.")
        return Datum(ArrayType(first.type, count), self._environment.memory_at(first.address))

    def member(self, tree: Syntax) -> Datum:
        owner, name = self._operand(tree, 0), str(tree.children[1])
        if isinstance(underlying(owner.type), PointerType | ArrayType) and not vectors.shape(owner.type):
            owner = dereference(owner, self._environment)
        if vectors.shape(owner.type):
            return vectors.swizzle(owner, name)
        members = dict(_members(owner))
        if name not in members:
            raise DebugError(f"A value of type {owner.type.name} has no member `{name}`.{suggestion(name, members)}")
        return members[name]

    def cast(self, tree: Syntax) -> Datum:
        return _cast(self._operand(tree, 1), type_of(_subtree(tree.children[0]), self._environment))

    def vector(self, tree: Syntax) -> Datum:
        named, *rest = map(_subtree, tree.children)
        type = type_of(named, self._environment)
        if (shape := vectors.shape(type)) is None:
            raise DebugError(f"Only a vector is made of several values, and {type.name} is none.")
        value = vectors.literal(shape, [self.visit(each) for each in rest if each.data != "selector"])
        for selector in (each for each in rest if each.data == "selector"):
            value = vectors.swizzle(value, str(selector.children[0]))
        return value

    def call(self, tree: Syntax) -> Datum:
        name, arguments = str(tree.children[0]), self._operands(tree)
        return self._environment.ask(name, arguments) or functions.call(name, arguments, self._environment.types)

    def _operands(self, tree: Syntax) -> list[Datum]:
        return [self.visit(child) for child in tree.children if isinstance(child, Tree)]

    def _operand(self, tree: Syntax, index: int) -> Datum:
        return self.visit(_subtree(tree.children[index]))


class _One(Storage):
    """Stands for a value that does not matter. It reads as 1, which every operator accepts, and ignores a store."""

    def read(self, offset: int, size: int) -> bytes:
        return b"\1".ljust(size, b"\0")

    def write(self, offset: int, data: bytes) -> None:
        pass

    def extents(self, offset: int, size: int) -> list[tuple[int, int]]:
        return [(offset, size)]


class _TypeFinder(_Evaluator):
    """Follows the same rules as the evaluator, on values that do not matter."""

    def visit(self, tree: Syntax) -> Datum:
        return Datum(super().visit(tree).type, _One())

    def index(self, tree: Syntax) -> Datum:
        return dereference(self._operand(tree, 0), self._environment)

    def choose(self, tree: Syntax) -> Datum:
        condition, first, second = self._operands(tree)
        if vectors.shape(condition.type):
            return vectors.select(condition, first, second)
        return _cast(first, _type_of_choice(first.type, second.type))

    def _logical(self, tree: Syntax, symbol: str, decisive: bool) -> Datum:
        left, right = self._operands(tree)
        return _binary("==", _decayed(left), _decayed(right))


@contextmanager
def _limited_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise DebugError("The expression is nested too deeply.") from None


def _subtree(child: Syntax | Token) -> Syntax:
    assert isinstance(child, Tree)
    return child


def _pointer_to(target: Datum, whole: Datum) -> Datum:
    if whole.address is None:
        whole.read()  # If it is unavailable, that is the better message.
        raise DebugError("That value does not lie in memory in one piece, so it has no address.")
    return scalar(whole.address, PointerType(target.type))


def _decayed(datum: Datum) -> Datum:
    """An operand of arithmetic: an array decays to a pointer, but a vector does not."""
    return datum if vectors.shape(datum.type) else decay(datum)


def _binary(symbol: str, left: Datum, right: Datum) -> Datum:
    if vectors.shape(left.type) or vectors.shape(right.type):
        return vectors.binary(symbol, left, right)
    return arithmetic.binary(symbol, left, right)


def _cast(value: Datum, type: Type) -> Datum:
    if underlying(value.type) == underlying(type) and value.type is not arithmetic.TRUTH:  # NIR's true is not 1.
        return value.part(type, 0)
    if shape := vectors.shape(type):
        return Datum(type, vectors.literal(shape, [value]).storage)
    return scalar(number(_decayed(value)), type)


def _type_of_choice(taken: Type, other: Type) -> Type:
    """The type of `?:`. Arms of one type keep it, so that an enumerator is still shown by its name."""
    if vectors.shape(other) and not vectors.shape(taken):
        return other
    are_numbers = all(encoding_of(type) and not is_pointer(type) for type in (taken, other))
    return arithmetic.common_type(taken, other) if are_numbers and taken != other else taken


def _members(owner: Datum) -> Iterator[tuple[str, Datum]]:
    """The members of a structure, with those of its nameless members."""
    type = underlying(owner.type)
    for member in type.members if isinstance(type, StructType) else ():
        part = owner.part(member.type, member.offset)
        yield from [(member.name, part)] if member.name else _members(part)


def _integer_literal(text: str) -> Datum:
    digits = text.lower().rstrip("ul")
    suffix = text[len(digits) :].lower()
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
