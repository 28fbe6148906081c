"""Refusing a ready-made zebin that holds something which Intel's compiler is known to get wrong."""

import struct
from collections.abc import Iterable, Iterator

from irval.backend_gen import isa
from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, Imm, Reg, Type
from irval.errors import InputError
from irval.ocloc.built_ins import BuiltIn, faulty_built_in
from irval.ocloc.by_value import changed_parameters, returns_struct
from irval.ocloc.doubts import Doubt, doubts_about
from irval.ocloc.gotos import has_tangled_goto
from irval.ocloc.opcodes import FunctionControl, Op
from irval.ocloc.packed_data import packed_variables
from irval.ocloc.spirv import Function, Module
from irval.ocloc.split_sends import headerless_spills
from irval.ocloc.workarounds import negates_vector
from irval.text import printable_line, shown_path

_NEGATED_VECTOR = "negates a floating-point vector in unoptimised code, where ocloc writes only the first component"
_MAYBE_NEGATED_VECTOR = (
    "negates floats in unoptimised code, where ocloc writes only the first component of a vector, "
    "and the binary has no SPIR-V to show that they are scalars"
)
_BACKWARD_GOTO = "has a backward goto that is no plain loop, where ocloc can overwrite a register that is still needed"
_MAYBE_BACKWARD_GOTO = (
    "has loops like those of a backward goto, where ocloc can overwrite a register that is still needed, "
    "and the binary has no SPIR-V to show that they are plain ones"
)
_MAYBE_CALLS = "may call {}, which ocloc's library gets wrong, and the binary has no SPIR-V to show that it does not"
_STRUCT_BY_VALUE = (
    "has a function that is not inlined, and changes or returns a struct by value, which ocloc gets wrong"
)
_HEADERLESS_SPILL = "has calls and spills registers, which ocloc writes to the wrong place on this target"
_PACKED_DATA = "is built with a constant packed struct, whose members ocloc puts at the wrong offsets"
_MIXED_DIVISION = "divides a signed char or short as unsigned, which ocloc does when the other operand is unsigned"
_REFUSED_CALLS = {
    BuiltIn.ADD_SAT: "add_sat on longs",
    BuiltIn.MAD_SAT: "mad_sat on longs",
    BuiltIn.U_RHADD: "rhadd on ulongs",
    BuiltIn.TGAMMA: "tgamma on doubles",
}
_INTEGER_DIVISIONS = (MathFn.IDIV, MathFn.IQOT, MathFn.IREM)
_GAMMA_COEFFICIENT = isa.imm(-0.07721566490153287, Type.DF).bits
"""The library's `tgamma` of a double is built on its `lgamma`, which holds this constant."""
_MAD_SAT_LIMIT = 2**63 - 2
_TRUNCATION_SHIFT = 1043
"""The library takes a double's exponent from this to find the fraction's bits in its high half."""


def examine(binary: Binary, kernel: Kernel) -> Doubt:
    """Refuse the kernel if it has a known fault, and otherwise say what the device must watch for."""
    _refuse(binary, kernel, _faults_in_spills(binary, kernel))
    if not binary.spirv:
        _refuse(binary, kernel, _faults_in_code(binary, kernel))
        truncates_doubles = _TRUNCATION_SHIFT in _constants(_code(binary, kernel))
        return Doubt.NARROW_NEGATION | Doubt.ROUND | (Doubt.CEIL_OR_FLOOR if truncates_doubles else Doubt.NONE)
    try:
        module = Module(binary.spirv)
        functions = functions_of(module, kernel.name)
        _refuse(binary, kernel, _faults_in_spirv(binary, kernel, module, functions))
        return doubts_about(module, functions)
    except (LookupError, struct.error):
        raise InputError(f"{shown_path(binary.path)}: corrupt: its SPIR-V cannot be read") from None


def _refuse(binary: Binary, kernel: Kernel, faults: Iterator[str]) -> None:
    if fault := next(faults, None):
        raise InputError(
            f"{shown_path(binary.path)}: kernel {printable_line(kernel.name)} {fault}. "
            "Run its .cl file instead: irval then avoids that fault."
        )


def _faults_in_spills(binary: Binary, kernel: Kernel) -> Iterator[str]:
    may_have = kernel.has_stack_calls and not binary.target.has_split_sends
    if may_have and any(headerless_spills(section, binary.target) for section in _sections(binary, kernel)):
        yield _HEADERLESS_SPILL


