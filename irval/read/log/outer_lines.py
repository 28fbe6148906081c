"""Which of the lines outside any `impl` belong to a dump. Each function takes lines without their prefix."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irval.read.log import intent, line_patterns, mesa_errors

# A field as Mesa prints it. Without a `shader:` line above, nothing else tells a field from a commit's subject.
_PRINTED_FIELD = re.compile(r"[a-z0-9]++[_-][\w-]++\s*:\s*(?:[-0-9{][\w{}', -]*+|true|false|[A-Z_]++)$")
_PLAIN_FIELD = re.compile(r"(?:name|label):|[a-z ]++: (?:[0-9]++|true|false)$|Unhandled stage")
_DAMAGED = re.compile(
    r"shader\s*:\s*\w+$|(?:s\S{2,7}|\S{0,4}der:?)\s*MESA_SHADER_"  # The first line.
    r"|[a-z0-9]++_\w++\s*+=?\s*+[0-9][0-9, ]*+$"  # A field.
    r"|.*\bINTERP_MODE_"  # A variable.
)
_MOST_WRAPS = 40


def headerless_start(lines: Sequence[str]) -> int:
    """Where a dump with no `shader:` line starts, among the lines above its first `impl`."""
    start = len(lines)
    for at in reversed(range(len(lines))):
        line = lines[at]
        if _is_declaration(line) or _is_stray(lines, at, start):
            start = at
        elif line and not _is_aside(line) and not _may_continue_declaration(lines, at):
            break
    declared = next((at for at in range(start) if _is_declaration(lines[at]) and "INTERP_" in lines[at]), start)
    if declared < len(lines) and declared and line_patterns.ELISION.match(lines[declared - 1]):
        return declared - 1  # Other declarations were left out.
    return declared


def _is_declaration(line: str) -> bool:
    return bool(line_patterns.DECLARATION.match(line)) and not intent.is_prose(line)


def _is_stray(lines: Sequence[str], at: int, start: int) -> bool:
    """Whether a line is a field, or a damaged part of the dump that starts at `start`."""
    code = line_patterns.code_of(lines[at])
    if _PRINTED_FIELD.match(code):
        return True
    if intent.has_english(code) or code.endswith(":"):
        return False
    misspelt = (
        code.startswith("d") and "_" in code.partition(" ")[0] and " " in code and intent.starts_like_keyword(code)
    )
    misplaced = at + 1 == start and any(each.match(code) for each in (line_patterns.RESULT, line_patterns.EFFECT))
    return misspelt or misplaced or bool(_DAMAGED.match(code))


def _is_aside(line: str) -> bool:
    """Whether a line may stand inside the top of a dump, but does not show that the dump has started."""
    is_known = line_patterns.ELISION.match(line) or _PLAIN_FIELD.match(line)
    return line.startswith("//") or bool(is_known) or mesa_errors.ends_error(line)


def _may_continue_declaration(lines: Sequence[str], at: int) -> bool:
    """Whether a line may be the rest of a declaration that mail wrapped."""
    if intent.has_english(lines[at]) or lines[at].startswith("```"):
        return False
    for above in reversed(lines[max(at - _MOST_WRAPS, 0) : at]):
        if not above or _is_declaration(above):
            return bool(above)
    return False


def trailing(lines: Sequence[str]) -> list[int]:
    """The positions of what a dump has below its last `impl`: functions without one, and Mesa's additional errors."""
    kept: list[int] = []
    in_errors, declaration = False, ""
    for at, line in enumerate(lines):
        is_error = line.startswith("error:") or mesa_errors.ends_error(line)
        is_wrapped = bool(line) and any(map(mesa_errors.ends_error, lines[at + 1 : at + 2])) and kept[-1:] == [at - 1]
        in_errors = (in_errors and (is_error or is_wrapped or not line)) or bool(mesa_errors.HEADING.match(line))
        if line_patterns.FUNCTION.match(line) and not intent.is_prose(line):
            declaration = line
        elif declaration and line and (line.startswith("(") or _is_unfinished(declaration)):
            declaration += f" {line}"
        else:
            declaration = ""
        if in_errors or declaration or not line or line.startswith("//"):
            kept.append(at)
    return kept


def _is_unfinished(declaration: str) -> bool:
    """Whether a function's declaration stops ahead of its name, or inside its parameters."""
    parameters = declaration.partition(" (")[2]
    return " " not in declaration or (bool(parameters) and not parameters.endswith(")") and len(declaration) < 2_000)


def header_end(lines: Sequence[str]) -> int:
    """Where a header that no `impl` follows ends, among the lines below its `shader:`."""
    end = 0
    for at, line in enumerate(lines):
        is_field = line_patterns.HEADER_FIELD.fullmatch(line) and not intent.is_prose(line)
        if _is_declaration(line) or (is_field and not any(lines[end:at])) or mesa_errors.ends_error(line):
            end = at + 1
    return end
