"""A shader's header as fields of `nir_shader`. Most keys are the names of their fields."""

from __future__ import annotations

import re
from collections.abc import Iterable

from irval.ir.info import BitMask, InfoValue, WorkgroupSize
from irval.ir.nodes import Shader
from irval.mesa.declarations import Declarations, Field
from irval.mesa.errors import Refused
from irval.mesa.spellings import Fields, Value
from irval.mesa.unprinted.reading import Reading

TEXT_KEYS = ("name", "label")

_FLOAT_CONTROLS = "float_controls_execution_mode"
_SUBGROUP_KEYS = ("subgroup_size", "api_subgroup_size", "min_subgroup_size", "max_subgroup_size")
_HASH_KEYS = ("source_sha1", "source_blake3")
_PATHS = {
    "inputs": "num_inputs",
    "outputs": "num_outputs",
    "uniforms": "num_uniforms",
    "scratch": "scratch_size",
    "constants": "constant_data_size",
    "ray queries": "info.ray_queries",
    "primitive_mode": "info.tess._primitive_mode",
}
_STAGE_PARTS = {
    "vertex": "vs",
    "tess_ctrl": "tess",
    "tess_eval": "tess",
    "geometry": "gs",
    "fragment": "fs",
    "compute": "cs",
    "kernel": "cs",
    "mesh": "mesh",
}
# These sum up the code or its place in a pipeline, and no instruction's meaning depends on them. Versions differ in
# which they have, so a build may lack one. It is then copied to the result as it stands.
_SUMMARY = re.compile(
    r"source_\w+|(prev_)?stage|printfs|\w+_indirectly\w*|\w+_varyings|tcs_\w+_(read|written)|(uses|needs|known)_\w+"
    r"|divergence_analysis_run|system_values_read|api_subgroup_size_draw_uniform|color\d_\w+|flrp_lowered"
)
_RANGES = re.compile(r"\d\d?(-\d\d?)?(,\d\d?(-\d\d?)?)*")
_PRIMITIVE_PREFIXES = ("MESA_PRIM_", "SHADER_PRIM_")
_MESAS_MARKS_ARE_AMBIGUOUS = (25, 3)


def header_fields(reading: Reading, declared: Declarations) -> Fields:
    """All but `TEXT_KEYS`. Raises `Refused` for a field that this Mesa cannot hold."""
    shader = reading.shader
    neighbours = [f"info.{side}_stage" for side in ("prev", "next")]
    fields: Fields = {path: "MESA_SHADER_NONE" for path in neighbours if declared.find("nir_shader", path)}
    fields[f"info.{_FLOAT_CONTROLS}"] = reading.float_controls
    for key, value in _with_own_subgroup_keys(shader, declared).items():
        if isinstance(value, WorkgroupSize):
            fields |= {f"info.workgroup_size[{axis}]": size for axis, size in enumerate(value.sizes)}
            fields["info.workgroup_size_variable"] = int(value.variable)
        elif key not in (*TEXT_KEYS, _FLOAT_CONTROLS):
            try:
                fields |= _fields(key, str(value), shader.stage or "", declared)
            except (LookupError, ValueError):
                if not _SUMMARY.fullmatch(key) and str(value) not in ("0", "false"):
                    line = shader.source.header_lines.get(key, 0) if shader.source else 0
                    raise Refused(f"this Mesa has no place for the header's `{key}: {value}`", line) from None
    return fields


def completed(text: str, reading: Reading, declared: Declarations, printed_keys: Iterable[str]) -> str:
    """Mesa's print of a shader, with the fields of the input's header that this Mesa never prints."""
    printed = {_plain(key) for key in printed_keys} - {"printfs"}  # It counts formats that the text does not have.
    translated = {*_HASH_KEYS, "stage", *(_SUBGROUP_KEYS if printed & set(_SUBGROUP_KEYS) else ())}
    lost = {key: value for key, value in reading.shader.info.items() if _plain(key) not in printed | translated}
    release = reading.version[0], reading.version[1]
    if _FLOAT_CONTROLS in lost:
        lost[_FLOAT_CONTROLS] = BitMask(declared.value(reading.float_controls), 8, release)
    elif release >= _MESAS_MARKS_ARE_AMBIGUOUS:
        text = re.sub(f"(?m)^{_FLOAT_CONTROLS}: .*", r"\g<0> (Mesa {}.{})".format(*release), text, count=1)
    first, _, rest = text.partition("\n")
    return "\n".join([first, *(f"{key}: {value}" for key, value in lost.items()), rest])


def _plain(key: str) -> str:
    """A key without what versions spell differently."""
    return key.replace("-", "_").replace(" ", "_").removeprefix("num_")


def _with_own_subgroup_keys(shader: Shader, declared: Declarations) -> dict[str, InfoValue]:
    """Mesa 25.3 replaced `subgroup_size` by three fields. Only a required size means the same on both sides."""
    own = [key for key in _SUBGROUP_KEYS if declared.find("nir_shader", f"info.{key}")]
    info = {key: value for key, value in shader.info.items() if key in own or key not in _SUBGROUP_KEYS}
    size = shader.info.required_subgroup_size
    return info | dict.fromkeys(own, size) if size and len(info) < len(shader.info) else info


def _fields(key: str, text: str, stage: str, declared: Declarations) -> Fields:
    if (stage, key) == ("mesh", "output_primitive"):
        key = "primitive_type"
    paths = [_PATHS[key]] if key in _PATHS else [f"info.{key}", f"info.{_STAGE_PARTS.get(stage)}.{key}"]
    path = next((path for path in paths if declared.find("nir_shader", path)), paths[0])
    field = declared.field("nir_shader", path)
    if field.type.kind == "array":
        return _elements(path, text, field, declared.type(field.type.target).bits)
    if field.type.kind not in ("bool", "integer", "enum"):
        raise ValueError(key)
    return {path: _scalar(text, field, declared)}


def _scalar(text: str, field: Field, declared: Declarations) -> Value:
    if field.bits == 64 and _RANGES.fullmatch(text):
        ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
        return sum((2 << ends[-1]) - (1 << ends[0]) for ends in ranges)
    if text == "UNKNOWN":  # Mesa prints no name for some primitives.
        text = "UNKNOWN" if "MESA_PRIM_UNKNOWN" in declared.constants else "MAX"
    name = next((prefix + text for prefix in _PRIMITIVE_PREFIXES if prefix + text in declared.constants), text)
    return name if name in declared.constants else declared.value(text)


def _elements(path: str, text: str, field: Field, element_bits: int) -> Fields:
    """An array is printed as `{1, 2}`, perhaps in words wider than its elements, or as one long hexadecimal number."""
    if text.startswith("{"):
        words = [int(word, 0) for word in text.strip("{}").split(",")]
        whole = sum(word << position * field.bits // len(words) for position, word in enumerate(words))
    else:
        whole = int(text.replace("'", ""), 16)
    if whole >> field.bits:
        raise ValueError(text)
    values = (whole >> start & (1 << element_bits) - 1 for start in range(0, field.bits, element_bits))
    return {f"{path}[{position}]": value for position, value in enumerate(values) if value}
