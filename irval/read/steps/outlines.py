"""Finding the steps of a very long dump without running a regular expression over each line.

A line's outline is its text with every digit made 0. `MASK` treats all digits alike, so lines with one outline have
their holes in the same places. If their other numbers agree too, they have one shape. Reading 50,000
instructions this way takes a quarter less time than with `step_cache.find`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from operator import itemgetter
from string import digits
from typing import Any

from irval.read.steps import step_cache
from irval.read.steps.line_shapes import MASK, Step, mask_of
from irval.read.steps.step_cache import Found

_LINES_AT_A_TIME = 2_000
_ZEROED = str.maketrans(digits, "0" * len(digits))
_ONLY_NUMBERS = {code: " " for code in range(128) if chr(code) not in digits + "\n"}
_NUMBER = re.compile(r"[0-9]+")
_LEAD = "0 "
"""Put before each line, so that it has a number to stand for its fixed parts, which no step reads."""


_Pick = Callable[[list[str]], Any]
_Outline = tuple[_Pick, _Pick, dict[object, Step]]
"""How to pick a line's parts from its numbers, how to pick its fixed numbers, and the step for those."""


def find_all(lines: list[str]) -> Iterator[Found]:
    """What `step_cache.find` gives for each line. A line is looked up only once the one before it has been read."""
    known: dict[str, _Outline] = {}
    for start in range(0, len(lines), _LINES_AT_A_TIME):
        some = lines[start : start + _LINES_AT_A_TIME]
        text = _LEAD + f"\n{_LEAD}".join(some)
        if not text.isascii():
            yield from map(step_cache.find, some)
            continue
        outlines = text.translate(_ZEROED).split("\n")
        all_numbers = map(str.split, text.translate(_ONLY_NUMBERS).split("\n"))
        for line, outline, numbers in zip(some, outlines, all_numbers, strict=True):
            if entry := known.get(outline):
                parts, fixed_numbers, steps = entry
                if step := steps.get(fixed_numbers(numbers)):
                    yield step, parts(numbers)
                    continue
            found = step_cache.find(line)
            if found[0] is not None and mask_of(line) is MASK:
                _, fixed_numbers, steps = known[outline] = entry or _outline_of(outline)
                steps[fixed_numbers(numbers)] = found[0]
            yield found


def _outline_of(text: str) -> _Outline:
    holes = {hole.start() for hole in MASK.finditer(text)}
    part_places, fixed_places = [0], []
    for place, number in enumerate(_NUMBER.finditer(text)):
        if number.start() in holes:
            part_places += place, 0
        else:
            fixed_places.append(place)
    return itemgetter(*part_places), itemgetter(*fixed_places), {}
