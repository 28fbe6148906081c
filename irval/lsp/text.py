"""An editor's text, and positions in it. pygls has such a class, but there a form feed or U+2028 ends a line too."""

from __future__ import annotations

import re

from lsprotocol import types
from pygls.workspace import PositionCodec

_ANY_LINE_END = re.compile(r"\r\n|\n|\r")
_LINE_FEED = re.compile(r"\r?\n")


class Text:
    """Lines and columns count from 0 here. A column counts characters, and a `Position` the client's units."""

    def __init__(self, content: str, codec: PositionCodec, lone_returns_end_lines: bool = True) -> None:
        self._codec = codec
        self._line_end = _ANY_LINE_END if lone_returns_end_lines or "\n" not in content else _LINE_FEED
        self.lines = [""]
        self.newline = "\n"
        """What ends a line that the server writes."""
        self.replace(None, content)

    def replace(self, where: types.Range | None, content: str) -> None:
        """Replace a range, or else everything."""
        if line_end := self._line_end.search(content):
            self.newline = line_end[0]
        if where is None:
            self.lines = self._line_end.split(content)
            return
        (first, start), (last, end) = self.place(where.start), self.place(where.end)
        self.lines[first : last + 1] = self._line_end.split(
            self.lines[first][:start] + content + self.lines[last][end:]
        )

    def place(self, position: types.Position) -> tuple[int, int]:
        """The line and the column. A position past the end of either means that end."""
        if position.line >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[-1])
        text = self.lines[position.line]
        within = types.Position(0, min(position.character, self._codec.client_num_units(text)))
        return position.line, self._codec.position_from_client_units([text], within).character

    def position(self, line: int, column: int) -> types.Position:
        before = self.lines[line][:column]
        return types.Position(line, len(before) if before.isascii() else self._codec.client_num_units(before))

    def range(self, line: int, start: int, end: int) -> types.Range:
        return types.Range(self.position(line, start), self.position(line, end))

    def whole_lines(self, first: int, last: int) -> types.Range:
        return types.Range(types.Position(first, 0), self.position(last, len(self.lines[last])))
