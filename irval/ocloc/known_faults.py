"""Refusing a ready-made zebin that holds something which Intel's compiler is known to get wrong."""

import struct
from collections.abc import Iterator

from irval.backend_gen import isa
from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, Reg, Type
from irval.errors import InputError
from irval.ocloc.built_ins import BuiltIn, faulty_built_in
from irval.ocloc.gotos import backward_gotos
from irval.ocloc.opcodes import FunctionControl, Op
from irval.ocloc.packed_data import packed_variables
from irval.ocloc.spirv import Function, Module
from irval.ocloc.workarounds import negates_vector
from irval.text import printable_line, shown_path

_NEGATED_VECTOR = "negates a floating-point vector in unoptimised code, where ocloc writes only the first component"
_MAYBE_NEGATED_VECTOR = (
    "negates floats in unoptimised code, where ocloc writes only the first component of a vector, "
    "and the binary has no SPIR-V to show that they are scalars"
)
_BACKWARD_GOTO = "has a backward goto, around which ocloc can overwrite a register that is still needed"
_PACKED_DATA = "is built with a constant packed struct, whose members ocloc puts at the wrong offsets"
_MIXED_DIVISION = "divides a signed char or short as unsigned, which ocloc does when the other operand is unsigned"
_INTEGER_DIVISIONS = (MathFn.IDIV, MathFn.IQOT, MathFn.IREM)


def refuse_known_faults(binary: Binary, kernel: Kernel) -> None:
    try:
        fault = next(_faults(binary, kernel), None)
    except (LookupError, struct.error):
        raise InputError(f"{shown_path(binary.path)}: corrupt: its SPIR-V cannot be read") from None
    if fault:
        raise InputError(
            f"{shown_path(binary.path)}: kernel {printable_line(kernel.name)} {fault}. "
            "Run its .cl file instead: irval then avoids that fault."
        )


def _faults(binary: Binary, kernel: Kernel) -> Iterator[str]:
    unoptimised = "-cl-opt-disable" in binary.build_options
    divides = True
    if binary.spirv:
        module = Module(binary.spirv)
        functions, names = _functions_of(module, kernel.name), module.names()
        if packed_variables(module):
            yield _PACKED_DATA
        for function in functions:
            never_optimised = unoptimised or function.head.operands[0] & FunctionControl.OptNone
            if never_optimised and any(negates_vector(module, each) for each in function.body):
                yield _NEGATED_VECTOR
            if backward_gotos(module, function, names):
                yield _BACKWARD_GOTO
            for called in (faulty_built_in(module, each) for each in function.body):
                if called in (BuiltIn.ADD_SAT, BuiltIn.MAD_SAT, BuiltIn.TGAMMA):
                    yield f"calls {called.name.lower()} on 64-bit values, which ocloc's library gets wrong"
        divides = any(each.opcode in (Op.SDiv, Op.SRem) for function in functions for each in function.body)
    elif unoptimised and any(map(_negates_floats, _code(binary, kernel))):
        yield _MAYBE_NEGATED_VECTOR
    if divides and _divides_signed_as_unsigned(_code(binary, kernel)):
        yield _MIXED_DIVISION


def _functions_of(module: Module, kernel: str) -> list[Function]:
    """The kernel and all that it calls."""
    by_id = {function.head.result: function for function in module.functions}
    entry = module.kernels().get(kernel)
    found = module.functions[:] if entry is None else [by_id[entry]]
    for function in found:
        called = {by_id[each.operands[0]] for each in function.body if each.opcode == Op.FunctionCall}
        found += called.difference(found)
    return found


def _code(binary: Binary, kernel: Kernel) -> Iterator[isa.Instruction]:
    for section in (kernel.text, *binary.library):
        items = isa.decode_all(section.data, binary.target)
        yield from (each.instruction for each in items if isinstance(each, isa.Decoded))


def _negates_floats(instruction: isa.Instruction) -> bool:
    negated = (each for each in instruction.srcs if isinstance(each, Reg) and each.negate)
    return instruction.op is isa.Op.MOV and any(each.type.is_float for each in negated)


def _divides_signed_as_unsigned(code: Iterator[isa.Instruction]) -> bool:
    """The sign of the fault is a signed quotient of an operand that a `mov` took from a signed to an unsigned type."""
    lost_sign: dict[tuple[int, int], bool] = {}
    for instruction in code:
        dst = instruction.dst
        if dst is None or dst.file is not File.GRF:
            continue
        sources = [each for each in instruction.srcs if isinstance(each, Reg) and each.file is File.GRF]
        reads_lost_sign = any(lost_sign.get((each.nr, each.offset)) and not each.type.is_signed for each in sources)
        if instruction.math in _INTEGER_DIVISIONS and dst.type.is_signed and reads_lost_sign:
            return True
        widens_signed = any(each.type in (Type.B, Type.W) and each.type.size < dst.type.size for each in sources)
        is_unsigned_move = instruction.op is isa.Op.MOV and dst.type in (Type.UW, Type.UD)
        lost_sign[dst.nr, dst.offset] = is_unsigned_move and (widens_signed or reads_lost_sign)
    return False
