"""The verdicts of dumps seen before. A per-pass log repeats a dump after each pass that changes nothing."""

from __future__ import annotations

import re
from collections.abc import MutableMapping
from hashlib import sha256
from typing import NamedTuple

from irval.ir import Source
from irval.triage.verdict import Verdict

_CAPACITY_BYTES = 30_000_000
# Roughly the bytes that Python needs for each, beside its text.
_ENTRY_OVERHEAD = 500
_LINE_OVERHEAD = 100
_DIAGNOSTIC_OVERHEAD = 300
_HASH_FIELD = re.compile(r"source_(?:blake3|sha1): (\{0x0*+[1-9a-f][0-9a-fx, ]*+\})")


def _source_hash(source: Source) -> str:
    """The hash on a header's second line, or else nothing. No rule reads it, and many sources give the same NIR."""
    found = _HASH_FIELD.fullmatch(source.lines[1]) if len(source.lines) > 1 else None
    return found[1] if found else ""


def fingerprint(source: Source) -> bytes:
    """Equal for dumps that get the same verdict, wherever they stand. The width of a prefix shows what mail wrapped."""
    problems = [(problem.kind, problem.message, source.position(problem.span.line)) for problem in source.problems]
    form = source.mesa_failed, source.coherent, source.excerpt, source.prefixed, source.margins
    lines, source_hash = source.lines.copy(), _source_hash(source)
    if source_hash:
        lines[1] = lines[1].removesuffix(source_hash)
    text = "\n".join([repr((problems, form, len(source_hash))), *lines])
    return sha256(text.encode(errors="surrogatepass")).digest()


class _Entry(NamedTuple):
    verdict: Verdict
    origin: Source | None
    """The dump that the diagnostics point into; not kept if there are none."""
    source_hash: str


class VerdictCache:
    """Verdicts by fingerprint. When it is full, the entries used longest ago go."""

    def __init__(self, capacity: int = _CAPACITY_BYTES) -> None:
        self._capacity = capacity
        self._entries: MutableMapping[bytes, _Entry] = {}

    def __contains__(self, key: bytes) -> bool:
        return key in self._entries

    def get(self, key: bytes, source: Source) -> Verdict | None:
        """The verdict, with its diagnostics on the lines and columns of `source`."""
        if key not in self._entries:
            return None
        verdict, origin, source_hash = self._entries[key]
        if source_hash and source_hash not in source.lines[1]:
            own_hash = verdict.identity.source_hash.replace(source_hash, _source_hash(source))
            verdict = verdict._replace(identity=verdict.identity._replace(source_hash=own_hash))
        if origin is None:
            return verdict
        moved = tuple(diagnostic.moved(origin, source) for diagnostic in verdict.diagnostics)
        return verdict._replace(diagnostics=moved)

    def put(self, key: bytes, source: Source, verdict: Verdict) -> None:
        """Keep a verdict, unless it alone would overfill the cache."""
        entry = _Entry(verdict, source if verdict.diagnostics else None, _source_hash(source))
        if _estimated_bytes(entry) > self._capacity:
            return
        if self._entries and isinstance(self._entries, dict):
            from cachetools import LRUCache  # A run with one dump need not load it.

            first, self._entries = self._entries, LRUCache(self._capacity, getsizeof=_estimated_bytes)
            self._entries.update(first)
        self._entries[key] = entry


def _estimated_bytes(entry: _Entry) -> int:
    verdict, origin, _ = entry
    size = _ENTRY_OVERHEAD + sum(len(field or "") for field in verdict.identity)
    size += sum(_DIAGNOSTIC_OVERHEAD + len(diagnostic.message) for diagnostic in verdict.diagnostics)
    if origin is not None:
        size += _LINE_OVERHEAD * len(origin.lines) + sum(map(len, origin.lines))
    return size
