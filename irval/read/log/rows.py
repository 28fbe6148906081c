"""From pieces of text to numbered lines, without what terminals, CI runners and web pages add to them.

Text is taken a block of lines at a time, so that one search shows that none of those lines needs cleaning.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from irval.errors import InputError
from irval.read.limits import MAX_LINE_LENGTH
from irval.read.log import line_patterns
from irval.read.log.diffs import NewSide
from irval.read.log.line_patterns import Row
from irval.text import shown_path

_INVISIBLE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\([A-Z])|\ufeff|\u200b")
_GITLAB_SECTION = re.compile(r"section_(?:start|end):[0-9]++:[\w.-]++(?:\[[\w=,]*+\])?\r?")
_TAG = re.compile(r"</?(?:pre|code|span|div|p|br)(?: [^<>\n]{0,200})?/?>")
_ENTITY = re.compile(r"&(?:amp;){0,2}(amp|lt|gt|quot|apos|nbsp|#[0-9]{2,6}|#[xX][0-9a-fA-F]{2,5});")


def parts(pieces: Iterable[str], path: str) -> Iterator[Iterator[Row]]:
    """The rows of each unbroken part of a text: of all of it, or of each hunk of a diff."""
    for _, batches in groupby(_batches(pieces, path), key=itemgetter(0)):
        yield chain.from_iterable(map(itemgetter(1), batches))


def _batches(pieces: Iterable[str], path: str) -> Iterator[tuple[int, Iterable[Row]]]:
    """Some rows at a time, after the number of their part."""
    diff, number = NewSide(), 1
    for block in _blocks(pieces):
        if len(block) > MAX_LINE_LENGTH:
            _check_lengths(enumerate(block.split("\n"), number), path)
        text = _cleaned(block)
        lines = _lines(text)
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


def _cleaned(text: str) -> str:
    if "<" in text:
        text = _TAG.sub("", text)
    if ";" in text:
        text = _ENTITY.sub(_character, text)
    if "\x1b" in text or not text.isascii():
        text = _INVISIBLE.sub("", text).replace("\xa0", " ")
    if "section_" in text:
        text = _GITLAB_SECTION.sub("", text)
    return text.replace("\r\n", "\n") if "\r" in text else text


def _character(entity: re.Match[str]) -> str:
    from html import unescape  # Its table of entities is slow to load.

    character = unescape(f"&{entity[1]};")
    return " " if character.isspace() else character


def _lines(text: str) -> list[str]:
    """After a carriage return, a terminal shows only what follows. But NIR is never a progress bar to write over."""
    if "\r" not in text:
        return text.split("\n")
    lines = []
    for line in text.split("\n"):
        *overwritten, shown = line.rstrip().split("\r")
        if any(map(line_patterns.is_nir, overwritten)):
            lines += overwritten
        lines.append(shown)
    return lines
