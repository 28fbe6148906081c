"""Making one message of neighbouring loads or stores, and one fence of several. Nothing leaves its basic block."""

from __future__ import annotations

from irval.backend_gen.codegen.scalar.form import BARRIERS, CONTROL, DWORD_BYTES, MAX_DWORDS, WRITES, Access, Value

_RECENT = 8  # How many accesses are kept as candidates for merging, which keeps the pass linear.

Merged = dict[Value, Value]
"""Each operation that is dropped, and the one that does its work."""


def merge_accesses(program: list[Value]) -> list[Value]:
    loads: dict[str, list[Value]] = {}  # By space. Those that no write can change are under "reorderable".
    stores: list[Value] = []
    merged: Merged = {}
    last_fence: Value | None = None  # The fence just before, if no access or branch has followed it.
    for value in program:
        op, access = value.op, value.payload
        if op == "part":
            value.args = (merged.get(value.args[0], value.args[0]),)
        elif op in CONTROL or op in BARRIERS:
            loads, stores = {}, []
            if op == "fence" and last_fence:
                merged[value] = last_fence
            elif op != "order":
                last_fence = value if op == "fence" else None
        elif isinstance(access, Access):
            last_fence = None
            stores = [store for store in stores[-_RECENT:] if not _may_overlap(store, value)]
            if op in WRITES:
                loads.pop(access.surface.space, None)
            if access.volatile or access.scattered_bytes or access.surface.binding is None:
                continue
            if op == "load":
                group = "reorderable" if access.reorderable else access.surface.space
                _merge_load(value, loads.setdefault(group, []), merged)
            elif op == "store":
                for earlier in stores:
                    _merge_store(earlier, value, merged)
                stores = [store for store in (*stores, value) if store not in merged]
    return [value for value in program if value not in merged]


def _same_base(first: Value, second: Value) -> bool:
    return first.args[0] is second.args[0] and first.access.surface == second.access.surface


def _may_overlap(store: Value, other: Value) -> bool:
    written, touched = store.access, other.access
    if written.surface.space != touched.surface.space or (other.op == "load" and touched.reorderable):
        return False
    apart = written.end <= touched.offset or touched.end <= written.offset
    return not (apart and _same_base(store, other))


def _merge_load(load: Value, recent: list[Value], merged: Merged) -> None:
    """Let an earlier load fetch these dwords too. A gap costs nothing, for a message reads only channels in use."""
    for earlier in recent[-_RECENT:]:
        if not _same_base(earlier, load):
            continue
        start = min(earlier.access.offset, load.access.offset)
        dwords, odd_bytes = divmod(max(earlier.access.end, load.access.end) - start, DWORD_BYTES)
        if dwords <= MAX_DWORDS and not odd_bytes:
            earlier.access.offset, earlier.access.dwords = start, dwords
            merged[load] = earlier
            return
    recent.append(load)


def _merge_store(earlier: Value, store: Value, merged: Merged) -> None:
    """Let a store write the dwords of an earlier one too, if they lie next to its own."""
    first, second = sorted((earlier, store), key=lambda value: value.access.offset)
    dwords = first.access.dwords + second.access.dwords
    if _same_base(first, second) and first.access.end == second.access.offset and dwords <= MAX_DWORDS:
        store.args = first.args + second.args[1:]
        store.access.offset, store.access.dwords = first.access.offset, dwords
        merged[earlier] = store
