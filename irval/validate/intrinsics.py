"""Intrinsics: the signature that every one has, then the checks that particular ones add."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from irval.ir import Def, Intrinsic, Src, ops
from irval.ir.index_values import BARE
from irval.ir.indices import channels_text, flags_index, mask_channels, type_index
from irval.ir.ops.records import IntrinsicSignature
from irval.validate import access, calls, memory, registers, varyings
from irval.validate.signature_choice import check_any_signature, stated_signatures
from irval.validate.state import IntrinsicCheck, IntrinsicChecks, State, validate_assert, validate_warn
from irval.validate.values import value_of
from irval.validate.versions import NAMED_INDICES, SUBGROUP_RANGE

_PRINTED_WITHOUT_NAME = {"cmat_desc", "src_cmat_desc", "dst_cmat_desc", "fp_math_ctrl"}
_DRIVER_SUFFIXES = tuple(
    f"_{driver}"
    for driver in "agx amd arm brcm etna img intel ir3 kk lvp nv pan pco poly qcom r600 v3d zink".split()  # noqa: SIM905
)


def check_intrinsic(state: State, instr: Intrinsic) -> None:
    """Shaders repeat a few combinations of name, indices and sizes, so each meets its signature only once."""
    op, dest, indices = instr.op, instr.dest, instr.indices
    key: tuple[object, ...] = op, indices.get("write_mask"), tuple(indices)
    if dest is not None:
        key += (None, dest.bit_size, dest.num_components)
    for src in instr.srcs:
        key += (src.value.bit_size, src.value.num_components)
    if key not in state.passed_shapes:
        before = state.failures
        if not _check_shape(state, instr):
            return
        if state.failures == before and BARE not in indices.values():  # Any word passes bare, but not with a value.
            state.passed_shapes.add(key)
    for check in _checks_for(op):
        check(state, instr)
    if dest is None and "io_semantics" in indices:
        varyings.check_stored_semantics(state, instr)


def _check_shape(state: State, instr: Intrinsic) -> bool:
    """Whether the instruction has the operands that further checks expect."""
    if instr.op in calls.MATRIX_CALLS:
        calls.check_matrix_call(state, instr)
        return False
    signatures = state.signatures.intrinsics[instr.op]
    message = "`@{}` is not a known intrinsic"
    if not validate_warn(state, signatures, "unknown-intrinsic", message, instr.op, cause=instr.op):
        return False
    for name, value in instr.indices.items():
        candidates = _PRINTED_WITHOUT_NAME if value is BARE else {name}
        known = any(not candidates.isdisjoint(signature.indices) for signature in signatures)
        message = "@{} is not known to have the index `{}`"
        validate_warn(state, known, "unknown-index", message, instr.op, name, cause=name)
    check_any_signature(state, instr, signatures, _check_signature)
    if not any(_has_operands(instr, signature) for signature in signatures):
        return False
    _check_offsets(state, instr)
    return True


def _has_operands(instr: Intrinsic, signature: IntrinsicSignature) -> bool:
    return len(instr.srcs) == len(signature.srcs) and (instr.dest is None) == (signature.dest is None)


def _check_signature(state: State, instr: Intrinsic, signature: IntrinsicSignature) -> None:
    op, dest = instr.op, instr.dest
    if not _has_operands(instr, signature):
        message = "@{} takes {:#source} and has {} result, but here it has {:#source} and {} result"
        wanted = len(signature.srcs), "no" if signature.dest is None else "a"
        given = len(instr.srcs), "no" if dest is None else "a"
        if (dest is None) == (signature.dest is None) and _may_have_other_sources(state, op, signature):
            message += " (a driver's own intrinsic changes between versions; `--mesa-version` may settle it)"
            validate_warn(state, False, "intrinsic-src-count", message, op, *wanted, *given)
        else:
            validate_assert(state, False, "intrinsic-src-count", message, op, *wanted, *given)
        return
    variable_width = []
    for position, (src, width) in enumerate(zip(instr.srcs, signature.srcs, strict=True)):
        if width > 0 and src.value.num_components not in (width, 0):
            message = "source {0} of @{1} must have {2:#component}, but {3:at} has {3:width}"
            validate_assert(state, False, "intrinsic-src-components", message, position, op, width, src, at=src)
        elif width == 0 and src.value.num_components:
            variable_width.append(src)
    _check_own_width(state, instr, variable_width, dest if signature.dest == 0 else None)
    if dest is not None and dest.bit_size:
        _check_result(state, instr, dest, signature)


def _may_have_other_sources(state: State, op: str, signature: IntrinsicSignature) -> bool:
    """Whether the dump's Mesa may have a signature that the tables lack. Those of Mesa's core are settled."""
    from_users_tree = not signature.since
    if from_users_tree or stated_signatures(state, [signature]) or not op.endswith(_DRIVER_SUFFIXES):
        return False
    return state.version < NAMED_INDICES or state.mesa.newest >= SUBGROUP_RANGE


def _check_own_width(state: State, instr: Intrinsic, srcs: Sequence[Src], dest: Def | None) -> None:
    """The width of a vector intrinsic is not printed, but all the operands that have that width must agree."""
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


def _check_offsets(state: State, instr: Intrinsic) -> None:
    """An offset has 32 bits, except into global memory. Into shared memory, Asahi uses 16, and some use 64."""
    record = ops.intrinsic(instr.op)
    if record.memory == "global":
        return
    for position, (src, role) in enumerate(zip(instr.srcs, record.roles, strict=False)):
        if role in ("offset", "vertex"):
            message = "source {0} of @{1} is a 32-bit offset or index, but {2:at} has {2:bits}"
            size = src.value.bit_size
            fits = size in (32, 0) or (size in (16, 64) and record.memory == "shared")
            report = validate_assert if size == 1 else validate_warn  # No back end takes a boolean.
            report(state, fits, "intrinsic-src-bit-size", message, position, instr.op, src, at=src)


def _check_conversion(state: State, instr: Intrinsic) -> None:
    operands: list[tuple[str, Src | Def | None]] = [("src_type", instr.srcs[0]), ("dest_type", instr.dest)]
    for index, part in operands:
        stated = type_index(instr, index)
        if part is None or stated is None:
            continue
        if validate_assert(state, stated.bit_size, "convert-type", "{}={} needs a bit size", index, stated):
            message = "{0}={1}, but {2:at} has {2:bits}"
            fits = value_of(part).bit_size in (stated.bit_size, 0)
            validate_assert(state, fits, "convert-type", message, index, stated, part, at=part)


def _check_mode_query(state: State, instr: Intrinsic) -> None:
    asked = instr.indices.get("memory_modes")
    count = asked.bit_count() if isinstance(asked, int) else len(flags_index(instr, "memory_modes"))
    message = "@{} asks about exactly one mode, but mem_modes={}"
    validate_assert(state, asked is None or count == 1, "mode-query", message, instr.op, asked)


_CHECKS: IntrinsicChecks = {
    **access.INTRINSIC_CHECKS,
    **memory.INTRINSIC_CHECKS,
    **varyings.INTRINSIC_CHECKS,
    **registers.INTRINSIC_CHECKS,
    **calls.INTRINSIC_CHECKS,
    _check_conversion: ["convert_alu_types"],
    _check_mode_query: ["deref_mode_is", "addr_mode_is"],
}


@cache
def _checks_for(op: str) -> list[IntrinsicCheck]:
    """An intrinsic of an old Mesa gets the checks of the one that replaced it."""
    record = ops.intrinsic(op)
    indices = {index for signature in record.signatures for index in signature.indices}
    by_name = [check for check, names in _CHECKS.items() if record.current_name in names]
    return by_name + [check for index, check in memory.INDEX_CHECKS.items() if index in indices]
