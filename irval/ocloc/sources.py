"""The text of an OpenCL C file and of the files that it includes.

ocloc cannot list what it reads, so the includes are found here. Every `#include` counts, whatever `#if` is around it.
"""

import os
import re
from pathlib import Path

from attrs import frozen

from irval.errors import InputError
from irval.text import shown_path

_SPLICE = re.compile(rb"(?:\\|\?\?/)[ \t]*(?:\r\n?|\n)")
_GAP = rb"(?:[ \t\f\v]|/\*(?:[^*]|\*(?!/))*+\*/)*+"
_NAME = rb'"([^"\n\0]+)"|<([^>\n\0]+)>'
_DIRECTIVE = rb"(?:\#|%:|\?\?=)" + _GAP + rb"(?:include_next|include|import)\b"
_INCLUDE = re.compile(rb"(?:" + _DIRECTIVE + rb"|__has_include\w*\s*\()" + _GAP + rb"(?:" + _NAME + rb")?")
_ANY_NAME = re.compile(_NAME + rb"|([\w./-]+\.\w+)")
_CLOCK = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__")


@frozen
class Sources:
    """`texts` has the file and then its includes, by absolute path. `complete` says that a build rests on no more."""

    texts: dict[Path, bytes]
    complete: bool

    @property
    def main(self) -> bytes:
        return next(iter(self.texts.values()))


def read_sources(path: Path) -> Sources:
    """Where a macro names the included file, every file that the text mentions is taken as included."""
    folder = path.parent.resolve()
    try:
        texts = {folder / path.name: path.read_bytes()}
    except OSError as error:
        raise InputError(f"{shown_path(path)}: cannot read: {error.strerror}") from None
    complete = _add_includes(texts, folder, _INCLUDE)
    if not complete:
        _add_includes(texts, folder, _ANY_NAME)
    return Sources(texts, complete and not any(map(_CLOCK.search, texts.values())))


def _add_includes(texts: dict[Path, bytes], search_folder: Path, pattern: re.Pattern[bytes]) -> bool:
    """Add the files that `pattern` names in `texts`, and theirs in turn. Say whether every match had a name."""
    all_named = True
    pending = list(texts)
    while pending:
        includer = pending.pop()
        for found in pattern.finditer(_SPLICE.sub(b"", texts[includer])):
            if found.lastindex is None:
                all_named = False
                continue
            for folder in (includer.parent, search_folder):
                named = folder / os.fsdecode(found[found.lastindex])
                candidate = Path(os.path.realpath(named.parent), named.name)
                if candidate not in texts and os.path.isfile(candidate) and os.access(candidate, os.R_OK):
                    texts[candidate] = candidate.read_bytes()
                    pending.append(candidate)
    return all_named
