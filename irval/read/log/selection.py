"""Picking a dump out of a log: `LOG:LINE`, `LOG@NUMBER` and `LOG@PASS`."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from irval.errors import InputError
from irval.ir import Source
from irval.read.log.inputs import scan_file
from irval.text import plural, shown_path

_BY_LINE = re.compile(r"(?P<path>.+):(?P<line>\d{1,18})", re.DOTALL)
_BY_NUMBER = re.compile(r"(?P<path>.+)@(?P<number>-?\d{1,18})", re.DOTALL)
_BY_PASS = re.compile(r"(?P<path>.+)@(?P<label>[^@/]+)", re.DOTALL)
_MOST_LISTED = 8


class _Selector(NamedTuple):
    path: str
    line: int | None = None
    number: int | None = None
    """From 1; or from -1 for the last."""
    label: str | None = None

    @staticmethod
    def of(argument: str) -> _Selector:
        """A file whose own name looks like a selector is just that file."""
        if os.path.exists(argument):
            return _Selector(argument)
        if found := _BY_LINE.fullmatch(argument):
            return _Selector(found["path"], line=int(found["line"]))
        if found := _BY_NUMBER.fullmatch(argument):
            return _Selector(found["path"], number=int(found["number"]))
        if found := _BY_PASS.fullmatch(argument):
            return _Selector(found["path"], label=found["label"])
        return _Selector(argument)

    @property
    def whole_file(self) -> bool:
        return self == _Selector(self.path)


def file_of(argument: str | os.PathLike[str]) -> str:
    """The path in an argument, without its selector."""
    return _Selector.of(os.fspath(argument)).path


def select(argument: str | os.PathLike[str], on_progress: Callable[[int], None] | None = None) -> Iterator[Source]:
    """The dump that an argument selects; or, if it has no selector, all that `scan_file` gives."""
    selector = _Selector.of(os.fspath(argument))
    if selector.whole_file:
        yield from scan_file(selector.path, on_progress)
        return
    search = _Search(selector)
    for source in scan_file(selector.path, on_progress):
        search.offer(source)
        if search.finished:
            break
    yield search.result()


def select_pairs(old: str, new: str) -> Iterator[tuple[Source | None, Source | None]]:
    """The two dumps that the arguments select; or, if neither has a selector, the files' dumps side by side."""
    selectors = _Selector.of(old), _Selector.of(new)
    if all(selector.whole_file for selector in selectors):
        if old == new == "-":
            raise InputError("standard input can be only one of two whole files")
        yield from zip_longest(scan_file(old), scan_file(new))
    else:
        yield select_two(old, new)


def select_two(old: str, new: str) -> tuple[Source, Source]:
    """One dump for each argument. A file with no selector must hold only one."""
    selectors = _Selector.of(old), _Selector.of(new)
    searches = [_Search(selector) for selector in selectors]
    for path in dict.fromkeys(selector.path for selector in selectors):  # One log is read once.
        reading = [search for search in searches if search.selector.path == path]
        for source in scan_file(path):
            for search in reading:
                search.offer(source)
            if all(search.finished for search in reading):
                break
    return searches[0].result(), searches[1].result()


class _Search:
    """Looks for the dump that one selector means, among dumps that are offered in file order."""

    def __init__(self, selector: _Selector) -> None:
        self.selector = selector
        self.finished = False
        self._seen = 0
        # For `@-3`, the last three dumps are kept, and the oldest of them is the answer.
        from_end = -selector.number if selector.number and selector.number < 0 else 1
        self._matches: deque[Source] = deque(maxlen=from_end)
        self._match_lines: list[int] = []

    def offer(self, source: Source) -> None:
        _, line, number, label = self.selector
        self._seen += 1
        if self.finished:
            return
        if line is not None:
            self.finished = line <= source.numbers[-1]
            matches = self.finished
        elif number is not None:
            self.finished = number == self._seen
            matches = self.finished or number < 0
        else:
            matches = label in (None, source.label)
            if matches:
                self._match_lines.append(source.line)
        if matches:
            self._matches.append(source)

    def result(self) -> Source:
        path, line, number, label = self.selector
        name = shown_path(path)
        if len(self._match_lines) > 1:
            which = f"{len(self._match_lines)} dumps" + (f" after {label}" if label else "")
            lines = ", ".join(map(str, self._match_lines[:_MOST_LISTED]))
            if len(self._match_lines) > _MOST_LISTED:
                lines += ", ..."
            raise InputError(f"{name} has {which}, at lines {lines}; pick one, as in {name}:{self._match_lines[0]}")
        if len(self._matches) == self._matches.maxlen:
            return self._matches[0]
        if line is not None:
            wanted = f"at or after line {line}"
        elif label is not None:
            wanted = f"after {label}"
        else:
            wanted = f"is number {number}"
        raise InputError(f"{name} has {plural(self._seen, 'dump')}, and none {wanted}")
