"""System values. A launch's `inputs` may give any by name; those of the grid, and the common others, have defaults."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from irval.interp.alu.bits import unsigned
from irval.interp.batch import Batch, Handler
from irval.interp.grid import Grid
from irval.interp.intrinsics.subgroups import QUAD
from irval.interp.operands import result_of
from irval.ir import Intrinsic
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_QUADS_PER_ROW = 16


def _pixels(indices: Array) -> Array:
    """Fragments fill 2x2 quads, and quads fill rows."""
    quad, corner = np.divmod(indices, QUAD)
    row, column = np.divmod(quad, _QUADS_PER_ROW)
    return np.array([2 * column + corner % 2, 2 * row + corner // 2])


def _faces_front(grid: Grid, indices: Array) -> Array:
    """Every other quad does."""
    return np.asarray(indices // QUAD % 2 == 0)


def _fragment_position(grid: Grid, indices: Array) -> Array:
    """The centre of the pixel, with a z of 0.5 and a w of 1."""
    return np.vstack([_pixels(indices) + 0.5, np.full((2, indices.size), [[0.5], [1.0]])])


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
    "vertex_id": lambda grid, indices: indices,
    "vertex_id_zero_base": lambda grid, indices: indices,
    "frag_coord": _fragment_position,
    "frag_coord_xy": lambda grid, indices: _fragment_position(grid, indices)[:2],
    "pixel_coord": lambda grid, indices: _pixels(indices),
    "front_face": _faces_front,
    "front_face_fsign": lambda grid, indices: np.where(_faces_front(grid, indices), 1.0, -1.0),
}
_ZERO = (
    *("instance_id", "base_instance", "base_vertex", "first_vertex", "draw_id", "is_indexed_draw", "view_index"),
    *("primitive_id", "layer_id", "sample_id", "base_workgroup_id", "base_global_invocation_id"),
)
UNIFORM: dict[str, Callable[[Grid], object]] = {
    "num_workgroups": lambda grid: grid.groups,
    "workgroup_size": lambda grid: grid.size,
    "global_size": _global_size,
    "global_group_size": _global_size,
    "work_dim": lambda grid: 3,
    "num_subgroups": lambda grid: grid.subgroups,
    "subgroup_size": lambda grid: grid.subgroup_size,
    "helper_invocation": lambda grid: False,
    "sample_mask_in": lambda grid: 1,
    **dict.fromkeys(("sample_pos", "sample_pos_or_center", "point_coord", "frag_coord_z"), lambda grid: 0.5),
    **dict.fromkeys(("frag_coord_w", "frag_coord_w_rcp"), lambda grid: 1.0),
    **dict.fromkeys(_ZERO, lambda grid: 0),
}


def has_default(name: str) -> bool:
    return name in PER_LANE or name in UNIFORM or name.startswith("subgroup_")


def system_value(batch: Batch, name: str, lanes: Array, bit_size: int, components: int) -> Array:
    """A system value in these lanes. Floats come as their bits, and all else as integers or booleans."""
    indices = lanes + batch.first
    if name in batch.run.launch.inputs:
        given = batch.run.launch.inputs[name]
        value = given.reshape(len(given), math.prod(given.shape[1:])).take(indices, axis=0, mode="clip").T
    elif name in PER_LANE:
        value = np.atleast_2d(PER_LANE[name](batch.grid, indices))
    elif name in UNIFORM:
        value = np.array(UNIFORM[name](batch.grid)).reshape(-1, 1)
    else:
        raise Trap(FaultKind.UNSUPPORTED, f"the system value {name} has no default; give it among the launch's inputs")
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


HANDLERS: dict[str, Handler] = {f"load_{name}": load_system_value for name in (*PER_LANE, *UNIFORM)}
