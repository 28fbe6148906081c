"""Which rows of two shaders correspond, and what took the place of each value that its users no longer read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from irval.print.diff.align import UNDEFINED, Keys, Pair, align, follow_operands
from irval.print.diff.rows import Row


class _Side:
    """One shader's rows as numbers. `reads` has, for each row, the rows that define its operands.

    Only the details that are `shared` by both shaders count. `shapes` numbers the shapes of both.
    """

    def __init__(self, rows: list[Row], shared: set[Hashable], shapes: dict[Hashable, int]) -> None:
        self.rows, self.shared, self.shapes = rows, shared, shapes
        positions = {defined: position for position, row in enumerate(rows) for defined in row.defines}
        later_results = {
            defined: n for row in rows if len(row.defines) > 1 for n, defined in enumerate(row.defines) if n
        }
        self.reads = [[positions.get(read, UNDEFINED) for read in row.reads] for row in rows]
        numbers = []
        for row in rows:
            details = frozenset([detail for detail in row.details if detail[0] in shared]) if row.details else None
            results = tuple(map(later_results.get, row.reads))
            numbers.append(shapes.setdefault((row.shape, details or None, results), len(shapes)))
        self.keys = Keys.of(numbers, self.reads)


class Pairing:
    """`i` and `was` are always positions in the old shader, and `j` and `now` positions in the new."""

    def __init__(self, old_rows: list[Row], new_rows: list[Row], previous: Pairing | None = None) -> None:
        """If `previous` ended with the rows that this one starts from, its work on them is not done again."""
        self.old_rows, self.new_rows = old_rows, new_rows
        shared = _detail_names(old_rows) & _detail_names(new_rows)
        if previous and previous._new.rows is old_rows and previous._new.shared == shared:
            old = previous._new
        else:
            old = _Side(old_rows, shared, {})
        new = _Side(new_rows, shared, old.shapes)
        self._old: _Side = old
        self._new: _Side = new
        self._pair(follow_operands(align(old.keys, new.keys), old.keys, new.keys, old.reads, new.reads))
        # A changed row that took another's users only looks like its partner.
        unchanged, successors = set(self.unchanged), set(self.replacements.values())
        kept = [pair for pair in self._pairs if pair in unchanged or pair[1] not in successors]
        if kept != self._pairs:
            self._pair(kept)

    def _pair(self, pairs: list[Pair]) -> None:
        self._pairs = pairs
        self.to_new = {UNDEFINED: UNDEFINED, **dict(pairs)}
        self.to_old = {j: i for i, j in self.to_new.items()}
        self.replacements = self._find_replacements()
        """Each old row whose surviving users all read one other row now, with that row. One of the two is unpaired."""
        followed, old, new = {*self.to_new.items(), *self.replacements.items()}, self._old.reads, self._new.reads
        self.unchanged = [(i, j) for i, j in pairs if followed.issuperset(zip(old[i], new[j], strict=True))]
        """The pairs in which every operand is the same value, or the replacement of the old one."""

    def _find_replacements(self) -> dict[int, int]:
        old_reads = [was for i, _ in self._pairs for was in self._old.reads[i]]
        new_reads = [now for _, j in self._pairs for now in self._new.reads[j]]
        read_instead = dict.fromkeys(zip(old_reads, new_reads, strict=True))
        choices = Counter([was for was, _ in read_instead])
        return {
            was: now
            for was, now in read_instead
            if choices[was] == 1 and (was not in self.to_new or now not in self.to_old)
        }


def _detail_names(side: list[Row]) -> set[Hashable]:
    return {name for row in side for name, _ in row.details}
