"""Writing the scalar form. Each operation is simplified as it is added, and one that is at hand is reused."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from irval.backend_gen.codegen.scalar.form import (
    ALL_ONES,
    BITWISE,
    CLOSES_BLOCK,
    COMPARISONS,
    OPENS_BLOCK,
    Axis,
    Cell,
    Constant,
    FloatMode,
    Payload,
    PushedDword,
    Value,
    low_bits,
)
from irval.backend_gen.codegen.scalar.simplify import bound_of, simplified
from irval.ir import ops

Item = TypeVar("Item")


class Available(Generic[Item]):
    """What was computed on every path to here. Leaving a branch or a loop forgets what was added inside it."""

    def __init__(self) -> None:
        self._items: dict[Hashable, Item] = {}
        self._outer_counts: list[int] = []
        """For each open branch or loop, how many items there were when it began."""
        self.get = self._items.get

    def add(self, key: Hashable, item: Item) -> Item:
        self._items[key] = item
        return item

    def follow(self, marker: str) -> None:
        """Move past a marker of control flow."""
        if marker in CLOSES_BLOCK:
            self.forget()
            self._outer_counts.pop()
        if marker in OPENS_BLOCK:
            self._outer_counts.append(len(self._items))

    def forget(self) -> None:
        """Drop what was added since the innermost branch or loop began."""
        kept = self._outer_counts[-1] if self._outer_counts else 0
        while len(self._items) > kept:
            self._items.popitem()


class Builder:
    def __init__(self) -> None:
        self.program: list[Value] = []
        self.line = 0
        self.available: Available[Value] = Available()
        self._leaves: dict[Hashable, Value] = {}

    def const(self, number: int, bits: int = 32) -> Value:
        number &= low_bits(bits)
        value = self._leaves.get((number, bits))
        if value is None:
            boolean = bits == 32 and number in (0, ALL_ONES)
            value = Value("const", (), bits, Constant(number), bound=number, boolean=boolean)
            self._leaves[number, bits] = value
        return value

    def group_id(self, axis: int) -> Value:
        return self._leaves.setdefault(Axis(axis), Value("group_id", payload=Axis(axis)))

    def pushed(self, dword: PushedDword) -> Value:
        return self._leaves.setdefault(dword, Value("pushed", payload=dword))

    def op(self, op: str, *operands: Value | int, bits: int = 32, payload: Axis | FloatMode | None = None) -> Value:
        """An operation whose result depends on its arguments alone."""
        args = tuple([self.const(arg) if isinstance(arg, int) else arg for arg in operands])
        commutative = ops.alu(op).commutative
        if commutative and args[0].op == "const":
            args = _swapped(args)
        found = self.available.get((op, args, payload))
        if found is None and commutative:
            found = self.available.get((op, _swapped(args), payload))
        found = found or simplified(self, op, args)
        if found is not None:
            return found
        value = self.add(op, *args, bits=bits, payload=payload)
        value.bound = bound_of(op, args)
        value.boolean = _is_boolean(op, args)
        return self.available.add((op, args, payload), value)

    def add(self, op: str, *args: Value, bits: int = 0, payload: Payload | None = None) -> Value:
        """An operation that must happen just here."""
        value = Value(op, args, bits, payload, self.line)
        self.program.append(value)
        return value

    def control(self, marker: Value) -> Value:
        """Place a marker of control flow, which may have been made earlier for cells to name."""
        marker.line, marker.bits = self.line, 0
        self.program.append(marker)
        self.available.follow(marker.op)
        return marker

    def get(self, cell: Cell) -> Value:
        value = self.add("get", bits=cell.bits, payload=cell)
        value.boolean = cell.boolean
        return value

    def set(self, cell: Cell, value: Value) -> None:
        self.add("set", value, payload=cell)

    def cell(self, initial: Value, join: Value | None = None) -> Cell:
        cell = Cell(initial.bits, join=join)
        self.set(cell, initial)
        return cell

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        self.control(Value("if", (condition,)))
        yield
        self.control(Value("endif"))

    @contextmanager
    def loop(self, end: Value | None = None) -> Iterator[None]:
        self.control(Value("loop"))
        yield
        self.control(end or Value("endloop"))

    def break_if(self, condition: Value) -> None:
        with self.when(condition):
            self.control(Value("break"))


def _swapped(args: tuple[Value, ...]) -> tuple[Value, ...]:
    return (args[1], args[0], *args[2:])


def _is_boolean(op: str, args: tuple[Value, ...]) -> bool:
    if op == "bcsel":
        return args[1].boolean and args[2].boolean
    if op in BITWISE:
        return all(arg.boolean for arg in args)
    return op in COMPARISONS
