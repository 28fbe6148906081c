"""A command and the launches that it makes, one after another, as something that the prompt can drive."""

import shlex
import signal
from collections.abc import Collection, Iterator, Sequence
from operator import methodcaller
from typing import cast

from irval.debug.attach.breakpoints import PersistentBreakpoints
from irval.debug.attach.process import Process
from irval.debug.attach.remote import LaunchListener, RemoteSession
from irval.debug.attach.wire import VERSION, Link, LinkLost
from irval.debug.debuggee import Reports, RunCall, describe_launch
from irval.debug.results import Breakpoint, DebugError, WorkItem, WorkItemState
from irval.debug.session import Session
from irval.device.runtime.job import DEBUGGER_VARIABLE
from irval.errors import InternalError, bug_report

_GREETING_SECONDS = 10
_SIGNAL_STATUS_BASE = 128  # A shell adds this to the number of the signal that ended a command.


class AttachedCommand:
    """`kernels` are the names to claim; none means all. With `shares_input` the command may read standard input."""

    def __init__(self, command: Sequence[str], kernels: Collection[str], shares_input: bool) -> None:
        self.chosen: WorkItem | None = None
        self._command_status = 0
        self._has_met_bug = False
        self._command = command
        self._kernels = kernels
        self._shares_input = shares_input
        self._breakpoints = PersistentBreakpoints()
        self._launched: set[str] = set()
        self._listener: LaunchListener | None = None
        self._process: Process | None = None
        self._link: Link | None = None
        self._session: Session | None = None
        self._wants_interrupt = False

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
        return InternalError.exit_status if self._has_met_bug else self._command_status

    def greeting(self) -> list[str]:
        return [f"`run` or `start` begins the command: {shlex.join(self._command)}"]

    def add(self, request: Breakpoint) -> Breakpoint:
        return self._breakpoints.add(request)

    def change(self, number: int, enabled: bool | None = None, condition: str | None = None) -> None:
        self._breakpoints.change(number, enabled, condition)

    def delete(self, number: int) -> None:
        self._breakpoints.delete(number)

    def choose(self, item: WorkItem | None) -> WorkItemState | None:
        state = self._session.select(item) if self._session else None
        self.chosen = item
        return state

    def launch(self, call: RunCall) -> Reports:
        """While a kernel is stopped, it is that launch which begins afresh, and not the whole command."""
        if self._session is None:
            listener = LaunchListener()
            try:
                self._process = Process(self._command, {DEBUGGER_VARIABLE: listener.address}, self._shares_input)
            except DebugError:
                listener.close()
                raise
            self._listener, self._launched = listener, set()
        return self._follow(call)

    def proceed(self, call: RunCall) -> Reports:
        if self._session is None:
            raise DebugError("The command is not running. Use `run` or `start`.")
        return self._follow(call)

    def interrupt(self) -> None:
        if self._session:
            self._wants_interrupt = True
        elif self._process:
            self._process.signal(signal.SIGINT)

    def kill(self) -> str:
        if self._process is None:
            return "The command is not running."
        self._process.kill()
        self._stop_listening()
        self._process = None
        return "[Command killed]"

    def close(self) -> Iterator[str]:
        """Without a debugger the kernel runs on, and so do later ones. The shell should not return before they end."""
        self._stop_listening()
        if process := self._process:
            yield self._ending(process.wait())

    def _follow(self, call: RunCall) -> Reports:
        """Run launch after launch, until one stops or the command ends."""
        self._wants_interrupt = False
        while True:
            try:
                if self._session is None:
                    yield from self._await_launch()
                if self._session is None:
                    return
                stop = call(self._session)
                self._breakpoints.refresh()
                yield stop
                if not stop.is_final:
                    return
            except LinkLost:
                yield "[The process that launched the kernel has gone]"
            self._release()
            # If the kernel ended before Ctrl-C could reach it, the next one stops.
            call = methodcaller("start" if self._wants_interrupt else "run")

    def _await_launch(self) -> Iterator[str]:
        """Ends with a session, or with the command over."""
        process, listener = self._process, self._listener
        assert process and listener
        while self._session is None:
            process.give_terminal()
            while (link := listener.accept()) is None:
                if (status := process.poll()) is not None:
                    self._stop_listening()
                    process.take_terminal()
                    yield from self._never_reached()
                    yield self._ending(status)
                    return
            self._link = link
            try:
                yield from self._greet(link, process)
            except InternalError as error:
                self._has_met_bug = True
                yield f"[A launch runs without the debugger]\n{bug_report(error)}"
                self._release()
            except DebugError as error:
                yield f"[A launch runs without the debugger. {error}]"
                self._release()

    def _greet(self, link: Link, process: Process) -> Iterator[str]:
        hello = link.receive(_GREETING_SECONDS) or {}
        name, host = hello.get("kernel"), hello.get("process")
        if hello.get("version") != VERSION or not (isinstance(name, str) and isinstance(host, int)):
            raise DebugError("It is made by another version of irval.")
        self._launched.add(name)
        is_claimed = not self._kernels or name in self._kernels
        link.send(claimed=is_claimed)
        if not is_claimed:
            self._release()
            return

        def while_waiting() -> None:
            process.resume_if_suspended(host)
            if self._wants_interrupt:
                link.send(interrupt=True)

        session = cast(Session, RemoteSession(link, while_waiting))
        process.take_terminal()
        self._session = session
        yield f"[Process {host} launches {describe_launch(session)}]"
        yield from session.notices
        session.select(self.chosen)
        yield from self._breakpoints.enter(session)

    def _release(self) -> None:
        """Closing the link is all that it takes for the kernel to run on."""
        if self._link:
            self._link.close()
        self._link = self._session = None
        self._breakpoints.leave()

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None
        self._release()

    def _never_reached(self) -> Iterator[str]:
        """A sentence for each kernel and breakpoint that the user asked for and the command ended without."""
        if not self._launched:
            yield (
                "The command launched no kernel on the simulated GPU. The interpreter cannot be debugged, "
                f"and child processes must inherit {DEBUGGER_VARIABLE}."
            )
            return
        for name in self._kernels:
            if name not in self._launched:
                yield f"No kernel named {name} was launched. There were: {', '.join(sorted(self._launched))}."
        yield from self._breakpoints.never_set()

    def _ending(self, status: int) -> str:
        self._process = None
        self._command_status = status if status >= 0 else _SIGNAL_STATUS_BASE - status
        if status < 0:
            return f"[Command terminated by signal {-status}: {signal.strsignal(-status)}]"
        return f"[Command exited with status {status}]" if status else "[Command exited normally]"
