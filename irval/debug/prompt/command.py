"""What a command is, what it works on, and how a typed word finds one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from attrs import define, field, frozen

from irval.debug.debuggee import Debuggee
from irval.debug.messages import suggestion
from irval.debug.results import DebugError, Frame, WorkItem
from irval.debug.session import Session
from irval.errors import bug_report
from irval.text import printable

# What to use for those of GDB's commands that do not exist here.
_INSTEAD = {
    "thread": " Switch with `workitem X,Y,Z`; `info threads` lists them.",
    "detach": " `quit` lets an attached command run on.",
}


@define
class Recording:
    """The lines typed so far after `commands`. `depth` counts the lists within it that have yet to end."""

    numbers: list[int] = field(factory=list)
    lines: list[str] = field(factory=list)
    depth: int = 0


@define
class Context:
    """What the prompt remembers from one command to the next."""

    debuggee: Debuggee
    _write: Callable[[str], object]
    again: str = ""
    """The line that a bare Enter stands for."""
    is_interrupted: bool = False
    is_finished: bool = False
    has_met_bug: bool = False
    shown_item: WorkItem | None = None
    shown_call: tuple[str, int] | None = None
    """The function and the depth of the stack that the user was last shown."""
    listed: tuple[str, int, int] | None = None
    """The file, first line and last line of the latest listing."""
    examined: tuple[int, str, int] | None = None
    """The next address for `x`, and its latest format and unit size."""
    displays: dict[int, str] = field(factory=dict)
    is_at_terminal: bool = False
    on_hit: dict[int, list[str]] = field(factory=dict)
    """The commands of each breakpoint, by its number."""
    recording: Recording | None = None
    due: list[str] = field(factory=list)
    """What the breakpoints of the latest stop have yet to run."""
    scripts: list[Iterator[str]] = field(factory=list)
    """The rest of each file that is being run, the innermost last."""
    _is_mid_line: bool = False

    @property
    def session(self) -> Session:
        return self.debuggee.session

    @property
    def frame(self) -> Frame:
        """The selected frame. Where there is none, asking for the backtrace raises a DebugError that says why."""
        return self.session.frame or self.session.backtrace()[0]

    def report_bug(self, error: Exception) -> None:
        self.has_met_bug = True
        self.say(bug_report(error))

    def say(self, *lines: str) -> None:
        """Whole lines, which start on a line of their own."""
        if lines:
            self.show("\n".join(["", *lines, ""] if self._is_mid_line else [*lines, ""]))

    def end_line(self) -> None:
        if self._is_mid_line:
            self.show("\n")

    def show(self, text: str) -> None:
        """The only way to the terminal, so that no source text, name or output can drive it."""
        if text:
            self._write(printable(text))
            self._is_mid_line = not text.endswith("\n")


@frozen
class Command:
    """`usage` starts with the name. The docstring of `run` is the help, and its first line is the summary."""

    usage: str
    run: Callable[[Context, str], None]
    aliases: tuple[str, ...] = ()
    completes: Literal["location", "expression", "command", "topic"] | None = None
    repeats: bool = False

    @property
    def name(self) -> str:
        return re.split(r"\W", self.usage)[0]

    @property
    def takes_arguments(self) -> bool:
        return self.usage != self.name


def find(word: str, commands: Sequence[Command], kind: str = "command") -> Command:
    """By its name, an alias, or any start of the name that is its alone."""
    exact = [command for command in commands if word in (command.name, *command.aliases)]
    found = exact or [command for command in commands if word and command.name.startswith(word)]
    found.sort(key=lambda command: command.name)
    if not all(command.name.startswith(found[0].name) for command in found):  # `pr` is `print`, despite `printf`.
        raise DebugError(f'Ambiguous {kind} "{word}": {", ".join(command.name for command in found)}.')
    if not found:
        hint = _INSTEAD.get(word) or suggestion(word, (command.name for command in commands)) or ' Try "help".'
        raise DebugError(f'Undefined {kind}: "{word}".{hint}')
    return found[0]


def split_word(line: str) -> tuple[str, str]:
    """`p/x y` is `p` and `/x y`."""
    line = line.strip()
    word = re.match(r"[\w-]+|\S*", line)
    assert word is not None
    return word[0], line[word.end() :].strip()


def split_format(argument: str) -> tuple[str | None, str]:
    """`/x y` is `x` and `y`."""
    found = re.match(r"/(\w*)\s*", argument)
    return (found[1], argument[found.end() :]) if found else (None, argument)


def parse_number(text: str, default: int | None = None) -> int:
    if not text and default is not None:
        return default
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise DebugError(f"`{text}` is not a number." if text else "A number is needed.")
    return int(text)


def parse_numbers(text: str, known: Iterable[int], noun: str) -> list[int]:
    """Those of `known` that a list such as `1 3-5` names; all of them for an empty list."""
    known, chosen = list(known), []
    for word in text.replace(",", " ").split():
        first, dash, last = word.partition("-")
        span = range(parse_number(first), parse_number(last if dash else first) + 1)
        found = [number for number in known if number in span]
        if not found:
            raise DebugError(f"No {noun} number {word}. The {noun}s are: {', '.join(map(str, known)) or 'none'}.")
        chosen += found
    return list(dict.fromkeys(chosen)) if text else known
