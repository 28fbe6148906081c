"""The adapter: the life of a session, and which request goes where."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import BinaryIO

from irval.debug.dap import console, memory
from irval.debug.dap.background_run import BackgroundRun
from irval.debug.dap.breakpoints import Breakpoints
from irval.debug.dap.protocol import Arguments, Channel, Json, read_messages
from irval.debug.dap.view import View
from irval.debug.debuggee import describe_launch
from irval.debug.results import DebugError, Stop
from irval.debug.session import Session
from irval.device import DEFAULT_MAX_STEPS, KernelFault
from irval.errors import IrvalError
from irval.text import printable

_CAPABILITIES = (
    "supportsConditionalBreakpoints",
    "supportsConfigurationDoneRequest",
    "supportsDataBreakpoints",
    "supportsDisassembleRequest",
    "supportsEvaluateForHovers",
    "supportsExceptionInfoRequest",
    "supportsFunctionBreakpoints",
    "supportsInstructionBreakpoints",
    "supportsReadMemoryRequest",
    "supportsSetVariable",
    "supportsSteppingGranularity",
    "supportsTerminateRequest",
    "supportsValueFormattingOptions",
    "supportsWriteMemoryRequest",
)
_REASONS = {
    "start": "entry",
    "breakpoint": "breakpoint",
    "watchpoint": "data breakpoint",
    "step": "step",
    "finish": "step",
    "interrupt": "pause",
    "fault": "exception",
}
_CHOICES = {"target": ("hsw", "bdw", "skl"), "simd": (8, 16)}


def serve(read: Callable[[], bytes], output: BinaryIO) -> None:
    """Answer a client until it disconnects or its input ends."""
    Adapter(Channel(output)).serve(read)


class Adapter:
    """Everything but reading and running the kernel happens on one thread, in the order of its inbox."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._inbox: SimpleQueue[Json | str | BackgroundRun | None] = SimpleQueue()
        self._breakpoints = breakpoints = Breakpoints()
        self._view: View | None = None
        self._running: BackgroundRun | None = None
        self._first_run: Callable[[], Stop] | None = None
        self._afterwards: list[Callable[[], object]] = []  # Events must follow the response that causes them.
        self._first_line = self._first_column = 1
        self._is_configured = self._is_over = False
        self._handlers: dict[str, Callable[[Arguments], Json | None]] = {
            "initialize": self._initialize,
            "launch": self._launch,
            "configurationDone": self._configuration_done,
            "terminate": self._terminate,
            "disconnect": self._disconnect,
            "pause": self._pause,
            "threads": lambda arguments: self._view.threads(arguments) if self._view else {"threads": []},
            "setExceptionBreakpoints": lambda _: None,  # A fault always stops.
            "setBreakpoints": self._between_stops(lambda each: breakpoints.in_source(each, self._first_line)),
            "setFunctionBreakpoints": self._between_stops(breakpoints.at_functions),
            "setInstructionBreakpoints": self._between_stops(breakpoints.at_instructions),
            "setDataBreakpoints": self._between_stops(breakpoints.on_data),
        }
        self._when_stopped: dict[str, Callable[[View, Arguments], Json | None]] = {
            "continue": self._continue,
            "next": partial(self._step, Session.next),
            "stepIn": partial(self._step, Session.step),
            "stepOut": partial(self._step, Session.finish),
            "stackTrace": View.stack_trace,
            "scopes": View.scopes,
            "variables": View.variables,
            "setVariable": View.set_variable,
            "evaluate": self._evaluate,
            "exceptionInfo": _exception_info,
            "dataBreakpointInfo": breakpoints.describe_data,
            "readMemory": memory.read_memory,
            "writeMemory": memory.write_memory,
            "disassemble": memory.disassemble,
        }

    def serve(self, read: Callable[[], bytes]) -> None:
        threading.Thread(target=self._listen, args=(read,), name="client", daemon=True).start()
        while not self._is_over and (item := self._inbox.get()) is not None:
            if isinstance(item, str):
                self._say(item, "important")
            elif isinstance(item, dict):
                self._answer(item)
            elif item is self._running:
                self._stop_and_report()
            while self._afterwards:
                self._afterwards.pop(0)()
        self._halt()

    def _listen(self, read: Callable[[], bytes]) -> None:
        try:
            for message in read_messages(read):
                self._inbox.put(message)
        finally:
            self._inbox.put(None)

    def _answer(self, request: Json) -> None:
        sequence, command = request.get("seq"), request.get("command")
        if type(sequence) is not int or not 0 < sequence < 1 << 31 or request.get("type") != "request":
            self._say('A message was ignored: a request has a positive `seq` and the `type` "request".', "important")
            return
        command = command if isinstance(command, str) else ""
        try:
            body = self._dispatch(command, Arguments(request.get("arguments")))
        except Exception as error:  # Nothing that a client sends may end the session.
            self._channel.refuse(sequence, command, _explain(error))
        else:
            self._channel.respond(sequence, command, body)

    def _dispatch(self, command: str, arguments: Arguments) -> Json | None:
        if command in self._handlers:
            return self._handlers[command](arguments)
        if command not in self._when_stopped:
            raise DebugError(f"The request `{command}` is not supported.")
        if self._running:
            raise DebugError("The kernel is running. Pause it first.")
        if self._view is None:
            raise DebugError("No kernel is loaded. Send `launch` first.")
        return self._when_stopped[command](self._view, arguments)

    def _say(self, text: str, category: str = "console") -> None:
        self._channel.say(printable(text), category)

    def _later(self, event: str, **body: object) -> None:
        self._afterwards.append(partial(self._channel.event, event, **body))

    # The life of a session

    def _initialize(self, arguments: Arguments) -> Json:
        self._first_line = int(arguments.get("linesStartAt1", bool) is not False)
        self._first_column = int(arguments.get("columnsStartAt1", bool) is not False)
        self._later("initialized")
        return dict.fromkeys(_CAPABILITIES, True)

    def _launch(self, arguments: Arguments) -> None:
        if self._view:
            raise DebugError("A kernel is loaded already. Start another debug session for another launch.")
        session = _open(arguments)
        stops_on_entry = arguments.get("stopOnEntry", bool)
        self._view = View(session, self._first_line, self._first_column)
        self._first_run = session.start if stops_on_entry else session.run
        for notice in (f"Kernel {describe_launch(session)}.", *session.notices):
            self._afterwards.append(partial(self._say, notice))
        for point in self._breakpoints.attach(self._view):
            self._later("breakpoint", reason="changed", breakpoint=point)
        self._begin()

    def _configuration_done(self, _: Arguments) -> None:
        self._is_configured = True
        self._begin()

    def _begin(self) -> None:
        """The kernel starts after both `launch` and `configurationDone`, which clients send in either order."""
        if self._is_configured and self._first_run:
            self._run_in_background(self._first_run)
            self._first_run = None

    def _terminate(self, _: Arguments) -> None:
        self._halt()
        self._first_run = None
        if self._view:
            self._view.session.kill()
            self._view.forget_references()
        self._later("terminated")

    def _disconnect(self, _: Arguments) -> None:
        self._is_over = True

    # Running

    def _continue(self, view: View, _: Arguments) -> Json:
        if not view.session.is_running:
            raise DebugError("The kernel is not running.")
        self._run_in_background(view.session.resume)
        return {"allThreadsContinued": True}

    def _step(self, step: Callable[[Session], Stop], view: View, arguments: Arguments) -> None:
        session = view.session
        session.select(view.work_item(arguments), exclusive=False)
        frames = session.backtrace()
        if step is Session.finish:
            if len(frames) < 2:
                raise DebugError("There is no caller to step out to. Continue instead.")
        elif arguments.get("granularity", str) == "instruction" or not session.files:
            step = Session.step_instruction
        self._run_in_background(partial(step, session))

    def _pause(self, _: Arguments) -> None:
        self._afterwards.append(self._stop_and_report)

    def _between_stops(self, handler: Callable[[Arguments], Json]) -> Callable[[Arguments], Json]:
        """Breakpoints may change while the kernel runs: it is halted for a moment, unseen unless it was stepping."""

        def halted(arguments: Arguments) -> Json:
            self._stop_and_report(resumes=True)
            return handler(arguments)

        return halted

    def _run_in_background(self, call: Callable[[], Stop]) -> None:
        assert self._view is not None
        self._running = BackgroundRun(self._view.session, call, self._inbox.put)

    def _halt(self) -> None:
        running, self._running = self._running, None
        if running:
            with suppress(IrvalError):
                running.result()

    def _stop_and_report(self, resumes: bool = False) -> None:
        """Bring the kernel to a stop, if it is running, and tell the client of it."""
        running, view, self._running = self._running, self._view, None
        if running is None or view is None:
            return
        try:
            stop = running.result()
        except Exception as error:  # The client thinks that the kernel is running, and must hear otherwise.
            self._say(_explain(error), "important")
            item = view.session.work_item if view.session.is_running else None
            stop = Stop("interrupt", item) if item else Stop("terminated")
        view.forget_references()
        for notice in stop.notices:
            self._say(notice)
        for point in self._breakpoints.lost():
            self._channel.event("breakpoint", reason="changed", breakpoint=point)
        if resumes and running.is_free_run and stop.reason == "interrupt":
            self._afterwards.append(partial(self._run_in_background, view.session.resume))
        else:
            self._report(view, stop)

    def _report(self, view: View, stop: Stop) -> None:
        if stop.is_final or stop.work_item is None:
            self._say("[Kernel exited normally]" if stop.reason == "exited" else "[Kernel terminated]")
            self._channel.event("exited", exitCode=int(stop.reason != "exited"))
            self._channel.event("terminated")
            return
        if stop.fault:
            self._say(str(stop.fault), "stderr")
        if stop.reason == "watchpoint" and stop.breakpoint:
            self._say(f"{stop.breakpoint.location} changed from {stop.old} to {stop.new}.")
        if stop.returned:
            self._say(f"Value returned is ${stop.returned.number} = {stop.returned}")
        self._channel.event(
            "stopped",
            reason=_REASONS[stop.reason],
            threadId=view.thread_id(stop.work_item),
            allThreadsStopped=True,
            text=stop.fault.problem if isinstance(stop.fault, KernelFault) else None,
            hitBreakpointIds=[stop.breakpoint.number] if stop.breakpoint else None,
        )

    def _evaluate(self, view: View, arguments: Arguments) -> Json:
        prefix, _, line = arguments.need("expression", str).strip().partition(" ")
        if prefix != console.PREFIX or arguments.get("context", str) not in (None, "repl"):
            return view.evaluate(arguments)
        session, before = view.session, view.place(arguments).item
        said = console.run_command(session, line)
        if session.work_item and session.work_item != before and session.frame:
            view.forget_references()
            self._afterwards.append(partial(self._report, view, Stop("interrupt", session.work_item)))
        return {"result": said, "variablesReference": 0}


