"""Where the translation keeps NIR's values, and what it notes down about them for the debugger."""

from __future__ import annotations

from attrs import Factory, define

from irval.backend_gen.codegen.lower import memory
from irval.backend_gen.codegen.lower.context import Context, Vector
from irval.backend_gen.codegen.lower.layout import bytes_of
from irval.backend_gen.codegen.scalar.form import Number
from irval.backend_gen.isa import Label
from irval.ir import Block, CFNode, Def, Function, Intrinsic, Variable


@define(eq=False)
class Slot:
    """Where a value can be seen from `ready` on: at a private offset, or nowhere if it is these constants."""

    offset: int | None
    constants: list[Number | None]
    ready: Label


@define(eq=False)
class Frame:
    """The entry point, or one inlined call."""

    function: Function
    call_line: int = 0
    calls: list[Frame] = Factory(list)
    variables: list[tuple[Variable, int]] = Factory(list)
    registers: list[tuple[Intrinsic, int]] = Factory(list)
    slots: dict[Def, Slot] = Factory(dict)
    spans: list[tuple[Label, Block | None]] = Factory(list)
    """From each label to the next, the code can see what the block can at its end. The last one ends the frame."""


class Values:
    """For an optimised build: a value is whatever computed it."""

    def __init__(self, context: Context) -> None:
        self._c = context
        self._vectors: dict[Def, Vector] = {}

    def enter(self, frame: Frame) -> None:
        """A function's code begins."""

    def leave(self) -> None:
        """It ends."""

    def begin_block(self, block: CFNode | None) -> None:
        """What follows is this block, or glue in its scope."""

    def begin_statement(self, line: int) -> None:
        self._c.b.line = line

    def read(self, value: Def) -> Vector:
        # Only in code that never runs can a value be read before it is written.
        return self._vectors.get(value) or [self._c.alu.constant(0, value.bit_size)] * value.num_components

    def write(self, value: Def, vector: Vector) -> None:
        self._vectors[value] = vector


class DebugValues(Values):
    """For a debug build: each value has its own private memory, written where it is defined and read at each use."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._frames: list[Frame] = []

    def _label(self) -> Label:
        self._c.b.add("label", attr=(label := Label()))
        return label

    def enter(self, frame: Frame) -> None:
        self._frames.append(frame)
        self.begin_block(None)

    def leave(self) -> None:
        self.begin_block(None)
        self._c.b.line = self._frames.pop().call_line

    def begin_block(self, block: CFNode | None) -> None:
        self._c.b.line = 0
        self._frames[-1].spans.append((self._label(), block if isinstance(block, Block) else None))

    def begin_statement(self, line: int) -> None:
        super().begin_statement(line)
        self._c.b.available.forget()
        self._c.b.add("statement")

    def read(self, value: Def) -> Vector:
        slot = self._frames[-1].slots.get(value)
        if slot is None:
            return super().read(value)
        if slot.offset is None:
            return [number for number in slot.constants if number]
        place = memory.Place("private", self._c.b.const(slot.offset))
        loaded = memory.load(self._c, place, value.bit_size, value.num_components)
        return [constant or number for constant, number in zip(slot.constants, loaded, strict=True)]

    def write(self, value: Def, vector: Vector) -> None:
        constants = [number if number.value.op == "const" else None for number in vector]
        offset = None
        if not all(constants):
            offset = self._c.private.reserve(bytes_of(value.bit_size) * len(vector))
            memory.store(self._c, memory.Place("private", self._c.b.const(offset)), vector)
        self._frames[-1].slots[value] = Slot(offset, constants, self._label())
