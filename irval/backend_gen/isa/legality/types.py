"""Rules about data types and conversions."""

from collections.abc import Iterable

from irval.backend_gen.isa.legality.rule import ALU, BASIC, Problems, Subject, is_dword, rule
from irval.backend_gen.isa.opcodes import LOGIC_OPS, MathFn, Op
from irval.backend_gen.isa.operands import OWORD_BYTES, File, Reg, Type

_Types = frozenset[Type]
_FLOATS = frozenset({Type.F, Type.HF, Type.DF})
_SINGLES = frozenset({Type.F})
_INTEGERS = frozenset(type for type in Type if not type.is_float)
_NARROW = frozenset(type for type in _INTEGERS if type.size <= 4)
_DWORDS = frozenset({Type.D, Type.UD})
_WORDS = frozenset({Type.W, Type.UW})


def _each(ops: Iterable[Op], sources: _Types, dst: _Types) -> dict[Op, tuple[_Types, _Types]]:
    return dict.fromkeys(ops, (sources, dst))


# The types that an opcode's sources, and its destination, may have.
_OPERAND_TYPES = (
    _each(LOGIC_OPS | {Op.SHL, Op.SHR, Op.ASR}, _INTEGERS, _INTEGERS)
    | _each({Op.AVG}, _NARROW, _NARROW)
    | _each({Op.CBIT, Op.FBL}, _NARROW, _DWORDS)
    | _each({Op.BFREV, Op.BFE, Op.BFI1, Op.BFI2, Op.FBH, Op.LZD}, _DWORDS, _DWORDS)
    | _each({Op.ADDC, Op.SUBB, Op.MACH}, _DWORDS | _WORDS, _DWORDS)
    | _each({Op.FRC, Op.RNDD, Op.RNDE, Op.RNDU, Op.RNDZ, Op.LRP}, _SINGLES, _SINGLES)
    | _each({Op.DP2, Op.DP3, Op.DP4, Op.DPH, Op.LINE, Op.PLN}, _SINGLES, _SINGLES)
    | _each({Op.MAD, Op.MADM}, _FLOATS, _FLOATS)
    | _each({Op.CSEL}, _SINGLES | {Type.HF}, _SINGLES | {Type.HF})
    | _each({Op.F32TO16}, _SINGLES, _WORDS | {Type.UD})
    | _each({Op.F16TO32}, _WORDS, _SINGLES)
)
_CONVERTING = frozenset({Op.MOV, Op.CMP, Op.CMPN, Op.F32TO16})
INTEGER_DIVISIONS = frozenset({MathFn.IDIV, MathFn.IQOT, MathFn.IREM})


def _names(types: _Types) -> str:
    return ", ".join(f":{type.suffix}" for type in Type if type in types and not type.is_vector)


@rule({*_OPERAND_TYPES, Op.MATH})
def opcode_type(subject: Subject) -> Problems:
    """An opcode's operands have types that it works on."""
    function = subject.inst.math
    if function is None:
        sources, dst = _OPERAND_TYPES[subject.inst.op]
    elif function in INTEGER_DIVISIONS:
        sources = dst = _DWORDS
    elif function.is_macro:
        sources = dst = _FLOATS
    else:
        sources = dst = _SINGLES | {Type.HF} if subject.target.has_half_math else _SINGLES
    if subject.dst.type not in dst:
        yield f"dst is :{subject.dst.type.suffix}, not one of {_names(dst)}"
    for index, type in enumerate(subject.source_types):
        if type not in sources:
            yield f"src{index} is :{type.suffix}, not one of {_names(sources)}"


@rule(ALU)
def mixed_source_types(subject: Subject) -> Problems:
    """Sources are all integers or all one float type. Skylake can mix :f and :hf."""
    first, *others = subject.source_types
    for other in others:
        is_mixed_mode = {first, other} == {Type.F, Type.HF} and subject.target.has_mixed_float
        if other is not first and (first.is_float or other.is_float) and not is_mixed_mode:
            yield f"the sources mix :{first.suffix} and :{other.suffix}"


@rule(ALU)
def no_direct_conversion(subject: Subject) -> Problems:
    """Nothing converts between 64-bit and byte or half types. Only `mov` converts :df, or a float to an integer."""
    dst = subject.dst.type
    for type in subject.source_types:
        small, large = sorted((type, dst), key=lambda each: each.size)
        converts_double = (type is Type.DF) != (dst is Type.DF)
        makes_integer = type.is_float and not dst.is_float
        if large.size == 8 and (small.size == 1 or small is Type.HF):
            yield f"there is no conversion from :{type.suffix} to :{dst.suffix}"
        elif subject.inst.op not in _CONVERTING and (converts_double or makes_integer):
            yield f"{subject.inst.op.mnemonic} cannot convert from :{type.suffix} to :{dst.suffix}"


def _is_packed_bytes(subject: Subject) -> bool:
    return subject.dst.type.size == 1 and subject.dst.region.dst_stride == 1 and subject.inst.exec_size > 1


