"""The adapter: the life of a session, and which request goes where."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import BinaryIO, TypeVar

from irval.backend_gen.isa.targets import DEFAULT_TARGET
from irval.debug.dap import console, memory, requests
from irval.debug.dap.background_run import BackgroundRun
from irval.debug.dap.breakpoints import Breakpoints
from irval.debug.dap.protocol import Channel, Json, read_messages
from irval.debug.dap.requests import NoArguments, read_arguments
from irval.debug.dap.view import View
from irval.debug.debuggee import describe_launch
from irval.debug.results import DebugError, Finding, Stop
from irval.debug.session import Session
from irval.device import KernelFault
from irval.device.state import DEFAULT_MAX_STEPS
from irval.errors import InternalError, IrvalError, bug_report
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
    "report": "exception",
    "fault": "exception",
}
_MAX_SEQUENCE = 2**31 - 1

T = TypeVar("T")
_Handler = Callable[[object], Json | None]
"""Takes a request's arguments as the client sent them, and gives the body of the response."""


def serve(read: Callable[[], bytes], output: BinaryIO) -> None:
    """Answer a client until it disconnects or its input ends."""
    Adapter(Channel(output)).serve(read)


class Adapter:
    """One thread answers, in the order of its inbox. Another reads the client, and a third runs the kernel."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._inbox: SimpleQueue[Json | str | BackgroundRun | None] = SimpleQueue()
        self._breakpoints = breakpoints = Breakpoints()
        self._view: View | None = None
        self._running: BackgroundRun | None = None
        self._first_run: Callable[[], Stop] | None = None
        self._afterwards: list[Callable[[], object]] = []  # Events must follow the response that causes them.
        self._client = requests.Initialize()
        self._is_configured = self._is_over = False
        self._handlers: dict[str, _Handler] = {
            "initialize": self._at_any_time(requests.Initialize, self._initialize),
            "launch": self._at_any_time(requests.Launch, self._launch),
            "configurationDone": self._at_any_time(NoArguments, self._configuration_done),
            "terminate": self._at_any_time(NoArguments, self._terminate),
            "disconnect": self._at_any_time(NoArguments, self._disconnect),
            "pause": self._at_any_time(NoArguments, self._pause),
            "threads": self._at_any_time(NoArguments, self._threads),
            "setExceptionBreakpoints": self._at_any_time(NoArguments, lambda _: None),  # A fault always stops.
            "setBreakpoints": self._after_halting(requests.SetBreakpoints, self._set_source_breakpoints),
            "setFunctionBreakpoints": self._after_halting(requests.SetFunctionBreakpoints, breakpoints.at_functions),
            "setInstructionBreakpoints": self._after_halting(
                requests.SetInstructionBreakpoints, breakpoints.at_instructions
            ),
            "setDataBreakpoints": self._after_halting(requests.SetDataBreakpoints, breakpoints.on_data),
            "continue": self._when_stopped(NoArguments, self._continue),
            "next": self._when_stopped(requests.Step, partial(self._step, Session.next)),
            "stepIn": self._when_stopped(requests.Step, partial(self._step, Session.step)),
            "stepOut": self._when_stopped(requests.Step, partial(self._step, Session.finish)),
            "stackTrace": self._when_stopped(requests.StackTrace, View.stack_trace),
            "source": self._when_stopped(requests.SourceText, View.source_text),
            "scopes": self._when_stopped(requests.Scopes, View.scopes),
            "variables": self._when_stopped(requests.Variables, View.variables),
            "setVariable": self._when_stopped(requests.SetVariable, View.set_variable),
            "evaluate": self._when_stopped(requests.Evaluate, self._evaluate),
            "exceptionInfo": self._when_stopped(NoArguments, _exception_info),
            "dataBreakpointInfo": self._when_stopped(requests.DataBreakpointInfo, breakpoints.describe_data),
            "readMemory": self._when_stopped(requests.ReadMemory, memory.read_memory),
            "writeMemory": self._when_stopped(requests.WriteMemory, memory.write_memory),
            "disassemble": self._when_stopped(requests.Disassemble, memory.disassemble),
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
        if type(sequence) is not int or not 0 < sequence <= _MAX_SEQUENCE or request.get("type") != "request":
            self._say('A message was ignored: a request has a positive `seq` and the `type` "request".', "important")
            return
        command = command if isinstance(command, str) else ""
        try:
            if command not in self._handlers:
                raise DebugError(f"The request `{command}` is not supported.")
            body = self._handlers[command](request.get("arguments"))
        except Exception as error:  # Nothing that a client sends may end the session.
            self._channel.refuse(sequence, command, _explain(error))
        else:
            self._channel.respond(sequence, command, body)

    def _at_any_time(self, shape: type[T], handler: Callable[[T], Json | None]) -> _Handler:
        return lambda arguments: handler(read_arguments(shape, arguments))

    def _after_halting(self, shape: type[T], handler: Callable[[T], Json]) -> _Handler:
        """Breakpoints may change while the kernel runs: it is halted for a moment, unseen unless it was stepping."""

        def handle(arguments: object) -> Json:
            self._stop_and_report(resumes=True)
            return handler(read_arguments(shape, arguments))

        return handle

    def _when_stopped(self, shape: type[T], handler: Callable[[View, T], Json | None]) -> _Handler:
        def handle(arguments: object) -> Json | None:
            if self._running:
                raise DebugError("The kernel is running. Pause it first.")
            if self._view is None:
                raise DebugError("No kernel is loaded. Send `launch` first.")
            return handler(self._view, read_arguments(shape, arguments))

        return handle

    def _say(self, text: str, category: str = "console") -> None:
        self._channel.say(printable(text), category)

    def _later(self, event: str, **body: object) -> None:
        self._afterwards.append(partial(self._channel.event, event, **body))

    # The life of a session

    def _initialize(self, arguments: requests.Initialize) -> Json:
        self._client = arguments
        self._later("initialized")
        return dict.fromkeys(_CAPABILITIES, True)

    def _launch(self, arguments: requests.Launch) -> None:
        if self._view:
            raise DebugError("A kernel is loaded already. Start another debug session for another launch.")
        session = _open(arguments, self._client)
        session.on_output = lambda text: self._channel.event("output", category="stdout", output=printable(text))
        self._view = View(session, self._client)
        self._first_run = session.start if arguments.stop_on_entry else session.run
        for notice in (f"Kernel {describe_launch(session)}.", *session.notices):
            self._afterwards.append(partial(self._say, notice))
        for point in self._breakpoints.attach(self._view):
            self._later("breakpoint", reason="changed", breakpoint=point)
        self._begin()

    def _configuration_done(self, _: NoArguments) -> None:
        self._is_configured = True
        self._begin()

    def _begin(self) -> None:
        """The kernel starts after both `launch` and `configurationDone`, which clients send in either order."""
        if self._is_configured and self._first_run:
            self._run_in_background(self._first_run)
            self._first_run = None

    def _terminate(self, _: NoArguments) -> None:
        self._halt()
        self._first_run = None
        if self._view:
            self._view.session.kill()
            self._view.forget_references()
        self._later("terminated")

    def _disconnect(self, _: NoArguments) -> None:
        self._is_over = True

    def _threads(self, _: NoArguments) -> Json:
        return {"threads": self._view.threads() if self._view else []}

    def _set_source_breakpoints(self, arguments: requests.SetBreakpoints) -> Json:
        return self._breakpoints.in_source(arguments, self._client)

    # Running

    def _continue(self, view: View, _: NoArguments) -> Json:
        if not view.session.is_running:
            raise DebugError("The kernel is not running.")
        self._run_in_background(view.session.resume)
        return {"allThreadsContinued": True}

    def _step(self, step: Callable[[Session], Stop], view: View, arguments: requests.Step) -> None:
        session = view.session
        session.select(view.work_item(arguments.thread_id), exclusive=False)
        frames = session.backtrace()
        if step is Session.finish:
            if len(frames) < 2:
                raise DebugError("There is no caller to step out to. Continue instead.")
        elif arguments.granularity == "instruction" or not session.files:
            step = Session.step_instruction
        self._run_in_background(partial(step, session))

    def _pause(self, _: NoArguments) -> None:
        self._afterwards.append(self._stop_and_report)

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
        running, self._running = self._running, None
        view = self._view
        exit_code = IrvalError.exit_status
        if running is None or view is None:
            return
        try:
            stop = running.result()
        except Exception as error:  # The client thinks that the kernel is running, and must hear otherwise.
            self._say(_explain(error), "important")
            if not isinstance(error, IrvalError):
                exit_code = InternalError.exit_status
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
            self._report(view, stop, exit_code)

    def _report(self, view: View, stop: Stop, failure_code: int = IrvalError.exit_status) -> None:
        if stop.is_final or stop.work_item is None:
            has_failed = stop.reason != "exited"
            self._say("[Kernel terminated]" if has_failed else "[Kernel exited normally]")
            self._channel.event("exited", exitCode=failure_code if has_failed or view.session.reports else 0)
            self._channel.event("terminated")
            return
        if stop.fault:
            self._say(str(stop.fault), "stderr")
        if stop.report:
            self._say(stop.report.text, "stderr")
        if stop.reason == "watchpoint" and stop.breakpoint:
            what = f"changed from {stop.old} to" if stop.old else "was accessed, and is"
            self._say(f"{stop.breakpoint.location} {what} {stop.new}.")
        if stop.returned:
            self._say(f"Value returned is ${stop.returned.number} = {stop.returned}")
        self._channel.event(
            "stopped",
            reason=_REASONS[stop.reason],
            threadId=view.thread_id(stop.work_item),
            allThreadsStopped=True,
            text=exception.problem if (exception := _exception(stop)) else None,
            hitBreakpointIds=[each.number for each in (stop.breakpoint, *stop.also_hit)] if stop.breakpoint else None,
        )

    def _evaluate(self, view: View, arguments: requests.Evaluate) -> Json:
        prefix, _, line = arguments.expression.strip().partition(" ")
        if prefix != console.PREFIX or arguments.context != "repl":
            return view.evaluate(arguments)
        session, before = view.session, view.select_frame(arguments.frame_id).item
        said = console.run_command(session, line)
        if session.work_item and session.work_item != before and session.frame:
            view.forget_references()
            self._afterwards.append(partial(self._report, view, Stop("interrupt", session.work_item)))
        return {"result": said, "variablesReference": 0}


def _open(arguments: requests.Launch, client: requests.Initialize) -> Session:
    folder, program, launch = map(client.path_from_client, (arguments.cwd, arguments.program, arguments.launch))
    session = Session.open(
        os.path.join(folder, program),
        os.path.join(folder, launch),
        target=arguments.target or DEFAULT_TARGET,
        simd=arguments.simd,
        max_steps=arguments.max_steps or DEFAULT_MAX_STEPS,
        check=arguments.check,
    )
    session.select(arguments.work_item or None)
    return session


def _exception(stop: Stop | None) -> Finding | None:
    """A fault and a checker's report are both exceptions to a client."""
    if stop and isinstance(stop.fault, KernelFault):
        return Finding(stop.fault.kind.value, stop.fault.problem, str(stop.fault))
    return stop.report if stop else None


def _exception_info(view: View, _: NoArguments) -> Json:
    exception = _exception(view.session.last_stop)
    if exception is None:
        raise DebugError("The kernel has not faulted.")
    return {"exceptionId": exception.kind, "description": printable(exception.text), "breakMode": "always"}


def _explain(error: Exception) -> str:
    return printable(str(error) if isinstance(error, IrvalError) else bug_report(error))
