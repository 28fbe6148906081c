"""The bytes that decide one statement."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")

STATEMENT_BYTES = 12
"""The length of a statement in a plan: a byte for its kind, a byte for its label, and ten for its details."""
BYTE_VALUES = 256
_SEED_BYTES = 3
_EXTRA_BYTES = 256


class Choices:
    """Turns bytes into decisions.

    A lower byte always gives an earlier option, and callers list the simplest option first. So lowering the bytes of a
    plan simplifies its shader.
    """

    def __init__(self, data: bytes) -> None:
        # The last bytes also stand for as many more as a statement needs. Zeros stand for zeros.
        seed = data[-_SEED_BYTES:]
        self.data = data + (hashlib.shake_128(seed).digest(_EXTRA_BYTES) if any(seed) else bytes(_EXTRA_BYTES))
        self.position = -1

    def byte(self) -> int:
        self.position += 1
        return self.data[self.position % len(self.data)]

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
