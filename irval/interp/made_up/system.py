"""System values. Only independent ones are drawn, and the interpreter derives the others, so that all agree."""

from __future__ import annotations

import numpy as np

from irval.interp.grid import Grid
from irval.interp.intrinsics import textures
from irval.interp.intrinsics.system_values import has_default, parts_of, pixels, value_of
from irval.interp.io_slots import SLOT_WORDS, header_count
from irval.interp.made_up.bounds import Bound
from irval.interp.made_up.numbers import Kind
from irval.interp.made_up.plan import Plan, Rows, Scope, Side, View
from irval.interp.program import is_system_value, system_value_name
from irval.interp.variable_data import stored
from irval.ir import Shader
from irval.launch.model import Array

_FEW = Bound(4)
_WIDE_LIMIT = 1024
"""Up to here, the centre of a pixel is exact as a half."""
_WIDE = (
    "vertex_id_zero_base",
    "first_vertex",
    "instance_id",
    "base_instance",
    "draw_id",
    "primitive_id",
    "pixel_coord",
)
"""These are drawn as any integer is, and then brought below that limit, unless they are indices."""
_PARTS = {
    "vertex_id": ("vertex_id_zero_base", "first_vertex"),
    "base_vertex": ("first_vertex",),
    "instance_index": ("instance_id", "base_instance"),
    "frag_coord": ("pixel_coord",),
    "frag_coord_xy": ("pixel_coord",),
}
"""The drawn values that others are sums of. The first part takes the bound of the whole, and the second is then 0."""
_BY_STAGE = {
    "vertex": (
        "vertex_id_zero_base",
        "first_vertex",
        "is_indexed_draw",
        "instance_id",
        "base_instance",
        "draw_id",
        "view_index",
    ),
    "tess_ctrl": ("primitive_id", "view_index"),
    "tess_eval": ("primitive_id", "view_index", "tess_coord_xy", "tess_level_outer", "tess_level_inner"),
    "geometry": ("primitive_id", "view_index", "invocation_id"),
    "fragment": ("primitive_id", "view_index", "layer_id", "front_face", "pixel_coord", "frag_coord_z", "point_coord"),
}
# The scope, the kind, the components and the bound of those that are not one small integer for the whole launch.
_TRAITS: dict[str, tuple[Scope, Kind, int, Bound | None]] = {
    "is_indexed_draw": ("launch", Kind.BOOL, 1, None),
    "front_face": ("quad", Kind.BOOL, 1, None),
    "pixel_coord": ("launch", Kind.INT32, 2, None),
    "frag_coord_z": ("quad", Kind.FLOAT32, 1, Bound(9)),
    "point_coord": ("invocation", Kind.FLOAT32, 2, Bound(9)),
    "tess_coord_xy": ("invocation", Kind.FLOAT32, 2, Bound(9)),
    "tess_level_outer": ("launch", Kind.FLOAT32, 4, Bound(9)),
    "tess_level_inner": ("launch", Kind.FLOAT32, 2, Bound(9)),
}
_OF_THE_SUBGROUP = ("subgroup_size", "simd_width_intel", "num_subgroups", "subgroup_id")
_OF_THE_PIPELINE = ("patch_vertices_in", "view_index", "layer_id", "draw_id", "tess_level_outer", "tess_level_inner")
_FROM_THE_HEADER = {"tess_coord": "primitive_mode", "patch_vertices_in": "tcs_vertices_out"}
_FRACTIONS = {"frag_coord_z": 8, "point_coord": 8, "tess_coord_xy": 16}
"""What to divide by. The two coordinates in a triangle must not add up to more than 1."""
_SLOTS = {
    "fragment": {
        "VARYING_SLOT_POS": "frag_coord",
        "VARYING_SLOT_FACE": "front_face",
        "VARYING_SLOT_PNTC": "point_coord",
        "VARYING_SLOT_PRIMITIVE_ID": "primitive_id",
        "VARYING_SLOT_LAYER": "layer_id",
        "VARYING_SLOT_VIEW_INDEX": "view_index",
    },
    "geometry": {"VARYING_SLOT_PRIMITIVE_ID": "primitive_id"},
    "tess_eval": {
        "VARYING_SLOT_TESS_LEVEL_OUTER": "tess_level_outer",
        "VARYING_SLOT_TESS_LEVEL_INNER": "tess_level_inner",
    },
}


def value_in_slot(stage: str | None, slot: str) -> str:
    """The system value that an input at this location holds, or else an empty name."""
    return _SLOTS.get(stage or "", {}).get(slot, "")


