"""The debug session: breakpoints and running, as calls that return values and print nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, get_args

from attrs import evolve
from numpy.typing import NDArray

from irval.backend_gen.isa.targets import DEFAULT_TARGET
from irval.debug.execution import Execution
from irval.debug.frames import FrameReader
from irval.debug.hardware.threads import debug_setup
from irval.debug.igc.return_values import returned_value
from irval.debug.inspector import Inspector
from irval.debug.results import (
    Breakpoint,
    DebugError,
    Finding,
    Stop,
    WatchedAccess,
    WorkItem,
    WorkItemState,
)
from irval.debug.running import stepping
from irval.debug.running.breakpoints import BreakpointTable, Entry
from irval.debug.running.control import Goal, RunControl, finding
from irval.debug.running.site import Site
from irval.debug.running.watches import Watch
from irval.debug.symbols import locations
from irval.debug.symbols.program import Program
from irval.debug.values.syntax import assigns
from irval.device import load_kernel, load_launch
from irval.device.runtime.job import Job
from irval.device.runtime.loader import KernelLike, kernel_for
from irval.device.state import DEFAULT_MAX_STEPS
from irval.errors import require_type
from irval.launch.model import Launch


class Session(Inspector):
    """One kernel and one launch under debug. Code addresses are offsets into the kernel's code.

    A request that cannot be met raises DebugError and changes nothing. Only `interrupt` may be called while another
    call is in progress.
    """

    def __init__(
        self, kernel: KernelLike, launch: Launch, *, max_steps: int | None = DEFAULT_MAX_STEPS, check: bool = False
    ) -> None:
        kernel = kernel_for(kernel, launch).for_debugging()
        self._kernel = (kernel.for_checking() if check else kernel).for_launch(launch)
        self._launch = launch
        self._check = check
        self._max_steps = max_steps
        self._program = program = Program(self._kernel.binary, self._kernel.info)
        self._frames = FrameReader(program)
        self._table = BreakpointTable()
        self._history = []
        self._chosen: WorkItem | None = None
        self._last_stop: Stop | None
        self._reset()
        self.kernel_name = program.kernel.name
        self.target = program.binary.target
        self.simd = program.kernel.simd_size
        self.local_size = self._execution.grid.range.local_size
        self.global_size = self._execution.grid.range.global_size
        self.global_offset = self._execution.grid.first
        self.files = tuple(map(program.name_of, program.files))
        self.functions = locations.function_names(program)
        self.notices = (*program.notices, *(f"Not checked: {each}." for each in self._execution.reports.unchecked))
        """What the user should know before starting, such as that there is no debug information."""
        self.on_output: Callable[[str], object] | None = None
        """If set, it takes the text of `printf` and of messages while the kernel runs, and `Stop.output` is empty."""

    @classmethod
    def open(
        cls,
        kernel: KernelLike,
        launch: str | os.PathLike[str] | Launch,
        *,
        target: str = DEFAULT_TARGET,
        simd: int | None = None,
        max_steps: int | None = DEFAULT_MAX_STEPS,
        check: bool = False,
    ) -> Session:
        """Debug a zebin or a compiled kernel; or a `Shader`, NIR file or `.cl` file, built with `-g` for `target`.

        With `check`, the checkers listen, and each new report is a stop for the guilty work item.
        """
        require_type("launch", launch, (Launch, str, os.PathLike), "a Launch or the path of one")
        launch = launch if isinstance(launch, Launch) else load_launch(launch)
        loaded = load_kernel(
            kernel, launch.kernel, target=target, simd=simd, debug=True, checking=check, options=launch.options
        )
        return cls(loaded, launch, max_steps=max_steps, check=check)

    # State

    @property
    def is_running(self) -> bool:
        """Whether the kernel has started and not ended."""
        return self._execution.is_running

    @property
    def last_stop(self) -> Stop | None:
        """Why the kernel last stopped; None before it has started."""
        return self._last_stop

    @property
    def chosen(self) -> WorkItem | None:
        """The only work item that breakpoints stop, if there is one."""
        return self._chosen

    @property
    def reports(self) -> tuple[Finding, ...]:
        """What the checkers have found in this launch, with alike reports merged and counted."""
        return tuple(map(finding, self._execution.reports))

    # Breakpoints

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        """Every breakpoint and watchpoint, in the order in which they were set."""
        return tuple(entry.point for entry in self._table.entries.values())

    def add_breakpoint(
        self,
        location: str | int | None = None,
        condition: str | None = None,
        temporary: bool = False,
        *,
        number: int | None = None,
        message: str | None = None,
    ) -> Breakpoint:
        """Stop at `18`, `kernel.cl:18`, a function or `*0x120`; by default where the selected frame is.

        With a `message` such as `"%d\\n", i` it adds to `Stop.output` and does not stop, as GDB's `dprintf`.
        `number` is for a front end that keeps its breakpoints from one session to the next.
        """
        if location is None:
            location = f"*{self._stack()[self._level].frame.address:#x}"
        point = locations.breakpoint_at(self._program, str(location).strip(), self._file())
        point = evolve(point, number=number or 0, condition=condition or None, temporary=temporary, message=message)
        site = Site(self._names(), point.addresses)
        return self._table.add(Entry(point, site.condition(condition), message=site.message(message)))

    def add_watchpoint(
        self,
        expression: str,
        condition: str | None = None,
        *,
        number: int | None = None,
        access: WatchedAccess = "write",
    ) -> Breakpoint:
        """Stop when a value in memory changes or, by `access`, is read or reached at all, by whichever work item."""
        if access not in get_args(WatchedAccess):
            raise DebugError(f"A watchpoint's access is one of {', '.join(get_args(WatchedAccess))}.")
        expression = expression.strip()
        point = Breakpoint(number or 0, "watchpoint", expression, condition=condition or None, access=access)
        return self._table.add(Entry(point, Site(self._names()).condition(condition), self._watch(expression)))

    def change_breakpoint(
        self, number: int, *, enabled: bool | None = None, condition: str | None = None
    ) -> Breakpoint:
        """Enable or disable a breakpoint, or change its condition. An empty condition removes the condition."""
        entry = self._table.get(number)
        if condition is not None:
            entry.condition = Site(self._names(), entry.point.addresses).condition(condition)
            entry.point = evolve(entry.point, condition=condition or None)
        if enabled is not None:
            entry.point = evolve(entry.point, enabled=enabled)
        return entry.point

    def ignore_hits(self, number: int, count: int) -> None:
        """Pass the next `count` hits of a breakpoint or a watchpoint without stopping."""
        entry = self._table.get(number)
        entry.point = evolve(entry.point, ignore_count=max(count, 0))

    def delete_breakpoint(self, number: int) -> None:
        """Remove a breakpoint or a watchpoint."""
        self._table.delete(self._table.get(number))

    # Running

    def run(self) -> Stop:
        """Launch the kernel afresh."""
        self.kill()
        return self._proceed(None)

    def start(self) -> Stop:
        """Launch the kernel afresh, and stop the chosen work item, or else the first, at the first statement."""
        self.kill()
        item = self._chosen or self._execution.grid.first
        return self._proceed(Goal("start", item, frozenset({self._program.body_start()})))

    def resume(self) -> Stop:
        """Go on until something stops the kernel, as GDB's `continue` does."""
        if not self.is_running:
            raise DebugError(self._execution.no_frame_reason(None))
        return self._proceed(None)

    def step(self) -> Stop:
        """Go on until the current work item starts a line, entering calls."""
        return self._proceed(stepping.step(self._program, self._item()))

    def next(self) -> Stop:
        """Go on until the current work item starts a line in the selected frame, or in a caller of it."""
        return self._proceed(stepping.step_over(self._program, self._item(), self._stack()[self._level :]))

    def until(self, location: str | int | None = None) -> Stop:
        """Go on until the current work item is at a location, by default any later line, or the frame returns."""
        stack = self._stack()[self._level :]
        bound = None if location is None else locations.resolve(self._program, str(location).strip(), self._file())
        if bound and bound.notice:
            self._control.notices.append(bound.notice)
        return self._proceed(stepping.until(self._program, self._item(), stack, bound.addresses if bound else None))

    def step_instruction(self) -> Stop:
        """Go on to the next machine instruction for which the current work item's lane is live."""
        return self._proceed(Goal("step", self._item(), None))

    def next_instruction(self) -> Stop:
        """Go on to the current work item's next machine instruction, passing over calls."""
        return self._proceed(stepping.instruction_over(self._item(), self._stack()[self._level :]))

    def finish(self) -> Stop:
        """Go on until the selected frame returns."""
        stack = self._stack()[self._level :]
        stop = self._proceed(stepping.step_out(self._program, self._item(), stack))
        if stop.reason != "finish":
            return stop
        if result := returned_value(self._program, stack[0], self._stack()[0]):
            stop = evolve(stop, returned=self._recorded(self._value("", result), result))
            self._last_stop = stop
        return stop

    def interrupt(self) -> None:
        """Make the call that is running the kernel return. It is safe from a signal handler or another thread."""
        self._control.interrupt()

    def kill(self) -> None:
        """Abandon the launch, if it has started. Breakpoints stay, and so do watchpoints on buffers."""
        if not self._execution.has_started:
            return
        self._reset()
        for entry in list(self._table.entries.values()):
            entry.reset()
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
        self._current, self._level = self._execution.grid.checked(tuple(item)), 0
        if exclusive:
            self._chosen = self._current
        return self._execution.state(self._current)

    def _reset(self) -> None:
        debug = debug_setup(self._program.target)
        new_job = partial(Job, self._kernel, self._launch, debug=debug, max_steps=self._max_steps)
        self._execution = Execution(new_job, self._program, self._frames, self._history, self._check)
        self._control = RunControl(self._execution, self._table)
        self._current = self._chosen
        self._level = 0
        self._last_stop = None
        self._epoch = object()  # Replaced whenever the kernel moves.

    def _proceed(self, goal: Goal | None) -> Stop:
        self._level, self._epoch = 0, object()
        self._execution.on_output = self.on_output
        self._last_stop = stop = self._control.proceed(goal, self._chosen, self._current)
        self._current = stop.work_item
        return stop

    def _watch(self, expression: str) -> Watch:
        names = self._names()
        if assigns(names.parse(expression)):
            raise DebugError("An expression that assigns cannot be watched.")
        function = names.activation.frame.function if names.activation else None
        return Watch(expression, self._datum(expression), names.memory, self._current, function)
