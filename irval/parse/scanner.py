"""Finding the dumps in a log, one at a time.

A dump starts at `shader:`, or without a header at its declarations or its `impl`. Inside an `impl` the braces tell
where it ends. Lines outside any wait in a gap until the next landmark shows whom they belong to.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from irval.errors import InputError
from irval.ir.source import Problem, Source, Span
from irval.parse import looks
from irval.parse.limits import MAX_FOREIGN_RUN, MAX_LINE_LENGTH, MAX_PREFIX_LENGTH
from irval.parse.prefix import Prefix
from irval.text import plural

Row = tuple[int, str]

_HEADER = re.compile(r"\bshader\s*:\s*MESA_SHADER_\w+\s*(?://|$)")
_IMPL = re.compile(r"(?<![a-zA-Z_])impl\s+([^\s{]+)\s*\{\s*(?:/[/*]|$)")
_FIRST_BLOCK = re.compile(r"\b(?:con |div )?block (?:b|block_)0:")
_FUNCTION = re.compile(r"\s*decl_(?:function|overload)\s+([^\s(]+)")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\([A-Z])|\ufeff|\u200b")
_BANNER = re.compile(r"NIR validation failed (?:after (\S+)|with [0-9]+ errors|(.+))")
_ERROR_COUNT = re.compile(r"[0-9]+ errors?:")
_PASS_NAME = re.compile(r"[A-Za-z_][\w:]*\w")
_LOOK_BACK = 8
"""How many lines before a dump may hold its label."""


def scan(lines: Iterable[str], path: str) -> Iterator[Source]:
    """The dumps among the lines of a log. Memory holds one dump at a time."""
    return _Scanner(_rows(lines, path), path).dumps()


def _rows(lines: Iterable[str], path: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        text = line.rstrip()
        if len(line) > MAX_LINE_LENGTH and len(line.rstrip("\r\n")) > MAX_LINE_LENGTH:
            raise InputError(
                f"{path}:{number}: the line is longer than irval's limit of {MAX_LINE_LENGTH:,} characters"
            )
        if "\x1b" in text or not text.isascii():
            text = _ESCAPES.sub("", text).replace("\xa0", " ").rstrip()
        yield number, text


class _Header(NamedTuple):
    """A `shader:` line, and the lines before it."""

    row: Row
    column: int
    before: list[Row]


class _Dump:
    """A dump as it grows."""

    def __init__(self, prefix: Prefix, has_header: bool) -> None:
        self.prefix, self.has_header = prefix, has_header
        self.lines: list[str] = []
        self.numbers: list[int] = []
        self.margins: dict[int, int] = {}
        self.implemented: set[str] = set()
        self.before: list[str] = []
        self.missing = ""
        """What the dump lacks, if it is cut short."""

    def add(self, number: int, text: str, margin: int) -> None:
        self.lines.append(text[margin:])
        self.numbers.append(number)
        if margin:
            self.margins[number] = margin

    def unprefixed(self, rows: Iterable[Row]) -> Iterator[tuple[int, str, int]]:
        """Those rows that have the dump's prefix, each with its length."""
        return ((number, text, end) for number, text in rows if (end := self.prefix.end(text)) is not None)

    def take_outer_lines(self, rows: list[Row]) -> None:
        """Take what belongs to the dump from lines outside any `impl`: fields, declarations and Mesa's errors."""
        in_header, in_errors = not self.implemented, False
        for number, text, end in self.unprefixed(rows):
            line = text[end:].strip()
            in_errors = (in_errors and line.startswith("error: ")) or bool(looks.ADDITIONAL_ERRORS.match(line))
            if looks.DECLARATION.match(line):
                wanted, in_header = not self.implemented or bool(_FUNCTION.match(line)), False
            elif looks.mesa_error_start(line) == 0 or looks.ELISION.match(line):
                wanted = in_errors or (bool(self.lines) and not self.implemented)
            elif field := looks.HEADER_FIELD.fullmatch(line):
                wanted = in_header and (self.has_header or "_" in field[1])
            else:
                wanted = in_errors or (bool(self.lines) and (not line or line.startswith("//")))
            if wanted:
                self.add(number, text, end)

    def drop_tail(self, keep: re.Pattern[str]) -> list[Row]:
        """Remove the lines after the last that matches, and return them."""
        count = len(self.lines)
        while count > 1 and not (
            keep.match(self.lines[count - 1]) or looks.mesa_error_start(self.lines[count - 1]) >= 0
        ):
            count -= 1
        dropped = list(zip(self.numbers[count:], self.lines[count:], strict=True))
        del self.lines[count:], self.numbers[count:]
        return dropped

    def source(self, path: str) -> Source:
        margins = [self.margins.get(number, 0) for number in self.numbers] if self.margins else None
        source = Source(path, self.lines, self.numbers, margins, *_label(self.before))
        if self.missing:
            last = source.whole_line(self.numbers[-1])
            span = Span(last.line, last.end_column, last.end_column + 1)
            source.problems.append(Problem("truncated", f"the dump is cut short: {self.missing}", span))
        return source


