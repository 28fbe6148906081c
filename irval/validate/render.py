"""The annotated dump: a shader's lines, with each diagnostic as a comment beneath its own, so that it still parses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from irval.ir.source import Source
from irval.text import plural, printable
from irval.validate.diagnostics import Diagnostic, status_of

_STYLES = {"error": "1;31", "warning": "1;35", "title": "1", "gap": "2"}
_VERDICTS = {
    "valid": "NIR is valid",
    "invalid": "NIR validation failed",
    "truncated": "NIR is cut short",
    "unreadable": "NIR is unreadable",
}
_FARTHEST_CARET = 400  # Past this column, carets would only push the message off the screen.
_TAB = 8


class Note(NamedTuple):
    diagnostic: Diagnostic
    position: int | None
    """Which of the listing's lines it goes under, if any."""
    columns: tuple[int, int] | None = None
    """The characters of that line to underline."""


class Listing(NamedTuple):
    """Lines to show, which are the user's or the printer's, and the notes on them."""

    path: str
    label: str | None
    lines: Sequence[str]
    notes: Sequence[Note]

    def render(self, label: str | None, color: bool, context: int | None, title: str | None) -> str:
        return "".join(f"{line}\n" for line in _Renderer(self, color).lines(label or self.label, context, title))


def annotate(
    source: Source,
    diagnostics: Iterable[Diagnostic],
    *,
    label: str | None = None,
    color: bool = False,
    context: int | None = None,
    title: str | None = None,
) -> str:
    """The count, the user's lines with each diagnostic under its own, those that have no place, and the count again.

    `label` names the pass that made the shader, `context` keeps only so many lines around each diagnostic, and `title`
    replaces the verdict.
    """
    return source_listing(source, diagnostics).render(label, color, context, title)


def source_listing(source: Source, diagnostics: Iterable[Diagnostic]) -> Listing:
    return Listing(source.path, source.label, source.lines, [_place(source, one) for one in diagnostics])


def _place(source: Source, diagnostic: Diagnostic) -> Note:
    if not (diagnostic.placed and diagnostic.line and source.lines):
        return Note(diagnostic, None)
    position, span = source.position(diagnostic.line), diagnostic.span
    if source.numbers[position] != diagnostic.line:  # A line that was skipped: go under the one before it.
        return Note(diagnostic, max(position - (source.numbers[position] > diagnostic.line), 0))
    if span is None or diagnostic.rule == "mesa-error":
        return Note(diagnostic, position)
    margin = source.margin(diagnostic.line) + 1
    return Note(diagnostic, position, (max(span.column - margin, 0), max(span.end_column - margin, 0)))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _counts(notes: Sequence[Note], adjective: str = "") -> str:
    errors = sum(note.diagnostic.severity == "error" for note in notes)
    counts = {"error": errors, "warning": len(notes) - errors}
    return ", ".join(plural(count, adjective + noun) for noun, count in counts.items() if count) or "0 errors"


class _Renderer:
    def __init__(self, listing: Listing, color: bool) -> None:
        self.listing, self.color = listing, color
        self.path = _one_line(listing.path)
        self.notes: dict[int, list[Note]] = {}
        for note in listing.notes:
            if note.position is not None:
                self.notes.setdefault(note.position, []).append(note)

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.color else text

    def lines(self, label: str | None, context: int | None, title: str | None) -> Iterator[str]:
        notes = self.listing.notes
        where = f"{self.path}: " if self.path else ""
        verdict = title or _VERDICTS[status_of(note.diagnostic for note in notes)]
        after = f" after {label.removeprefix('after ')}" if label else ""
        yield self.paint(f"{where}{_one_line(verdict + after)}: {_counts(notes)}", "title")
        yield from self.body(context)
        if unplaced := [note for note in notes if note.position is None]:
            yield self.paint(f"{_counts(unplaced, 'additional ')}:", "title")
            yield from (f"// {self.describe(note.diagnostic)}" for note in unplaced)
        yield self.paint(where + _counts(notes), "title")

    def body(self, context: int | None) -> Iterator[str]:
        lines = self.listing.lines
        shown = 0
        for start, stop in self.windows(context):
            if start > shown:
                yield self.paint("...", "gap")
            for position in range(max(start, shown), stop):
                yield printable(lines[position])
                for note in self.notes.get(position, ()):
                    yield self.comment(lines[position], note)
            shown = stop
        if 0 < shown < len(lines):
            yield self.paint("...", "gap")

    def windows(self, context: int | None) -> list[tuple[int, int]]:
        count = len(self.listing.lines)
        if context is None:
            return [(0, count)]
        reach = max(context, 0)
        return [(max(position - reach, 0), min(position + reach + 1, count)) for position in sorted(self.notes)]

    def comment(self, line: str, note: Note) -> str:
        head = line[:_FARTHEST_CARET]
        indent = head[: len(head) - len(head.lstrip(" \t"))]
        text = self.describe(note.diagnostic)
        if note.columns is None or note.columns[0] > _FARTHEST_CARET:
            return f"{indent}// {text}"
        start, end, margin = (len(printable(head[:column]).expandtabs(_TAB)) for column in (*note.columns, len(indent)))
        if start < margin + 3:  # The slashes need room of their own, ahead of the carets.
            margin = max(start - 3, 0)
            indent = " " * margin
        first = max(start, margin + 2)
        carets = self.paint("^" * max(end - first, 1), note.diagnostic.severity)
        return f"{indent}//{' ' * (first - margin - 2)}{carets} {text}"

    def describe(self, diagnostic: Diagnostic) -> str:
        name = self.paint(f"{diagnostic.severity}[{_one_line(diagnostic.rule)}]", diagnostic.severity)
        place = f" {self.path}:{diagnostic.line}" if diagnostic.line else ""
        return f"{name}{place}: {_one_line(diagnostic.message)}"
