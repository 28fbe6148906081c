"""Small clean-ups of machine code, before registers are allocated and after."""

from __future__ import annotations

from collections import Counter

from irval.backend_gen.codegen.machine import FLOW, Inst, Pseudo, View
from irval.backend_gen.isa import LOGIC_OPS, Cond, File, Imm, Op, Reg, null

_WINDOW = 12
_MAX_PREDICATED = 6
_JUMPS = (Op.BREAK, Op.CONT)
_FLOAT_RESULTS = frozenset({Op.ADD, Op.MUL, Op.MAD, Op.RNDD, Op.RNDU, Op.RNDZ, Op.RNDE, Op.FRC})


def remove_unread(code: list[Inst]) -> list[Inst]:
    """Drop what computes only values that nothing reads."""
    reads = Counter(reg for inst in code for reg in inst.reads() if not (inst.partial and reg in inst.writes()))
    kept = []
    for inst in reversed(code):
        dst = inst.dst
        if isinstance(dst, View) and not reads[dst.reg] and inst.flag_is_read:
            inst.dst = dst if inst.op is Op.MAD else null(dst.type)
        elif (isinstance(dst, View) and not reads[dst.reg]) or (_is_null(dst) and not inst.flag_is_read):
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
    for inst in before[: -_WINDOW - 1 : -1]:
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
    # For each open `if`, where it and its `else` are in `out`; nothing if it has been closed early.
    branches: list[list[int]] = []
    continued: list[bool] = []
    for inst in code:
        if inst.op is Op.ELSE:
            _begin_else(inst, out, branches[-1])
            continue
        if inst.op is Op.ENDIF:
            _end_if(inst, out, branches.pop())
            continue
        if inst.op is Op.IF:
            branches.append([len(out)])
        elif inst.op is Pseudo.DO:
            continued.append(False)
        elif inst.op is Op.CONT:
            continued[-1] = True
        elif inst.op is Op.WHILE:
            if out[-1].op is Op.CONT:
                out.pop()
            if not continued.pop() and out[-1].op is Op.BREAK and out[-1].predicate:
                inst.predicate, inst.flag = -out[-1].predicate, out.pop().flag
        out.append(inst)
    return out


def _begin_else(inst: Inst, out: list[Inst], branch: list[int]) -> None:
    if len(out) == branch[0] + 1:
        out[-1].predicate *= -1
    elif out[-1].op in _JUMPS and not out[-1].predicate:
        _end_if(Inst(Op.ENDIF, inst.width), out, branch)
        branch.clear()
    else:
        branch.append(len(out))
        out.append(inst)


def _end_if(inst: Inst, out: list[Inst], branch: list[int]) -> None:
    if not branch:
        return
    if out[-1].op is Op.ELSE:
        out.pop()
    start = branch[0]
    body = out[start + 1 : start + _MAX_PREDICATED + 2]
    if len(body) > _MAX_PREDICATED or not all(it.op is Op.ELSE or _can_predicate(it) for it in body):
        out.append(inst)
        return
    sense, flag = out[start].predicate, out[start].flag
    del out[start:]
    for it in body:
        if it.op is Op.ELSE:
            sense = -sense
        else:
            it.predicate, it.flag = sense, flag
            out.append(it)


def _can_predicate(inst: Inst) -> bool:
    plain = isinstance(inst.op, Op) and (inst.op in _JUMPS or inst.op not in FLOW)
    return plain and not (inst.no_mask or inst.cond or inst.reads_flag)
