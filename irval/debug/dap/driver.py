"""Running the debuggee for a client, and telling it what happens."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from operator import methodcaller

from irval.debug.dap.background_run import BackgroundRun
from irval.debug.dap.breakpoints import Breakpoints
from irval.debug.dap.protocol import Channel, Json
from irval.debug.dap.requests import NoArguments
from irval.debug.dap.sources import Sources
from irval.debug.dap.view import View
from irval.debug.debuggee import Debuggee, Reports
from irval.debug.results import DebugError, Finding, Stop
from irval.device import KernelFault
from irval.errors import InternalError, IrvalError, bug_report
from irval.text import printable

_REASONS = {
    "start": "entry",
    "breakpoint": "breakpoint",
    "watchpoint": "data breakpoint",
    "step": "step",
    "finish": "step",
    "interrupt": "pause",
    "report": "exception",
    "fault": "exception",
}


class Driver:
    """`post` has the adapter's own thread do something, after the request that it is answering."""

    def __init__(
        self,
        debuggee: Debuggee,
        sources: Sources,
        breakpoints: Breakpoints,
        channel: Channel,
        post: Callable[[Callable[[], object]], object],
    ) -> None:
        self.debuggee = debuggee
        self._sources = sources
        self._breakpoints = breakpoints
        self._channel = channel
        self._post = post
        self._numbers = count(1)
        self._view: View | None = None
        self._running: BackgroundRun | None = None

    @property
    def view(self) -> View:
        """That of the kernel under debug. Raises DebugError if there is none, or it is running."""
        if self._running:
            raise DebugError("The kernel is running. Pause it first.")
        session = self.debuggee.session
        if self._view is None or self._view.session is not session:
            self._view = View(session, self._sources, self._numbers)
        return self._view

    def threads(self) -> list[Json]:
        """A client can pause only a thread, so there is one even before a command has launched anything."""
        with suppress(DebugError):
            return self.view.threads()
        return self._view.threads() if self._view else [{"id": 1, "name": "the next kernel"}]

    def follow(self, reports: Reports, is_step: bool = False) -> None:
        self.threads()  # They cannot be read while the kernel runs.
        self._running = BackgroundRun(self.debuggee, reports, self._tell, self._on_end, is_step)

    def resume(self) -> None:
        self.follow(self.debuggee.proceed(methodcaller("resume")))

    def pause(self) -> None:
        if self._running:
            self.debuggee.halt(or_next=True)
            if go_on := self.halt(is_seen=True):
                go_on()

    def halt(self, is_seen: bool) -> Callable[[], None] | None:
        """Bring the run to a stop, and tell the client of that; or else give what makes it go on, unnoticed."""
        running, self._running = self._running, None
        if running is None:
            return None
        try:
            stop = running.result()
        except Exception as error:  # The client thinks that the kernel is running, and must hear otherwise.
            self._recover(error)
            return None
        if running.is_parked:
            return lambda: self.follow(running.reports, running.is_step)
        if stop is None:
            self._end(self.debuggee.exit_status)
            return None
        self._tell(stop)
        self.view.forget_references()
        if stop.reason == "interrupt" and not (is_seen or running.is_step):
            return self.resume
        self.report(stop)
        return None

    def kill(self) -> None:
        running, self._running = self._running, None
        if running:
            with suppress(IrvalError):
                running.result()
        self.debuggee.kill()
        self._view = None

    def report(self, stop: Stop) -> None:
        assert stop.work_item
        view = self.view
        if stop.fault:
            self._channel.say(str(stop.fault), "stderr")
        if stop.report:
            self._channel.say(stop.report.text, "stderr")
        if stop.reason == "watchpoint" and stop.breakpoint:
            what = f"changed from {stop.old} to" if stop.old else "was accessed, and is"
            self._channel.say(f"{stop.breakpoint.location} {what} {stop.new}.")
        if stop.returned:
            self._channel.say(f"Value returned is ${stop.returned.number} = {stop.returned}")
        self._channel.event(
            "stopped",
            reason=_REASONS[stop.reason],
            threadId=view.thread_id(stop.work_item),
            allThreadsStopped=True,
            text=exception.problem if (exception := _exception(stop)) else None,
            hitBreakpointIds=[each.number for each in (stop.breakpoint, *stop.also_hit)] if stop.breakpoint else None,
        )

    def _on_end(self, run: BackgroundRun) -> None:
        self._post(lambda: run is self._running and self.halt(is_seen=True))

    def _tell(self, news: Stop | str) -> None:
        for sentence in [news] if isinstance(news, str) else news.notices:
            self._channel.say(sentence)
        for point in self._breakpoints.changes():
            self._channel.event("breakpoint", reason="changed", breakpoint=point)
        if isinstance(news, Stop) and news.is_final:
            self._channel.say("[Kernel exited normally]" if news.reason == "exited" else "[Kernel terminated]")

    def _recover(self, error: Exception) -> None:
        self._channel.say(explain(error), "important")
        with suppress(DebugError):
            view = self.view
            if view.session.is_running and (item := view.session.work_item):
                view.forget_references()
                self.report(Stop("interrupt", item))
                return
        self._channel.say("[Kernel terminated]")
        self._end(IrvalError.exit_status if isinstance(error, IrvalError) else InternalError.exit_status)

    def _end(self, exit_code: int) -> None:
        if self._view:
            with suppress(DebugError):
                self._view.forget_references()
        self._channel.event("exited", exitCode=exit_code)
        self._channel.event("terminated")


def _exception(stop: Stop | None) -> Finding | None:
    """A fault and a checker's report are both exceptions to a client. Of another process's fault there is only text."""
    if stop and isinstance(stop.fault, KernelFault):
        return Finding(stop.fault.kind.value, stop.fault.problem, str(stop.fault))
    if stop and stop.fault:
        return Finding("fault", str(stop.fault).partition("\n")[0], str(stop.fault))
    return stop.report if stop else None


def exception_info(view: View, _: NoArguments) -> Json:
    exception = _exception(view.session.last_stop)
    if exception is None:
        raise DebugError("The kernel has not faulted.")
    return {"exceptionId": exception.kind, "description": printable(exception.text), "breakMode": "always"}


def explain(error: Exception) -> str:
    return printable(str(error) if isinstance(error, IrvalError) else bug_report(error))
