"""The annotated dump: a shader's lines, with each diagnostic as a comment beneath its own, so that it still parses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from irval.errors import require_type
from irval.ir.source import Source
from irval.text import plural, printable, printable_line
from irval.validate.diagnostics import Cause, Diagnostic, status_of

_STYLES: dict[str, dict[str, Any]] = {
    "error": {"fg": "red", "bold": True},
    "warning": {"fg": "magenta", "bold": True},
    "title": {"bold": True},
    "gap": {"dim": True},
}
_VERDICTS = {
    "valid": "NIR is valid",
    "invalid": "NIR validation failed",
    "truncated": "NIR is cut short",
    "unreadable": "NIR is unreadable",
}
_FARTHEST_CARET = 400  # Past this column, carets would only push the message off the screen.
_TAB_WIDTH = 8
_COMMENT = "//"


class Note(NamedTuple):
    """A diagnostic, and where in a listing it is shown."""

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
        require_type("label", label, str | None, "a str")
        require_type("context", context, int | None, "a number of lines")
        require_type("title", title, str | None, "a str")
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
    """A dump's own lines, with each diagnostic as a comment beneath the line that it is about.

    A verdict with the counts comes first. Diagnostics that belong to no line come last, and then the counts again.

    `label` names the pass that made the shader, `context` keeps only so many lines around each diagnostic, and `title`
    replaces the verdict.
    """
    require_type("source", source, Source, "a Source")
    require_type("diagnostics", diagnostics, Iterable, "a list")
    diagnostics = list(diagnostics)
    for diagnostic in diagnostics:
        require_type("diagnostics", diagnostic, Diagnostic, "a list of Diagnostic")
    return source_listing(source, diagnostics).render(label, color, context, title)


def source_listing(source: Source, diagnostics: Iterable[Diagnostic]) -> Listing:
    return Listing(source.path, source.label, source.lines, [_place(source, diagnostic) for diagnostic in diagnostics])


def _place(source: Source, diagnostic: Diagnostic) -> Note:
    if not (diagnostic.placed and diagnostic.line and source.lines):
        return Note(diagnostic, None)
    position, span = source.position(diagnostic.line), diagnostic.span
    if source.numbers[position] > diagnostic.line:  # A line that was skipped: go under the one before it.
        return Note(diagnostic, max(position - 1, 0))
    if source.numbers[position] < diagnostic.line or span is None or diagnostic.rule == "mesa-error":
        return Note(diagnostic, position)
    margin = source.margin(diagnostic.line) + 1
    return Note(diagnostic, position, (max(span.column - margin, 0), max(span.end_column - margin, 0)))


def _screen_width(text: str) -> int:
    return len(printable(text).expandtabs(_TAB_WIDTH))


def _verdict(diagnostics: Sequence[Diagnostic]) -> str:
    status = status_of(diagnostics)
    if status == "truncated" and all(each.severity == "warning" for each in diagnostics):
        return "NIR excerpt shows no fault"
    return _VERDICTS[status]


def _counts(notes: Sequence[Note], adjective: str = "") -> str:
    """Such as `2 errors, 1 warning`."""
    counts = Counter(note.diagnostic.severity for note in notes)
    return ", ".join(plural(count, adjective + noun) for noun, count in sorted(counts.items())) or "0 errors"


def _folded(notes: Sequence[Note]) -> list[Note]:
    """Of the notes with one cause, those on its first few lines. The last of them counts the lines left out."""
    kept: list[Note] = []
    lines: dict[Cause, dict[object, int]] = {}  # For each cause, its lines and their order.
    last_kept: dict[Cause, int] = {}
    for note in notes:
        if cause := note.diagnostic.cause:
            order = lines.setdefault(cause, {})
            if order.setdefault(note if note.position is None else note.position, len(order)) >= cause.most_shown:
                continue
            last_kept[cause] = len(kept)
        kept.append(note)
    for cause, at in last_kept.items():
        if (count := len(lines[cause]) - cause.most_shown) > 0:
            left_out = f"{plural(count, 'more use')} of {cause.subject}" if cause.subject else f"{count} more like it"
            last = kept[at].diagnostic
            kept[at] = kept[at]._replace(diagnostic=last._replace(message=f"{last.message}; not shown: {left_out}"))
    return kept


class _Renderer:
    def __init__(self, listing: Listing, color: bool) -> None:
        self.listing, self.color = listing, color
        self.path = printable_line(listing.path)
        self.notes: dict[int, list[Note]] = {}
        for note in _folded(listing.notes):
            if note.position is not None:
                self.notes.setdefault(note.position, []).append(note)

    def paint(self, text: str, style: str) -> str:
        if not self.color:
            return text
        import click  # A program that only validates never loads it.

        return click.style(text, **_STYLES[style])

    def lines(self, label: str | None, context: int | None, title: str | None) -> Iterator[str]:
        notes = self.listing.notes
        where = f"{self.path}: " if self.path else ""
        verdict = title or _verdict([note.diagnostic for note in notes])
        after = f" after {label.removeprefix('after ')}" if label else ""
        yield self.paint(f"{where}{printable_line(verdict + after)}: {_counts(notes)}", "title")
        yield from self.body(context)
        if unplaced := [note for note in notes if note.position is None]:
            yield self.paint(f"{_counts(unplaced, 'additional ')}:", "title")
            yield from (f"{_COMMENT} {self.describe(note.diagnostic)}" for note in _folded(unplaced))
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
        """The ranges of lines to show, in order. They may overlap."""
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
            return f"{indent}{_COMMENT} {text}"
        start, end = (_screen_width(head[:column]) for column in note.columns)
        latest_comment_start = start - len(_COMMENT) - 1
        if _screen_width(indent) > latest_comment_start:  # The slashes need room of their own, ahead of the carets.
            indent = " " * max(latest_comment_start, 0)
        after_slashes = _screen_width(indent) + len(_COMMENT)
        start = max(start, after_slashes)
        carets = self.paint("^" * max(end - start, 1), note.diagnostic.severity)
        return f"{indent}{_COMMENT}{' ' * (start - after_slashes)}{carets} {text}"

    def describe(self, diagnostic: Diagnostic) -> str:
        name = self.paint(f"{diagnostic.severity}[{printable_line(diagnostic.rule)}]", diagnostic.severity)
        place = f" {self.path}:{diagnostic.line}" if diagnostic.line else ""
        return f"{name}{place}: {printable_line(diagnostic.message)}"
