"""Renaming a value, register, block, variable or function. The renamed dump is read back before any edit is made."""

from __future__ import annotations

import re

from attrs import evolve
from lsprotocol import types

from irval.errors import InputError
from irval.ir import Source
from irval.lsp.document import Document
from irval.lsp.dump import Dump, Occurrence
from irval.lsp.mentions import BLOCK, Mention
from irval.triage.verdict import Options, judge

_WORD = re.compile(r"[^\W\d][\w#@.$]*"), "one word, which starts with a letter or `_`"
_FORMS = {
    "value": (re.compile(r"%[A-Za-z_]\w*|(?:%|ssa_)[0-9]+", re.ASCII), "a number or a C identifier, as in %7 or %sum"),
    "register": (re.compile(r"g?r[0-9]+"), "a number, as in r7"),
    "block": (BLOCK, "a number, as in b7"),
    "variable": _WORD,
    "function": _WORD,
}


def renamable(document: Document, position: types.Position) -> tuple[Dump, Occurrence]:
    cursor = document.cursor(position)
    if cursor is None or cursor.occurrence is None or cursor.occurrence.mention.kind not in _FORMS:
        raise InputError("only a value, a register, a block, a variable or a function can be renamed")
    return cursor.dump, cursor.occurrence


def rename(document: Document, position: types.Position, wanted: str) -> list[types.TextEdit]:
    dump, occurrence = renamable(document, position)
    old = occurrence.mention
    new = old._replace(name=_spelled(old, wanted.strip()))
    form, description = _FORMS[old.kind]
    if not form.fullmatch(new.name):
        raise InputError(f"`{wanted}` cannot name a {old.kind}, which takes {description}")
    if new.key != old.key:
        _refuse_collision(document, dump, occurrence, new)
    places = dump.occurrences(occurrence)
    renamed = Dump(_renamed(dump.source, places, new.name))
    reads_back = len(list(renamed.named(new))) >= len(places)
    if not reads_back or _faults(renamed.source) != _faults(dump.source):
        raise InputError(f"with `{new.name}` for `{old.name}`, this dump would not read as it does now")
    return [_edit(document, dump.source, place, new.name) for place in places]


def _spelled(old: Mention, wanted: str) -> str:
    """Add the `%`, `ssa_` or `b` that the user left out."""
    if wanted.isdigit() and old.kind in ("value", "register", "block"):
        return ("%" if old.name.startswith("%") else old.name.rstrip("0123456789")) + wanted
    is_bare = old.kind == "value" and not re.fullmatch(r"%.*|ssa_[0-9]+", wanted)
    return f"%{wanted}" if is_bare else wanted


def _refuse_collision(document: Document, dump: Dump, occurrence: Occurrence, new: Mention) -> None:
    """Even a use that nothing defines is in the way. Only the locals of two functions may share a name."""
    owner = dump.owner(occurrence)
    for other in dump.named(new):
        if new.kind == "function" or owner is None or dump.owner(other) in (None, owner):
            raise InputError(f"`{new.name}` is in use on line {document.line_of(dump.source, other.at) + 1}")


def _renamed(source: Source, places: list[Occurrence], name: str) -> Source:
    lines = list(source.lines)
    for at, mention in sorted(places, key=lambda place: place.mention.start, reverse=True):
        lines[at] = lines[at][: mention.start] + name + lines[at][mention.end :]
    return evolve(source, lines=lines)


def _faults(source: Source) -> list[tuple[int, str]]:
    return sorted((each.line, each.rule) for each in judge(source, Options()).diagnostics)


def _edit(document: Document, source: Source, place: Occurrence, name: str) -> types.TextEdit:
    where = document.range_of(source, place)
    (line, start), (_, end) = document.text.place(where.start), document.text.place(where.end)
    if document.text.lines[line][start:end] != place.mention.name:
        raise InputError(f"on line {line + 1}, markup hides where `{place.mention.name}` is")
    return types.TextEdit(where, name)
