"""A typed value and where its bytes are. Reading bytes that are not truly the value's raises Unavailable."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from attrs import evolve, frozen

from irval.backend_gen.binary.dwarf.model import Type
from irval.debug.results import DebugError

NOT_SET = "not yet set"
OPTIMIZED_OUT = "optimized out"
_MAX_SNAPSHOT_BYTES = 1 << 12


class Unavailable(DebugError):
    """A value cannot be told. `problem` is the short reason that is shown in its place."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"A value that is needed is unavailable: {problem}.")
        self.problem = problem


class Storage:
    """Bytes, by their offset from the start of a variable."""

    def read(self, offset: int, size: int) -> bytes:
        raise NotImplementedError

    def write(self, offset: int, data: bytes) -> None:
        raise DebugError("That value is not stored anywhere, so it cannot be changed.")

    def extents(self, offset: int, size: int) -> list[tuple[int, int]]:
        """The addresses and sizes of the memory that holds these bytes; none unless all of them are in memory."""
        return []


@frozen
class Fixed(Storage):
    data: bytes

    def read(self, offset: int, size: int) -> bytes:
        return self.data[offset : offset + size].ljust(size, b"\0")


@frozen
class Missing(Storage):
    problem: str

    def read(self, offset: int, size: int) -> bytes:
        raise Unavailable(self.problem)

    def write(self, offset: int, data: bytes) -> None:
        raise Unavailable(self.problem)


@frozen
class ReadOnly(Storage):
    """Storage that the kernel might not read again, so that a change would be a lie."""

    storage: Storage
    refusal: str

    def read(self, offset: int, size: int) -> bytes:
        return self.storage.read(offset, size)

    def write(self, offset: int, data: bytes) -> None:
        raise DebugError(self.refusal)

    def extents(self, offset: int, size: int) -> list[tuple[int, int]]:
        return self.storage.extents(offset, size)


@frozen
class Slice(Storage):
    """What lies in `storage` from `start` on."""

    storage: Storage
    start: int

    def read(self, offset: int, size: int) -> bytes:
        return self.storage.read(self.start + offset, size)

    def write(self, offset: int, data: bytes) -> None:
        self.storage.write(self.start + offset, data)

    def extents(self, offset: int, size: int) -> list[tuple[int, int]]:
        return self.storage.extents(self.start + offset, size)


class Pieces(Storage):
    """Storages end to end, each with its size."""

    def __init__(self, parts: Sequence[tuple[Storage, int]]) -> None:
        self._parts = [*(storage for storage, _ in parts), Missing(OPTIMIZED_OUT)]
        self._starts = [0, *accumulate(size for _, size in parts)]

    def read(self, offset: int, size: int) -> bytes:
        return b"".join(part.read(start, length) for part, start, length in self._split(offset, size))

    def write(self, offset: int, data: bytes) -> None:
        for part, start, length in self._split(offset, len(data)):
            part.write(start, data[:length])
            data = data[length:]

    def extents(self, offset: int, size: int) -> list[tuple[int, int]]:
        found = [part.extents(start, length) for part, start, length in self._split(offset, size)]
        return [extent for extents in found for extent in extents] if all(found) else []

    def _split(self, offset: int, size: int) -> Iterator[tuple[Storage, int, int]]:
        """Each part that holds some of these bytes, with their offset in it and their number."""
        end = offset + size
        while offset < end:
            index = bisect_right(self._starts, offset) - 1
            stop = min([end, *self._starts[index + 1 : index + 2]])
            yield self._parts[index], offset - self._starts[index], stop - offset
            offset = stop


@frozen
class Datum:
    """A value of `type` at `offset` in `storage`. Nothing is read until it is needed."""

    type: Type
    storage: Storage
    offset: int = 0

    def read(self) -> bytes:
        return self.storage.read(self.offset, self.type.size)

    def write(self, data: bytes) -> None:
        self.storage.write(self.offset, data)

    def part(self, type: Type, offset: int) -> Datum:
        return Datum(type, self.storage, self.offset + offset)

    @property
    def extents(self) -> list[tuple[int, int]]:
        return self.storage.extents(self.offset, self.type.size)

    @property
    def address(self) -> int | None:
        """None unless the value lies in memory in one piece."""
        extents = self.extents
        return extents[0][0] if len(extents) == 1 else None

    def snapshot(self) -> Datum:
        """The value as it is now, holes and all. A large one stays a reference to its memory."""
        if self.type.size > _MAX_SNAPSHOT_BYTES:
            return self
        whole = self._fixed(0, self.type.size)
        if isinstance(whole, Missing):
            whole = Pieces([(self._fixed(offset, 1), 1) for offset in range(self.type.size)])
        return evolve(self, storage=whole, offset=0)

    def _fixed(self, offset: int, size: int) -> Storage:
        try:
            return Fixed(self.storage.read(self.offset + offset, size))
        except Unavailable as error:
            return Missing(error.problem)
