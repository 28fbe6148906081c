"""The shape of a line, which lets lark parse each shape once.

NIR repeats itself: with the constants and the numbers of values, blocks and registers masked, a few thousand shapes
cover any log. Splitting a line at these holes gives its `parts`: fixed text at the even places, and the holes' text at
the odd ones. lark parses the first line of a shape, and from its tree comes a `Step`, which builds any line of that
shape from its parts.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import TYPE_CHECKING

from irval.read.grammar.trees import Node, extent, tokens
from irval.read.steps.shader_builder import ShaderBuilder

if TYPE_CHECKING:
    from lark import Token

Step = Callable[[ShaderBuilder, list[str]], None]

# The value that Mesa prints after a use of a constant, ` (0x1)`. Splitting drops it.
_HINT = r"\s*\(\s*(?:-?(?:[0-9]|inf|nan)|true|false)[^()]*\)"
# The hole of `%12` is `12`. The pattern looks back at the `%`, `ssa_`, `b` or `r`, so that stays in the shape.
# These two follow a hole's first digit. A search is much faster for a pattern that opens with one class of characters.
_NUMBER = (
    r"(?:(?<=%.)|(?<=ssa_.))[0-9]{0,9}(?![0-9])"
    rf"|(?:(?<=\b[br].)|(?<=\bblock_.))[0-9]{{0,9}}\b(?!{_HINT})"
    rf"|(?<=#.)[0-9]{{0,9}}(?=$| =| \([a-z])(?!{_HINT})"  # What tells apart variables of one name: `tmp#12`.
)
_BITS = r"(?<=0)x[ \t]*[0-9a-fA-F]++(?:[ \t]*=[ \t]*[-+\w.]++)*(?!\s*\()"
# The other readings of a `load_const`'s bits, where they stand apart.
_READINGS = r"(?<=\) = \()[-+\w., ]++(?=\))|(?<=/\* )[-\w.]++(?= \*/)"

MASK = re.compile(f"([0-9](?:{_NUMBER}))(?:{_HINT})?")
_BITS_MASK = re.compile(f"([0-9](?:{_NUMBER}|{_BITS}))(?:{_HINT})?")
_READINGS_MASK = re.compile(f"([0-9](?:{_NUMBER}|{_BITS})|{_READINGS})(?:{_HINT})?")

_MASKABLE = {"VALUE", "BLOCK", "REGISTER", "HEX", "EDGES", "VECTOR_HINT"}


def mask_of(line: str) -> re.Pattern[str]:
    if "load_const" not in line:
        return MASK
    return _READINGS_MASK if ") = (" in line or "/* " in line else _BITS_MASK


class Holes:
    """Where the holes of one line are, to tie its tokens to places in `parts`."""

    def __init__(self, mask: re.Pattern[str], line: str) -> None:
        self._starts = [found.start() for found in mask.finditer(line)]
        self._names: list[Token] = []

    def between(self, start: int, end: int) -> range:
        """The places in `parts` of the holes that start between two offsets of the line."""
        first, stop = bisect_left(self._starts, start), bisect_left(self._starts, end)
        return range(2 * first + 1, 2 * stop + 1, 2)

    def of(self, token: Token) -> int:
        """The place of the number or constant in a token."""
        return self.between(*extent(token)).start

    def name(self, name: str, token: Token) -> Callable[[list[str]], str]:
        """How to get from any line's parts the name that ends with a token, which may have a hole as `tmp#12` does."""
        stem, mark, number = name.rpartition("#")
        start, text = extent(token)[0], token.rstrip()
        places = self.between(start, start + len(text))
        is_numbered = mark and number.isdigit() and text.endswith(mark + number)
        if not is_numbered or len(places) != 1 or self._starts[places.start // 2] != start + len(text) - len(number):
            return lambda _parts: name
        self._names.append(token)
        stem, at = stem + mark, places.start
        return lambda parts: stem + parts[at]

    def cover_only_numbers(self, tree: Node) -> bool:
        """False if a hole is part of a name, as in `&ssa_1`. The tree then stands for this line only."""
        fixed = (token for token in tokens(tree) if token.type not in _MASKABLE)
        return all(any(token is name for name in self._names) for token in fixed if self.between(*extent(token)))
