"""Finding the dumps in a log, one at a time.

A dump starts at `shader:`, or without a header at its declarations or its `impl`. Inside an `impl` the braces tell
where it ends. Lines outside any `impl` are kept in `gap`, until the next `shader:` or `impl` shows which dump they
belong to.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from irval.ir.source import Source
from irval.read.limits import MAX_FOREIGN_RUN, MAX_PREFIX_LENGTH
from irval.read.log import excerpts, intent, line_patterns, mixed, outer_lines
from irval.read.log.braces import nesting_change
from irval.read.log.dump import Dump, bare_lines
from irval.read.log.labels import LOOK_BACK
from irval.read.log.line_patterns import Row
from irval.read.log.prefix import Prefix
from irval.read.log.rows import parts
from irval.text import plural

_HEADER = re.compile(r"\bshader\s*:\s*MESA_SHADER_\w+\s*(?://|$)")
_FIRST_BLOCK = re.compile(r"\b(?:con |div )?block (?:b|block_)0:")
_WRAPPED_IMPL = re.compile(r"(?<![a-zA-Z_])impl(?: +[^\s{]+)?$")
_NAMES = re.compile(r"(?:\n|(?!decl_)\w++)*+")
_SEARCHED_LENGTH = 4 * MAX_PREFIX_LENGTH
_prefix = lru_cache(maxsize=8)(Prefix)  # Most logs have none, or always the same.
_NARROWEST_MAIL = 30
_MOST_BLANKS = 3
"""Code that follows the last brace of an `impl` within so many lines shows that brace to be one too many."""


def scan(pieces: Iterable[str], path: str) -> Iterator[Source]:
    """The dumps in a text, which may come in pieces of any size. Memory holds one dump at a time."""
    for rows in parts(pieces, path):
        for dump in excerpts.without_quotations(_Scanner(rows).dumps(), path):
            yield dump.source(path)


class _Header(NamedTuple):
    """A `shader:` line, what stands before that word, and the rows above."""

    row: Row
    lead: str
    before: list[Row]


class _Scanner:
    def __init__(self, rows: Iterator[Row]) -> None:
        self.rows = rows
        self.unread: Row | None = None
        """A row that was read too far, and comes next."""
        self.gap: list[Row] = []
        """The rows since the last header or `impl`."""
        self.header: _Header | None = None
        """A header that no `impl` has yet followed."""
        self.dump: Dump | None = None
        self.after_cut = False
        """Whether the last dump was cut short, so that the rest of it may yet turn up in this one."""

    def dumps(self) -> Iterator[Dump]:
        foreign_run = 0
        while row := self.unread or next(self.rows, None):
            self.unread, text = None, row[1]
            foreign_run = 0 if "decl_" in text else foreign_run + 1
            if "MESA_SHADER_" in text and "shader" in text and (found := self.find_start(_HEADER, text)):
                yield from self.finish()
                self.header, self.gap, foreign_run = _Header(row, text[: found.start()], self.gap), [], 0
            elif "impl" in text and (found := self.find_start(line_patterns.IMPL, whole := self.unwrapped_impl(text))):
                yield from self.read_impl((row[0], whole), found)
                foreign_run = 0
            elif self.dump and len(self.gap) <= _MOST_BLANKS and self.dump.continues_last_impl(self.gap, text):
                self.unread, self.gap = row, []  # The closing brace above was one too many.
                self.read_body(self.dump, "the `impl`")
            else:
                self.gap.append(row)
                if foreign_run > MAX_FOREIGN_RUN:
                    yield from self.finish()
                    foreign_run = 0
        yield from self.finish()

    def find_start(self, pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
        """Search a line for the start of a header, an `impl` or a block, which a log's prefix may precede."""
        found = pattern.search(text[:_SEARCHED_LENGTH])
        if found is not None and found.start() == 0:
            return found
        if found is None or found.start() > MAX_PREFIX_LENGTH or _ends_as_prose(text[: found.start()]):
            return None
        # Amid NIR that has no prefix, `//` comments a line out.
        return None if text.lstrip().startswith("//") and self.amid_bare_nir() else found

    def unwrapped_impl(self, text: str) -> str:
        """A line, and with it the next ones if mail has wrapped them off an `impl NAME {`."""
        if text.endswith("{") or not _WRAPPED_IMPL.search(text[:_SEARCHED_LENGTH]):
            return text
        joined = text
        while row := next(self.rows, None):
            words = row[1].lstrip("> ").split()
            is_name = len(words) == 1 and joined.endswith("impl") and len(text) + len(words[0]) > _NARROWEST_MAIL
            if not is_name and (words[-1:] != ["{"] or len(words) != 1 + joined.endswith("impl")):
                self.unread = row
                break
            joined = " ".join([joined, *words])
            if joined.endswith("{"):
                return joined
        return text

    def amid_bare_nir(self) -> bool:
        if self.header is not None:
            return not self.header.lead.strip()
        return self.dump is not None and not self.dump.prefix

    def read_impl(self, row: Row, found: re.Match[str]) -> Iterator[Dump]:
        number, text = row
        name, dump = found[1], self.dump
        if dump is None or not dump.owns_impl(self.gap, text, name):
            prefix, gap, start = _prefix(text[: found.start()]), self.gap, 0
            if self.header is None:
                start = outer_lines.headerless_start(bare_lines(prefix, gap))
                self.gap = gap[:start]
                yield from self.finish()
            dump = self.dump = self.start(prefix)
            self.gap = gap[start:]
        dump.take_lines(self.gap)
        dump.add(number, text, min(dump.prefix.end(text) or 0, found.start()))
        dump.implemented.add(name)
        self.gap, self.unread = [], self.unread or next(self.rows, None)
        # A selection that starts at `impl` has lost that line's prefix, but not the next one's.
        following = self.unread[1] if self.unread and not dump.prefix else ""
        if not following.lstrip().startswith("block ") and (block := self.find_start(_FIRST_BLOCK, following)):
            dump.prefix = _prefix(following[: block.start()])
        first = len(dump.lines)
        self.read_body(dump, f"`impl {name}`")
        if self.after_cut and mixed.is_mixed(dump.lines[first:]):
            dump.flaw = "syntax", mixed.MIXED
        if dump.missing:
            yield from self.finish()

    def start(self, prefix: Prefix) -> Dump:
        """A new dump, with the waiting header if there is one."""
        header, self.header = self.header, None
        if header is None:
            return Dump(prefix, self.gap)
        dump, column = Dump(prefix, header.before, has_header=True), len(header.lead)
        number, text = header.row
        margin = min(prefix.end(text) or column, column) if header.lead.strip() else 0
        dump.add(number, text, margin)
        return dump

    def read_body(self, dump: Dump, what: str) -> None:
        """Take lines up to the brace that closes an `impl`. Nearly every line of a log passes through this loop."""
        lines, numbers, prefix = dump.lines, dump.numbers, dump.prefix or None
        depth, checkpoint = 1, len(lines) + MAX_FOREIGN_RUN
        rows, self.unread = chain([self.unread] if self.unread else [], self.rows), None
        for row in rows:
            number, text = row
            if "MESA_SHADER_" in text and self.find_start(_HEADER, text):
                self.unread = row
                break
            if prefix is not None and (end := prefix.end(text)):
                text, dump.margins[number] = text[end:], end
            if "{" in text or "}" in text:
                if line_patterns.IMPL.match(text.lstrip()):
                    self.unread = row
                    break
                depth += nesting_change(text)
                if depth <= 0 and (closes := line_patterns.CLOSES.match(text)):
                    # Drop what follows the last brace, such as a raw string's `)");` or a Markdown fence.
                    lines.append(text if line_patterns.COMMENT.match(text, closes.end()) else closes[0])
                    numbers.append(number)
                    return
            lines.append(text)
            numbers.append(number)
            if len(lines) > checkpoint:  # Give up on a dump that was cut short, and that other output follows.
                if not any(map(line_patterns.STATEMENT.match, lines[-MAX_FOREIGN_RUN:])):
                    break
                checkpoint += MAX_FOREIGN_RUN
        self.gap = dump.drop_tail(_may_be_cut_statement)
        dump.missing = f"the rest of {what} is missing, with {plural(max(depth, 1), 'closing brace')}"

    def finish(self) -> Iterator[Dump]:
        """Hand over the open dump, and any remains of one in the gap. The gap keeps only what may label the next."""
        dump, self.dump = self.dump or self.lone_header(), None
        gap = self.gap
        if dump is not None and dump.implemented and dump.has_header and _has_only_names(gap):
            self.gap, self.after_cut = gap[-LOOK_BACK:], bool(dump.missing)
            yield dump
            return
        if dump is not None and not (dump.missing and dump.implemented):
            dump.take_last_lines(gap[: excerpts.first_code(gap)])
            gap = [row for row in gap if row[0] > dump.numbers[-1]]
        found = [dump] if dump is not None and dump.holds_nir() else []
        for excerpt in excerpts.find_excerpts(gap):
            if dump is not None and dump.flaw:  # This is the rest of the other thread's dump.
                excerpt.flaw = dump.flaw
            found.append(excerpt)
        self.gap = gap[-LOOK_BACK:]
        for each in found:
            self.gap = [row for row in self.gap if row[0] > each.numbers[-1]]
            self.after_cut = bool(each.missing)
            yield each

    def lone_header(self) -> Dump | None:
        """The dump of the waiting header, now that no `impl` will follow it."""
        if self.header is None:
            return None
        sample = next((text.partition("decl_")[0] for _, text in self.gap if "decl_" in text), self.header.lead)
        dump = self.start(Prefix(sample[:MAX_PREFIX_LENGTH]))
        dump.missing = "it ends before any `impl`"
        return dump


def _may_be_cut_statement(line: str) -> bool:
    return bool(line_patterns.STATEMENT.match(line)) if line.lstrip().startswith("//") else line_patterns.is_nir(line)


def _has_only_names(rows: list[Row]) -> bool:
    """Whether rows hold nothing but the names of passes, as those between the dumps of a per-pass log do."""
    return _NAMES.fullmatch("\n".join([text for _, text in rows])) is not None


def _ends_as_prose(lead: str) -> bool:
    """Whether the text ahead of `shader:` or `impl` is the start of a sentence, rather than a log's prefix."""
    return lead.rstrip()[-1:].isalpha() and intent.has_english(" ".join(lead.split()[-3:]))
