"""Inputs and outputs, which lie in slots of four words that are named by their location."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from irval.interp.operands import result_of
from irval.ir import Def, Intrinsic, Shader, Variable
from irval.ir.indices import int_index, io_index, type_index
from irval.launch.events import MemorySpace

INPUT_LOADS = ("load_input", "load_interpolated_input", "load_per_primitive_input", "load_per_vertex_input")
OUTPUT_LOADS = ("load_output", "load_per_vertex_output", "load_per_primitive_output")
OUTPUT_STORES = ("store_output", "store_per_vertex_output", "store_per_primitive_output")
SLOT_WORDS = 4
FRAMEBUFFER = "framebuffer."
"""Before the name of a fragment's output, it names the input that a framebuffer fetch reads."""
HIGH_DVEC2 = "high_dvec2"
"""A `dvec3` or `dvec4` vertex attribute has one location, and this flag names its second half."""

_PART_FLAGS = ("dualsrc", "high_16bits", HIGH_DVEC2)
_MAX_SLOTS = 64
"""Mesa keeps the number of slots of an input in six bits."""
_MAX_DIGITS = 10
_MAX_PATCH_VERTICES = 32
_MAX_PRIMITIVE_VERTICES = 6
_MAX_OUTPUT_VERTICES = 1024
_MAX_PAYLOAD_BYTES = 1 << 15
_ARRAYED = {"shader_in": ("tess_ctrl", "tess_eval", "geometry"), "shader_out": ("tess_ctrl", "mesh")}
_OF_A_WHOLE_GROUP = ("PATCH", "TESS_LEVEL", "BOUNDING_BOX", "PRIMITIVE_COUNT")
"""Parts of the names of the locations that belong to no one vertex of a patch or a mesh."""
_OUTPUT_COUNTS = {
    "tess_ctrl": ("tcs_vertices_out",),
    "geometry": ("vertices_out",),
    "mesh": ("max_vertices_out", "max_primitives_out"),
}


def slot_offsets(access: Intrinsic, offset: int | None) -> range:
    """The slots that an access may reach, counted from its location. `offset` is None unless it is a constant."""
    if offset is None:
        declared = io_index(access).slots
        return range(1 if declared is None else min(declared, _MAX_SLOTS))
    words = int_index(access, "component") + word_count(result_of(access))
    return range(offset, offset + math.ceil(words / SLOT_WORDS))


def word_count(value: Def) -> int:
    """How many words of a slot a value takes. A narrow component takes a whole one."""
    return value.num_components * (2 if value.bit_size == 64 else 1)


def slot_name(instr: Intrinsic, offset: int) -> str:
    """The slot that lowered I/O reaches, `offset` past its location."""
    semantics = io_index(instr)
    location = location_after(semantics.location or str(int_index(instr, "base")), offset)
    return location + "".join(f".{flag}" for flag in _PART_FLAGS if flag in semantics.flags)


def location_after(location: str, offset: int) -> str:
    """One past `VARYING_SLOT_VAR0` is `VARYING_SLOT_VAR1`."""
    if not offset:
        return location
    stem = location.rstrip("0123456789")
    number = location.removeprefix(stem)[:_MAX_DIGITS]
    return f"{stem}{int(number) + offset}" if number else f"{location}+{offset}"


def slot_dtype(instr: Intrinsic, index: str) -> np.dtype[Any]:
    """The type of the words in a slot, by the index `src_type` or `dest_type` of an access to it."""
    declared = type_index(instr, index)
    base = declared.base if declared else "float"
    return np.dtype({"float": "float32", "int": "int32"}.get(base, "uint32"))


def is_arrayed(variable: Variable, stage: str | None) -> bool:
    """Whether the first index of an input or output picks a vertex or a primitive, and not a slot."""
    if variable.type.kind != "array" or "patch" in variable.qualifiers:
        return False
    return stage in _ARRAYED.get(variable.mode, ()) or "per_vertex" in variable.qualifiers


def header_count(shader: Shader, key: str) -> int:
    """A count in the header, such as `vertices_out`. It is 0 if absent."""
    text = str(shader.info.get(key, ""))
    return min(int(text), _MAX_OUTPUT_VERTICES) if text.isdecimal() and len(text) < _MAX_DIGITS else 0


def input_vertices(shader: Shader) -> int:
    """How many vertices an arrayed input may have."""
    if shader.stage in ("tess_ctrl", "tess_eval"):
        return _MAX_PATCH_VERTICES
    return header_count(shader, "vertices_in") or _MAX_PRIMITIVE_VERTICES


def output_vertices(shader: Shader) -> int:
    """How many vertices, or primitives, a patch, a mesh or a geometry invocation may put out. At least one."""
    stated = [header_count(shader, key) for key in _OUTPUT_COUNTS.get(shader.stage or "", ())]
    outputs = [each for each in shader.variables if each.mode == "shader_out" and is_arrayed(each, shader.stage)]
    return max([1, *(stated if any(stated) else [min(each.type.length, _MAX_OUTPUT_VERTICES) for each in outputs])])


def output_space(shader: Shader) -> MemorySpace:
    """The invocations of one patch or mesh write its outputs together."""
    return "shared" if shader.stage in _ARRAYED["shader_out"] else "private"


def slot_vertices(shader: Shader, slot: str) -> int:
    """For how many vertices, or primitives, a lowered output holds a value at once. 0 if it is not arrayed."""
    is_whole = shader.stage not in _ARRAYED["shader_out"] or any(part in slot for part in _OF_A_WHOLE_GROUP)
    return 0 if is_whole else output_vertices(shader)


def payload_size(shader: Shader) -> int:
    """The bytes that a task shader hands to its mesh shaders."""
    return min(shader.info.number("task_payload_size") or _MAX_PAYLOAD_BYTES, _MAX_PAYLOAD_BYTES)
