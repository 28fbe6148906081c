"""The verdicts of dumps seen before. A per-pass log repeats a dump after each pass that changes nothing."""

from __future__ import annotations

from collections import OrderedDict
from hashlib import blake2b
from typing import NamedTuple

from irval.ir import Source
from irval.triage.verdict import Verdict

CAPACITY = 30_000_000  # Bytes, by the estimate in `VerdictCache.put`.
_ENTRY_SIZE, _LINE_SIZE, _DIAGNOSTIC_SIZE = 500, 100, 300


def fingerprint(source: Source) -> bytes:
    """Equal for dumps that get the same verdict, wherever they stand and whatever their prefix."""
    problems = [(problem.kind, problem.message, source.position(problem.span.line)) for problem in source.problems]
    text = "\n".join([repr((problems, source.mesa_failed)), *source.lines])
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


class _Entry(NamedTuple):
    verdict: Verdict
    origin: Source | None
    """The dump that the diagnostics point into; not kept if there are none."""
    size: int


class VerdictCache:
    """When it is full, the entries used longest ago go."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._entries: OrderedDict[bytes, _Entry] = OrderedDict()
        self._room = capacity

    def __contains__(self, key: bytes) -> bool:
        return key in self._entries

    def get(self, key: bytes, source: Source) -> Verdict | None:
        """The verdict, with its diagnostics on the lines and columns of `source`."""
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        verdict, origin, _ = self._entries[key]
        if origin is None:
            return verdict
        return verdict._replace(diagnostics=tuple(one.moved(origin, source) for one in verdict.diagnostics))

    def put(self, key: bytes, source: Source, verdict: Verdict) -> None:
        """For a key that is not in the cache."""
        size = _ENTRY_SIZE + sum(len(field or "") for field in verdict.identity)
        if verdict.diagnostics:
            size += sum(_DIAGNOSTIC_SIZE + len(one.message) for one in verdict.diagnostics)
            size += _LINE_SIZE * len(source.lines) + sum(map(len, source.lines))
        self._entries[key] = _Entry(verdict, source if verdict.diagnostics else None, size)
        self._room -= size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1].size
