"""A structural diff of two shaders: the numbers of values, blocks and same-named variables do not count.

Lines are paired by what they say without those numbers. A pair is unchanged if its operands are paired too, or if the
only reason that they are not is a line that the diff already shows. So a change appears once, not again at each user.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

import click

from irval.ir import Shader
from irval.print.diff.align import UNDEFINED, Keys, Pair, align, follow_operands
from irval.print.diff.rows import Row, rows_of
from irval.text import printable_line

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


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
    old_rows, new_rows = rows_of(old, header), rows_of(new, header)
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
    lines = [printable_line(line) for line in lines]
    if colour:
        lines = [click.style(line, fg=_COLOURS[line[0]]) if line[0] in _COLOURS else line for line in lines]
    return "".join(f"{line}\n" for line in lines)


def _detail_names(side: list[Row]) -> set[Hashable]:
    return {name for row in side for name, _ in row.details}


class _Side:
    """One shader's rows as numbers. `reads` has, for each row, the rows that define its operands.

    Only the details that are `shared` by both shaders count. `shapes` numbers the shapes of both.
    """

    def __init__(self, side: list[Row], shared: set[Hashable], shapes: dict[Hashable, int]) -> None:
        definitions: dict[object, tuple[int, int]] = {}
        for position, row in enumerate(side):
            for result, defined in enumerate(row.defines):
                definitions[defined] = position, result
        self.reads: list[list[int]] = []
        numbers = []
        for row in side:
            places = [definitions.get(read, (UNDEFINED, 0)) for read in row.reads]
            details = frozenset((name, value) for name, value in row.details if name in shared)
            shape = row.shape, details, *[result for _, result in places]
            numbers.append(shapes.setdefault(shape, len(shapes)))
            self.reads.append([position for position, _ in places])
        self.keys = Keys.of(numbers, self.reads)


class _Pairing:
    """Which rows correspond. `i` is always a position in the old shader, and `j` one in the new."""

    def __init__(self, old: _Side, new: _Side) -> None:
        self.old, self.new = old, new
        self.pairs = follow_operands(align(old.keys, new.keys), old.keys, new.keys, old.reads, new.reads)
        self.to_new = {UNDEFINED: UNDEFINED, **dict(self.pairs)}
        self.to_old = {j: i for i, j in self.to_new.items()}
        self.old_gaps = _gap_numbers(len(old.reads), self.to_new)
        self.new_gaps = _gap_numbers(len(new.reads), self.to_old)
        # What the surviving users of each old row read now. If they disagree, they have changed themselves.
        self.replacements: dict[int, set[int]] = {}
        for i, j in self.pairs:
            for was, now in zip(old.reads[i], new.reads[j], strict=True):
                self.replacements.setdefault(was, set()).add(now)

    def unchanged(self) -> list[Pair]:
        return [(i, j) for i, j in self.pairs if all(map(self._same_operand, self.old.reads[i], self.new.reads[j]))]

    def _same_operand(self, was: int, now: int) -> bool:
        """Whether an operand that row `was` defined, and row `now` defines, leaves its user unchanged."""
        if self.to_new.get(was) == now:
            return True
        removed, inserted = was not in self.to_new, now not in self.to_old
        if not removed and not inserted:
            return False
        if UNDEFINED in (was, now):
            return True  # Its definition went or came.
        if self.old.keys.upstream[was] == self.new.keys.upstream[now]:
            return True  # A duplicate, or a line that moved.
        if len(self.replacements[was]) > 1:
            return False
        if removed and inserted:
            return self.old_gaps[was] == self.new_gaps[now] or self.old.keys.shapes[was] == self.new.keys.shapes[now]
        # A step was taken out of the flow of values, or put into it.
        return self.to_old[now] in self.old.reads[was] if removed else self.to_new[was] in self.new.reads[now]


def _gap_numbers(count: int, paired: dict[int, int]) -> list[int]:
    """How many paired rows come before each row. Unpaired rows with equal numbers stand in each other's place."""
    numbers = [0]
    for row in range(count):
        numbers.append(numbers[-1] + 1 if row in paired else numbers[-1])
    return numbers


def _hunks(old: list[Row], new: list[Row], unchanged: list[Pair], context: int) -> Iterator[Hunk]:
    script: list[tuple[DiffLine, int, int]] = []  # Every line, with its position in the old and the new rows.
    i = j = 0
    for next_i, next_j in [*unchanged, (len(old), len(new))]:
        script += [(DiffLine("-", old[n].text), n, j) for n in range(i, next_i)]
        script += [(DiffLine("+", new[n].text), next_i, n) for n in range(j, next_j)]
        if next_j < len(new):
            script.append((DiffLine(" ", new[next_j].text), next_i, next_j))
        i, j = next_i + 1, next_j + 1
    changes = [place for place, (line, _, _) in enumerate(script) if line.sign != " "]
    old_lines, new_lines = _file_lines(old), _file_lines(new)
    for span in _with_context(changes, context):
        _, i, j = script[span.start]
        yield Hunk(old_lines[i], new_lines[j], tuple(line for line, _, _ in script[span]))


def _with_context(changes: list[int], context: int) -> list[slice]:
    """The span around each change. Spans that touch are joined."""
    spans: list[slice] = []
    for place in changes:
        start = max(place - context, 0)
        if spans and start <= spans[-1].stop:
            start = spans.pop().start
        spans.append(slice(start, place + context + 1))
    return spans


def _file_lines(side: list[Row]) -> list[int]:
    """The line of each row, and of the end. A row with none, such as a brace, is taken to follow the one before."""
    lines = []
    line = 0
    for row in side:
        if row.line:
            line = row.line
        elif line:
            line += 1
        lines.append(line)
    return [*lines, line]
