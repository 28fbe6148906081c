"""Writing the scalar form. Each operation is simplified as it is added, and one that is at hand is reused."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from irval.backend_gen.codegen.scalar.form import COMPARISONS, MASK, Cell, Value
from irval.backend_gen.codegen.scalar.simplify import COMMUTATIVE, bound_of, simplified

_KEEP_BOOLEANS = frozenset({"iand", "ior", "ixor", "inot"})

Item = TypeVar("Item")


class Available(Generic[Item]):
    """What was computed on every path to here. Leaving a branch or a loop forgets what was added inside it."""

    def __init__(self) -> None:
        self._items: dict[Hashable, Item] = {}
        self._marks: list[int] = []
        self.get = self._items.get

    def add(self, key: Hashable, item: Item) -> Item:
        self._items[key] = item
        return item

    def follow(self, control: str) -> None:
        if control in ("else", "endif", "endloop"):
            for _ in range(len(self._items) - self._marks.pop()):
                self._items.popitem()
        if control in ("if", "else", "loop"):
            self._marks.append(len(self._items))

    def forget(self) -> None:
        """Drop what was added since the innermost branch or loop began."""
        if self._marks:
            self.follow("else")
        else:
            self._items.clear()


class Builder:
    def __init__(self) -> None:
        self.program: list[Value] = []
        self.line = 0
        self.available: Available[Value] = Available()
        self._leaves: dict[Hashable, Value] = {}

    def const(self, number: int, bits: int = 32) -> Value:
        number &= (1 << bits) - 1
        value = self._leaves.get((number, bits))
        if value is None:
            value = Value("const", (), bits, number, bound=number, boolean=bits == 32 and number in (0, MASK))
            self._leaves[number, bits] = value
        return value

    def leaf(self, op: str, attr: Hashable) -> Value:
        return self._leaves.setdefault((op, attr), Value(op, attr=attr))

    def op(self, op: str, *operands: Value | int, bits: int = 32, attr: Hashable = None) -> Value:
        """An operation whose result depends on its arguments alone."""
        args = tuple([self.const(arg) if isinstance(arg, int) else arg for arg in operands])
        if op in COMMUTATIVE and args[0].op == "const":
            args = (args[1], args[0], *args[2:])
        found = self.available.get((op, args, attr))
        if found is None and op in COMMUTATIVE:
            found = self.available.get((op, (args[1], args[0], *args[2:]), attr))
        found = found or simplified(self, op, args)
        if found is not None:
            return found
        value = self.add(op, *args, bits=bits, attr=attr)
        value.bound = bound_of(op, args)
        if op in _KEEP_BOOLEANS or op == "bcsel":
            value.boolean = args[-1].boolean and args[op == "bcsel"].boolean
        else:
            value.boolean = op in COMPARISONS
        return self.available.add((op, args, attr), value)

    def add(self, op: str, *args: Value, bits: int = 0, attr: object = None) -> Value:
        """An operation that must happen just here."""
        self.program.append(value := Value(op, args, bits, attr, self.line))
        return value

    def control(self, marker: Value) -> Value:
        """Place a marker of control flow, which may have been made earlier for cells to name."""
        marker.line, marker.bits = self.line, 0
        self.program.append(marker)
        self.available.follow(marker.op)
        return marker

    def get(self, cell: Cell) -> Value:
        value = self.add("get", bits=cell.bits, attr=cell)
        value.boolean = cell.boolean
        return value

    def set(self, cell: Cell, value: Value) -> None:
        self.add("set", value, attr=cell)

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
