"""Looking at a stopped kernel, and changing it: work items, frames, values, memory and code."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from attrs import evolve
from numpy.typing import NDArray

from irval.backend_gen.binary.dwarf.model import ArrayType, Encoding, PointerType, Typedef, underlying
from irval.debug.across import across
from irval.debug.execution import Execution
from irval.debug.frames import Activation, FrameReader
from irval.debug.namespace import REGISTER_NAMES, Namespace
from irval.debug.results import DebugError, Frame, Listing, MachineInstruction, Value, WorkItem, WorkItemState
from irval.debug.symbols import listings, locations
from irval.debug.symbols.program import Program
from irval.debug.values import expressions, formatting
from irval.debug.values.printf import Message
from irval.debug.values.scalars import encoding_of, number
from irval.debug.values.storage import Datum, Unavailable
from irval.debug.values.type_names import definition

MAX_EXAMINED = 1 << 16


class Inspector:
    """The calls of a `Session` that never run the kernel. The session keeps these attributes current."""

    _program: Program
    _frames: FrameReader
    _history: list[Datum]
    _execution: Execution
    _current: WorkItem | None
    _level: int
    _epoch: object

    @property
    def work_item(self) -> WorkItem | None:
        """The work item that frames and values belong to."""
        return self._current

    @property
    def frame(self) -> Frame | None:
        """The selected frame; None if the current work item is not running."""
        activation = self._activation()
        return activation.frame if activation else None

    def outputs(self) -> dict[str, NDArray[Any]]:
        """Every buffer and image as it is now."""
        return self._execution.job.outputs()

    def work_items(self, group_of: Iterable[int] | None = None) -> tuple[WorkItemState, ...]:
        """The state of each work item in the group of `group_of`, or else in the current group."""
        execution = self._execution
        item = execution.grid.checked(tuple(group_of or self._current or execution.grid.first))
        return tuple(map(execution.state, execution.grid.group_of(item)))

    def across(self, expression: str, format: str | None = None) -> dict[WorkItem, Value]:
        """An expression for each work item of the current group, in the selected frame's function."""
        formatting.check_format(format)
        found = across(self._execution, self._item(), self._level, expression)
        return {item: self._value(expression, datum, format, names) for item, (datum, names) in found.items()}

    # Frames and values

    def backtrace(self) -> tuple[Frame, ...]:
        """The current work item's frames, innermost first."""
        return tuple(activation.frame for activation in self._stack())

    def select_frame(self, level: int) -> Frame:
        """Choose the frame that expressions and `finish` refer to, until the kernel next runs."""
        frames = self.backtrace()
        if not 0 <= level < len(frames):
            raise DebugError(f"No frame at level {level}. The levels are 0 to {len(frames) - 1}.")
        self._level = level
        return frames[level]

    def evaluate(self, expression: str, format: str | None = None, record: bool = False) -> Value:
        """The value of an expression, which may assign. With `record` it is kept as the next `$n`."""
        formatting.check_format(format)
        datum = self._datum(expression)
        value = self._value(expression.strip(), datum, format)
        return self._recorded(value, datum) if record else value

    def type_of(self, expression: str, in_full: bool = False) -> str:
        """The type of an expression, which is not evaluated, or what a typedef stands for, as GDB's `whatis` has it.

        `in_full` sees through every typedef and lists the members, as `ptype` does.
        """
        names = self._names()
        syntax = names.parse(expression)
        type = expressions.type_of(syntax, names)
        if in_full:
            return definition(type)
        return type.type.name if isinstance(type, Typedef) and expressions.is_type(syntax) else type.name

    def format(self, message: str) -> str:
        """What `printf` makes of a format and its arguments, such as `"%d of %d", i, n`."""
        names = self._names()
        return Message.parse(message, names.parse).text(names)

    def assign(self, value: Value, expression: str, format: str | None = None) -> Value:
        """Store the result of an expression in a variable, element or member that the session gave."""
        formatting.check_format(format)
        target, _ = self._origin(value)
        return self._value(value.name, expressions.assign(target, self._datum(expression)), format)

    def children(
        self, value: Value, start: int = 0, count: int | None = None, format: str | None = None
    ) -> tuple[Value, ...]:
        """The elements or members of a value, or what it points to."""
        datum, names = self._origin(value)
        parts: Iterable[tuple[str, Datum]] = formatting.parts(datum, max(start, 0))
        if isinstance(underlying(datum.type), PointerType) and value.length and start <= 0:
            parts = [(f"*{value.name}", expressions.dereference(datum, names))]
        limit = MAX_EXAMINED if count is None else min(count, MAX_EXAMINED)
        chosen = islice(parts, max(limit, 0))
        return tuple(self._value(name, part, format, names) for name, part in chosen)

    def locals(self, format: str | None = None) -> tuple[Value, ...]:
        """The selected frame's variables, innermost scope first, and those SSA values that are in scope."""
        return self._variables(format, parameters=False)

    def arguments(self, format: str | None = None) -> tuple[Value, ...]:
        """The selected frame's arguments."""
        return self._variables(format, parameters=True)

    def registers(self, names: Iterable[str] = ()) -> tuple[Value, ...]:
        """The named registers of the current work item's thread, or all of them, in hexadecimal."""
        namespace = self._names()
        wanted = [name.removeprefix("$") for name in names] or REGISTER_NAMES
        return tuple(
            self._value(name, namespace.register(name), "x" if name == "pc" else "z", namespace) for name in wanted
        )

    def names(self) -> tuple[str, ...]:
        """What an expression can name here."""
        return (*self._names().known(), *self._program.types.enumerators())

    # Memory and code

    def address_of(self, expression: str) -> int:
        """Where GDB's `x` would look: at a pointer's target, at the start of an array, or at a number."""
        datum = self._datum(expression)
        if not isinstance(underlying(datum.type), ArrayType) and encoding_of(datum.type) in (None, Encoding.FLOAT):
            raise DebugError(f"A {datum.type.name} is not an address. For where it is stored, use &{expression}.")
        return int(number(expressions.decay(datum)))

    def read_memory(self, address: int, size: int) -> bytes:
        """The bytes at an address as the current work item sees it, whether or not they have been set."""
        try:
            return self._names().memory.read(address, size)
        except Unavailable as error:
            raise DebugError(f"{error.problem.capitalize()}.") from None

    def write_memory(self, address: int, data: bytes) -> None:
        """Change the bytes at an address in a buffer, or in the current work item's own memory."""
        self.read_memory(address, len(data))  # For its message, if the address is bad.
        self._names().memory.write(address, data)

    def examine(self, address: int, count: int = 1, format: str = "x", size: int = 4) -> tuple[Value, ...]:
        """Memory as `count` numbers of `size` bytes each, as GDB's `x` shows it."""
        if size not in (1, 2, 4, 8) or not 0 <= count <= MAX_EXAMINED:
            raise DebugError(f"Memory is examined in units of 1, 2, 4 or 8 bytes, at most {MAX_EXAMINED} at a time.")
        return formatting.units(self.read_memory(address, count * size), address, format, size)

    def source(self, location: str | int | None = None, before: int = 5, count: int = 10) -> Listing:
        """Lines around a location; by default around the selected frame's line, or the kernel's first."""
        if location is None:
            frame = self.frame
            location = frame.line if frame and frame.line else f"*{self._program.body_start():#x}"
        return listings.source_listing(self._program, str(location).strip(), self._file(), before, count)

    def disassemble(self, start: int | str | None = None, end: int | None = None) -> tuple[MachineInstruction, ...]:
        """The machine code from `start` to `end`.

        Without `end`, it is the whole function that holds `start`, or else the selected frame's function.
        """
        program, frame = self._program, self.frame
        if isinstance(start, str):
            start = locations.resolve(program, start.strip(), self._file()).addresses[0]
        if start is None:
            start = frame.address if frame else 0
        if end is None:
            if not 0 <= start < len(program.kernel.code):
                raise DebugError(f"No function holds {start:#x}: the code ends at {len(program.kernel.code):#x}.")
            symbol = program.symbol_at(start)
            start, end = symbol.offset, symbol.offset + symbol.size
        return listings.disassembly(program, start, end)

    def _item(self) -> WorkItem:
        self._stack()
        assert self._current is not None
        return self._current

    def _stack(self) -> list[Activation]:
        return self._execution.require_stack(self._current)

    def _activation(self) -> Activation | None:
        stack = self._execution.stack(self._current) if self._current else []
        return stack[self._level] if stack else None

    def _names(self) -> Namespace:
        return self._execution.names(self._current, self._activation())

    def _file(self) -> str | None:
        frame = self.frame
        return frame.file if frame and frame.file else None

    def _datum(self, expression: str) -> Datum:
        names = self._names()
        return expressions.evaluate(names.parse(expression), names)

    def _value(self, name: str, datum: Datum, format: str | None = None, names: Namespace | None = None) -> Value:
        return formatting.describe(name, datum, format, (self._epoch, datum, names or self._names()))

    def _origin(self, value: Value) -> tuple[Datum, Namespace]:
        """What a value was read from, provided that the kernel has not run since."""
        match value._origin:
            case (self._epoch, Datum() as datum, Namespace() as names):
                return datum, names
        raise DebugError(f"The kernel has run since `{value.name}` was read. Evaluate it again.")

    def _recorded(self, value: Value, datum: Datum) -> Value:
        self._history.append(datum.snapshot())
        return evolve(value, number=len(self._history))

    def _variables(self, format: str | None, parameters: bool) -> tuple[Value, ...]:
        activation, names = self._stack()[self._level], self._names()
        return tuple(
            self._value(variable.name, self._frames.datum(activation, variable, scope), format, names)
            for variable, scope in activation.visible()
            if variable.is_parameter == parameters
            and not (variable.is_temporary and variable.expression_at(activation.address) is None)
        )
