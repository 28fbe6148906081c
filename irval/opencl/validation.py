"""What the API's functions share to judge their arguments and to answer queries."""

from collections.abc import Collection, Mapping
from enum import IntFlag
from typing import TypeVar

from irval.opencl.core import host
from irval.opencl.core.host import Address
from irval.opencl.core.info import answer
from irval.opencl.core.status import CLError, Status

_Flags = TypeVar("_Flags", bound=IntFlag)


def require(condition: object, status: Status = Status.INVALID_VALUE) -> None:
    if not condition:
        raise CLError(status)


def known_flags(kind: type[_Flags], bits: int) -> _Flags:
    """A bit field, in which every bit must have a meaning."""
    require(not bits & ~sum(kind))
    return kind(bits)


def answer_from(facts: Mapping[int, bytes], name: int, size: int, value: Address, size_ret: Address) -> None:
    """Answer a `clGet*Info` call from a table of all that it may ask for."""
    require(name in facts)
    answer(facts[name], size, value, size_ret)


class Properties(dict[int, int]):
    """A host's list of keys and values. A key that is not `known`, or that comes twice, is `invalid`."""

    def __init__(self, address: Address = 0, known: Collection[int] = (), invalid: Status = Status.INVALID_VALUE):
        words = host.read_properties(address)
        super().__init__(zip(words[::2], words[1::2], strict=True))
        require(2 * len(self) == len(words) and all(key in known for key in self), invalid)
        self.words = [*words, 0] if address else []
        """The list as a query gives it back."""
