"""Counting the braces that tell where an `impl` ends, in lines that may be wrapped, cut or another program's."""

from __future__ import annotations

import re
from functools import lru_cache

from irval.read.log import line_patterns

# What can be left of a line with a brace, once mail has wrapped it or a hand has mistyped it.
_PIECE = re.compile(
    r"""
      \S{0,5}\ ?(?:%|ssa_|r)[0-9]                    # of an `if`, from its condition on
    | [/*\s]*+(?:don't\ )?(?:flatten|unroll)\b       # of the comment on an `if` or a loop
    | .*(?:=\ \{|\{\ \(|\)\ \}|\(offsets\)|\),\ \{)  # of a variable or a gather, with the words ahead of the brace
    | (?:[\s{}(),=/*]|[-+]?[0-9][\w.]*+|-?inf|-?nan|true|false|null)++$  # of their numbers
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=256)
def nesting_change(line: str) -> int:
    """How many more braces a line opens than it closes. Those of another program's line do not count."""
    text = line.lstrip()
    if text == "}":
        return -1
    if line_patterns.OPENS.match(text):
        return 0 if text.partition("//")[0].rstrip().endswith("}") else 1
    if text.startswith("//"):
        return 1 if text.endswith(("flatten {", "unroll {")) and "if " not in text and "loop" not in text else 0
    code = line_patterns.code_of(text)
    if line_patterns.STATEMENT.match(code) or _PIECE.match(code) or line_patterns.CUT.search(code):
        return code.count("{") - code.count("}")
    return -1 if line_patterns.CLOSES.match(text) else 0
