"""Rules about particular opcodes, modifiers, channels and architecture registers."""

from irval.backend_gen.isa.legality.rule import ALU, EVERY, TERNARY, Problems, Subject, is_dword, is_file, rule
from irval.backend_gen.isa.legality.types import INTEGER_DIVISIONS
from irval.backend_gen.isa.opcodes import (
    LOGIC_OPS,
    WITHOUT_CONDITION,
    WITHOUT_PREDICATE,
    WITHOUT_SATURATE,
    WITHOUT_SOURCE_MODIFIERS,
    Cond,
    Op,
    ThreadControl,
)
from irval.backend_gen.isa.operands import File, Imm, Type

_COMPARES = frozenset({Op.CMP, Op.CMPN})
_FLAG_REGISTER_BITS, _FLAG_SUBREGISTER_BITS = 32, 16


@rule({Op.ILLEGAL})
def illegal_opcode(subject: Subject) -> Problems:
    """Opcode 0 raises an exception."""
    yield "the opcode is `illegal`"


@rule(EVERY)
def channel_group(subject: Subject) -> Problems:
    """Where a mask or a flag is used, the first channel is a multiple of the execution size."""
    inst = subject.inst
    if inst.channel_offset % inst.exec_size and (inst.pred or inst.cond or not inst.no_mask):
        yield f"{inst.exec_size} channels cannot start at channel {inst.channel_offset}"


@rule(EVERY)
def flag_out_of_range(subject: Subject) -> Problems:
    """The channels' flag bits lie within the flag register."""
    inst = subject.inst
    end = inst.flag.subreg * _FLAG_SUBREGISTER_BITS + inst.channel_offset + inst.exec_size
    if (inst.pred or (inst.cond and inst.op not in (Op.SEL, Op.CSEL))) and end > _FLAG_REGISTER_BITS:
        yield f"the last channel would use bit {end - 1} of f{inst.flag.nr}"


@rule(ALU)
def execution_size(subject: Subject) -> Problems:
    """Some operations have fewer than 32 channels."""
    inst, target = subject.inst, subject.target
    uses_accumulator = any(reg.file is File.ACC and is_dword(reg.type) for _, reg in subject.registers)
    can_flag_32 = target.has_full_simd32 and inst.op not in TERNARY
    limits = [
        (inst.math in INTEGER_DIVISIONS, 8, "integer division"),
        (inst.op is Op.MATH and subject.dst.type is Type.HF, 8, "half-float math"),
        (inst.op is Op.MATH, 16, "math"),
        (uses_accumulator or inst.op in (Op.MACH, Op.ADDC, Op.SUBB), 8, "dword work in the accumulator"),
        (inst.op in (Op.BFI1, Op.BFI2) and not target.has_simd16_bit_insert, 8, f"{inst.op.mnemonic} on {target}"),
        (not inst.no_mask and not target.has_full_simd32, 16, f"a masked instruction on {target}"),
        (inst.cond and not can_flag_32, 16, "this instruction with a conditional modifier"),
    ]
    for applies, limit, what in limits:
        if applies and inst.exec_size > limit:
            yield f"{what} has at most {limit} channels, not {inst.exec_size}"
            return


@rule(ALU)
def null_source(subject: Subject) -> Problems:
    """A source is not the null register."""
    for name, src in subject.sources:
        if src.file is File.NULL:
            yield f"{name} is null"


@rule(ALU)
def source_modifier(subject: Subject) -> Problems:
    """Bit-field, carry and integer division operations take no source modifier, and logic takes only a negation."""
    op = subject.inst.op
    only_inverts = op in LOGIC_OPS and subject.target.negate_inverts_logic_sources
    for name, src in subject.sources:
        if (src.negate or src.absolute) and (op in WITHOUT_SOURCE_MODIFIERS or subject.inst.math in INTEGER_DIVISIONS):
            yield f"{name} has a modifier, and this operation takes none"
        elif only_inverts and (src.absolute or (src.negate and src.file is File.ACC)):
            yield f"{op.mnemonic} cannot apply this modifier to {name}"


