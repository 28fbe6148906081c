"""The new side of a unified diff, on the diff's own lines and columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from irval.read.log import skipped
from irval.read.log.line_patterns import STATEMENT, Row

_HUNK = re.compile(r"([^@]{0,80}+)@@ -[0-9]{1,9}(?:,[0-9]{1,9})? \+([0-9]{1,9})(?:,([0-9]{1,9}))? @@")
# People also leave the `@@` out. Then a fence shows a diff, or the space ahead of a dump's start, or the marks do.
_FENCE = "```diff"
_INDENTED_STARTS = (" shader: MESA_SHADER_", " impl ")
_SIGNS = ("@@ -", _FENCE, "\n+", "\n- ", "\n-\t", *(f"\n{start}" for start in _INDENTED_STARTS))


class NewSide:
    """Passes rows on, but for those that a diff removes. Each hunk is a part, since what lies between is unknown."""

    def __init__(self, path: str) -> None:
        self.path, self.part = path, 0
        self._lead: re.Pattern[str] | None = None
        """What stands ahead of the marks of the open hunk, such as a quote or a timestamp; None outside any hunk."""
        self._lines_left: int | None = None
        """How many lines the open hunk has yet to show, if it has a count."""

    def concerns(self, text: str) -> bool:
        """Whether a block of lines may hold some of a diff."""
        return self._lead is not None or text.startswith(_INDENTED_STARTS) or any(sign in text for sign in _SIGNS)

    def batches(self, rows: Iterable[Row]) -> Iterator[tuple[int, list[Row]]]:
        """The rows that are kept, after the number of their part."""
        rows = list(rows)
        changes = dict(_starts_of_changes(rows))
        kept: list[Row] = []
        for number, text in rows:
            if hunk := _HUNK.match(text):
                yield self.part, kept
                self.part += 1
                self._open(hunk[1], int(hunk[3] or 1))
                kept = [(number, f"{hunk[1]} ...")] if int(hunk[2]) > 1 else []
                continue
            if self._lead is None and number in changes:
                self._open("", None)
                if changes[number] == {"-"}:  # Nothing else shows that this is a diff.
                    skipped.warn(self.path, number, "warning: lines marked `-` are skipped from here, as in a diff")
            if (line := self._new_line(text)) is not None:
                kept.append((number, line))
        yield self.part, kept

    def _open(self, lead: str, lines: int | None) -> None:
        words = lead.rstrip()
        like_words = re.sub("[0-9]+", "[0-9]++", re.escape(words))
        self._lead = re.compile(rf"{like_words}[ \t]{{0,{len(lead) - len(words)}}}")
        self._lines_left = lines

    def _new_line(self, text: str) -> str | None:
        """A line with a space for its mark; None if the new side lacks it."""
        if self._lead is not None and (lead := self._lead.match(text)):
            mark, rest = text[lead.end() : lead.end() + 1], text[lead.end() + 1 :]
            if mark in ("-", "\\"):
                return None
            if mark in (" ", "+") or (not mark and self._lines_left != 0):
                self._lines_left = self._lines_left and self._lines_left - 1
                return f"{lead[0]} {rest}".rstrip()
        if text.startswith((_FENCE, *_INDENTED_STARTS)):
            self._open("", None)
        elif not self._lines_left or text.startswith("```"):  # Otherwise mail wrapped a line, or a tab lost its mark.
            self._lead = None
        return text


def _starts_of_changes(rows: list[Row]) -> Iterator[tuple[int, set[str]]]:
    """The first line and the marks of each run of marked statements that follows NIR or has both marks."""
    above = ""
    for is_marked, group in groupby(rows, key=lambda row: row[1].startswith(("+", "-"))):
        numbers, texts = zip(*group, strict=True)
        marks = {text[0] for text in texts if STATEMENT.match(text, 1)} if is_marked else set()
        is_typo = texts[0][1:2].isalpha()  # As `-return` may be.
        if len(marks) > 1 or (marks and STATEMENT.match(above) and not is_typo):
            yield numbers[0], marks
        above = texts[-1]
