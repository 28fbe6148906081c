"""Mesa 25.1 and later can print a value with its debug name, `%5.total`. The grammar would take that for a swizzle."""

from __future__ import annotations

import re

_HAS_DEBUG_NAME = re.compile(r"%[0-9]++\.[^\s=%]++ = ")
_DEFINITION = re.compile(r"^[ \t]*+(?:con |div )?[0-9x]++ ++(%[0-9]++\.[^\s=]++) = ", re.MULTILINE)
_NAMED_VALUE = re.compile(r"(%[0-9]+)(\.[^\s,()]{1,200})")


def without_debug_names(lines: list[str], text: str) -> list[str]:
    """The lines with spaces in place of those names, so that columns stay. `text` is the dump's lines, joined."""
    if not _HAS_DEBUG_NAME.search(text):
        return lines
    names = set(_DEFINITION.findall(text))

    def blank(found: re.Match[str]) -> str:
        # A swizzle, a member or a bracket may follow the name directly, so take the longest name that is defined.
        operand, value = found[0], found[1]
        for end in range(len(operand), len(value), -1):
            if operand[:end] in names:
                return value.ljust(end) + operand[end:]
        return operand

    return _NAMED_VALUE.sub(blank, "\n".join(lines)).split("\n")
