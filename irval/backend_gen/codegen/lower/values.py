"""Where the translation keeps NIR's values, and what it notes down about them for the debugger."""

from __future__ import annotations

from attrs import Factory, define

from irval.backend_gen.codegen.lower import memory
from irval.backend_gen.codegen.lower.context import Context
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import bcsel
from irval.backend_gen.codegen.scalar.form import DWORD_BYTES
from irval.backend_gen.isa import Label
from irval.ir import Block, CFNode, Def, Function, Intrinsic, Variable
from irval.ir.layout import bytes_of
from irval.ir.poison import channels_of


@define(eq=False)
class Slot:
    """Where a debug build keeps a value."""

    offset: int | None
    """In private memory. A value that is all constants has none."""
    constants: dict[int, Number]
    """The components that are constant, by their index."""
    ready: Label
    """Where the code has finished writing it."""


@define(eq=False)
class FunctionInstance:
    """The entry point, or one inlined call."""

    function: Function
    call_line: int = 0
    calls: list[FunctionInstance] = Factory(list)
    variables: list[tuple[Variable, int]] = Factory(list)
    """Each with its offset, as for `registers`."""
    registers: list[tuple[Intrinsic, int]] = Factory(list)
    slots: dict[Def, Slot] = Factory(dict)
    spans: list[tuple[Label, Block | None]] = Factory(list)
    """The code from each label to the next sees the values that the block sees. The last label ends the function."""


class Values:
    """For an optimised build: a value is whatever computed it."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._vectors: dict[Def, Vector] = {}

    def enter(self, instance: FunctionInstance) -> None:
        """A function's code begins."""

    def leave(self) -> None:
        """The innermost function's code ends."""

    def begin_block(self, block: CFNode | None) -> None:
        """The code that follows belongs to this block, or joins blocks and sees the same values."""

    def begin_statement(self, line: int) -> None:
        self._ctx.builder.line = line

    def zero(self, value: Def) -> Vector:
        return [self._ctx.alu.constant(0, value.bit_size)] * value.num_components

    def read(self, value: Def) -> Vector:
        # Only in code that never runs can a value be read before it is written.
        return self._vectors.get(value) or self.zero(value)

    def write(self, value: Def, vector: Vector) -> None:
        self._vectors[value] = vector

    def leave_undefined(self, value: Def) -> None:
        self.write(value, self.zero(value))

    def renew(self, offset: int, size: int) -> None:
        """This private memory may hold what an earlier call left in it, which is not its value any more."""


class DebugValues(Values):
    """For a debug build: each value has its own private memory, written where it is defined and read at each use."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._instances: list[FunctionInstance] = []

    def _label(self) -> Label:
        label = Label()
        self._ctx.builder.add("label", payload=label)
        return label

    def _place(self, offset: int) -> memory.Place:
        return memory.Place("private", self._ctx.alu.constant(offset))

    def enter(self, instance: FunctionInstance) -> None:
        self._instances.append(instance)
        self.begin_block(None)

    def leave(self) -> None:
        self.begin_block(None)
        self._ctx.builder.line = self._instances.pop().call_line

    def begin_block(self, block: CFNode | None) -> None:
        self._ctx.builder.line = 0
        self._instances[-1].spans.append((self._label(), block if isinstance(block, Block) else None))

    def begin_statement(self, line: int) -> None:
        super().begin_statement(line)
        self._ctx.builder.available.forget()
        self._ctx.builder.add("statement")

    def _reserve(self, value: Def) -> int:
        return self._ctx.private.reserve(bytes_of(value.bit_size) * value.num_components)

    def _load(self, value: Def, offset: int) -> Vector:
        return memory.load(self._ctx, self._place(offset), value.bit_size, value.num_components)

    def _is_poisoned(self, value: Def) -> bool:
        return any(channel in self._ctx.poison for channel in channels_of(value))

    def _where_poisoned(self, value: Def, poisoned: Vector, clean: Vector) -> Vector:
        failures = map(self._ctx.poison.get, channels_of(value))
        return [
            otherwise if failure is None else bcsel(failure.failed, number, otherwise)
            for failure, number, otherwise in zip(failures, poisoned, clean, strict=True)
        ]

    def leave_undefined(self, value: Def) -> None:
        """Its memory is never written, so the debugger sees that neither it nor what is made of it is set."""
        self._instances[-1].slots[value] = Slot(self._reserve(value), {}, self._label())

    def renew(self, offset: int, size: int) -> None:
        """It gets bits that were never set, so that the checkers see that it is not."""
        unset = memory.load(self._ctx, self._place(self._ctx.private.reserve(DWORD_BYTES)), 32, 1)
        for start in range(offset, offset + size, DWORD_BYTES):
            memory.store(self._ctx, self._place(start), unset)

    def read(self, value: Def) -> Vector:
        slot = self._instances[-1].slots.get(value)
        if slot is None:
            return self.zero(value)
        if slot.offset is None:
            return list(slot.constants.values())
        vector = [slot.constants.get(index, number) for index, number in enumerate(self._load(value, slot.offset))]
        return self._where_poisoned(value, super().read(value), vector) if self._is_poisoned(value) else vector

    def write(self, value: Def, vector: Vector) -> None:
        """Where it has poison, its memory gets bits that were never set, and its uses take it from a register."""
        if self._is_poisoned(value):
            super().write(value, vector)
            vector = self._where_poisoned(value, self._load(value, self._reserve(value)), vector)
        constants = {index: number for index, number in enumerate(vector) if number.value.op == "const"}
        offset = None
        if len(constants) < len(vector):
            offset = self._reserve(value)
            memory.store(self._ctx, self._place(offset), vector)
        self._instances[-1].slots[value] = Slot(offset, constants, self._label())
