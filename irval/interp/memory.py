"""Loads, stores and atomics for many lanes at once, with every access checked against its region."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from irval.interp.alu import evaluate
from irval.interp.alu.bits import bit_size_of, dtype_of
from irval.interp.batch import Batch
from irval.interp.regions import Region
from irval.interp.variable_data import stored
from irval.ir.accesses import Alignment
from irval.ir.layout import bytes_of
from irval.launch.events import AccessKind, MemoryAccess
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array
from irval.text import plural

_VERBS = {AccessKind.READ: "reads", AccessKind.WRITE: "writes", AccessKind.ATOMIC: "updates"}
_ASSOCIATIVE = ("iadd", "imin", "umin", "imax", "umax", "iand", "ior", "ixor", "xchg")


class Place(NamedTuple):
    """Where some of the active lanes point: `offsets` has an entry for each that `which` selects."""

    region: Region
    offsets: Array
    which: Array | slice = slice(None)
    alignment: Alignment = Alignment()
    """What the access promises of its addresses."""
    promised_offsets: range | None = None
    start: int = 0
    """The address of the region, where the shader sees addresses and not offsets."""


def load(batch: Batch, places: Iterable[Place], bit_size: int, components: int) -> Array:
    """A vector for each active lane. In a robust run, a component that is out of bounds is zero."""
    return load_channels(batch, places, bit_size, range(components))


def load_channels(batch: Batch, places: Iterable[Place], bit_size: int, channels: Sequence[int]) -> Array:
    """Like `load`, for components that need not be adjacent."""
    dtype = dtype_of(8 * bytes_of(bit_size))
    result = np.empty((len(channels), batch.count), dtype)
    for place in places:
        positions, inside = _locate(batch, place, channels, dtype.itemsize, AccessKind.READ)
        value = _gather(place.region.data, positions, dtype)
        result[:, place.which] = value if inside is None else np.where(inside, value, 0)
        _announce(batch, AccessKind.READ, place, positions, dtype.itemsize, inside)
    return result


def store(batch: Batch, places: Iterable[Place], value: Array, channels: Sequence[int]) -> None:
    """Write these channels. `value` has either a row for each of them, or all the components of a wider vector."""
    value = stored(value if len(channels) == len(value) else value[list(channels)])
    for place in places:
        positions, inside = _locate(batch, place, channels, value.itemsize, AccessKind.WRITE)
        allowed = _may_write(batch, place, inside, positions.shape)
        data = value[:, place.which]
        if allowed is None:
            _scatter(place.region.data, positions, data)
        else:
            _scatter(place.region.data, positions[allowed], data[allowed])
        _announce(batch, AccessKind.WRITE, place, positions, value.itemsize, allowed, data)


def atomic(batch: Batch, places: Iterable[Place], name: str, operands: Sequence[Array]) -> Array:
    """Apply the atomic operation `name`, one lane after another, and give what each lane found in memory."""
    found = np.zeros_like(operands[0])
    # All are located first, so that one which faults leaves memory as it was.
    located = [(each, *_locate(batch, each, range(len(found)), found.itemsize, AccessKind.ATOMIC)) for each in places]
    for place, positions, inside in located:
        allowed = _may_write(batch, place, inside, positions.shape)
        turns = np.arange(batch.count)[place.which]
        for channel, row in enumerate(positions):
            order = np.argsort(row, kind="stable")
            if allowed is not None:
                order = order[allowed[channel, order]]
            if order.size:
                lanes, ordered = turns[order], row[order]
                before = _gather(place.region.data, ordered, found.dtype)
                arguments = [operand[channel, lanes] for operand in operands]
                found[channel, lanes], after = _take_turns(name, ordered, before, arguments)
                is_last = np.append(ordered[1:] != ordered[:-1], True)
                _scatter(place.region.data, ordered[is_last], after[is_last])
        _announce(batch, AccessKind.ATOMIC, place, positions, found.itemsize, allowed)
    return found


def _take_turns(name: str, positions: Array, memory: Array, operands: list[Array]) -> tuple[Array, Array]:
    """What each lane finds in memory, and what it leaves there. `positions` is sorted."""
    turn = np.arange(positions.size) - np.searchsorted(positions, positions)
    after = _apply(name, memory, *operands).copy()
    if name in _ASSOCIATIVE:
        # A prefix scan, in which each round doubles how far back a lane's total reaches.
        after, reach = np.where(turn == 0, after, operands[0]), 1
        while reach <= turn.max():
            later = np.flatnonzero(turn >= reach)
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
    raise Trap(FaultKind.UNSUPPORTED, f"the atomic operation {name} is not supported")


def _locate(
    batch: Batch, place: Place, channels: Sequence[int], itemsize: int, kind: AccessKind
) -> tuple[Array, Array | None]:
    """The position in the region's data for each channel and lane, and which are in bounds. None means all are."""
    region, inside = place.region, None
    positions = place.offsets + np.array([channel * itemsize for channel in channels], np.int64)[:, None]
    if region.repeats:
        positions %= region.size
    # As unsigned numbers, negative offsets are past the end too.
    if positions.size and int(positions.view(np.uint64).max()) + itemsize > region.size:
        inside = (positions >= 0) & (positions <= region.size - itemsize)
        if batch.strays is not None:
            batch.strays[batch.active[place.which]] |= ~inside.all(axis=0)
        elif not batch.run.robust:
            first = int(inside.all(axis=0).argmin())
            start, length = int(positions[0, first]), (channels[-1] - channels[0] + 1) * itemsize
            size = f", which has {plural(region.size, 'byte')}" if region.size else ""
            problem = f"{_VERBS[kind]} {plural(length, 'byte')} at offset {start} of {region.name}{size}"
            raise Trap(FaultKind.OUT_OF_BOUNDS, problem, int(np.arange(batch.count)[place.which][first]))
        positions = np.where(inside, positions, 0)
    if positions.size and (batch.strays is not None or not batch.run.robust):
        _require_promises(batch, place, kind, (channels[-1] + 1) * itemsize)
    if 0 < region.stride < region.data.size:  # The lanes share out the region's copies evenly.
        lanes_per_copy = batch.lanes // (region.data.size // region.stride)
        positions += batch.row_starts(lanes_per_copy, region.stride)[place.which]
    return positions, inside


