"""Objects that the host holds by a handle, with a count of references."""

from itertools import count
from typing import ClassVar, Self

from irval.opencl.core import host
from irval.opencl.core.host import Address
from irval.opencl.core.status import CLError, Status
from irval.opencl.native.protocol import MAX_HANDLES, WORD_BYTES

_SLOTS_SKIPPED_BY_FORK = MAX_HANDLES // 8
"""A forked host has a new server. Its handles start elsewhere, so that one of its parent's names no new object."""

_live: dict[int, "Handle"] = {}  # By offset from the first handle, whose address is not known at import.
_serial_numbers = count()


class Handle:
    """An object that is made at import, as the platform is, has the same handle in a host and its forks."""

    invalid: ClassVar[Status]
    """The error for a handle that is not of this class."""

    def __init__(self) -> None:
        self.references = 1
        self._is_destroyed = False
        self._offset = _free_offset()
        _live[self._offset] = self

    @property
    def handle(self) -> Address:
        return host.process.first_handle + self._offset

    @classmethod
    def lookup(cls, word: int, invalid: Status | None = None) -> Self:
        found = _live.get(word - host.process.first_handle)
        if not isinstance(found, cls):
            raise CLError(invalid or cls.invalid)
        return found

    @classmethod
    def read_list(cls, address: Address, count: int, invalid: Status | None = None) -> list[Self]:
        return [cls.lookup(word, invalid) for word in host.read_words(address, count)]

    def retain(self) -> None:
        self.references += 1

    def release(self) -> None:
        self.references -= 1
        # A host that releases too often takes the count to zero while other objects still hold this one.
        if self.references == 0 and not self._is_destroyed:
            self._is_destroyed = True
            self.destroy()
            del _live[self._offset]

    def destroy(self) -> None:
        """Let go of what the object holds. Its last reference is gone."""


def _free_offset() -> int:
    """Slots are used in turn, so that a released handle stays invalid for as long as possible."""
    if len(_live) == MAX_HANDLES:
        raise MemoryError
    first_slot = host.process.forks * _SLOTS_SKIPPED_BY_FORK
    while True:
        offset = (first_slot + next(_serial_numbers)) % MAX_HANDLES * WORD_BYTES
        if offset not in _live:
            return offset
