"""A command and the launches that it makes, one after another, as something that a front end can drive."""

import shlex
import signal
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from operator import methodcaller

from irval.debug.attach.breakpoints import PersistentBreakpoints
from irval.debug.attach.command import Command
from irval.debug.attach.history import History
from irval.debug.attach.hosted import HostedSession
from irval.debug.attach.process import Process, Streams
from irval.debug.attach.record import OfferedKernel
from irval.debug.attach.remote import LaunchListener, RemoteOffer
from irval.debug.attach.wire import LinkLost
from irval.debug.debuggee import Reports, RunCall, describe_launch
from irval.debug.results import Breakpoint, DebugError, Stop, WorkItem, WorkItemState
from irval.debug.session import Session
from irval.device import KernelFault
from irval.device.runtime.job import DEBUGGER_VARIABLE
from irval.errors import InternalError, bug_report

_SIGNAL_STATUS_BASE = 128  # A shell adds this to the number of the signal that ended a command.
_CATCHING_UP_SECONDS = 1  # For a launch that begins again after an interrupt to get to where it is stuck.
_BEGINS_AGAIN = {
    "faulted": "[{} has faulted at full speed. The launch begins again, to stop at the fault]",
    "interrupted": "[{} was running at full speed. The launch begins again, under the debugger]",
}
_FAULT_IS_GONE = "Built for debugging, the kernel does not fault. The host still gets the fault of its own build."


