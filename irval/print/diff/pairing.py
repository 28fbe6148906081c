"""Which rows of two shaders correspond, and what took the place of each value that its users no longer read."""

from __future__ import annotations

from collections.abc import Hashable

from irval.print.diff.align import UNDEFINED, Keys, Pair, align, follow_operands
from irval.print.diff.rows import Row


class _Side:
    """One shader's rows as numbers. `reads` has, for each row, the rows that define its operands.

    Only the details that are `shared` by both shaders count. `shapes` numbers the shapes of both.
    """

    def __init__(self, side: list[Row], shared: set[Hashable], shapes: dict[Hashable, int]) -> None:
        definitions: dict[object, tuple[int, int]] = {}
        for position, row in enumerate(side):
            for result, defined in enumerate(row.defines):
                definitions[defined] = position, result
        self.reads: list[list[int]] = []
        numbers = []
        for row in side:
            places = [definitions.get(read, (UNDEFINED, 0)) for read in row.reads]
            details = frozenset((name, value) for name, value in row.details if name in shared)
            shape = row.shape, details, *[result for _, result in places]
            numbers.append(shapes.setdefault(shape, len(shapes)))
            self.reads.append([position for position, _ in places])
        self.keys = Keys.of(numbers, self.reads)


class Pairing:
    """`i` and `was` are always positions in the old shader, and `j` and `now` positions in the new."""

    def __init__(self, old_rows: list[Row], new_rows: list[Row]) -> None:
        shared = _detail_names(old_rows) & _detail_names(new_rows)
        shapes: dict[Hashable, int] = {}
        self._old, self._new = old, new = _Side(old_rows, shared, shapes), _Side(new_rows, shared, shapes)
        self._pair(follow_operands(align(old.keys, new.keys), old.keys, new.keys, old.reads, new.reads))
        # A changed row that took another's users only looks like its partner.
        unchanged, successors = set(self.unchanged()), set(self.replacements.values())
        self._pair([pair for pair in self._pairs if pair in unchanged or pair[1] not in successors])

    def _pair(self, pairs: list[Pair]) -> None:
        self._pairs = pairs
        self.to_new = {UNDEFINED: UNDEFINED, **dict(pairs)}
        self.to_old = {j: i for i, j in self.to_new.items()}
        self.replacements = self._find_replacements()
        """Each old row whose surviving users all read one other row now, with that row. One of the two is unpaired."""

    def _find_replacements(self) -> dict[int, int]:
        read_instead: dict[int, set[int]] = {}
        for i, j in self._pairs:
            for was, now in zip(self._old.reads[i], self._new.reads[j], strict=True):
                read_instead.setdefault(was, set()).add(now)
        agreed = {was: now for was, (now, *others) in read_instead.items() if not others}
        return {was: now for was, now in agreed.items() if was not in self.to_new or now not in self.to_old}

    def unchanged(self) -> list[Pair]:
        """The pairs in which every operand is the same value, or the replacement of the old one."""
        return [(i, j) for i, j in self._pairs if all(map(self._follows, self._old.reads[i], self._new.reads[j]))]

    def _follows(self, was: int, now: int) -> bool:
        return now in (self.to_new.get(was), self.replacements.get(was))


def _detail_names(side: list[Row]) -> set[Hashable]:
    return {name for row in side for name, _ in row.details}
