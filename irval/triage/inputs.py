"""From the paths on a command line to one stream of dumps."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from irval.errors import InputError
from irval.ir import Source
from irval.read.log.selection import file_of, select
from irval.text import shown_path

# What a folder is searched for. A file that is named outright may have any name.
_SUFFIXES = tuple(text + packing for text in (".nir", ".log", ".txt") for packing in ("", ".gz", ".xz", ".bz2", ".zst"))


class File(NamedTuple):
    """An input file. In a stream of dumps it comes after that file's last dump, and so marks its end."""

    path: str
    error: str | None = None
    """Why it could not be read, or not to its end. The message names the file."""
    passed_over: int = 0
    """How many files of a folder were not read, for their names or kinds. The folder's last file has the count."""


def find_files(paths: Iterable[str]) -> list[File]:
    """Each path, with a folder replaced by the files under it, sorted."""
    files = []
    for path in paths:
        if path != "-" and os.path.isdir(path):
            files += _files_under(path)
        else:
            files.append(File(path))
    return files


def _files_under(folder: str) -> list[File]:
    files: list[File] = []
    passed_over = 0

    def refused(error: OSError) -> None:
        files.append(File(error.filename, f"{shown_path(error.filename)}: cannot read: {error.strerror}"))

    for parent, folders, names in os.walk(folder, onerror=refused):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = [os.path.join(parent, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES)]
        found = [File(path) for path in paths if os.path.isfile(path)]  # Opening a named pipe would hang.
        files += found
        passed_over += len(names) - len(found)
    *others, last = files or [File(folder, f"{shown_path(folder)}: the folder holds no .nir, .log or .txt file")]
    return [*others, last._replace(passed_over=passed_over)]


def total_size(files: Iterable[File]) -> int | None:
    """The files' bytes on disk; None if one of them is a stream."""
    paths = [path for file in files if (path := file_of(file.path)) == "-" or os.path.exists(path)]
    if any(path == "-" or not os.path.isfile(path) for path in paths):
        return None
    return sum(map(os.path.getsize, paths))


def read_dumps(files: Iterable[File], on_progress: Callable[[int], None] | None = None) -> Iterator[Source | File]:
    """The dumps of each file, then the file. One that cannot be read does not stop the others."""
    for file in files:
        if file.error is None:
            try:
                yield from select(file.path, on_progress)
            except InputError as error:
                file = file._replace(error=str(error))
        yield file
