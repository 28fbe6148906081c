"""Reading NIR text: finding the dumps in a log, and parsing each into a shader."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice

from irval.errors import InputError
from irval.ir.nodes import Shader
from irval.ir.source import Source
from irval.read.spans import locate
from irval.read.log.inputs import scan_file, scan_text, why_no_shader
from irval.read.log.scanner import scan
from irval.read.reader import parse_source

__all__ = [
    "ParseError",
    "locate",
    "parse",
    "parse_file",
    "parse_log",
    "parse_source",
    "require_whole",
    "scan",
    "scan_file",
    "scan_text",
]

_MOST_PROBLEMS_SHOWN = 10


class ParseError(InputError):
    """The text is not one whole shader. The message has the place of each fault."""


def parse(text: str, path: str = "<text>") -> Shader:
    """The one shader in a text, valid or not. `path` names the text in messages."""
    sources = list(islice(scan_text(text, path), 2))
    if not sources:
        raise ParseError(f"{path}: {why_no_shader(text)}")
    return _only(sources)


def parse_file(path: str | os.PathLike[str]) -> Shader:
    """The one shader in a file, valid or not."""
    return _only(list(islice(scan_file(path), 2)))


def parse_log(path: str | os.PathLike[str]) -> Iterator[Shader]:
    """Every shader in a file, one at a time. Syntax errors and cuts do not raise: `validate` reports them."""
    return map(parse_source, scan_file(path))


def require_whole(shader: Shader) -> Shader:
    """The shader itself, unless its text had a syntax error, was cut short or was refused."""
    source = shader.source
    faults = [p for p in source.problems if p.kind not in ("mesa-error", "foreign-line")] if source else []
    if source and faults:
        shown = [f"{source.path}:{p.span.line}:{p.span.column}: {p.message}" for p in faults[:_MOST_PROBLEMS_SHOWN]]
        rest = [f"and {len(faults) - len(shown)} more"] if len(faults) > len(shown) else []
        raise ParseError("\n".join(shown + rest))
    return shader


def _only(sources: list[Source]) -> Shader:
    first, *others = sources
    if others:
        raise ParseError(f"{first.path}:{others[0].line}: a second shader starts here, but only one is expected")
    return require_whole(parse_source(first))
