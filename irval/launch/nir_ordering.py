"""What NIR's barriers and accesses order. It is apart from the terms, so that running OpenCL need not load the IR."""

from irval.ir.indices import flags_index, int_index, name_index
from irval.ir.nodes import Intrinsic
from irval.launch.ordering import ALL_MEMORY, MemoryClass, Ordering, Scope, Sharing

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
