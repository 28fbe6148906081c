"""What the debugger knows of an OpenCL program from its text, without building it for debugging.

The text can only rule a breakpoint out, or explain one that never bound. A kernel's line table decides where one binds.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Container, Iterable, Mapping

from attrs import frozen

from irval.backend_gen.binary.sources import Lines
from irval.debug.messages import suggestion
from irval.debug.symbols.locations import names_file
from irval.text import shown_path

_NOT_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?m:^)[ \t]*\#(?:.*\\\n)*.*""")
_TOKEN = re.compile(r"\w+(?=\s*\()|[(){};]")
_MOST_FILES_NAMED = 8


@frozen
class _Location:
    """A line or a function, perhaps in a file. An address has none of the three."""

    file: str = ""
    line: int | None = None
    function: str = ""

    @staticmethod
    def parse(text: str) -> _Location:
        file, _, rest = (part.strip() for part in text.rpartition(":"))
        if re.fullmatch(r"[0-9]{1,10}", rest):
            return _Location(file.strip("\"'"), line=int(rest))
        return _Location(file.strip("\"'"), function="" if rest.startswith("*") else rest)


@frozen(eq=False)
class Outline:
    """A program that was made from SPIR-V, or from a binary of ocloc's, has no `texts`."""

    kernels: Collection[str]
    texts: Mapping[str, Lines]

    def may_hold(self, location: str) -> bool:
        place = _Location.parse(location)
        texts = self.texts_named(place.file)
        if not self.texts:
            return True
        if place.line is not None:
            return any(place.line in lines for lines in texts)
        # A macro may paste a function's name together.
        return bool(texts) and _is_in(self.texts.values(), rf"\b{re.escape(place.function)}\b|##")

    def texts_named(self, name: str) -> list[Lines]:
        path = os.path.realpath(name)
        return [lines for file, lines in self.texts.items() if not name or file == path or names_file(name, file)]


def why_unbound(location: str, outlines: Collection[Outline], launched: Container[object]) -> str | None:
    """Why no launch had this location, if the text tells. `launched` has the name and program of each kernel."""
    place = _Location.parse(location)
    texts = [(outline, lines) for outline in outlines for lines in outline.texts_named(place.file)]
    if place.file and not texts:
        return f"no program had a file named {place.file}. {_known_files(outlines)}"
    if place.line is None:
        owners = [(place.function, each) for each in outlines if _may_define(each, place.function)]
        if not owners:
            hint = suggestion(place.function, (name for each in outlines for name in each.kernels))
            return f"no program had a function named {place.function}.{hint}" if place.function else None
    else:
        texts = [(outline, lines) for outline, lines in texts if place.line in lines]
        if not texts:
            return f"no program had a line {place.line}{' in that file' if place.file else ''}."
        owners = [(name, outline) for outline, lines in texts if (name := _function_at(lines, place.line))]
        if not owners:
            return "the line has no code."
    for name, outline in owners:
        if name in outline.kernels and (name, outline) not in launched:
            return f"its kernel, {name}, was never launched."
    helpers = [name for name, outline in owners if name not in outline.kernels]
    return f"no kernel that was launched has code of {helpers[0]}." if len(helpers) == len(owners) else None


def _may_define(outline: Outline, function: str) -> bool:
    call = rf"\b{re.escape(function)}\s*\("
    return function in outline.kernels or (bool(function) and _is_in(outline.texts.values(), call))


def _is_in(texts: Iterable[Lines], pattern: str) -> bool:
    return any(re.search(pattern, "\n".join(lines.values())) for lines in texts)


def _known_files(outlines: Collection[Outline]) -> str:
    names = list(dict.fromkeys(shown_path(os.path.basename(file)) for each in outlines for file in each.texts))
    listed = ", ".join(names[:_MOST_FILES_NAMED] + ["..."] * (len(names) > _MOST_FILES_NAMED))
    return f"There were: {listed or 'none'}. For source that matches no file, give a line or a function alone."


def _function_at(lines: Lines, line: int) -> str | None:
    """The function whose braces are around a line, as far as the text shows before it is preprocessed."""
    before = "\n".join(text for number, text in lines.items() if number <= line)
    name, depth = None, 0
    for token in _TOKEN.findall(_NOT_CODE.sub("", before)):
        if token in "({":
            depth += 1
        elif token in ")}":
            depth -= 1
        if depth == 0 and token in "};":
            name = None
        elif depth == 0 and token not in (")", "__attribute__"):
            name = token
    return name
