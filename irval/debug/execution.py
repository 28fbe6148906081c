"""One launch of the kernel under debug: where each work item is, and what names mean there."""

from collections import deque
from collections.abc import Callable, Sequence

from attrs import evolve

from irval.checkers.reports import Report, Reports
from irval.debug.conditions import UndefinedConditions
from irval.debug.frames import Activation, FrameReader, LaneState
from irval.debug.hardware.grid import Grid
from irval.debug.hardware.memory import Memory
from irval.debug.hardware.threads import Threads
from irval.debug.lifetimes import Lifetimes
from irval.debug.messages import format_item
from irval.debug.namespace import Namespace, launch_buffers
from irval.debug.results import DebugError, WorkItem, WorkItemState
from irval.debug.symbols.program import Program
from irval.debug.values.storage import Datum
from irval.device.definedness.tracker import Definedness
from irval.device.runtime.checking import add_checkers
from irval.device.runtime.job import Job
from irval.device.runtime.printing import write_to_stdout


class Execution:
    """A session makes a new one for each `run`."""

    def __init__(
        self, new_job: Callable[..., Job], program: Program, frames: FrameReader, history: Sequence[Datum], check: bool
    ) -> None:
        self._output: list[str] = []
        self.on_output: Callable[[str], object] | None = None
        """Takes what is printed at once. Without it, the text waits for `take_output`."""
        self.on_printf: Callable[[str], object] | None = None
        """If set, it takes the kernel's own text, and `on_output` only the messages of breakpoints."""
        self.job = job = new_job(output=lambda text: (self.on_printf or self.print)(text))
        self.program = program
        self.grid = Grid(job.grid)
        self._definedness = Definedness(job)
        job.listeners += [self._definedness, Lifetimes(job, self._definedness, program, frames)]
        if not program.is_optimized:
            job.listeners.append(UndefinedConditions(job, self._definedness, program))
        self.new_reports: deque[Report] = deque()
        """Those that the user has yet to be stopped for."""
        self.reports = Reports(on_new=self._halt_for)
        self.is_news: Callable[[Report], bool] = lambda _: True
        self.checkers = add_checkers(job, self.reports) if check else None
        self.threads = Threads(job)
        self.reported_slot: int | None = None
        """The thread that is shown at the instruction that it has just executed, since a checker reported that."""
        self.has_started = False
        self.has_ended = False
        self._frames = frames
        self._outside = Namespace(
            program=program,
            frames=frames,
            grid=self.grid,
            memory=Memory(job, self._definedness, None),
            buffers=launch_buffers(program, job.launch),
            history=history,
        )

    def _halt_for(self, report: Report) -> None:
        if self.is_news(report):
            self.new_reports.append(report)
            self.job.halt()

    def print(self, text: str) -> None:
        (self.on_output or self._output.append)(text)

    def take_output(self) -> str:
        """What has been printed since this was last asked."""
        output = "".join(self._output)
        self._output.clear()
        return output

    def print_directly(self) -> None:
        """With no more stops to carry it, the kernel's output goes where that of a plain run does."""
        self.on_output = write_to_stdout

    @property
    def is_running(self) -> bool:
        return self.has_started and not self.has_ended

    def is_loaded(self, item: WorkItem) -> bool:
        """Whether its work group is on the device now."""
        return self.is_running and self.grid.group_number(item) in self.threads.batch

    def is_waiting(self, item: WorkItem) -> bool:
        """Whether its work group has yet to be dispatched."""
        return not self.has_ended and self.grid.group_number(item) >= self.threads.batch.stop

    def position(self, item: WorkItem) -> tuple[int, int] | None:
        """The slot and lane of a work item that has started and not finished."""
        position = self.job.locate(item) if self.is_loaded(item) else None
        if position is None:
            return None
        slot, _ = position
        return position if self.threads.held[slot] or slot in self.job.live_slots() else None

    def stack(self, item: WorkItem) -> list[Activation]:
        """The frames of a work item that has started and not finished. Its thread is stopped first, if it runs."""
        position = self.position(item)
        if position and not self.threads.held[position[0]]:
            self.threads.stop_all()
            position = self.position(item)
        if position is None:
            return []
        slot, lane = position
        threads = self.threads
        memory = Memory(self.job, self._definedness, slot)
        state = LaneState(threads.registers(slot), memory, lane, threads.is_live(slot, lane))
        return self._frames.stack(
            state, int(threads.addresses(slot)), self.job.kernel_start, slot == self.reported_slot
        )

    def state(self, item: WorkItem) -> WorkItemState:
        stack = self.stack(item)
        if not stack:
            return WorkItemState(item, "not started" if self.is_waiting(item) else "finished")
        lane = stack[0].lane
        return WorkItemState(item, "live" if lane.is_live else "inactive", lane.memory.slot, lane.lane, stack[0].frame)

    def names(self, item: WorkItem | None, activation: Activation | None) -> Namespace:
        if activation is None:
            return evolve(self._outside, no_frame_reason=self.no_frame_reason(item))
        return evolve(self._outside, memory=activation.lane.memory, work_item=item, activation=activation)

    def no_frame_reason(self, item: WorkItem | None) -> str:
        """Why a work item has no frame."""
        if not self.is_running or item is None:
            return "The kernel is not running. Use `start` or `run`."
        if self.is_waiting(item):
            return f"Work item {format_item(item)} has not started. Set a breakpoint and continue until it gets there."
        return f"Work item {format_item(item)} has finished. Choose it before `run` to follow it."

    def require_stack(self, item: WorkItem | None) -> list[Activation]:
        if item is None or not (stack := self.stack(item)):
            raise DebugError(self.no_frame_reason(item))
        return stack
