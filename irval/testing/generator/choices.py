"""The bytes that decide one statement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")

GENES = 12
"""Bytes in a statement: its kind, its label, and ten for its details."""


class Genes:
    """A lower byte always makes an earlier choice, and the earliest is the simplest. That is what lets plans shrink."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def byte(self) -> int:
        """Past the end, the same bytes come round again, scrambled. Zero stays zero."""
        lap, index = divmod(self.position, len(self.data))
        self.position += 1
        return self.data[index] * (1 + 74 * lap) % 256

    def below(self, limit: int) -> int:
        return self.byte() * limit // 256

    def chance(self, probability: float) -> bool:
        return self.byte() >= 256 * (1 - probability)

    def choice(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]
