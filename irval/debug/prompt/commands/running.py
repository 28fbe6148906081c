"""Commands that run the kernel, and the report of each stop."""

from operator import methodcaller

from irval.debug.debuggee import Reports
from irval.debug.messages import format_item
from irval.debug.prompt import wording
from irval.debug.prompt.command import Command, Context, parse_number
from irval.debug.prompt.commands.listing import show_instruction, show_line
from irval.debug.prompt.commands.values import show_displays
from irval.debug.results import Frame, Stop

_SILENT = "silent"
_ENDINGS = {"exited": "[Kernel exited normally]", "terminated": "[Kernel terminated by the fault]"}


def _run(context: Context, _: str) -> None:
    """Launch the kernel afresh. Input files are never changed."""
    context.shown_item = context.shown_call = None
    _follow(context, context.debuggee.launch(stops_at_entry=False))


def _start(context: Context, _: str) -> None:
    """Launch the kernel afresh, and stop at its first line."""
    context.shown_item = context.shown_call = None
    _follow(context, context.debuggee.launch(stops_at_entry=True))


def _continue(context: Context, argument: str) -> None:
    """Run on. With N, pass the breakpoint that stopped the kernel N - 1 times."""
    count = parse_number(argument, 1)
    stop = context.session.last_stop if count > 1 else None
    if stop and stop.breakpoint and stop.breakpoint.number in {point.number for point in context.debuggee.breakpoints}:
        context.debuggee.ignore(stop.breakpoint.number, count - 1)
    _follow(context, context.debuggee.proceed(methodcaller("resume")))


def _step(context: Context, argument: str) -> None:
    """Go to the current work item's next line, entering calls.

    The other work items keep running, as they must for it to pass a barrier.
    """
    _repeat(context, argument, "step")


def _next(context: Context, argument: str) -> None:
    """Go to the current work item's next line, passing over calls."""
    _repeat(context, argument, "next")


def _stepi(context: Context, argument: str) -> None:
    """Go to the next machine instruction that the current work item executes."""
    _repeat(context, argument, "step_instruction")


def _nexti(context: Context, argument: str) -> None:
    """Go to its next machine instruction, passing over calls."""
    _repeat(context, argument, "next_instruction")


def _until(context: Context, argument: str) -> None:
    """Run until the current work item is at a location, or the selected frame returns.

    Without a location, any later line will do, so at the end of a loop's body this leaves the loop.
    """
    _follow(context, context.debuggee.proceed(methodcaller("until", argument or None)))


def _finish(context: Context, _: str) -> None:
    """Run until the selected frame returns, and show what it returned."""
    _follow(context, context.debuggee.proceed(methodcaller("finish")))


def _kill(context: Context, _: str) -> None:
    """Abandon the launch, or end the attached command. Breakpoints stay."""
    context.say(context.debuggee.kill())


def _repeat(context: Context, argument: str, method: str) -> None:
    for _ in range(parse_number(argument, 1)):
        stop = _follow(context, context.debuggee.proceed(methodcaller(method)), method.endswith("instruction"))
        if stop is None or stop.reason != "step" or context.is_interrupted:
            break


def _follow(context: Context, progress: Reports, by_instruction: bool = False) -> Stop | None:
    """Report each thing that happens while kernels run, and give the last stop."""
    stop, context.due = None, []
    for event in progress:
        if isinstance(event, str):
            context.say(event)
        elif event:
            stop = event
            _report(context, stop, by_instruction)
    return stop


def _report(context: Context, stop: Stop, by_instruction: bool) -> None:
    context.listed = None
    context.show(stop.output)
    if stop.is_final:
        context.shown_item = context.shown_call = None
        context.say(*stop.notices, _ENDINGS[stop.reason])
        return
    context.say(*stop.notices)
    hits = (stop.breakpoint, *stop.also_hit) if stop.breakpoint else ()
    lists = [context.on_hit.get(point.number, []) for point in hits]
    context.due = [line for lines in lists for line in lines if line != _SILENT]
    if lists and all(lines[:1] == [_SILENT] for lines in lists):
        return
    if stop.work_item and stop.work_item != context.shown_item:
        context.say(f"[Switching to work item {format_item(stop.work_item)}]")
        context.shown_item = stop.work_item
    context.say(*_cause(stop))
    if stop.frame:
        _show_place(context, stop, stop.frame)
        if by_instruction or not stop.frame.line:
            show_instruction(context, stop.frame)
    if stop.returned:
        context.say(f"Value returned is ${stop.returned.number} = {stop.returned}")
    show_displays(context)


def _cause(stop: Stop) -> list[str]:
    if stop.fault:
        message = str(stop.fault)
        return [message[:1].upper() + message[1:]]
    if stop.reason == "watchpoint" and stop.breakpoint:
        values = [f"Old value = {stop.old}", f"New value = {stop.new}"] if stop.old else [f"Value = {stop.new}"]
        return [wording.announcement(stop.breakpoint), *values]
    if stop.report:
        return [stop.report.text]
    return ["Kernel interrupted."] if stop.reason == "interrupt" else []


def _show_place(context: Context, stop: Stop, frame: Frame) -> None:
    """A step that stays within a call shows only the line."""
    call = frame.function, len(context.session.backtrace())
    if stop.reason == "breakpoint" and stop.breakpoint:
        context.say(f"{wording.title(stop.breakpoint)}, {wording.frame_line(frame)}")
    elif stop.reason != "step" or call != context.shown_call:
        context.say(wording.frame_line(frame))
    context.shown_call = call
    show_line(context, frame)


COMMANDS = (
    Command("run", _run, ("r",)),
    Command("start", _start),
    Command("continue [N]", _continue, ("c", "cont"), repeats=True),
    Command("step [N]", _step, ("s",), repeats=True),
    Command("next [N]", _next, ("n",), repeats=True),
    Command("stepi [N]", _stepi, ("si",), repeats=True),
    Command("nexti [N]", _nexti, ("ni",), repeats=True),
    Command("until [LOCATION]", _until, ("u", "advance"), "location", repeats=True),
    Command("finish", _finish, repeats=True),
    Command("kill", _kill),
)
