"""A name for source that a host gives as a string: that of a file nearby with the same text, if there is one."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

_SUFFIXES = (".cl", ".ocl", ".opencl", ".clh")
_MOST_ENTRIES = 500
"""How much of each folder's tree is searched."""
_PLAIN_PATH = re.compile(rb'[^"\\\x00-\x1f?]+')
"""One that can stand in a `#line` as it is."""


def named_source(text: bytes, process: int, folder: Path, include_folders: Iterable[Path]) -> tuple[Path, bytes]:
    """A name, and the text to build. A file that is only a part of the text is named there by a `#line`.

    Files are looked for among the host's arguments, in its working `folder`, and beside its executable.
    """
    lines = text.splitlines()
    parts: dict[range, Path] = {}
    name = Path(f"program-{hashlib.sha256(text).hexdigest()[:6]}.cl")
    places = [*_named_by_host(process, folder), folder, *include_folders]
    for file in dict.fromkeys(file for place in dict.fromkeys(places) for file in _files_at(place)):
        if part := _part_from(file, lines, len(text)):
            # pyopencl adds a declaration to the end, to defeat a driver's cache.
            if part.start == 0 and not _has_code(lines[part.stop :]):
                return file.resolve(), text
            parts.setdefault(part, file.resolve())
    # A `#line` must not change what the program means, nor undo one of its own.
    if not parts or re.search(rb"__LINE__|__FILE__|#\s*(line|[0-9])", text):
        return name, text
    return name, _with_line_directives(lines, name, parts)


def _has_code(lines: Iterable[bytes]) -> bool:
    return any(b"{" in line for line in lines)


def _part_from(file: Path, lines: list[bytes], size: int) -> range | None:
    """Which of the lines are the whole of this file."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= 2 * size:  # The host may have dropped carriage returns.
            own = file.read_bytes().rstrip().splitlines()
            starts = range(len(lines) - len(own) + 1) if _has_code(own) else ()
            found = (at for at in starts if lines[at] == own[0] and _are_alike(lines[at : at + len(own)], own))
            return next((range(at, at + len(own)) for at in found), None)
    return None


def _are_alike(some: list[bytes], others: list[bytes]) -> bool:
    return list(map(bytes.rstrip, some)) == list(map(bytes.rstrip, others))


def _with_line_directives(lines: list[bytes], name: Path, parts: Mapping[range, Path]) -> bytes:
    marked, done = [], 0
    for part in sorted(parts, key=lambda each: (each.start, -each.stop)):
        path, is_continued = bytes(parts[part]), part.start and lines[part.start - 1].endswith(b"\\")
        if part.start >= done and _PLAIN_PATH.fullmatch(path) and not is_continued:
            marked += [*lines[done : part.start], b'#line 1 "%s"' % path, *lines[part.start : part.stop]]
            marked.append(b'#line %d "%s"' % (part.stop + 1, bytes(name)))
            done = part.stop
    return b"\n".join([*marked, *lines[done:], b""])


def _named_by_host(process: int, folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        arguments = os.fsdecode(Path(f"/proc/{process}/cmdline").read_bytes()).split("\0")[1:]
        named = [folder / each for each in arguments if each and os.path.exists(folder / each)]
        yield from named
        yield folder
        yield from (each.parent for each in named if each.is_file())
        yield Path(os.readlink(f"/proc/{process}/exe")).parent


def _files_at(place: Path) -> Iterator[Path]:
    if not os.path.isdir(place):
        return iter([place])
    return (Path(each.path) for each in islice(_entries(place), _MOST_ENTRIES) if each.name.endswith(_SUFFIXES))


def _entries(top: Path) -> Iterator[os.DirEntry[str]]:
    """The nearest first."""
    folders = deque([os.fspath(top)])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "__")):
                    folders.append(entry.path)