def _require_promises(batch: Batch, place: Place, kind: AccessKind, length: int) -> None:
    def refuse(broken: Array, fault: FaultKind, reason: str) -> None:
        if batch.strays is not None:
            batch.strays[batch.active[place.which]] |= broken
        elif np.count_nonzero(broken):
            first = int(broken.argmax())
            access = f"{_VERBS[kind]} {plural(length, 'byte')} at offset {place.offsets[first]} of {place.region.name}"
            raise Trap(fault, f"{access}, {reason}", int(np.arange(batch.count)[place.which][first]))

    if promised := place.promised_offsets:
        outside = (place.offsets < promised.start) | (place.offsets >= promised.stop)
        refuse(outside, FaultKind.OUT_OF_BOUNDS, "which is outside the load's `range`")
    multiple, remainder = place.alignment
    multiple = min(multiple, batch.run.largest_alignment or multiple)
    if multiple > 1:
        misaligned = (place.offsets & (multiple - 1)) != (remainder - place.start) % multiple
        subject = "whose address" if place.start % multiple else "which"
        refuse(misaligned, FaultKind.MISALIGNED, f"{subject} is not {place.alignment}")


def _may_write(batch: Batch, place: Place, inside: Array | None, shape: tuple[int, ...]) -> Array | None:
    """Which writes take effect, or None if all do. A demoted fragment runs on, but changes only its own memory."""
    if batch.discarded is None or place.region.space == "private":
        return inside
    is_kept = np.broadcast_to(~batch.discarded[batch.active[place.which]], shape)
    return is_kept if inside is None else is_kept & inside


def _is_aligned(positions: Array, itemsize: int) -> bool:
    return not int(np.bitwise_or.reduce(positions, axis=None)) & (itemsize - 1)


def _in_elements(positions: Array, itemsize: int) -> Array:
    """A shift is several times as fast as a division."""
    return positions >> (itemsize.bit_length() - 1)


def _gather(data: Array, positions: Array, dtype: np.dtype[Any]) -> Array:
    if _is_aligned(positions, dtype.itemsize):
        return data.view(dtype).take(_in_elements(positions, dtype.itemsize))
    return data.take(positions[..., None] + np.arange(dtype.itemsize)).view(dtype)[..., 0]


def _scatter(data: Array, positions: Array, value: Array) -> None:
    if _is_aligned(positions, value.itemsize):
        data.view(value.dtype).put(_in_elements(positions, value.itemsize), value)
    else:
        data.put(positions[..., None] + np.arange(value.itemsize), np.ascontiguousarray(value).view(np.uint8))


def _announce(
    batch: Batch,
    kind: AccessKind,
    place: Place,
    positions: Array,
    size: int,
    enabled: Array | None,
    values: Array | None = None,
) -> None:
    for listener in batch.run.listeners:
        if listener.reads or kind is not AccessKind.READ:
            access = MemoryAccess(
                kind=kind,
                buffer=place.region,
                space=place.region.space,
                offsets=positions,
                size=size,
                enabled=np.ones(positions.shape, bool) if enabled is None else enabled,
                invocations=np.broadcast_to(batch.invocations[place.which], positions.shape),
                instruction=batch.instr,
                written=None if values is None else np.ascontiguousarray(values)[..., None].view(np.uint8),
            )
            listener.on_access(access)
