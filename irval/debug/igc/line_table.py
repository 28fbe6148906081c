"""Where statements really start, which the line table of an unoptimised IGC build does not always say."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby, zip_longest

from irval.backend_gen.binary.dwarf.model import LineRow
from irval.backend_gen.binary.model import Symbol
from irval.backend_gen.isa import Decoded

_SourceLine = tuple[str, int]
_BARE_JUMP = re.compile(r"[\s{}]*(else\b[\s{]*|[\w\s]+:\s*)?(break|continue|return|goto\s+\w+)\s*;")
_COMMENT = re.compile(r"/\*.*?\*/")


def statement_rows(
    rows: Sequence[LineRow], code: Sequence[Decoded], symbol_at: Callable[[int], Symbol]
) -> list[LineRow]:
    """The rows at which to stop, in order of address.

    IGC marks the first row of each line, which may be one of several jumps to the statement, or hoisted code.
    Unoptimised statements load or store, so such a mark moves on to the part of its line that does.
    """
    offsets = [each.offset for each in code]
    marks: dict[_SourceLine, list[LineRow]] = defaultdict(list)
    for row in rows:
        if row.is_stmt:
            marks[_line_of(row)].append(row)

    misplaced: set[_SourceLine] = set()
    run_starts = [next(run) for _, run in groupby(rows, key=_line_of)]
    for row, following in zip_longest(run_starts, run_starts[1:]):
        line = _line_of(row)
        end = bisect_left(offsets, following.address) if following else len(code)
        ops = [each.instruction.op for each in code[bisect_left(offsets, row.address) : end]]
        if any(op.is_send for op in ops):
            if line in misplaced and symbol_at(row.address) is symbol_at(marks[line][0].address):
                marks[line] = [row]
                misplaced.remove(line)
        elif marks[line] == [row]:
            is_hoisted = following is not None and following.line < row.line
            if is_hoisted or any(op.is_branch for op in ops):
                misplaced.add(line)
    return sorted((row for marked in marks.values() for row in marked), key=lambda row: row.address)


def is_bare_jump(text: str) -> bool:
    """Whether a line of OpenCL C only jumps. IGC seldom gives such a line a row."""
    return _BARE_JUMP.match(_COMMENT.sub(" ", text)) is not None


def _line_of(row: LineRow) -> _SourceLine:
    return row.file, row.line
