"""One instruction as text, in the syntax that Intel's assembler, iga64, reads."""

import math

from irval.backend_gen.isa.dialect import COUNTED_IN_BYTES, FIRST_MME, as_align1, source_modifiers, without_unwritable
from irval.backend_gen.isa.errors import EncodeError
from irval.backend_gen.isa.explain import explain_send
from irval.backend_gen.isa.instruction import Instruction, Label
from irval.backend_gen.isa.opcodes import LOGIC_OPS, Form, Op, Pred, ThreadControl
from irval.backend_gen.isa.operands import NO_MME, File, Imm, Operand, Reg, Type, channel_letters, imm
from irval.backend_gen.isa.targets import Target
from irval.errors import require_type

_WITHOUT_NUMBER = {File.NULL, File.CE, File.SP, File.IP}
_WITHOUT_SUBREGISTER = {File.NULL, File.CE, File.IP}
_WITH_BRANCH_CONTROL = {Op.IF, Op.ELSE, Op.GOTO}
_WITHOUT_CHANNELS = {Op.JMPI, Op.WAIT, Op.NOP, Op.ILLEGAL}
# How the region of each source of a three-source instruction is written.
_TERNARY_SCALAR = ("<0;0>", "<0;0>", "<0>")
_TERNARY_PACKED = ("<2;1>", "<2;1>", "<1>")
_EOT_BIT = 0x20  # In the extended descriptor, as assembly writes it.
_DOUBLE_DIGITS = 17  # Enough to give back any double.
_SMALLEST_NORMAL = {Type.HF: 2.0**-14, Type.F: 2.0**-126, Type.DF: 2.0**-1022}


def label_at(offset: int) -> str:
    return f"L{offset}" if offset >= 0 else f"L_{-offset}"


def format_instruction(instruction: Instruction, target: Target, offset: int = 0, compacted: bool = False) -> str:
    """One line of assembly for the instruction at `offset`, with a comment if it is a send."""
    require_type("instruction", instruction, Instruction, "an Instruction")
    require_type("target", target, Target, "a Target")
    inst, left_out = without_unwritable(as_align1(instruction, target), target)
    head = f"{_predicate(inst):<12}{_mnemonic(inst)}"
    if inst.op not in _WITHOUT_CHANNELS:
        head += f" ({inst.exec_size}|M{inst.channel_offset})"
    if inst.cond or (inst.op is Op.MATH and inst.is_macro):
        head = f"{head:<27} ({inst.cond.name.lower() if inst.cond else 'eo'}){inst.flag}"
    operands = _operands(inst, target) + [_jump(inst, to, offset) for to in _jumps(inst, target)]
    line = f"{head:<37} " + " ".join(f"{operand:<19}" for operand in operands)
    if options := _options(inst, compacted):
        line = f"{line.rstrip()} {{{','.join(options)}}}"
    remarks = [explain_send(inst, target)] if inst.op.is_send else []
    if left_out:
        remarks.append(f"ALSO {', '.join(left_out)}, which iga64 cannot write here")
    return "  // ".join([line.rstrip(), *remarks])


def jump_targets(instruction: Instruction, target: Target, offset: int) -> list[int]:
    """The offsets at which a decoded instruction's jumps land."""
    return [_landing(instruction, to, offset) for to in _jumps(instruction, target) if isinstance(to, int)]


def _landing(inst: Instruction, distance: int, offset: int) -> int:
    return distance if inst.op is Op.CALLA else offset + distance


def _jumps(inst: Instruction, target: Target) -> list[int | Label]:
    has_uip = inst.op is not Op.ELSE or target.else_has_uip
    return [to for to in (inst.jip, inst.uip if has_uip else None) if to is not None]


def _jump(inst: Instruction, to: int | Label, offset: int) -> str:
    return (to.name or "<label>") if isinstance(to, Label) else label_at(_landing(inst, to, offset))


def _predicate(inst: Instruction) -> str:
    parts = ["W"] if inst.no_mask else []
    if inst.pred:
        control = "" if inst.pred is Pred.NORMAL else f".{inst.pred.name.lower()}"
        inverse = "~" if inst.pred_inverse else ""
        parts.append(f"{inverse}{inst.flag}{control}")
    return f"({'&'.join(parts)}) " if parts else ""


def _mnemonic(inst: Instruction) -> str:
    if inst.math:
        return f"math.{inst.math.name.lower()}"
    return inst.op.mnemonic + (".b" if inst.branch_control and inst.op in _WITH_BRANCH_CONTROL else "")


