"""Texture instructions: the sources that each operation allows, their sizes, and the result's."""

from __future__ import annotations

from irval.ir import Deref, Intrinsic, Src, Tex, TexSrc
from irval.validate.derefs import deref_of
from irval.validate.state import State, validate_assert, validate_warn
from irval.validate.texture_shapes import check_texture_shape
from irval.validate.varyings import type_size
from irval.validate.versions import RAW_INDICES

_TEXEL = (1, 4)  # One component for a shadow comparison.
_INTEGER = ("int", "uint")
# Each operation: the widths of its result, the base types of its result if it is no texel, and the sources it needs.
_OPS: dict[str, tuple[tuple[int, ...], tuple[str, ...] | None, tuple[str, ...]]] = {
    "tex": (_TEXEL, None, ("coord",)),
    "tex_prefetch": (_TEXEL, None, ()),
    "txb": (_TEXEL, None, ("coord", "bias")),
    "txl": (_TEXEL, None, ("coord", "lod")),
    "txd": (_TEXEL, None, ("coord", "ddx", "ddy")),
    "txf": (_TEXEL, None, ("coord",)),
    "txf_ms": (_TEXEL, None, ("coord", "ms_index")),
    "txf_ms_fb": (_TEXEL, None, ()),
    "tg4": (_TEXEL, None, ("coord",)),
    "fragment_fetch": (_TEXEL, None, ("coord",)),
    "fragment_fetch_amd": (_TEXEL, None, ("coord",)),
    "txf_ms_mcs": (_TEXEL, _INTEGER, ("coord",)),
    "txf_ms_mcs_intel": (_TEXEL, _INTEGER, ("coord",)),
    "txs": ((1, 2, 3), _INTEGER, ()),
    "lod": ((2,), ("float",), ("coord",)),
    "query_levels": ((1,), _INTEGER, ()),
    "texture_samples": ((1,), _INTEGER, ()),
    "samples_identical": ((1,), ("bool",), ("coord",)),
    "fragment_mask_fetch": ((1,), _INTEGER, ("coord",)),
    "fragment_mask_fetch_amd": ((1,), _INTEGER, ("coord",)),
    "descriptor_amd": ((4, 8), (), ()),
    "sampler_descriptor_amd": ((4,), (), ()),
    "lod_bias": ((1,), ("float",), ()),
    "lod_bias_agx": ((1,), ("float",), ()),
    "has_custom_border_color_agx": ((1,), ("bool",), ()),
    "custom_border_color_agx": ((4,), (), ()),
    "hdr_dim_nv": ((4,), None, ()),
    "tex_type_nv": ((4,), None, ()),
}
_ONLY_FOR = {"bias": ("txb", "tg4", "lod"), "ddx": ("txd",), "ddy": ("txd",)}
_NO_LOD = ("tex", "txb", "txd", "lod")
_DEREFS = ("texture_deref", "sampler_deref", "texture_deref_intrinsic", "sampler_deref_intrinsic")
_SCALARS = (
    "projector",
    "comparator",
    "bias",
    "lod",
    "min_lod",
    "ms_index",
    "plane",
    "texture_offset",
    "sampler_offset",
)
_WIDTHS = {**dict.fromkeys(_SCALARS + _DEREFS, 1), "ms_mcs": 4, "ms_mcs_intel": 4}
_LIKE_COORD = ("offset", "ddx", "ddy")
_KINDS = {*_WIDTHS, *_LIKE_COORD, "coord", "texture_handle", "sampler_handle", "backend1", "backend2"}


def check_tex(state: State, instr: Tex) -> None:
    srcs: dict[str, TexSrc] = {}
    for src in instr.srcs:
        first = srcs.setdefault(src.kind, src)
        if validate_assert(state, first is src, "tex-duplicate-src", "has a second ({}) source", src.kind, at=src):
            validate_warn(state, src.kind in _KINDS, "unknown-tex-src", "`{}` is not a known source", src.kind, at=src)
    _check_widths(state, srcs)
    texture = _check_derefs(state, srcs)
    _check_result_bits(state, instr)
    if validate_warn(
        state, instr.op in _OPS, "unknown-opcode", "`{}` is not a known texture operation", instr.op, cause=instr.op
    ):
        _check_allowed(state, instr, srcs)
        _check_result(state, instr, texture)
        check_texture_shape(state, instr, srcs, texture, _OPS[instr.op][2])