@rule(BASIC)
def packed_byte_dst(subject: Subject) -> Problems:
    """Only a plain `mov` of bytes can write consecutive bytes."""
    if _is_packed_bytes(subject) and not subject.is_raw_move:
        yield f"dst is packed :{subject.dst.type.suffix}, and this is no plain move of bytes"


@rule(BASIC)
def narrowing_dst(subject: Subject) -> Problems:
    """A destination narrower than the operation is strided and aligned as if it were as wide."""
    dst, wide = subject.dst, subject.execution_type_size
    if wide <= dst.type.size or subject.inst.exec_size == 1 or _is_packed_bytes(subject):
        return
    if subject.is_mixed_float and subject.target.has_mixed_float:
        return
    is_byte, step = dst.type.size == 1, dst.region.dst_stride * dst.type.size
    # Intel's compiler also spreads the result of byte arithmetic one to a dword.
    if step != wide and not (is_byte and (subject.is_raw_move or step == 4)) and not subject.inst.align16:
        yield f"the operation is {wide} bytes wide, so a :{dst.type.suffix} dst needs stride {wide // dst.type.size}"
    allowed_offsets = (0, 1) if is_byte else (0,)
    if dst.offset % wide not in allowed_offsets:
        yield f"the operation is {wide} bytes wide, and dst starts at byte {dst.offset}"


@rule(BASIC, only_if=lambda target: target.has_half_type)
def half_integer_conversion(subject: Subject) -> Problems:
    """A conversion between :hf and an integer writes one element in each dword, from the start of a dword."""
    dst = subject.dst
    converts = any(Type.HF in (type, dst.type) and type.is_float != dst.type.is_float for type in subject.source_types)
    is_spread = dst.region.dst_stride * dst.type.size == 4 and not dst.offset % 4
    if converts and subject.inst.exec_size > 1 and subject.inst.op not in (Op.CMP, Op.CMPN) and not is_spread:
        yield f"dst is :{dst.type.suffix} with a stride of {dst.region.dst_stride}, from byte {dst.offset}"


@rule(ALU, only_if=lambda target: target.has_half_type)
def mixed_float(subject: Subject) -> Problems:
    """Arithmetic on both :f and :hf needs Skylake and direct sources. A packed :hf result is one aligned oword."""
    if not subject.is_mixed_float:
        return
    if not subject.target.has_mixed_float and subject.inst.op is not Op.MOV:
        yield f"only mov can have both :f and :hf operands on {subject.target}"
    if any(src.indirect for _, src in subject.sources):
        yield "a source is indirect"
    if subject.dst.type is Type.HF and subject.dst.region.dst_stride == 1:
        if subject.dst.offset % OWORD_BYTES:
            yield f"dst is packed :hf from byte {subject.dst.offset}"
        if subject.inst.exec_size > 8:
            yield f"dst is packed :hf of {subject.inst.exec_size} channels, and an oword holds 8"


@rule(BASIC)
def vector_immediate(subject: Subject) -> Problems:
    """With a vector immediate, the destination is 16-byte aligned and steps by the size of the vector's elements."""
    type, dst = subject.inst.srcs[-1].type, subject.dst
    step = dst.region.dst_stride * dst.type.size
    # Intel's compiler builds a pair of dword addresses from a :uv.
    if type.is_vector and (dst.offset % OWORD_BYTES or (step != type.size and subject.inst.exec_size > 2)):
        yield f":{type.suffix} needs {type.size}-byte steps from an aligned start, not {step} from byte {dst.offset}"


@rule({Op.MUL})
def multiply_types(subject: Subject) -> Problems:
    """An integer multiply has no 64-bit source, puts a dword before a narrower source, and then sets no flag."""
    first, second = subject.source_types
    if first.is_float:
        return
    if 8 in (first.size, second.size):
        yield "a source is a 64-bit integer"
    elif first.size < 4 and is_dword(second):
        yield f"src0 is :{first.suffix} and src1 is :{second.suffix}; the dword must come first"
    elif is_dword(first):
        if subject.dst.type.is_float:
            yield "a dword product cannot go to a float dst"
        elif subject.dst.type.size < 8 and (subject.inst.saturate or subject.inst.cond):
            yield "a dword product cannot saturate or set a flag"
        elif is_dword(second) and subject.dst.file is File.ACC and not subject.target.can_accumulate_dword_product:
            yield f"a product of two dwords cannot go to the accumulator on {subject.target}"


@rule({Op.MUL}, only_if=lambda target: not target.has_dword_multiply, reads_numbers=True)
def multiply_truncates(subject: Subject) -> Problems:
    """Haswell multiplies by the low 16 bits of src1 only, which is of use just before a `mach`."""
    factor = subject.inst.srcs[1]
    if is_dword(factor.type) and subject.dst.file is not File.ACC and (isinstance(factor, Reg) or factor.bits > 0xFFFF):
        yield "src1 is a dword, and its upper half would be ignored"
