"""Finding the region of a pointer that came from memory, such as an array of pointers, or from an unknown integer.

No origin travels with such a pointer. So each work item keeps a directory of where the regions lie, and of the range of
offsets that it has stored for each. A module has a directory only if it needs one, and only for the address spaces
that need it.
"""

from collections.abc import Mapping

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.origins import Bounds
from irval.ocloc.bounds.regions import storage_class
from irval.ocloc.opcodes import Op

_FIELDS = _ADDRESS, _SIZE, _LOWEST_STORED, _HIGHEST_STORED = range(4)
_NOWHERE = 1 << 60
_REACH = 1 << 12
"""How far from a region an address may lie and still be taken for an overrun of it."""
_NOT_STORED = 1 << 61
"""What is added to the distance from a region for which no such address was stored."""


class Directory:
    """`regions` has the id of the region's number for each variable and argument that is listed.

    In each method, `entries` is the id of a pointer to the work item's directory.
    """

    def __init__(self, build: Builder, regions: Mapping[int, int]) -> None:
        self._build, self._regions = build, regions
        self._positions = {pointer: position for position, pointer in enumerate(regions)}
        length = build.constant(len(_FIELDS) * max(len(regions), 1))
        self.type = build.private_pointer(build.module.declare(Op.TypeArray, 0, build.long, length))

    def __bool__(self) -> bool:
        return bool(self._regions)

    def __contains__(self, pointer: int) -> bool:
        return pointer in self._regions

    def clear(self, entries: int) -> None:
        for listed in self._regions:
            self.remove(entries, listed)

    def enter(self, entries: int, listed: int, size: int) -> None:
        self._place(entries, listed, self._build.address(listed), size)

    def remove(self, entries: int, listed: int) -> None:
        self._place(entries, listed, self._build.constant(_NOWHERE), self._build.zero)

    def note_stored(self, entries: int, pointer: int, bounds: Bounds) -> None:
        """Remember that a pointer went into memory. It may point outside its region."""
        build = self._build
        for listed in self._in_space_of(pointer):
            is_other = build.compare(Op.INotEqual, bounds.region, self._regions[listed])
            if is_other == build.true:
                continue
            for field, extend in ((_LOWEST_STORED, build.minimum), (_HIGHEST_STORED, build.maximum)):
                old = self._read(entries, listed, field)
                self._write(entries, listed, field, build.select(is_other, old, extend(old, bounds.offset)))

    def search(self, entries: int, pointer: int, unknown: Bounds) -> Bounds:
        """The bounds of `pointer`, or `unknown`, whose offset is its address.

        A region for which this address may have been stored wins. Among equals, the nearest does.
        """
        build, address = self._build, unknown.offset
        region, size, offset = unknown.region, unknown.size, address
        least = build.constant(_NOT_STORED + _REACH)
        for listed in self._in_space_of(pointer):
            start, length, lowest, highest = (self._read(entries, listed, field) for field in _FIELDS)
            # Intel's compiler cuts a comparison with a local address to 32 bits, so only offsets are compared.
            into = build.subtract(address, start)
            before, after = build.subtract(start, address), build.subtract(build.add(into, build.constant(1)), length)
            distance = build.maximum(build.maximum(before, after), build.zero)
            is_new = build.either(build.compare(Op.SLessThan, into, lowest), build.compare(Op.SLessThan, highest, into))
            distance = build.add(distance, build.select(is_new, build.constant(_NOT_STORED), build.zero))
            is_best = build.compare(Op.ULessThan, distance, least)
            least, region = build.select(is_best, distance, least), build.select(is_best, self._regions[listed], region)
            size, offset = build.select(is_best, length, size), build.select(is_best, into, offset)
        return Bounds(region, size, build.zero, size, offset)

    def _in_space_of(self, pointer: int) -> list[int]:
        space = storage_class(self._build, pointer)
        return [each for each in self._regions if storage_class(self._build, each) == space]

    def _place(self, entries: int, listed: int, address: int, size: int) -> None:
        none_stored = self._build.constant(_NOWHERE), self._build.constant(-_NOWHERE)
        for field, value in zip(_FIELDS, (address, size, *none_stored), strict=True):
            self._write(entries, listed, field, value)

    def _read(self, entries: int, listed: int, field: int) -> int:
        return self._build.emit(Op.Load, self._build.long, self._field(entries, listed, field))

    def _write(self, entries: int, listed: int, field: int, value: int) -> None:
        self._build.emit(Op.Store, 0, self._field(entries, listed, field), value)

    def _field(self, entries: int, listed: int, field: int) -> int:
        build = self._build
        index = build.constant(len(_FIELDS) * self._positions[listed] + field)
        return build.emit(Op.InBoundsPtrAccessChain, build.private_pointer(build.long), entries, build.zero, index)
