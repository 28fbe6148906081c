"""A structural diff of two shaders: the numbers of values, blocks and same-named variables do not count.

Lines are paired by what they say without those numbers. A pair is unchanged if its operands are paired too, or if a
line that the diff shows says what took their place. So a change appears once, not again at each user.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import click

from irval.ir import Shader
from irval.print.diff.naming import Naming
from irval.print.diff.pairing import Pairing
from irval.print.diff.rows import Row, rows_of
from irval.text import printable_line

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}

Edit = tuple[Literal[" ", "-", "+"], str, int, int]
"""A line's sign, its text if it changed, and its position in the old rows and in the new."""


class DiffLine(NamedTuple):
    sign: Literal[" ", "-", "+"]
    text: str
    """In current syntax, and in the new shader's numbering."""


class Hunk(NamedTuple):
    """Neighbouring changes with their context. The two lines are where it starts in each file, or 0 if unknown."""

    old_line: int
    new_line: int
    lines: tuple[DiffLine, ...]


def diff(old: Shader, new: Shader, *, context: int = 3, header: bool = True) -> list[Hunk]:
    """How two shaders differ; empty if only in numbering. Without `header`, only variables and bodies count."""
    return list(_hunks(rows_of(old, header), rows_of(new, header), context))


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


def edit_script(pairing: Pairing) -> list[Edit]:
    """Every line of the diff, changed or not."""
    old, new, naming = pairing.old_rows, pairing.new_rows, Naming(pairing)
    script: list[Edit] = []
    i = j = 0
    for next_i, next_j in [*pairing.unchanged, (len(old), len(new))]:
        if i < next_i or j < next_j:
            script += [("-", naming.removed(n), n, j) for n in range(i, next_i)]
            script += [("+", naming.inserted(n), next_i, n) for n in range(j, next_j)]
        if next_j < len(new):
            script.append((" ", "", next_i, next_j))
        i, j = next_i + 1, next_j + 1
    return script


def _hunks(old: list[Row], new: list[Row], context: int) -> Iterator[Hunk]:
    script = edit_script(Pairing(old, new))
    changes = [place for place, (sign, *_) in enumerate(script) if sign != " "]
    old_lines, new_lines = _file_lines(old), _file_lines(new)
    for span in _with_context(changes, context):
        *_, i, j = script[span.start]
        yield Hunk(
            old_lines[i],
            new_lines[j],
            tuple(DiffLine(sign, text or new[at].text) for sign, text, _, at in script[span]),
        )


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
