"""Register bytes that were read from past the end of a buffer. The read is no fault, but using them is.

Intel's compiler widens reads: it fetches three elements as four, or a whole block for a few. The surplus may be copied
from register to register, and is then overwritten unused.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TypeGuard

import numpy as np

from irval.backend_gen.isa import Instruction, Op
from irval.backend_gen.isa.instruction import element_offsets
from irval.backend_gen.isa.operands import File, Operand, Reg
from irval.device.eu.predication import enable
from irval.device.eu.threads import GRF_ROWS, Cohort, Rows, Step
from irval.launch.faults import FaultKind
from irval.launch.model import Array
from irval.text import plural

_ROW_NUMBERS = np.arange(GRF_ROWS)
_OFFSET_BITS = 32
# These can pick the sound bytes out of a dword that straddles the end.
_EXTRACTS = (Op.AND, Op.SHL, Op.SHR, Op.ASR, Op.BFE, Op.MOV)


def mark(cohort: Cohort, rows: Rows, size: int, offsets: Array, on: Array | None, name: str, end: int) -> None:
    """Note which bytes of a reply lie past `end`. Each row has got `size` bytes from its offset into `name`."""
    threads = cohort.threads
    source = threads.overread_sources.setdefault((name, end), len(threads.overread_sources) + 1)
    for byte in range(size):
        places = np.broadcast_to(offsets.astype(np.int64) + byte, (len(offsets), cohort.size))
        beyond = places >= end if on is None else (places >= end) & on
        for channel in np.flatnonzero(beyond.any(axis=1)):
            marks = np.where(beyond[channel], source << _OFFSET_BITS | places[channel], 0)
            _set(cohort, 4 * int(_ROW_NUMBERS[rows][channel]) + byte, marks)


def refuse_sent(cohort: Cohort, rows: Rows, size: int, on: Array) -> None:
    """Fault if the first `size` bytes of a row are marked, in a channel that is `on`."""
    for channel, row in enumerate(_ROW_NUMBERS[rows].tolist()):
        _refuse(cohort, _first(_get(cohort, range(4 * row, 4 * row + size))) * on[channel], None)


def forget(cohort: Cohort, rows: Sequence[int]) -> None:
    """These rows are about to be overwritten."""
    _clear(cohort, (4 * row + byte for row in rows for byte in range(4)))


def following_overreads(step: Step, inst: Instruction) -> Step:
    """An arithmetic step that first moves, clears or refuses the marks on its operands."""
    effect = cache(lambda: _Effect(inst))

    def followed(cohort: Cohort) -> int | None:
        if cohort.threads.overreads:
            effect()(cohort)
        return step(cohort)

    return followed


class _Effect:
    def __init__(self, inst: Instruction) -> None:
        self._inst, dst = inst, inst.dst
        self._enabled = enable(inst)
        self._sources = [
            _elements(each, element_offsets(each, inst.exec_size, inst.align16)) for each in inst.srcs if _is_grf(each)
        ]
        self._targets: list[range] = []
        if dst is not None and _is_grf(dst):
            self._targets = _elements(dst, [n * dst.region.dst_stride * dst.type.size for n in range(inst.exec_size)])
        self._writes_anywhere = dst is not None and bool(dst.indirect)
        self._touched = {byte for elements in (*self._sources, self._targets) for each in elements for byte in each}
        sizes = {len(elements[0]) for elements in (*self._sources, self._targets) if elements}
        self._is_copy = (
            inst.op is Op.MOV and not inst.cond and len(sizes) == 1 and bool(self._sources and self._targets)
        )

    def __call__(self, cohort: Cohort) -> None:
        overreads = cohort.threads.overreads
        if not self._touched.isdisjoint(overreads):
            on = self._enabled(cohort).on
            if self._is_copy:
                self._copy(cohort, on)
            else:
                self._use(cohort, on)
        if self._writes_anywhere:
            _clear(cohort, list(overreads))

    def _copy(self, cohort: Cohort, on: Array) -> None:
        copied = [_get(cohort, element) * its_on for element, its_on in zip(self._sources[0], on, strict=True)]
        for element, marks in zip(self._targets, copied, strict=True):
            for byte, its_marks in zip(element, marks, strict=True):
                _set(cohort, byte, its_marks)

    def _use(self, cohort: Cohort, on: Array) -> None:
        inst = self._inst
        for elements in self._sources:
            for channel, element in enumerate(elements):
                marks = _get(cohort, element)
                used = marks.min(axis=0) if inst.op in _EXTRACTS else _first(marks)
                _refuse(cohort, used * on[channel], None if inst.no_mask else inst.channel_offset + channel)
        _clear(cohort, (byte for element in self._targets for byte in element))


def _is_grf(operand: Operand) -> TypeGuard[Reg]:
    return isinstance(operand, Reg) and operand.file is File.GRF and not operand.indirect


def _elements(operand: Reg, offsets: Sequence[int]) -> list[range]:
    return [range(operand.address + offset, operand.address + offset + operand.type.size) for offset in offsets]


def _first(marks: Array) -> Array:
    """For each thread, the mark of the first byte that has one."""
    first: Array = marks[(marks != 0).argmax(axis=0), np.arange(marks.shape[1])]
    return first


def _get(cohort: Cohort, element: range) -> Array:
    """The marks of these bytes, of shape (bytes, threads)."""
    overreads, unmarked = cohort.threads.overreads, np.zeros(cohort.size, np.int64)
    return np.stack([overreads[byte][cohort.columns] if byte in overreads else unmarked for byte in element])


def _set(cohort: Cohort, byte: int, marks: Array | int) -> None:
    overreads = cohort.threads.overreads
    overreads.setdefault(byte, np.zeros(cohort.threads.count, np.int64))[cohort.columns] = marks
    if not overreads[byte].any():
        del overreads[byte]


def _clear(cohort: Cohort, places: Iterable[int]) -> None:
    for byte in cohort.threads.overreads.keys() & places:
        _set(cohort, byte, 0)


def _refuse(cohort: Cohort, marks: Array, channel: int | None) -> None:
    if marks.any():
        column = int((marks != 0).argmax())
        source, offset = divmod(int(marks[column]), 1 << _OFFSET_BITS)
        name, end = list(cohort.threads.overread_sources)[source - 1]
        problem = f"use of a value that was read at offset {offset} of {name}, which has {plural(end, 'byte')}"
        raise cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, channel)
