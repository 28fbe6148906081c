"""Where the parts of a variable lie in its memory, under the rules of std430. A boolean takes four bytes.

Mesa prints no struct definitions, so a struct has just the members that the shader's derefs name, in the order met.
That serves wherever only the shader sees the bytes.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from irval.interp.faults import Trap
from irval.ir import Type, Variable
from irval.ir.nodes import Initializer
from irval.launch.model import Array

MAX_VARIABLE_BYTES = 1 << 20
_MAX_NESTING = 24
_HANDLE_BYTES = 8  # Of a sampler or an image, which may be bindless.


class Shape(NamedTuple):
    size: int
    alignment: int

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)


class Leaf(NamedTuple):
    """The numbers in one struct member, or in a whole variable, with an axis for each array, matrix and vector."""

    suffix: str
    dtype: np.dtype[Any]
    offsets: Array


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def stored(array: Array) -> Array:
    """The bits that memory holds for these numbers."""
    return -array.astype(np.uint32) if array.dtype == bool else array.view(f"u{array.itemsize}")


class Layout:
    def __init__(self) -> None:
        self._members: dict[Type, dict[tuple[str, Type], int]] = {}
        self._shapes: dict[Type, Shape] = {}

    def add_member(self, struct: Type, name: str, member: Type) -> None:
        """Call this for all members before asking anything."""
        self._members.setdefault(struct.bare, {}).setdefault((name, member.bare), 0)

    def offset(self, struct: Type, name: str, member: Type) -> int:
        self.shape(struct)
        return self._members[struct.bare][name, member.bare]

    def shape(self, of: Type, depth: int = 0) -> Shape:
        if of not in self._shapes:
            if depth > _MAX_NESTING:
                raise Trap("limit", f"types nest more than {_MAX_NESTING} deep at {of}")
            self._shapes[of] = self._measure(of, depth + 1)
        return self._shapes[of]

    def _measure(self, of: Type, depth: int) -> Shape:
        if of.is_vector_or_scalar:
            scalar = 4 if of.base == "bool" else of.bit_size // 8
            return Shape(scalar * of.components, scalar << (of.components - 1).bit_length())
        if of.element is not None:
            element = self.shape(of.element, depth)
            return Shape(element.stride * of.length, element.alignment)
        members = self._members.get(of.bare, {})
        size, alignment = 0, 1
        for name, member in members:
            shape = self.shape(member, depth)
            members[name, member] = start = round_up(size, shape.alignment)
            size, alignment = start + shape.size, max(alignment, shape.alignment)
        return Shape(size, alignment) if size else Shape(_HANDLE_BYTES, _HANDLE_BYTES)

    def size_of(self, variable: Variable) -> int:
        size = self.shape(variable.type).size
        if size > MAX_VARIABLE_BYTES:
            raise Trap("limit", f"{variable.name} has {size:,} bytes, past the limit of {MAX_VARIABLE_BYTES:,}")
        return size

    def leaves(self, variable: Variable) -> Iterator[Leaf]:
        self.size_of(variable)
        pending = [("", variable.type, np.zeros((), np.int64))]
        while pending:
            suffix, of, offsets = pending.pop()
            if of.element is not None:
                steps = np.arange(of.length) * self.shape(of.element).stride
                pending.append((suffix, of.element, offsets[..., None] + steps))
            elif of.kind == "scalar":
                yield Leaf(suffix, _dtype(of), offsets)
            else:
                members = reversed(self._members.get(of.bare, {}).items())
                pending += [(f"{suffix}.{name}", member, offsets + start) for (name, member), start in members]

    def initial_bytes(self, variable: Variable) -> Array:
        data = np.zeros(round_up(self.size_of(variable), 8), np.uint8)
        pending = [] if variable.initializer in (None, "null") else [(variable.type, variable.initializer, 0)]
        while pending:
            of, value, start = pending.pop()
            if value == "null":
                continue
            if value is None or not self._fits(of, value):
                raise Trap("unsupported", f"the initializer of {variable.name} is not the numbers of a {variable.type}")
            items = value if isinstance(value, tuple) else (value,)
            if of.kind == "struct":
                for (name, member), offset in self._members.get(of.bare, {}).items():
                    pending.append((member, self._member_value(variable, name, member, items), start + offset))
            elif of.element is not None and of.kind != "vector":
                if of.kind == "matrix":
                    numbers = _flat(items)
                    items = tuple(numbers[at : at + of.components] for at in range(0, len(numbers), of.components))
                stride = self.shape(of.element).stride
                pending += [(of.element, item, start + at * stride) for at, item in enumerate(items)]
            else:
                raw = _literal_bits(of, items).view(np.uint8)
                data[start : start + raw.size] = raw
        return data

    def _member_value(self, variable: Variable, name: str, of: Type, items: tuple[Initializer, ...]) -> Initializer:
        """An initializer lists members by position and a deref by name, so only their shapes can pair them."""
        candidates = {item for item in items if self._fits(of, item)}
        if len(candidates) != 1:
            problem = f"the text does not show which part of the initializer of {variable.name} is its member {name}"
            raise Trap("unsupported", problem)
        return candidates.pop()

    def _fits(self, of: Type, value: Initializer) -> bool:
        items = value if isinstance(value, tuple) else (value,)
        if of.kind == "struct":
            return all(isinstance(item, tuple) or item == "null" for item in items)
        if of.kind == "array" and of.element is not None:
            return len(items) == of.length and (items[0] == "null" or self._fits(of.element, items[0]))
        numbers = _flat(items) if of.kind == "matrix" else items
        count = of.components * (of.length if of.kind == "matrix" else 1)
        return len(numbers) == count and all(
            isinstance(n, int | (float if of.base == "float" else int)) for n in numbers
        )


def _flat(items: tuple[Initializer, ...]) -> tuple[Initializer, ...]:
    return tuple(number for item in items for number in (item if isinstance(item, tuple) else (item,)))


def _dtype(of: Type) -> np.dtype[Any]:
    return np.dtype(bool if of.base == "bool" else f"{of.base}{of.bit_size}")


def _literal_bits(of: Type, numbers: tuple[Any, ...]) -> Array:
    if of.base in ("float", "bool"):
        return stored(np.array(numbers, _dtype(of)))
    return np.array([number % (1 << of.bit_size) for number in numbers], f"uint{of.bit_size}")
