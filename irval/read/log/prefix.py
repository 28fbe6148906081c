"""Working out what a log puts in front of each line, from one sample of it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irval.read.log import line_patterns, mesa_errors

_PIECE = re.compile(r"[0-9]\w*(?:[.,][0-9]\w*)*|\w+|\S")
_ENDS_IN_NUMBER = re.compile(r"[0-9][a-zA-Z]{0,16}+\s*+$")
_UNMISTAKABLE_FIELD = re.compile(
    r"\s*(?:name|label|stage|internal|inputs|outputs|uniforms|ubos|shared|scratch|constants"
    r"|[a-z0-9]+(?:[_-][a-z0-9]+)+): "
)


class Prefix:
    """The text before a known line of NIR, generalized so that it fits the other lines of that dump.

    A line whose prefix differs only in numbers and spacing belongs to the dump. A prefix may differ more, in a thread's
    name for example. Its line belongs to the dump if NIR starts after as many words, delimiters or characters.
    """

    def __init__(self, sample: str) -> None:
        self.sample = sample.rstrip()
        pieces = (
            r"\w++(?:[.,][0-9]\w*+)*" if re.search("[0-9]", piece) else re.escape(piece)
            for piece in _PIECE.findall(sample)
        )
        self._same_but_for_numbers = re.compile(r"\s*+" + r"\s*+".join(pieces) + r"[ \t]?")
        self._as_many_words = re.compile(rf"(?:\s*+\S++){{{len(sample.split())}}}[ \t]?")

    def __bool__(self) -> bool:
        return bool(self.sample)

    def end(self, line: str) -> int | None:
        """Where the prefix ends in a line; None if the line is not part of the dump."""
        if not self.sample:
            return 0
        if found := self._same_but_for_numbers.match(line):
            return found.end()
        return next((end for end in self._other_ends(line) if self._may_end(line, end)), None)

    def _may_end(self, line: str, end: int) -> bool:
        """Another prefix must end as the sample does. Otherwise the start of a wrapped line could pass for one."""
        last = line[:end].rstrip()[-1:]
        if end == len(line):
            both_end_in_numbers = _ENDS_IN_NUMBER.search(line) and _ENDS_IN_NUMBER.search(self.sample)
            return last == self.sample[-1] or bool(both_end_in_numbers and _outline(line) == _outline(self.sample))
        ends_alike = last in ("", self.sample[-1]) or (last.isalnum() and self.sample[-1].isalnum())
        return ends_alike and _starts_as_nir(line[end:])

    def _other_ends(self, line: str) -> Iterator[int]:
        """Where a prefix that differs from the sample might end."""
        yield 0  # Some loggers prefix only the first line of a message, and so does a raw string's `R"(`.
        if words := self._as_many_words.match(line):
            yield words.end()
        delimiter = self.sample[-1]
        if not delimiter.isalnum():
            yield len(line) - len(line.split(delimiter, self.sample.count(delimiter))[-1])
        yield len(self.sample)


def _outline(text: str) -> list[str]:
    """A text's punctuation, with each word and number reduced to one letter."""
    return re.sub(r"\w+", "w", text).split()


def _starts_as_nir(text: str) -> bool:
    return bool(
        line_patterns.STATEMENT.match(text)
        or line_patterns.CLOSES.match(text)
        or line_patterns.COMMENT.match(text)
        or _UNMISTAKABLE_FIELD.match(text)
        or mesa_errors.HEADING.match(text)
        or mesa_errors.error_start(text) is not None
    )
