"""Finding excerpts among the lines outside any dump: some blocks or instructions, or an error of Mesa's alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from irval.read.limits import MAX_PREFIX_LENGTH
from irval.read.log import intent, line_patterns, mesa_errors
from irval.read.log.dump import Dump, bare_lines
from irval.read.log.labels import LOOK_BACK
from irval.read.log.line_patterns import Row
from irval.read.log.prefix import Prefix

_STATEMENT_START = 100
"""How many characters are enough to recognize a statement."""
_FEWEST_BESIDE_A_DUMP = 3
_MOST_WRAPS = 8
_MOST_QUOTATIONS = 1_000
_QUOTE_MARKS = re.compile(r"[\s>*+|#/-]*+(?:[0-9]++[:|]?)?\s*+$")
_PIECE_OF_CODE = re.compile(r"^[(&]|\w=\w|/\*|\*/|\)$|^(?:preds:|succs:|b(?:lock_)?[0-9])")
_VALUE = re.compile(r"(?:%|ssa_)([0-9]+)")


def _code_start(text: str) -> int | None:
    """Where an instruction or a block's label starts in a line, which may have any prefix."""
    if "%" not in text and "ssa_" not in text and "block " not in text:
        return None
    head = text[: MAX_PREFIX_LENGTH + _STATEMENT_START]
    found = line_patterns.INSTRUCTION.search(head) or line_patterns.LABEL.search(head)
    return found.start() if found else None


def first_code(rows: Sequence[Row]) -> int:
    """The position of the first row that may be part of an excerpt, or else the number of rows."""
    return next((at for at, (_, text) in enumerate(rows) if _code_start(text) is not None), len(rows))


def find_excerpts(rows: Sequence[Row]) -> Iterator[Dump]:
    """The excerpts among some rows, in order."""
    at = done = 0
    while at < len(rows):
        dump = _code_around(rows, at, done) or _error_alone(rows, at, done)
        at += 1
        if dump is not None:
            while at < len(rows) and rows[at][0] <= dump.numbers[-1]:
                at += 1
            done = at
            yield dump


def without_quotations(dumps: Iterable[Dump]) -> Iterator[Dump]:
    """Beside a dump, a line or two of NIR only quote it, as prose and back ends do. Alone, they are excerpts."""
    quotations: list[Dump] = []
    alone = True
    for dump in dumps:
        if dump.excerpt and _is_slight(dump.lines):
            if len(quotations) < _MOST_QUOTATIONS:
                quotations.append(dump)
        else:
            if dump.excerpt and alone:
                yield from quotations
            alone, quotations = alone and dump.excerpt, []
            yield dump
    if alone:
        yield from quotations


def _is_slight(lines: Sequence[str]) -> bool:
    if any(mesa_errors.VALIDATOR in line for line in lines) or _ends_function(lines):
        return False
    return sum(bool(line_patterns.STATEMENT.match(line)) for line in lines) < _FEWEST_BESIDE_A_DUMP


def _ends_function(lines: Sequence[str]) -> bool:
    """Only the end block's label has nothing between it and a brace."""
    return len(lines) > 1 and lines[-2].endswith(":") and lines[-1].endswith("}")


def _code_around(rows: Sequence[Row], anchor: int, earliest: int) -> Dump | None:
    """The excerpt that has its first instruction or label in the row `anchor`, if there is one."""
    start = _code_start(rows[anchor][1])
    if start is None:
        return None
    lead = rows[anchor][1][:start]
    if intent.has_english(lead) or lead.endswith(("`", "= ")):
        return None
    prefix = Prefix(lead)
    first = anchor
    while first > earliest and line_patterns.STATEMENT.match(line := _bare(prefix, rows[first - 1])):
        if line_patterns.FUNCTION.match(line) or intent.is_prose(line):
            break
        first -= 1
    dump = _excerpt(prefix, rows, first, _end(prefix, rows, anchor))
    # A back end's complaint quotes one instruction, after words that would pass for a prefix.
    return dump if len(dump.lines) > 1 or _QUOTE_MARKS.match(lead) else None


def _bare(prefix: Prefix, row: Row) -> str:
    return bare_lines(prefix, [row])[0]


def _end(prefix: Prefix, rows: Sequence[Row], anchor: int) -> int:
    """The position after an excerpt's last row. It ends at prose, and where another version of its code starts."""
    mentioned: set[str] = set()
    defined: set[str] = set()
    end, pause, wraps = anchor + 1, 0, 0
    for at in range(anchor, len(rows)):
        text = rows[at][1]
        line = text[prefix.end(text) or 0 :].strip()
        if line_patterns.FUNCTION.match(line) or intent.is_prose(line):
            break
        if line_patterns.STATEMENT.match(line) or line_patterns.CLOSES.match(line):
            name = _defined_name(line)
            if name in defined or (pause and name in mentioned):
                return pause or end
            defined.update(filter(None, [name]))
            if " phi " not in line:  # Only a phi may use a value ahead of its definition.
                mentioned.update(_VALUE.findall(line))
            end, wraps = at + 1, 0
            if (
                line == "}"
                and _ends_function([rows[at - 1][1], line])
                and not text[prefix.end(text) or 0 :][0].isspace()
            ):
                break
        elif not line or line_patterns.ELISION.match(line):
            pause, wraps = end, _MOST_WRAPS
        elif line.startswith("error:") or mesa_errors.ends_error(line) or mesa_errors.HEADING.match(line):
            end, wraps = at + 1, 0
        elif wraps < _MOST_WRAPS and _may_be_wrapped(line, rows[at - 1][1]):
            end, wraps = at + 1, wraps + 1
        else:
            break
    return end


def _defined_name(line: str) -> str | None:
    if label := line_patterns.LABEL.match(line):
        return f"b{label[1]}"
    found = line_patterns.INSTRUCTION.match(line)
    return found[1] if found else None


def _may_be_wrapped(line: str, above: str) -> bool:
    """Whether a line that is no statement may be the rest of the one above, or a damaged one."""
    if (
        line.startswith(("```", "~~~"))
        or (line.endswith(":") and line not in ("preds:", "succs:"))
        or intent.has_english(line)
    ):
        return False
    unfinished = above.endswith((",", "=", "//", ":")) or above.count("(") > above.count(")")
    if unfinished or _PIECE_OF_CODE.search(line[:_STATEMENT_START]):
        return True
    return intent.starts_like_keyword(line) if line.isalpha() else intent.could_be_statement(line)


def _error_alone(rows: Sequence[Row], at: int, earliest: int) -> Dump | None:
    """The error of Mesa's that ends in the row `at`, if one does."""
    number, text = rows[at]
    if mesa_errors.VALIDATOR not in text:
        return None
    if place := mesa_errors.quoted_error(text):
        dump = _excerpt(Prefix(""), rows, at, at)
        dump.add(number, text[: place[1]], place[0])
        return dump
    if mesa_errors.ends_error(text):
        for first in reversed(range(max(at - _MOST_WRAPS, earliest), at)):
            lead, mark, _ = rows[first][1].rpartition("error:")
            if mark:
                return _excerpt(Prefix(lead[:MAX_PREFIX_LENGTH]), rows, first, at + 1)
    return None


def _excerpt(prefix: Prefix, rows: Sequence[Row], start: int, end: int) -> Dump:
    dump = Dump(prefix, rows[max(start - LOOK_BACK, 0) : start])
    dump.excerpt = True
    dump.take_lines(rows[start:end])
    return dump
