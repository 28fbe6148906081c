"""Loads, stores and atomics for many lanes at once, with every access checked against its region."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from irval.interp.alu import bit_size_of, dtype_of, evaluate
from irval.interp.batch import Batch, Write
from irval.interp.faults import Trap
from irval.interp.layout import stored
from irval.interp.regions import Region
from irval.ir.indices import RENAMED_ATOMICS
from irval.launch.model import Array
from irval.text import plural

_ASSOCIATIVE = ("iadd", "imin", "umin", "imax", "umax", "iand", "ior", "ixor", "xchg")
_OLD_NAMES = {**RENAMED_ATOMICS, "fcomp_swap": "fcmpxchg"}
_SAME_NAMES = ("imin", "umin", "imax", "umax", "fadd", "fmin", "fmax", "inc_wrap", "dec_wrap")
ATOMIC_SUFFIXES = ("", "_swap", *(f"_{name}" for name in (*_OLD_NAMES, *_SAME_NAMES)))
"""What may follow `ssbo_atomic` and its like. Before Mesa 23.2 the name, not an index, gave the operation."""


class Place(NamedTuple):
    """Where some of the active lanes point: `offsets` has an entry for each that `which` selects."""

    region: Region
    offsets: Array
    which: Array | slice = slice(None)


def stored_dtype(bit_size: int) -> np.dtype[Any]:
    return dtype_of(32 if bit_size == 1 else bit_size)


def load(batch: Batch, places: Iterable[Place], bit_size: int, components: int) -> Array:
    dtype = stored_dtype(bit_size)
    result = np.empty((components, batch.count), dtype)
    for place in places:
        positions, inside = _locate(batch, place, range(components), dtype.itemsize, "reads")
        value = _gather(place.region.data, positions, dtype)
        result[:, place.which] = value if inside is None else value * inside
    return result


def store(batch: Batch, places: Iterable[Place], value: Array, channels: Sequence[int]) -> None:
    value = stored(value if len(channels) == len(value) else value[list(channels)])
    for place in places:
        positions, inside = _locate(batch, place, channels, value.itemsize, "writes")
        allowed = _may_write(batch, place, inside)
        lanes = np.broadcast_to(batch.active[place.which], positions.shape) if batch.run.writes is not None else None
        data = value[:, place.which]
        if allowed is not None:
            allowed = np.broadcast_to(allowed, positions.shape)
            positions, data, lanes = positions[allowed], data[allowed], None if lanes is None else lanes[allowed]
        _scatter(batch, place.region, positions, data, lanes)


def atomic_name(op: str, index: object) -> str:
    name = op.removesuffix("_2x32").partition("_atomic")[2].removeprefix("_")
    return str(index) if name in ("", "swap") else _OLD_NAMES.get(name, name)


def atomic(batch: Batch, places: Iterable[Place], name: str, operands: Sequence[Array]) -> Array:
    """Lanes take their turns in order. Gives what each one found."""
    found = np.zeros_like(operands[0])
    for place in places:
        positions, inside = _locate(batch, place, range(len(found)), found.itemsize, "updates")
        allowed = _may_write(batch, place, inside)
        turns = np.arange(batch.count)[place.which]
        for channel, row in enumerate(positions):
            order = np.argsort(row, kind="stable")
            if allowed is not None:
                order = order[np.broadcast_to(allowed, positions.shape)[channel, order]]
            if order.size:
                lanes, row = turns[order], row[order]
                before = _gather(place.region.data, row, found.dtype)
                found[channel, lanes], after = _take_turns(name, row, before, [o[channel, lanes] for o in operands])
                last = np.append(row[1:] != row[:-1], True)
                _scatter(batch, place.region, row[last], after[last], batch.active[lanes[last]])
    return found


def _take_turns(name: str, positions: Array, memory: Array, operands: list[Array]) -> tuple[Array, Array]:
    """What each lane finds and leaves. Lanes at one position are adjacent."""
    turn = np.arange(positions.size) - np.searchsorted(positions, positions)
    after = _apply(name, memory, *operands).copy()
    if name in _ASSOCIATIVE:
        after, reach = np.where(turn == 0, after, operands[0]), 1
        while (later := np.flatnonzero(turn >= reach)).size:
            after[later] = _apply(name, after[later - reach], after[later])
            reach *= 2
    else:
        for number in range(1, turn.max() + 1):
            now = np.flatnonzero(turn == number)
            after[now] = _apply(name, after[now - 1], *(operand[now] for operand in operands))
    return np.where(turn == 0, memory, np.roll(after, 1)), after


def _apply(name: str, old: Array, operand: Array, replacement: Array | None = None) -> Array:
    if name == "xchg":
        return operand
    if name in ("cmpxchg", "fcmpxchg") and replacement is not None:
        return np.where(evaluate("ieq" if name == "cmpxchg" else "feq", [old, operand], 1), replacement, old)
    if name == "inc_wrap":
        return np.where(old >= operand, 0, old + 1)
    if name == "dec_wrap":
        return np.where((old == 0) | (old > operand), operand, old - 1)
    if name in (*_ASSOCIATIVE, "isub", "fadd", "fmin", "fmax"):
        return evaluate(name, [old, operand], bit_size_of(old))
    raise Trap("unsupported", f"the atomic operation {name} is not supported")


def _locate(
    batch: Batch, place: Place, channels: Sequence[int], itemsize: int, verb: str
) -> tuple[Array, Array | None]:
    """Positions in the region's data for each channel and lane, and which are inside it, unless all are."""
    region, inside = place.region, None
    positions = place.offsets + np.array([channel * itemsize for channel in channels], np.int64)[:, None]
    # As unsigned numbers, negative offsets are past the end too.
    if positions.size and int(positions.view(np.uint64).max()) + itemsize > region.size:
        inside = (positions >= 0) & (positions <= region.size - itemsize)
        if not batch.run.robust:
            first = int(inside.all(axis=0).argmin())
            start, length = int(positions[0, first]), (channels[-1] - channels[0] + 1) * itemsize
            size = f", which has {plural(region.size, 'byte')}" if region.size else ""
            problem = f"{verb} {plural(length, 'byte')} at offset {start} of {region.name}{size}"
            raise Trap("out-of-bounds", problem, int(np.arange(batch.count)[place.which][first]))
        positions = positions * inside
    if region.scope != "run":
        lanes = batch.active[place.which]
        positions += (lanes if region.scope == "lane" else lanes // batch.grid.group_lanes) * region.stride
    return positions, inside


def _may_write(batch: Batch, place: Place, inside: Array | None) -> Array | None:
    """A demoted fragment goes on running, but changes only its own memory."""
    if batch.discarded is None or place.region.scope == "lane":
        return inside
    real: Array = ~batch.discarded[batch.active[place.which]]
    return real if inside is None else real & inside


def _is_aligned(positions: Array, itemsize: int) -> bool:
    return not np.count_nonzero(positions & itemsize - 1)


def _gather(data: Array, positions: Array, dtype: np.dtype[Any]) -> Array:
    if _is_aligned(positions, dtype.itemsize):
        return data.view(dtype).take(positions >> dtype.itemsize.bit_length() - 1)
    return data.take(positions[..., None] + np.arange(dtype.itemsize)).view(dtype)[..., 0]


def _scatter(batch: Batch, region: Region, positions: Array, value: Array, lanes: Array | None) -> None:
    if _is_aligned(positions, value.itemsize):
        region.data.view(value.dtype).put(positions >> value.itemsize.bit_length() - 1, value)
    else:
        region.data.put(positions[..., None] + np.arange(value.itemsize), np.ascontiguousarray(value).view(np.uint8))
    if batch.run.writes is not None and lanes is not None:
        batch.run.writes.append(Write(region, positions, value.itemsize, lanes + batch.first, batch.instr))
