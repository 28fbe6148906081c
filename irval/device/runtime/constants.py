"""Placing each constant variable in a buffer object of its own, so that an overrun of one does not reach the next."""

from collections.abc import Sequence

from attrs import evolve

from irval.backend_gen.binary.model import Relocation, Section, Symbol
from irval.text import printable_line


class ConstantVariables:
    """The variables that the symbols of a binary's constant data show. `symbols` has them by the name of their copy."""

    def __init__(self, data: Sequence[Section]) -> None:
        self.symbols: dict[str, tuple[Section, Symbol]] = {
            _copy_name(symbol.name): (section, symbol)
            for section in data
            if ".const" in section.name
            for symbol in section.symbols
            if symbol.offset + symbol.size <= len(section.data)
        }

    def redirected(self, section: Section) -> Section:
        """The section with each reference to a variable changed into one to its copy."""
        return evolve(section, relocations=tuple(map(self._redirected, section.relocations)))

    def _redirected(self, relocation: Relocation) -> Relocation:
        name = _copy_name(relocation.symbol)
        if name not in self.symbols or self.symbols[name][0].name != relocation.section:
            return relocation
        return evolve(relocation, section=name, addend=relocation.addend - self.symbols[name][1].offset)


def _copy_name(symbol: str) -> str:
    return f"constant variable `{printable_line(symbol)}`"