def _options(inst: Instruction, compacted: bool) -> list[str]:
    options = {
        "Align16": inst.align16,
        "AccWrEn": inst.acc_write,
        "Atomic": inst.thread_control is ThreadControl.ATOMIC,
        "Breakpoint": inst.breakpoint,
        "Compacted": compacted,
        "EOT": inst.eot,
        "NoDDChk": inst.no_dd_check,
        "NoDDClr": inst.no_dd_clear,
        "NoSrcDepSet": inst.no_src_dep_set,
        "Switch": inst.thread_control is ThreadControl.SWITCH,
    }
    return [option for option, is_set in options.items() if is_set]


def _operands(inst: Instruction, target: Target) -> list[str]:
    operands = [operand for operand in (inst.dst, *inst.srcs) if operand is not None]
    if inst.op.is_send:
        return [*(_bare_operand(operand, Type.UD, subreg=False) for operand in operands), " ".join(_descriptors(inst))]
    if inst.op.is_branch:
        return [_bare_operand(operand, Type.D, subreg=True) for operand in operands]
    texts = [_destination(inst, inst.dst)] if inst.dst else []
    return texts + [_source(inst, index, target) for index in range(len(inst.srcs))]


def _descriptors(inst: Instruction) -> list[str]:
    desc, ex_desc = inst.desc, inst.ex_desc
    eot = _EOT_BIT if inst.eot else 0
    return [
        _register(ex_desc) if isinstance(ex_desc, Reg) else f"0x{ex_desc | inst.sfid | eot:X}",
        _register(desc) if isinstance(desc, Reg) else f"0x{desc:08X}",
    ]


def _bare_operand(operand: Operand, usual: Type, subreg: bool) -> str:
    """An operand of a send or a branch. Its region is not written, and nor is its type if that is the `usual` one."""
    if isinstance(operand, Imm):
        return _immediate(operand)
    return _register(operand, subreg) + ("" if operand.type is usual else f":{operand.type.suffix}")


def _register(reg: Reg, subreg: bool = True) -> str:
    if reg.indirect:
        offset = f",{reg.indirect.offset}" if reg.indirect.offset else ""
        return f"r[a0.{reg.indirect.subreg}{offset}]"
    if reg.file is File.GRF:
        name = f"r{reg.nr}"
    elif reg.file is File.ACC and reg.nr >= FIRST_MME:
        name = f"mme{reg.nr - FIRST_MME}"
    else:
        name = reg.file.name.lower() + ("" if reg.file in _WITHOUT_NUMBER else str(reg.nr))
    if not reg.offset and (reg.file in _WITHOUT_SUBREGISTER or not subreg):
        return name
    return f"{name}.{reg.offset if reg.file in COUNTED_IN_BYTES else reg.subreg}"


def _macro_operand(reg: Reg) -> str:
    accumulator = "nomme" if reg.mme in (None, NO_MME) else f"mme{reg.mme}"
    return f"{_register(reg, subreg=False)}.{accumulator}"


def _destination(inst: Instruction, dst: Reg) -> str:
    if inst.is_macro:
        text = _macro_operand(dst)
    elif inst.align16:
        text = f"{_register(dst)}.{channel_letters(dst.writemask) or '_'}"
    else:
        text = f"{_register(dst)}<{dst.region.dst_stride}>"
    saturate = "(sat)" if inst.saturate else ""
    return f"{saturate}{text}:{dst.type.suffix}"


def _source(inst: Instruction, index: int, target: Target) -> str:
    src = inst.srcs[index]
    if isinstance(src, Imm):
        return _immediate(src)
    if inst.is_macro:
        text = _macro_operand(src)
    elif inst.align16 and not src.region.is_scalar:
        swizzle = "".join("xyzw"[pick] for pick in src.swizzle)
        text = f"{_register(src)}<{src.region.vstride}>.{swizzle}"
    elif inst.op.form is Form.TERNARY:
        text = _register(src) + (_TERNARY_SCALAR if src.region.is_scalar else _TERNARY_PACKED)[index]
    else:
        text = f"{_register(src)}{src.region}"
    negation = "~" if inst.op in LOGIC_OPS and target.negate_inverts_logic_sources else "-"
    return f"{source_modifiers(src, negation)}{text}:{src.type.suffix}"


def _immediate(operand: Imm) -> str:
    type = operand.type
    if type.is_vector or not type.is_signed:
        return f"0x{operand.bits:X}:{type.suffix}"
    return f"{_float(operand) if type.is_float else operand.value}:{type.suffix}"


def _float(operand: Imm) -> str:
    """The shortest decimal that gives the same bits; the bits themselves for what has none, such as a NaN."""
    value = operand.value
    if math.isfinite(value) and (value == 0 or abs(value) >= _SMALLEST_NORMAL[operand.type]):
        for digits in range(1, _DOUBLE_DIGITS + 1):
            rounded = float(f"{value:.{digits}g}")
            try:
                if imm(rounded, operand.type) == operand:
                    return repr(rounded)
            except EncodeError:  # Rounded up, past the largest value.
                continue
    return f"0x{operand.bits:X}"
