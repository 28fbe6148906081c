"""Finding excerpts among the lines outside any dump: some blocks or instructions, or an error of Mesa's alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from irval.read.limits import MAX_PREFIX_LENGTH
from irval.read.log import intent, line_patterns, mesa_errors, skipped
from irval.read.log.dump import Dump, bare_lines
from irval.read.log.labels import LOOK_BACK
from irval.read.log.line_patterns import Row
from irval.read.log.mesa_errors import MOST_WRAPS
from irval.read.log.prefix import Prefix

_STATEMENT_START = 100
"""How many characters are enough to recognize a statement."""
_FEWEST_BESIDE_A_DUMP = 3
_MOST_QUOTATIONS = 1_000
"""How many are held back to see whether a dump follows."""
_MOST_WARNINGS = 5
_STRAY = re.compile(
    r"\s*+(?:MESA_SHADER_\w++$|decl_(?:var|reg) |impl \w++ ?\{ ?(?:[@0-9]|[a-z]++ ?\})"
    r"|(?:workgroup_size|shared_size|scratch|float_controls_execution_mode): [0-9])"
)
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
        dump = _code_around(rows, at, done) or _error_alone(rows, at, done) or _stray(rows, at)
        at += 1
        if dump is not None:
            while at < len(rows) and rows[at][0] <= dump.numbers[-1]:
                at += 1
            done = at
            yield dump


def without_quotations(dumps: Iterable[Dump], path: str) -> Iterator[Dump]:
    """Beside a dump, a line or two of NIR only quote it, and are skipped with a warning. Alone, they are excerpts."""
    quotations: list[Dump] = []
    alone, warnings = True, count()
    for dump in dumps:
        is_quotation = dump.excerpt and _is_slight(dump.lines)
        alone = alone and dump.excerpt
        if is_quotation:
            quotations.append(dump)
        if not alone:
            for quotation in quotations:
                _warn_of(quotation, path, next(warnings))
        elif is_quotation and len(quotations) < _MOST_QUOTATIONS:
            continue  # A dump may yet follow.
        else:
            yield from filter(_shows_code, quotations)
        quotations = []
        if not is_quotation:
            yield dump
    yield from filter(_shows_code, quotations)


def _warn_of(quotation: Dump, path: str, earlier: int) -> None:
    if earlier <= _MOST_WARNINGS:
        subject = "this line" if len(quotation.lines) == 1 else f"this, down to line {quotation.numbers[-1]},"
        more = "; so is more below" if earlier == _MOST_WARNINGS else ""
        skipped.warn(path, quotation.numbers[0], f"warning: {subject} is NIR outside any dump, and is skipped{more}")


def _shows_code(dump: Dump) -> bool:
    return len(dump.lines) > 1 or not _is_stray(dump.lines[0])


def _is_stray(text: str) -> bool:
    """Whether a line is a stage, a variable, a size or an `impl`, which a shader would miss."""
    return _STRAY.match(text) is not None and not intent.has_english(text.rpartition(" ")[0])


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
        text = rows[at][1][prefix.end(rows[at][1]) or 0 :]
        line = text.strip()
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
            if text == "}" and _ends_function([rows[at - 1][1], text]):
                break
        elif not line or line.startswith("^") or line_patterns.ELISION.match(line):
            pause, wraps = end, MOST_WRAPS
        elif line.startswith("error:") or mesa_errors.ends_error(line) or mesa_errors.HEADING.match(line):
            end, wraps = at + 1, 0
        elif wraps < MOST_WRAPS and _may_be_wrapped(line, rows[at - 1][1]):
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
    is_heading = line.endswith(":") and line not in ("preds:", "succs:")
    if is_heading or line.startswith(("```", "~~~")) or intent.has_english(line):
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
        for first in reversed(range(max(at - MOST_WRAPS, earliest), at)):
            lead, mark, _ = rows[first][1].rpartition("error:")
            if mark:
                return _excerpt(Prefix(lead[:MAX_PREFIX_LENGTH]), rows, first, at + 1)
    return None


def _stray(rows: Sequence[Row], at: int) -> Dump | None:
    return _excerpt(Prefix(""), rows, at, at + 1) if _is_stray(rows[at][1]) else None


def _excerpt(prefix: Prefix, rows: Sequence[Row], start: int, end: int) -> Dump:
    dump = Dump(prefix, rows[max(start - LOOK_BACK, 0) : start])
    dump.excerpt = True
    dump.take_lines(rows[start:end])
    return dump
