"""What a front end drives: one launch in this process or, in `irval.debug.attach`, all those of another program."""

from collections.abc import Callable, Iterator
from typing import Protocol

from irval.debug.messages import format_item
from irval.debug.results import Breakpoint, Stop, WorkItem, WorkItemState
from irval.debug.session import Session
from irval.device import KernelFault

RunCall = Callable[[Session], Stop]
"""A call that runs the kernel."""

Reports = Iterator[Stop | str | None]
"""What happens while kernels run, as it happens: stops, and sentences for the user.

None comes now and then while no kernel is under debug. Breakpoints may be changed before the next is asked for.
"""


class Debuggee(Protocol):
    """Breakpoints and the chosen work item are set here rather than in the session, which they may outlive."""

    @property
    def session(self) -> Session:
        """Raises DebugError if there is no kernel yet."""

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]: ...

    @property
    def chosen(self) -> WorkItem | None: ...

    @property
    def exit_status(self) -> int: ...

    def greeting(self) -> list[str]:
        """What the user is told before the first command."""

    def print_to(self, on_output: Callable[[str], object]) -> None:
        """Say what takes the text that kernels and breakpoints print."""

    def add(self, request: Breakpoint) -> Breakpoint: ...

    def change(self, number: int, enabled: bool | None = None, condition: str | None = None) -> None: ...

    def ignore(self, number: int, count: int) -> None: ...

    def delete(self, number: int) -> None: ...

    def choose(self, item: WorkItem | None) -> WorkItemState | None: ...

    def launch(self, stops_at_entry: bool) -> Reports:
        """Begin afresh."""

    def proceed(self, call: RunCall) -> Reports:
        """Go on from a stop."""

    def interrupt(self) -> None:
        """What Ctrl-C does. Safe from a signal handler."""

    def halt(self, or_next: bool) -> None:
        """Stop the kernel under debug, if one runs; `or_next`, whichever kernel runs next. Safe from another thread."""

    def kill(self) -> str:
        """Gives a sentence for the user."""

    def close(self) -> Iterator[str]:
        """Leave, with sentences for the user."""


def set_breakpoint(session: Session, request: Breakpoint) -> Breakpoint:
    """Set a breakpoint or watchpoint like `request`, under its number unless that is 0."""
    number = request.number or None
    if request.kind == "watchpoint":
        return session.add_watchpoint(request.location, request.condition, number=number, access=request.access)
    location = request.location or None
    return session.add_breakpoint(
        location, request.condition, request.temporary, number=number, message=request.message
    )


def describe_launch(session: Session) -> str:
    total, group = ("x".join(map(str, size)) for size in (session.global_size, session.local_size))
    origin = f" from {format_item(session.global_offset)}" if any(session.global_offset) else ""
    items = f"{total} work items{origin} in groups of {group}"
    return f"{session.kernel_name} on {session.target}, SIMD{session.simd}: {items}"


class SingleLaunch:
    """The kernel and the launch that the command line named."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        return self.session.breakpoints

    @property
    def chosen(self) -> WorkItem | None:
        return self.session.chosen

    @property
    def exit_status(self) -> int:
        stop = self.session.last_stop
        if stop and stop.fault:
            return stop.fault.exit_status
        return KernelFault.exit_status if self.session.reports else 0

    def greeting(self) -> list[str]:
        return [f"Kernel {describe_launch(self.session)}.", *self.session.notices]

    def print_to(self, on_output: Callable[[str], object]) -> None:
        self.session.on_output = on_output

    def add(self, request: Breakpoint) -> Breakpoint:
        return set_breakpoint(self.session, request)

    def change(self, number: int, enabled: bool | None = None, condition: str | None = None) -> None:
        self.session.change_breakpoint(number, enabled=enabled, condition=condition)

    def ignore(self, number: int, count: int) -> None:
        self.session.ignore_hits(number, count)

    def delete(self, number: int) -> None:
        self.session.delete_breakpoint(number)

    def choose(self, item: WorkItem | None) -> WorkItemState | None:
        return self.session.select(item)

    def proceed(self, call: RunCall) -> Reports:
        yield call(self.session)

    def launch(self, stops_at_entry: bool) -> Reports:
        return self.proceed(Session.start if stops_at_entry else Session.run)

    def halt(self, or_next: bool) -> None:
        self.session.interrupt()

    def interrupt(self) -> None:
        self.session.interrupt()

    def kill(self) -> str:
        was_running = self.session.is_running
        self.session.kill()
        return "[Kernel killed]" if was_running else "The kernel is not running."

    def close(self) -> Iterator[str]:
        return iter(())
