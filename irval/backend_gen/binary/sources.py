"""The text that a kernel was built from.

DWARF 4 records only a file's name, and the file may since have been edited or replaced. So irval's builds carry their
text in a section of its own: JSON that maps each file's name to its lines by number.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, frozen

from irval.backend_gen.binary.model import Binary, Section
from irval.errors import InputError
from irval.text import shown_path

Lines = Mapping[int, str]
"""Lines by their numbers. A shader that was cut from a log has only its own."""

UNVERIFIED = "the file as it is now, which may not be what was built"
_SECTION = ".debug_irval_sources"
_MAX_SOURCE_BYTES = 256 << 20


@frozen
class SourceText:
    """`path` is a file that holds these lines now, if there is one. Only text that the binary carries is verified."""

    lines: Lines
    path: Path | None
    is_verified: bool

    @property
    def length(self) -> int:
        return max(self.lines, default=0)


def numbered(data: bytes) -> Lines:
    """A file's lines, numbered as a compiler numbers them."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    return dict(enumerate(text.removesuffix("\n").split("\n"), 1))


def sources_section(texts: Mapping[str, Lines]) -> Section:
    """The section that carries these texts, each under the name that the line table has for its file."""
    return Section(_SECTION, json.dumps(texts).encode())


def with_sources(binary: Binary, built: Mapping[Path, bytes]) -> Binary:
    """The binary, carrying the text of these files, which are given by their `resolved` paths."""
    texts = {os.fspath(path): numbered(data) for path, data in built.items()}
    return evolve(binary, debug=(*binary.debug, sources_section(texts)))


def resolved(path: Path) -> Path:
    """The absolute path under which a build of OpenCL C keeps a file's text."""
    return Path(os.path.realpath(path.parent), path.name)


def source_text(binary: Binary, file: str) -> SourceText | None:
    """The text of a file that the line table names. None if the binary does not carry it, and it cannot be found."""
    carried, recorded, beside = _carried(binary), Path(file), Path(binary.path).parent
    built = carried.get(file) or carried.get(os.fspath(resolved(recorded)))
    for path in dict.fromkeys((recorded, beside / recorded, beside / recorded.name, Path(recorded.name))):
        lines = _read(path)
        if lines is not None and (built is None or _holds(lines, built)):
            return SourceText(lines, path, is_verified=built is not None)
    return None if built is None else SourceText(built, None, is_verified=True)


def has_same_text(first: Binary, second: Binary) -> bool:
    """Whether two builds of one file were made from the same text."""
    return list(_carried(first).values()) == list(_carried(second).values())


def _holds(lines: Lines, built: Lines) -> bool:
    return all(number in lines and lines[number].rstrip() == text.rstrip() for number, text in built.items())


def _read(path: Path) -> Lines | None:
    try:
        return numbered(path.read_bytes()) if path.is_file() and path.stat().st_size <= _MAX_SOURCE_BYTES else None
    except (OSError, ValueError):
        return None


def _carried(binary: Binary) -> dict[str, Lines]:
    data = next((section.data for section in binary.debug if section.name == _SECTION), b"{}")
    try:
        files = json.loads(data).items()
        return {file: {int(number): str(text) for number, text in lines.items()} for file, lines in files}
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"{shown_path(binary.path)}: the source text that it carries is corrupt") from None