@rule(WITHOUT_SATURATE)
def cannot_saturate(subject: Subject) -> Problems:
    """Logic, bit-field operations, comparisons and a few others do not saturate."""
    if subject.inst.saturate:
        yield f"{subject.inst.op.mnemonic} cannot saturate"


@rule(LOGIC_OPS | WITHOUT_CONDITION | _COMPARES | {Op.SEL, Op.CSEL})
def condition(subject: Subject) -> Problems:
    """A comparison or `csel` has a condition, and `sel` has that or a predicate. Bit fields and `mach` set no flag."""
    op, cond = subject.inst.op, subject.inst.cond
    if op is Op.SEL and bool(cond) == bool(subject.inst.pred):
        yield "sel needs either a predicate or a conditional modifier"
    elif cond is None:
        if op in _COMPARES or op is Op.CSEL:
            yield f"{op.mnemonic} needs a conditional modifier"
    elif op in WITHOUT_CONDITION or (op in LOGIC_OPS and cond in (Cond.OV, Cond.UN)):
        yield f"{op.mnemonic} cannot have the conditional modifier {cond.name.lower()}"


@rule(ALU)
def architecture_source(subject: Subject) -> Problems:
    """Only src0 can be an architecture register."""
    for name, src in subject.sources:
        if name != "src0" and src.file not in (File.GRF, File.NULL):
            yield f"{name} is in the {src.file.name.lower()} registers"


@rule(_COMPARES | {Op.MUL})
def accumulator_operand(subject: Subject) -> Problems:
    """An integer multiply does not read the accumulator. On Haswell no multiply does, and no comparison writes it."""
    op, first = subject.inst.op, subject.inst.srcs[0]
    is_restricted = subject.target.has_restricted_accumulator
    if op is Op.MUL and is_file(first, File.ACC) and (is_restricted or not first.type.is_float):
        yield "src0 of this mul cannot be the accumulator"
    if op in _COMPARES and is_restricted and subject.dst.file is File.ACC:
        yield f"dst of {op.mnemonic} cannot be the accumulator on {subject.target}"


@rule({Op.MATH})
def math_operand(subject: Subject) -> Problems:
    """`math` works on general registers, directly addressed. Haswell's takes no immediate and writes packed results."""
    for name, reg in subject.registers:
        if reg.indirect or reg.file is not File.GRF:
            yield f"{name} is not a directly addressed general register"
    if subject.target.has_restricted_math_operands:
        if isinstance(subject.inst.srcs[-1], Imm):
            yield "a source is an immediate"
        if subject.dst.region.dst_stride != 1:
            yield f"dst has a stride of {subject.dst.region.dst_stride}"


@rule(ALU)
def needs_switch(subject: Subject) -> Problems:
    """A use of cr0, and on Haswell a comparison into null, is followed by a thread switch."""
    if subject.inst.thread_control is ThreadControl.SWITCH:
        return
    if any(reg.file is File.CR for _, reg in subject.registers):
        yield "cr0 is an operand, without {Switch}"
    elif subject.inst.op in _COMPARES and subject.target.null_compare_needs_switch and subject.dst.file is File.NULL:
        yield "the comparison writes null, without {Switch}"


@rule({Op.JMPI, Op.WAIT})
def not_scalar(subject: Subject) -> Problems:
    """`jmpi` and `wait` act on the whole thread: one channel, with NoMask."""
    if subject.inst.exec_size != 1 or not subject.inst.no_mask:
        yield f"{subject.inst.op.mnemonic} needs an execution size of 1 and NoMask"


@rule({Op.WAIT})
def wait_operand(subject: Subject) -> Problems:
    """`wait` names a notification register."""
    if not is_file(subject.inst.srcs[0], File.N):
        yield "the source is not n0"


@rule(WITHOUT_PREDICATE)
def cannot_predicate(subject: Subject) -> Problems:
    """`else`, `endif` and `csel` have no predicate."""
    if subject.inst.pred:
        yield f"{subject.inst.op.mnemonic} cannot be predicated"
