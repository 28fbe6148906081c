"""ALU instructions: operands of the sizes that the opcode takes, and swizzles that stay within their sources."""

from __future__ import annotations

from irval.ir import Alu, Def, ModifiedSrc, RegisterWrite, Src, ops
from irval.ir.fp_math import NO_FP_MATH
from irval.ir.indices import channels_text
from irval.ir.ops.records import AluSignature, Operand
from irval.validate.signature_choice import check_any_signature
from irval.validate.signs import MESA_26_1
from irval.validate.state import State, validate_assert, validate_warn
from irval.validate.values import MAX_WIDTH, value_of

_FLAGS = frozenset({"exact", "nsw", "nuw", "sat"})
_FLOAT_SIZES = (16, 32, 64)
_FIND_MSB = ("ufind_msb", "ufind_msb_rev")


def check_alu(state: State, instr: Alu) -> None:
    """Shaders repeat a few combinations of opcode, sizes and swizzles, so each is checked in full only once."""
    dest = instr.dest
    if instr.fp_math is not NO_FP_MATH and state.version >= MESA_26_1:
        _check_fp_math(state, instr)
    key: tuple[object, ...] = instr.op, instr.flags, dest.bit_size, dest.num_components
    for src in instr.srcs:
        value = src.value
        key += (value.bit_size, value.num_components, src.swizzle, type(src) is not Src and _is_modified(src))
    if key in state.passed_shapes and type(dest) is Def:
        return
    before = state.failures
    for flag in sorted(instr.flags - _FLAGS):
        validate_warn(state, False, "unknown-opcode", "`.{}` is not a known flag of an opcode", flag, cause=flag)
    signatures = state.signatures.alu[instr.op]
    if validate_warn(state, signatures, "unknown-opcode", "`{}` is not a known ALU opcode", instr.op, cause=instr.op):
        check_any_signature(state, instr, signatures, _check_signature)
    else:
        for src in instr.srcs:
            _check_channels(state, src, src.swizzle or ())
    if state.failures == before and type(dest) is Def:
        state.passed_shapes.add(key)


def _is_modified(src: Src) -> bool:
    return isinstance(src, ModifiedSrc) and (src.negate or src.absolute)


def _check_signature(state: State, instr: Alu, signature: AluSignature) -> None:
    wanted, given = len(signature.inputs), len(instr.srcs)
    message = "{} takes {:#source}, not {}"
    if not validate_assert(state, given == wanted, "alu-src-count", message, instr.op, wanted, given):
        return
    operands = list(zip(instr.srcs, signature.inputs, strict=True))
    if _check_bit_sizes(state, instr, operands, signature.out):
        _check_narrow_operands(state, instr, operands, signature.out)
    _check_widths(state, instr, operands, signature.out)
    _check_modifiers(state, instr, signature.out)


def _check_bit_sizes(state: State, instr: Alu, operands: list[tuple[Src, Operand]], out: Operand) -> bool:
    """Returns whether all are right."""
    op, dest, before = instr.op, instr.dest, state.failures
    for position, (src, operand) in enumerate(operands):
        fits = not operand.bit_size or src.value.bit_size in (operand.bit_size, 0)
        message = "source {} of {} must have {:#bit}, but {:at} has {}"
        args = position, op, operand.bit_size, src, src.value.bit_size
        validate_assert(state, fits, "alu-src-bit-size", message, *args, at=src)
    fits = not out.bit_size or dest.bit_size in (out.bit_size, 0)
    message = "{} yields {:#bit}, but {} has {}"
    validate_assert(state, fits, "alu-dest-bit-size", message, op, out.bit_size, dest, dest.bit_size, at=dest)
    unsized = [src for src, operand in operands if not operand.bit_size and src.value.bit_size]
    _check_agreement(state, instr, unsized, 0 if out.bit_size else dest.bit_size)
    return state.failures == before


