"""Where Mesa's versions differ outside the grammar: header keys, debug names, and what is too old to read."""

from __future__ import annotations

import re

from irval.ir.nodes import Shader
from irval.ir.source import Source

_CURRENT_KEYS = {
    "local_size": "workgroup_size",
    "shared": "shared_size",
    "ubos": "num_ubos",
    "ray_queries": "ray queries",
}
_TRAILING_COMMENT = re.compile(r"(?:^|\s)//.*")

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
_HAS_DEBUG_NAME = re.compile(r"%[0-9]++\.[^\s=%]++ = ")
_DEBUG_NAME = re.compile(r"^[ \t]*+(?:con |div )?[0-9x]++ ++(%[0-9]++\.[^\s=]++) = ", re.MULTILINE)
_NAMED_VALUE = re.compile(r"(%[0-9]+)(\.[^\s,()]{1,200})")


def header_field(shader: Shader, source: Source, key: str, value: str, line: int) -> None:
    value = _TRAILING_COMMENT.sub("", value).strip()
    if key == "shader":
        shader.stage = value.removeprefix("MESA_SHADER_").lower()
        return
    key = key.replace("-", "_").replace(" ", "_")
    key = _CURRENT_KEYS.get(key, key)
    # Old Mesa prints the size of shared memory twice, and one may be a stale 0.
    if key not in shader.info or value != "0":
        shader.info[key], source.header_lines[key] = value, line


def too_old(sign: str) -> str:
    return f"this is NIR from before Mesa 19 (it has {sign}); irval reads Mesa 19 and later"


def sign_of_age(line: str) -> str | None:
    """What shows that a line which does not parse is from before Mesa 19, if anything does."""
    return next((sign for sign, pattern in _BEFORE_MESA_19.items() if re.search(pattern, line[:2000])), None)


def hidden_sign_of_age(shader: Shader, text: str) -> tuple[str, int] | None:
    """The same for a dump whose lines do parse, with the line that shows it. `text` is its lines, joined."""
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


def without_debug_names(lines: list[str], text: str) -> list[str]:
    """With debug information, Mesa 25.1 and later print a value as `%5.total`. Blank those names, keeping columns."""
    names = set(_DEBUG_NAME.findall(text)) if _HAS_DEBUG_NAME.search(text) else None
    if not names:
        return lines

    def blank(found: re.Match[str]) -> str:
        # A swizzle, a member or a bracket may follow the name directly.
        ends = (end for end in range(len(found[0]), len(found[1]), -1) if found[0][:end] in names)
        end = next(ends, len(found[1]))
        return found[1].ljust(end) + found[0][end:]

    return _NAMED_VALUE.sub(blank, "\n".join(lines)).split("\n")
