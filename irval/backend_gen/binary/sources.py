"""The text that a kernel was built from.

DWARF 4 records only a file's name, and the file may since have been edited or replaced. So irval's builds have a
section of their own, in JSON, with a checksum of each file's lines. Only a debug build also holds the lines, since
whoever is given a zebin should not be given its source unasked.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from attrs import asdict, evolve, frozen

from irval.backend_gen.binary.model import Binary, Section
from irval.errors import InputError
from irval.text import shown_path

Lines = Mapping[int, str]
"""Lines by their numbers. A shader that was cut from a log has only its own."""

UNVERIFIED = "the file as it is now, which may not be what was built"
_SECTION = ".debug_irval_sources"
_MAX_SOURCE_BYTES = 256 << 20
_LINE_DIRECTIVE = re.compile(r'\s*#\s*(?:line\s+)?([0-9]{1,10})\b\s*(?:"([^"\0]+)")?')

T = TypeVar("T")


@frozen
class SourceText:
    """`path` is a file that holds these lines now, if there is one. Text is verified by the binary's checksum."""

    lines: Lines
    path: Path | None
    is_verified: bool

    @property
    def length(self) -> int:
        return max(self.lines, default=0)


@frozen
class _Built:
    """What the section says of one file. `runs` has the first and last number of each run of lines that was built."""

    runs: list[tuple[int, int]]
    sha256: str
    lines: Lines | None

    def matches(self, lines: Lines) -> bool:
        if not all(first in lines and last in lines for first, last in self.runs):
            return False
        return _checksum(lines[at] for first, last in self.runs for at in range(first, last + 1)) == self.sha256


def numbered(data: bytes) -> Lines:
    """A file's lines, numbered as a compiler numbers them."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    return dict(enumerate(text.removesuffix("\n").split("\n"), 1))


def sources_section(texts: Mapping[str, Lines], debug: bool) -> Section:
    """The section for these texts, each under the name that the line table has for its file."""
    files = {
        file: asdict(_Built(_runs(lines), _checksum(lines.values()), lines if debug else None))
        for file, lines in texts.items()
    }
    return Section(_SECTION, json.dumps(files).encode())


def presumed(built: Mapping[Path, bytes], folder: Path) -> dict[str, Lines]:
    """The lines of these files under the names and numbers that `#line` gives them. Its names are from `folder`."""
    texts: dict[str, dict[int, str]] = defaultdict(dict)
    for path, data in built.items():
        file, shift = os.fspath(path), 0
        for number, line in numbered(data).items():
            if directive := _LINE_DIRECTIVE.match(line):
                file = os.fspath(resolved(folder / directive[2])) if directive[2] else file
                shift = int(directive[1]) - number - 1
            else:
                texts[file][number + shift] = line
    return {file: dict(sorted(lines.items())) for file, lines in texts.items()}


def with_sources(binary: Binary, texts: Mapping[str, Lines], debug: bool) -> Binary:
    return evolve(binary, debug=(*binary.debug, sources_section(texts, debug)))


def entry_for(files: Mapping[str, T], file: str) -> T | None:
    """What a build keeps of a file that the line table names."""
    return files.get(file) or files.get(os.path.normpath(file)) or files.get(os.fspath(resolved(Path(file))))


def resolved(path: Path) -> Path:
    """The absolute path under which a build of OpenCL C keeps a file's text."""
    return Path(os.path.realpath(path.parent), path.name)


def source_text(binary: Binary, file: str) -> SourceText | None:
    """The text of a file that the line table names. None if the binary lacks it, and no file that is found has it."""
    files, recorded, beside = _built_files(binary), Path(file), Path(binary.path).parent
    built = entry_for(files, file)
    for path in dict.fromkeys((recorded, beside / recorded, beside / recorded.name, Path(recorded.name))):
        lines = _read(path)
        if lines is not None and (built is None or built.matches(lines)):
            return SourceText(lines, path, is_verified=built is not None)
    lines = (built.lines if built else None) or entry_for(binary.texts, file)
    return SourceText(lines, None, is_verified=True) if lines else None


def has_same_text(first: Binary, second: Binary) -> bool:
    """Whether two builds of one file were made from the same text."""
    checksums = [[built.sha256 for built in _built_files(binary).values()] for binary in (first, second)]
    return checksums[0] == checksums[1]


def _runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    runs = (list(run) for _, run in groupby(enumerate(numbers), key=lambda each: each[1] - each[0]))
    return [(run[0][1], run[-1][1]) for run in runs]


def _checksum(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(line.rstrip() for line in lines).encode(errors="replace")).hexdigest()


def _read(path: Path) -> Lines | None:
    try:
        return numbered(path.read_bytes()) if path.is_file() and path.stat().st_size <= _MAX_SOURCE_BYTES else None
    except (OSError, ValueError):
        return None


def _built_files(binary: Binary) -> dict[str, _Built]:
    data = next((section.data for section in binary.debug if section.name == _SECTION), b"{}")
    try:
        return {file: _parse_built(**fields) for file, fields in json.loads(data).items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise InputError(f"{shown_path(binary.path)}: its record of its source text is corrupt") from None


def _parse_built(runs: list[list[int]], sha256: str, lines: dict[str, str] | None) -> _Built:
    by_number = None if lines is None else {int(number): str(text) for number, text in lines.items()}
    return _Built([(int(first), int(last)) for first, last in runs], sha256, by_number)
