"""Recognizing NIR from before Mesa 19, which irval refuses by name rather than calling it invalid."""

from __future__ import annotations

import re

from irval.ir.nodes import Shader

_SEARCHED_LENGTH = 2_000
_BEFORE_MESA_19 = {
    "`decl_overload`": r"^decl_overload\b",
    "a function `returning` a type": r"^decl_function \S+ .*\breturning\b",
    "a value with no bit size": r"^vec[0-9]+ ssa_[0-9]",
    "a register with no bit size": r"^decl_reg vec[0-9]+ r[0-9]",
    "an intrinsic with a list of variables": r"\bintrinsic \w+ \([^()]*\) \([^()]*\) \(",
}
# The last releases of Mesa 18 print as 19 does, but for these.
_MESA_18 = {
    "32-bit booleans": re.compile(r" 32 ssa_[0-9]+ = (?:[fi](?:lt|ge|eq|ne)|ult|uge|[fi]2b|b2[fi])!? "),
    "the mode `local`": re.compile(r"= deref_var &\S+ \(local "),
}
_SINCE_MESA_19 = re.compile(r" 1 (?:con |div )?ssa_|function_temp|shader_temp| = mov |ubos:|source_sha1|error: ")


def message(sign: str) -> str:
    return f"this is NIR from before Mesa 19 (it has {sign}); irval reads Mesa 19 and later"


def sign_in_line(line: str) -> str | None:
    """What shows that a line which does not parse is from before Mesa 19, if anything does."""
    start = line[:_SEARCHED_LENGTH]
    return next((sign for sign, pattern in _BEFORE_MESA_19.items() if re.search(pattern, start)), None)


def sign_in_shader(shader: Shader, text: str) -> tuple[str, int] | None:
    """What shows that a dump which parses is from Mesa 18, and on which line. `text` is its lines, joined."""
    source = shader.source
    if source is None or "block_" not in text:
        return None
    for end in (function.end_block for function in shader.functions):
        if end.index == 0 and "block_0" in source.lines[source.position(end.line)]:
            return "an end block named block_0", end.line
    for sign, pattern in _MESA_18.items():
        if (found := pattern.search(text)) and not _SINCE_MESA_19.search(text):
            return sign, source.numbers[text.count("\n", 0, found.start())]
    return None