def _open(arguments: Arguments) -> Session:
    folder = arguments.get("cwd", str) or ""
    kernel, launch = (os.path.join(folder, arguments.need(key, str)) for key in ("program", "launch"))
    target, simd = arguments.get("target", str), arguments.get("simd", int)
    for key, value in ("target", target), ("simd", simd):
        if value is not None and value not in _CHOICES[key]:
            raise DebugError(f"`{key}` should be one of {', '.join(map(str, _CHOICES[key]))}.")
    item = arguments.get("workItem", list)
    if item and not all(type(index) is int for index in item):
        raise DebugError("`workItem` should be a global id, such as [1, 2, 3].")
    limit = arguments.count("maxSteps") or DEFAULT_MAX_STEPS
    session = Session.open(kernel, launch, target=target or "skl", simd=simd, max_steps=limit)
    session.select(item or None)
    return session


def _exception_info(view: View, _: Arguments) -> Json:
    stop = view.session.last_stop
    if stop is None or not isinstance(stop.fault, KernelFault):
        raise DebugError("The kernel has not faulted.")
    return {"exceptionId": stop.fault.kind.value, "description": printable(str(stop.fault)), "breakMode": "always"}


def _explain(error: Exception) -> str:
    is_known = isinstance(error, IrvalError)
    return printable(str(error) if is_known else f"Internal error, which is a bug in irval: {error!r}")
