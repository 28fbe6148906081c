"""The adapter: the life of a session, and which request goes where."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import methodcaller
from queue import SimpleQueue
from typing import BinaryIO, TypeVar

from irval.debug.attach.wire import LinkLost
from irval.debug.dap import console, memory, requests
from irval.debug.dap.breakpoints import Breakpoints
from irval.debug.dap.driver import Driver, exception_info, explain
from irval.debug.dap.launching import Platform, open_debuggee
from irval.debug.dap.protocol import Channel, Json, read_messages
from irval.debug.dap.requests import NoArguments, read_arguments
from irval.debug.dap.sources import Sources
from irval.debug.dap.view import View
from irval.debug.debuggee import SingleLaunch
from irval.debug.results import DebugError, Stop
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
_MAX_SEQUENCE = 2**31 - 1

T = TypeVar("T")
_Handler = Callable[[object], Json | None]
"""Takes a request's arguments as the client sent them, and gives the body of the response."""


def serve(read: Callable[[], bytes], output: BinaryIO, platform: Platform = lambda command: command) -> None:
    """Answer a client until it disconnects or its input ends."""
    Adapter(Channel(output), platform).serve(read)


class Adapter:
    """One thread answers, in the order of its inbox. Another reads the client, and a third runs the kernel."""

    def __init__(self, channel: Channel, platform: Platform) -> None:
        self._platform = platform
        self._channel = channel
        self._inbox: SimpleQueue[Json | str | Callable[[], object] | None] = SimpleQueue()
        self._breakpoints = breakpoints = Breakpoints()
        self._driver: Driver | None = None
        self._first_run: Callable[[], object] | None = None
        self._afterwards: list[Callable[[], object]] = []  # Events must follow the response that causes them.
        self._sources = Sources(requests.Initialize())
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
            "next": self._when_stopped(requests.Step, partial(self._step, "next")),
            "stepIn": self._when_stopped(requests.Step, partial(self._step, "step")),
            "stepOut": self._when_stopped(requests.Step, partial(self._step, "finish")),
            "stackTrace": self._when_stopped(requests.StackTrace, View.stack_trace),
            "source": self._at_any_time(requests.SourceText, lambda arguments: self._sources.text(arguments)),
            "scopes": self._when_stopped(requests.Scopes, View.scopes),
            "variables": self._when_stopped(requests.Variables, View.variables),
            "setVariable": self._when_stopped(requests.SetVariable, View.set_variable),
            "evaluate": self._when_stopped(requests.Evaluate, self._evaluate),
            "exceptionInfo": self._when_stopped(NoArguments, exception_info),
            "dataBreakpointInfo": self._when_stopped(requests.DataBreakpointInfo, breakpoints.describe_data),
            "readMemory": self._when_stopped(requests.ReadMemory, memory.read_memory),
            "writeMemory": self._when_stopped(requests.WriteMemory, memory.write_memory),
            "disassemble": self._when_stopped(requests.Disassemble, memory.disassemble),
        }

    def serve(self, read: Callable[[], bytes]) -> None:
        threading.Thread(target=self._listen, args=(read,), name="client", daemon=True).start()
        try:
            while not self._is_over and (item := self._inbox.get()) is not None:
                if isinstance(item, str):
                    self._channel.say(item, "important")
                elif isinstance(item, dict):
                    self._answer(item)
                else:
                    item()
                while self._afterwards:
                    self._afterwards.pop(0)()
        finally:
            if self._driver:
                self._driver.kill()

    def _listen(self, read: Callable[[], bytes]) -> None:
        try:
            for message in read_messages(read):
                self._inbox.put(message)
        finally:
            self._inbox.put(None)

    def _answer(self, request: Json) -> None:
        sequence, command = request.get("seq"), request.get("command")
        if type(sequence) is not int or not 0 < sequence <= _MAX_SEQUENCE or request.get("type") != "request":
            self._channel.say(
                'A message was ignored: a request has a positive `seq` and the `type` "request".', "important"
            )
            return
        command = command if isinstance(command, str) else ""
        try:
            if command not in self._handlers:
                raise DebugError(f"The request `{command}` is not supported.")
            body = self._handlers[command](request.get("arguments"))
        except Exception as error:  # Nothing that a client sends may end the session.
            self._channel.refuse(sequence, command, explain(error))
        else:
            self._channel.respond(sequence, command, body)

    def _at_any_time(self, shape: type[T], handler: Callable[[T], Json | None]) -> _Handler:
        return lambda arguments: handler(read_arguments(shape, arguments))

    def _after_halting(self, shape: type[T], handler: Callable[[T], Json]) -> _Handler:
        """Breakpoints may change while the kernel runs: it is halted for a moment, unseen unless it was stepping."""

        def handle(arguments: object) -> Json:
            if self._driver and (go_on := self._driver.halt(is_seen=False)):
                self._afterwards.append(go_on)
            return handler(read_arguments(shape, arguments))

        return handle

    def _when_stopped(self, shape: type[T], handler: Callable[[View, T], Json | None]) -> _Handler:
        return lambda arguments: handler(self._launched().view, read_arguments(shape, arguments))

    def _launched(self) -> Driver:
        if self._driver is None:
            raise DebugError("No kernel is loaded. Send `launch` first.")
        return self._driver

    def _later(self, event: str, **body: object) -> None:
        self._afterwards.append(partial(self._channel.event, event, **body))

    # The life of a session

    def _initialize(self, arguments: requests.Initialize) -> Json:
        self._sources.client = arguments
        self._later("initialized")
        return dict.fromkeys(_CAPABILITIES, True)

    def _launch(self, arguments: requests.Launch) -> None:
        if self._driver:
            raise DebugError("A kernel is loaded already. Start another debug session for another launch.")
        debuggee = open_debuggee(arguments, self._sources.client, self._platform, self._output)
        self._driver = driver = Driver(debuggee, self._sources, self._breakpoints, self._channel, self._inbox.put)
        self._first_run = lambda: driver.follow(debuggee.launch(arguments.stop_on_entry), arguments.stop_on_entry)
        if isinstance(debuggee, SingleLaunch):
            self._afterwards += (partial(self._channel.say, notice) for notice in debuggee.greeting())
        for point in self._breakpoints.attach(debuggee, self._sources):
            self._later("breakpoint", reason="changed", breakpoint=point)
        self._begin()

    def _output(self, category: str, text: str) -> None:
        self._channel.event("output", category=category, output=printable(text))

    def _configuration_done(self, _: NoArguments) -> None:
        self._is_configured = True
        self._begin()

    def _begin(self) -> None:
        """The kernel starts after both `launch` and `configurationDone`, which clients send in either order."""
        if self._is_configured and self._first_run:
            self._first_run()
            self._first_run = None

    def _terminate(self, _: NoArguments) -> None:
        self._first_run = None
        if self._driver:
            self._driver.kill()
        self._later("terminated")

    def _disconnect(self, _: NoArguments) -> None:
        self._is_over = True

    def _threads(self, _: NoArguments) -> Json:
        return {"threads": self._driver.threads() if self._driver else []}

    def _set_source_breakpoints(self, arguments: requests.SetBreakpoints) -> Json:
        return self._breakpoints.in_source(arguments, self._sources.client)

    # Running

    def _continue(self, view: View, _: NoArguments) -> Json:
        with suppress(LinkLost):  # Going on is how the debuggee learns that the kernel's host has died.
            if not view.session.is_running:
                raise DebugError("The kernel is not running.")
        self._launched().resume()
        return {"allThreadsContinued": True}

    def _step(self, method: str, view: View, arguments: requests.Step) -> None:
        session, driver = view.session, self._launched()
        session.select(view.work_item(arguments.thread_id), exclusive=False)
        frames = session.backtrace()
        if method == "finish":
            if len(frames) < 2:
                raise DebugError("There is no caller to step out to. Continue instead.")
        elif arguments.granularity == "instruction" or not session.files:
            method = "step_instruction"
        driver.follow(driver.debuggee.proceed(methodcaller(method)), is_step=True)

    def _pause(self, _: NoArguments) -> None:
        if self._driver:
            self._afterwards.append(self._driver.pause)

    def _evaluate(self, view: View, arguments: requests.Evaluate) -> Json:
        prefix, _, line = arguments.expression.strip().partition(" ")
        if prefix != console.PREFIX or arguments.context != "repl":
            return view.evaluate(arguments)
        session, driver, before = view.session, self._launched(), view.select_frame(arguments.frame_id).item
        said = console.run_command(driver.debuggee, line)
        if session.work_item and session.work_item != before and session.frame:
            view.forget_references()
            self._afterwards.append(partial(driver.report, Stop("interrupt", session.work_item)))
        return {"result": said, "variablesReference": 0}
