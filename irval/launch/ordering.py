"""What a barrier or a fence orders, and which accesses are meant to meet others. NIR and OpenCL share these terms."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, TypeAlias

from attrs import field, frozen

MemoryClass: TypeAlias = Literal["shared", "global", "image"]
"""The kinds of memory that a fence names."""
ALL_MEMORY: tuple[MemoryClass, ...] = ("shared", "global", "image")

Sharing: TypeAlias = Literal["plain", "coherent", "atomic"]
"""An `atomic` load or store may meet another. A `coherent` load may be one, since old Mesa does not mark those."""


class Scope(IntEnum):
    INVOCATION = 0
    SUBGROUP = 1
    WORKGROUP = 2
    DEVICE = 3


@frozen
class Ordering:
    """The invocations of the scope `waits` meet here. Accesses to `memory` are ordered for those of `scope`.

    Both are a `Scope`, which a zebin stores as a number.
    """

    waits: int = field(default=Scope.WORKGROUP, converter=Scope)
    scope: int = field(default=Scope.DEVICE, converter=Scope)
    memory: tuple[MemoryClass, ...] = ALL_MEMORY
    releases: bool = True
    acquires: bool = True


def strongest(orderings: Iterable[Ordering]) -> Ordering:
    """What covers them all, for when it is not known which of them ran."""
    orderings = list(orderings)
    return Ordering(
        max(each.waits for each in orderings),
        max(each.scope for each in orderings),
        tuple(memory for memory in ALL_MEMORY if any(memory in each.memory for each in orderings)),
        any(each.releases for each in orderings),
        any(each.acquires for each in orderings),
    )
