"""The text of an OpenCL C file and of the files that it includes.

ocloc cannot list what it reads, so the includes are found here. Every `#include` counts, whatever `#if` is around it.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import evolve, frozen

from irval.backend_gen.binary.sources import resolved
from irval.errors import InputError
from irval.launch.options import NO_OPTIONS, BuildOptions
from irval.text import shown_path

FIRST_MACRO_LINE = 1_000_000_000
"""The line that the first `-D` claims to be on, so that a message about it is not taken for one about the source."""

_SPLICE = re.compile(rb"(?:\\|\?\?/)[ \t]*(?:\r\n?|\n)")
_GAP = rb"(?:[ \t\f\v]|/\*(?:[^*]|\*(?!/))*+\*/)*+"
_NAME = rb'"([^"\n\0]+)"|<([^>\n\0]+)>'
_DIRECTIVE = rb"(?:\#|%:|\?\?=)" + _GAP + rb"(?:include_next|include|import)\b"
_INCLUDE = re.compile(rb"(?:" + _DIRECTIVE + rb"|__has_include\w*\s*\()" + _GAP + rb"(?:" + _NAME + rb")?")
_ANY_NAME = re.compile(_NAME + rb"|([\w./-]+\.\w+)")
_CLOCK = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__")


@frozen
class Sources:
    """What one run of the front end compiles."""

    path: Path
    """What messages call it."""
    texts: dict[Path, bytes]
    """The text and then its includes, by the names that line tables give them."""
    complete: bool
    """Whether a build rests on no more than this."""
    folder: Path
    """Where includes are looked for first."""
    options: BuildOptions

    @property
    def name(self) -> Path:
        return next(iter(self.texts))

    @property
    def main(self) -> bytes:
        return self.texts[self.name]

    def are_on_disk(self) -> bool:
        """Whether a compiler would now find just these includes."""
        return self.folder.is_dir() and gather(self.name, self.main, self.folder, self.options).texts == self.texts


def read_sources(path: Path, options: BuildOptions = NO_OPTIONS) -> Sources:
    folder = path.parent.resolve()
    try:
        text = path.read_bytes()
    except OSError as error:
        raise InputError(f"{shown_path(path)}: cannot read: {error.strerror}") from None
    return evolve(gather(folder / path.name, text, folder, options), path=path)


def gather(
    name: Path, text: bytes, folder: Path, options: BuildOptions, headers: Mapping[str, bytes] | None = None
) -> Sources:
    """A text with the files that it includes. `headers` count as files in `folder`, and hide any that are there.

    Where a macro names the included file, every file that the text mentions is taken as included.
    """
    texts = {name: text} | {resolved(folder / header): content for header, content in (headers or {}).items()}
    folders, macros = (folder, *options.folders), definitions(options)
    complete = _add_includes(texts, folders, _INCLUDE, macros)
    if not complete:
        _add_includes(texts, folders, _ANY_NAME, macros)
    return Sources(name, texts, complete and not any(map(_CLOCK.search, [macros, *texts.values()])), folder, options)


def definitions(options: BuildOptions) -> bytes:
    """The `-D` options as lines to put before a source, since ocloc drops the quotes in an option."""
    lines = "".join(f"#undef {name}\n" if text is None else f"#define {name} {text}\n" for name, text in options.macros)
    return f"#line {FIRST_MACRO_LINE}\n{lines}#line 1\n".encode(errors="replace") if lines else b""


def _add_includes(texts: dict[Path, bytes], folders: Sequence[Path], pattern: re.Pattern[bytes], macros: bytes) -> bool:
    """Add the files that `pattern` names in `texts`, and theirs in turn. Say whether every match had a name."""
    all_named = True
    main, *_ = pending = list(texts)
    while pending:
        includer = pending.pop()
        for found in pattern.finditer(_SPLICE.sub(b"", macros + texts[includer])):
            if found.lastindex is None:
                all_named = False
                continue
            for folder in folders if includer == main else (includer.parent, *folders):
                candidate = resolved(folder / os.fsdecode(found[found.lastindex]))
                if candidate not in texts and os.path.isfile(candidate) and os.access(candidate, os.R_OK):
                    texts[candidate] = candidate.read_bytes()
                    pending.append(candidate)
    return all_named
