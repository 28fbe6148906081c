"""Finding the passes of a build in its sources, so that one needs no declaration in any particular header."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from irval.mesa.build import Unit

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_PROTOTYPE = (
    r'^(?:extern "C"\s+)?(bool|void)\s+(\w+)\s*\(\s*(?:UNUSED\s+|struct\s+)*nir_shader\s*\*\s*\w+\s*'
    r"(?:,([^;{}]*))?\)\s*"
)
_DIRECTIVE = re.compile(r'^#\s*(if|endif|include\s+["<][^">]+\.h[">])', re.MULTILINE)
# A definition of a type at the start of a line. Its braces may hold one more level of them.
_TYPE = re.compile(
    r"^(?:typedef|struct|union|enum)\b[^;{}=]*(?:(?<![\s)])\s*\{(?:[^{}]|\{[^{}]*\})*\}[^;{}=]*)?;", re.MULTILINE
)
_TYPE_NAME = re.compile(r"\A(?:typedef )?(?:struct|union|enum) (\w+)\s*\{|\Atypedef[^{(]*\(\*(\w+)\)|(\w+);\Z")
_MEMBER_HEADER, _ARCHIVE_MAGIC = 60, 8
_SIZE_FIELD = slice(48, 58)


class Definition(NamedTuple):
    """A function whose first parameter is a shader."""

    name: str
    result: str
    parameters: str
    """The others, as C."""
    unit: Unit

    def __str__(self) -> str:
        return f"{self.result} {self.name}({', '.join(filter(None, ['nir_shader *shader', self.parameters]))})"

    def includes(self) -> list[str]:
        """The lines that include its header, or else the headers that its file includes under no condition."""
        if self.unit.source.suffix == ".h":
            return [f'#include "{self.unit.source}"']
        lines, depth = [], 0
        for directive in _DIRECTIVE.findall(_code(self.unit.source)):
            depth += {"if": 1, "endif": -1}.get(directive, 0)
            if depth == 0 and directive.startswith("include"):
                lines.append(f"#{directive}")
        return lines

    def own_types(self) -> list[str]:
        """The definitions of the types that its parameters need, where those are in its own file and in no header."""
        if self.unit.source.suffix == ".h":
            return []
        needed, words = [], set(re.findall(r"\w+", self.parameters))
        for text in reversed(_TYPE.findall(_code(self.unit.source))):
            if any("".join(groups) in words for groups in _TYPE_NAME.findall(text)):
                needed.append(text)
                words.update(re.findall(r"\w+", text))
        return needed[::-1]

    def checks_for_null(self, callback: str) -> bool:
        """Whether its file tests a field of this name before it calls it, as in `if (options->filter && ...`."""
        test = rf"(?:if \(|!|&&|\|\|)\s*[\w.>-]*[.>]{callback}\s*\)|[.>]{callback}\s*(?:&&|\|\||\?|[!=]= NULL)"
        return re.search(test, re.sub(r"assert\(.*", "", _code(self.unit.source))) is not None


def find_definitions(units: Iterable[Unit], ending: str = "{") -> dict[str, Definition]:
    """With the `ending` `;`, it finds declarations."""
    found: dict[str, Definition] = {}
    for unit in units:
        for result, name, parameters in re.findall(_PROTOTYPE + re.escape(ending), _code(unit.source), re.MULTILINE):
            found.setdefault(name, Definition(name, result, " ".join(parameters.split()), unit))
    return found


def exported_symbols(library: Path) -> set[str]:
    """The names in the index of a static library, which is its first member: a count, offsets, and then the names."""
    with library.open("rb") as file:
        header = file.read(_ARCHIVE_MAGIC + _MEMBER_HEADER)[_ARCHIVE_MAGIC:]
        index = file.read(int(header[_SIZE_FIELD]))
    word = 8 if header.startswith(b"/SYM64/") else 4
    count = int.from_bytes(index[:word], "big")
    return set(index[word * (count + 1) :].decode(errors="replace").split("\0"))


def _code(source: Path) -> str:
    """A file without its comments. It is empty if the file has nothing to do with NIR, or is not generated yet."""
    text = source.read_text(errors="replace") if source.exists() else ""
    return _COMMENT.sub(" ", text) if "nir_shader" in text else ""
