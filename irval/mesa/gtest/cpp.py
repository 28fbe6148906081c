"""The lines of a C++ function, and the names, literals and conversions in them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from textwrap import wrap

from irval.mesa.spellings import Fields, Value

INDENT = "   "

_WIDTH = 100
_LONGEST_STEM = 32
_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")
_MESAS_PREFIXES = ("nir_", "glsl_", "type_size_")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]|(?<=\?)\?')
_RAW_IS_SAFE = re.compile(r'(?:(?!\)")[ -~\n])*')
_LARGEST_DECIMAL = 4096


class Code:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 1
        self._names: set[str] = set()

    def add(self, *lines: str) -> None:
        self.lines += [INDENT * self._depth + line for line in lines]

    def comment(self, text: str) -> None:
        first, *rest = wrap(_harmless_in_comment(text), _WIDTH - len(INDENT * self._depth) - len("/*  */"))
        if rest:
            self.add(f"/* {first}", *(f" * {line}" for line in rest), " */")
        else:
            self.add(f"/* {first} */")

    def paragraph(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def indent(self, steps: int) -> None:
        """There are no braces, because a value of NIR outlives the loop that defines it."""
        self._depth += steps

    def name(self, text: str, suffix: object) -> str:
        """A new name that is like `text`. The suffix keeps it from being a keyword, a macro or a fixture's member."""
        stem = first = f"{name_like(text)}_{suffix}"
        if stem.startswith(_MESAS_PREFIXES):
            stem = first = f"the_{stem}"
        count = 1
        while stem in self._names:
            count += 1
            stem = f"{first}_{count}"
        self._names.add(stem)
        return stem

    def declare(self, c_type: str, name: str, value: str) -> str:
        self.add(f"{c_type}{'' if c_type.endswith('*') else ' '}{name} = {value};")
        return name

    def assign(self, prefix: str, fields: Fields) -> None:
        for path, value in fields.items():
            self.add(f"{prefix}{path} = {number(value) if isinstance(value, int) else value};")


def name_like(text: str) -> str:
    stem = _NOT_IN_A_NAME.sub("_", text.lower())[:_LONGEST_STEM].strip("_") or "unnamed"
    return f"n{stem}" if stem[0].isdigit() else stem


def call(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(str, arguments))})"


def braces(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def boolean(value: object) -> str:
    return "true" if value else "false"


def number(value: int) -> str:
    return hex(value) if value > _LARGEST_DECIMAL else str(value)


def as_enum(c_type: str, value: Value) -> str:
    """C++ makes an enum of no number, and flags that are joined are a number."""
    if isinstance(value, int):
        return f"({c_type}){value}"
    return f"({c_type})({value})" if "|" in value else value


def string(text: str | None) -> str:
    """A literal. An octal escape has three digits, so it never takes in the character that follows."""
    if text is None:
        return "NULL"

    def escape(found: re.Match[bytes]) -> bytes:
        return b"\\" + found[0] if found[0] in b'"\\?' else b"\\n" if found[0] == b"\n" else b"\\%03o" % ord(found[0])

    return f'"{_NEEDS_ESCAPE.sub(escape, text.encode(errors="surrogateescape")).decode()}"'


def long_string(text: str) -> str:
    """A literal of several lines."""
    if _RAW_IS_SAFE.fullmatch(text):
        return f'R"({text})"'
    return "\n".join(map(string, text.splitlines(keepends=True)))


def _harmless_in_comment(text: str) -> str:
    visible = re.sub(r"[^ -~]|\\", "?", " ".join(text.split()))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible)
