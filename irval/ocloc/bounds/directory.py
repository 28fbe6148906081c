"""Finding the region of a pointer that came from an integer, or from memory such as an array of pointers.

No origin travels with such a pointer. So each work item keeps a directory of where the regions lie, and searches it for
the pointer's address. A module has a directory only if it needs one, and only for the address spaces that need it.
"""

from collections.abc import Iterable, Mapping

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.origins import Bounds
from irval.ocloc.bounds.regions import storage_class
from irval.ocloc.opcodes import Op

_FIELDS = _REGION, _ADDRESS, _SIZE = range(3)
_NOWHERE = -1


class Directory:
    """It has an entry for each of the `listed` variables and arguments. `entries` is the id of a pointer to them."""

    def __init__(self, build: Builder, listed: Iterable[int]) -> None:
        self._build = build
        self._positions: Mapping[int, int] = {pointer: position for position, pointer in enumerate(listed)}
        length = build.constant(len(_FIELDS) * max(len(self._positions), 1))
        self.type = build.private_pointer(build.module.declare(Op.TypeArray, 0, build.long, length))

    def __bool__(self) -> bool:
        return bool(self._positions)

    def __contains__(self, pointer: int) -> bool:
        return pointer in self._positions

    def clear(self, entries: int) -> None:
        for pointer in self._positions:
            self._write(entries, pointer, self._build.zero, self._build.constant(_NOWHERE), self._build.zero)

    def enter(self, entries: int, pointer: int, bounds: Bounds) -> None:
        self._write(entries, pointer, bounds.region, self._build.address(pointer), bounds.end)

    def search(self, entries: int, pointer: int, unknown: Bounds) -> Bounds:
        """The bounds of `pointer`, or `unknown`, whose offset is its address.

        The end of one region may be the start of the next. A pointer to that place may go into both.
        """
        build, address = self._build, unknown.offset
        region, base, low, high, missing = unknown.region, build.zero, address, address, build.true
        for listed in self._positions:
            if storage_class(build, listed) != storage_class(build, pointer):
                continue
            number, start, size = (build.emit(Op.Load, build.long, self._field(entries, listed, n)) for n in _FIELDS)
            offset = build.subtract(address, start)
            touches = build.compare(Op.ULessThanEqual, offset, size)
            is_inside = build.compare(Op.ULessThan, offset, size)
            is_best = build.either(is_inside, build.both(touches, missing))
            region, base = build.select(is_best, number, region), build.select(is_best, start, base)
            low = build.select(touches, build.minimum(low, start), low)
            high = build.select(touches, build.maximum(high, build.add(start, size)), high)
            missing = build.both(build.compare(Op.ULessThan, size, offset), missing)
        low, high = build.select(missing, unknown.start, low), build.select(missing, unknown.end, high)
        return Bounds(region, *(build.subtract(each, base) for each in (low, high, address)))

    def _write(self, entries: int, pointer: int, *values: int) -> None:
        for field, value in zip(_FIELDS, values, strict=True):
            self._build.emit(Op.Store, 0, self._field(entries, pointer, field), value)

    def _field(self, entries: int, pointer: int, field: int) -> int:
        build = self._build
        index = build.constant(len(_FIELDS) * self._positions[pointer] + field)
        return build.emit(Op.InBoundsPtrAccessChain, build.private_pointer(build.long), entries, build.zero, index)
