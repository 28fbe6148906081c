"""The trees that lark gave in earlier runs, kept in the user's cache.

Loading lark and its tables takes a quarter of a small check. An editor or a reducer checks nearly the same text again
and again, and a run whose lines all have known shapes needs neither.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from irval.read.grammar import cache_files
from irval.read.grammar.trees import Node

_MOST_KEPT = 1_000
_MOST_OF_ONE_RUN = 300
_KIND = "trees"


class _Token(str):
    type: str
    start_pos: int


class _Tree:
    def __init__(self, data: str, children: list[Any]) -> None:
        self.data, self.children = data, children


class KeptTrees:
    """For each shape, one line and its tree. Outside `in_use` it has none, and takes none."""

    def __init__(self) -> None:
        self._earlier: dict[str, str] = {}
        self._used: dict[str, str] = {}
        self._room = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """If the cache cannot be read or written, a run only takes longer."""
        self._room = _MOST_OF_ONE_RUN
        with suppress(OSError, RuntimeError, ValueError, TypeError):
            self._earlier = dict(cache_files.read(cache_files.cache_file(cache_files.grammar(), _KIND)))
        try:
            yield
            if not self._used.items() <= self._earlier.items():
                self._save()
        finally:
            self._earlier, self._used, self._room = {}, {}, 0

    def get(self, shape: str) -> tuple[str, Node] | None:
        entry = self._earlier.get(shape)
        if not isinstance(entry, str) or not self._room:
            return None
        text = entry.partition(" ")[2]
        if entry != _sealed(shape, text):
            return None
        self._note(shape, entry)
        line, tree = json.loads(text)
        return line, _restored(tree)

    def put(self, shape: str, line: str, tree: Node) -> None:
        if self._room:
            self._note(shape, _sealed(shape, json.dumps([line, _plain(tree)])))

    def _note(self, shape: str, entry: str) -> None:
        self._used[shape] = entry
        self._room -= 1

    def _save(self) -> None:
        unused = [item for item in self._earlier.items() if item[0] not in self._used]
        latest = dict([*unused, *self._used.items()][-_MOST_KEPT:])
        with suppress(OSError, RuntimeError):
            cache_files.write(cache_files.cache_file(cache_files.grammar(), _KIND), latest)


KEPT = KeptTrees()


def _sealed(shape: str, text: str) -> str:
    """An entry starts with a checksum, so that a damaged one is passed over."""
    return f"{zlib.crc32((shape + text).encode(errors='replace')):08x} {text}"


def _plain(item: Any) -> Any:
    if isinstance(item, str):
        token: Any = item
        return [str(token), token.type, token.start_pos]
    return item and [str(item.data), list(map(_plain, item.children))]


def _restored(item: Any) -> Any:
    match item:
        case [text, kind, start]:
            token = _Token(text)
            token.type, token.start_pos = kind, start
            return token
        case [rule, children]:
            return _Tree(rule, list(map(_restored, children)))
    return None
