"""A name for source that a host gives as a string: that of a file nearby with the same text, if there is one."""

import hashlib
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from irval.backend_gen.binary.sources import numbered

_SUFFIXES = (".cl", ".ocl", ".opencl", ".clh")
_MOST_ENTRIES = 500
"""How much of each folder's tree is searched."""
_MOST_ADDED_LINES = 3
"""A host may add a few lines to the end of a file. pyopencl does, to defeat a driver's cache."""


def source_name(text: bytes, process: int, folder: Path, include_folders: Iterable[Path]) -> Path:
    """The file is looked for among the host's arguments, in its working `folder`, and beside its executable."""
    lines = _lines(text)
    places = [*_named_by_host(process, folder), folder, *include_folders]
    for file in (file for place in dict.fromkeys(places) for file in _files_at(place)):
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= 2 * len(text) and _is_file_of(lines, file):
                return file.resolve()
    return Path(f"program-{hashlib.sha256(text).hexdigest()[:6]}.cl")


def _lines(text: bytes) -> list[str]:
    return list(numbered(text.rstrip()).values())


def _is_file_of(lines: list[str], file: Path) -> bool:
    own = _lines(file.read_bytes())
    added = lines[len(own) :]
    return any(own) and lines[: len(own)] == own and len(added) <= _MOST_ADDED_LINES and "{" not in "".join(added)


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