def _check_agreement(state: State, instr: Alu, srcs: list[Src], dest_size: int) -> None:
    """Unsized operands share one bit size. Those in the minority take the blame; the result breaks a tie.

    `dest_size` is 0 unless the result is one of the unsized operands.
    """
    trusted = [src for src in srcs if src.value not in state.suspect] or srcs
    if not trusted:
        return
    sizes = [src.value.bit_size for src in trusted]
    votes = [*sizes, dest_size]
    size = max(sizes, key=lambda candidate: (votes.count(candidate), candidate == dest_size))
    model, dest = trusted[sizes.index(size)], instr.dest
    for src in srcs:
        message = "the sources of {0} must agree, but {1:at} has {1:bits} and {2:at} has {3}"
        args = instr.op, src, model, size
        validate_assert(state, src.value.bit_size == size, "alu-src-bit-size", message, *args, at=src)
    if dest_size not in (size, 0):
        # With one source against the result, either may be wrong. Blaming a shared source groups its users' errors.
        alone = len({src.value for src in trusted}) == 1
        blamed = model if alone and (len(model.value.uses) > 1 or model.value in state.suspect) else dest
        message = "{0} yields the {1:bits} of its source {1:at}, but {2} has {3}"
        validate_assert(state, False, "alu-dest-bit-size", message, instr.op, model, dest, dest_size, at=blamed)
        state.suspect.add(dest)


def _check_narrow_operands(state: State, instr: Alu, operands: list[tuple[Src, Operand]], out: Operand) -> None:
    floats: list[Src | Def] = [src for src, operand in operands if operand.base == "float"]
    if out.base == "float":
        floats.append(instr.dest)
    for part in floats:
        size = value_of(part).bit_size
        message = "{0} takes {1:at} as a float, which has 16, 32 or 64 bits, not {2}"
        fits = not size or size in _FLOAT_SIZES
        if not validate_assert(state, fits, "alu-float-size", message, instr.op, part, size, at=part):
            break
    if instr.op in _FIND_MSB:
        src = instr.srcs[0]
        message = "{0} reads 32 or 64 bits, but {1:at} has {1:bits}"
        validate_assert(state, src.value.bit_size in (32, 64, 0), "alu-find-msb-size", message, instr.op, src, at=src)


def _check_widths(state: State, instr: Alu, operands: list[tuple[Src, Operand]], out: Operand) -> None:
    dest = instr.dest
    written = dest.channels if isinstance(dest, RegisterWrite) else None
    width = dest.num_components if written is None else len(written)
    for src, operand in operands:
        count, value = operand.components or width, src.value
        if not (count and value.num_components):
            continue
        channels = src.swizzle or tuple(range(min(count, MAX_WIDTH + 1)))
        if src.swizzle is not None and len(channels) != count:
            # Mesa prints exactly the channels that are read, so this is a slip in what was written or edited.
            message = "{} reads {:#component} of {} here, but the swizzle .{} names {}"
            args = instr.op, count, src, channels_text(channels, value.num_components), len(channels)
            validate_assert(state, len(channels) > count, "alu-swizzle-length", message, *args, at=src)
            validate_assert(state, len(channels) < count, "alu-swizzle-surplus", message, *args, at=src)
        _check_channels(state, src, channels[:count])
    if out.components and type(dest) is Def and dest.num_components:
        message = "{0} yields {1:#component}, but {2} has {2:width}"
        fits = dest.num_components == out.components
        # Every component of a replicated result is the same, so a back end may cope with any number of them.
        report = validate_warn if ops.alu(instr.op).kind == "replicated" else validate_assert
        report(state, fits, "alu-dest-components", message, instr.op, out.components, dest, at=dest)


def _check_channels(state: State, src: Src, channels: tuple[int, ...]) -> None:
    width = src.value.num_components
    missing = tuple(channel for channel in dict.fromkeys(channels) if not 0 <= channel < width)
    if width and missing:
        message = "reads .{0}, but {1:at} has {1:width}"
        validate_assert(state, False, "alu-swizzle-range", message, channels_text(missing, width), src, at=src)


def _check_fp_math(state: State, instr: Alu) -> None:
    allowed = ops.alu(instr.op).fp_math
    # Which of them a float opcode takes may change.
    if allowed is None or (allowed and state.mesa.newest > MESA_26_1):
        return
    asked = [*instr.fp_math.preserved, *(["exact"] if instr.fp_math.restrictions else [])]
    surplus = [control for control in asked if control not in allowed]
    message = "{} has no use for the float control {:or}"
    validate_assert(state, not surplus, "alu-fp-math", message, instr.op, surplus, cause=instr.op)


def _check_modifiers(state: State, instr: Alu, out: Operand) -> None:
    """`.sat`, `-x` and `abs(x)`, which Mesa had before 23.2."""
    if "sat" in instr.flags:
        message = ".sat clamps a float, but {} yields {}"
        validate_assert(state, out.base == "float", "alu-saturate", message, instr.op, out.base)
    if instr.op == "mov":
        src = instr.srcs[0]
        message = "mov has no type, so it cannot negate or take abs()"
        validate_assert(state, not _is_modified(src), "alu-mov-modifier", message, at=src)
