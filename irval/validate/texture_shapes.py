"""What a texture's type suggests about the instructions that read it.

Mesa prints neither their dimensionality nor their shadow flag, and checks for no missing source. So all is a warning.
"""

from __future__ import annotations

from collections.abc import Iterable

from irval.ir import Deref, Tex, TexSrc, Type
from irval.validate.state import State, validate_warn

_SAMPLING = ("tex", "txb", "txl", "txd", "tg4")
_COORDINATES = {"1D": 1, "Buffer": 1, "2D": 2, "2DRect": 2, "ExternalOES": 2, "3D": 3, "Cube": 3}


def check_texture_shape(
    state: State, instr: Tex, srcs: dict[str, TexSrc], texture: Deref | None, needed: Iterable[str]
) -> None:
    if "backend1" in srcs or "backend2" in srcs:  # These can hold any of the other sources.
        return
    numbered = "texture" in instr.indices and "texture_handle" not in srcs
    kind = texture.type if texture else state.bound_textures.get(instr.indices["texture"]) if numbered else None
    _check_needed(state, instr, srcs, kind, list(needed))
    _check_fetch(state, instr, srcs, kind)
    coord = srcs.get("coord")
    if coord is None or not coord.value.num_components:
        return
    if kind is not None and kind.dim in _COORDINATES:
        _check_coordinate(state, instr, coord, kind)
    elif numbered and instr.op != "lod":
        _compare_coordinates(state, instr, coord)


def _check_needed(state: State, instr: Tex, srcs: dict[str, TexSrc], kind: Type | None, needed: list[str]) -> None:
    op = instr.op
    if op in _SAMPLING and ((kind and kind.shadow) or instr.dest.num_components == 1 + ("sparse" in instr.flags)):
        needed.append("comparator")
    if op in ("txs", "txf") and kind and _has_levels(kind):
        needed.append("lod")
    for missing in needed:
        validate_warn(state, missing in srcs, "tex-src-missing", "this {} has no ({}) source", op, missing)


def _has_levels(kind: Type) -> bool:
    return kind.kind != "image" and kind.dim in ("1D", "2D", "3D", "Cube") and not kind.multisample


def _check_fetch(state: State, instr: Tex, srcs: dict[str, TexSrc], kind: Type | None) -> None:
    rule = "tex-fetch-kind"
    if instr.op == "txf":
        multisample = "ms_index" in srcs or (kind is not None and kind.multisample)
        validate_warn(state, not multisample, rule, "txf cannot read a multisampled texture; that takes txf_ms")
    elif instr.op == "txf_ms" and kind is not None and kind.dim:
        validate_warn(state, kind.multisample, rule, "txf_ms reads a multisampled texture, but this is `{}`", kind)


def _check_coordinate(state: State, instr: Tex, coord: TexSrc, kind: Type) -> None:
    width, count = coord.value.num_components, _COORDINATES[kind.dim]
    fits = width == count + kind.arrayed or (instr.op == "lod" and width == count)
    message = "`{0}` takes {1:#coordinate}, but {2:at} has {2:width}"
    validate_warn(state, fits, "tex-coord-components", message, kind, count + kind.arrayed, coord, at=coord)


def _compare_coordinates(state: State, instr: Tex, coord: TexSrc) -> None:
    first = state.first_examples.setdefault(("texture", instr.indices["texture"]), instr)
    other = next(src for src in first.srcs if isinstance(src, TexSrc) and src.kind == "coord")
    message = "{0:at} has {0:width}, but {1:at} reads the same texture with {2:width}"
    fits = coord.value.num_components == other.value.num_components
    validate_warn(state, fits, "tex-coord-components", message, coord, first.dest, other, at=coord)
