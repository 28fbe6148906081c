"""The C++ that sets the compiler options and the shader's header."""

from __future__ import annotations

from irval.mesa.bridge import Mesa
from irval.mesa.gtest.cpp import Code
from irval.mesa.header import TEXT_KEYS, header_fields
from irval.mesa.spellings import Fields, Value
from irval.mesa.unprinted.reading import Reading
from irval.validate.versions import SUBGROUP_RANGE

# Only a build tells where most fields are. These are in one place in every version.
_STABLE_NUMBERS = {
    **{key: f"info.{key}" for key in ("num_textures", "num_ubos", "num_abos", "num_ssbos", "num_images")},
    **{key: f"info.{key}" for key in ("shared_size", "task_payload_size")},
    "ptr_size": "info.cs.ptr_size",
    "scratch": "scratch_size",
    "constants": "constant_data_size",
}
_SET_OTHERWISE = frozenset({"workgroup_size", "float_controls_execution_mode", "io_lowered", *_STABLE_NUMBERS})
_UNREAD_BY_PASSES = ("source_", "stage", *TEXT_KEYS)
_AS_THE_FIXTURE_HAS = {
    **{f"info.workgroup_size[{axis}]": 1 for axis in range(3)},
    **dict.fromkeys(("info.prev_stage", "info.next_stage"), "MESA_SHADER_NONE"),
    "info.min_subgroup_size": 1,
    "info.max_subgroup_size": 128,
}


def write_header(code: Code, reading: Reading, mesa: Mesa | None) -> None:
    fields = _stable_fields(code, reading) if mesa is None else header_fields(reading, mesa.shim.declared)
    fields = {
        path: value
        for path, value in fields.items()
        if value != _AS_THE_FIXTURE_HAS.get(path, 0) and not path.startswith("info.source_")
    }
    if mesa is not None:
        _assign(code, "options.", {**mesa.option_fields}, "nir_shader_compiler_options", mesa)
        _assign(code, "b->shader->", fields, "nir_shader", mesa)
    else:
        code.assign("b->shader->", fields)
    if size := reading.shader.info.number("constants"):
        code.add(f"b->shader->constant_data = rzalloc_size(b->shader, {size});")
        if any(data := reading.constant_data()):
            code.add(f"static const uint8_t constants[] = {{{', '.join(map(hex, data))}}};")
            code.add("memcpy(b->shader->constant_data, constants, sizeof(constants));")
    code.paragraph()


def _assign(code: Code, prefix: str, fields: Fields, struct: str, mesa: Mesa) -> None:
    def typed(path: str, value: Value) -> Value:
        kind = mesa.shim.declared.field(struct, path).type.kind
        if kind == "enum" and isinstance(value, int):
            return f"(decltype({prefix}{path})){value:#x}"
        return "true" if kind == "bool" and value == 1 else value

    code.assign(prefix, {path: typed(path, value) for path, value in fields.items()})


def _stable_fields(code: Code, reading: Reading) -> Fields:
    info = reading.shader.info
    fields: Fields = {path: info.number(key) or 0 for key, path in _STABLE_NUMBERS.items()}
    if size := info.workgroup_size:
        fields |= {f"info.workgroup_size[{axis}]": length for axis, length in enumerate(size.sizes)}
        fields["info.workgroup_size_variable"] = int(size.variable)
    fields["info.float_controls_execution_mode"] = reading.float_controls
    fields["info.io_lowered"] = int(info.get("io_lowered") == "true")
    if lanes := info.required_subgroup_size:
        if reading.version >= SUBGROUP_RANGE:
            fields |= {f"info.{which}_subgroup_size": lanes for which in ("api", "min", "max")}
        else:
            fields["info.subgroup_size"] = f"SUBGROUP_SIZE_REQUIRE_{lanes}"
    left_out = [
        key
        for key, value in info.items()
        if key not in _SET_OTHERWISE and not key.startswith(_UNREAD_BY_PASSES) and str(value) not in ("0", "false")
        if not (lanes and key.endswith("subgroup_size"))
    ]
    if left_out:
        code.comment(f"The dump's header also has {', '.join(left_out)}. `irval export --mesa BUILD` sets those too.")
    return fields
