"""Lowered memory access: alignment, whole bytes, UBO ranges, and the formats that image atomics work on."""

from __future__ import annotations

from irval.ir import Const, Def, Deref, Intrinsic, Src, Variable, ops
from irval.ir.indices import channels_text, flags_index, int_index, mask_channels, name_index, type_index
from irval.validate.derefs import is_power_of_two
from irval.validate.signs import MESA_26_1
from irval.validate.state import IntrinsicCheck, IntrinsicChecks, State, validate_assert
from irval.validate.values import MAX_WIDTH, value_of
from irval.validate.versions import NAMED_INDICES

_FLOAT_ATOMICS = frozenset({"fadd", "fmin", "fmax", "fcmpxchg"})
_INTEGER_ATOMICS = frozenset(
    {"iadd", "isub", "imin", "umin", "imax", "umax", "iand", "ior", "ixor"}
    | {"xchg", "cmpxchg", "inc_wrap", "dec_wrap", "ordered_add"}
)
# Each format that atomics work on: its bit size, and the operations that it allows.
_ATOMIC_FORMATS = {
    "r16_float": (16, frozenset({"fmin", "fmax"})),
    "r32_float": (32, _FLOAT_ATOMICS | {"xchg"}),
    "r64_float": (64, frozenset({"fmin", "fmax"})),
    "r32_uint": (32, _INTEGER_ATOMICS),
    "r32_sint": (32, _INTEGER_ATOMICS),
    "r64_uint": (64, _INTEGER_ATOMICS),
    "r64_sint": (64, _INTEGER_ATOMICS),
}
_LATER_FORMATS = {
    **_ATOMIC_FORMATS,
    **dict.fromkeys(("r16g16_float", "r16g16b16a16_float"), (16, _FLOAT_ATOMICS | {"xchg"})),
}
_UBO_SLOT_BYTES = 16
# NVIDIA's accesses in Mesa 26.1: how many bits the instruction has for `base`, and which source is the offset.
_NV_BASES = {
    **dict.fromkeys(("load_global_nv", "load_shared_nv", "load_scratch_nv"), (24, 0)),
    **dict.fromkeys(
        ("global_atomic_nv", "global_atomic_swap_nv", "shared_atomic_nv", "shared_atomic_swap_nv"), (24, 0)
    ),
    **dict.fromkeys(("store_global_nv", "store_shared_nv", "store_shared_unlock_nv", "store_scratch_nv"), (24, 1)),
    **dict.fromkeys(("ldc_nv", "ldcx_nv"), (16, 1)),
    "vild_nv": (8, 0),
}
_NV_SHIFTS = (0, 2, 3, 4)
_LONGEST_DEREF_CHAIN = 64  # A broken chain may be a cycle.


def _check_alignment(state: State, instr: Intrinsic) -> None:
    align_mul, offset = instr.indices.get("align_mul"), int_index(instr, "align_offset")
    may_be_unset = state.version < NAMED_INDICES and "num_ubos" not in state.shader.info  # Mesa 19 prints no `ubos:`.
    if not isinstance(align_mul, int) or (align_mul == 0 and may_be_unset):
        return
    message = "align_mul={} is not a power of two"
    if validate_assert(state, is_power_of_two(align_mul), "memory-alignment", message, align_mul):
        message = "align_offset={} must be below align_mul={}"
        validate_assert(state, 0 <= offset < align_mul, "memory-alignment", message, offset, align_mul)


def _check_offset_shift(state: State, instr: Intrinsic) -> None:
    shift, align_mul, offset = (int_index(instr, name) for name in ("offset_shift", "align_mul", "align_offset"))
    if is_power_of_two(align_mul):
        alignment = offset & -offset or align_mul
        message = "offset_shift={0} makes the offset a multiple of 2^{0}, but the stated alignment is only {1}"
        validate_assert(state, shift < alignment.bit_length(), "memory-offset-shift", message, shift, alignment)


