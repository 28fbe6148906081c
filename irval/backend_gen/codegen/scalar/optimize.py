"""Passes over the scalar form. Folding and value numbering have already been done by the builder."""

from __future__ import annotations

from collections.abc import Hashable

from irval.backend_gen.codegen.lower.memory import MAX_DWORDS
from irval.backend_gen.codegen.scalar.form import CONTROL, EFFECTS, WRITES, Access, Cell, Value

_RECENT = 8  # How many accesses are kept as candidates for merging, which keeps the pass linear.


def remove_dead(program: list[Value]) -> list[Value]:
    """Keep what has an effect and all that it needs, and count each value's uses."""
    setters: dict[Cell, list[Value]] = {}
    for value in program:
        value.uses = 0
        if value.op == "set":
            setters.setdefault(value.attr, []).append(value)
    pending = [value for value in program if value.op in EFFECTS]
    live = set(pending)
    while pending:
        value = pending.pop()
        for arg in value.args:
            arg.uses += 1
        for needed in setters.pop(value.attr, ()) if value.op == "get" else value.args:
            if needed not in live:
                live.add(needed)
                pending.append(needed)
    return _without_empty_branches([value for value in program if value in live])


def _without_empty_branches(program: list[Value]) -> list[Value]:
    kept: list[Value] = []
    for value in program:
        if value.op == "endif" and kept[-1].op == "else":
            kept.pop()
        if value.op == "endif" and kept[-1].op == "if":
            kept.pop()
        else:
            kept.append(value)
    return kept


def merge_accesses(program: list[Value]) -> list[Value]:
    """Make one message of neighbouring loads or stores, and one fence of several. Nothing leaves its basic block."""
    loads: dict[Hashable, list[Value]] = {}
    stores: list[Value] = []
    merged: dict[Value, Value] = {}
    fenced = False
    for value in program:
        op = value.op
        if op == "part":
            value.args = (merged.get(value.args[0], value.args[0]),)
        elif op in CONTROL or op in ("fence", "barrier", "order"):
            if op == "fence" and fenced:
                merged[value] = value
            fenced, loads, stores = op == "fence" or (fenced and op == "order"), {}, []
        elif isinstance(access := value.attr, Access):
            fenced = False
            stores = [other for other in stores[-_RECENT:] if not _may_overlap(other, value)]
            plain = not (access.volatile or access.scattered or access.surface.binding is None)
            if op in WRITES:
                loads.pop(access.surface.space, None)
            if op == "load" and plain:
                _merge_load(value, loads.setdefault(access.reorderable or access.surface.space, []), merged)
            elif op == "store" and plain:
                stores = [other for other in stores if not _merge_store(other, value, merged)] + [value]
    return [value for value in program if value not in merged]


def _same_base(first: Value, second: Value) -> bool:
    return first.attr.surface == second.attr.surface and first.args[0] is second.args[0]


def _end(access: Access) -> int:
    return access.offset + 4 * access.dwords


def _may_overlap(store: Value, other: Value) -> bool:
    if store.attr.surface.space != other.attr.surface.space or (other.op == "load" and other.attr.reorderable):
        return False
    apart = _end(store.attr) <= other.attr.offset or _end(other.attr) <= store.attr.offset
    return not (apart and _same_base(store, other))


def _merge_load(load: Value, recent: list[Value], merged: dict[Value, Value]) -> None:
    """Let an earlier load fetch these dwords too. A gap costs nothing, for a message reads only channels in use."""
    for earlier in recent[-_RECENT:]:
        start, end = min(earlier.attr.offset, load.attr.offset), max(_end(earlier.attr), _end(load.attr))
        if _same_base(earlier, load) and end - start <= 4 * MAX_DWORDS and (end - start) % 4 == 0:
            earlier.attr.offset, earlier.attr.dwords = start, (end - start) // 4
            merged[load] = earlier
            return
    recent.append(load)


def _merge_store(earlier: Value, store: Value, merged: dict[Value, Value]) -> bool:
    first, second = sorted((earlier, store), key=lambda value: value.attr.offset)
    dwords = first.attr.dwords + second.attr.dwords
    if not _same_base(first, second) or _end(first.attr) != second.attr.offset or dwords > MAX_DWORDS:
        return False
    store.args = first.args + second.args[1:]
    store.attr.offset, store.attr.dwords = first.attr.offset, dwords
    merged[earlier] = store
    return True
