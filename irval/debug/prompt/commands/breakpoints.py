"""Commands on breakpoints and watchpoints."""

import re

from attrs import evolve

from irval.debug.prompt import wording
from irval.debug.prompt.command import Command, Context, parse_number, parse_numbers, split_word
from irval.debug.results import Breakpoint, DebugError, WatchedAccess
from irval.debug.symbols.locations import names_file
from irval.text import plural, shown_path

_IF = re.compile(r"(?<!\S)if(?![^\s(])")  # As a word of its own, or before a parenthesis.
_WATCH_TYPES = {"write": "watchpoint", "read": "read watchpoint", "access": "acc watchpoint"}


def _break(context: Context, argument: str) -> None:
    """Stop at a line, a function or an address.

    LOCATION is 18, kernel.cl:18, +2, minmax or *0x120; without one, it is where the selected frame is.
    Each work item that gets there is a stop of its own, unless `workitem` has chosen one.
    """
    _add(context, _request(argument))


def _tbreak(context: Context, argument: str) -> None:
    """Set a breakpoint that is deleted when it is hit."""
    _add(context, evolve(_request(argument), temporary=True))


def _watch(context: Context, argument: str) -> None:
    """Stop when a value in memory changes, whichever work item changes it.

    The launch's buffers can be watched before `run`: watch lowest[0]
    """
    _add_watch(context, argument, "write")


def _rwatch(context: Context, argument: str) -> None:
    """Stop when a value in memory is read, once for each work item that reads it."""
    _add_watch(context, argument, "read")


def _awatch(context: Context, argument: str) -> None:
    """Stop when a value in memory is read or written."""
    _add_watch(context, argument, "access")


def _dprintf(context: Context, argument: str) -> None:
    r"""Print each time that a work item gets to a location, and do not stop.

    `condition` and `workitem` narrow it down: dprintf 18,"%d has %f\n", get_global_id(0), lo
    """
    parts = re.fullmatch(r'(?P<location>[^",]*?)\s*,?\s*(?P<message>".*)', argument)
    if not parts:
        raise DebugError('Format string required, as in `dprintf 18,"%d\\n", i`.')
    _add(context, Breakpoint(0, "breakpoint", parts["location"], message=parts["message"]))


def _add_watch(context: Context, argument: str, access: WatchedAccess) -> None:
    request = evolve(_request(re.sub(r"^-l(ocation)?\s", "", argument)), kind="watchpoint", access=access)
    if not request.location:
        raise DebugError("Give an expression to watch, such as `watch result[0]`.")
    _add(context, request)


def _delete(context: Context, argument: str) -> None:
    """Delete some breakpoints and watchpoints, or all."""
    for number in _numbers(context, argument):
        context.debuggee.delete(number)


def _clear(context: Context, argument: str) -> None:
    """Delete the breakpoints at a line, by default the selected frame's, or those that were set at a function."""
    location = argument or f"{context.frame.file}:{context.frame.line}"
    points = [point for point in context.debuggee.breakpoints if _is_at(point, location)]
    if not points:
        raise DebugError(f"No breakpoint at {argument or 'this line'}.")
    for point in points:
        context.debuggee.delete(point.number)
        context.say(f"Deleted breakpoint {point.number}")


def _is_at(point: Breakpoint, location: str) -> bool:
    file, _, line = location.rpartition(":")
    is_on_line = line == str(point.line) and (not file or names_file(file, point.file))
    return point.kind == "breakpoint" and (point.location == location or is_on_line)


def _enable(context: Context, argument: str) -> None:
    """Let breakpoints stop the kernel again."""
    for number in _numbers(context, argument):
        context.debuggee.change(number, enabled=True)


def _disable(context: Context, argument: str) -> None:
    """Keep breakpoints, but do not stop at them."""
    for number in _numbers(context, argument):
        context.debuggee.change(number, enabled=False)


def _condition(context: Context, argument: str) -> None:
    """Change a breakpoint's condition, or remove it."""
    word, condition = split_word(argument)
    (number,) = _numbers(context, str(parse_number(word)))
    context.debuggee.change(number, condition=condition)
    if not condition:
        context.say(f"Breakpoint {number} now unconditional.")


