"""Telling which earlier dump of a log shows the same shader as this one.

Mesa gives a shader no id. Its stage, source hash, name and label narrow the choice, but the first dumps have neither
hash nor name, and variants of one shader share both. Among the dumps that they allow, the most alike one wins.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from irval.ir import Source
from irval.triage.verdict import Identity

_FRONT_ENDS = frozenset({"glsl_to_nir", "spirv_to_nir", "prog_to_nir", "tgsi_to_nir"})  # Their dump opens a shader.

_NUMBERING = re.compile(r"(?:%|ssa_|block_|\bb|#)\d+| +")
# Past either limit, the shaders seen longest ago are forgotten.
_MAX_SHADERS = 512
_MAX_LINES = 500_000
_MAX_CANDIDATES = 16
# Shares of lines in common. Between the two, a dump may be either the work of a drastic pass or another shader.
_UNRELATED_BELOW = 0.2
_SAME_FROM = 0.6
_EXPECTED_BONUS = 0.2  # For a dump with the very same header, or one that still awaits its first pass.


class LatestDump(NamedTuple):
    """The most recent dump of one shader."""

    identity: Identity
    source: Source
    broken_rules: frozenset[str]
    """Empty if it is valid."""
    line_hashes: frozenset[int]
    """Of its lines without their numbering, which any pass may change."""


class Ancestor(NamedTuple):
    """The dump before this one of the same shader. If it is not `certain`, it may be of a similar shader."""

    dump: LatestDump
    certain: bool


class Lineage:
    """The latest dump of each shader of a log."""

    def __init__(self) -> None:
        self._latest: dict[Source, LatestDump] = {}
        self._maybe_superseded: set[Source] = set()
        self._line_count = 0

    def follow(self, source: Source, identity: Identity, broken_rules: frozenset[str]) -> Ancestor | None:
        """Record a dump, and return the one before it of the same shader."""
        lines = frozenset(map(hash, _NUMBERING.sub("", "\n".join(source.lines)).split("\n")))
        current = LatestDump(identity, source, broken_rules, lines)
        if source.label in _FRONT_ENDS:
            ancestor = None
            # The same source may be compiled again, and would then resemble these leftovers more than its own dumps.
            for leftover in list(self._maybe_superseded):
                self._forget(leftover)
        else:
            ancestor = self._take_ancestor(current)
        self._latest[source] = current
        self._line_count += len(source.lines)
        while len(self._latest) > _MAX_SHADERS or (
            self._line_count > _MAX_LINES and len(self._latest) > _MAX_CANDIDATES
        ):
            self._forget(next(iter(self._latest)))
        return ancestor

    def _take_ancestor(self, current: LatestDump) -> Ancestor | None:
        identity = current.identity
        allowed = [dump for dump in reversed(self._latest.values()) if _may_become(dump.identity, identity)]

        def score(dump: LatestDump) -> float:
            expected = dump.identity == identity or dump.source.label in _FRONT_ENDS
            return _likeness(dump, current) + (_EXPECTED_BONUS if expected else 0)

        best = max(allowed[:_MAX_CANDIDATES], key=score, default=None)
        if best is None:
            return None
        likeness, same_source = _likeness(best, current), bool(best.identity.source_hash)
        if likeness < _UNRELATED_BELOW and not same_source:
            return None
        if likeness >= _SAME_FROM or best.identity != identity:
            self._forget(best.source)
        else:
            self._maybe_superseded.add(best.source)  # Both stay, and later dumps choose.
        return Ancestor(best, same_source or likeness >= _SAME_FROM)

    def _forget(self, source: Source) -> None:
        del self._latest[source]
        self._maybe_superseded.discard(source)
        self._line_count -= len(source.lines)


def _may_become(earlier: Identity, later: Identity) -> bool:
    """Mesa fills in these fields as it goes, and some drivers add `-` and a variant's number to the name."""
    return (
        earlier.stage == later.stage
        and earlier.source_hash in ("", later.source_hash)
        and earlier.label in ("", later.label)
        and (
            earlier.name in ("", later.name)
            or (bool(earlier.source_hash) and later.name.startswith(f"{earlier.name}-"))
        )
    )


def _likeness(one: LatestDump, other: LatestDump) -> float:
    """The share of their lines that two dumps have in common."""
    common = len(one.line_hashes & other.line_hashes)
    return common / (len(one.line_hashes) + len(other.line_hashes) - common)
