"""The C spellings of the printer's words: what to store in a field so that `nir_print.c` prints the text again.

A value is a number, or names of C constants joined by ` | `. A word is spelled by its pattern, so one that a build
lacks is found where the name is looked up: by the shim, or by the compiler of an exported test.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

from irval.ir import Function, Intrinsic, Shader, Variable
from irval.ir.index_values import Flags, IndexValue, IoSemantics, XfbRanges, typed_index
from irval.ir.indices import channel_letters, xfb_index
from irval.ir.types import PRECISIONS
from irval.mesa.errors import Refused

Version: TypeAlias = tuple[int, ...]
Value: TypeAlias = int | str
Fields: TypeAlias = dict[str, Value]
"""The members of a C struct by their paths, such as `data.location` or `out[0].buffer`. The others are zero."""

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_TWIN_MARK = re.compile(r"#\d+$")
_MASKED_SWIZZLE = re.compile(r"\(\(id & (\d+)\) \| (\d+)\) \^ (\d+)")
_WORKGROUP_SIZE = re.compile(r"(\d+)x(\d+)x(\d+)")
_NO_FLAG = frozenset({"none", "NONE", "0", ""})

_MODES = {
    "system": "system_value",
    "pixel_local": "mem_pixel_local_inout",
    **{name: f"mem_{name}" for name in ("ubo", "ssbo", "shared", "global", "generic", "push_const", "constant")},
    **{name: f"mem_{name}" for name in ("task_payload", "node_payload", "node_payload_in")},
    **{name: f"mem_{name}" for name in ("pixel_local_in", "pixel_local_out")},
}
_ACCESS = {
    "readonly": "non_writeable",
    "writeonly": "non_readable",
    "reorderable": "can_reorder",
    "speculatable": "can_speculate",
}
_SEMANTICS = {"ACQ": "ACQUIRE", "REL": "RELEASE", "AVAILABLE": "MAKE_AVAILABLE", "VISIBLE": "MAKE_VISIBLE"}
_DIMS = {
    "2DRect": "Rect",
    "Buffer": "Buf",
    "2D-MSAA": "MS",
    "ExternalOES": "External",
    "SubpassInput": "Subpass",
    "Subpass-MSAA": "Subpass_MS",
}
_IO_FLAGS = {
    "explicit_strict": "interp_explicit_strict",
    "dualsrc": "dual_source_blend_index",
    "fbfetch": "fb_fetch_output",
    "coherent": "fb_fetch_output_coherent",
    "perview": "per_view",
    "mediump": "medium_precision",
}
_FUNCTION_FLAGS = {
    "entrypoint": "is_entrypoint",
    "exported": "is_exported",
    "inline": "should_inline",
    "noinline": "dont_inline",
}
_CONTROLS = {
    "": "none",
    "don't flatten": "dont_flatten",
    "don't unroll": "dont_unroll",
    "divergent always taken": "divergent_always_taken",
}
_DESCRIPTORS = {"UBO": "uniform_buffer", "SSBO": "storage_buffer", "accel-struct": "acceleration_structure"}
_RESOURCES = {
    **_DESCRIPTORS,
    "texture": "sampled_image",
    "texture+sampler": "combined_sampled_image",
    "RO-image": "read_only_image",
    "RW-image": "read_write_image",
    "RO-SSBO": "read_only_storage_buffer",
    "RW-SSBO": "read_write_storage_buffer",
}
# `VkDescriptorType`, whose header NIR's users need not include.
_VULKAN_DESCRIPTORS = {
    "sampler": 0,
    "texture+sampler": 1,
    "texture": 2,
    "image": 3,
    "texture-buffer": 4,
    "image-buffer": 5,
    "UBO": 6,
    "SSBO": 7,
    "input-att": 10,
    "inline-UBO": 1000138000,
    "accel-struct": 1000150000,
}
_SCOPES_LEFT_NIR = (23, 2)
_NIR_HAS_DESCRIPTOR_TYPES = (26, 1)
_XFB_IS_ONE_INDEX = (26, 1)


def identifier(text: str, line: int = 0) -> str:
    """The text, which came from the user and is to be C."""
    if not _IDENTIFIER.fullmatch(text):
        raise Refused(f"`{text}` is no name that Mesa could have", line)
    return text


def _constant(prefix: str, renamed: dict[str, str], word: str) -> str:
    name = prefix + renamed.get(word, word).replace("-", "_")
    return identifier(name.upper() if prefix.isupper() else name)


def any_of(names: Iterable[str]) -> Value:
    return " | ".join(names) or 0


def _flags(prefix: str, renamed: dict[str, str], words: Iterable[str]) -> Value:
    return any_of(_constant(prefix, renamed, word) for word in words if word not in _NO_FLAG)


modes = partial(_flags, "nir_var_", _MODES)
access = partial(_flags, "ACCESS_", _ACCESS)
stage = partial(_constant, "MESA_SHADER_", {})
sampler_dim = partial(_constant, "GLSL_SAMPLER_DIM_", _DIMS)
image_format = partial(_constant, "PIPE_FORMAT_", {})
alu_type = partial(_constant, "nir_type_", {})
tex_source = partial(_constant, "nir_tex_src_", {"ref_sampler_handle": "sampler_2_handle"})
fp_math = partial(_flags, "nir_fp_", {"sz": "preserve_signed_zero", "inf": "preserve_inf", "nan": "preserve_nan"})
selection_control = partial(_constant, "nir_selection_control_", _CONTROLS)
loop_control = partial(_constant, "nir_loop_control_", _CONTROLS)


def location(text: str) -> Value:
    if text in ("~0", "UNKNOWN"):
        return -1
    return int(text) if text.isdecimal() else identifier(text)


def own_name(printed: str) -> str | None:
    """The name of a variable or a type, without the `#2` that tells it from others. None if it has no name."""
    return None if _TWIN_MARK.fullmatch(printed) else _TWIN_MARK.sub("", printed)


def variable_fields(variable: Variable) -> Fields:
    """What a declaration says of `nir_variable`, but for the name, type and initializer."""
    slot, _, channels = (variable.location or "0").partition(".")
    fields: Fields = {
        "mode": modes(variable.mode.split("|")),
        **{identifier(word, variable.line): 1 for word in variable.qualifiers},
        "interpolation": 0 if variable.interpolation == "INTERP_MODE_NONE" else identifier(variable.interpolation),
        "access": access(variable.access),
        "image.format": 0 if variable.image_format == "none" else image_format(variable.image_format),
        "precision": _precision(variable.precision),
        "location": location(slot),
        "location_frac": max(channel_letters(len(channels)).find(channels[:1]), 0),
        "driver_location": variable.driver_location or 0,
        "binding": variable.binding or 0,
        "compact": int(variable.compact),
    }
    return {f"data.{name}": value for name, value in fields.items() if value}


def _precision(word: str) -> Value:
    return f"GLSL_PRECISION_{word.removesuffix('p').upper()}" if word in PRECISIONS else 0


def function_fields(function: Function, shader: Shader) -> Fields:
    """The fields of a `nir_function`, but for its name and its parameters."""
    # Mesa 25 marks the entry point, so a dump of it that has no mark has none.
    is_marked = "source_blake3" in shader.info and "stage" not in shader.info
    fields: Fields = {"is_entrypoint": int(function is shader.entrypoint and not is_marked)}
    for flag in function.flags:
        if size := _WORKGROUP_SIZE.fullmatch(flag):
            fields |= {f"workgroup_size[{axis}]": int(length) for axis, length in enumerate(size.groups())}
        else:
            fields[identifier(_FUNCTION_FLAGS.get(flag, flag), function.line)] = 1
    if any(other.preamble is function for other in shader.functions):
        fields["is_preamble"] = 1
    return fields


def index_values(instr: Intrinsic, version: Version) -> dict[str, Value | Fields]:
    """The indices of an intrinsic, by their names in `nir_intrinsics.py`. One that is a struct gives its fields."""
    values: dict[str, Value | Fields] = {}
    for name, printed in instr.indices.items():
        value = typed_index(name, printed)
        if isinstance(value, XfbRanges):
            values |= _xfb(instr, version)
        elif isinstance(value, IoSemantics):
            values[name] = _io_semantics(value)
        elif (spelled := _index_value(instr.op, name, value, version)) is not None:
            values[identifier(name, instr.line)] = spelled
        else:
            raise Refused(f"irval cannot spell the index `{name}={value}` of @{instr.op} in C", instr.line)
    return values


_SETS: dict[str, Callable[[Iterable[str]], Value]] = {
    **dict.fromkeys(("access", "src_access", "dst_access"), access),
    "memory_modes": modes,
    "memory_semantics": partial(_flags, "NIR_MEMORY_", _SEMANTICS),
    "resource_access_intel": partial(_flags, "nir_resource_intel_", {}),
    "cmat_signed_mask": partial(_flags, "NIR_CMAT_", {word: f"{word}_signed" for word in ("A", "B", "C", "Result")}),
}
_ENUMERATIONS: dict[str, Callable[[str], Value]] = {
    **dict.fromkeys(("src_type", "dest_type"), alu_type),
    **dict.fromkeys(("reduction_op", "alu_op"), partial(_constant, "nir_op_", {})),
    "atomic_op": partial(_constant, "nir_atomic_op_", {"ordered_add": "ordered_add_gfx12_amd"}),
    "image_dim": sampler_dim,
    "format": image_format,
    "interp_mode": identifier,
    "rounding_mode": partial(_constant, "nir_rounding_mode_", {}),
    "ray_query_value": partial(_constant, "nir_ray_query_value_", {}),
    "preamble_class": partial(_constant, "nir_preamble_class_", {}),
    "matrix_layout": partial(_constant, "GLSL_MATRIX_LAYOUT_", {"col_major": "column_major"}),
    "resource_type": partial(_constant, "nir_resource_type_", _RESOURCES),
    "fp_math_ctrl": lambda text: fp_math(re.split(r"preserve:|[, ]+", text)),
}


def _index_value(op: str, name: str, value: IndexValue, version: Version) -> Value | None:
    text = str(value)
    if name == "swizzle_mask" and op == "quad_swizzle_amd" and text.isdecimal():
        return sum(int(lane) << 2 * position for position, lane in enumerate(text.zfill(4)))
    if name == "swizzle_mask" and (masks := _MASKED_SWIZZLE.fullmatch(text)):
        return sum(int(mask) << 5 * position for position, mask in enumerate(masks.groups()))
    if isinstance(value, int):
        return int(value)
    if isinstance(value, Flags):
        return _SETS[name](value.words)
    if name in ("execution_scope", "memory_scope"):
        return _constant("SCOPE_" if version >= _SCOPES_LEFT_NIR else "NIR_SCOPE_", {}, text)
    if name == "desc_type" and version >= _NIR_HAS_DESCRIPTOR_TYPES:
        return _constant("nir_descriptor_type_", _DESCRIPTORS, text)
    if name == "desc_type":
        return _VULKAN_DESCRIPTORS.get(text)
    return _ENUMERATIONS[name](text) if name in _ENUMERATIONS else None


def _io_semantics(io: IoSemantics) -> Fields:
    fields: Fields = {"location": location(io.location), "num_slots": 1 if io.slots is None else io.slots}
    for flag in io.flags:
        if flag.startswith("gs_streams("):
            streams = re.findall(r"=([0-3])", flag)
            fields["gs_streams"] = sum(int(stream) << 2 * channel for channel, stream in enumerate(streams))
        else:
            fields[identifier(_IO_FLAGS.get(flag, flag))] = 1
    return fields


def _xfb(instr: Intrinsic, version: Version) -> dict[str, Fields]:
    """Older Mesa keeps the last two components in a second index."""
    per_index = 4 if version >= _XFB_IS_ONE_INDEX else 2
    indices: dict[str, Fields] = {}
    for captured in xfb_index(instr):
        second, slot = divmod(captured.first, per_index)
        indices.setdefault("io_xfb2" if second else "io_xfb", {}).update(
            {
                f"out[{slot}].num_components": len(captured.components),
                f"out[{slot}].buffer": captured.buffer or 0,
                f"out[{slot}].offset": (captured.offset or 0) // 4,
            }
        )
    return indices
