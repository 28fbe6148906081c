"""Mesa 25.1 and later can print a value with its debug name, `%5.total`. The grammar would take that for a swizzle."""

from __future__ import annotations

import re

_HAS_DEBUG_NAME = re.compile(r"%[0-9]++\.[^=%\n]++(?<= )= ")
_DEFINITION = re.compile(r"^[ \t]*+(?:con |div )?[0-9x]++ ++(%[0-9]++)(\.[^=%\n]++)(?<= )= ", re.MULTILINE)
_NAMED_VALUE = re.compile(r"(%[0-9]+)(\.[^%\n]+)")


def without_debug_names(lines: list[str], text: str) -> list[str]:
    """The lines with spaces in place of those names, so that columns stay. `text` is the dump's lines, joined."""
    if not _HAS_DEBUG_NAME.search(text):
        return lines
    names: dict[str, set[str]] = {}  # Each function numbers its values afresh, so one number may have several.
    for value, name in _DEFINITION.findall(text):
        names.setdefault(value, set()).add(name.rstrip())

    def blank(found: re.Match[str]) -> str:
        # A swizzle, a member or a bracket may follow the name directly, so take the longest name that is defined.
        value, rest = found.groups()
        length = max((len(name) for name in names.get(value, ()) if rest.startswith(name)), default=0)
        return value + " " * length + rest[length:]

    return _NAMED_VALUE.sub(blank, "\n".join(lines)).split("\n")