def match(plan: Plan) -> dict[str, View]:
    """The system values to draw, which both shaders are given."""
    wanted = {name: value for side in plan.sides for name, value in side.survey.program.system_values.items()}
    views = {}
    if any(side.survey.program.has_textures for side in plan.sides):
        views[textures.SEED] = _view(plan, textures.SEED, "launch", Kind.INT32, 4, None)
    in_slots = [data.system_value for data in plan.data.values() if data.system_value]
    needed = {part for name in (*wanted, *in_slots) for part in parts_of(name)}
    if not needed:
        return views
    shader = plan.before.survey.shader
    _note_lost_values(plan)
    for name, key in _FROM_THE_HEADER.items():
        if name in wanted and shader.info.get(key) != plan.after.survey.shader.info.get(key):
            plan.doubts.append(f"{name} depends on `{key}`, in which the two headers differ")
    indexing = _indexing(plan.after) | _indexing(plan.before)
    for name in sorted(needed.intersection(_BY_STAGE.get(shader.stage or "", ()))):
        scope, kind, components, bound = _TRAITS.get(name, ("launch", Kind.INT32, 1, _FEW))
        if name == "invocation_id":
            bound = Bound(max(header_count(shader, "invocations"), 1))
        elif name in indexing and kind is Kind.INT32:
            bound = Bound(indexing[name] if name in _WIDE else min(indexing[name], _FEW.limit))
        elif name in _WIDE:
            bound = None
        views[name] = _view(plan, name, scope, kind, components, bound)
    for name, value in wanted.items():
        if not has_default(name):
            views[name] = _view(plan, name, "launch", Kind.UNKNOWN, max(value.num_components, 1), None)
            if name not in plan.before.survey.program.system_values:
                plan.doubts.append(f"only the second shader reads the system value {name}, which has no model")
    return views


def _note_lost_values(plan: Plan) -> None:
    """A pass may put in a value that it knows from the driver, and then ours is not the one."""
    before, after = plan.before.survey.program, plan.after.survey.program
    for name in sorted(before.system_values.keys() - after.system_values.keys()):
        if name in _OF_THE_SUBGROUP and before.shader.info.required_subgroup_size is None:
            plan.doubts.append(f"only the first shader asks for its {name}, which the header does not fix")
        elif not has_default(name):
            plan.doubts.append(f"only the first shader reads the system value {name}, which has no model")
        elif name in _OF_THE_PIPELINE:
            plan.moved.append(f"only the first shader asks for its {name}, which the driver may know")
        elif len(plan.after.survey.accesses["input"]) > len(plan.before.survey.accesses["input"]):
            plan.moved.append(f"the system value {name} may have become an input")


def _view(plan: Plan, name: str, scope: Scope, kind: Kind, components: int, bound: Bound | None) -> View:
    data = plan.input(f"system {name}", components, scope)
    data.hint(slice(None), kind, bound)
    dtype = {Kind.FLOAT32: "float32", Kind.BOOL: "bool"}.get(kind, "uint32")
    return View((data,), np.arange(components), np.dtype(dtype))


def _indexing(side: Side) -> dict[str, int]:
    """The system values that indices are computed from, with the bound of each."""
    survey = side.survey
    holders = {system_value_name(each): survey.bounds.get(each) for each in survey.used("system")}
    for instr in survey.accesses[None]:
        if instr.dest and is_system_value(instr) and (bound := survey.bounds.get((instr.dest, 0))):
            holders[instr.op.removeprefix("load_")] = bound
    limits = {name: bound.limit for name, bound in holders.items() if bound}
    for whole, parts in _PARTS.items():
        if whole in limits:
            limits |= dict.fromkeys(parts, 1) | {parts[0]: limits[whole]}
    return limits


def drawn_values(views: dict[str, View], rows: Rows, invocations: int) -> dict[str, Array]:
    """Each in the shape (copies, invocations, components)."""
    values = {}
    for name, view in views.items():
        numbers = view.numbers(rows)
        if name in _FRACTIONS:
            numbers = numbers / np.float32(_FRACTIONS[name])
        elif name in _WIDE:
            numbers = _for_each_invocation(name, numbers, view.sources[0].traits(1)[1, 0] or _WIDE_LIMIT, invocations)
        values[name] = np.broadcast_to(numbers, (len(numbers), invocations, numbers.shape[2])).copy()
    return values


def _for_each_invocation(name: str, first: Array, limit: int, invocations: int) -> Array:
    """The vertices of a launch follow each other, and its fragments fill quads, which start at even pixels."""
    if name == "pixel_coord" and invocations > 1:
        return np.asarray((first % limit // 2 * 2 + pixels(np.arange(invocations)).T) % _WIDE_LIMIT, np.uint32)
    steps = np.arange(invocations)[:, None] if name == "vertex_id_zero_base" else 0
    return np.asarray((first + steps) % limit, np.uint32)


def slot_words(name: str, kind: Kind, values: dict[str, Array], shader: Shader, grid: Grid, count: int) -> Array:
    """The words of an input that holds a system value, in the shape (copies, invocations, 4)."""
    name = "front_face_fsign" if name == "front_face" and kind is Kind.FLOAT32 else name
    given = {key: array.reshape(count * grid.count, -1).T for key, array in values.items()}
    value = value_of(name, shader, grid, np.tile(np.arange(grid.count), count), given.get)
    bits = stored(value.astype({"f": np.float32, "b": np.bool_}.get(value.dtype.kind, np.uint32)))
    words = np.zeros((count * grid.count, SLOT_WORDS), np.uint32)
    words[:, : len(bits)] = bits.T
    return words.reshape(count, grid.count, SLOT_WORDS)
