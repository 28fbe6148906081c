"""Handwritten NIR may name its values, as in `%zero`. The grammar knows only numbers, so each name is lent one."""

from __future__ import annotations

import re
from itertools import count

from irval.ir.nodes import Def, If, NamedIndex, Shader
from irval.read.log.line_patterns import RESULT, STATEMENT

_NAME = re.compile(r"%([A-Za-z_][A-Za-z0-9_]*+)")
_NUMBER = re.compile(r"(?:%|ssa_)([0-9]{1,10})")
_VALUE = re.compile(r"%[A-Za-z0-9_]++")


class ValueNames:
    """The names in one dump. It has none unless it defines one, since another program's line may hold a `%s`."""

    def __init__(self, lines: list[str]) -> None:
        self._indices: dict[str, NamedIndex] = {}
        results = filter(None, map(RESULT.match, lines))
        if any(not result[0][-1].isdigit() for result in results):
            taken = {int(number) for line in lines for number in _NUMBER.findall(line)}
            free = (number for number in count() if number not in taken)
            names = dict.fromkeys(name for line in lines for name in _NAME.findall(line))
            self._indices = {name: NamedIndex.of(next(free), name) for name in names}
        self._by_number = {int(index): index for index in self._indices.values()}

    def numbered(self, lines: list[str]) -> list[str]:
        """The lines with a number in place of each name."""
        if not self._indices:
            return lines
        return [_NAME.sub(self._number, line) if STATEMENT.match(line) else line for line in lines]

    def _number(self, found: re.Match[str]) -> str:
        return f"%{int(self._indices[found[1]])}"

    def named(self, message: str) -> str:
        """A message about the numbered lines, with the names back in it."""
        if not self._indices:
            return message
        return _NUMBER.sub(lambda found: f"%{self._by_number.get(int(found[1]), found[1])}", message)

    def restore(self, shader: Shader) -> None:
        """Give the values of the shader that was read from the numbered lines their names."""
        if not self._indices:
            return
        for function in shader.impls:
            values = [node.condition.value for node in function.nodes() if isinstance(node, If)]
            for instr in function.instructions():
                values += [src.value for src in instr.srcs] + ([instr.dest] if instr.dest else [])
            for value in values:
                if type(value) is Def:  # A register has numbers of its own.
                    value.index = self._by_number.get(value.index, value.index)


def without_names(line: str) -> str:
    """One line as the grammar can read it, where it does not matter which value is which."""
    return _NAME.sub("%0", line)


def written_column(written: str, numbered: str, column: int) -> int:
    """Where a column of a numbered line is in the line as it was written."""
    shift = 0
    for name, number in zip(_VALUE.finditer(written), _VALUE.finditer(numbered), strict=False):
        if number.end() <= column:
            shift += len(name[0]) - len(number[0])
    return column + shift
