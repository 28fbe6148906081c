"""What a barrier or a fence orders, and which accesses are meant to meet others. NIR and OpenCL share these terms."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, TypeAlias

from attrs import field, frozen

from irval.ir.indices import flags_index, int_index, name_index
from irval.ir.nodes import Intrinsic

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


# Old Mesa prints the first three scopes as numbers. A scope that is not listed is wider than a work group.
_SCOPES = {
    **dict.fromkeys(("NONE", "INVOCATION", "0", "1"), Scope.INVOCATION),
    **dict.fromkeys(("SUBGROUP", "2"), Scope.SUBGROUP),
    "WORKGROUP": Scope.WORKGROUP,
}
# Images were uniforms until they got a mode of their own.
_MODES: dict[MemoryClass, set[str]] = {
    "shared": {"shared", "task_payload", "shader_out", "generic"},
    "global": {"ssbo", "global", "generic"},
    "image": {"image", "uniform"},
}


def ordering_of(barrier: Intrinsic) -> Ordering:
    """What a `barrier` intrinsic orders. An index that it leaves out, or that is a bare number, orders all it can."""
    waits = min(_scope(barrier, "execution_scope"), Scope.WORKGROUP)
    modes, semantics = _flags(barrier, "memory_modes"), _flags(barrier, "memory_semantics")
    return Ordering(
        waits,
        _scope(barrier, "memory_scope"),
        tuple(memory for memory in ALL_MEMORY if modes is None or modes & _MODES[memory]),
        releases=semantics is None or any("REL" in each for each in semantics),
        acquires=semantics is None or any("ACQ" in each for each in semantics),
    )


def sharing_of(access: Intrinsic) -> Sharing:
    """A volatile access is how GLSL polls. Old Mesa writes an atomic store as a release and then a coherent store."""
    flags = flags_index(access, "access")
    if flags & {"atomic", "volatile"}:
        return "atomic"
    if "coherent" not in flags:
        return "plain"
    return "atomic" if access.dest is None and _follows_fence(access) else "coherent"


def _follows_fence(store: Intrinsic) -> bool:
    before = store.prev
    while before is not None and before.dest is not None:
        before = before.prev
    return isinstance(before, Intrinsic) and before.op == "barrier" and ordering_of(before).waits < Scope.WORKGROUP


def _scope(barrier: Intrinsic, index: str) -> Scope:
    return _SCOPES.get(name_index(barrier, index).upper().removeprefix("SCOPE_"), Scope.DEVICE)


def _flags(barrier: Intrinsic, index: str) -> frozenset[str] | None:
    """None if the text does not show them."""
    return None if index not in barrier.indices or int_index(barrier, index) else flags_index(barrier, index)
