"""One instruction as text, in the syntax that Intel's assembler, iga64, reads."""

import math

from irval.backend_gen.isa.dialect import COUNTED_IN_BYTES, FIRST_MME, as_align1, without_unwritable
from irval.backend_gen.isa.instruction import Instruction, Label
from irval.backend_gen.isa.messages import explain_send
from irval.backend_gen.isa.opcodes import LOGIC_OPS, Form, Op, Pred, ThreadControl
from irval.backend_gen.isa.operands import NO_MME, File, Imm, Operand, Reg, Type, imm
from irval.backend_gen.isa.targets import EncodeError, Target

_UNNUMBERED = {File.NULL, File.CE, File.SP, File.IP}
_WHOLE = {File.NULL, File.CE, File.IP}
_WITH_BRANCH_CONTROL = {Op.IF, Op.ELSE, Op.GOTO}
_WITHOUT_CHANNELS = {Op.JMPI, Op.WAIT, Op.NOP, Op.ILLEGAL}
_EOT_BIT = 0x20
_SMALLEST_NORMAL = {Type.HF: 2.0**-14, Type.F: 2.0**-126, Type.DF: 2.0**-1022}


def label_at(offset: int) -> str:
    return f"L{offset}" if offset >= 0 else f"L_{-offset}"


def format_instruction(instruction: Instruction, target: Target, offset: int = 0, compacted: bool = False) -> str:
    """One line of assembly for the instruction at `offset`, with a comment if it is a send."""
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
    has_uip = not (inst.op is Op.ELSE and target is Target.HSW)
    return [to for to in (inst.jip, inst.uip if has_uip else None) if to is not None]


def _jump(inst: Instruction, to: int | Label, offset: int) -> str:
    return (to.name or "<label>") if isinstance(to, Label) else label_at(_landing(inst, to, offset))


def _predicate(inst: Instruction) -> str:
    parts = ["W"] if inst.no_mask else []
    if inst.pred:
        control = "" if inst.pred is Pred.NORMAL else f".{inst.pred.name.lower()}"
        parts.append(f"{'~' * inst.pred_inverse}{inst.flag}{control}")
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
        return [*(_implied(operand, Type.UD, subreg=False) for operand in operands), " ".join(_descriptors(inst))]
    if inst.op.is_branch:
        return [_implied(operand, Type.D, subreg=True) for operand in operands]
    texts = [_destination(inst, inst.dst)] if inst.dst else []
    return texts + [_source(inst, index, target) for index in range(len(inst.srcs))]


def _descriptors(inst: Instruction) -> list[str]:
    desc, ex_desc = inst.desc, inst.ex_desc
    return [
        _register(ex_desc) if isinstance(ex_desc, Reg) else f"0x{ex_desc | inst.sfid | _EOT_BIT * inst.eot:X}",
        _register(desc) if isinstance(desc, Reg) else f"0x{desc:08X}",
    ]


def _implied(operand: Operand, usual: Type, subreg: bool) -> str:
    """An operand whose region goes without saying, and whose type does if it is the `usual` one."""
    if isinstance(operand, Imm):
        return _immediate(operand)
    return _register(operand, subreg) + ("" if operand.type is usual else f":{operand.type.suffix}")


def _register(reg: Reg, subreg: bool = True) -> str:
    if reg.indirect:
        return f"r[a0.{reg.indirect.subreg}{f',{reg.indirect.offset}' if reg.indirect.offset else ''}]"
    if reg.file is File.GRF:
        name = f"r{reg.nr}"
    elif reg.file is File.ACC and reg.nr >= FIRST_MME:
        name = f"mme{reg.nr - FIRST_MME}"
    else:
        name = reg.file.name.lower() + ("" if reg.file in _UNNUMBERED else str(reg.nr))
    if not reg.offset and (reg.file in _WHOLE or not subreg):
        return name
    return f"{name}.{reg.offset if reg.file in COUNTED_IN_BYTES else reg.subreg}"


def _macro_operand(reg: Reg) -> str:
    return f"{_register(reg, subreg=False)}.{'nomme' if reg.mme in (None, NO_MME) else f'mme{reg.mme}'}"


def _destination(inst: Instruction, dst: Reg) -> str:
    if inst.is_macro:
        text = _macro_operand(dst)
    elif inst.align16:
        text = f"{_register(dst)}.{''.join(name for bit, name in enumerate('xyzw') if dst.writemask >> bit & 1) or '_'}"
    else:
        text = f"{_register(dst)}<{dst.region.dst_stride}>"
    return f"{'(sat)' * inst.saturate}{text}:{dst.type.suffix}"


def _source(inst: Instruction, index: int, target: Target) -> str:
    src = inst.srcs[index]
    if isinstance(src, Imm):
        return _immediate(src)
    vstride, width, hstride = src.region
    if inst.is_macro:
        text = _macro_operand(src)
    elif inst.align16 and not src.region.is_scalar:
        text = f"{_register(src)}<{vstride}>.{''.join('xyzw'[pick] for pick in src.swizzle)}"
    elif inst.op.form is Form.TERNARY:
        text = _register(src) + (("<0;0>", "<2;1>") if index < 2 else ("<0>", "<1>"))[not src.region.is_scalar]
    else:
        text = f"{_register(src)}<{'' if vstride is None else f'{vstride};'}{width},{hstride}>"
    negation = "~" if inst.op in LOGIC_OPS and target.gen >= 8 else "-"
    return f"{negation * src.negate}{'(abs)' * src.absolute}{text}:{src.type.suffix}"


def _immediate(operand: Imm) -> str:
    type = operand.type
    if type.is_vector or not type.is_signed:
        return f"0x{operand.bits:X}:{type.suffix}"
    return f"{_float(operand) if type.is_float else operand.value}:{type.suffix}"


def _float(operand: Imm) -> str:
    """The shortest decimal that gives the same bits; the bits themselves for what has none, such as a NaN."""
    value = operand.value
    if math.isfinite(value) and (value == 0 or abs(value) >= _SMALLEST_NORMAL[operand.type]):
        for digits in range(1, 18):
            rounded = float(f"{value:.{digits}g}")
            try:
                if imm(rounded, operand.type) == operand:
                    return repr(rounded)
            except EncodeError:  # Rounded up, past the largest value.
                continue
    return f"0x{operand.bits:X}"