class AttachedCommand:
    def __init__(self, command: Command, streams: Streams) -> None:
        self.chosen: WorkItem | None = None
        self._command = command
        self._streams = streams
        self._on_output: Callable[[str], object] = lambda _: None
        self._command_status = 0
        self._has_met_bug = False
        self._has_reported = False
        self._breakpoints = PersistentBreakpoints()
        self._history = History()
        self._listener: LaunchListener | None = None
        self._process: Process | None = None
        self._offer: RemoteOffer | None = None
        self._session: HostedSession | None = None
        self._is_announced = False
        self._expects_fault = False
        self._stops_at_entry = False
        self._wants_interrupt = False
        self._wants_halt = False
        self._undisturbed_until = 0.0

    @property
    def session(self) -> Session:
        if self._session is None:
            raise DebugError("No kernel is under debug. Set a breakpoint and `run`, or use `start`.")
        return self._session

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        return self._breakpoints.all()

    @property
    def exit_status(self) -> int:
        if self._has_met_bug:
            return InternalError.exit_status
        return self._command_status or (KernelFault.exit_status if self._has_reported else 0)

    def greeting(self) -> list[str]:
        return [f"`run` or `start` begins the command: {shlex.join(self._command.words)}"]

    def print_to(self, on_output: Callable[[str], object]) -> None:
        self._on_output = on_output

    def add(self, request: Breakpoint) -> Breakpoint:
        return self._breakpoints.add(request)

    def change(self, number: int, enabled: bool | None = None, condition: str | None = None) -> None:
        self._breakpoints.change(number, enabled, condition)

    def ignore(self, number: int, count: int) -> None:
        self._breakpoints.ignore(number, count)

    def delete(self, number: int) -> None:
        self._breakpoints.delete(number)

    def choose(self, item: WorkItem | None) -> WorkItemState | None:
        state = self._session.select(item) if self._session else None
        self.chosen = item
        return state

    def launch(self, stops_at_entry: bool) -> Reports:
        """While a kernel is stopped, it is that launch which begins afresh, and not the whole command."""
        if self._session is None:
            listener = LaunchListener()
            try:
                self._process = Process(self._command, {DEBUGGER_VARIABLE: listener.address}, self._streams)
            except DebugError:
                listener.close()
                raise
            self._listener, self._history, self._has_reported = listener, History(), False
            self._breakpoints.begin_command()
        self._stops_at_entry = stops_at_entry
        return self._follow(None)

    def proceed(self, call: RunCall) -> Reports:
        if self._session is None:
            raise DebugError("The command is not running. Use `run` or `start`.")
        return self._follow(call)

    def interrupt(self) -> None:
        if self._offer:
            self._wants_interrupt = True
        elif self._process:
            self._process.signal(signal.SIGINT)

    def halt(self, or_next: bool) -> None:
        self._wants_halt = True
        self._wants_interrupt |= or_next

    def kill(self) -> str:
        if self._process is None:
            return "The command is not running."
        self._process.kill()
        self._process = None
        self._stop_listening()
        return "[Command killed]"

    def close(self) -> Iterator[str]:
        """Without a debugger the kernel runs on, and so do later ones. The shell should not return before they end."""
        self._stop_listening()
        if process := self._process:
            yield from self._breakpoints.left_behind()
            yield self._ending(process.wait())

    def _follow(self, call: RunCall | None) -> Reports:
        """Run launch after launch, until one stops or the command ends. Without `call`, the launch begins."""
        self._wants_interrupt = False
        while self._process:
            try:
                if self._session is None:
                    yield from self._take_offer(self._process)
                    continue
                stop = yield from self._run(self._session, call)
                if not stop.is_final:
                    return
            except LinkLost:
                yield "[The process that launched the kernel has gone]"
            self._release()
            call = None

    def _run(self, session: HostedSession, call: RunCall | None) -> Generator[Stop | str, None, Stop]:
        call = call or methodcaller("start" if self._stops_at_entry else "run")
        self._stops_at_entry = self._wants_halt = False
        stop = call(session)
        self._breakpoints.refresh(stop)
        assert self._offer
        # The Python API raises a fault, which its caller may handle. The OpenCL platform leaves it to the debugger.
        self._has_reported |= bool(stop.report or (stop.fault and self._offer.program))
        self._expects_fault &= stop.fault is None
        if self._is_announced or stop.notices or not stop.is_final:
            yield from self._announce()
            yield stop
        if stop.is_final and self._expects_fault:
            yield _FAULT_IS_GONE
        return stop

    def _take_offer(self, process: Process) -> Reports:
        """Wait a tick for the command to build or launch something. Ends with a session, if that needs one."""
        assert self._listener
        yield None
        process.give_terminal()
        if (link := self._listener.accept()) is None:
            if (status := process.poll()) is not None:
                self._stop_listening()
                process.end()
                yield from self._history.never_reached(self._command, self._breakpoints)
                yield self._ending(status)
            return
        self._offer = offer = RemoteOffer(link, self._while_waiting, self._on_output)
        try:
            offer.greet()
            yield from self._consider(offer)
        except InternalError as error:
            self._has_met_bug, self._session = True, None
            yield f"[A launch runs without the debugger]\n{bug_report(error)}"
        except LinkLost:
            raise
        except DebugError as error:
            self._session = None
            yield f"[A launch runs without the debugger. {error}]"
        if self._session is None:
            self._release()

    def _consider(self, offer: RemoteOffer) -> Reports:
        """An OpenCL program makes many launches, and those that nothing here concerns are hurried."""
        outline = self._history.note_build(offer)
        if offer.kernel is None:
            if outline:
                locate = partial(offer.locate, check=self._command.check)
                yield from self._breakpoints.bind(outline, self._command.claims, locate)
            return
        kernel = OfferedKernel(offer.kernel, outline)
        self._history.note_launch(kernel)
        if not self._command.claims(kernel.name):
            return
        has_item = self.chosen is None or offer.may_have(self.chosen)
        if self.chosen and not has_item:
            self._breakpoints.note_absence(kernel, self.chosen)
        self._stops_at_entry |= self._wants_interrupt  # The last kernel ended before the interrupt could reach it.
        is_needed = kernel.outline is None or self._command.check or (has_item and self._stops_at_entry)
        if is_needed or (has_item and self._breakpoints.may_fit(kernel)):
            yield from self._open(offer, kernel, has_item)
            if is_needed or self._breakpoints.are_in_force():
                return
            self._leave_session()
        ending = yield from offer.hurry()
        if ending != "finished":
            yield _BEGINS_AGAIN[ending].format(kernel.name)
            self._stops_at_entry, self._expects_fault = False, ending == "faulted"
            yield from self._open(offer, kernel, has_item)
            yield from self._announce()
            self._undisturbed_until = time.monotonic() + _CATCHING_UP_SECONDS

    def _open(self, offer: RemoteOffer, kernel: OfferedKernel, has_item: bool) -> Iterator[str]:
        self._session = session = offer.open(self._command.check)
        self._breakpoints.enter(session, kernel)
        if kernel.outline is None:
            yield from self._announce()
        news = self._history.unsaid(session.notices)
        if has_item:
            session.select(self.chosen)
            news += self._breakpoints.set_all()
        if news:
            yield from self._announce()
            yield from news

    def _announce(self) -> Iterator[str]:
        """Say which launch this is, before anything else is said of it."""
        assert self._process and self._offer
        if not self._is_announced:
            self._is_announced = True
            self._process.take_terminal()
            yield f"[Process {self._offer.process} launches {describe_launch(self.session)}]"

    def _while_waiting(self) -> None:
        """A kernel that takes a while gets the terminal's Ctrl-C."""
        assert self._process and self._offer
        self._process.take_terminal()
        self._process.resume_if_suspended(self._offer.process)
        is_wanted = self._wants_interrupt or (self._wants_halt and self._session)
        if is_wanted and time.monotonic() > self._undisturbed_until:
            self._offer.interrupt()

    def _leave_session(self) -> None:
        self._session = None
        self._breakpoints.leave()

    def _release(self) -> None:
        """Closing the link is all that it takes for the kernel to run on."""
        if self._process:
            self._process.give_terminal()  # First, since the host may read it as soon as it goes on.
        if self._offer:
            self._offer.close()
        self._offer, self._is_announced, self._expects_fault = None, False, False
        self._leave_session()

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None
        self._release()

    def _ending(self, status: int) -> str:
        self._process = None
        self._command_status = status if status >= 0 else _SIGNAL_STATUS_BASE - status
        if status < 0:
            return f"[Command terminated by signal {-status}: {signal.strsignal(-status)}]"
        return f"[Command exited with status {status}]" if status else "[Command exited normally]"
