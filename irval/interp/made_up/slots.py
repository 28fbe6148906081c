"""Which words of which locations an input or output variable takes, as `nir_lower_io` counts them."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from irval.interp.io_slots import HIGH_DVEC2, SLOT_WORDS, is_arrayed, location_after
from irval.ir import Type, Variable
from irval.launch.model import Array

_LOCATION = re.compile(r"((?:VARYING_SLOT|VERT_ATTRIB|FRAG_RESULT)_\w+|\d{1,9})(?:\.([xyzw])?\w*)?")
_MOST_SLOTS = 128


class Placement(NamedTuple):
    """Where the numbers of one vertex lie."""

    slots: tuple[str, ...]
    words: Array
    """The first word of each number, counted through those slots, in the shape of the variable."""
    width: int
    """The words that each number takes."""

    def cells(self) -> list[tuple[str, int]]:
        """The slot and the component of each word, in the order of the numbers."""
        words = [word + half for word in self.words.ravel().tolist() for half in range(self.width)]
        return [(self.slots[word // SLOT_WORDS], word % SLOT_WORDS) for word in words]


def placement(variable: Variable, stage: str | None, halves: bool) -> Placement | None:
    """None if it has no location yet, or holds a struct, whose members Mesa does not print.

    With `halves`, the two slots of a wide vertex attribute have one location.
    """
    type = variable.type.element if is_arrayed(variable, stage) else variable.type
    is_attribute = stage == "vertex" and variable.mode == "shader_in"
    return _placement(variable.location or "", type, variable.compact, halves and is_attribute)


@lru_cache(maxsize=1024)
def _placement(printed: str, type: Type, is_compact: bool, halves: bool) -> Placement | None:
    found, element = _LOCATION.fullmatch(printed), type.without_array
    if found is None or element.kind not in ("scalar", "vector", "matrix"):
        return None
    location, first = found[1], "xyzw".index(found[2] or "x")
    shape, width = shape_of(type), 2 if element.bit_size == 64 else 1
    if not 0 < math.prod(shape) <= _MOST_SLOTS * SLOT_WORDS:
        return None
    column_slots = math.ceil(element.components * width / SLOT_WORDS)
    column, component = np.divmod(np.arange(math.prod(shape)), element.components)
    words = first + component * width + column * (width if is_compact else column_slots * SLOT_WORDS)
    numbers = range((int(words[-1]) + width - 1) // SLOT_WORDS + 1)
    if halves and column_slots > 1:
        slots = [location_after(location, slot // 2) + (f".{HIGH_DVEC2}" if slot % 2 else "") for slot in numbers]
    else:
        slots = [location_after(location, slot) for slot in numbers]
    return Placement(tuple(slots), words.reshape(shape), width)


def shape_of(type: Type) -> tuple[int, ...]:
    """An axis for each array, matrix and vector around the numbers of a type."""
    shape = []
    while type.element is not None:
        shape.append(type.length)
        type = type.element
    return tuple(shape)
