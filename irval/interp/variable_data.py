"""The numbers inside a variable, as NumPy sees them: where each lies, and what the initializer puts there."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from irval.interp.regions import WIDEST_NUMBER
from irval.ir import Type, Variable
from irval.ir.layout import HANDLE_BYTES, Layout, Member, round_up
from irval.ir.nodes import Initializer
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

MAX_VARIABLE_BYTES = 1 << 20
_MAX_AXES = 24
"""Fewer than a NumPy array can have, which leaves room for the axis of the lanes."""


class Leaf(NamedTuple):
    """All that one struct member holds, or a whole variable if it has no structs."""

    suffix: str
    """What follows the variable's name in the name of this part, such as `.light.color`."""
    type: Type
    """A scalar, or else a handle such as a sampler."""
    offsets: Array
    """Where each one lies, with an axis for each array, matrix and vector around it."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtype(self.type) if self.type.kind == "scalar" else np.dtype(f"u{HANDLE_BYTES}")


def stored(array: Array) -> Array:
    """The bits that memory holds for these numbers. A boolean is a word of zeros or of ones."""
    return -array.astype(np.uint32) if array.dtype == bool else array.view(f"u{array.itemsize}")


def stored_as(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type as which numbers of this type are read from memory."""
    return np.dtype("uint32") if dtype == np.bool_ else dtype


def size_of(layout: Layout, type: Type, name: str) -> int:
    """The size of something that is held or copied whole, which must be within the limit."""
    size = layout.size(type)
    if size > MAX_VARIABLE_BYTES:
        raise Trap(FaultKind.LIMIT, f"{name} has {size:,} bytes, past the limit of {MAX_VARIABLE_BYTES:,}")
    return size


def leaves(layout: Layout, type: Type, name: str) -> Iterator[Leaf]:
    """The parts of a type, in the order of their offsets. `name` is for messages."""
    size_of(layout, type, name)
    pending = [Leaf("", type, np.zeros((), np.int64))]
    while pending:
        suffix, part, offsets = leaf = pending.pop()
        if part.element is not None:
            if offsets.ndim == _MAX_AXES:
                raise Trap(FaultKind.LIMIT, f"arrays nest more than {_MAX_AXES} deep in {name}")
            steps = np.arange(part.length) * layout.stride(part.element)
            pending.append(Leaf(suffix, part.element, offsets[..., None] + steps))
        elif layout.members(part):
            for member in reversed(layout.members(part)):
                pending.append(Leaf(f"{suffix}.{member.name}", member.type, offsets + member.offset))
        else:
            yield leaf


def number_leaves(layout: Layout, variable: Variable) -> list[Leaf]:
    """The parts of a variable that a launch can give or get back, which leaves out handles."""
    return [leaf for leaf in leaves(layout, variable.type, variable.name) if leaf.type.kind == "scalar"]


def initial_bytes(layout: Layout, variable: Variable) -> Array:
    """The memory of a variable that has an initializer."""
    data = np.zeros(round_up(size_of(layout, variable.type, variable.name), WIDEST_NUMBER), np.uint8)
    pending = [(variable.type, variable.initializer, 0)]
    while pending:
        type, value, start = pending.pop()
        if value == "null":
            continue
        if value is None or not _has_shape(value, type):
            problem = f"the initializer of {variable.name} is not the numbers of a {variable.type}"
            raise Trap(FaultKind.UNSUPPORTED, problem)
        items = _items(value)
        if type.kind == "struct":
            for member in layout.members(type):
                pending.append((member.type, _member_value(variable, member, items), start + member.offset))
        elif type.element is not None and type.kind != "vector":
            elements = _columns(type, items) if type.kind == "matrix" else items
            stride = layout.stride(type.element)
            pending += [(type.element, element, start + index * stride) for index, element in enumerate(elements)]
        else:
            raw = _literal_bits(type, items).view(np.uint8)
            data[start : start + raw.size] = raw
    return data


def _member_value(variable: Variable, member: Member, items: tuple[Initializer, ...]) -> Initializer:
    """An initializer lists members by position and a deref by name, so only their shapes can pair them."""
    candidates = {item for item in items if _has_shape(item, member.type)}
    if len(candidates) != 1:
        problem = f"the text does not show which part of the initializer of {variable.name} is its member {member.name}"
        raise Trap(FaultKind.UNSUPPORTED, problem)
    return candidates.pop()


def _has_shape(value: Initializer, type: Type) -> bool:
    items = _items(value)
    if type.kind == "struct":
        return all(isinstance(item, tuple) or item == "null" for item in items)
    if type.kind == "array" and type.element is not None:
        return len(items) == type.length and (items[0] == "null" or _has_shape(items[0], type.element))
    if type.kind == "matrix":
        numbers, count = _flattened(items), type.components * type.length
    else:
        numbers, count = items, type.components
    allowed = (int, float) if type.base == "float" else (int,)
    return len(numbers) == count and all(isinstance(number, allowed) for number in numbers)


def _items(value: Initializer) -> tuple[Initializer, ...]:
    return value if isinstance(value, tuple) else (value,)


def _flattened(items: tuple[Initializer, ...]) -> tuple[Initializer, ...]:
    return tuple(number for item in items for number in _items(item))


def _columns(matrix: Type, items: tuple[Initializer, ...]) -> tuple[Initializer, ...]:
    numbers, rows = _flattened(items), matrix.components
    return tuple(numbers[start : start + rows] for start in range(0, len(numbers), rows))


def _dtype(type: Type) -> np.dtype[Any]:
    return np.dtype(bool if type.base == "bool" else f"{type.base}{type.bit_size}")


def _literal_bits(type: Type, numbers: tuple[Any, ...]) -> Array:
    if type.base in ("float", "bool"):
        return stored(np.array(numbers, _dtype(type)))
    return np.array([number % (1 << type.bit_size) for number in numbers], f"uint{type.bit_size}")