_SUBSTANCE = re.compile(r"\s*(?!//)\S")


class _Scanner:
    def __init__(self, rows: Iterator[Row], path: str) -> None:
        self.rows, self.path = rows, path
        self.gap: list[Row] = []
        self.header: _Header | None = None
        """One that no `impl` has yet followed."""
        self.dump: _Dump | None = None
        self.unread: Row | None = None

    def dumps(self) -> Iterator[Source]:
        foreign_run = 0
        while row := self.unread or next(self.rows, None):
            self.unread, text = None, row[1]
            foreign_run = 0 if "decl_" in text else foreign_run + 1
            if "MESA_SHADER_" in text and (found := self.landmark(_HEADER, text)):
                yield from self.finish()
                self.header, self.gap, foreign_run = _Header(row, found.start(), self.gap), [], 0
            elif "impl" in text and (found := self.landmark(_IMPL, text)):
                yield from self.read_impl(row, found)
                foreign_run = 0
            elif self.dump and not self.gap and self.is_stray(self.dump, text):
                self.unread = row
                self.read_body(self.dump, "")
            else:
                self.gap.append(row)
                if foreign_run > MAX_FOREIGN_RUN:
                    yield from self.finish()
                    foreign_run = 0
        yield from self.finish()

    def landmark(self, pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
        found = pattern.search(text[: MAX_PREFIX_LENGTH * 4])
        if found is None or found.start() > MAX_PREFIX_LENGTH:
            return None
        # Amid NIR that has no prefix, `//` comments a line out.
        bare = (
            not self.header.row[1][: self.header.column].strip() if self.header else self.dump and not self.dump.prefix
        )
        return None if bare and text.lstrip().startswith("//") else found

    def is_stray(self, dump: _Dump, text: str) -> bool:
        """Whether code goes on straight after the closing brace, which was then one too many."""
        end = dump.prefix.end(text)
        return end is not None and any(look.match(text, end) for look in (looks.RESULT, looks.BLOCK, looks.EDGES))

    def read_impl(self, row: Row, found: re.Match[str]) -> Iterator[Source]:
        name, sample = found[1], row[1][: found.start()]
        if self.dump is None or not self.continues(self.dump, name, row[1]):
            gap = self.gap
            if self.dump is not None:
                # Its declarations are the next shader's.
                self.gap = [each for each in gap if "decl_" not in each[1]]
                yield from self.finish()
            self.gap, self.dump = gap, self.start(sample, gap)
        dump = self.dump
        dump.take_outer_lines(self.gap)
        dump.add(*row, min(dump.prefix.end(row[1]) or 0, found.start()) if dump.prefix else 0)
        dump.implemented.add(name)
        self.gap, self.unread = [], next(self.rows, None)
        # A selection that starts at `impl` has lost that line's prefix, but not the next one's.
        if self.unread and not dump.prefix and (block := self.landmark(_FIRST_BLOCK, self.unread[1])):
            dump.prefix = Prefix(self.unread[1][: block.start()])
        self.read_body(dump, name)
        if dump.missing:
            yield from self.finish()

    def continues(self, dump: _Dump, name: str, text: str) -> bool:
        """Whether an `impl` is one more function of the open dump."""
        if dump.prefix.end(text) is None or not _IMPL.match(text[dump.prefix.end(text) :].lstrip()):
            return False
        between = [text[end:].strip() for _, text, end in dump.unprefixed(self.gap)]
        if any(line.startswith("decl_var") for line in between):
            return False
        if any(_FUNCTION.match(line) for line in between):
            return dump.has_header or name not in dump.implemented  # GLSL's overloads share a name.
        return name not in dump.implemented and all(not line or line.startswith("//") for line in between)

    def start(self, sample: str, gap: list[Row]) -> _Dump:
        header, self.header = self.header, None
        dump = _Dump(Prefix(sample), has_header=header is not None)
        if header is None:
            before = gap[: next((at for at, (_, text) in enumerate(gap) if "decl_" in text), len(gap))]
        else:
            before = header.before
            prefixed = header.row[1][: header.column].strip()
            dump.add(
                *header.row, min(dump.prefix.end(header.row[1]) or header.column, header.column) if prefixed else 0
            )
        dump.before = [text[dump.prefix.end(text) or 0 :].strip() for _, text in before[-_LOOK_BACK:]]
        return dump

    def read_body(self, dump: _Dump, name: str) -> None:
        """Take lines up to the brace that closes an `impl`."""
        lines, numbers, prefix = dump.lines, dump.numbers, dump.prefix or None
        depth, checkpoint = 1, len(lines) + MAX_FOREIGN_RUN
        rows, self.unread = self.rows if self.unread is None else _prepend(self.unread, self.rows), None
        for row in rows:
            number, text = row
            if "MESA_SHADER_" in text and self.landmark(_HEADER, text):
                self.unread = row
                break
            if prefix is not None:
                end = prefix.end(text)
                if end is None:
                    continue
                text, dump.margins[number] = text[end:], end
            if "{" in text or "}" in text:
                if _IMPL.match(text.lstrip()):
                    self.unread = row
                    break
                if looks.OPENS.match(text):
                    depth += not text.partition("//")[0].rstrip().endswith("}")
                elif closes := looks.CLOSES.match(text):
                    depth -= 1
                    if depth == 0:
                        # What follows the last brace is the wrapping's: `)");` or a fence.
                        lines.append(text if looks.COMMENT.match(text, closes.end()) else closes[0])
                        numbers.append(number)
                        return
            lines.append(text)
            numbers.append(number)
            if len(lines) > checkpoint:
                if not any(map(looks.STATEMENT.match, lines[-MAX_FOREIGN_RUN:])):
                    break
                checkpoint += MAX_FOREIGN_RUN
        self.gap = dump.drop_tail(_CUT_STATEMENT)
        unclosed = f"`impl {name}`" if name else "the `impl`"
        dump.missing = f"the rest of {unclosed} is missing, with {plural(depth, 'closing brace')}"

    def finish(self) -> Iterator[Source]:
        """Hand over the open dump, if any. The gap keeps only what may label the next."""
        if self.header is not None:
            declared = next((text for _, text in self.gap if "decl_" in text), None)
            sample = self.header.row[1][: self.header.column] if declared is None else declared.partition("decl_")[0]
            self.dump = self.start(sample[:MAX_PREFIX_LENGTH], self.gap)
            self.dump.missing = "it ends before any `impl`"
        dump, self.dump = self.dump, None
        if dump is not None:
            count = len(dump.lines)
            if not (dump.missing and dump.implemented):
                dump.take_outer_lines(self.gap)
            if len(dump.lines) > count:
                dump.drop_tail(_SUBSTANCE)
                if _FUNCTION.match(dump.lines[-1]) and "(entrypoint)" in dump.lines[-1]:
                    dump.missing = "the entry point is declared, but its `impl` is missing"
            self.gap = [row for row in self.gap[-_LOOK_BACK:] if row[0] > dump.numbers[-1]]
            if dump.has_header or _holds_nir(dump.lines):
                yield dump.source(self.path)
        del self.gap[:-_LOOK_BACK]


_CUT_STATEMENT = re.compile(rf"{looks.STATEMENT.pattern}|.*(?:%|ssa_)[0-9]")


def _holds_nir(lines: list[str]) -> bool:
    """Rust has `impl` blocks too."""
    inner = [line for line in lines if line.strip() not in ("", "}") and not _IMPL.match(line.lstrip())]
    return any(map(looks.is_nir, inner)) or all(map(looks.COMMENT.match, inner))


def _prepend(row: Row, rows: Iterator[Row]) -> Iterator[Row]:
    yield row
    for following in rows:  # noqa: UP028  `yield from` would close `rows` along with this generator.
        yield following


def _label(before: list[str]) -> tuple[str | None, bool]:
    """The pass or heading that the lines before a dump name, and whether they are Mesa's report of a failure."""
    lines = [line for line in reversed(before) if line]
    for distance, line in enumerate(lines):
        if banner := _BANNER.search(line[:1000]):
            return (banner[1] or banner[2] or "").removesuffix(":") or None, True
        if _PASS_NAME.fullmatch(line) and ("_" in line or distance == 0):
            return line, False
        if distance == 0 and "NIR" in line and line.endswith(":"):
            return line.removesuffix(":"), False
    return None, bool(lines and _ERROR_COUNT.fullmatch(lines[0]))
