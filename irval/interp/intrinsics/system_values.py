"""System values. A launch's `inputs` may give any by name; those of the grid, and the common others, have defaults."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from irval.interp.alu.bits import unsigned
from irval.interp.batch import Batch, Handler
from irval.interp.grid import Grid
from irval.interp.intrinsics.subgroups import QUAD
from irval.interp.io_slots import header_count
from irval.interp.operands import result_of
from irval.ir import Intrinsic, Shader
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_QUADS_PER_ROW = 16


Given: TypeAlias = Callable[[str], "Array | None"]
"""The system value of this name that a launch gives, with a row for each component."""
Other: TypeAlias = Callable[[str], Array]
"""Another system value, with a row for each component."""


def pixels(indices: Array) -> Array:
    """Fragments fill 2x2 quads, and quads fill rows."""
    quad, corner = np.divmod(indices, QUAD)
    row, column = np.divmod(quad, _QUADS_PER_ROW)
    return np.array([2 * column + corner % 2, 2 * row + corner // 2])


def _faces_front(grid: Grid, indices: Array) -> Array:
    """Every other quad does."""
    return np.asarray(indices // QUAD % 2 == 0)


def _stacked(*parts: Array) -> Array:
    return np.array(np.broadcast_arrays(*(row for part in parts for row in part)))


def _global_size(grid: Grid) -> Array:
    return np.multiply(grid.groups, grid.size)


def _global_index(grid: Grid, indices: Array) -> Array:
    return np.asarray(np.ravel_multi_index(tuple(grid.global_ids(indices)), tuple(_global_size(grid)), order="F"))


PER_LANE: dict[str, Callable[[Grid, Array], Array]] = {
    "local_invocation_id": Grid.local_ids,
    "local_invocation_index": lambda grid, indices: indices % grid.group_lanes,
    "workgroup_id": Grid.group_ids,
    "workgroup_id_zero_base": Grid.group_ids,
    "workgroup_index": lambda grid, indices: indices // grid.group_lanes,
    "global_invocation_id": Grid.global_ids,
    "global_invocation_id_zero_base": Grid.global_ids,
    "global_invocation_index": _global_index,
    "subgroup_id": lambda grid, indices: indices % grid.group_lanes // grid.subgroup_size,
    "subgroup_invocation": lambda grid, indices: indices % grid.group_lanes % grid.subgroup_size,
    "vertex_id_zero_base": lambda grid, indices: indices,
    "pixel_coord": lambda grid, indices: pixels(indices),
    "front_face": _faces_front,
    "invocation_id": lambda grid, indices: indices % grid.group_lanes,
}
_ZERO = (
    *("instance_id", "base_instance", "first_vertex", "draw_id", "is_indexed_draw", "view_index"),
    *("primitive_id", "layer_id", "sample_id", "device_index", "base_workgroup_id", "base_global_invocation_id"),
)
UNIFORM: dict[str, Callable[[Grid], object]] = {
    "num_workgroups": lambda grid: grid.groups,
    "workgroup_size": lambda grid: grid.size,
    "global_size": _global_size,
    "work_dim": lambda grid: grid.dimensions,
    "num_subgroups": lambda grid: grid.subgroups,
    **dict.fromkeys(("subgroup_size", "simd_width_intel"), lambda grid: grid.subgroup_size),
    "helper_invocation": lambda grid: False,
    "sample_mask_in": lambda grid: 1,
    **dict.fromkeys(("sample_pos", "sample_pos_or_center", "point_coord", "frag_coord_z"), lambda grid: 0.5),
    "frag_coord_w": lambda grid: 1.0,
    "tess_coord_xy": lambda grid: (0.25, 0.25),
    "tess_level_outer": lambda grid: (1.0,) * 4,
    "tess_level_inner": lambda grid: (1.0,) * 2,
    **dict.fromkeys(_ZERO, lambda grid: 0),
}
# As `nir_lower_system_values` and its kin compute them. A launch that gives the parts thus settles the whole.
DERIVED: dict[str, Callable[[Other], Array]] = {
    "vertex_id": lambda other: other("vertex_id_zero_base") + other("first_vertex"),
    "base_vertex": lambda other: np.where(other("is_indexed_draw"), other("first_vertex"), 0),
    "instance_index": lambda other: other("instance_id") + other("base_instance"),
    "frag_coord_xy": lambda other: other("pixel_coord") + 0.5,
    "frag_coord": lambda other: _stacked(other("frag_coord_xy"), other("frag_coord_z"), other("frag_coord_w")),
    "frag_coord_w_rcp": lambda other: 1 / other("frag_coord_w"),
    "front_face_fsign": lambda other: np.where(other("front_face"), 1.0, -1.0),
}
_BY_SHADER = ("tess_coord", "patch_vertices_in")
_TRIANGLES = ("1", "TRIANGLES", "TESS_PRIMITIVE_TRIANGLES")
_PATCH_VERTICES = 3


_TABLES = (PER_LANE, UNIFORM, DERIVED, _BY_SHADER)


def has_default(name: str) -> bool:
    return any(name in table for table in _TABLES) or name.startswith("subgroup_")


@cache
def parts_of(name: str) -> frozenset[str]:
    """A system value's name, and those of all that it is derived from."""
    found = {name, "tess_coord_xy"} if name == "tess_coord" else {name}

    def note(part: str) -> Array:
        found.update(parts_of(part))
        return np.ones((1, 1))

    if name in DERIVED:
        DERIVED[name](note)
    return frozenset(found)


