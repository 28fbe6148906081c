"""Vertex and fragment shaders: lowered inputs and outputs, discarding, and derivatives.

Nothing is rasterized. Each invocation is given its inputs, already interpolated, and each four in a row are a quad.
"""

from __future__ import annotations

import numpy as np

from irval.interp import memory
from irval.interp.alu import bit_size_of, evaluate
from irval.interp.alu.bits import split
from irval.interp.batch import Batch, Handler, result_of
from irval.interp.intrinsics.buffers import written_channels
from irval.interp.intrinsics.subgroups import Subgroups
from irval.interp.memory import Place
from irval.interp.program import INPUT_LOADS, slot_dtype, slot_name
from irval.interp.regions import Region, partition
from irval.ir import Def, Intrinsic
from irval.ir.indices import int_index, io_semantics
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

DERIVATIVES = tuple(f"dd{axis}{kind}" for axis in "xy" for kind in ("", "_fine", "_coarse"))
_SLOT_BYTES = 16


def derivative(batch: Batch, op: str, value: Array, dest: Def) -> Array:
    """Of the active lanes. Unless it is asked to be fine, it is coarse."""
    quads, step = Subgroups(batch, 4), 1 if "ddx" in op else 2
    near = quads.lane & ~step if op.endswith("fine") else np.zeros_like(quads.lane)
    start, end = (quads.fetch(value, lanes, batch.undefined(dest)) for lanes in (near, near | step))
    return evaluate("fsub", [end, start], dest.bit_size)


def output_slot(batch: Batch, name: str) -> Region:
    return batch.region(f"out:{name}", _SLOT_BYTES, "private")


def _input_slot(batch: Batch, name: str) -> Region:
    if name not in batch.run.inputs:
        return Region.absent(f"inputs.{name}, which the launch does not give")
    if f"in:{name}" not in batch.regions:
        rows = batch.run.inputs[name].take(batch.first + np.arange(batch.lanes), axis=0, mode="clip")
        batch.region(f"in:{name}", _SLOT_BYTES, "private").rows(rows.dtype)[:] = rows
    return batch.regions[f"in:{name}"]


def _slots(batch: Batch, instr: Intrinsic, word: int) -> list[tuple[str, Array, Array | slice]]:
    """Where one 32-bit word of the access lies: a 64-bit vector may run on into the next slot."""
    further, component = divmod(int_index(instr, "component") + word, 4)
    offsets, slots = batch.integers(instr.srcs[-1]), io_semantics(instr).get("slots", "")
    places = np.full(batch.count, 4 * component)
    if slots.isdecimal() and batch.activation.values[instr.srcs[-1].value].shape[1] > 1:
        outside = offsets >= int(slots[:10])
        if outside.any() and not batch.run.robust:
            raise Trap(
                FaultKind.OUT_OF_BOUNDS, f"slot {offsets[outside][0]} is past the {slots} here", int(outside.argmax())
            )
        offsets, places = offsets * ~outside, np.where(outside, _SLOT_BYTES, places)
    return [(slot_name(instr, offset + further), places[which], which) for offset, which in partition(offsets)]


def _load(batch: Batch, instr: Intrinsic) -> Array:
    dest, slot = result_of(instr), output_slot if instr.op == "load_output" else _input_slot
    words = np.empty((dest.num_components * (2 if dest.bit_size == 64 else 1), batch.count), np.uint32)
    for word in range(len(words)):
        places = [Place(slot(batch, name), offsets, which) for name, offsets, which in _slots(batch, instr, word)]
        words[word] = memory.load(batch, places, 32, 1)
    if dest.bit_size == 64:
        return evaluate("pack_64_2x32_split", [words[::2], words[1::2]], 64)
    is_half = dest.bit_size == 16 and slot_dtype(instr, "dest_type").kind == "f"
    return evaluate("f2f16", [words], 16) if is_half else words


def _store(batch: Batch, instr: Intrinsic) -> None:
    value, dtype = batch.read(instr.srcs[0]), slot_dtype(instr, "src_type")
    words = written_channels(instr, value)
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
    **{verb + suffix: _discard for verb in ("discard", "terminate", "demote") for suffix in ("", "_if")},
    "is_helper_invocation": _is_helper,
    **{
        f"load_barycentric_{kind}{where}": _barycentric
        for kind in ("", "coord_")
        for where in ("pixel", "centroid", "sample", "at_offset", "at_sample")
    },
    **dict.fromkeys(
        DERIVATIVES, lambda batch, instr: derivative(batch, instr.op, batch.read(instr.srcs[0]), result_of(instr))
    ),
}