def _check_nv_shift(state: State, instr: Intrinsic) -> None:
    shift = int_index(instr, "offset_shift_nv")
    message = "offset_shift_nv={}, but the hardware shifts by {:or}"
    validate_assert(state, shift in _NV_SHIFTS, "memory-offset-shift", message, shift, _NV_SHIFTS)


def _check_nv_base(state: State, instr: Intrinsic) -> None:
    """`base` is signed, unless the offset is zero. Other versions have other sources, so only 26.1 is held to this."""
    bits, position = _NV_BASES[instr.op]
    offset = instr.srcs[position].value.instr if _is_of_26_1(state, instr) and position < len(instr.srcs) else None
    if offset is None:
        return
    unsigned = isinstance(offset, Const) and not any(offset.values)
    least, base = 0 if unsigned else -(1 << bits - 1), int_index(instr, "base")
    most = least + (1 << bits) - 2
    message = "base={} does not fit the instruction, which holds {} to {}"
    validate_assert(state, least <= base <= most, "memory-base-range", message, base, least, most)


def _is_of_26_1(state: State, instr: Intrinsic) -> bool:
    """Whether the user says so, or the text is no older and the instruction has sources that no later Mesa gives it."""
    later = (each for each in state.signatures.intrinsics[instr.op] if each.until > MESA_26_1)
    is_no_later = state.mesa.is_exact or all(len(each.srcs) != len(instr.srcs) for each in later)
    return state.version == MESA_26_1 and is_no_later


def _check_nv_predicate(state: State, instr: Intrinsic) -> None:
    if state.version >= MESA_26_1:
        src = instr.srcs[-1]
        message = "the last source of @{0} is a predicate of 1 bit, but {1:at} has {1:bits}"
        validate_assert(state, src.value.bit_size <= 1, "load-predicate", message, instr.op, src, at=src)


def _check_whole_bytes(state: State, instr: Intrinsic) -> None:
    part: Src | Def = instr.srcs[0] if instr.dest is None else instr.dest
    size = value_of(part).bit_size
    message = "@{0} moves at least a byte, but {1:at} has {1:bits}"
    validate_assert(state, not 0 < size < 8, "memory-bit-size", message, instr.op, part, at=part)


def _check_ubo_range(state: State, instr: Intrinsic) -> None:
    message = "range=0 says that nothing is read; an unknown range is range=-1"
    validate_assert(state, instr.indices.get("range") != 0, "ubo-range", message)


