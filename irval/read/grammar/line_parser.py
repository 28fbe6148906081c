"""Running lark on one line, and putting its complaints into words."""

from __future__ import annotations

import re
from functools import cache

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from irval.read.grammar.cache_files import grammar
from irval.read.grammar.tables import load_parser
from irval.read.grammar.trees import LineError, Node

_DESCRIPTIONS = {
    "$END": "the end of the line",
    "BLOCK": "a block such as b1",
    "CAST": "a pointer type such as (uint *)",
    "COUNT": "a number",
    "FUNCTION_NAME": "a function's name",
    "HEX": "a constant such as 0x1",
    "INDEX": "an index such as base=0",
    "INTEGER": "a number",
    "INTRINSIC": "an intrinsic's name",
    "LITERAL": "a number",
    "LOCATION": "a location such as (0, 0, 0)",
    "MEMBER": "->member",
    "OPCODE": "an opcode",
    "POINTEE": "a mode and type such as (function_temp vec4)",
    "SIZE": "a size such as 32 or 32x4",
    "SWIZZLE": "a swizzle such as .xy",
    "TEX_INDEX": "an index such as 0 (texture)",
    "TEX_ROLE": "the source's role, such as (coord)",
    "VALUE": "a value such as %1",
    "VARIABLE": "&variable",
    "WORD": "a type and a name",
}
_OLD_OR_RARE = {"ABS", "MINUS", "PREFETCH", "SEMICOLON"}
# Where one of these terminals is expected, so are many keywords. One description covers them all.
_COVERS_KEYWORDS = {"OPCODE": "an opcode or @intrinsic", "DECL_VAR": "a statement such as `32 %2 = iadd %0, %1`"}
_NEXT_WORD = re.compile(r"[%\w.]{1,40}|\S")


@cache
def _parser() -> Lark:
    return load_parser(grammar())


def parse_line(text: str) -> Node:
    try:
        return _parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise _Unexpected(text, error) from None


class _Unexpected(LineError):
    """lark's complaint. Wording it is slow, and wasted on a line that turns out to be another program's."""

    def __init__(self, text: str, error: UnexpectedCharacters | UnexpectedToken) -> None:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        found = None if at_end else _NEXT_WORD.search(text, error.pos_in_stream or 0)
        start, end = found.span() if found else (len(text), len(text) + 1)
        super().__init__(f"found `{found[0]}`" if found else "the line ends", start, end)
        self._parser = error.interactive_parser

    def __str__(self) -> str:
        expected = _describe(set(self._parser.accepts()))  # type: ignore[no-untyped-call]
        return f"expected {expected}, but {super().__str__()}"


def _describe(terminals: set[str]) -> str:
    for terminal, description in _COVERS_KEYWORDS.items():
        if terminal in terminals:
            return description
    literals = {each.name: f"`{each.pattern.value}`" for each in _parser().terminals if each.pattern.type == "str"}
    wording = literals | _DESCRIPTIONS
    choices = sorted({wording[name] for name in terminals - _OLD_OR_RARE if name in wording})
    if len(choices) <= 1:
        return "".join(choices)
    return f"{', '.join(choices[:-1])} or {choices[-1]}"
