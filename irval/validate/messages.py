"""Filling in a message: values and blocks are named as the dump names them, and sizes are put into words."""

from __future__ import annotations

import re
from collections.abc import Iterable
from string import Formatter
from typing import Any

from irval.ir import Block, Def, Function, Instr, Register, RegisterRead, RegisterWrite, Src, Variable
from irval.text import plural

_MOST_LISTED = 8
_COUNTED_NOUN = re.compile(r"#[^\W\d_]{3,}")  # Three letters or more, so that `#x` keeps its usual meaning.


def size_text(bit_size: int, components: int) -> str:
    """`32-bit`, or as NIR prints a vector's: `16x4`."""
    return f"{bit_size}-bit" if components == 1 else f"{bit_size}x{components or '??'}"


def _either(choices: Iterable[object]) -> str:
    """`16, 32 or 64`."""
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last


class MessageFormatter(Formatter):
    """`str.format`, where a node gives its name, a list its items, and a source stands for its value.

    `{:at}` adds the line of a node; `{:size}`, `{:bits}` and `{:width}` give the size of a value; `{:or}` lists
    choices; `{:modes}` joins modes as a deref does; and `{:#noun}` counts.
    """

    def __init__(self, old_syntax: bool) -> None:
        self._value_prefix = "ssa_" if old_syntax else "%"
        self._block_prefix = "block_" if old_syntax else "b"

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Src):
            value = value.value
        match format_spec:
            case "":
                return self._name(value)
            case "at":
                line = _line(value)
                return f"{self._name(value)} (line {line})" if line else self._name(value)
            case "size":
                return size_text(value.bit_size, value.num_components)
            case "bits":
                return plural(value.bit_size, "bit")
            case "width":
                return plural(value.num_components, "component")
            case "or":
                return _either(value)
            case "modes":
                return "|".join(value) or "no mode"
            case _ if _COUNTED_NOUN.fullmatch(format_spec):
                return plural(value, format_spec[1:])
        return format(value, format_spec)

    def _name(self, value: object) -> str:
        if type(value) is Def:
            return self._value_prefix + _number(value.index)
        if isinstance(value, Block):
            return self._block_prefix + _number(value.index)
        if isinstance(value, Variable | Function):
            return f"`{value.name}`"
        if isinstance(value, list):
            more = f" and {len(value) - _MOST_LISTED} more" if len(value) > _MOST_LISTED else ""
            return ", ".join(map(self._name, value[:_MOST_LISTED])) + more if value else "none"
        return str(value)


def _number(index: int) -> str:
    return str(index) if index >= 0 else "?"


def _line(node: object) -> int:
    if isinstance(node, RegisterRead | RegisterWrite):
        return node.access.register.line
    if isinstance(node, Block | Function | Instr | Register | Variable):
        return node.line
    return node.instr.line if isinstance(node, Def) and node.instr is not None else 0
