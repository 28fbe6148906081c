"""From pieces of text to numbered lines, without what terminals, CI runners and web pages add to them.

Text is taken a block of lines at a time, so that one search shows that none of those lines needs cleaning.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from irval.errors import InputError
from irval.read.limits import MAX_LINE_LENGTH
from irval.read.log.diffs import NewSide
from irval.read.log.line_patterns import Row
from irval.read.log.noise import cleaned, split_lines
from irval.text import shown_path


def parts(pieces: Iterable[str], path: str) -> Iterator[Iterator[Row]]:
    """The rows of each unbroken part of a text: of all of it, or of each hunk of a diff."""
    for _, batches in groupby(_batches(pieces, path), key=itemgetter(0)):
        yield chain.from_iterable(map(itemgetter(1), batches))


def _batches(pieces: Iterable[str], path: str) -> Iterator[tuple[int, Iterable[Row]]]:
    """Some rows at a time, after the number of their part."""
    diff, number = NewSide(path), 1
    for block in _blocks(pieces):
        if len(block) > MAX_LINE_LENGTH:
            _check_lengths(enumerate(block.split("\n"), number), path)
        text = cleaned(block)
        lines = split_lines(text)
        rows = enumerate(map(str.rstrip, lines), number)
        number += len(lines)
        if diff.concerns(text):
            yield from diff.batches(rows)
        else:
            yield diff.part, rows


def _blocks(pieces: Iterable[str]) -> Iterator[str]:
    """The same text in whole lines, each block without its last newline. It stops in a line that is too long."""
    unfinished = ""
    for piece in pieces:
        whole, newline, rest = piece.rpartition("\n")
        if newline:
            yield (unfinished + whole).removesuffix("\r")
            unfinished = ""
        unfinished += rest
        if len(unfinished) > MAX_LINE_LENGTH + len("\r"):
            break
    if unfinished:
        yield unfinished


def _check_lengths(rows: Iterable[Row], path: str) -> None:
    for number, line in rows:
        if len(line.removesuffix("\r")) > MAX_LINE_LENGTH:
            limit = f"irval's limit of {MAX_LINE_LENGTH:,} characters"
            raise InputError(f"{shown_path(path)}:{number}: the line is longer than {limit}")
