"""The builder calls for constants, arithmetic and intrinsics. Each is given the C++ of its sources."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable

from irval.ir import Alu, Const, Deref, Intrinsic, ops
from irval.ir.index_defaults import telling_indices
from irval.ir.indices import channels_text, io_index
from irval.ir.literals import as_signed
from irval.ir.ops.records import IntrinsicSignature
from irval.mesa import spellings
from irval.mesa.declarations import Undeclared
from irval.mesa.errors import Refused
from irval.mesa.gtest.cpp import as_enum, braces, call, number, string
from irval.mesa.gtest.target import builder_signature
from irval.mesa.intrinsics import as_built
from irval.mesa.spellings import Fields, Value, Version

_LARGEST_PLAIN_INT = 1 << 16
_FLOAT_CALLS = ("nir_imm_float", "nir_imm_vec2", "nir_imm_vec3", "nir_imm_vec4")
_INT_CALLS = ("nir_imm_int", "nir_imm_ivec2", "nir_imm_ivec3", "nir_imm_ivec4")
_INDEX_TYPES = {
    **dict.fromkeys(("access", "src_access", "dst_access"), "gl_access_qualifier"),
    **dict.fromkeys(("src_type", "dest_type"), "nir_alu_type"),
    **dict.fromkeys(("src_base_type", "src_base_type2", "dest_base_type"), "glsl_base_type"),
    **dict.fromkeys(("memory_scope", "execution_scope"), "mesa_scope"),
    "memory_modes": "nir_variable_mode",
    "memory_semantics": "nir_memory_semantics",
    "resource_access_intel": "nir_resource_data_intel",
    "cmat_signed_mask": "nir_cmat_signed",
    "image_dim": "glsl_sampler_dim",
    "format": "pipe_format",
    "rounding_mode": "nir_rounding_mode",
    "ray_query_value": "nir_ray_query_value",
}
# nir_builder.h gives `nir_NAME` to a function of its own for these.
_WRAPPED = frozenset(
    {"load_deref", "store_deref", "copy_deref", "memcpy_deref", "deref_mode_is", "load_param"}
    | {"load_global", "load_global_constant", "store_global", "decl_reg", "load_reg", "store_reg"}
    | {f"dd{axis}{grain}" for axis in "xy" for grain in ("", "_fine", "_coarse")}
)
_REPLACED_IF_ZERO = {"write_mask": 0, "align_mul": 0, "src_type": "nir_type_invalid", "dest_type": "nir_type_invalid"}


def constant_call(const: Const) -> str:
    values, bit_size = const.values, const.dest.bit_size
    if bit_size == 32 and len(values) <= len(_INT_CALLS):
        floats = struct.unpack(f"<{len(values)}f", struct.pack(f"<{len(values)}I", *values))
        literals = [_float_literal(value) for value in floats]
        if all(literals) and _is_read_as_float(const):
            return call(_FLOAT_CALLS[len(values) - 1], "b", *literals)
        return call(_INT_CALLS[len(values) - 1], "b", *map(_int_literal, values))
    if len(values) > 1:
        return call("imm_bits", bit_size, braces(map(hex, values)))
    if bit_size == 1:
        return "nir_imm_true(b)" if values[0] else "nir_imm_false(b)"
    return call("nir_imm_intN_t", "b", hex(values[0]), bit_size)


def _int_literal(bits: int) -> str:
    signed = as_signed(bits, 32)
    return str(signed) if abs(signed) <= _LARGEST_PLAIN_INT else hex(bits)


def _float_literal(value: float) -> str:
    """The shortest that gives these bits again. Empty for an infinity, a NaN or a denormal."""
    if not math.isfinite(value) or 0 < abs(value) < 2.0**-126 or abs(value) > 1e38:
        return ""
    texts = (repr(float(f"{value:.{digits}g}")) for digits in range(1, 10))
    return next(text for text in texts if struct.pack("<f", float(text)) == struct.pack("<f", value)) + "f"


def _is_read_as_float(const: Const) -> bool:
    """By an ALU instruction. If none reads it as a number, a value that is no small integer is taken for a float."""
    for use in const.dest.uses:
        if isinstance(use.user, Alu) and (op := ops.alu(use.user.op)).signatures and op.kind not in ("move", "select"):
            return op.signature.inputs[use.user.srcs.index(use)].base == "float"
    return any(const.values) and all(not bits or 100 < bits >> 23 & 0xFF < 150 for bits in const.values)


def alu_call(alu: Alu, srcs: list[str]) -> str:
    dest, op = alu.dest, ops.alu(alu.op)
    name = spellings.identifier(alu.op, alu.line)
    if op.signatures and _builder_infers(alu):
        return call(f"nir_{name}", "b", *srcs)
    channels = alu.srcs[0].swizzle
    if alu.op == "mov" and channels and len(channels) == 1:
        return call("nir_channel", "b", srcs[0], channels[0])
    swizzled = [
        braces([text, string(channels_text(src.swizzle, src.value.num_components))] if src.swizzle else [text])
        for text, src in zip(srcs, alu.srcs, strict=True)
    ]
    return call("alu", f"nir_op_{name}", dest.num_components, dest.bit_size, braces(swizzled))


def _builder_infers(alu: Alu) -> bool:
    """Whether `nir_OP(b, ...)` builds just this instruction. It repeats the last component of a narrower source."""
    signature, width = ops.alu(alu.op).signature, alu.dest.num_components
    if "replicated" in alu.op or len(signature.inputs) != len(alu.srcs):
        return False
    source_type, converts, result_type = alu.op.partition("2")
    if converts and result_type.startswith(source_type) and alu.srcs[0].value.bit_size == alu.dest.bit_size:
        return False  # It builds nothing for a conversion to the same type.
    widest = 0
    for src, operand in zip(alu.srcs, signature.inputs, strict=True):
        count, last = operand.components or width, src.value.num_components - 1
        if src.channels(count) != tuple(min(channel, last) for channel in range(count)):
            return False
        widest = widest if operand.components else max(widest, last + 1)
    return width == (signature.out.components or widest)


def intrinsic_call(
    instr: Intrinsic, srcs: list[str], version: Version, declare: Callable[[str, Fields], str]
) -> tuple[str, Fields]:
    """The call, and the indices to set after it. `declare` names a variable that holds an index that is a struct."""
    signature = _signature(instr, version)
    try:
        spelled = spellings.index_values(as_built(instr, {instr.op: builder_signature(signature)}), version)
    except Undeclared as error:
        raise Refused(
            "Mesa {}.{} has {}; name another with --mesa or --mesa-version".format(*version[:2], error), instr.line
        ) from None
    values = {name: spelled[name] for name in signature.indices if name in spelled}
    named = {name: declare(name, value) if isinstance(value, dict) else value for name, value in values.items()}
    later = {name: value for name, value in named.items() if (name, value) in _REPLACED_IF_ZERO.items()}
    if io_index(instr).slots == 0:
        later["io_semantics"] = named["io_semantics"]
    implied = _builders_defaults(instr, signature) | later
    indices = [f".{name} = {_index(name, it)}" for name, it in named.items() if it not in (0, implied.get(name))]

    arguments = [*_sizes(instr, signature), *srcs]
    if not indices and instr.op not in _WRAPPED:
        return call(f"nir_{instr.op}", "b", *arguments), later
    # In C++20 the macro `nir_NAME` takes no named indices, so this calls the function behind it.
    return call(f"_nir_build_{instr.op}", "b", *arguments, *([braces(indices)] if signature.indices else [])), later


def _builders_defaults(instr: Intrinsic, signature: IntrinsicSignature) -> Fields:
    """What the builder makes of these indices if they are left out."""
    if 0 in signature.srcs:
        data = instr.srcs[signature.srcs.index(0)].value
        return {"write_mask": (1 << data.num_components) - 1, "align_mul": data.bit_size // 8}
    return {"align_mul": instr.dest.bit_size // 8} if instr.dest and signature.dest == 0 else {}


def is_plain_access(instr: Intrinsic) -> bool:
    """Whether it is what `nir_load_deref`, `nir_store_deref` or `nir_copy_deref` builds."""
    if instr.op not in ("load_deref", "store_deref", "copy_deref") or telling_indices(instr).keys() - {"write_mask"}:
        return False
    deref = instr.srcs[0].value.instr
    return isinstance(deref, Deref) and (instr.dest is None or instr.dest.bit_size == deref.type.bit_size)


def _signature(instr: Intrinsic, version: Version) -> IntrinsicSignature:
    fitting = [each for each in ops.intrinsic(instr.op).signatures if len(each.srcs) == len(instr.srcs)]
    if not fitting:
        raise Refused(f"irval does not know the builder function of @{instr.op}", instr.line)
    return next((each for each in fitting if each.since <= version), fitting[-1])


def _sizes(instr: Intrinsic, signature: IntrinsicSignature) -> list[int]:
    """Those of the result that its sources do not imply."""
    if instr.dest is None:
        return []
    sizes = [instr.dest.num_components] if signature.dest == 0 and 0 not in signature.srcs else []
    if len(signature.bit_sizes) != 1 and signature.bit_size_src is None:
        sizes.append(instr.dest.bit_size)
    return sizes


def _index(name: str, value: Value) -> str:
    if name in _INDEX_TYPES:
        return as_enum(_INDEX_TYPES[name], value)
    if isinstance(value, str):
        return value
    if name == "write_mask":
        return hex(value)
    return str(as_signed(value, 32)) if name == "base" else number(value % (1 << 32))
