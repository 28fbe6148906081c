"""Vertex and fragment shaders: lowered inputs and outputs, and discarding.

Nothing is rasterized. Each invocation is given its inputs, already interpolated, and each four in a row are a quad.
"""

from __future__ import annotations

import numpy as np

from irval.interp import memory
from irval.interp.alu import evaluate
from irval.interp.alu.bits import bit_size_of, split
from irval.interp.batch import Batch, Handler
from irval.interp.io_slots import INPUT_LOADS, SLOT_WORDS, slot_dtype, slot_name, word_count
from irval.interp.memory import Place
from irval.interp.operands import result_of, source
from irval.interp.regions import Region, partition
from irval.ir import Intrinsic
from irval.ir.indices import int_index, io_index, written_channels
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

DISCARDS = ("terminate", "terminate_if", "demote", "demote_if")
_SLOT_BYTES = 4 * SLOT_WORDS


def output_slot(batch: Batch, name: str) -> Region:
    return batch.region(f"out:{name}", _SLOT_BYTES, "private")


def _input_slot(batch: Batch, name: str) -> Region:
    if name not in batch.run.inputs:
        return Region.absent(f"inputs.{name}, which the launch does not give")
    if f"in:{name}" not in batch.regions:
        rows = batch.own_rows(batch.run.inputs[name])
        batch.region(f"in:{name}", _SLOT_BYTES, "private").rows(rows.dtype)[:] = rows
    return batch.regions[f"in:{name}"]


def _slots(batch: Batch, instr: Intrinsic, word: int) -> list[tuple[str, Array, Array | slice]]:
    """Each slot in which some lanes find one 32-bit word of the access, their offsets in it, and those lanes.

    A 64-bit vector may run on into the next slot.
    """
    further, component = divmod(int_index(instr, "component") + word, SLOT_WORDS)
    offset_source, slots = source(instr, "offset"), io_index(instr).slots
    offsets = batch.integers(offset_source)
    places = np.full(batch.count, 4 * component)
    may_vary = batch.activation.values[offset_source.value].shape[1] > 1
    if slots is not None and may_vary:
        outside = offsets >= slots
        if outside.any() and not batch.run.robust:
            problem = f"slot {offsets[outside][0]} is past the {slots} here"
            raise Trap(FaultKind.OUT_OF_BOUNDS, problem, int(outside.argmax()))
        offsets, places = np.where(outside, 0, offsets), np.where(outside, _SLOT_BYTES, places)
    return [(slot_name(instr, offset + further), places[which], which) for offset, which in partition(offsets)]


def _load(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    slot = output_slot if instr.op == "load_output" else _input_slot
    words = np.empty((word_count(dest), batch.count), np.uint32)
    for word in range(len(words)):
        places = [Place(slot(batch, name), offsets, which) for name, offsets, which in _slots(batch, instr, word)]
        words[word] = memory.load(batch, places, 32, 1)
    if dest.bit_size == 64:
        return evaluate("pack_64_2x32_split", [words[::2], words[1::2]], 64)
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


def _discard(batch: Batch, instr: Intrinsic) -> None:
    """A demoted fragment runs on as a helper; a terminated one stops."""
    chosen = batch.mask & (batch.activation.values[instr.srcs[0].value][0] != 0) if instr.srcs else batch.mask
    batch.discarded = chosen if batch.discarded is None else batch.discarded | chosen
    if not instr.op.startswith("demote"):
        batch.alive = batch.alive & ~chosen
        batch.select(batch.mask & ~chosen)


def _is_helper(batch: Batch, instr: Intrinsic) -> Array:
    return np.zeros((1, 1), bool) if batch.discarded is None else batch.discarded[None, batch.active]


def _barycentric(batch: Batch, instr: Intrinsic) -> Array:
    return np.full((result_of(instr).num_components, 1), 1 / 3, np.float32).view(np.uint32)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys((*INPUT_LOADS, "load_output"), _load),
    "store_output": _store,
    **dict.fromkeys(DISCARDS, _discard),
    "is_helper_invocation": _is_helper,
    **{
        f"load_barycentric_{kind}{where}": _barycentric
        for kind in ("", "coord_")
        for where in ("pixel", "centroid", "sample", "at_offset", "at_sample")
    },
}