def _ignore(context: Context, argument: str) -> None:
    """Pass a breakpoint's next N hits without stopping. Each work item that gets there is a hit."""
    word, rest = split_word(argument)
    (number,) = _numbers(context, str(parse_number(word)))
    count = parse_number(rest)
    context.debuggee.ignore(number, count)
    action = f"ignore next {plural(count, 'crossing')} of" if count else "stop next time at"
    context.say(f"Will {action} breakpoint {number}.")


def info_breakpoints(context: Context, argument: str) -> None:
    """The breakpoints and watchpoints, and how often each was hit."""
    numbers = _numbers(context, argument)
    points = [point for point in context.debuggee.breakpoints if point.number in numbers]
    if not points:
        context.say("No breakpoints or watchpoints.")
        return
    header, *rows = wording.table([("Num", "Type", "Disp", "Enb", "Address", "What"), *map(_row, points)])
    context.say(header)
    for point, row in zip(points, rows, strict=True):
        context.say(row)
        if point.condition:
            context.say(f"\tstop only if {point.condition}")
        if point.hits:
            context.say(f"\t{point.kind} already hit {plural(point.hits, 'time')}")
        if point.ignore_count:
            context.say(f"\tignore next {plural(point.ignore_count, 'hit')}")
        printed = [] if point.message is None else [f"printf {point.message}"]
        context.say(*(f"        {line}" for line in (*printed, *context.on_hit.get(point.number, ()))))


def _row(point: Breakpoint) -> tuple[str, ...]:
    address = ",".join(f"{address:#06x}" for address in point.addresses)
    if not address and point.kind == "breakpoint":
        address = "<PENDING>"
    what = f"in {point.function} at {shown_path(point.file)}:{point.line}" if point.line else point.location
    disposition = "del" if point.temporary else "keep"
    type = _WATCH_TYPES[point.access] if point.kind == "watchpoint" else "dprintf" if point.message else "breakpoint"
    return str(point.number), type, disposition, "y" if point.enabled else "n", address, what


def _request(argument: str) -> Breakpoint:
    location, *condition = (part.strip() for part in _IF.split(argument, maxsplit=1))
    if condition == [""]:
        raise DebugError("`if` needs a condition, such as `if lid == 3`.")
    return Breakpoint(0, "breakpoint", location, condition=condition[0] if condition else None)


def _add(context: Context, request: Breakpoint) -> None:
    if request.kind == "breakpoint" and re.fullmatch(r"[-+][0-9]{1,9}", request.location):
        frame = context.frame
        request = evolve(request, location=f"{frame.file}:{max(frame.line + int(request.location), 0)}")
    point = context.debuggee.add(request)
    if point.notice:
        context.say(point.notice)
    context.say(wording.announcement(point))


def _numbers(context: Context, argument: str) -> list[int]:
    return parse_numbers(argument, (point.number for point in context.debuggee.breakpoints), "breakpoint")


COMMANDS = (
    Command("break [LOCATION] [if CONDITION]", _break, ("b",), "location"),
    Command("tbreak [LOCATION] [if CONDITION]", _tbreak, (), "location"),
    Command("watch EXPRESSION [if CONDITION]", _watch, (), "expression"),
    Command("rwatch EXPRESSION [if CONDITION]", _rwatch, (), "expression"),
    Command("awatch EXPRESSION [if CONDITION]", _awatch, (), "expression"),
    Command('dprintf LOCATION,"FORMAT", ARGUMENTS', _dprintf, (), "location"),
    Command("delete [NUMBERS]", _delete, ("d",)),
    Command("clear [LOCATION]", _clear, (), "location"),
    Command("disable [NUMBERS]", _disable, ("dis", "disa")),
    Command("enable [NUMBERS]", _enable, ("en",)),
    Command("condition NUMBER [CONDITION]", _condition, (), "expression"),
    Command("ignore NUMBER N", _ignore),
)