def _check_ubo_vec4(state: State, instr: Intrinsic) -> None:
    if (dest := instr.dest) is not None:
        first = int_index(instr, "component")
        end = (first + dest.num_components) * (dest.bit_size // 8)
        message = "{0:width} of {0:bits} from component={1} would end at byte {2} of a 16-byte slot"
        validate_assert(state, end <= _UBO_SLOT_BYTES, "ubo-vec4-overflow", message, dest, first, end)


def _check_formatted_store(state: State, instr: Intrinsic) -> None:
    width = instr.srcs[0].value.num_components
    if "uses-format-amd" in flags_index(instr, "access") and 0 < width <= MAX_WIDTH:
        whole = (1 << width) - 1
        mask = int_index(instr, "write_mask", whole)
        message = "a formatted store writes all of {0}, which has {0:width}, but wrmask={1}"
        shown = channels_text(mask_channels(mask), width)
        validate_assert(state, mask & whole == whole, "buffer-format-mask", message, instr.srcs[0], shown)


def _check_formatted_load(state: State, instr: Intrinsic) -> None:
    stated, dest = type_index(instr, "dest_type"), instr.dest
    if stated is None or dest is None or "uses-format-amd" not in flags_index(instr, "access"):
        return
    fits = dest.bit_size in (stated.bit_size, 0) or (not stated.bit_size and state.version < MESA_26_1)
    message = "a formatted load converts to dest_type={0}, but {1} has {1:bits}"
    validate_assert(state, fits, "buffer-format-type", message, stated, dest, at=dest)


def _check_image_atomic(state: State, instr: Intrinsic) -> None:
    image_format, owner = instr.indices.get("format"), None
    if image_format == "none" and "deref" in ops.intrinsic(instr.op).roles:
        owner = _image_variable(state, instr.srcs[0].value)
        image_format = None if owner is None else owner.image_format
    if not isinstance(image_format, str) or instr.dest is None:
        return
    whose = "the format is {0}" if owner is None else "{1:at} has format {0}"
    rule, formats = "image-atomic-format", _LATER_FORMATS if state.mesa.newest > MESA_26_1 else _ATOMIC_FORMATS
    message = whose + ", but atomics need one channel of 32 or 64 bits, or r16_float"
    if not validate_assert(state, image_format in formats, rule, message, image_format, owner, at=owner):
        return
    size, allowed = formats[image_format]
    op = _atomic_op(instr)
    if op in _FLOAT_ATOMICS or op in _INTEGER_ATOMICS:
        message = whose + ", which does not allow {2}"
        if not validate_assert(state, op in allowed, rule, message, image_format, owner, op, at=owner):
            return
    message = whose + ", so the result has {2} bits, but {3} has {3:bits}"
    args = image_format, owner, size, instr.dest
    validate_assert(state, instr.dest.bit_size == size, "image-atomic-bit-size", message, *args, at=owner or instr.dest)


def _atomic_op(instr: Intrinsic) -> str:
    """Before Mesa 23.2, the intrinsic's name gave the operation."""
    respelling = ops.intrinsic(instr.op).respelling
    return name_index(instr, "atomic_op", respelling.indices.get("atomic_op", "") if respelling else "")


def _image_variable(state: State, pointer: Def) -> Variable | None:
    """The declared image that a chain of array derefs starts from. A cast or a struct hides the format."""
    deref = pointer.instr
    for _ in range(_LONGEST_DEREF_CHAIN):
        if not isinstance(deref, Deref) or deref in state.mistyped or deref.kind not in ("var", "array"):
            break
        if deref.var is not None:
            return deref.var if deref.var in state.in_scope and deref.var.type.without_array.kind == "image" else None
        deref = deref.parent
    return None


_ALIGNED_ACCESSES = [
    "load_ubo", "load_ssbo", "load_shared", "load_global", "load_global_constant", "load_scratch", "load_constant",
    "store_ssbo", "store_shared", "store_global", "store_scratch",
]  # fmt: skip
_UNALIGNED_LOADS = [
    "load_ubo_vec4", "load_uniform", "load_push_constant", "load_attribute_pan",
    "load_input", "load_per_primitive_input", "load_per_vertex_input", "load_interpolated_input",
    "load_output", "load_per_vertex_output", "load_per_view_output", "load_per_primitive_output",
]  # fmt: skip
_IMAGE_ATOMICS = [
    "image_atomic", "image_deref_atomic", "bindless_image_atomic", "image_heap_atomic",
    "image_atomic_swap", "image_deref_atomic_swap", "bindless_image_atomic_swap", "image_heap_atomic_swap",
]  # fmt: skip

INTRINSIC_CHECKS: IntrinsicChecks = {
    _check_alignment: _ALIGNED_ACCESSES,
    _check_whole_bytes: _ALIGNED_ACCESSES + _UNALIGNED_LOADS,
    _check_ubo_range: ["load_ubo"],
    _check_ubo_vec4: ["load_ubo_vec4"],
    _check_formatted_store: ["store_buffer_amd"],
    _check_image_atomic: _IMAGE_ATOMICS,
    _check_formatted_load: ["load_buffer_amd"],
    _check_nv_base: _NV_BASES,
    _check_nv_predicate: ["load_global_nv"],
}
INDEX_CHECKS: dict[str, IntrinsicCheck] = {"offset_shift": _check_offset_shift, "offset_shift_nv": _check_nv_shift}
"""Checks for every intrinsic that has an index."""
