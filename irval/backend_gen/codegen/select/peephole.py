"""Small clean-ups of machine code, before registers are allocated and after."""

from __future__ import annotations

from collections import Counter

from irval.backend_gen.codegen.machine import FLOW, Inst, Pseudo, View
from irval.backend_gen.isa import Cond, Op, null
from irval.backend_gen.isa.opcodes import LOGIC_OPS
from irval.backend_gen.isa.operands import File, Imm, Reg

_WINDOW = 12  # How far back the producer of a compared value is looked for.
_MAX_PREDICATED = 6  # The longest `if` that predicates replace, in instructions.
_JUMPS = (Op.BREAK, Op.CONT)
_FLOAT_RESULTS = frozenset({Op.ADD, Op.MUL, Op.MAD, Op.RNDD, Op.RNDU, Op.RNDZ, Op.RNDE, Op.FRC})


def remove_unread(code: list[Inst]) -> list[Inst]:
    """Drop what computes only values that nothing reads."""
    reads = Counter(reg for inst in code for reg in inst.reads() if not (inst.partial and reg in inst.writes()))
    kept = []
    for inst in reversed(code):
        dst = inst.dst
        is_unread = isinstance(dst, View) and not reads[dst.reg]
        if inst.flag_is_read:
            if dst and is_unread and inst.op is not Op.MAD:  # A three-source instruction cannot write null.
                inst.dst = null(dst.type)
        elif is_unread or _is_null(dst):
            reads.subtract(reg for reg in inst.reads() if reg not in inst.writes())
            continue
        kept.append(inst)
    return kept[::-1]


def _is_null(dst: View | Reg | None) -> bool:
    return isinstance(dst, Reg) and dst.file is File.NULL


def fold_comparisons(code: list[Inst]) -> list[Inst]:
    """Let the instruction that computes a value set the flag, where the value is compared with zero."""
    kept: list[Inst] = []
    for inst in code:
        producer = _producer(inst, kept) if inst.op is Op.CMP and _is_null(inst.dst) and not inst.predicate else None
        if producer is None:
            kept.append(inst)
        else:
            producer.cond, producer.flag, producer.flag_is_read = inst.cond, inst.flag, True
    return kept


def _producer(comparison: Inst, before: list[Inst]) -> Inst | None:
    value, zero = comparison.srcs
    if not (isinstance(value, View) and value.is_whole and isinstance(zero, Imm) and zero.bits == 0):
        return None
    for inst in reversed(before[-_WINDOW:]):
        if value.reg in inst.writes():
            if inst.cond or inst.predicate or inst.saturate or inst.partial or inst.width != comparison.width:
                return None
            if not isinstance(inst.dst, View) or inst.dst.type.is_float != value.type.is_float:
                return None
            if value.type.is_float:
                return inst if inst.op in _FLOAT_RESULTS else None
            # An integer's sign is taken before it wraps, and a sum that wraps to zero is not zero.
            return inst if inst.op in LOGIC_OPS and comparison.cond in (Cond.EQ, Cond.NE) else None
        if inst.op in FLOW or (inst.flag == comparison.flag and (inst.sets_flag or inst.reads_flag)):
            return None
    return None


def predicate_branches(code: list[Inst]) -> list[Inst]:
    """Replace each short `if` by predicates, and let a `break` at the end of a loop become the loop's condition."""
    out: list[Inst] = []
    branches: list[int | None] = []  # Where each open `if` is in `out`, or None if it has been closed early.
    continued: list[bool] = []  # Whether each open loop has a `continue`.
    for inst in code:
        if inst.op is Op.ELSE:
            branches[-1] = _begin_else(inst, out, branches[-1])
            continue
        if inst.op is Op.ENDIF:
            _end_if(inst, out, branches.pop())
            continue
        if inst.op is Op.IF:
            branches.append(len(out))
        elif inst.op is Pseudo.DO:
            continued.append(False)
        elif inst.op is Op.CONT:
            continued[-1] = True
        elif inst.op is Op.WHILE:
            if out[-1].op is Op.CONT:
                out.pop()
            if not continued.pop() and out[-1].op is Op.BREAK and out[-1].predicate:
                last_break = out.pop()
                inst.predicate, inst.flag = -last_break.predicate, last_break.flag
        out.append(inst)
    return out


def _begin_else(inst: Inst, out: list[Inst], start: int | None) -> int | None:
    """Returns `start`, or None if the `if` is closed here because its first arm ends in a jump."""
    if start == len(out) - 1:
        out[-1].predicate = -out[-1].predicate  # The first arm is empty.
    elif out[-1].op in _JUMPS and not out[-1].predicate:
        _end_if(Inst(Op.ENDIF, inst.width), out, start)
        return None
    else:
        out.append(inst)
    return start


def _end_if(inst: Inst, out: list[Inst], start: int | None) -> None:
    if start is None:
        return
    if out[-1].op is Op.ELSE:
        out.pop()
    body = out[start + 1 : start + _MAX_PREDICATED + 2]
    if len(body) > _MAX_PREDICATED or not all(inner.op is Op.ELSE or _can_predicate(inner) for inner in body):
        out.append(inst)
        return
    sense, flag = out[start].predicate, out[start].flag
    del out[start:]
    for inner in body:
        if inner.op is Op.ELSE:
            sense = -sense
        else:
            inner.predicate, inner.flag = sense, flag
            out.append(inner)


def _can_predicate(inst: Inst) -> bool:
    plain = isinstance(inst.op, Op) and (inst.op in _JUMPS or inst.op not in FLOW)
    return plain and not (inst.no_mask or inst.cond or inst.reads_flag)
