"""An open file: its dumps, and the way between their lines and the editor's."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import NamedTuple

from lsprotocol import types

from irval.errors import InputError
from irval.ir import Source
from irval.lsp.dump import Dump, Occurrence
from irval.lsp.text import Text
from irval.read.log.inputs import NO_SHADER, scan_text
from irval.read.log.noise import cleaned, split_lines

_LONGEST_ALIGNED = 2_000  # Aligning two lines takes quadratic time.


class Cursor(NamedTuple):
    dump: Dump
    at: int
    occurrence: Occurrence | None


class Document:
    """One version of a text. An edit makes a new one, and nothing is worked out until a request needs it."""

    def __init__(self, text: Text, name: str) -> None:
        self.text, self.name = text, name
        self._last_read: Dump | None = None

    @property
    def sources(self) -> list[Source]:
        return self._scanned[0]

    @property
    def failure(self) -> str:
        """Why there are no dumps, or no more."""
        return self._scanned[1]

    @cached_property
    def _scanned(self) -> tuple[list[Source], str]:
        content = "\n".join(self.text.lines)
        sources: list[Source] = []
        try:
            sources.extend(scan_text(content, self.name))
        except InputError as error:
            return sources, str(error)
        return sources, NO_SHADER if not sources and content.strip() else ""

    @cached_property
    def _lines_of_rows(self) -> Sequence[int]:
        """The editor's line for each of the reader's, which also ends one at `<br>` or a carriage return."""
        lines = self.text.lines
        rows = {at: len(split_lines(cleaned(line))) for at, line in enumerate(lines) if "<" in line or "\r" in line}
        if all(count == 1 for count in rows.values()):
            return range(len(lines))
        return [at for at in range(len(lines)) for _ in range(rows.get(at, 1))]

    def line_of(self, source: Source, at: int) -> int:
        """The editor's line for a position in a dump's lines."""
        return self._lines_of_rows[min(source.numbers[at], len(self._lines_of_rows)) - 1]

    def range(self, source: Source, at: int, start: int, end: int) -> types.Range:
        """The editor's range for some columns of a dump's line, which has lost its prefix and any markup."""
        line, own = self.line_of(source, at), source.lines[at]
        written, margin = self.text.lines[line], source.margin(source.numbers[at])
        if written.startswith(own, margin) or len(written) > _LONGEST_ALIGNED:
            return self.text.range(line, margin + start, margin + end)
        columns = _aligned(own, written)
        first, last = (columns[max(0, min(column, len(own)))] for column in (start, end - 1))
        return self.text.range(line, first, max(first, last + 1))

    def range_of(self, source: Source, occurrence: Occurrence) -> types.Range:
        return self.range(source, occurrence.at, occurrence.mention.start, occurrence.mention.end)

    def cursor(self, position: types.Position) -> Cursor | None:
        """The dump at a position, and the name there. None between dumps."""
        line, _ = self.text.place(position)
        number = bisect_left(self._lines_of_rows, line) + 1
        count = bisect_right(self.sources, number, key=lambda source: source.line)
        if not count or number not in (source := self.sources[count - 1]).numbers:
            return None
        if self._last_read is None or self._last_read.source is not source:
            self._last_read = Dump(source)
        at = source.position(number)
        on_line = (Occurrence(at, mention) for mention in self._last_read.mentions(at))
        found = next((each for each in on_line if contains(self.range_of(source, each), position)), None)
        return Cursor(self._last_read, at, found)


def contains(where: types.Range, position: types.Position) -> bool:
    """A cursor just after a word is still on it."""
    return where.start <= position <= where.end


@lru_cache(maxsize=16)
def _aligned(own: str, written: str) -> list[int]:
    """The column in `written` of each character of `own`, and of its end."""
    columns = []
    for _, start, end, first, stop in SequenceMatcher(None, own, written, autojunk=False).get_opcodes():
        columns += [min(first + offset, stop) for offset in range(end - start)]
    return [*columns, len(written)]
