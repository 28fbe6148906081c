"""Whether a linker has moved arithmetic from a stage to the one before it. Most passes keep the numbers of values."""

from __future__ import annotations

from irval.ir import Alu, Def, Intrinsic, Shader
from irval.ir.accesses import intrinsics_of
from irval.ir.effects import is_move
from irval.ir.indices import int_index, io_index

VARYING = "VARYING_SLOT_"


def has_moved_arithmetic(before: Shader, after: Shader) -> bool:
    old, new = _varying_accesses(before), _varying_accesses(after)
    old_numbers, new_numbers = _numbers(before), _numbers(after)
    for place in old.keys() & new.keys():
        was, now = old[place], new[place]
        if was.dest and now.dest:
            # The later stage: a new load stands for code that worked on an input.
            if now.dest.index not in old_numbers and _arithmetic_on(was.dest) - new_numbers:
                return True
        else:
            # The earlier stage: new code works on what was an output's value.
            was_stored, now_stored = _origin(was.srcs[0].value), _origin(now.srcs[0].value)
            if was_stored.index in _read_by_new_code(now_stored, old_numbers):
                return True
    return False


def _arithmetic_on(value: Def) -> set[int]:
    """The numbers of the results that are computed straight from a value."""
    users = (use.user for use in value.uses)
    return {user.dest.index for user in users if isinstance(user, Alu) and not is_move(user)}


def _varying_accesses(shader: Shader) -> dict[tuple[str, str, int], Intrinsic]:
    accesses = [instr for instr in intrinsics_of(shader) if io_index(instr).location.startswith(VARYING)]
    return {(instr.op, io_index(instr).location, int_index(instr, "component")): instr for instr in accesses}


def _numbers(shader: Shader) -> set[int]:
    return {instr.dest.index for function in shader.impls for instr in function.instructions() if instr.dest}


def _origin(value: Def) -> Def:
    while isinstance(value.instr, Alu) and value.instr.op == "mov":
        value = value.instr.srcs[0].value
    return value


def _read_by_new_code(value: Def, old_numbers: set[int]) -> set[int]:
    """The numbers of the values from which new arithmetic makes this one."""
    found, pending = set[int](), [] if is_move(value.instr) else [value]
    while pending:
        value = pending.pop()
        if value.index not in old_numbers and isinstance(value.instr, Alu):
            operands = [_origin(src.value) for src in value.instr.srcs]
            pending += [operand for operand in operands if operand.index not in found]
            found |= {operand.index for operand in operands}
    return found
