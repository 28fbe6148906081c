"""Commands that choose and show work items and frames."""

import re
from collections import defaultdict
from collections.abc import Sequence

from irval.debug.debuggee import describe_launch
from irval.debug.messages import format_item
from irval.debug.prompt import wording
from irval.debug.prompt.command import Command, Context, parse_number, split_word
from irval.debug.prompt.commands.listing import show_line
from irval.debug.results import DebugError, Frame, WorkItem, WorkItemState


def _workitem(context: Context, argument: str) -> None:
    """Switch to a work item by its global id, and let only that one stop.

    It can be given before `run`. `workitem all` lets every work item stop again.
    """
    debuggee = context.debuggee
    if argument == "all":
        debuggee.choose(None)
        context.say("Every work item stops at breakpoints.")
    elif argument:
        _choose(context, parse_work_item(argument))
    else:
        who = f"Only work item {format_item(debuggee.chosen)}" if debuggee.chosen else "Every work item"
        current = [f"[Current work item is {format_item(context.shown_item)}]"] if context.shown_item else []
        context.say(*current, f"{who} stops at breakpoints.")


def _choose(context: Context, item: WorkItem) -> None:
    state = context.debuggee.choose(item)
    if state is None or state.frame is None:
        too_late = " It has finished; use `run` to begin again." if state and state.state == "finished" else ""
        context.say(f"Only work item {format_item(item)} will stop.{too_late}")
        return
    context.shown_item, context.listed = item, None
    context.shown_call = state.frame.function, len(context.session.backtrace())
    masked = ", whose lane is off here; its thread is at" if state.state == "inactive" else ""
    context.say(f"[Switching to work item {format_item(item)}{masked}]", wording.frame_line(state.frame))
    show_line(context, state.frame)


def parse_work_item(text: str) -> WorkItem:
    """`1,2,3`, or `(1, 2, 3)` as messages show it. Missing coordinates are 0."""
    words = text.strip("()[] ").replace(",", " ").split()
    if not 1 <= len(words) <= 3 or not all(re.fullmatch(r"-?[0-9]{1,10}", word) for word in words):
        raise DebugError(f"`{text}` is not a work item. Give a global id, such as 1,2,3.")
    x, y, z = [*map(int, words), 0, 0][:3]
    return x, y, z


def _backtrace(context: Context, argument: str) -> None:
    """Show the current work item's calls, or the innermost N. `full` adds their variables."""
    session = context.session
    word, rest = split_word(argument)
    is_full = word in ("full", "-full")
    frames, selected = session.backtrace(), context.frame.level
    count = parse_number(rest if is_full else argument, len(frames))
    for frame in frames[:count]:
        context.say(_numbered(frame))
        if is_full:
            session.select_frame(frame.level)
            context.say(*(f"        {value.name} = {value}" for value in (*session.arguments(), *session.locals())))
            session.select_frame(selected)


def _frame(context: Context, argument: str) -> None:
    """Select a frame by its level, or show the selected one."""
    _select(context, parse_number(argument, context.frame.level))


def _up(context: Context, argument: str) -> None:
    """Select the caller's frame."""
    level, outermost = context.frame.level, len(context.session.backtrace()) - 1
    if level == outermost:
        raise DebugError("Initial frame selected; you can't go up.")
    _select(context, min(level + parse_number(argument, 1), outermost))


def _down(context: Context, argument: str) -> None:
    """Select the callee's frame."""
    level = context.frame.level
    if level == 0:
        raise DebugError("Bottom (innermost) frame selected; you can't go down.")
    _select(context, max(level - parse_number(argument, 1), 0))


def info_threads(context: Context, argument: str) -> None:
    """Where the work items of the current group are: a row for each place or, with `all`, for each work item."""
    if argument not in ("", "all"):
        raise DebugError("`info threads` takes nothing, or `all`.")
    session = context.session
    states, current = session.work_items(), session.work_item
    if not session.is_running:
        context.say("No threads: the kernel is not running.")
    elif argument:
        rows = [("*" if each.id == current else " ", format_item(each.id), *_whereabouts(each)) for each in states]
        context.say(*wording.table([(" ", "Work item", "Thread", "Lane", "State", "Frame"), *rows]))
    else:
        context.say(*wording.table([(" ", "Work items", "Count", "State", "Frame"), *_by_place(states, current)]))


def _by_place(states: Sequence[WorkItemState], current: WorkItem | None) -> list[tuple[str, ...]]:
    """The current work item has a row of its own, which comes first."""
    places: dict[tuple[str, str, str], set[WorkItem]] = defaultdict(set)
    for state in sorted(states, key=lambda state: state.id != current):
        frame = wording.frame_line(state.frame) if state.frame else ""
        places["*" if state.id == current else " ", state.state, frame].add(state.id)
    group = [state.id for state in states]
    return [(mark, wording.spans(items, group), str(len(items)), *where) for (mark, *where), items in places.items()]


def info_kernel(context: Context, _: str) -> None:
    """The kernel, its launch and its source files."""
    session = context.session
    context.say(f"Kernel {describe_launch(session)}.", f"Source files: {', '.join(session.files) or 'none'}.")


def _whereabouts(state: WorkItemState) -> tuple[str, str, str, str]:
    if state.frame is None:
        return "", "", state.state, ""
    return str(state.thread), str(state.lane), state.state, wording.frame_line(state.frame)


def _numbered(frame: Frame) -> str:
    return f"#{frame.level:<2} {wording.frame_line(frame)}"


def _select(context: Context, level: int) -> None:
    frame = context.session.select_frame(level)
    context.listed = None
    context.say(_numbered(frame))
    show_line(context, frame)


COMMANDS = (
    Command("workitem [X,Y,Z | all]", _workitem, ("wi",)),
    Command("backtrace [full] [N]", _backtrace, ("bt", "where")),
    Command("frame [LEVEL]", _frame, ("f",)),
    Command("up [N]", _up, repeats=True),
    Command("down [N]", _down, repeats=True),
)
