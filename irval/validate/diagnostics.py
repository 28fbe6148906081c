"""What validation says about a shader, as plain data that can be pickled, compared and stored."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from irval.ir.source import Source, Span

Severity = Literal["error", "warning"]
Status = Literal["valid", "invalid", "truncated", "unreadable"]

# Rules that say the text could not be read in full, rather than that the shader is wrong.
READING_RULES: dict[str, Status] = {
    "syntax": "unreadable",
    "too-old": "unreadable",
    "limit": "unreadable",
    "truncated": "truncated",
}
_WORST_FIRST: tuple[Status, ...] = ("invalid", "unreadable", "truncated")
_CITED_LINE = re.compile(r"(?<=\bline )\d{1,12}(?=\))")  # The number in `%7 (line 30)`.


class Cause(NamedTuple):
    """What several failures of one shader have in common. The annotated dump shows only the first few."""

    number: int
    most_shown: int
    subject: str
    """The value or variable that they all use, if that is the cause."""


class Diagnostic(NamedTuple):
    """One error or warning, and its place in the user's file."""

    severity: Severity
    rule: str
    message: str
    line: int = 0
    """In the user's file; 0 only for a shader that was never parsed."""
    span: Span | None = None
    placed: bool = True
    """False if it belongs under no line of the dump, as Mesa's "additional errors" do."""
    cause: Cause | None = None

    def moved(self, origin: Source, repeat: Source) -> Diagnostic:
        """This diagnostic of the dump `origin`, moved to `repeat`, which has the same lines somewhere else."""

        def move(line: int) -> int:
            position = origin.position(line)
            return line + repeat.numbers[position] - origin.numbers[position]

        line, span = move(self.line), self.span
        if span is not None:
            shift = repeat.margin(line) - origin.margin(self.line)
            span = Span(line, span.column + shift, span.end_column + shift)
        message = _CITED_LINE.sub(lambda number: str(move(int(number[0]))), self.message)
        return self._replace(line=line, span=span, message=message)


def status_of(diagnostics: Iterable[Diagnostic]) -> Status:
    """A real fault makes a shader invalid, even if part of it could not be read."""
    rules = {each.rule for each in diagnostics if each.severity == "error" or each.rule in READING_RULES}
    found = {READING_RULES.get(rule, "invalid") for rule in rules}
    return next((status for status in _WORST_FIRST if status in found), "valid")
