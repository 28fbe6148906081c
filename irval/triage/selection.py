"""Picking dumps out of a log for `irval diff`: `FILE:LINE`, `FILE@NUMBER` and `FILE@PASS`."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from irval.errors import InputError
from irval.ir import Source
from irval.read import scan_file
from irval.text import plural

_SELECTOR = re.compile(r"(.+):(\d{1,18})|(.+)@(?:(-?\d{1,18})|([^@/]+))", re.DOTALL)
_LISTED = 8


class _Selector(NamedTuple):
    path: str
    line: int | None = None
    number: int | None = None
    """From 1; or from -1 for the last."""
    label: str | None = None

    @staticmethod
    def of(argument: str) -> _Selector:
        found = None if os.path.exists(argument) else _SELECTOR.fullmatch(argument)
        if found is None:
            return _Selector(argument)
        path, line, other_path, number, label = found.groups()
        return _Selector(path or other_path, int(line) if line else None, int(number) if number else None, label)

    @property
    def whole_file(self) -> bool:
        return self == _Selector(self.path)


def select_pairs(old: str, new: str) -> Iterator[tuple[Source | None, Source | None]]:
    """The two dumps that the arguments select; or, if neither has a selector, the files' dumps side by side."""
    selectors = _Selector.of(old), _Selector.of(new)
    if all(selector.whole_file for selector in selectors):
        if old == new == "-":
            raise InputError("standard input can be only one of two whole files")
        yield from zip_longest(scan_file(old), scan_file(new))
        return
    searches = [_Search(selector) for selector in selectors]
    for path in dict.fromkeys(selector.path for selector in selectors):  # One log is read once.
        reading = [search for search in searches if search.selector.path == path]
        for source in scan_file(path):
            for search in reading:
                search.offer(source)
            if all(search.finished for search in reading):
                break
    yield searches[0].result(), searches[1].result()


class _Search:
    def __init__(self, selector: _Selector) -> None:
        self.selector = selector
        self.finished = False
        self._seen = 0
        self._matches: deque[Source] = deque(maxlen=max(-(selector.number or 0), 1))
        self._match_lines: list[int] = []

    def offer(self, source: Source) -> None:
        _, line, number, label = self.selector
        self._seen += 1
        if self.finished:
            return
        if line is not None:
            matches = self.finished = line <= source.numbers[-1]
        elif number is not None:
            self.finished = number == self._seen
            matches = self.finished or number < 0
        else:
            matches = label in (None, source.label)
            self._match_lines += [source.line] * matches
        if matches:
            self._matches.append(source)

    def result(self) -> Source:
        path, line, number, label = self.selector
        if len(self._match_lines) > 1:
            which = f"{len(self._match_lines)} dumps" + (f" after {label}" if label else "")
            lines = ", ".join(map(str, self._match_lines[:_LISTED])) + ", ..." * (len(self._match_lines) > _LISTED)
            raise InputError(f"{path} has {which}, at lines {lines}; pick one, as in {path}:{self._match_lines[0]}")
        if len(self._matches) == self._matches.maxlen:
            return self._matches[0]
        wanted = f"at or after line {line}" if line is not None else f"after {label}" if label else f"number {number}"
        raise InputError(f"{path} has {plural(self._seen, 'dump')}, and none {'is ' * (number is not None)}{wanted}")
