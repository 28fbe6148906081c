"""Registers, as the intrinsics of Mesa 23.2 and later, and as the `r1[2 + ssa_3]` operands that came before."""

from __future__ import annotations

from collections.abc import Iterator

from irval.ir import Def, Function, Intrinsic, Register, RegisterAccess, RegisterRead, RegisterWrite, Src
from irval.ir.indices import channels_text, int_index
from irval.validate.messages import size_text
from irval.validate.state import IntrinsicChecks, State, validate_assert
from irval.validate.values import check_size, size_of


def _check_decl_reg(state: State, instr: Intrinsic) -> None:
    first = state.function is not None and (state.block is state.function.body[0] or state.function.partial)
    message = "@decl_reg belongs in the function's first block, not in {}"
    validate_assert(state, first, "reg-decl-block", message, state.block)


def _check_load_reg(state: State, instr: Intrinsic) -> None:
    if instr.dest is not None:
        _check_handle(state, instr.srcs[0], instr.dest)


def _check_store_reg(state: State, instr: Intrinsic) -> None:
    _check_handle(state, instr.srcs[1], instr.srcs[0].value)


def _check_handle(state: State, handle: Src, value: Def) -> None:
    decl = handle.value.instr
    if not (isinstance(decl, Intrinsic) and decl.op == "decl_reg"):
        message = "a register handle must come from @decl_reg, but {:at} does not"
        validate_assert(state, not handle.value.bit_size, "reg-handle", message, handle, at=handle)
        return
    size = int_index(decl, "bit_size", value.bit_size), int_index(decl, "num_components", value.num_components)
    if size != size_of(value) and value.num_components and value not in state.suspect:
        message = "{0} is {0:size}, but the register {1:at} is {2}"
        validate_assert(state, False, "reg-size", message, value, handle, size_text(*size), at=handle)
        if value.instr is state.node:
            state.suspect.add(value)


def check_register_declarations(state: State, function: Function) -> None:
    numbered: dict[str, Register] = {}
    for register in function.registers:
        state.node = register
        first = numbered.setdefault(repr(register), register)
        validate_assert(state, first is register, "register-duplicate", "{:at} is already declared", first)
        check_size(state, register)


def check_register_access(
    state: State, operand: RegisterRead | RegisterWrite, declared: set[Register]
) -> Iterator[Src]:
    """Check an operand such as `r1[2 + ssa_3]`, and yield its index, which the caller must check as a source."""
    access: RegisterAccess = operand.access
    register, length = access.register, access.register.array_length
    blamed = Src(register)  # Stands for this use, so that many faulty uses of one register are grouped.
    if register not in declared:
        missing = not (state.lost_lines or state.function is None or state.function.partial)
        message = "{} is not declared in this function"
        validate_assert(state, not missing, "register-undeclared", message, register, at=blamed)
        return
    message = "{:at} has {:#element}, so offset {} is out of bounds"
    within = not length or (access.offset or 0) < length
    validate_assert(state, within, "register-bounds", message, register, length, access.offset, at=blamed)
    if isinstance(operand, RegisterWrite) and operand.channels and (width := register.num_components):
        message = "writes .{0}, but {1:at} has {1:width}"
        shown = channels_text(operand.channels, width)
        fits = max(operand.channels) < width
        validate_assert(state, fits, "register-write-mask", message, shown, register, at=blamed)
    if (index := access.indirect) is None:
        return
    rule, value = "register-indirect", index.value
    validate_assert(state, length, rule, "{:at} is not an array, so it cannot be indexed", register, at=blamed)
    fits = size_of(value) == (32, 1) or not value.bit_size
    validate_assert(state, fits, rule, "an index must be a 32-bit scalar, but {0:at} is {0:size}", index, at=index)
    nested = isinstance(value, RegisterRead) and value.access.indirect is not None
    if validate_assert(state, not nested, rule, "the index {} is itself indexed; one level is the limit", index):
        yield index


INTRINSIC_CHECKS: IntrinsicChecks = {
    _check_decl_reg: ["decl_reg"],
    _check_load_reg: ["load_reg", "load_reg_indirect"],
    _check_store_reg: ["store_reg", "store_reg_indirect"],
}
