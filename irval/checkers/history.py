"""What is remembered of the accesses to one allocation: a fixed number of stamps for each piece of it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from irval.checkers.order import AGENT_MASK, Order
from irval.launch.events import AccessKind
from irval.launch.model import Array

_WIDEST_CELL = 8


class History:
    """Memory is cut into cells, which are as wide as every access so far allows. Accesses thus cover whole cells.

    For each kind of access, a cell has the stamp of the latest. It also has that of the latest by another agent than
    that one's, by another subgroup, and by another work group. If any access of the kind races with a new one, then
    one of these four does: barriers order agents by subgroup and by work group.
    """

    def __init__(self, size: int, order: Order) -> None:
        self._size = size + -size % _WIDEST_CELL
        self._masks = (AGENT_MASK, order.subgroup_mask, order.group_mask)
        self.width = _WIDEST_CELL
        self._stamps: dict[tuple[AccessKind, int], Array] = {}  # By the mask that tells them from the latest, or 0.
        self._written = np.zeros(self._size, np.uint8)
        self._publishers: Array | None = None

    @property
    def written(self) -> Array:
        """What the latest write left in each cell."""
        return self._written.view(f"u{self.width}")

    @property
    def publishers(self) -> Array:
        """For each cell, the stamp of the latest atomic that passed on a release."""
        if self._publishers is None:
            self._publishers = np.zeros(self._size // self.width, np.int64)
        return self._publishers

    def cells(self, offsets: Array, size: int) -> Array:
        """A row for each offset, with the cells of `size` bytes from there on."""
        bits = int(np.bitwise_or.reduce(offsets)) | size | self.width
        if (width := bits & -bits) < self.width:
            self._stamps = {key: stamps.repeat(self.width // width) for key, stamps in self._stamps.items()}
            if self._publishers is not None:
                self._publishers = self._publishers.repeat(self.width // width)
            self.width = width
        first = (offsets >> self.width.bit_length() - 1)[:, None]
        return first if size == self.width else first + np.arange(size // self.width)

    def earlier(self, kind: AccessKind, cells: Array) -> Iterator[Array]:
        """Each stamp of this kind that the cells have, starting with the latest."""
        for mask in (0, *self._masks):
            if (kind, mask) in self._stamps:
                yield self._stamps[kind, mask].take(cells)

    def record(self, kind: AccessKind, cells: Array, stamps: Array) -> Array:
        """Add accesses, and give each cell's latest. Where several are to one cell, that is the last of them."""
        latest = self._row(kind, 0)
        replaced = latest.take(cells)
        latest[cells] = stamps
        kept: Array = latest.take(cells)
        for losers in (replaced, stamps):
            differences = (losers ^ kept) * (losers != 0)
            for mask in self._masks:
                at = np.flatnonzero(differences & mask)
                if not at.size:
                    break
                self._row(kind, mask)[cells.take(at)] = losers.take(at)
        return kept

    def _row(self, kind: AccessKind, mask: int) -> Array:
        if (kind, mask) not in self._stamps:
            self._stamps[kind, mask] = np.zeros(self._size // self.width, np.int64)
        return self._stamps[kind, mask]
