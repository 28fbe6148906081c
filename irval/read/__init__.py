"""Reading NIR text.

`log` finds the dumps in a file. `reader` goes through a dump's lines: `grammar` parses one, and `steps` adds it to the
shader.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeAlias

from irval.errors import InputError, require_type
from irval.ir.nodes import Shader
from irval.ir.source import Source
from irval.read import excerpt
from irval.read.log import skipped
from irval.read.log.inputs import NO_SHADER, scan_text
from irval.read.log.selection import select
from irval.read.reader import SKIPPED, parse_source
from irval.text import shown_path

ShaderLike: TypeAlias = Shader | str | os.PathLike[str]
"""A shader, its text or its file. A string is a path if the file exists, or if it does not look like NIR."""

_MOST_PROBLEMS_SHOWN = 10
_HOW_TO_PICK = "pick one with LOG@NUMBER, LOG@PASS or LOG:LINE, which `irval dumps LOG` lists"


class ParseError(InputError):
    """The text is not one whole shader. The message has the place of each fault."""


def parse(text: str, path: str = "<text>") -> Shader:
    """Parse the one shader in a text, valid or not. `path` names the text in messages.

    Raises `ParseError` if the text has no shader or several, a syntax error, or a dump that is cut short.
    """
    require_type("text", text, str, "a str")
    sources = list(islice(scan_text(text, path), 2))
    if not sources:
        raise ParseError(f"{shown_path(path)}: {NO_SHADER}")
    return _only(sources)


def parse_file(path: str | os.PathLike[str]) -> Shader:
    """Parse the one shader in a file, valid or not. The file may be compressed, and `-` is standard input.

    `LOG@NUMBER`, `LOG@PASS` and `LOG:LINE` pick one dump of a log. Raises `InputError` if the file cannot be read,
    and `ParseError` where `parse` would.
    """
    require_type("path", path, (str, os.PathLike), "a path")
    return _only(list(islice(select(path), 2)), advice=f"; {_HOW_TO_PICK}")


def parse_log(path: str | os.PathLike[str]) -> Iterator[Shader]:
    """Parse every shader in a file, one at a time.

    A syntax error or a dump that is cut short does not raise: `validate` reports it.
    """
    require_type("path", path, (str, os.PathLike), "a path")
    return map(parse_announcing, select(path))


def as_shader(shader: ShaderLike, name: str = "<text>") -> Shader:
    """The shader itself, or the only one in a text or a file. A syntax error is left for `validate` to report."""
    if isinstance(shader, Shader):
        return shader
    require_type("shader", shader, (str, os.PathLike), "a Shader, NIR text or a path")
    if isinstance(shader, str) and _is_text(shader):
        sources = list(islice(scan_text(shader, name), 2))
        return parse_source(sources[0]) if len(sources) == 1 else parse(shader, name)
    sources = list(islice(select(shader), 2))
    return parse_announcing(sources[0]) if len(sources) == 1 else _only(sources, advice=f"; {_HOW_TO_PICK}")


def _is_text(string: str) -> bool:
    """Whether a string is NIR rather than a path."""
    looks_like_nir = not string or any(sign in string for sign in ("\n", "{", " = ", "shader:"))
    return looks_like_nir and not os.path.exists(string)


def parse_announcing(source: Source) -> Shader:
    """Parse a dump, and announce the lines that were skipped."""
    shader = parse_source(source)
    announce_skipped(source.path, [problem.span.line for problem in source.problems if problem.kind == "foreign-line"])
    return shader


def announce_skipped(path: str, lines: Iterable[int]) -> None:
    """Log a warning for each line of another program."""
    for line in lines:
        skipped.warn(path, line, f"warning[foreign-line]: {SKIPPED}")


def require_whole(shader: Shader) -> Shader:
    """The shader itself, unless its text had a syntax error, was cut short, is an excerpt or was refused."""
    source = shader.source
    if source is None:
        return shader
    if source.excerpt:
        raise ParseError(f"{shown_path(source.path)}:{source.line}: {excerpt.REFUSAL}")
    faults = [
        f"{shown_path(source.path)}:{problem.span.line}:{problem.span.column}: {problem.message}"
        for problem in source.problems
        if problem.kind not in ("mesa-error", "foreign-line")
    ]
    if len(faults) > _MOST_PROBLEMS_SHOWN:
        faults[_MOST_PROBLEMS_SHOWN:] = [f"and {len(faults) - _MOST_PROBLEMS_SHOWN} more"]
    if faults:
        raise ParseError("\n".join(faults))
    return shader


def _only(sources: list[Source], advice: str = "") -> Shader:
    first, *others = sources
    if others:
        problem = "a second shader starts here, but only one is expected"
        raise ParseError(f"{shown_path(first.path)}:{others[0].line}: {problem}{advice}")
    return require_whole(parse_announcing(first))