def _faults_in_spirv(binary: Binary, kernel: Kernel, module: Module, functions: list[Function]) -> Iterator[str]:
    if packed_variables(module):
        yield _PACKED_DATA
    names = module.names()
    for function in functions:
        never_optimised = _is_unoptimised(binary) or function.head.operands[0] & FunctionControl.OptNone
        if never_optimised and any(negates_vector(module, each) for each in function.body):
            yield _NEGATED_VECTOR
        if function.head.operands[0] & FunctionControl.DontInline and (
            changed_parameters(module, function) or (not never_optimised and returns_struct(module, function))
        ):
            yield _STRUCT_BY_VALUE
        if has_tangled_goto(module, function, names):
            yield _BACKWARD_GOTO
        for called in (faulty_built_in(module, each) for each in function.body):
            if called in _REFUSED_CALLS:
                yield f"calls {_REFUSED_CALLS[called]}, which ocloc's library gets wrong"
    divides = any(each.opcode in (Op.SDiv, Op.SRem) for function in functions for each in function.body)
    if divides and _divides_signed_as_unsigned(_code(binary, kernel)):
        yield _MIXED_DIVISION


def _faults_in_code(binary: Binary, kernel: Kernel) -> Iterator[str]:
    """With no SPIR-V to tell, what only looks like a fault counts as one."""
    code = list(_code(binary, kernel))
    if _is_unoptimised(binary) and any(map(_negates_floats, code)):
        yield _MAYBE_NEGATED_VECTOR
    if _divides_signed_as_unsigned(code):
        yield _MIXED_DIVISION
    constants = _constants(code)
    if _GAMMA_COEFFICIENT in constants:
        yield _MAYBE_CALLS.format(_REFUSED_CALLS[BuiltIn.TGAMMA])
    if _MAD_SAT_LIMIT in constants or _selects_limit_of_long(code):
        yield _MAYBE_CALLS.format("add_sat or mad_sat on longs, or rhadd on ulongs")
    if any(_jumps_back_past_waiters(section) for section in _sections(binary, kernel)):
        yield _MAYBE_BACKWARD_GOTO


def _is_unoptimised(binary: Binary) -> bool:
    return "-cl-opt-disable" in binary.build_options


def functions_of(module: Module, kernel: str) -> list[Function]:
    """The kernel and all that it calls."""
    by_id = {function.head.result: function for function in module.functions}
    entry = module.kernels().get(kernel)
    found = module.functions[:] if entry is None else [by_id[entry]]
    for function in found:
        called = {by_id[each.operands[0]] for each in function.body if each.opcode == Op.FunctionCall}
        found += called.difference(found)
    return found


def _sections(binary: Binary, kernel: Kernel) -> Iterator[list[isa.Decoded]]:
    for section in (kernel.text, *binary.library):
        yield [each for each in isa.decode_all(section.data, binary.target) if isinstance(each, isa.Decoded)]


def _code(binary: Binary, kernel: Kernel) -> Iterator[isa.Instruction]:
    return (each.instruction for section in _sections(binary, kernel) for each in section)


def _constants(code: Iterable[isa.Instruction]) -> set[int]:
    return {each.bits for instruction in code for each in instruction.srcs if isinstance(each, Imm)}


def _selects_limit_of_long(code: Iterable[isa.Instruction]) -> bool:
    """Only a `mov` takes a constant of 64 bits, so a `sel` finds it in a register."""
    holds_it: dict[tuple[int, int], bool] = {}
    for instruction in code:
        reads_it = any(
            each.bits in (2**63 - 1, 2**63) if isinstance(each, Imm) else holds_it.get((each.nr, each.offset))
            for each in instruction.srcs
            if each.type in (Type.Q, Type.UQ)
        )
        if reads_it and (instruction.op is isa.Op.SEL or instruction.pred is not None):
            return True
        if (dst := instruction.dst) and dst.file is File.GRF:
            holds_it[dst.nr, dst.offset] = reads_it and instruction.op is isa.Op.MOV
    return False


def _jumps_back_past_waiters(section: list[isa.Decoded]) -> bool:
    """Whether a whole thread jumps back, around another loop, while some channels wait beyond that jump."""
    branches = [
        (each.instruction.op, each.offset, each.offset + distance)
        for each in section
        if isinstance(distance := each.instruction.uip or each.instruction.jip, int)
    ]
    for op, end, start in branches:
        if op is isa.Op.JMPI and start < end:
            inner = [(kind, at, target) for kind, at, target in branches if start <= at < end]
            leaves_waiters = any(kind is isa.Op.GOTO and target > end for kind, _, target in inner)
            if leaves_waiters and any(target < at for _, at, target in inner):
                return True
    return False


def _negates_floats(instruction: isa.Instruction) -> bool:
    negated = (each for each in instruction.srcs if isinstance(each, Reg) and each.negate)
    return instruction.op is isa.Op.MOV and any(each.type.is_float for each in negated)


def _divides_signed_as_unsigned(code: Iterable[isa.Instruction]) -> bool:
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
