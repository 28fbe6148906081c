"""The bytes that decide one statement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")

STATEMENT_BYTES = 12
"""The length of a statement in a plan: a byte for its kind, a byte for its label, and ten for its details."""
BYTE_VALUES = 256
_SCRAMBLE = 74
"""It is even, so every factor made from it is odd, and multiplying by that only permutes the bytes."""


class Choices:
    """Turns bytes into decisions.

    A lower byte always gives an earlier option, and callers list the simplest option first. So lowering the bytes of a
    plan simplifies its shader.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def byte(self) -> int:
        """The next byte. Past the end the same bytes are used again, scrambled in a way that keeps zero as zero."""
        lap, index = divmod(self.position, len(self.data))
        self.position += 1
        return self.data[index] * (1 + _SCRAMBLE * lap) % BYTE_VALUES

    def below(self, limit: int, skew: int = 1) -> int:
        """A number from 0 to `limit - 1`. The higher `skew` is, the more often the number is low."""
        return int(self.byte() ** skew * limit // BYTE_VALUES**skew)

    def chance(self, probability: float) -> bool:
        return self.byte() >= BYTE_VALUES * (1 - probability)

    def one_of(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]


def pick_by_byte(items: Sequence[Item], byte: int, further: int = 0) -> Item:
    """The item that a byte stands for, or the one that lies `further` places after it, wrapping round."""
    return items[(byte * len(items) // BYTE_VALUES + further) % len(items)]
