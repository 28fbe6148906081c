"""Telling which earlier dump of a log shows the same shader as this one.

Mesa gives a shader no id. Its stage, source hash, name and label narrow the choice, but the first dumps have neither
hash nor name, and variants of one shader share both. Among the dumps that they allow, the most alike one wins.
That choice can be wrong, so an invalid dump is remembered even after a valid one has been taken for its successor.
"""

from __future__ import annotations

import re
from collections import deque
from functools import lru_cache
from typing import NamedTuple

from irval.ir import Source
from irval.triage.verdict import Identity

_FRONT_ENDS = frozenset({"glsl_to_nir", "spirv_to_nir", "prog_to_nir", "tgsi_to_nir"})  # Their dump opens a shader.

_NUMBERING = re.compile(r"(?:%|ssa_|block_|\bb|#)\d+| +")
# Past either limit, the shaders seen longest ago are forgotten.
_MAX_SHADERS = 512
_MAX_LINES = 500_000
_KEPT_HOWEVER_LONG = 16
_MAX_HEALED = 512
# Shares of lines in common. Between the two, a dump may be either the work of a drastic pass or another shader.
_UNRELATED_BELOW = 0.2
_SAME_FROM = 0.6
_EXPECTED_BONUS = 0.2  # For a dump with the very same header, or one that still awaits its first pass.
_RIVAL_DISTANCE = 2  # How many times as far from an invalid dump as its valid ancestor a rival may be.
_REVIVED_LINES = 4  # A pass may bring back fewer by chance.
_MAX_PAST_LINES = 20_000
_MAX_MEANINGS = 4


class History:
    """What the dumps of one shader have in common. It stands for that shader."""

    def __init__(self) -> None:
        self._line_hashes: set[int] = set()
        self.was_nameless = False
        self.earlier_meanings: deque[Source] = deque(maxlen=_MAX_MEANINGS)
        """The dump before each step that was found to change the meaning, rightly or not."""

    def goes_back(self, before: frozenset[int], after: frozenset[int]) -> bool:
        """Record a step, and tell whether most of the lines that it brings in were in earlier dumps."""
        added = after - before
        revived = len(added & self._line_hashes)
        if len(self._line_hashes) < _MAX_PAST_LINES:
            self._line_hashes |= before
        return revived >= max(_REVIVED_LINES, len(added) / 2)


class LatestDump(NamedTuple):
    """The most recent dump of one shader."""

    identity: Identity
    source: Source
    broken_rules: frozenset[str]
    """Empty if it is valid."""
    line_hashes: frozenset[int]
    """Of its lines without their numbering, which any pass may change."""
    history: History
    unseen_passes: tuple[str, ...] = ()
    """The passes since then whose dumps may be of this shader, but could not be read."""

    @property
    def is_linked(self) -> bool:
        """Whether linking is known to be over. Mesa 25.0 and later name a GLSL shader only then."""
        return self.history.was_nameless and self.identity.name.startswith("GLSL")


class Ancestor(NamedTuple):
    """The dump before this one of the same shader. If it is not `certain`, it may be of a similar shader."""

    dump: LatestDump
    certain: bool
    broken_rival: LatestDump | None = None
    """If `dump` is valid and this one is not: an earlier dump with this one's fault, which may be its true ancestor."""
    goes_back: bool = False
    """Whether this dump brings back earlier code, as it does when a driver starts another variant from a copy."""


class Lineage:
    """The latest dump of each shader of a log."""

    def __init__(self) -> None:
        self._latest: dict[Source, LatestDump] = {}
        self._maybe_superseded: set[Source] = set()
        self._healed: deque[LatestDump] = deque(maxlen=_MAX_HEALED)
        """Invalid dumps that are no longer the latest of any shader, though no invalid one took their place."""
        self._line_count = 0
        self._openers: set[str] = set()
        """The passes that were the first to print some shader. Their next dump may again be of a new one."""

    def pass_over(self, identity: Identity, label: str) -> None:
        """Record a dump that could not be read. Its header, too, may have lost fields."""
        for source, dump in self._latest.items():
            if _may_become(dump.identity, identity) or _may_become(identity, dump.identity):
                unseen = tuple(dict.fromkeys([*dump.unseen_passes, label]))
                self._latest[source] = dump._replace(unseen_passes=unseen)

    def follow(self, source: Source, identity: Identity, broken_rules: frozenset[str]) -> Ancestor | None:
        """Record a dump, and return the one before it of the same shader."""
        current = LatestDump(identity, source, broken_rules, frozenset(map(_line_hash, source.lines)), History())
        if source.label in _FRONT_ENDS:
            ancestor = None
            # The same source may be compiled again, and would then resemble these leftovers more than its own dumps.
            for leftover in list(self._maybe_superseded):
                self._forget(leftover)
        else:
            ancestor = self._take_ancestor(current)
            if ancestor is not None:
                current = current._replace(history=ancestor.dump.history)
            elif source.label:
                self._openers.add(source.label)
        current.history.was_nameless |= not identity.name
        self._latest[source] = current
        self._line_count += len(source.lines)
        while len(self._latest) > _MAX_SHADERS or (
            self._line_count > _MAX_LINES and len(self._latest) > _KEPT_HOWEVER_LONG
        ):
            self._forget(next(iter(self._latest)))
        return ancestor

    def _take_ancestor(self, current: LatestDump) -> Ancestor | None:
        identity = current.identity
        allowed = [dump for dump in reversed(self._latest.values()) if _may_become(dump.identity, identity)]

        def score(dump: LatestDump) -> float:
            expected = dump.identity == identity or dump.source.label in _FRONT_ENDS
            return _likeness(dump, current) + (_EXPECTED_BONUS if expected else 0)

        best = max(allowed, key=score, default=None)
        if best is None:
            return None
        likeness, same_source = _likeness(best, current), bool(best.identity.source_hash)
        if likeness < _UNRELATED_BELOW and not same_source:
            return None
        rival = self._broken_rival(current, likeness) if current.broken_rules and not best.broken_rules else None
        # A later variant of the same source may come to look like the last dump of an earlier one.
        is_overtaken = same_source and best is not next(dump for dump in allowed if dump.identity == best.identity)
        if likeness >= _SAME_FROM or best.identity != identity:
            self._forget(best.source, still_broken=bool(current.broken_rules))
        else:
            self._maybe_superseded.add(best.source)  # Both stay, and later dumps choose.
        may_be_new = current.source.label in self._openers and current.source.label != best.source.label
        certain = same_source or (likeness >= _SAME_FROM and not may_be_new)
        goes_back = best.history.goes_back(best.line_hashes, current.line_hashes) or is_overtaken
        return Ancestor(best, certain, rival, goes_back)

    def _broken_rival(self, current: LatestDump, likeness_to_valid: float) -> LatestDump | None:
        """A pass can change much, so a rival need not be the most alike, only nearly so."""
        for dump in (*reversed(self._latest.values()), *reversed(self._healed)):
            shares_fault = dump.broken_rules & current.broken_rules and _may_become(dump.identity, current.identity)
            if shares_fault and 1 - _likeness(dump, current) <= _RIVAL_DISTANCE * (1 - likeness_to_valid):
                return dump
        return None

    def _forget(self, source: Source, still_broken: bool = False) -> None:
        dump = self._latest.pop(source)
        if dump.broken_rules and not still_broken:
            self._healed.append(dump)
        self._maybe_superseded.discard(source)
        self._line_count -= len(source.lines)


@lru_cache(maxsize=20_000)
def _line_hash(line: str) -> int:
    return hash(_NUMBERING.sub("", line))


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
