"""Pairing the lines of two shaders, in order, in time close to linear.

NIR repeats itself, so a line's text with its numbers masked says little about which line it is. Each line therefore has
two more keys: a hash of all that it is computed from, and a hash of all that is computed from it. A change spoils the
first only downstream and the second only upstream, so every other line keeps at least one. Between two changes both are
spoiled, and two keys that look only at a line's neighbours take over.

Lines whose key is unique on both sides anchor the pairing, as in patience diff; what lies between is scored in windows.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_ANCHOR_ROUNDS = 6  # Each round reads every unpaired line once.
_WINDOW = 32
_NEAR = 8

Pair = tuple[int, int]
Reads = Sequence[list[int]]
"""For each line, the lines that define its operands; -1 stands for an undefined one."""


class Keys(NamedTuple):
    """One number per line in each list. Only lines of one shape are ever paired."""

    shapes: Sequence[int]
    upstream: Sequence[int]
    downstream: Sequence[int]
    local: Sequence[int]
    """The shape, and how far above each operand is defined if that is near."""
    passage: Sequence[int]
    """The local keys of this line and the next few."""

    @staticmethod
    def of(shapes: Sequence[int], reads: Reads) -> Keys:
        upstream = list(shapes)
        for line, operands in enumerate(reads):
            upstream[line] = hash((shapes[line], *[upstream[read] if read >= 0 else 0 for read in operands]))
        downstream = [0] * len(shapes)
        for line in reversed(range(len(shapes))):
            downstream[line] = hash((shapes[line], downstream[line]))
            for position, read in enumerate(reads[line]):
                if 0 <= read < line:
                    downstream[read] += hash((position, downstream[line]))
        local = [
            hash((shapes[line], *[min(line - read, _NEAR) for read in operands])) for line, operands in enumerate(reads)
        ]
        passage = [hash(tuple(local[line : line + _NEAR])) for line in range(len(local))]
        return Keys(shapes, upstream, downstream, local, passage)


def align(old: Keys, new: Keys) -> list[Pair]:
    """Pairs of an old and a new line, rising in both."""
    pairs: list[Pair] = []
    gaps = [(range(len(old.shapes)), range(len(new.shapes)), 0)]
    while gaps:
        left, right, rounds = gaps.pop()
        while left and right and old.upstream[left[0]] == new.upstream[right[0]]:
            pairs.append((left[0], right[0]))
            left, right = left[1:], right[1:]
        small = max(len(left), len(right)) <= _WINDOW
        anchors = [] if small or rounds == _ANCHOR_ROUNDS else _anchors(old, new, left, right)
        if not anchors:
            pairs += _by_windows(old, new, left, right)
            continue
        pairs += anchors
        fences = [(left.start - 1, right.start - 1), *anchors, (left.stop, right.stop)]
        for (i, j), (next_i, next_j) in pairwise(fences):
            if next_i - i > 1 and next_j - j > 1:
                gaps.append((range(i + 1, next_i), range(j + 1, next_j), rounds + 1))
    return sorted((i, j) for i, j in pairs if old.shapes[i] == new.shapes[j])


def follow_operands(pairs: list[Pair], old: Keys, new: Keys, old_reads: Reads, new_reads: Reads) -> list[Pair]:
    """Mend pairs that slipped onto a look-alike: prefer a line nearby whose operands are the partners of its own."""
    partner = {-1: -1, **dict(pairs)}

    def fits(i: int, j: int) -> bool:
        return old.shapes[i] == new.shapes[j] and [partner.get(read) for read in old_reads[i]] == new_reads[j]

    owner = {j: i for i, j in pairs}
    mended: list[Pair] = []
    last = -1
    for i in range(len(old_reads)):
        j = partner.pop(i, -1)
        if j <= last or not fits(i, j):
            for nearby in range(last + 1, min(last + 1 + _NEAR, len(new_reads))):
                if owner.get(nearby, -1) > i and fits(owner[nearby], nearby):
                    break  # That pair is sound, and this line must stay above it.
                if fits(i, nearby):
                    j = nearby
                    break
        if j > last:
            mended.append((i, j))
            partner[i] = last = j
    return mended


def _anchors(old: Keys, new: Keys, left: range, right: range) -> list[Pair]:
    """The longest rising run of the pairs that share a key with no other line."""
    candidates: set[Pair] = set()
    for old_keys, new_keys in zip(old, new, strict=True):
        in_new = _unique(new_keys, right)
        candidates.update((i, in_new[key]) for key, i in _unique(old_keys, left).items() if key in in_new)
    ends: list[int] = []
    tails: list[Pair] = []
    before: dict[Pair, Pair | None] = {}
    for pair in sorted(candidates, key=lambda pair: (pair[0], -pair[1])):
        length = bisect_left(ends, pair[1])
        before[pair] = tails[length - 1] if length else None
        ends[length : length + 1], tails[length : length + 1] = [pair[1]], [pair]
    run = []
    last = tails[-1] if tails else None
    while last is not None:
        run.append(last)
        last = before[last]
    return run[::-1]


def _unique(keys: Sequence[int], lines: range) -> dict[int, int]:
    found: dict[int, int] = {}
    for line in lines:
        found[keys[line]] = -1 if keys[line] in found else line
    return {key: line for key, line in found.items() if line >= 0}


def _by_windows(old: Keys, new: Keys, left: range, right: range) -> Iterator[Pair]:
    """Slide a window down both sides, and trust the first half of each best pairing."""
    while left and right:
        if old.passage[left[0]] == new.passage[right[0]]:
            yield left[0], right[0]
            left, right = left[1:], right[1:]
            continue
        best = _best_pairing(old, new, left[:_WINDOW], right[:_WINDOW])
        if max(len(left), len(right)) <= _WINDOW:
            yield from best
            return
        trusted = best[: _WINDOW // 2]
        yield from trusted
        if trusted:
            left, right = range(trusted[-1][0] + 1, left.stop), range(trusted[-1][1] + 1, right.stop)
        elif len(left) > len(right):
            left = left[_WINDOW // 2 :]
        else:
            right = right[_WINDOW // 2 :]


def _best_pairing(old: Keys, new: Keys, left: range, right: range) -> list[Pair]:
    """A longest common subsequence of shapes, in which a pair counts for more the more keys it shares."""
    columns = [(new.shapes[j], new.upstream[j], new.downstream[j], new.local[j]) for j in right]
    gains = []
    for i in left:
        shape, up, down, near = old.shapes[i], old.upstream[i], old.downstream[i], old.local[i]
        gains.append([s == shape and 1 + 2 * (u == up) + (d == down) + (n == near) for s, u, d, n in columns])
    scores = [[0] * (len(right) + 1) for _ in range(len(left) + 1)]
    for x in reversed(range(len(left))):
        row, below = scores[x], scores[x + 1]
        for y in reversed(range(len(right))):
            row[y] = max(below[y], row[y + 1], below[y + 1] + gains[x][y])
    pairs = []
    x = y = 0
    while scores[x][y]:
        if gains[x][y] and scores[x][y] == scores[x + 1][y + 1] + gains[x][y]:
            pairs.append((left[x], right[y]))
            x, y = x + 1, y + 1
        elif scores[x][y] == scores[x + 1][y]:
            x += 1
        else:
            y += 1
    return pairs
