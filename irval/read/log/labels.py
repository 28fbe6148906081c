"""What the lines just before a dump say about it: the pass that made it, a heading, or Mesa's banner."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

LOOK_BACK = 200
"""How many lines before a dump are kept with it. They name the passes that ran since the dump before."""
FINISHED = " (finished)"
"""Since Mesa 26.1, a pass that ran others, or ran inside another, is named again above its dump, with this."""

_LABEL_REACH = 8
_SEARCHED_LENGTH = 1_000
_BANNER = re.compile(r"NIR validation failed (?:after (\S+)|with [0-9]+ errors|(.+))")
_ERROR_COUNT = re.compile(r"[0-9]+ errors?:")
_PASS_NAME = re.compile(rf"([A-Za-z_][\w:]*\w(?:\(\w+\))?)(?:{re.escape(FINISHED)})?")


def find_label(before: Sequence[str]) -> tuple[str | None, bool]:
    """The pass or heading that the lines name, and whether they are Mesa's report of a failure."""
    lines = [line for line in reversed(before[-_LABEL_REACH:]) if line]
    for distance, line in enumerate(lines):
        if banner := _BANNER.search(line[:_SEARCHED_LENGTH]):
            return (banner[1] or banner[2] or "").removesuffix(":") or None, True
        if (name := _PASS_NAME.fullmatch(line)) and ("_" in line or distance == 0):
            return name[1], False
        if distance == 0 and "NIR" in line and line.endswith(":"):
            return line.removesuffix(":"), False
    return None, bool(lines and _ERROR_COUNT.fullmatch(lines[0]))


def pass_lines(lines: Iterable[str]) -> list[str]:
    """Those lines that announce a pass, or say that one has finished."""
    return [line for line in lines if "_" in line and _PASS_NAME.fullmatch(line)]
