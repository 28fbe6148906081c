"""One dump, as the scanner gathers it from the rows of a log."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from irval.ir.source import Problem, ProblemKind, Source, Span
from irval.read.log import intent, line_patterns, mesa_errors, outer_lines
from irval.read.log.labels import LOOK_BACK, find_label
from irval.read.log.line_patterns import Row
from irval.read.log.prefix import Prefix

_CODE = (
    line_patterns.RESULT,
    line_patterns.EFFECT,
    line_patterns.OPENS,
    line_patterns.BLOCK,
    line_patterns.JUMP,
    line_patterns.EDGES,
)
_INDENTED_WORD = re.compile(r"\s++\w++;?")
_NOT_BLANK_OR_COMMENT = re.compile(r"\s*+(?!//)\S")


def bare_lines(prefix: Prefix, rows: Iterable[Row]) -> list[str]:
    """The text of each row, without the prefix and the indentation."""
    if not prefix:
        return [text.lstrip() for _, text in rows]
    return [text[prefix.end(text) or 0 :].strip() for _, text in rows]


@lru_cache(maxsize=256)  # A log repeats the names of its passes.
def _is_code(line: str) -> bool:
    """Whether a line belongs inside an `impl`, if only as a mistyped jump."""
    if any(pattern.match(line) for pattern in _CODE):
        return True
    return _INDENTED_WORD.fullmatch(line) is not None and intent.starts_like_keyword(line)


class Dump:
    """The lines gathered so far. `before` are the rows above the dump, which may hold its label."""

    def __init__(self, prefix: Prefix, before: Sequence[Row], has_header: bool = False) -> None:
        self.prefix, self.has_header = prefix, has_header
        self.above = bare_lines(prefix, before[-LOOK_BACK:])
        self.label, self.mesa_failed = find_label(self.above)
        self.lines: list[str] = []
        self.numbers: list[int] = []
        self.margins: dict[int, int] = {}
        self.implemented: set[str] = set()
        """The names of its `impl`s."""
        self.missing = ""
        """What the dump lacks at its end, if it is cut short."""
        self.excerpt = False
        self.flaw: tuple[ProblemKind, str] | None = None
        """Why the lines do not make up a shader at all, if they do not."""

    def add(self, number: int, text: str, margin: int) -> None:
        self.lines.append(text[margin:])
        self.numbers.append(number)
        if margin:
            self.margins[number] = margin

    def unprefixed(self, rows: Iterable[Row]) -> Iterator[tuple[int, str, int]]:
        """The number, text and prefix length of each row that has the dump's prefix."""
        return ((number, text, end) for number, text in rows if (end := self.prefix.end(text)) is not None)

    def owns_impl(self, gap: Sequence[Row], impl_line: str, name: str) -> bool:
        """Whether an `impl` that follows a gap is one more function of this dump."""
        end = self.prefix.end(impl_line)
        if end is None or not line_patterns.IMPL.match(impl_line[end:].lstrip()):
            return False
        between = [text[end:].strip() for _, text, end in self.unprefixed(gap)]
        if any(line.startswith("decl_var") for line in between):
            return False
        if any(map(line_patterns.FUNCTION.match, between)):
            return self.has_header or name not in self.implemented  # GLSL's overloads share a name.
        return name not in self.implemented and all(not line or line.startswith("//") for line in between)

    def continues_last_impl(self, gap: Sequence[Row], text: str) -> bool:
        """Whether a line is more code of the last `impl`, although a brace has closed that."""
        end = self.prefix.end(text)
        if end is None or not _is_code(text[end:]):
            return False
        if self.lines[-2].endswith(":"):
            # The brace followed the end block's label. Only a result or an edge list directly below it is still NIR.
            return not gap and any(pattern.match(text, end) for pattern in (line_patterns.RESULT, line_patterns.EDGES))
        return not any(_NOT_BLANK_OR_COMMENT.match(line, start) for _, line, start in self.unprefixed(gap))

    def take_lines(self, rows: Iterable[Row]) -> None:
        """Take rows that lie inside the dump, with its prefix or not. The reader tells which are another program's."""
        if self.prefix:
            for number, text in rows:
                self.add(number, text, self.prefix.end(text) or 0)
        else:
            for number, text in rows:
                self.numbers.append(number)
                self.lines.append(text)

    def take_last_lines(self, rows: Sequence[Row]) -> None:
        """Take what belongs to the dump from the rows after its last `impl`, or after a header that has none."""
        lines, count = bare_lines(self.prefix, rows), len(self.lines)
        kept = outer_lines.trailing(lines) if self.implemented else range(outer_lines.header_end(lines))
        self.take_lines(rows[at] for at in kept)
        if len(self.lines) > count:
            self.drop_tail(_NOT_BLANK_OR_COMMENT.match)
            if line_patterns.FUNCTION.match(self.lines[-1]) and "(entrypoint)" in self.lines[-1]:
                self.missing = "the entry point is declared, but its `impl` is missing"

    def drop_tail(self, keep: Callable[[str], object]) -> list[Row]:
        """Remove and return the lines after the last one that `keep` accepts or that is an error of Mesa's."""
        count = len(self.lines)
        while count > 1 and not (keep(self.lines[count - 1]) or mesa_errors.ends_error(self.lines[count - 1])):
            count -= 1
        dropped = list(zip(self.numbers[count:], self.lines[count:], strict=True))
        del self.lines[count:], self.numbers[count:]
        return dropped

    def holds_nir(self) -> bool:
        """Whether this is NIR rather than Rust, which has `impl` blocks too."""
        if self.has_header or self.excerpt:
            return True
        inner = [
            line for line in self.lines if line.strip() not in ("", "}") and not line_patterns.IMPL.match(line.lstrip())
        ]
        return any(map(line_patterns.is_nir, inner)) or all(map(line_patterns.COMMENT.match, inner))

    def source(self, path: str) -> Source:
        margins = [self.margins.get(number, 0) for number in self.numbers] if self.margins else None
        source = Source(path, self.lines, self.numbers, margins, self.label, self.mesa_failed, above=self.above)
        source.excerpt, source.prefixed = self.excerpt, bool(self.prefix)
        if self.flaw:
            source.problems.append(Problem(*self.flaw, source.whole_line(source.line)))
            source.coherent = False
        elif self.missing:
            last = source.whole_line(self.numbers[-1])
            span = Span(last.line, last.end_column, last.end_column + 1)
            source.problems.append(Problem("truncated", f"the dump is cut short: {self.missing}", span))
        return source
