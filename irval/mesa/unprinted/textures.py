"""The fields of a `nir_tex_instr`. Mesa prints no dimensions before 26, and never the array and shadow flags."""

from __future__ import annotations

from irval.ir import Deref, Shader, Tex, Type
from irval.mesa import spellings
from irval.mesa.errors import Refused
from irval.mesa.facts import Facts
from irval.mesa.unprinted.gaps import Chooser, Gap
from irval.mesa.unprinted.types import dim_of
from irval.validate.texture_shapes import COORDINATES, printed_dim

# The commonest come first.
_SHAPE_NAMES = "2D 2DArray 3D Cube 1D 1DArray CubeArray 2DRect Buffer 2DMS 2DMSArray ExternalOES SubpassInput"
_SHAPES = [Type.named(f"sampler{name}") for name in [*_SHAPE_NAMES.split(), "SubpassInputMS"]]
_SHAPES += [Type.named(f"samplerSubpassInput{name}") for name in ("Array", "MSArray")]
_MULTISAMPLE_OPS = ("txf_ms", "txf_ms_fb", "txf_ms_mcs_intel", "samples_identical", "texture_samples")
_FILTERING_OPS = ("tex", "txb", "txl", "txd", "tg4", "lod", "tex_prefetch")
_FLAGS = {"implicit lod": "is_gather_implicit_lod", "sparse": "is_sparse"}
_INDICES = {"texture": "texture_index", "sampler": "sampler_index", "gather_component": "component"}


def tex_fields(tex: Tex, shader: Shader, facts: Facts, chooser: Chooser) -> spellings.Fields:
    """All but the sources and the result."""
    widths = {src.kind: src.value.num_components for src in tex.srcs}
    texture = next((src.value.instr for src in tex.srcs if src.kind == "texture_deref"), None)
    declared = texture.type if isinstance(texture, Deref) and texture.type.dim else None
    shape = declared or _shape(tex, widths, shader, facts, chooser)
    is_scalar = tex.op in _FILTERING_OPS and tex.dest.num_components == 1 + ("sparse" in tex.flags)
    is_shadow = "comparator" in widths or shape.shadow or (is_scalar and "backend1" in widths)
    dim = printed_dim(tex)
    fields: spellings.Fields = {
        "op": spellings.identifier(f"nir_texop_{tex.op}", tex.line),
        "dest_type": spellings.alu_type(str(tex.result_type or f"float{tex.dest.bit_size}")),
        "sampler_dim": spellings.sampler_dim(dim) if dim else dim_of(shape),
        "coord_components": widths.get("coord", 0),
        "is_array": int(shape.arrayed),
        "is_shadow": int(is_shadow),
        "is_new_style_shadow": int(is_shadow and is_scalar),
        "array_is_lowered_cube": int(shape.arrayed and widths.get("ddx") == widths.get("coord", 0) == 3),
        **{_INDICES[name]: value for name, value in tex.indices.items()},
        **dict(_flag(flag, tex) for flag in tex.flags if flag != dim),
    }
    for texel, offsets in enumerate(tex.gather_offsets):
        fields |= {f"tg4_offsets[{texel}][{axis}]": offset for axis, offset in enumerate(offsets)}
    return {name: value for name, value in fields.items() if value}


def _flag(flag: str, tex: Tex) -> tuple[str, int]:
    name, _, value = flag.partition("=")
    try:
        number = int(value or "1", 0)
    except ValueError:
        raise Refused(f"irval cannot spell `{flag}` of a texture instruction in C", tex.line) from None
    return spellings.identifier(_FLAGS.get(name, name.replace(" ", "_").replace("-", "_")), tex.line), number


def _shape(tex: Tex, widths: dict[str, int], shader: Shader, facts: Facts, chooser: Chooser) -> Type:
    """The stated shape, or else one that fits the instruction."""
    is_numbered = "texture" in tex.indices and "texture_handle" not in widths
    name = str(tex.indices["texture"]) if is_numbered else repr(tex.dest)
    for key in (repr(tex.dest), name, "*"):
        if key in facts.textures:
            return facts.textures[key]
    fitting = [shape for shape in _SHAPES if _fits(shape, tex, widths)] or _SHAPES[:1]
    # Under OpenGL, each texture is one of the declared samplers, unless it is bindless or a driver added it.
    if is_numbered and shader.info.name.startswith("GLSL"):
        declared = [variable.type.without_array for variable in shader.variables]
        keys = {_key(type) for type in declared if type.kind in ("sampler", "texture")}
        fitting = [shape for shape in fitting if _key(shape) in keys] or fitting
    example = fitting[0].name.removeprefix("sampler")
    return chooser.choose(Gap(f"the shape of texture {name}", f"texture {name} = {example}", tex.line), fitting)


def _key(shape: Type) -> tuple[str, bool, bool]:
    return shape.dim, shape.multisample, shape.arrayed


def _fits(shape: Type, tex: Tex, widths: dict[str, int]) -> bool:
    if (dim := printed_dim(tex)) and spellings.sampler_dim(dim) != dim_of(shape):
        return False
    if tex.op in _MULTISAMPLE_OPS and not shape.multisample:
        return False
    if tex.op in (*_FILTERING_OPS, "txf", "query_levels") and shape.multisample:
        return False
    if tex.op in _FILTERING_OPS and shape.dim in ("Buffer", "SubpassInput"):
        return False
    if shape.dim == "Cube" and (tex.op == "txf" or "offset" in widths):
        return False
    axes = COORDINATES.get(shape.dim, 2)
    if tex.op == "txs":
        return tex.dest.num_components == (2 if shape.dim == "Cube" else axes) + shape.arrayed
    wanted = {"coord": axes + (shape.arrayed and tex.op != "lod"), "offset": axes}
    if "backend1" not in widths and "coord" in widths:
        wanted["ddx"] = axes
    return all(widths.get(kind, width) == width for kind, width in wanted.items())
