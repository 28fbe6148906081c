"""Getting lines of text from a file, a gzip file or standard input."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import BinaryIO, cast

from irval.errors import InputError
from irval.ir.source import Source
from irval.read.limits import MAX_LINE_LENGTH
from irval.read.log import line_patterns
from irval.read.log.scanner import scan

_SAMPLE_SIZE = 4096
_MOST_ZEROS = 0.05
"""A file whose sample has a greater share of zero bytes is not UTF-8 text."""
_STANDARD_INPUT = 0


def scan_text(text: str, path: str = "<text>") -> Iterator[Source]:
    """The dumps in a text. `path` names the text in messages."""
    return scan(text.split("\n"), path)


def scan_file(path: str | os.PathLike[str], on_progress: Callable[[int], None] | None = None) -> Iterator[Source]:
    """The dumps in a file, or in standard input for `-`. `on_progress` is told of the bytes read since its last call.

    Raises `InputError` if the file cannot be read or holds no dump.
    """
    name = os.fspath(path)
    try:
        with open(_STANDARD_INPUT if name == "-" else name, "rb", closefd=name != "-") as file:
            stream = cast(io.BufferedReader, gzip.GzipFile(fileobj=file)) if name.endswith(".gz") else file
            sample = stream.peek(_SAMPLE_SIZE)[:_SAMPLE_SIZE]
            if sample.count(0) > _MOST_ZEROS * len(sample):
                raise InputError(f"{name}: {_why_no_shader(sample)}")
            text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace", newline="\n")
            read_line = partial(text.readline, MAX_LINE_LENGTH + len("\r\n"))
            sources = scan(iter(read_line, ""), name)
            if on_progress and file.seekable():
                sources = _reporting(sources, file, on_progress)
            found = False
            for source in sources:
                found = True
                yield source
            if not found:
                raise InputError(f"{name}: {_why_no_shader(sample)}")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: cannot read: {getattr(error, 'strerror', None) or error}") from None


def _reporting(sources: Iterable[Source], file: BinaryIO, on_progress: Callable[[int], None]) -> Iterator[Source]:
    reported = 0
    for source in sources:
        on_progress(file.tell() - reported)
        reported = file.tell()
        yield source
    on_progress(file.tell() - reported)


def _why_no_shader(sample: bytes) -> str:
    if not sample:
        return "the file is empty"
    if sample.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "the file is UTF-16; save it as UTF-8"
    if sample.startswith(b"\x1f\x8b"):
        return "this is gzip data; name the file *.gz, or pipe it through zcat"
    if b"\0" in sample:
        return "this is a binary file, not text"
    if b"\r" in sample and b"\n" not in sample:
        return "its lines end in a bare carriage return; save it with LF or CRLF"
    return why_no_shader(sample.decode(errors="replace"))


def why_no_shader(text: str) -> str:
    if line_patterns.MENTIONS_VALUE.search(text):
        return "no NIR shader found: instructions are checked only inside `impl NAME { ... }`"
    return "no NIR shader found: a dump starts with `shader: MESA_SHADER_...` or `impl NAME {`"