def value_of(name: str, shader: Shader, grid: Grid, indices: Array, given: Given) -> Array:
    """A system value of these invocations, with a row for each component. It may have one column for all."""

    def other(name: str) -> Array:
        return value_of(name, shader, grid, indices, given)

    if (value := given(name)) is not None:
        return value
    if name in DERIVED:
        return DERIVED[name](other)
    if name == "tess_coord":
        u, v = other("tess_coord_xy")
        return np.array([u, v, (1 - u - v) * (str(shader.info.get("primitive_mode")) in _TRIANGLES)])
    if name == "patch_vertices_in":
        stated = header_count(shader, "tcs_vertices_out") if shader.stage == "tess_eval" else 0
        return np.array([[stated or _PATCH_VERTICES]])
    if name == "invocation_id" and shader.stage == "geometry":
        return np.atleast_2d(indices % max(header_count(shader, "invocations"), 1))
    if name in PER_LANE:
        return np.atleast_2d(PER_LANE[name](grid, indices))
    if name in UNIFORM:
        return np.array(UNIFORM[name](grid)).reshape(-1, 1)
    raise Trap(FaultKind.UNSUPPORTED, f"the system value {name} has no default; give it among the launch's inputs")


def system_value(batch: Batch, name: str, lanes: Array, bit_size: int, components: int) -> Array:
    """A system value in these lanes. Floats come as their bits, and all else as integers or booleans."""
    indices, inputs = lanes + batch.first, batch.run.launch.inputs

    def given(name: str) -> Array | None:
        if name not in inputs:
            return None
        rows = inputs[name]
        return rows.reshape(len(rows), math.prod(rows.shape[1:])).take(indices, axis=0, mode="clip").T

    in_own_launch = indices % (batch.grid.count // batch.run.copies) if batch.run.copies > 1 else indices
    value = value_of(name, batch.program.shader, batch.grid, in_own_launch, given)
    if value.dtype.kind == "f":
        value = unsigned(value.astype(f"f{max(bit_size // 8, 2)}"))
    if len(value) == 1 and components > 1:
        return value.repeat(components, axis=0)
    if len(value) < components:
        raise Trap(FaultKind.UNSUPPORTED, f"the system value {name} has {len(value)} components, not {components}")
    return value[:components]


def load_system_value(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    return system_value(batch, instr.op.removeprefix("load_"), batch.active, dest.bit_size, dest.num_components)


HANDLERS: dict[str, Handler] = {f"load_{name}": load_system_value for table in _TABLES for name in table}
