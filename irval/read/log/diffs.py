"""The new side of a unified diff, on the diff's own lines and columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from irval.read.log.line_patterns import Row

_HUNK = re.compile(r"([> \t]*+)@@ -[0-9]{1,9}(?:,[0-9]{1,9})? \+([0-9]{1,9})(?:,([0-9]{1,9}))? @@")
# People also mark lines with `+` and `-` by hand. Then a fence shows a diff, or the space ahead of a dump's start.
_FENCE = "```diff"
_INDENTED_STARTS = (" shader: MESA_SHADER_", " impl ")
_SIGNS = ("@@ -", _FENCE, *(f"\n{start}" for start in _INDENTED_STARTS))


class NewSide:
    """Passes rows on, but for those that a diff removes. Each hunk is a part, since what lies between is unknown."""

    def __init__(self) -> None:
        self.part = 0
        self._quote: str | None = None
        """What stands ahead of the marks of the open hunk, as in a reply to a mail; None outside any hunk."""
        self._lines_left = 0
        """How many lines the open hunk has yet to show, by its own count."""

    def concerns(self, text: str) -> bool:
        """Whether a block of lines may hold some of a diff."""
        return self._quote is not None or text.startswith(_INDENTED_STARTS) or any(sign in text for sign in _SIGNS)

    def batches(self, rows: Iterable[Row]) -> Iterator[tuple[int, list[Row]]]:
        """The rows that are kept, after the number of their part."""
        kept: list[Row] = []
        for number, text in rows:
            if hunk := _HUNK.match(text):
                yield self.part, kept
                self.part += 1
                self._quote, self._lines_left = hunk[1], int(hunk[3] or 1)
                kept = [(number, f"{self._quote} ...")] if int(hunk[2]) > 1 else []
            elif (line := self._new_line(text)) is not None:
                kept.append((number, line))
        yield self.part, kept

    def _new_line(self, text: str) -> str | None:
        """A line with a space for its mark; None if the new side lacks it."""
        quote = self._quote
        if quote is not None and text.startswith(quote.rstrip()):
            mark = text[len(quote) : len(quote) + 1] or " "
            if mark in "-\\":
                return None
            if mark in " +":
                self._lines_left -= 1
                return f"{quote} {text[len(quote) + 1 :]}".rstrip()
        if text.startswith((_FENCE, *_INDENTED_STARTS)):
            self._quote, self._lines_left = "", 0
        elif self._lines_left <= 0 or text.startswith("```"):  # Otherwise mail wrapped a line, or a tab lost its mark.
            self._quote = None
        return text
