"""Rewriting an instruction so that Intel's assembly can express it. That syntax says less than the bits can."""

from typing import Any

from attrs import evolve

from irval.backend_gen.isa.instruction import Instruction
from irval.backend_gen.isa.opcodes import (
    WITHOUT_CONDITION,
    WITHOUT_PREDICATE,
    WITHOUT_SATURATE,
    WITHOUT_SOURCE_MODIFIERS,
    Form,
    Op,
    Pred,
    ThreadControl,
)
from irval.backend_gen.isa.operands import FULL_WRITEMASK, NO_MME, XYZW, File, Operand, Reg, Region
from irval.backend_gen.isa.targets import Target

FIRST_MME = 2  # acc2 to acc9 are called mme0 to mme7.
COUNTED_IN_BYTES = {File.MSG, File.FC}  # Their subregister numbers are not scaled by the type.
# The one element that a three-source instruction writes, by its type's size, its execution size and its write mask.
_SINGLE_ELEMENTS = {
    **{(size, 4, 1 << element): element for size in (2, 4) for element in range(4)},
    (8, 2, 0b0011): 0,
    (8, 2, 0b1100): 1,
}


def as_align1(inst: Instruction, target: Target) -> Instruction:
    """The same operation with `align16` off. One that needs its swizzles or write mask comes back as it is."""
    has_align16_predicate = inst.pred is not None and inst.pred >= Pred.X
    if not inst.align16 or inst.op.is_branch or has_align16_predicate:
        return inst
    if inst.op.is_send or inst.is_macro or inst.dst is None:
        return evolve(inst, align16=False)
    dst, exec_size, sources = inst.dst, inst.exec_size, inst.srcs
    if inst.op.form is Form.TERNARY:
        element = _SINGLE_ELEMENTS.get((dst.type.size, exec_size, dst.writemask))
        if element is not None:
            dst, exec_size = evolve(dst.advance(element * dst.type.size), writemask=FULL_WRITEMASK), 1
    elif any(isinstance(src, Reg) and src.region.vstride != src.region.width for src in sources):
        return inst
    else:
        if _is_saved_mme(dst, dst.writemask, target):
            dst = evolve(dst, nr=FIRST_MME + dst.writemask, writemask=FULL_WRITEMASK)
        sources = tuple(_packed(src, target) for src in sources)
    if dst.writemask != FULL_WRITEMASK or any(isinstance(src, Reg) and src.swizzle != XYZW for src in sources):
        return inst
    return evolve(inst, exec_size=exec_size, dst=dst, srcs=sources, align16=False)


def _is_saved_mme(reg: Reg, number: int, target: Target) -> bool:
    """A math macro's accumulator is saved and restored as acc2, with its number in the channel bits."""
    return target.has_math_macros and (reg.file, reg.nr) == (File.ACC, FIRST_MME) and number < NO_MME


def _packed(src: Operand, target: Target) -> Operand:
    if not isinstance(src, Reg):
        return src
    number = src.swizzle[0] | src.swizzle[1] << 2  # The low four bits of the swizzle field.
    if _is_saved_mme(src, number, target):
        src = evolve(src, nr=FIRST_MME + number, swizzle=XYZW)
    return evolve(src, region=Region(1, 1, 0))


def source_modifiers(src: Reg, negation: str = "-") -> str:
    """What assembly writes before a source that is negated or made absolute."""
    return (negation if src.negate else "") + ("(abs)" if src.absolute else "")


def without_unwritable(inst: Instruction, target: Target) -> tuple[Instruction, list[str]]:
    """The instruction without what iga64 refuses or drops, and those things in words."""
    op = inst.op
    cleared: dict[str, Any] = {}
    left_out = []

    def clear(wording: str, **defaults: Any) -> None:
        left_out.append(wording)
        cleared.update(defaults)

    # Mesa negates the sources of Haswell's math, and the encoding has the bits; only the assembler objects.
    if op in WITHOUT_SOURCE_MODIFIERS or (op is Op.MATH and target.has_restricted_math_operands):
        plain = tuple(evolve(src, negate=False, absolute=False) if isinstance(src, Reg) else src for src in inst.srcs)
        for index, src in enumerate(inst.srcs):
            if isinstance(src, Reg) and (src.negate or src.absolute):
                clear(f"{source_modifiers(src)}src{index}", srcs=plain)
    if inst.saturate and op in WITHOUT_SATURATE:
        clear("(sat)", saturate=False)
    if inst.cond and op in WITHOUT_CONDITION:
        clear(f"({inst.cond.name.lower()}){inst.flag}", cond=None)
    if inst.pred and op in WITHOUT_PREDICATE:
        clear(f"a predicate on {inst.flag}", pred=None)
    if inst.thread_control and op.is_send and not target.has_send_thread_control:
        clear(f"{{{inst.thread_control.name.title()}}}", thread_control=ThreadControl.NORMAL)
    for name, reg in zip(("dst", "src0", "src1", "src2"), (inst.dst, *inst.srcs), strict=False):
        if isinstance(reg, Reg) and reg.offset % reg.type.size and reg.file not in COUNTED_IN_BYTES:
            left_out.append(f"{name} at byte {reg.offset}")
    return (evolve(inst, **cleared) if cleared else inst), left_out