def _check_widths(state: State, srcs: dict[str, TexSrc]) -> None:
    coord = srcs["coord"].value if "coord" in srcs else None
    for kind, src in srcs.items():
        width = src.value.num_components
        if width and kind in _WIDTHS:
            message = "the ({0}) source must have {1:#component}, but {2:at} has {2:width}"
            validate_assert(
                state, width == _WIDTHS[kind], "tex-src-components", message, kind, _WIDTHS[kind], src, at=src
            )
        elif width and kind in _LIKE_COORD and coord and coord.num_components and coord not in state.suspect:
            message = "the ({0}) source {1:at} has {1:width}, but the coordinate {2}, with any layer, has {2:width}"
            fits = coord.num_components - width in (0, 1)
            validate_assert(state, fits, "tex-src-components", message, kind, src, coord, at=src)


def _check_derefs(state: State, srcs: dict[str, TexSrc]) -> Deref | None:
    """Returns the texture's deref, if there is a sound one."""
    texture = None
    for kind in _DEREFS:
        if kind not in srcs or (deref := _deref(state, srcs[kind])) is None:
            continue
        kinds = ("sampler",) if kind.startswith("sampler") else ("texture", "sampler", "image")
        message = "the ({}) source must point to a {:or}, but {:at} points to `{}`"
        args = kind, kinds, deref.dest, deref.type
        fits = validate_assert(state, deref.type.kind in kinds, "tex-deref-type", message, *args, at=srcs[kind])
        if fits and kind.startswith("texture"):
            texture = deref
    return texture


def _deref(state: State, src: TexSrc) -> Deref | None:
    pointer: Src = src
    if src.kind.endswith("_intrinsic"):
        wrapper = src.value.instr
        if not (isinstance(wrapper, Intrinsic) and wrapper.srcs):
            message = "the ({}) source must be an intrinsic that takes a deref, but {:at} is not one"
            validate_assert(state, not src.value.bit_size, "tex-src-not-deref", message, src.kind, src, at=src)
            return None
        pointer = wrapper.srcs[0]
    return deref_of(state, pointer, "tex-src-not-deref", f"the ({src.kind}) source")


def _check_allowed(state: State, instr: Tex, srcs: dict[str, TexSrc]) -> None:
    op, rule = instr.op, "tex-src-forbidden"
    for kind, ops in _ONLY_FOR.items():
        if kind in srcs:
            validate_assert(state, op in ops, rule, "a ({}) source is for {:or}, not {}", kind, ops, op, at=srcs[kind])
    if "lod" in srcs:
        message = "{} works out its own level of detail, so it takes no (lod) source"
        validate_assert(state, op not in _NO_LOD, rule, message, op, at=srcs["lod"])
    if "implicit lod" in instr.flags:
        validate_assert(state, op == "tg4", "tex-gather-only", "`implicit lod` is for tg4, not {}", op)
    if instr.gather_offsets and validate_assert(
        state, op == "tg4", "tex-gather-only", "(offsets) are for tg4, not {}", op
    ):
        message = "has both an (offset) source and explicit (offsets)"
        validate_assert(state, "offset" not in srcs, "tex-gather-offsets", message, at=srcs.get("offset"))


def _check_result_bits(state: State, instr: Tex) -> None:
    size, dest = type_size(instr.dest_type), instr.dest
    if size is None or (size == 0 and state.version == RAW_INDICES):
        return
    if dest.bit_size not in (size or 32, 0):
        message = "the result type is {0}, but {1} has {1:bits}"
        validate_assert(state, False, "tex-dest-bit-size", message, instr.dest_type, dest, at=dest)


def _check_result(state: State, instr: Tex, texture: Deref | None) -> None:
    (widths, bases, _), dest, sparse = _OPS[instr.op], instr.dest, "sparse" in instr.flags
    widths = tuple(width + sparse for width in widths)
    message = "{3} has {3:width}, but {0}{1} yields {2:or}"
    fits = dest.num_components in (*widths, 0)
    validate_assert(state, fits, "tex-dest-components", message, "sparse " * sparse, instr.op, widths, dest, at=dest)
    base = instr.dest_type.rstrip("0123456789")
    if texture is None or not base:
        return
    if bases:
        validate_assert(state, base in bases, "tex-dest-type", "{} yields {:or}, not {}", instr.op, bases, base)
    elif bases is None and texture.type.base:
        message = "the result type is {}, but {:at} points to `{}`, which holds {}"
        fits = (base in _INTEGER) == (texture.type.base in _INTEGER)
        validate_assert(
            state, fits, "tex-dest-type", message, instr.dest_type, texture.dest, texture.type, texture.type.base
        )
