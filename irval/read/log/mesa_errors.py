"""The errors that Mesa's own validator wrote into a dump.

Mesa puts `error: CONDITION (FILE:LINE)` on the line below the fault, or from 26 on at the end of the fault's own line.
Those that have no place follow the dump, under `N additional errors:`.
"""

from __future__ import annotations

import re

from irval.ir.source import Problem, Source
from irval.read.log import line_patterns

VALIDATOR = "nir_validate.c"
HEADING = re.compile(r"\s*[0-9]+ additional errors:$")

_MARK = "error: "
_PLACE_END = rf"{re.escape(VALIDATOR)}(?::(?:[0-9]+|\.\.\.))?\)"  # A report may leave the line number out.
_END = re.compile(rf"{_PLACE_END}$")
_STARTS = re.compile(r"(?<!\S)error:(?: |$)")
_QUOTED_END = re.compile(_PLACE_END)
MOST_WRAPS = 8
"""Onto how many more lines a mail program may have wrapped an error."""


def ends_error(line: str) -> bool:
    return VALIDATOR in line and _END.search(line) is not None


def error_start(line: str) -> int | None:
    """Where an error starts, in a line that holds all of it: alone, or after a statement."""
    if not ends_error(line) or _MARK not in line:
        return None
    start = line.index(_MARK)
    return start if not line[:start].strip() or line_patterns.STATEMENT.match(line) else None


def quoted_error(line: str) -> tuple[int, int] | None:
    """Where an error starts and ends, in a line that may have any text around it."""
    end = _QUOTED_END.search(line) if VALIDATOR in line else None
    if end is None or _MARK not in line[: end.start()]:
        return None
    return line.rindex(_MARK, 0, end.start()), end.end()


def take_errors(source: Source) -> tuple[list[str], list[Problem]]:
    """The dump's lines with Mesa's errors blanked, and each error as a problem on the line that it is about."""
    lines, problems = list(source.lines), []
    last_statement = None
    placed = True  # Until the heading of the additional errors.
    for at, line in enumerate(lines):
        if HEADING.match(line):
            lines[at], placed = "", False
            continue
        message = _cut_error(lines, at, placed)
        if line_patterns.STATEMENT.match(lines[at]):
            last_statement = at
        if message:
            number = source.numbers[last_statement if placed and last_statement is not None else at]
            problems.append(Problem("mesa-error", message.removeprefix(_MARK), source.whole_line(number), placed))
    return lines, problems


def _cut_error(lines: list[str], at: int, placed: bool) -> str:
    """Blank the error that starts on a line, and return its text. Empty if none starts there."""
    line = lines[at]
    start = error_start(line)
    if start is not None:
        lines[at] = line[:start].rstrip()
        return line[start:]
    mark = _STARTS.search(line)
    statement = line[: mark.start()].rstrip() if mark else ""
    if mark is None or (statement and not line_patterns.STATEMENT.match(statement)):
        return ""
    stop = _wrapped_end(lines, at)
    if stop is None:
        if placed:
            return ""
        stop = at + 1
    message = " ".join(piece.strip() for piece in [line[mark.start() :], *lines[at + 1 : stop]])
    lines[at:stop] = [statement] + [""] * (stop - at - 1)
    return message


def _wrapped_end(lines: list[str], first: int) -> int | None:
    """The position after the last line of a wrapped error; None if the line at `first` starts none."""
    for at, line in enumerate(lines[first + 1 : first + 1 + MOST_WRAPS], first + 1):
        if _STARTS.search(line) or line_patterns.STATEMENT.match(line):
            break
        if ends_error(line):
            return at + 1
    return None
