"""Texture instructions: the sources that each operation allows, their sizes, and the result's."""

from __future__ import annotations

from irval.ir import Deref, Intrinsic, Src, Tex, TexSrc
from irval.ir.ops.textures import INTEGER_BASES, TEX_OPS
from irval.validate.derefs import deref_of
from irval.validate.state import State, validate_assert, validate_warn
from irval.validate.texture_shapes import check_texture_shape, printed_dim
from irval.validate.versions import NAMED_INDICES

# How many components txs yields for each printed dimension. An array adds one.
_SIZE_WIDTHS = {"1D": 1, "Buf": 1, "3D": 3}
_ONLY_FOR = {
    "bias": ("txb", "tg4", "lod"),
    "ddx": ("txd", "sparse_residency_intel"),
    "ddy": ("txd", "sparse_residency_intel"),
    "block_size": ("block_match_sad_qcom", "block_match_ssd_qcom"),
    "box_size": ("box_filter_qcom",),
}
_NO_LOD = ("tex", "txb", "txd", "lod")
_DEREFS = (
    *("texture_2_deref", "sampler_2_deref", "texture_deref", "sampler_deref"),
    *("texture_deref_intrinsic", "sampler_deref_intrinsic"),
)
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
    "texture_heap_offset",
    "sampler_heap_offset",
    "max_lod_kk",
    "lod_bias_min_agx",
)
_WIDTHS = {**dict.fromkeys(_SCALARS + _DEREFS, 1), "ms_mcs": 4, "ms_mcs_intel": 4, "box_size": 2}
_LIKE_COORD = ("offset", "ddx", "ddy")
_HANDLES = ("texture_handle", "sampler_handle", "texture_2_handle", "sampler_2_handle", "ref_sampler_handle")
SOURCE_KINDS = {*_WIDTHS, *_LIKE_COORD, *_HANDLES, "coord", "ref_coord", "block_size", "backend1", "backend2"}


def check_tex(state: State, instr: Tex) -> None:
    srcs: dict[str, TexSrc] = {}
    for src in instr.srcs:
        first = srcs.setdefault(src.kind, src)
        if validate_assert(state, first is src, "tex-duplicate-src", "has a second ({}) source", src.kind, at=src):
            validate_warn(
                state, src.kind in SOURCE_KINDS, "unknown-tex-src", "`{}` is not a known source", src.kind, at=src
            )
    _check_widths(state, srcs)
    texture = _check_derefs(state, srcs)
    _check_result_bits(state, instr)
    message = "`{}` is not a known texture operation"
    if validate_warn(state, instr.op in TEX_OPS, "unknown-opcode", message, instr.op, cause=instr.op):
        _check_allowed(state, instr, srcs)
        _check_result_width(state, instr)
        _check_result_type(state, instr, texture)
        check_texture_shape(state, instr, srcs, texture, TEX_OPS[instr.op].needs)


def _check_widths(state: State, srcs: dict[str, TexSrc]) -> None:
    coord = srcs["coord"].value if "coord" in srcs else None
    for kind, src in srcs.items():
        width = src.value.num_components
        if width and kind in _WIDTHS:
            message = "the ({0}) source must have {1:#component}, but {2:at} has {2:width}"
            wanted = _WIDTHS[kind]
            validate_assert(state, width == wanted, "tex-src-components", message, kind, wanted, src, at=src)
        elif width and kind in _LIKE_COORD and coord and coord.num_components and coord not in state.suspect:
            message = "the ({0}) source {1:at} has {1:width}, but the coordinate {2}, with any layer, has {2:width}"
            fits = coord.num_components - width in (0, 1)
            validate_assert(state, fits, "tex-src-components", message, kind, src, coord, at=src)


def _check_derefs(state: State, srcs: dict[str, TexSrc]) -> Deref | None:
    """Returns the texture's deref, if there is a sound one."""
    texture = None
    for kind in _DEREFS:
        deref = _deref(state, srcs[kind]) if kind in srcs else None
        if deref is None:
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
    if "lod" in srcs and not (op == "tex" and state.version < NAMED_INDICES):  # Mesa once gave tex a lod of 0.
        message = "{} works out its own level of detail, so it takes no (lod) source"
        validate_assert(state, op not in _NO_LOD, rule, message, op, at=srcs["lod"])
    if "implicit lod" in instr.flags:
        validate_assert(state, op == "tg4", "tex-gather-only", "`implicit lod` is for tg4, not {}", op)
    if instr.indices.get("gather_component"):
        validate_assert(state, op == "tg4", "tex-gather-only", "a (gather_component) is for tg4, not {}", op)
    message = "(offsets) are for tg4, not {}"
    if instr.gather_offsets and validate_assert(state, op == "tg4", "tex-gather-only", message, op):
        message = "has both an (offset) source and explicit (offsets)"
        validate_assert(state, "offset" not in srcs, "tex-gather-offsets", message, at=srcs.get("offset"))


def _check_result_bits(state: State, instr: Tex) -> None:
    stated, dest = instr.result_type, instr.dest
    if stated is None or (not stated.bit_size and state.version < NAMED_INDICES):
        return
    if dest.bit_size not in (stated.bit_size or 32, 0):
        message = "the result type is {0}, but {1} has {1:bits}"
        validate_assert(state, False, "tex-dest-bit-size", message, stated, dest, at=dest)


def _check_result_width(state: State, instr: Tex) -> None:
    name, widths, dest = instr.op, TEX_OPS[instr.op].widths, instr.dest
    dim = printed_dim(instr)
    if dim and name == "txs":
        least = _SIZE_WIDTHS.get(dim, 2)
        name, widths = f"txs of a {dim} texture", (least, least + 1)
    elif dim and name == "descriptor_amd":
        name, widths = f"descriptor_amd of a {dim} texture", (4 if dim == "Buf" else 8,)
    if "sparse" in instr.flags:  # One more component says whether the texel is resident.
        name, widths = f"sparse {name}", tuple(width + 1 for width in widths)
    message = "{0} has {0:width}, but {1} yields {2:or}"
    fits = dest.num_components in (*widths, 0)
    validate_assert(state, fits, "tex-dest-components", message, dest, name, widths, at=dest)


def _check_result_type(state: State, instr: Tex, texture: Deref | None) -> None:
    stated, bases, rule = instr.result_type, TEX_OPS[instr.op].bases, "tex-dest-type"
    if texture is None or stated is None:
        return
    if instr.op == "image_min_lod_agx" and stated.bit_size != 16:
        validate_assert(state, False, rule, "{} yields float16 or uint16, not {}", instr.op, stated)
    elif bases:
        validate_assert(state, stated.base in bases, rule, "{} yields {:or}, not {}", instr.op, bases, stated.base)
    elif bases is None and texture.type.base:
        message = "the result type is {}, but {:at} points to `{}`, which holds {}"
        fits = (stated.base in INTEGER_BASES) == (texture.type.base in INTEGER_BASES)
        validate_assert(state, fits, rule, message, stated, texture.dest, texture.type, texture.type.base)
