"""Lowered inputs and outputs, of every stage.

Nothing is rasterized or assembled. Each invocation is given its inputs: those of a fragment already interpolated, and
those of a primitive or a patch with an axis for the vertex.
"""

from __future__ import annotations

import numpy as np

from irval.interp import memory
from irval.interp.alu import evaluate
from irval.interp.alu.bits import bit_size_of, split
from irval.interp.batch import Batch, Handler
from irval.interp.intrinsics.fragments import interpolated
from irval.interp.io_slots import (
    FRAMEBUFFER,
    INPUT_LOADS,
    OUTPUT_LOADS,
    OUTPUT_STORES,
    SLOT_WORDS,
    output_space,
    slot_dtype,
    slot_name,
    slot_vertices,
    word_count,
)
from irval.interp.memory import Place
from irval.interp.operands import has_source, result_of, source
from irval.interp.regions import Region, partition
from irval.ir import Intrinsic
from irval.ir.indices import int_index, io_index, written_channels
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_SLOT_BYTES = 4 * SLOT_WORDS


def output_slot(batch: Batch, name: str) -> Region:
    shader = batch.program.shader
    return batch.region(f"out:{name}", _SLOT_BYTES * (slot_vertices(shader, name) or 1), output_space(shader))


def _input_slot(batch: Batch, name: str) -> Region:
    if name not in batch.run.inputs:
        return Region.absent(f"inputs.{name}, which the launch does not give")
    if f"in:{name}" not in batch.regions:
        rows = batch.own_rows(batch.run.inputs[name]).reshape(batch.lanes, -1)
        batch.region(f"in:{name}", rows[0].nbytes, "private").rows(rows.dtype)[:] = rows
    return batch.regions[f"in:{name}"]


def _read_slot(batch: Batch, load: Intrinsic, name: str) -> Region:
    if load.op in INPUT_LOADS:
        return _input_slot(batch, name)
    return (
        _input_slot(batch, FRAMEBUFFER + name) if FRAMEBUFFER + name in batch.run.inputs else output_slot(batch, name)
    )


def _slots(batch: Batch, instr: Intrinsic, word: int) -> list[tuple[str, Array, Array | slice]]:
    """Each slot in which some lanes find one 32-bit word of the access, their offsets in it, and those lanes.

    A 64-bit vector may run on into the next slot.
    """
    further, component = divmod(int_index(instr, "component") + word, SLOT_WORDS)
    offset_source, slots = source(instr, "offset"), io_index(instr).slots
    offsets = batch.integers(offset_source)
    places = np.full(batch.count, 4 * component)
    if has_source(instr, "vertex"):
        places += _SLOT_BYTES * batch.integers(source(instr, "vertex"))
    may_vary = batch.activation.values[offset_source.value].shape[1] > 1
    if slots is not None and may_vary:
        outside = offsets >= slots
        if outside.any() and not batch.run.robust and batch.strays is None:
            problem = f"slot {offsets[outside][0]} is past the {slots} here"
            raise Trap(FaultKind.OUT_OF_BOUNDS, problem, int(outside.argmax()))
        offsets, places = np.where(outside, 0, offsets), np.where(outside, -_SLOT_BYTES, places)
    return [(slot_name(instr, offset + further), places[which], which) for offset, which in partition(offsets)]


def _load(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    words = np.empty((word_count(dest), batch.count), np.uint32)
    for word in range(len(words)):
        slots = _slots(batch, instr, word)
        places = [Place(_read_slot(batch, instr, name), offsets, which) for name, offsets, which in slots]
        words[word] = memory.load(batch, places, 32, 1)
    if dest.bit_size == 64:
        return evaluate("pack_64_2x32_split", [words[::2], words[1::2]], 64)
    if has_source(instr, "barycentric"):
        words = interpolated(batch, words, batch.read(source(instr, "barycentric")))
    is_half = dest.bit_size == 16 and slot_dtype(instr, "dest_type").kind == "f"
    return evaluate("f2f16", [words], 16) if is_half else words


def _store(batch: Batch, instr: Intrinsic) -> None:
    value, dtype = batch.read(source(instr, "value")), slot_dtype(instr, "src_type")
    words = written_channels(instr, len(value))
    if value.itemsize == 8:
        dtype, words = np.dtype("uint32"), tuple(2 * channel + half for channel in words for half in (0, 1))
        value = split(value, 32).swapaxes(0, 1).reshape(-1, batch.count)
    elif bit_size_of(value) in (8, 16):
        value = evaluate(f"{dtype.kind}2{dtype.kind}32", [value], 32)
    for word in words:
        for name, offsets, which in _slots(batch, instr, word):
            batch.slots.setdefault(name, dtype)
            memory.store(batch, [Place(output_slot(batch, name), offsets, which)], value[word : word + 1], (0,))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys((*INPUT_LOADS, *OUTPUT_LOADS), _load),
    **dict.fromkeys(OUTPUT_STORES, _store),
}
