"""The debug session: everything that a debugger's front end does, as calls that return values and print nothing."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import islice
from typing import Any

from attrs import evolve
from numpy.typing import NDArray

from irval.backend_gen.binary.dwarf import ArrayType, Encoding, PointerType, underlying
from irval.debug import binding, expressions, formatting, listings, stepping
from irval.debug.across import across
from irval.debug.breakpoints import Table, Watch, parse_condition
from irval.debug.control import Control, Goal
from irval.debug.environment import REGISTER_NAMES, Names
from irval.debug.frames import Activation, Frames
from irval.debug.inferior import Inferior
from irval.debug.program import Program
from irval.debug.results import (
    Breakpoint,
    DebugError,
    Frame,
    Listing,
    MachineInstruction,
    Stop,
    Value,
    WorkItem,
    WorkItemState,
)
from irval.debug.scalars import encoding_of, number
from irval.debug.storage import Datum, Unavailable
from irval.debug.threads import debug_setup
from irval.device import DEFAULT_MAX_STEPS, Job, LoadedKernel, load_kernel, load_launch
from irval.interp.launch import Launch

MAX_EXAMINED = 1 << 16


class Session:
    """One kernel and one launch under debug. Code addresses are offsets into the kernel's code.

    A request that cannot be met raises DebugError and changes nothing. Only `interrupt` may be called while another
    call is in progress.
    """

    def __init__(self, kernel: LoadedKernel, launch: Launch, *, max_steps: int | None = DEFAULT_MAX_STEPS) -> None:
        self._kernel = kernel.for_debugging()
        self._launch = launch
        self._max_steps = max_steps
        self._program = program = Program(self._kernel.binary, self._kernel.info)
        self._frames = Frames(program)
        self._table = Table()
        self._history: list[Datum] = []
        self._chosen: WorkItem | None = None
        self._current: WorkItem | None
        self._last_stop: Stop | None
        self._reset()
        self.kernel_name = program.kernel.name
        self.target = program.binary.target
        self.simd = program.kernel.simd_size
        self.local_size = self._inferior.grid.local_size
        self.global_size = self._inferior.grid.global_size
        self.files = tuple(map(program.name_of, program.files))
        self.functions = binding.function_names(program)
        self.notices = program.notices
        """What the user should know before starting, such as that there is no debug information."""

    @classmethod
    def open(
        cls,
        kernel: str | os.PathLike[str],
        launch: str | os.PathLike[str] | Launch,
        *,
        target: str = "skl",
        simd: int | None = None,
        max_steps: int | None = DEFAULT_MAX_STEPS,
    ) -> Session:
        """Debug a zebin, or NIR text or a `.cl` file, which are built with `-g` for `target`."""
        launch = launch if isinstance(launch, Launch) else load_launch(launch)
        loaded = load_kernel(kernel, launch.kernel, target=target, simd=simd, debug=True)
        return cls(loaded, launch, max_steps=max_steps)

    # State

    @property
    def is_running(self) -> bool:
        """Whether the kernel has started and not ended."""
        return self._inferior.is_running

    @property
    def last_stop(self) -> Stop | None:
        return self._last_stop

    @property
    def work_item(self) -> WorkItem | None:
        """The work item that frames and values belong to."""
        return self._current

    @property
    def chosen(self) -> WorkItem | None:
        """The only work item that breakpoints stop, if there is one."""
        return self._chosen

    @property
    def frame(self) -> Frame | None:
        activation = self._activation()
        return activation.frame if activation else None

    def outputs(self) -> dict[str, NDArray[Any]]:
        """Every buffer and image as it is now."""
        return self._inferior.job.outputs()

    # Breakpoints

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        return tuple(entry.shown for entry in self._table.entries.values())

    def add_breakpoint(
        self,
        location: str | int | None = None,
        condition: str | None = None,
        temporary: bool = False,
        *,
        number: int | None = None,
    ) -> Breakpoint:
        """At `18`, `kernel.cl:18`, a function or `*0x120`; by default where the selected frame is.

        `number` is for a front end that keeps its breakpoints from one session to the next.
        """
        program = self._program
        location = str(f"*{self._stack()[self._level].frame.address:#x}" if location is None else location).strip()
        bound = binding.bind(program, location, self._file())
        syntax = self._condition(condition, bound.addresses)
        row = program.row_at(bound.addresses[0])
        place = (program.name_of(row.file), row.line, program.path_of(row.file)) if row else ("", 0, None)
        function = program.function_at(bound.addresses[0])
        shown = Breakpoint(0, "breakpoint", location, bound.addresses, function, *place, condition or None, temporary)
        return self._table.add(evolve(shown, number=number or 0, notice=bound.notice), syntax)

    def add_watchpoint(self, expression: str, condition: str | None = None, *, number: int | None = None) -> Breakpoint:
        """Stop when a value in memory changes, whichever work item changes it."""
        expression = expression.strip()
        shown = Breakpoint(number or 0, "watchpoint", expression, condition=condition or None)
        return self._table.add(shown, parse_condition(condition), self._watch(expression))

    def change_breakpoint(
        self, number: int, *, enabled: bool | None = None, condition: str | None = None
    ) -> Breakpoint:
        """What is not given stays as it is. An empty condition removes the condition."""
        entry = self._table.get(number)
        if condition is not None:
            entry.condition = self._condition(condition, entry.shown.addresses)
            entry.shown = evolve(entry.shown, condition=condition or None)
        if enabled is not None:
            entry.shown = evolve(entry.shown, enabled=enabled)
        return entry.shown

    def delete_breakpoint(self, number: int) -> None:
        self._table.delete(self._table.get(number))

    # Running

    def run(self) -> Stop:
        """Launch the kernel afresh."""
        self.kill()
        return self._proceed(None)

    def start(self) -> Stop:
        """Launch the kernel afresh, and stop the chosen work item, or else the first, at the first statement."""
        self.kill()
        return self._proceed(Goal("start", self._chosen or (0, 0, 0), frozenset({self._program.body_start()})))

    def resume(self) -> Stop:
        """GDB's `continue`."""
        if not self.is_running:
            raise DebugError(self._inferior.absence(None))
        return self._proceed(None)

    def step(self) -> Stop:
        """Go on until the current work item starts a line, entering calls."""
        return self._proceed(stepping.step(self._program, self._item()))

    def next(self) -> Stop:
        """Go on until the current work item starts a line in the selected frame, or in a caller of it."""
        return self._proceed(stepping.step_over(self._program, self._item(), self._stack()[self._level :]))

    def step_instruction(self) -> Stop:
        """Go on to the next machine instruction for which the current work item's lane is live."""
        return self._proceed(Goal("step", self._item(), None))

    def finish(self) -> Stop:
        """Go on until the selected frame returns."""
        stack = self._stack()[self._level :]
        stop = self._proceed(stepping.step_out(self._program, self._item(), stack))
        result = stepping.returned_value(self._program, stack[0], self._stack()[0]) if stop.reason == "finish" else None
        if result:
            self._last_stop = stop = evolve(stop, returned=self._recorded(self._value("", result), result))
        return stop

    def interrupt(self) -> None:
        """Make the call that is running the kernel return. It is safe from a signal handler or another thread."""
        self._control.interrupt()

    def kill(self) -> None:
        """Abandon the launch, if it has started. Breakpoints stay, and so do watchpoints on buffers."""
        if not self._inferior.has_started:
            return
        self._reset()
        for entry in list(self._table.entries.values()):
            entry.shown, entry.arrivals = evolve(entry.shown, hits=0), 0
            if entry.watch and entry.watch.owner:
                self._control.drop_watch(entry, "its launch has ended")
            elif entry.watch:
                entry.watch = entry.watch.moved(self._names().memory)

    def detach(self) -> dict[str, NDArray[Any]]:
        """Let the kernel run to its end with no more stops, and give its buffers. Raises KernelFault."""
        fault = self._control.run_to_end()
        self._current, self._epoch = None, object()
        if fault:
            raise fault
        return self.outputs()

    # Work items

    def select(self, item: Iterable[int] | None, exclusive: bool = True) -> WorkItemState | None:
        """Make a work item the current one and, if `exclusive`, the only one that stops. None lets all stop again."""
        if item is None:
            self._chosen = None
            return None
        self._current, self._level = self._inferior.grid.checked(tuple(item)), 0
        self._chosen = self._current if exclusive else self._chosen
        return self._inferior.state(self._current)

    def work_items(self, group_of: Iterable[int] | None = None) -> tuple[WorkItemState, ...]:
        """The work group of that work item, or of the current one."""
        grid = self._inferior.grid
        item = grid.checked(tuple(group_of or self._current or (0, 0, 0)))
        return tuple(map(self._inferior.state, grid.group_of(item)))

    def across(self, expression: str, format: str | None = None) -> dict[WorkItem, Value]:
        """An expression for each work item of the current group, in the selected frame's function."""
        formatting.check_format(format)
        found = across(self._inferior, self._item(), self._level, expression)
        return {item: self._value(expression, datum, format, names) for item, (datum, names) in found.items()}

    # Frames and values

    def backtrace(self) -> tuple[Frame, ...]:
        return tuple(activation.frame for activation in self._stack())

    def select_frame(self, level: int) -> Frame:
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

    def assign(self, value: Value, expression: str) -> Value:
        """Store the result of an expression in a variable, element or member that the session gave."""
        return self._value(value.name, expressions.assign(self._origin(value)[0], self._datum(expression)))

    def children(
        self, value: Value, start: int = 0, count: int | None = None, format: str | None = None
    ) -> tuple[Value, ...]:
        """The elements or members of a value, or what it points to."""
        datum, names = self._origin(value)
        parts: Iterable[tuple[str, Datum]] = formatting.parts(datum, max(start, 0))
        if isinstance(underlying(datum.type), PointerType) and value.length and start <= 0:
            parts = [(f"*{value.name}", expressions.dereference(datum, names))]
        chosen = islice(parts, max(min(MAX_EXAMINED if count is None else count, MAX_EXAMINED), 0))
        return tuple(self._value(name, part, format, names) for name, part in chosen)

    def locals(self, format: str | None = None) -> tuple[Value, ...]:
        """The selected frame's variables, innermost scope first, and those SSA values that are in scope."""
        return self._variables(format, parameters=False)

    def arguments(self, format: str | None = None) -> tuple[Value, ...]:
        return self._variables(format, parameters=True)

    def registers(self, names: Iterable[str] = ()) -> tuple[Value, ...]:
        """Those named, or all, of the current work item's thread, in hexadecimal."""
        environment = self._names()
        wanted = [name.removeprefix("$") for name in names] or REGISTER_NAMES
        return tuple(self._value(n, environment.register(n), "x" if n == "pc" else "z", environment) for n in wanted)

    def names(self) -> tuple[str, ...]:
        """What an expression can name here."""
        return tuple(self._names().known())

    # Memory and code

    def address_of(self, expression: str) -> int:
        """Where GDB's `x` would look: at a pointer's target, at the start of an array, or at a number."""
        datum = self._datum(expression)
        if not isinstance(underlying(datum.type), ArrayType) and encoding_of(datum.type) in (None, Encoding.FLOAT):
            raise DebugError(f"A {datum.type.name} is not an address. For where it is stored, use &{expression}.")
        return int(number(expressions.decay(datum)))

    def read_memory(self, address: int, size: int) -> bytes:
        try:
            return self._names().memory.read(address, size)
        except Unavailable as error:
            raise DebugError(f"{error.problem.capitalize()}.") from None

    def write_memory(self, address: int, data: bytes) -> None:
        self.read_memory(address, len(data))
        self._names().memory.write(address, data)

    def examine(self, address: int, count: int = 1, format: str = "x", size: int = 4) -> tuple[Value, ...]:
        """`count` raw units of `size` bytes."""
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
        """From `start` to `end`; without `end`, the function that holds `start`, or that the selected frame is in."""
        program, frame = self._program, self.frame
        if isinstance(start, str):
            start = binding.bind(program, start.strip(), self._file()).addresses[0]
        if start is None:
            start = frame.address if frame else 0
        if end is None:
            if not 0 <= start < len(program.kernel.code):
                raise DebugError(f"No function holds {start:#x}: the code ends at {len(program.kernel.code):#x}.")
            symbol = program.symbol_at(start)
            start, end = symbol.offset, symbol.offset + symbol.size
        return listings.disassembly(program, start, end)

    def _reset(self) -> None:
        job = Job(self._kernel, self._launch, debug=debug_setup(self._program.target), max_steps=self._max_steps)
        self._inferior = Inferior(job, self._program, self._frames, self._history)
        self._control = Control(self._inferior, self._table)
        self._current = self._chosen
        self._level = 0
        self._last_stop = None
        self._epoch = object()  # Replaced whenever the kernel moves.

    def _proceed(self, goal: Goal | None) -> Stop:
        self._level, self._epoch = 0, object()
        self._last_stop = stop = self._control.proceed(goal, self._chosen, self._current)
        self._current = stop.work_item
        return stop

    def _item(self) -> WorkItem:
        self._stack()
        assert self._current is not None
        return self._current

    def _stack(self) -> list[Activation]:
        return self._inferior.require_stack(self._current)

    def _activation(self) -> Activation | None:
        stack = self._inferior.stack(self._current) if self._current else []
        return stack[self._level] if stack else None

    def _names(self) -> Names:
        return self._inferior.names(self._current, self._activation())

    def _file(self) -> str | None:
        frame = self.frame
        return frame.file if frame and frame.file else None

    def _datum(self, expression: str) -> Datum:
        return expressions.evaluate(expressions.parse(expression), self._names())

    def _value(self, name: str, datum: Datum, format: str | None = None, names: Names | None = None) -> Value:
        return formatting.describe(name, datum, format, (self._epoch, datum, names or self._names()))

    def _origin(self, value: Value) -> tuple[Datum, Names]:
        match value._origin:
            case (self._epoch, Datum() as datum, Names() as names):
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

    def _watch(self, expression: str) -> Watch:
        if expressions.assigns(expressions.parse(expression)):
            raise DebugError("An expression that assigns cannot be watched.")
        names = self._names()
        function = names.activation.frame.function if names.activation else None
        return Watch(expression, self._datum(expression), names.memory, self._current, function)

    def _condition(self, text: str | None, addresses: Iterable[int]) -> expressions.Syntax | None:
        """Refuses at once a condition that names what is not there."""
        syntax, buffers = parse_condition(text), self._inferior.names(None, None).buffers
        for address in addresses if syntax else ():
            for name in expressions.names_in(syntax) if syntax else ():
                if not (name.startswith("$") or name in buffers):
                    self._frames.require(name, address)
        return syntax
