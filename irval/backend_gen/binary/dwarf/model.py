"""The debug information of one kernel, as values. Addresses are offsets into the kernel's code."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Literal

from attrs import define, field, frozen

Ranges = tuple[tuple[int, int], ...]  # Each is a start and the address after the end.
SHARED_MEMORY = 1  # The address class of a variable in, or a pointer into, a work group's shared local memory.
SCRATCH_VARIABLE = "$scratch"  # The global variable that stands for the memory which NIR reaches with `load_scratch`.


class Encoding(IntEnum):
    BOOLEAN = 2
    FLOAT = 4
    SIGNED = 5
    SIGNED_CHAR = 6
    UNSIGNED = 7
    UNSIGNED_CHAR = 8


@frozen
class BaseType:
    """A number or a boolean. A boolean is true when any of its bits is set."""

    name: str
    size: int
    encoding: Encoding


@define(eq=False)
class PointerType:
    """A pointer. No target means `void`.

    It is compared by identity and its target is filled in late, because a structure may point to itself.
    """

    target: Type | None = field(repr=False)
    size: int = 8
    address_class: int = 0

    @property
    def name(self) -> str:
        return declaration(self)


@frozen
class ArrayType:
    element: Type
    count: int
    is_vector: bool = False
    padding: int = 0  # OpenCL's vectors of three take the room of four.

    @property
    def name(self) -> str:
        if not self.is_vector:
            return declaration(self)
        element = underlying(self.element).name.replace("unsigned ", "u")
        separator = "x" if element[-1:].isdigit() else ""  # `float4`, but `uint8x4`.
        return f"{element}{separator}{self.count}"

    @property
    def size(self) -> int:
        return self.element.size * self.count + self.padding


@frozen
class Member:
    name: str
    type: Type
    offset: int


@frozen
class StructType:
    """A structure, or a union, whose members overlap."""

    tag: str
    size: int
    members: tuple[Member, ...]
    is_union: bool = False

    @property
    def name(self) -> str:
        return f"{'union' if self.is_union else 'struct'} {self.tag or '{...}'}"


@frozen
class EnumType:
    tag: str
    size: int
    enumerators: tuple[tuple[str, int], ...]
    is_signed: bool = True

    @property
    def name(self) -> str:
        return f"enum {self.tag or '{...}'}"


@frozen
class Typedef:
    name: str
    type: Type

    @property
    def size(self) -> int:
        return self.type.size


Type = BaseType | PointerType | ArrayType | StructType | EnumType | Typedef


def underlying(type: Type) -> Type:
    """`type` without its typedefs."""
    while isinstance(type, Typedef):
        type = type.type
    return type


def declaration(type: Type | None, name: str = "", spell: Callable[[Type], str] = lambda type: type.name) -> str:
    """How C declares `name`, as in `short (*name)[3]`. `spell` gives the words for the type at the far left."""
    while True:
        match type:
            case PointerType(target=target):
                type, name = target, f"*{name}"
            case ArrayType(element, count, is_vector=False):
                type, name = element, f"({name})[{count}]" if name.startswith("*") else f"{name}[{count}]"
            case _:
                return f"{spell(type) if type else 'void'} {name}".rstrip()


@frozen
class Location:
    """A DWARF expression that finds a variable, good in `ranges` or, with none given, in all its scope."""

    expression: bytes
    ranges: Ranges | None = None


@frozen
class Variable:
    """A variable or a parameter. One with no locations was optimised away.

    `is_temporary` marks an SSA value, which exists only in its ranges.
    """

    name: str
    type: Type
    locations: tuple[Location, ...] = ()
    line: int = 0
    is_parameter: bool = False
    is_temporary: bool = False
    address_class: int = 0

    def expression_at(self, address: int) -> bytes | None:
        for location in self.locations:
            if location.ranges is None or covers(location.ranges, address):
                return location.expression
        return None


@frozen
class Scope:
    """A function, one inlined call of a function, or a lexical block. `call_line` is in the scope around it."""

    kind: Literal["function", "inlined", "block"]
    name: str
    ranges: Ranges
    variables: tuple[Variable, ...] = ()
    children: tuple[Scope, ...] = ()
    file: str = ""
    line: int = 0
    call_file: str = ""
    call_line: int = 0
    return_type: Type | None = None

    def walk(self) -> Iterator[Scope]:
        """This scope and all inside it, outer ones first."""
        pending = [self]
        while pending:
            scope = pending.pop()
            yield scope
            pending += reversed(scope.children)


@frozen
class LineRow:
    """The code from `address` to the next row belongs to this line; line 0 is none. A stop is made where `is_stmt`."""

    address: int
    file: str
    line: int
    column: int = 0
    is_stmt: bool = True


@frozen
class DebugInfo:
    """A kernel's lines, functions and variables.

    `file` and every other file name may be relative to `directory`. Rows are in order of address.
    """

    file: str
    directory: str
    code_size: int
    rows: tuple[LineRow, ...]
    functions: tuple[Scope, ...]
    globals: tuple[Variable, ...] = ()
    producer: str = "irval"
    optimized: bool = False


def covers(ranges: Ranges, address: int) -> bool:
    return any(start <= address < end for start, end in ranges)
