"""What the debugger knows of an OpenCL program from its text, without building it for debugging.

The text says which kernels to try for a breakpoint, and explains one that never bound. A kernel's line table decides
where one binds.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from attrs import frozen

from irval.backend_gen.binary.sources import Lines
from irval.debug.symbols.locations import names_file

_NOT_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?m:^)[ \t]*\#(?:.*\\\n)*.*""")
_TOKEN = re.compile(r"\w+(?=\s*\()|\b(?:__)?kernel\b|[(){};\n]")
_KERNEL_WORDS = ("kernel", "__kernel")


@frozen
class Location:
    """A line or a function, perhaps in a file. An address has none of the three."""

    file: str = ""
    line: int | None = None
    function: str = ""

    @staticmethod
    def parse(text: str) -> Location:
        file, _, rest = (part.strip() for part in text.rpartition(":"))
        if re.fullmatch(r"[0-9]{1,10}", rest):
            return Location(file.strip("\"'"), line=int(rest))
        return Location(file.strip("\"'"), function="" if rest.startswith("*") else rest)


@frozen
class Function:
    """A definition, as far as the text shows before it is preprocessed."""

    name: str
    file: str
    lines: range
    is_kernel: bool
    calls: frozenset[str]


@frozen(eq=False)
class Outline:
    """A program that was made from SPIR-V, or from a binary of ocloc's, has no `texts`."""

    kernels: Collection[str]
    texts: Mapping[str, Lines]

    @cached_property
    def functions(self) -> list[Function]:
        return [function for file, lines in self.texts.items() for function in _definitions(file, lines)]

    def may_hold(self, place: Location) -> bool:
        if not self.texts:
            return True
        files = self.files_named(place.file)
        if place.line is not None:
            return any(place.line in self.texts[file] for file in files)
        # A macro may paste a function's name together.
        name = re.compile(rf"\b{re.escape(place.function)}\b|##")
        is_named = any(name.search(line) for lines in self.texts.values() for line in lines.values())
        return bool(files) and (is_named or place.function in self.kernels)

    def files_named(self, name: str) -> list[str]:
        path = os.path.realpath(name)
        return [file for file in self.texts if not name or file == path or names_file(name, file)]

    def functions_at(self, place: Location) -> list[Function]:
        files = self.files_named(place.file)
        if place.line is None:
            return [each for each in self.functions if each.file in files and each.name == place.function]
        if not place.file:  # A line alone is one of a kernel's own file.
            files = [each.file for each in self.functions if each.is_kernel or each.name in self.kernels] or files
        return [each for each in self.functions if each.file in files and place.line in each.lines]

    def kernels_with(self, place: Location) -> list[str]:
        """Those that are at this place, or call what is. A macro may hide others."""
        names = {function.name for function in self.functions_at(place)}
        if place.function and self.may_hold(place):
            names |= {place.function} & set(self.kernels)
        while callers := {each.name for each in self.functions if each.calls & names} - names:
            names |= callers
        if any(each.is_kernel and each.name in names and each.name not in self.kernels for each in self.functions):
            names |= set(self.kernels) - {each.name for each in self.functions}  # A macro has named it.
        return [name for name in self.kernels if name in names]


def _definitions(file: str, lines: Lines) -> Iterator[Function]:
    text = "\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1))
    code = _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text)
    line, depth = 1, 0
    name, first, is_kernel, calls = "", 0, False, set[str]()
    for token in _TOKEN.findall(code):
        if token == "\n":
            line += 1
        elif token in "({":
            depth += 1
        elif token in ")};":
            depth = max(depth - (token != ";"), 0)
            if depth == 0 and token != ")":
                if name and token == "}":
                    yield Function(name, file, range(first, line + 1), is_kernel, frozenset(calls))
                name, first, is_kernel, calls = "", 0, False, set()
        elif depth:
            calls.add(token)
        elif token in _KERNEL_WORDS:
            is_kernel, first = True, first or line
        elif token != "__attribute__":
            name, first = token, first or line
