"""Intrinsics: the signature that every one has, then the table of checks that particular ones add."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irval.ir import Def, Intrinsic, Src
from irval.ir.indices import BARE, channels_text, flag_set, mask_channels
from irval.ir.signatures import IntrinsicSignature
from irval.validate import access, calls, memory, registers, varyings
from irval.validate.signature_choice import check_any_signature
from irval.validate.state import State, validate_assert, validate_warn

IntrinsicCheck = Callable[[State, Intrinsic], None]


def check_intrinsic(state: State, instr: Intrinsic) -> None:
    op, dest, indices = instr.op, instr.dest, instr.indices
    shape: list[object] = [op, indices.get("write_mask"), *indices]
    if dest is not None:
        shape += (None, dest.bit_size, dest.num_components)
    for src in instr.srcs:
        shape += (src.value.bit_size, src.value.num_components)
    key = tuple(shape)
    if key not in state.passed_shapes:
        before = state.failures
        if not _check_shape(state, instr):
            return
        if state.failures == before:
            state.passed_shapes.add(key)
    for check in _CHECKS.get(op, ()):
        check(state, instr)
    if dest is None and "io_semantics" in indices:
        varyings.check_stored_semantics(state, instr)


def _check_shape(state: State, instr: Intrinsic) -> bool:
    """Whether the instruction has the operands that further checks expect."""
    signatures = state.signatures.intrinsics[instr.op]
    if not validate_warn(
        state, signatures, "unknown-intrinsic", "`@{}` is not a known intrinsic", instr.op, cause=instr.op
    ):
        return False
    for name, value in instr.indices.items():
        known = value is BARE or any(name in signature.indices for signature in signatures)
        validate_warn(
            state, known, "unknown-index", "@{} is not known to have the index `{}`", instr.op, name, cause=name
        )
    check_any_signature(state, instr, signatures, _check_signature)
    if not any(_has_operands(instr, signature) for signature in signatures):
        return False
    for position in _OFFSETS.get(instr.op, ()):
        for src in instr.srcs[position : position + 1]:
            message = "source {0} of @{1} is a 32-bit offset or index, but {2:at} has {2:bits}"
            fits = src.value.bit_size in (32, 0)
            validate_warn(state, fits, "intrinsic-src-bit-size", message, position, instr.op, src, at=src)
    return True


def _has_operands(instr: Intrinsic, signature: IntrinsicSignature) -> bool:
    return len(instr.srcs) == len(signature.srcs) and (instr.dest is None) == (signature.dest is None)


def _check_signature(state: State, instr: Intrinsic, signature: IntrinsicSignature) -> None:
    op, dest = instr.op, instr.dest
    if not _has_operands(instr, signature):
        message = "@{} takes {:#source} and has {} result, but here it has {:#source} and {} result"
        wanted = len(signature.srcs), "no" if signature.dest is None else "a"
        given = len(instr.srcs), "no" if dest is None else "a"
        validate_assert(state, False, "intrinsic-src-count", message, op, *wanted, *given)
        return
    variable = []
    for position, (src, width) in enumerate(zip(instr.srcs, signature.srcs, strict=True)):
        if width > 0 and src.value.num_components not in (width, 0):
            message = "source {0} of @{1} must have {2:#component}, but {3:at} has {3:width}"
            validate_assert(state, False, "intrinsic-src-components", message, position, op, width, src, at=src)
        elif width == 0 and src.value.num_components:
            variable.append(src)
    _check_own_width(state, instr, variable, dest if signature.dest == 0 else None)
    if dest is not None and dest.bit_size:
        _check_result(state, instr, dest, signature)


def _check_own_width(state: State, instr: Intrinsic, srcs: Sequence[Src], dest: Def | None) -> None:
    """The width of a vector intrinsic is not printed, but all that follows it must agree."""
    if not srcs:
        return
    model = dest if dest is not None and dest.num_components else srcs[0].value
    for src in srcs:
        message = "the operands of @{0} must be equally wide, but {1:at} has {1:width} and {2} has {2:width}"
        same = src.value.num_components == model.num_components
        if not validate_assert(state, same, "intrinsic-width", message, instr.op, src, model, at=src) and dest:
            state.suspect.add(dest)
    mask, width = instr.indices.get("write_mask"), model.num_components
    if isinstance(mask, int) and mask >> width:
        message = "wrmask={0}, but {1:at} has {1:width}"
        shown = channels_text(mask_channels(mask), width)
        validate_assert(state, False, "intrinsic-write-mask", message, shown, model, at=srcs[0])


def _check_result(state: State, instr: Intrinsic, dest: Def, signature: IntrinsicSignature) -> None:
    op, width = instr.op, signature.dest or 0
    message = "@{0} yields {1:#component}, but {2} has {2:width}"
    fits = width <= 0 or dest.num_components in (width, 0)
    validate_assert(state, fits, "intrinsic-dest-components", message, op, width, dest, at=dest)
    rule = "intrinsic-dest-bit-size"
    if sizes := signature.bit_sizes:
        message = "@{0} yields {1:or} bits, but {2} has {2:bits}"
        validate_assert(state, dest.bit_size in sizes, rule, message, op, sizes, dest, at=dest)
    elif signature.bit_size_src is not None:
        src = instr.srcs[signature.bit_size_src]
        message = "@{0} yields the {1:bits} of its source {1:at}, but {2} has {2:bits}"
        if not validate_assert(state, src.value.bit_size in (dest.bit_size, 0), rule, message, op, src, dest, at=src):
            state.suspect.add(dest)


def _check_conversion(state: State, instr: Intrinsic) -> None:
    operands: list[tuple[str, Src | Def | None]] = [("src_type", instr.srcs[0]), ("dest_type", instr.dest)]
    for index, part in operands:
        name = instr.indices.get(index)
        size = varyings.type_size(name)
        if part is None or size is None:
            continue
        if validate_assert(state, size, "convert-type", "{}={} needs a bit size", index, name):
            fits = (part.value if isinstance(part, Src) else part).bit_size in (size, 0)
            validate_assert(state, fits, "convert-type", "{0}={1}, but {2:at} has {2:bits}", index, name, part, at=part)


def _check_mode_query(state: State, instr: Intrinsic) -> None:
    asked = instr.indices.get("memory_modes")
    count = asked.bit_count() if isinstance(asked, int) else len(flag_set(asked))
    message = "@{} asks about exactly one mode, but mem_modes={}"
    validate_assert(state, asked is None or count == 1, "mode-query", message, instr.op, asked)


def _by_name(*rows: tuple[IntrinsicCheck, str]) -> dict[str, list[IntrinsicCheck]]:
    checks: dict[str, list[IntrinsicCheck]] = {}
    for check, names in rows:
        for name in names.split():
            checks.setdefault(name, []).append(check)
    return checks


_ALIGNED = (
    "load_ubo load_ssbo load_shared load_global load_global_constant load_scratch load_constant "
    "store_ssbo store_shared store_global store_scratch "
)
_UNALIGNED_LOADS = (
    "load_ubo_vec4 load_uniform load_push_constant load_attribute_pan "
    "load_input load_per_primitive_input load_per_vertex_input load_interpolated_input "
    "load_output load_per_vertex_output load_per_view_output load_per_primitive_output"
)
_IMAGE_ATOMICS = " ".join(
    f"{family}_atomic{suffix}"
    for family in ("image", "image_deref", "bindless_image")
    for suffix in ("", "_swap", *(f"_{name}" for name in memory.OLD_ATOMICS))
)
_BARYCENTRICS = " ".join(f"load_barycentric_{at}" for at in ("pixel", "centroid", "sample", "at_offset", "at_sample"))
_CHECKS = _by_name(
    (access.check_load_deref, "load_deref"),
    (access.check_store_deref, "store_deref"),
    (access.check_copy_deref, "copy_deref"),
    (memory.check_alignment, _ALIGNED),
    (memory.check_whole_bytes, _ALIGNED + _UNALIGNED_LOADS),
    (memory.check_ubo_range, "load_ubo"),
    (memory.check_ubo_vec4, "load_ubo_vec4"),
    (memory.check_formatted_store, "store_buffer_amd"),
    (memory.check_image_atomic, _IMAGE_ATOMICS),
    (varyings.check_barycentric, _BARYCENTRICS),
    (varyings.check_output_value, "store_output store_per_vertex_output store_per_view_output"),
    (registers.check_decl_reg, "decl_reg"),
    (registers.check_load_reg, "load_reg load_reg_indirect"),
    (registers.check_store_reg, "store_reg store_reg_indirect"),
    (calls.check_load_param, "load_param"),
    (_check_conversion, "convert_alu_types"),
    (_check_mode_query, "deref_mode_is addr_mode_is"),
)

# The sources that are 32-bit offsets or indices in every back end, which Mesa leaves unchecked.
_OFFSETS = {
    name: positions
    for positions, names in (
        ((0,), "load_uniform load_push_constant load_constant load_kernel_input load_input load_output load_shared"),
        ((0,), "load_scratch load_per_primitive_input load_task_payload shared_atomic shared_atomic_swap"),
        ((1,), "load_ubo load_ubo_vec4 load_ssbo ssbo_atomic ssbo_atomic_swap load_interpolated_input"),
        ((1,), "store_output store_shared store_scratch store_task_payload load_reg_indirect"),
        ((2,), "store_ssbo store_reg_indirect"),
        ((0, 1), "load_per_vertex_input load_per_vertex_output load_per_primitive_output"),
        ((1, 2), "store_per_vertex_output store_per_primitive_output"),
    )
    for name in names.split()
}
