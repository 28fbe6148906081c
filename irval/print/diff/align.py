"""Pairing the lines of two shaders, in order, in time close to linear.

NIR repeats itself, so a line's text with its numbers masked says little about which line it is. Each line therefore has
two more keys: a hash of all that it is computed from, and a hash of all that is computed from it. A change spoils the
first only downstream and the second only upstream, so every other line keeps at least one. Between two changes both are
spoiled, and two keys that look only at a line's neighbours take over.

Lines whose key is unique on both sides anchor the pairing, as in patience diff; what lies between is scored in windows.
Throughout, `i` and `left` are lines of the old shader, and `j` and `right` lines of the new.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

_ANCHOR_ROUNDS = 6  # Each round reads every unpaired line once.
_WINDOW = 32  # Lines of each side that are scored against each other at once.
_NEAR = 8  # How many lines count as a line's neighbours.

UNDEFINED = -1
"""In place of a line: the definition of an operand that has none."""
_NO_LINE = -1

Pair = tuple[int, int]
Reads = Sequence[list[int]]
"""For each line, the lines that define its operands."""


class Keys(NamedTuple):
    """One number per line in each list. Only lines of one shape are ever paired."""

    shapes: Sequence[int]
    upstream: Sequence[int]
    downstream: Sequence[int]
    local: Sequence[int]
    """The shape, and how far above each operand is defined if that is near."""
    run_ahead: Sequence[int]
    """The local keys of this line and the next few."""

    @staticmethod
    def of(shapes: Sequence[int], reads: Reads) -> Keys:
        upstream, local = list(shapes), list(shapes)
        for line, operands in enumerate(reads):
            far = near = hash((shapes[line],))
            for read in operands:
                far = hash((far, upstream[read] if read != UNDEFINED else 0))
                near = hash((near, line - read if line - read < _NEAR else _NEAR))
            upstream[line], local[line] = far, near
        downstream = [0] * len(shapes)
        for line in reversed(range(len(shapes))):
            downstream[line] = hash((shapes[line], downstream[line]))
            for position, read in enumerate(reads[line]):
                if 0 <= read < line:
                    downstream[read] += hash((position, downstream[line]))
        run_ahead = list(map(hash, zip_longest(*(local[ahead:] for ahead in range(_NEAR)), fillvalue=0)))
        return Keys(shapes, upstream, downstream, local, run_ahead)


def align(old: Keys, new: Keys) -> list[Pair]:
    """Pairs of an old and a new line, rising in both."""
    pairs: list[Pair] = []
    gaps = [(range(len(old.shapes)), range(len(new.shapes)), 0)]
    while gaps:
        left, right, rounds = gaps.pop()
        alike = _alike_at_start(old, new, left, right)
        pairs += zip(left[:alike], right[:alike], strict=True)
        left, right = left[alike:], right[alike:]
        small = max(len(left), len(right)) <= _WINDOW
        anchors = [] if small or rounds == _ANCHOR_ROUNDS else _anchors(old, new, left, right)
        if not anchors:
            pairs += _by_windows(old, new, left, right)
            continue
        pairs += anchors
        bounds = [(left.start - 1, right.start - 1), *anchors, (left.stop, right.stop)]
        for (i, j), (next_i, next_j) in pairwise(bounds):
            if next_i - i > 1 and next_j - j > 1:
                gaps.append((range(i + 1, next_i), range(j + 1, next_j), rounds + 1))
    return sorted([(i, j) for i, j in pairs if old.shapes[i] == new.shapes[j]])


def follow_operands(pairs: list[Pair], old: Keys, new: Keys, old_reads: Reads, new_reads: Reads) -> list[Pair]:
    """Correct lines that were paired with a look-alike. Each moves to a line nearby whose operands match its own."""
    partner = {UNDEFINED: UNDEFINED, **dict(pairs)}

    def fits(i: int, j: int) -> bool:
        return old.shapes[i] == new.shapes[j] and list(map(partner.get, old_reads[i])) == new_reads[j]

    owner = {j: i for i, j in pairs}
    mended: list[Pair] = []
    last = _NO_LINE
    for i in range(len(old_reads)):
        j = partner.pop(i, _NO_LINE)
        if j <= last or not fits(i, j):
            for nearby in range(last + 1, min(last + 1 + _NEAR, len(new_reads))):
                if owner.get(nearby, _NO_LINE) > i and fits(owner[nearby], nearby):
                    break  # That pair is sound, and this line must stay above it.
                if fits(i, nearby):
                    j = nearby
                    break
        if j > last:
            mended.append((i, j))
            partner[i] = last = j
    return mended


def _alike_at_start(old: Keys, new: Keys, left: range, right: range) -> int:
    for count, (i, j) in enumerate(zip(left, right, strict=False)):
        if old.upstream[i] != new.upstream[j]:
            return count
    return min(len(left), len(right))


def _anchors(old: Keys, new: Keys, left: range, right: range) -> list[Pair]:
    """The longest rising run of the pairs that share a key with no other line."""
    candidates: set[Pair] = set()
    for old_keys, new_keys in zip(old, new, strict=True):
        in_old, in_new = _unique(old_keys, left), _unique(new_keys, right)
        candidates.update([(in_old[key], in_new[key]) for key in in_old.keys() & in_new.keys()])
    return _longest_rising_run(candidates)


def _longest_rising_run(pairs: set[Pair]) -> list[Pair]:
    """A longest increasing subsequence, by patience sorting."""
    tails: list[Pair] = []  # For each length, the run of that length that ends lowest.
    ends: list[int] = []  # The new line of each of `tails`.
    before: dict[Pair, Pair | None] = {}
    for pair in sorted(pairs, key=lambda pair: (pair[0], -pair[1])):
        length = bisect_left(ends, pair[1])
        before[pair] = tails[length - 1] if length else None
        if length == len(tails):
            tails.append(pair)
            ends.append(pair[1])
        else:
            tails[length], ends[length] = pair, pair[1]
    run = []
    last = tails[-1] if tails else None
    while last is not None:
        run.append(last)
        last = before[last]
    return run[::-1]


def _unique(keys: Sequence[int], lines: range) -> dict[int, int]:
    """The line of each key that only one of `lines` has."""
    found: dict[int, int] = {}
    for line in lines:
        found[keys[line]] = _NO_LINE if keys[line] in found else line
    return {key: line for key, line in found.items() if line != _NO_LINE}


def _by_windows(old: Keys, new: Keys, left: range, right: range) -> Iterator[Pair]:
    """Slide a window down both sides, and trust the first half of each best pairing."""
    while left and right:
        if old.run_ahead[left[0]] == new.run_ahead[right[0]]:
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
    gains = [[_gain(old, new, i, j) if old.shapes[i] == new.shapes[j] else 0 for j in right] for i in left]
    scores = [[0] * (len(right) + 1) for _ in range(len(left) + 1)]
    for x in reversed(range(len(left))):
        row, below, gain, best = scores[x], scores[x + 1], gains[x], 0
        for y in reversed(range(len(right))):
            score = max(below[y], below[y + 1] + gain[y]) if gain[y] else below[y]
            row[y] = best = score if score > best else best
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


def _gain(old: Keys, new: Keys, i: int, j: int) -> int:
    """The worth of pairing two lines of one shape. Being computed from the same things counts most."""
    gain = 1
    if old.upstream[i] == new.upstream[j]:
        gain += 2
    if old.downstream[i] == new.downstream[j]:
        gain += 1
    if old.local[i] == new.local[j]:
        gain += 1
    return gain
