"""A structural diff of two shaders: the numbers of values, blocks and same-named variables do not count.

Lines are paired by what they say without those numbers. A pair is unchanged if its operands are paired too, or if the
only reason that they are not is a line that the diff already shows. So a change appears once, not again at each user.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

from irval.ir import Shader
from irval.print.align import Keys, Pair, align, follow_operands
from irval.print.rows import Row, rows
from irval.text import printable

__all__ = ["DiffLine", "Hunk", "diff", "diff_text"]

_UNDEFINED = -1
_COLOURS = {"-": "\x1b[31m", "+": "\x1b[32m", "@": "\x1b[36m"}


class DiffLine(NamedTuple):
    sign: Literal[" ", "-", "+"]
    text: str
    """In current syntax. A `-` line has the old shader's numbers, and the others have the new one's."""


class Hunk(NamedTuple):
    """Neighbouring changes with their context. The two lines are where it starts in each file, or 0 if unknown."""

    old_line: int
    new_line: int
    lines: tuple[DiffLine, ...]


def diff(old: Shader, new: Shader, *, context: int = 3, header: bool = True) -> list[Hunk]:
    """How two shaders differ; empty if only in numbering. Without `header`, only variables and bodies count."""
    old_rows, new_rows = rows(old, header), rows(new, header)
    shared = _detail_names(old_rows) & _detail_names(new_rows)
    shapes: dict[Hashable, int] = {}
    before, after = _Side(old_rows, shared, shapes), _Side(new_rows, shared, shapes)
    return list(_hunks(old_rows, new_rows, _Pairing(before, after).unchanged(), context))


def diff_text(hunks: Sequence[Hunk], old_name: str = "old", new_name: str = "new", colour: bool = False) -> str:
    """Laid out as a unified diff, and safe for a terminal. Empty if there are no hunks."""
    lines = [f"--- {old_name}", f"+++ {new_name}"] if hunks else []
    for hunk in hunks:
        starts = [f"{sign}{line} " for sign, line in (("-", hunk.old_line), ("+", hunk.new_line)) if line]
        lines += [f"@@ {''.join(starts)}@@", *(sign + text for sign, text in hunk.lines)]
    lines = [printable(line) for line in lines]
    if colour:
        lines = [f"{_COLOURS[line[0]]}{line}\x1b[0m" if line[0] in _COLOURS else line for line in lines]
    return "".join(f"{line}\n" for line in lines)


def _detail_names(side: list[Row]) -> set[Hashable]:
    return {name for row in side for name, _ in row.details}


class _Side:
    """One shader's rows as numbers. A read is the row that defines the operand, and which of its results it is."""

    def __init__(self, side: list[Row], shared: set[Hashable], shapes: dict[Hashable, int]) -> None:
        homes = {defined: (n, slot) for n, row in enumerate(side) for slot, defined in enumerate(row.defines)}
        self.reads: list[list[int]] = []
        numbers = []
        for row in side:
            places = [homes.get(read, (_UNDEFINED, 0)) for read in row.reads]
            details = frozenset(detail for detail in row.details if detail[0] in shared)
            numbers.append(shapes.setdefault((row.shape, details, *[slot for _, slot in places]), len(shapes)))
            self.reads.append([n for n, _ in places])
        self.keys = Keys.of(numbers, self.reads)


class _Pairing:
    def __init__(self, old: _Side, new: _Side) -> None:
        self.old, self.new = old, new
        self.pairs = follow_operands(align(old.keys, new.keys), old.keys, new.keys, old.reads, new.reads)
        self.to_new = {_UNDEFINED: _UNDEFINED, **dict(self.pairs)}
        self.to_old = {j: i for i, j in self.to_new.items()}
        self.old_gaps = _gap_numbers(len(old.reads), self.to_new)
        self.new_gaps = _gap_numbers(len(new.reads), self.to_old)
        # What the surviving users of each old row read now. If they disagree, they have changed themselves.
        self.heirs: dict[int, set[int]] = {}
        for i, j in self.pairs:
            for was, now in zip(old.reads[i], new.reads[j], strict=True):
                self.heirs.setdefault(was, set()).add(now)

    def unchanged(self) -> list[Pair]:
        return [(i, j) for i, j in self.pairs if all(map(self._same_operand, self.old.reads[i], self.new.reads[j]))]

    def _same_operand(self, was: int, now: int) -> bool:
        if self.to_new.get(was) == now:
            return True
        removed, inserted = was not in self.to_new, now not in self.to_old
        if not removed and not inserted:
            return False
        if _UNDEFINED in (was, now):
            return True  # Its definition went or came.
        if self.old.keys.upstream[was] == self.new.keys.upstream[now]:
            return True  # A duplicate, or a line that moved.
        if len(self.heirs[was]) > 1:
            return False
        if removed and inserted:
            return self.old_gaps[was] == self.new_gaps[now] or self.old.keys.shapes[was] == self.new.keys.shapes[now]
        # A step was taken out of the flow of values, or put into it.
        return self.to_old[now] in self.old.reads[was] if removed else self.to_new[was] in self.new.reads[now]


def _gap_numbers(count: int, paired: dict[int, int]) -> list[int]:
    """How many paired rows come before each row. Unpaired rows with equal numbers stand in each other's place."""
    numbers = [0]
    for row in range(count):
        numbers.append(numbers[-1] + (row in paired))
    return numbers


def _hunks(old: list[Row], new: list[Row], unchanged: list[Pair], context: int) -> Iterator[Hunk]:
    script: list[tuple[DiffLine, int, int]] = []
    i = j = 0
    for next_i, next_j in [*unchanged, (len(old), len(new))]:
        script += [(DiffLine("-", old[n].text), n, j) for n in range(i, next_i)]
        script += [(DiffLine("+", new[n].text), next_i, n) for n in range(j, next_j)]
        if next_j < len(new):
            script.append((DiffLine(" ", new[next_j].text), next_i, next_j))
        i, j = next_i + 1, next_j + 1
    spans: list[list[int]] = []
    for place, (line, _, _) in enumerate(script):
        if line.sign == " ":
            continue
        if not spans or place - context > spans[-1][1]:
            spans.append([max(place - context, 0), 0])
        spans[-1][1] = place + context + 1
    old_lines, new_lines = _file_lines(old), _file_lines(new)
    for start, stop in spans:
        _, i, j = script[start]
        yield Hunk(old_lines[i], new_lines[j], tuple(line for line, _, _ in script[start:stop]))


def _file_lines(side: list[Row]) -> list[int]:
    """The line of each row, and of the end. A row with none, such as a brace, is taken to follow the one before."""
    lines = []
    line = 0
    for row in side:
        line = row.line or (line and line + 1)
        lines.append(line)
    return [*lines, line]
