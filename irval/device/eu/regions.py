"""Operands as closures: a region is worked out once, into the rows of the register file that it covers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from irval.backend_gen.isa.instruction import element_offsets
from irval.backend_gen.isa.operands import File, Imm, Operand, Reg
from irval.device.eu.threads import FILE_ROWS, FIRST_ROW, GRF_ROWS, Cohort, Lanes, Rows, first_culprit
from irval.device.faults import illegal, unsupported
from irval.launch.faults import FaultKind
from irval.launch.model import Array

Reader: TypeAlias = Callable[[Cohort, Lanes], Array]
"""Gives an array that broadcasts to (channels, threads). It may be a view of the registers: never change it."""
Writer: TypeAlias = Callable[[Cohort, Lanes, Array], None]

_U32, _U64 = np.dtype(np.uint32), np.dtype(np.uint64)


def rows_of(rows: Sequence[int]) -> Rows:
    """An index for these rows: a slice if they are evenly spaced, so that reading them copies nothing."""
    step = rows[1] - rows[0] if len(rows) > 1 else 1
    if step > 0 and list(rows) == list(range(rows[0], rows[-1] + 1, step)):
        return slice(rows[0], rows[-1] + 1, step)
    return np.array(rows)


def _places(reg: Reg, offsets: Sequence[int]) -> list[int]:
    """Where each element starts, in bytes from row 0."""
    if reg.file not in FILE_ROWS:
        raise unsupported(f"the {reg.file.name.lower()} register as an operand")
    if reg.address + max(offsets) + reg.type.size > 4 * FILE_ROWS[reg.file]:
        raise illegal("an operand reaches past the end of its register file")
    if reg.address % reg.type.size:
        raise illegal("an operand is not aligned to its type")
    return [4 * FIRST_ROW[reg.file] + reg.address + offset for offset in offsets]


def join(low: Array, high: Array) -> Array:
    """Qwords from their dwords."""
    halves = np.empty((*low.shape, 2), _U32)
    halves[..., 0], halves[..., 1] = low, high
    return halves.view(_U64)[..., 0]


def split(whole: Array) -> tuple[Array, Array]:
    """Views of the low and the high dwords of qwords."""
    halves = whole[..., None].view(_U32)
    return halves[..., 0], halves[..., 1]


@lru_cache(maxsize=1 << 14)
def reader(source: Operand, count: int, align16: bool = False, first_channel: int = 0) -> Reader:
    """Reads a source in its own type, without its modifiers."""
    dtype = np.dtype(source.type.code)
    if isinstance(source, Imm):
        if source.type.is_vector:
            return constant(np.resize(np.array(source.elements, dtype), count)[:, None])
        return constant(np.array([[source.bits]], f"u{dtype.itemsize}").view(dtype))
    if source.file is File.NULL:
        return constant(np.zeros((1, 1), dtype))
    if source.file is File.IP:
        return lambda cohort, _: np.array([[cohort.ip]]).astype(dtype)
    if source.file is File.CE:
        return lambda cohort, _: (cohort.mask >> first_channel)[None].astype(dtype)
    offsets = element_offsets(source, count, align16)
    if source.indirect:
        return _indirect_reader(source, offsets, first_channel)
    return _direct_reader(_places(source, offsets if any(offsets) else [0]), dtype)


def constant(value: Array) -> Reader:
    return lambda _cohort, _lanes: value


def _direct_reader(places: list[int], dtype: np.dtype[np.generic]) -> Reader:
    rows = rows_of([place // 4 for place in places])
    if dtype == _U32:
        return lambda cohort, _: cohort[rows]
    if dtype.itemsize == 4:
        return lambda cohort, _: cohort[rows].view(dtype)
    if dtype.itemsize == 8:
        high = rows_of([place // 4 + 1 for place in places])
        return lambda cohort, _: join(cohort[rows], cohort[high]).view(dtype)
    unsigned = np.dtype(f"u{dtype.itemsize}")
    shifts = np.array([8 * (place % 4) for place in places], np.uint32)[:, None]
    if not shifts.any():
        return lambda cohort, _: cohort[rows].astype(unsigned).view(dtype)
    return lambda cohort, _: (cohort[rows] >> shifts).astype(unsigned).view(dtype)


@lru_cache(maxsize=1 << 14)
def writer(dst: Reg, count: int, first_channel: int = 0) -> Writer:
    """Writes values of the destination's size to the channels that are on."""
    if dst.file is File.NULL:
        return lambda _cohort, _lanes, _value: None
    if dst.file is File.CE:
        raise illegal("ce0 cannot be written")
    size = dst.type.size
    offsets = [n * dst.region.dst_stride * size for n in range(count)]
    if dst.indirect:
        return _indirect_writer(dst, offsets, first_channel)
    places = _places(dst, offsets)
    if size < 4:
        return _narrow_writer(places, size)
    rows = rows_of([place // 4 for place in places])
    return _dword_writer(rows) if size == 4 else _qword_writer(rows, rows_of([place // 4 + 1 for place in places]))


def _qword_writer(low_rows: Rows, high_rows: Rows) -> Writer:
    def write(cohort: Cohort, lanes: Lanes, value: Array) -> None:
        low, high = split(value)
        if lanes.all:
            cohort[low_rows], cohort[high_rows] = low, high
        else:
            cohort.blend(low_rows, low, lanes.blend)
            cohort.blend(high_rows, high, lanes.blend)

    return write


def _dword_writer(rows: Rows) -> Writer:
    def write(cohort: Cohort, lanes: Lanes, value: Array) -> None:
        if lanes.all:
            cohort[rows] = value.view(_U32)
        else:
            cohort.blend(rows, value.view(_U32), lanes.blend)

    return write


def _narrow_writer(places: list[int], size: int) -> Writer:
    """Bytes and words share dwords, so the channels are written in turns: one for each place within a dword."""
    unsigned = np.dtype(f"u{size}")
    stride = places[1] - places[0] if len(places) > 1 else 4
    per_dword = min(max(4 // stride, 1), len(places))
    turns = []
    for turn in range(per_dword):
        shift = 8 * (places[turn] % 4)
        mask = np.array(((1 << (8 * size)) - 1) << shift, np.uint32)
        rows = rows_of([place // 4 for place in places[turn::per_dword]])
        turns.append((slice(turn, None, per_dword), rows, shift, mask))

    def write(cohort: Cohort, lanes: Lanes, value: Array) -> None:
        wide = value.view(unsigned).astype(np.uint32)
        for channels, rows, shift, mask in turns:
            part = wide[channels] if len(wide) > 1 else wide
            cohort.blend(rows, part << shift, mask if lanes.all else lanes.blend[channels] & mask)

    return write


def _indirect_places(reg: Reg, offsets: list[int], first_channel: int) -> Reader:
    """The byte of the general register file at which each channel's element starts; 0 for a channel that is off."""
    assert reg.indirect is not None
    # The word of a0 that each channel uses. With no vertical stride, each row of the region has its own.
    per_row = reg.region.vstride is None
    words = [reg.indirect.subreg + (n // reg.region.width if per_row else 0) for n in range(len(offsets))]
    if max(words) >= 2 * FILE_ROWS[File.A]:
        raise illegal("an indirect operand needs more address registers than there are")
    pointers = _direct_reader([4 * FIRST_ROW[File.A] + 2 * word for word in words], np.dtype(np.uint16))
    displacement = (np.array(offsets) + reg.indirect.offset).astype(np.uint16)[:, None]
    size = reg.type.size

    def locate(cohort: Cohort, lanes: Lanes) -> Array:
        places: Array = (pointers(cohort, lanes) + displacement).astype(np.intp)
        if not lanes.all:
            places = np.where(lanes.on, places, 0)
        stray = (places > 4 * GRF_ROWS - size) | ((places & (size - 1)) != 0)
        if stray.any():
            row, column = first_culprit(stray)
            place = int(places[row, column])
            kind = FaultKind.OUT_OF_BOUNDS if place > 4 * GRF_ROWS - size else FaultKind.MISALIGNED
            problem = f"an indirect operand of {size} bytes is at byte {place} of the {4 * GRF_ROWS}-byte register file"
            raise cohort.trap(kind, problem, column, first_channel + row)
        return places

    return locate


def _elements(cohort: Cohort, places: Array, size: int) -> tuple[Array, Array]:
    """The register files as one flat array of elements of up to four bytes, and the index of each place in it."""
    flat = cohort.threads.registers.reshape(-1).view(f"u{size}")
    dwords = (places >> 2) * cohort.threads.count + cohort.slots
    return flat, dwords if size == 4 else (4 * dwords + (places & 3)) // size


def _indirect_reader(source: Reg, offsets: list[int], first_channel: int) -> Reader:
    locate, dtype = _indirect_places(source, offsets, first_channel), np.dtype(source.type.code)

    def read(cohort: Cohort, lanes: Lanes) -> Array:
        flat, index = _elements(cohort, locate(cohort, lanes), min(dtype.itemsize, 4))
        bits: Array = flat[index] if dtype.itemsize < 8 else join(flat[index], flat[index + cohort.threads.count])
        return bits.view(dtype)

    return read


def _indirect_writer(dst: Reg, offsets: list[int], first_channel: int) -> Writer:
    locate, size = _indirect_places(dst, offsets, first_channel), dst.type.size

    def write(cohort: Cohort, lanes: Lanes, value: Array) -> None:
        flat, index = _elements(cohort, locate(cohort, lanes), min(size, 4))
        chosen, bits = index[lanes.on], np.broadcast_to(value, index.shape)[lanes.on]
        if size == 8:
            flat[chosen], flat[chosen + cohort.threads.count] = split(bits)
        else:
            flat[chosen] = bits.view(flat.dtype)

    return write
