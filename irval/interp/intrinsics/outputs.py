"""What a stage hands on: its outputs, the vertices that a geometry shader emits, and the size of a mesh."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from irval.interp import memory
from irval.interp.batch import Batch, Handler
from irval.interp.binding import TASK_PAYLOAD
from irval.interp.intrinsics import graphics, variables
from irval.interp.io_slots import SLOT_WORDS, output_vertices, slot_vertices
from irval.interp.memory import Place
from irval.interp.regions import WIDEST_NUMBER, Region
from irval.interp.variable_data import stored_as
from irval.ir import Intrinsic
from irval.ir.indices import int_index
from irval.ir.layout import round_up
from irval.launch.model import Array

_EMITTED = "emitted"
"""For each vertex, 0 if it was not emitted, and otherwise 1 more than the number of its stream."""
_RESTARTS = "restarts"
"""For each vertex, whether an `end_primitive` came between it and the one before."""
_MARKS = (_EMITTED, _RESTARTS)
_MESH_SIZE = "mesh_size"


class _Part(NamedTuple):
    """One result, whose numbers lie at `offsets` in a region."""

    name: str
    region: Region
    offsets: Array
    dtype: np.dtype[Any]


def gather_outputs(batch: Batch) -> dict[str, Array]:
    """The outputs of a batch that has run, with a row for each lane. The lanes of a patch or a mesh have equal rows."""
    shader, found = batch.program.shader, {}
    for name, region, offsets, dtype in _parts(batch):
        if shader.stage == "geometry":
            starts = _vertex_stride(region) * np.arange(output_vertices(shader))
            region, offsets = _vertices(batch, region), np.add.outer(starts, offsets)
        found[name] = _rows(batch, region, stored_as(dtype))[:, offsets // stored_as(dtype).itemsize].astype(dtype)
    if shader.stage == "geometry":
        emitted, restarts = (_marks(batch, name).rows(np.uint32)[:, : output_vertices(shader)] for name in _MARKS)
        found |= {_EMITTED: emitted, _RESTARTS: (restarts != 0) & (emitted != 0)}
    return found


def _rows(batch: Batch, region: Region, dtype: np.dtype[Any]) -> Array:
    rows = region.rows(dtype)
    return rows if len(rows) == batch.lanes else rows.repeat(batch.lanes // len(rows), axis=0)


def _parts(batch: Batch) -> Iterator[_Part]:
    program, words = batch.program, np.dtype("uint32")
    for name, dtype in batch.slots.items():
        vertices = slot_vertices(program.shader, name)
        offsets = 4 * np.arange((vertices or 1) * SLOT_WORDS).reshape((vertices, SLOT_WORDS) if vertices else -1)
        yield _Part(name, graphics.output_slot(batch, name), offsets, dtype)
    for variable in program.variables:
        if variable.mode == "shader_out" or (variable.mode == "task_payload" and program.shader.stage == "task"):
            region, _ = variables.locate(batch, variable)
            for leaf in program.leaves(variable):
                yield _Part(variable.name + leaf.suffix, region, leaf.offsets, leaf.dtype)
    for name in (_MESH_SIZE, TASK_PAYLOAD):
        if whole := batch.regions.get(f"out:{name}"):
            yield _Part(name, whole, 4 * np.arange(whole.size // 4), words)


def _vertex_stride(output: Region) -> int:
    return round_up(output.size, WIDEST_NUMBER)


def _vertices(batch: Batch, output: Region) -> Region:
    """The copies of an output that have been emitted, one after another."""
    key = (_EMITTED, output)
    if key not in batch.regions:
        size = _vertex_stride(output) * output_vertices(batch.program.shader)
        batch.regions[key] = batch.allocate(output.name, size, "private")
    return batch.regions[key]


def _marks(batch: Batch, name: str) -> Region:
    """A word for each vertex, which starts as 0."""
    key = f"out:{name}"
    if key not in batch.regions:
        batch.region(key, 4 * output_vertices(batch.program.shader), "private").data.fill(0)
    return batch.regions[key]


def _next_vertices(batch: Batch) -> tuple[Array, Array]:
    """The active lanes that have room for another vertex, and the number that it would get in each."""
    counts = np.count_nonzero(_marks(batch, _EMITTED).rows(np.uint32)[batch.active], axis=1)
    which = np.flatnonzero(counts < output_vertices(batch.program.shader))
    return which, counts[which]


def _mark(batch: Batch, name: str, which: Array, vertices: Array, mark: int) -> None:
    place = Place(_marks(batch, name), 4 * vertices, which)
    memory.store(batch, [place], np.full((1, batch.count), mark, np.uint32), (0,))


def _emit_vertex(batch: Batch, instr: Intrinsic) -> None:
    """A vertex past the header's `vertices_out` is dropped, as `nir_lower_gs_intrinsics` drops it."""
    which, vertices = _next_vertices(batch)
    for output in dict.fromkeys(part.region for part in _parts(batch)) if which.size else ():
        width = math.gcd(output.size, 4)
        value = memory.load(batch, [Place(output, np.zeros_like(which), which)], 8 * width, output.size // width)
        target = Place(_vertices(batch, output), vertices * _vertex_stride(output), which)
        memory.store(batch, [target], value, range(len(value)))
    _mark(batch, _EMITTED, which, vertices, 1 + int_index(instr, "stream_id"))


def _end_primitive(batch: Batch, instr: Intrinsic) -> None:
    if str(batch.program.shader.info.get("output_primitive")) not in ("POINTS", "0"):
        which, vertices = _next_vertices(batch)
        _mark(batch, _RESTARTS, which[vertices > 0], vertices[vertices > 0], 1)


def _set_counts(batch: Batch, instr: Intrinsic) -> None:
    """A geometry shader's counts only repeat what it has emitted."""
    if batch.program.shader.stage == "mesh":
        counts = np.vstack([batch.read(src) for src in instr.srcs[:2]]).astype(np.uint32)
        place = Place(batch.region(f"out:{_MESH_SIZE}", 8, "shared"), np.zeros(batch.count, np.int64))
        memory.store(batch, [place], counts, (0, 1))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("emit_vertex", "emit_vertex_with_counter"), _emit_vertex),
    **dict.fromkeys(("end_primitive", "end_primitive_with_counter"), _end_primitive),
    "set_vertex_and_primitive_count": _set_counts,
}
