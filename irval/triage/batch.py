"""Checking a stream of dumps, in order, on one core or several, and never the same dump twice."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from irval.ir import Source
from irval.triage.cache import VerdictCache, fingerprint
from irval.triage.inputs import File
from irval.triage.pool import Pool
from irval.triage.verdict import Verdict, judge, judge_all

if TYPE_CHECKING:
    from concurrent.futures import Future

_LINES_ALONE = 5_000  # An input that ends within these is not worth starting workers for.
_BATCH_LINES = 12_000  # Neighbouring dumps share most of their lines, so one worker should get many in a row.


class Checked(NamedTuple):
    """A dump and its verdict."""

    source: Source
    verdict: Verdict


Results = Iterator[Checked | File]


class _Entry(NamedTuple):
    item: Source | File
    key: bytes
    """A dump's fingerprint; empty for a file."""


class _Submitted(NamedTuple):
    """A batch that waits for a worker's verdicts on those of its dumps that were new."""

    batch: list[_Entry]
    new_keys: list[bytes]
    verdicts: Future[list[Verdict]]


def check_dumps(items: Iterable[Source | File], pool: Pool) -> Results:
    """Each dump with its verdict; files pass through. The result does not depend on the pool's size."""
    checker = _Checker(pool)
    entries = (_Entry(item, b"" if isinstance(item, File) else _key(item, pool)) for item in items)
    if pool.jobs == 1:
        return checker.resolve(entries, {})
    return checker.alone_then_in_parallel(entries)


def _key(source: Source, pool: Pool) -> bytes:
    """A user's rule may read anything, such as a dump's label or line, so under one no two dumps share a verdict."""
    place = ascii((source.path, source.line)).encode() if pool.options.rules else b""
    return fingerprint(source) + place


def _batches(entries: Iterable[_Entry]) -> Iterator[list[_Entry]]:
    batch: list[_Entry] = []
    lines = 0
    for entry in entries:
        if isinstance(entry.item, Source):
            if lines >= _BATCH_LINES:
                yield batch
                batch, lines = [], 0
            lines += len(entry.item.lines)
        batch.append(entry)
    yield batch


class _Checker:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._cache = VerdictCache()

    def resolve(self, entries: Iterable[_Entry], fresh: dict[bytes, Verdict]) -> Results:
        """Take each verdict from `fresh`, or from the cache, or else work it out here."""
        for item, key in entries:
            if isinstance(item, File):
                yield item
            elif (known := self._cache.get(key, item)) is not None:
                yield Checked(item, known)
            else:
                verdict = fresh.pop(key, None) or judge(item, self._pool.options)
                self._cache.put(key, item, verdict)
                yield Checked(item, verdict)

    def alone_then_in_parallel(self, entries: Iterator[_Entry]) -> Results:
        """Start workers only when the input proves big. Forked ones then know the lines that were read here."""
        lines = 0
        for entry in entries:
            if isinstance(entry.item, Source):
                if lines >= _LINES_ALONE:
                    yield from self.in_parallel(_batches(chain([entry], entries)))
                    return
                lines += len(entry.item.lines)
            yield from self.resolve([entry], {})

    def in_parallel(self, batches: Iterable[list[_Entry]]) -> Results:
        queue: deque[_Submitted] = deque()
        under_way: set[bytes] = set()

        def finish_oldest() -> Results:
            batch, keys, future = queue.popleft()
            yield from self.resolve(batch, dict(zip(keys, future.result(), strict=True)))
            under_way.difference_update(keys)

        for batch in batches:
            unseen: dict[bytes, Source] = {}
            for item, key in batch:
                if isinstance(item, Source) and key not in under_way and key not in self._cache:
                    unseen[key] = item
                    under_way.add(key)
            queue.append(_Submitted(batch, list(unseen), self._pool.submit(judge_all, list(unseen.values()))))
            while queue and (len(queue) > self._pool.backlog or queue[0].verdicts.done()):
                yield from finish_oldest()
        while queue:
            yield from finish_oldest()
