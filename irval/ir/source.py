"""The text that a shader was parsed from, and what went wrong in reading it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

from attrs import Factory, define, evolve

ProblemKind = Literal["syntax", "mesa-error", "truncated", "too-old", "limit", "foreign-line"]


class Span(NamedTuple):
    """A place in the user's file. All are 1-based, and `end_column` is just past the last character."""

    line: int
    column: int
    end_column: int


class Problem(NamedTuple):
    """Something the parser met. `foreign-line` is a skipped line, and `mesa-error` is Mesa's own annotation."""

    kind: ProblemKind
    message: str
    span: Span
    placed: bool = True
    """False for what Mesa lists under "additional errors", whose span is that list's line."""


@define(eq=False, repr=False)
class Source:
    """One dump: its lines, without any log prefix or colour, and where each stands in the user's file."""

    path: str
    lines: list[str]
    numbers: Sequence[int]
    """The line number of each of `lines`, rising. The lines that a diff removes leave gaps."""
    margins: Sequence[int] | None = None
    """How many characters of prefix each line lost; None if none did."""
    label: str | None = None
    """The pass or the heading that the log names just before the dump."""
    mesa_failed: bool = False
    """Whether Mesa's "validation failed" banner introduces it."""
    problems: list[Problem] = Factory(list)
    header_lines: dict[str, int] = Factory(dict)
    """The line of each key of `Shader.info`."""
    coherent: bool = True
    """False if the lines make up no shader, as those of two threads do. `problems` says why; none is parsed."""
    excerpt: bool = False
    """Whether the lines are some of a function with no `impl`, or just an error of Mesa's."""
    prefixed: bool = False
    """Whether a log gave the dump's lines a prefix. One that has no margin is then probably another program's."""
    above: Sequence[str] = ()
    """The log's last lines between the dump before and this one, without any prefix."""

    @property
    def line(self) -> int:
        """Where the dump starts."""
        return self.numbers[0]

    def copy(self) -> Source:
        """A copy to parse, since parsing sets `problems` and `header_lines`. It shares the lines."""
        return evolve(self, problems=list(self.problems), header_lines={})

    def own_lines(self) -> dict[int, str]:
        """The shader's lines by their numbers, without those that another program wrote among them."""
        foreign = {problem.span.line for problem in self.problems if problem.kind == "foreign-line"}
        return {number: text for number, text in zip(self.numbers, self.lines, strict=True) if number not in foreign}

    def position(self, line: int) -> int:
        """Where in `lines` a line of the file is; for one that is not there, the next that is, or the last."""
        return min(bisect_left(self.numbers, line), len(self.lines) - 1)

    def margin(self, line: int) -> int:
        """A column in the file, less this, is a column in `lines`."""
        return 0 if self.margins is None else self.margins[self.position(line)]

    def whole_line(self, line: int) -> Span:
        """The span of a line's text, without its indentation."""
        text, start = self.lines[self.position(line)], self.margin(line) + 1
        return Span(line, start + len(text) - len(text.lstrip()), start + len(text))

    def __repr__(self) -> str:
        return f"<source {self.path}:{self.line}>"
