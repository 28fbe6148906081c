"""Getting text from a file or standard input, compressed or not."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, cast

from irval.errors import InputError
from irval.ir.source import Source
from irval.read.log.other_languages import how_to_get_nir
from irval.read.log.scanner import scan
from irval.text import shown_path

NO_SHADER = "no NIR shader found: a dump starts with `shader: MESA_SHADER_...` or `impl NAME {`"

_CHUNK_SIZE = 8192  # Where a gzip file breaks off, the last chunk is lost whole.
_STANDARD_INPUT = 0


def scan_text(text: str, path: str = "<text>") -> Iterator[Source]:
    """The dumps in a text. `path` names the text in messages."""
    return scan([text], path)


def scan_file(path: str | os.PathLike[str], on_progress: Callable[[int], None] | None = None) -> Iterator[Source]:
    """The dumps in a file, or in standard input for `-`. `on_progress` is told of the bytes read since its last call.

    Raises `InputError` if the file holds no dump or cannot be read. The dumps ahead of an archive's damage come first.
    """
    name = os.fspath(path)
    try:
        with open(_STANDARD_INPUT if name == "-" else name, "rb", closefd=name != "-") as file:
            content = _Content(file)
            sources = scan(content.text(), name)
            if on_progress and file.seekable():
                sources = _reporting(sources, file, on_progress)
            found = False
            for source in sources:
                found = True
                yield source
    except OSError as error:
        raise InputError(f"{shown_path(name)}: {_cannot_read(error)}") from None
    if not found and (advice := how_to_get_nir(name, content.opening)):
        raise InputError(f"{shown_path(name)}: {advice}")
    if content.failure or not found:
        raise InputError(f"{shown_path(name)}: {content.failure or _why_no_shader(content.opening)}")


class _Content:
    """What a file holds, piece by piece as it arrives."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.opening = ""
        """The first piece."""
        self.failure = ""
        """Why the pieces stopped before the end, if they did."""

    def text(self) -> Iterator[str]:
        from webencodings import iter_decode

        pieces, _ = iter_decode(self._chunks(), "utf-8")  # A byte order mark overrides UTF-8.
        for piece in pieces:
            self.opening = self.opening or piece
            yield piece

    def _chunks(self) -> Iterator[bytes]:
        from xopen import xopen

        try:
            stream = cast(io.BufferedIOBase, xopen(self._file, "rb", threads=0))
            while chunk := stream.read1(_CHUNK_SIZE):
                yield chunk
        except MemoryError:
            raise
        except Exception as error:  # Each decompressor has exceptions of its own.
            self.failure = _cannot_read(error)


def _reporting(sources: Iterable[Source], file: BinaryIO, on_progress: Callable[[int], None]) -> Iterator[Source]:
    reported = 0
    for source in sources:
        position = file.tell()
        on_progress(position - reported)
        reported = position
        yield source
    on_progress(file.tell() - reported)


def _cannot_read(error: Exception) -> str:
    return f"cannot read: {getattr(error, 'strerror', None) or error}"


def _why_no_shader(opening: str) -> str:
    if not opening:
        return "the file is empty"
    return (
        "this is a binary file, not text in UTF-8 or in UTF-16 with a byte order mark" if "\0" in opening else NO_SHADER
    )
