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
_CHANNELS, _FLAG_BITS = 32, 16


@rule({Op.ILLEGAL})
def illegal_opcode(it: Subject) -> Problems:
    """Opcode 0 raises an exception."""
    yield "the opcode is `illegal`"


@rule(EVERY)
def channel_group(it: Subject) -> Problems:
    """Where a mask or a flag is used, the first channel is a multiple of the execution size."""
    inst = it.inst
    if inst.channel_offset % inst.exec_size and (inst.pred or inst.cond or not inst.no_mask):
        yield f"{inst.exec_size} channels cannot start at channel {inst.channel_offset}"


@rule(EVERY)
def flag_out_of_range(it: Subject) -> Problems:
    """The channels' flag bits lie within the flag register."""
    inst = it.inst
    end = inst.flag.subreg * _FLAG_BITS + inst.channel_offset + inst.exec_size
    if (inst.pred or (inst.cond and inst.op not in (Op.SEL, Op.CSEL))) and end > _CHANNELS:
        yield f"the last channel would use bit {end - 1} of f{inst.flag.nr}"


@rule(ALU)
def execution_size(it: Subject) -> Problems:
    """Some operations have fewer than 32 channels."""
    inst, is_haswell = it.inst, it.target.gen == 7
    uses_accumulator = any(reg.file is File.ACC and is_dword(reg.type) for _, reg in it.registers)
    limits = [
        (inst.math in INTEGER_DIVISIONS, 8, "integer division"),
        (inst.op is Op.MATH and it.dst.type is Type.HF, 8, "half-float math"),
        (inst.op is Op.MATH, 16, "math"),
        (uses_accumulator or inst.op in (Op.MACH, Op.ADDC, Op.SUBB), 8, "dword work in the accumulator"),
        (is_haswell and inst.op in (Op.BFI1, Op.BFI2), 8, f"{inst.op.mnemonic} on hsw"),
        (is_haswell and not inst.no_mask, 16, "a masked instruction on hsw"),
        (inst.cond and (is_haswell or inst.op in TERNARY), 16, "this instruction with a conditional modifier"),
    ]
    for applies, limit, what in limits:
        if applies and inst.exec_size > limit:
            yield f"{what} has at most {limit} channels, not {inst.exec_size}"
            return


@rule(ALU)
def null_source(it: Subject) -> Problems:
    """A source is not the null register."""
    for name, src in it.sources:
        if src.file is File.NULL:
            yield f"{name} is null"


@rule(ALU)
def source_modifier(it: Subject) -> Problems:
    """Bit-field, carry and integer division operations take no source modifier, and logic takes only a negation."""
    op = it.inst.op
    for name, src in it.sources:
        if (src.negate or src.absolute) and (op in WITHOUT_SOURCE_MODIFIERS or it.inst.math in INTEGER_DIVISIONS):
            yield f"{name} has a modifier, and this operation takes none"
        elif op in LOGIC_OPS and it.target.gen >= 8 and (src.absolute or (src.negate and src.file is File.ACC)):
            yield f"{op.mnemonic} cannot apply this modifier to {name}"


@rule(WITHOUT_SATURATE)
def cannot_saturate(it: Subject) -> Problems:
    """Logic, bit-field operations, comparisons and a few others do not saturate."""
    if it.inst.saturate:
        yield f"{it.inst.op.mnemonic} cannot saturate"


@rule(LOGIC_OPS | WITHOUT_CONDITION | _COMPARES | {Op.SEL, Op.CSEL})
def condition(it: Subject) -> Problems:
    """Comparisons and selects have what they choose by; bit-field operations and `mach` set no flag."""
    op, cond = it.inst.op, it.inst.cond
    if op is Op.SEL and bool(cond) == bool(it.inst.pred):
        yield "sel needs either a predicate or a conditional modifier"
    elif cond is None:
        if op in _COMPARES or op is Op.CSEL:
            yield f"{op.mnemonic} needs a conditional modifier"
    elif op in WITHOUT_CONDITION or (op in LOGIC_OPS and cond in (Cond.OV, Cond.UN)):
        yield f"{op.mnemonic} cannot have the conditional modifier {cond.name.lower()}"


@rule(ALU)
def architecture_source(it: Subject) -> Problems:
    """Only src0 can be an architecture register."""
    for name, src in it.sources:
        if name != "src0" and src.file not in (File.GRF, File.NULL):
            yield f"{name} is in the {src.file.name.lower()} registers"


@rule(_COMPARES | {Op.MUL})
def accumulator_operand(it: Subject) -> Problems:
    """An integer multiply does not read the accumulator. On Haswell no multiply does, and no comparison writes it."""
    op, first, is_haswell = it.inst.op, it.inst.srcs[0], it.target.gen == 7
    if op is Op.MUL and is_file(first, File.ACC) and (is_haswell or not first.type.is_float):
        yield "src0 of this mul cannot be the accumulator"
    if op in _COMPARES and is_haswell and it.dst.file is File.ACC:
        yield f"dst of {op.mnemonic} cannot be the accumulator on hsw"


@rule({Op.MATH})
def math_operand(it: Subject) -> Problems:
    """`math` works on general registers, directly addressed. Haswell's takes no immediate and writes packed results."""
    for name, reg in it.registers:
        if reg.indirect or reg.file is not File.GRF:
            yield f"{name} is not a directly addressed general register"
    if it.target.gen == 7:
        if isinstance(it.inst.srcs[-1], Imm):
            yield "a source is an immediate"
        if it.dst.region.dst_stride != 1:
            yield f"dst has a stride of {it.dst.region.dst_stride}"


@rule(ALU)
def needs_switch(it: Subject) -> Problems:
    """A use of cr0, and on Haswell a comparison into null, is followed by a thread switch."""
    if it.inst.thread_control is ThreadControl.SWITCH:
        return
    if any(reg.file is File.CR for _, reg in it.registers):
        yield "cr0 is an operand, without {Switch}"
    elif it.inst.op in _COMPARES and it.target.gen == 7 and it.dst.file is File.NULL:
        yield "the comparison writes null, without {Switch}"


@rule({Op.JMPI, Op.WAIT})
def not_scalar(it: Subject) -> Problems:
    """`jmpi` and `wait` act on the whole thread: one channel, with NoMask."""
    if it.inst.exec_size != 1 or not it.inst.no_mask:
        yield f"{it.inst.op.mnemonic} needs an execution size of 1 and NoMask"


@rule({Op.WAIT})
def wait_operand(it: Subject) -> Problems:
    """`wait` names a notification register."""
    if not is_file(it.inst.srcs[0], File.N):
        yield "the source is not n0"


@rule(WITHOUT_PREDICATE)
def cannot_predicate(it: Subject) -> Problems:
    """`else`, `endif` and `csel` have no predicate."""
    if it.inst.pred:
        yield f"{it.inst.op.mnemonic} cannot be predicated"
