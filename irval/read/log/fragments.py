"""Recognizing NIR that makes up no shader: a dump that has lost its start, and the mixed lines of two dumps.

To parse either would be to invent faults, so the scanner only says what happened to them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from irval.read.limits import MAX_PREFIX_LENGTH
from irval.read.log import line_patterns, mesa_errors
from irval.read.log.dump import Dump, Row
from irval.read.log.prefix import Prefix

HEADLESS = "the dump is cut short: its start is missing, with `impl NAME {`, so these lines are not checked"
MIXED = "the lines of two dumps are mixed here, so they are not checked; make the driver compile on one thread"

_STATEMENT_START = 100
"""How many characters are enough to recognize a statement."""
_LABEL = re.compile(r"\b(?:con |div )?block (?:b|block_)([0-9]{1,10}):")
_INSTRUCTION = re.compile(
    r"(?<![\w.])(?:(?:con |div )?(?:[0-9]{1,2}(?:x[0-9?]+)? +%|vec[0-9]+ +[0-9]+ (?:con |div )?ssa_)([0-9]+) = "
    r"|(?:@|intrinsic )[a-z]\w* \()"
)
_GLOBAL = re.compile(r"\s*decl_(?:function |var .*, [0-9]+\)$)")


def find_headless(rows: Sequence[Row]) -> tuple[int, Dump] | None:
    """Find a dump that has lost its start among rows outside any `impl`. Returns its first row's position, and it.

    The end of a function shows one, and so do instructions that Mesa annotated. Any other instructions are taken for
    quotations, as in a back end's messages or in the prose around a dump.
    """
    remnants = [at for at in range(len(rows)) if _is_remnant(rows, at)]
    if not remnants:
        return None
    text = rows[remnants[0]][1]
    found = _statement_in(text)
    prefix = Prefix(text[: found.start()] if found else "")

    def farthest_nir(at: int, step: int) -> int:
        """The last row of NIR that can be reached without crossing anything else."""
        for row in range(at + step, len(rows) if step > 0 else -1, step):
            end = prefix.end(rows[row][1])
            line = "" if end is None else rows[row][1][end:].strip()
            if line_patterns.STATEMENT.match(line) or mesa_errors.ends_error(line):
                at = row
            elif line and not (line_patterns.ELISION.match(line) or mesa_errors.HEADING.match(line)):
                break
        return at

    first = farthest_nir(remnants[0], -1)
    dump = Dump(prefix, rows[:first])
    for row in dump.unprefixed(rows[first : farthest_nir(remnants[-1], 1) + 1]):
        dump.add(*row)
    dump.flaw = "truncated", HEADLESS
    return (first, dump) if dump.lines else None


def _is_remnant(rows: Sequence[Row], at: int) -> bool:
    """Whether a row can only come from a dump: it is an end block's label, or a statement that Mesa annotated."""
    text, following = rows[at][1], rows[at + 1][1] if at + 1 < len(rows) else ""
    if text.endswith(":") and following.endswith("}"):  # Only the end block's label has nothing after it.
        return _statement_in(text) is not None
    return (mesa_errors.ends_error(following) or mesa_errors.ends_error(text)) and _statement_in(text) is not None


def _statement_in(text: str) -> re.Match[str] | None:
    head = text[: MAX_PREFIX_LENGTH + _STATEMENT_START]
    return _INSTRUCTION.search(head) or _LABEL.search(head)


def is_mixed(body: Sequence[str]) -> bool:
    """Whether an `impl` has what Mesa never prints in one: blocks out of order, a value defined twice, a global."""
    labels = [int(found[1]) for line in body if (found := _LABEL.match(line.lstrip()))]
    values = [found[1] for line in body if (found := _INSTRUCTION.match(line.lstrip())) and found[1]]
    return labels != list(range(len(labels))) or len(set(values)) < len(values) or any(map(_GLOBAL.match, body))
