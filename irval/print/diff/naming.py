"""The text of both shaders in one numbering, the new one's, with a note wherever one value took another's place."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

from irval.ir import Variable
from irval.print.diff.align import UNDEFINED
from irval.print.diff.pairing import Pairing
from irval.print.diff.rows import TWIN_NUMBER, Name, Row

_VALUE = rf"%\w+|{TWIN_NUMBER.pattern}"
_VALUES = re.compile(rf"( *)({_VALUE})")
_VALUES_AND_BLOCKS = re.compile(rf"( *)({_VALUE}|\bb\d+\b)")  # Elsewhere `b1` may be a variable or a member.


class Naming:
    """A value that is only in the old shader keeps its number. If the new one has that number too, `%4` is `%old4`."""

    def __init__(self, pairing: Pairing) -> None:
        self._old, self._new, self._pairing = pairing.old_rows, pairing.new_rows, pairing
        self._heirs = _heirs(pairing)
        self._counterparts = pairing.to_new | self._heirs
        self._takes_over: dict[int, list[int]] = {}
        """For an inserted row, the surviving rows whose users it took."""
        for was, now in pairing.replacements.items():
            if was in pairing.to_new and was != UNDEFINED:
                self._takes_over.setdefault(now, []).append(pairing.to_new[was])

    def removed(self, i: int) -> str:
        row, now = self._old[i], self._pairing.replacements.get(i)
        pattern = _VALUES_AND_BLOCKS if row.names_blocks else _VALUES
        text = pattern.sub(lambda found: self._rename(row, found), row.text)
        if now is None or i in self._heirs or i in self._pairing.to_new:
            return text
        return f"{text}  // still in use" if now == UNDEFINED else f"{text}  // replaced by {_shown(self._new[now])}"

    def inserted(self, j: int) -> str:
        replaced = ", ".join(_shown(self._new[other]) for other in self._takes_over.get(j, ()))
        return f"{self._new[j].text}  // replaces {replaced}" if replaced else self._new[j].text

    @cached_property
    def _taken(self) -> set[Name]:
        return {name for row in self._new for name in row.names}

    @cached_property
    def _surviving(self) -> dict[Name, int]:
        """The old row of each name that has a counterpart in the new shader."""
        return {name: i for i in self._counterparts if i != UNDEFINED for name in self._old[i].names}

    def _new_name(self, name: Name) -> str | None:
        if (i := self._surviving.get(name)) is None:
            return None
        names = dict(zip(self._old[i].names, self._new[self._counterparts[i]].names, strict=False))
        return names[name][1] if name in names else None

    def _rename(self, row: Row, found: re.Match[str]) -> str:
        spaces, before = found.groups()
        name = row.scoped(before)
        after = self._new_name(name) or (_marked_old(before) if name in self._taken else before)
        # Several spaces pad a result's name to its column.
        return f" {after}".rjust(len(found[0])) if len(spaces) > 1 else spaces + after


def _marked_old(name: str) -> str:
    return f"old_{name}" if name[0].isalpha() else f"{name[0]}old{name[1:]}"


def _heirs(pairing: Pairing) -> dict[int, int]:
    """Each removed row that was rewritten or moved, with the inserted row that took its users and no others."""
    claims = Counter(pairing.replacements.values())
    return {
        was: now
        for was, now in pairing.replacements.items()
        if was not in pairing.to_new and now not in pairing.to_old and claims[now] == 1
    }


def _shown(row: Row) -> str:
    return ", ".join(each.name if isinstance(each, Variable) else repr(each) for each in row.defines)
