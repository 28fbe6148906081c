"""Varyings that Mesa's GLSL linker has packed. The new variable's name lists what it holds: `packed:m[1].yz,a`."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from irval.interp.io_slots import SLOT_WORDS, is_arrayed
from irval.interp.made_up.slots import Placement, placement, shape_of
from irval.ir import Type, Variable
from irval.launch.model import Array

PREFIX = "packed:"
_ITEM = re.compile(r"(\w+)((?:\[\d{1,4}\])*)(?:\.([xyzw]{1,4}))?")
_MOST_NUMBERS = 512


def unpack(originals: list[Variable], packed: list[Variable], stage: str | None) -> dict[Variable, Placement] | None:
    """Where the numbers of the original variables have gone. None unless the names account for every word."""
    types = {each.name: (each.type.element if is_arrayed(each, stage) else None) or each.type for each in originals}
    slots: list[str] = []
    words: dict[str, Array] = {}
    for variable in packed:
        place = placement(variable, stage, halves=False)
        items = [_numbers(item, types) for item in variable.name.removeprefix(PREFIX).split(",")]
        held = [(name, number) for name, numbers in filter(None, items) for number in numbers]
        if place is None or not all(items) or len(held) != place.words.size:
            return None
        for (name, number), word in zip(held, place.words.ravel().tolist(), strict=True):
            words.setdefault(name, np.full(shape_of(types[name]), -1)).flat[number] = len(slots) * SLOT_WORDS + word
        slots += place.slots
    if any((own < 0).any() for own in words.values()):
        return None
    return {each: Placement(tuple(slots), words[each.name], 1) for each in originals if each.name in words}


def _numbers(item: str, types: Mapping[str, Type]) -> tuple[str, list[int]] | None:
    """The variable that an item names, and which of its numbers. A double takes two words, and is not followed."""
    found = _ITEM.fullmatch(item)
    if found is None or found[1] not in types or types[found[1]].without_array.bit_size not in (1, 32):
        return None
    name, indices, swizzle = found.groups()
    shape = shape_of(types[name])
    if np.prod(shape) > _MOST_NUMBERS:
        return None
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    try:
        numbers = np.atleast_1d(numbers[tuple(map(int, re.findall(r"\d+", indices)))])
        return name, (numbers[[*map("xyzw".index, swizzle)]] if swizzle else numbers).ravel().tolist()
    except IndexError:
        return None
