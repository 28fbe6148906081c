"""Forms of the page's data that compress well. `assets/packing.js` undoes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from operator import sub
from typing import Any, TypeVar

Json = dict[str, Any]

_Item = TypeVar("_Item")
_VALUE = re.compile(r"%(0|[1-9][0-9]{0,8})")


class Table(dict[_Item, int]):
    """Numbers each distinct item as it is first looked up."""

    def __missing__(self, item: _Item) -> int:
        number = self[item] = len(self)
        return number


def differences(numbers: Sequence[int]) -> list[int]:
    """Those of a list of positions are mostly 1, and compress to almost nothing."""
    return list(map(sub, numbers, [0, *numbers]))


def packed_lines(lines: Iterable[str]) -> Json:
    """Each line as a form, which is the text around its values, and the numbers of those.

    Some drivers renumber a shader after every pass. Its lines then keep their forms, and how far back each operand is.
    """
    forms = Table[tuple[str, ...]]()
    line_forms, firsts, distances = [], [], []
    for line in lines:
        parts = _VALUE.split(line)
        line_forms.append(forms[tuple(parts[::2])])
        if len(parts) > 1:
            first, *others = map(int, parts[1::2])
            firsts.append(first)
            distances += [first - other for other in others]
    return {"forms": list(forms), "lineForms": line_forms, "firsts": differences(firsts), "distances": distances}
