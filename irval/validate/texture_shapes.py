"""What a texture's type suggests about the instructions that read it.

Mesa prints no shadow flag, and no dimensions before 26, and drivers pack one source into another. So most of these
rules only warn.
"""

from __future__ import annotations

from collections.abc import Iterable

from irval.ir import Deref, Tex, TexSrc, Type
from irval.validate.state import State, validate_assert, validate_warn

_SAMPLING = ("tex", "txb", "txl", "txd", "tg4")
COORDINATES = {"1D": 1, "Buffer": 1, "2D": 2, "2DRect": 2, "ExternalOES": 2, "3D": 3, "Cube": 3}
_MULTISAMPLED = ("2D-MSAA", "Subpass-MSAA")
_PRINTED_DIMS = frozenset({"1D", "2D", "3D", "Cube", "Rect", "Buf", "External", "Subpass", *_MULTISAMPLED})


def printed_dim(instr: Tex) -> str | None:
    """The dimensions that Mesa 26 prints at the end of the instruction."""
    return next((flag for flag in instr.flags if flag in _PRINTED_DIMS), None)


def check_texture_shape(
    state: State, instr: Tex, srcs: dict[str, TexSrc], texture: Deref | None, needed: Iterable[str]
) -> None:
    dim = printed_dim(instr)
    if dim and instr.op in ("txf", "txf_ms"):
        wanted = "txf_ms" if dim in _MULTISAMPLED else "txf"
        message = "a {} texture is fetched by {}, not by {}"
        validate_assert(state, instr.op == wanted, "tex-fetch-kind", message, dim, wanted, instr.op)
    if "backend1" in srcs or "backend2" in srcs:  # These can hold any of the other sources.
        return
    numbered = "texture" in instr.indices and "texture_handle" not in srcs
    texture_type = None
    if texture is not None:
        texture_type = texture.type
    elif numbered:
        texture_type = state.bound_textures.get(instr.indices["texture"])
    _check_needed(state, instr, srcs, texture_type, list(needed))
    if dim is None:
        _check_fetch(state, instr, srcs, texture_type)
    coord = srcs.get("coord")
    if coord is None or not coord.value.num_components:
        return
    if texture_type is not None and texture_type.dim in COORDINATES:
        _check_coordinate(state, instr, coord, texture_type)
    elif numbered and instr.op != "lod":
        _compare_coordinates(state, instr, coord)


def _check_needed(
    state: State, instr: Tex, srcs: dict[str, TexSrc], texture_type: Type | None, needed: list[str]
) -> None:
    op = instr.op
    shadow_result_width = 2 if "sparse" in instr.flags else 1
    is_shadow = (texture_type is not None and texture_type.shadow) or instr.dest.num_components == shadow_result_width
    if op in _SAMPLING and is_shadow:
        needed.append("comparator")
    if op in ("txs", "txf") and texture_type and _has_levels(texture_type):
        needed.append("lod")
    present = {*srcs, "bias", "lod"} if "lod_bias_min_agx" in srcs else srcs
    for missing in needed:
        # A driver may pack a scalar into the coordinate, but nothing stands in for that, or for half a gradient.
        certain = missing == "coord" or (missing in ("ddx", "ddy") and ("ddx" in srcs or "ddy" in srcs))
        report = validate_assert if certain else validate_warn
        report(state, missing in present, "tex-src-missing", "this {} has no ({}) source", op, missing)


def _has_levels(texture_type: Type) -> bool:
    return (
        texture_type.kind != "image" and texture_type.dim in ("1D", "2D", "3D", "Cube") and not texture_type.multisample
    )


def _check_fetch(state: State, instr: Tex, srcs: dict[str, TexSrc], texture_type: Type | None) -> None:
    rule = "tex-fetch-kind"
    if instr.op == "txf":
        multisample = "ms_index" in srcs or (texture_type is not None and texture_type.multisample)
        validate_warn(state, not multisample, rule, "txf cannot read a multisampled texture; that takes txf_ms")
    elif instr.op == "txf_ms" and texture_type is not None and texture_type.dim:
        validate_warn(
            state, texture_type.multisample, rule, "txf_ms reads a multisampled texture, but this is `{}`", texture_type
        )


def _check_coordinate(state: State, instr: Tex, coord: TexSrc, texture_type: Type) -> None:
    width, without_layer = coord.value.num_components, COORDINATES[texture_type.dim]
    wanted = without_layer + 1 if texture_type.arrayed else without_layer
    fits = width == wanted or (instr.op == "lod" and width == without_layer)
    message = "`{0}` takes {1:#coordinate}, but {2:at} has {2:width}"
    validate_warn(state, fits, "tex-coord-components", message, texture_type, wanted, coord, at=coord)


def _compare_coordinates(state: State, instr: Tex, coord: TexSrc) -> None:
    first = state.first_examples.setdefault(("texture", instr.indices["texture"]), instr)
    other = next(src for src in first.srcs if isinstance(src, TexSrc) and src.kind == "coord")
    message = "{0:at} has {0:width}, but {1:at} reads the same texture with {2:width}"
    fits = coord.value.num_components == other.value.num_components
    validate_warn(state, fits, "tex-coord-components", message, coord, first.dest, other, at=coord)
