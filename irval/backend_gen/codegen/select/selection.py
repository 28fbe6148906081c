"""Instruction selection. Every operation gets code; what its users absorbed is removed afterwards."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from irval.backend_gen.codegen.machine import Inst, Pseudo, View
from irval.backend_gen.codegen.scalar.form import COMPARISONS, MASK, Value, names
from irval.backend_gen.codegen.scalar.simplify import COMMUTATIVE
from irval.backend_gen.codegen.select import messages
from irval.backend_gen.codegen.select.operands import EXTRACTS, FLOAT_MODIFIERS, INTEGER_MODIFIERS, Operands
from irval.backend_gen.isa import Cond, File, Imm, MathFn, Op, Type, arf, null

_NOTHING: frozenset[str] = frozenset()
_NOT = frozenset({"inot"})
_NARROW = frozenset({"local_id", *EXTRACTS})
_WORD = 0xFFFF


class _Simple(NamedTuple):
    """An operation that is one instruction, on operands of one kind."""

    op: Op
    kind: str
    folding: frozenset[str] = _NOTHING
    math: MathFn | None = None
    cond: Cond | None = None
    saturate: bool = False


def _float(op: Op, math: MathFn | None = None, cond: Cond | None = None) -> _Simple:
    return _Simple(op, "f", FLOAT_MODIFIERS, math, cond)


_SIMPLE = {
    "iadd": _Simple(Op.ADD, "i", INTEGER_MODIFIERS),
    "iadd_sat": _Simple(Op.ADD, "i", saturate=True),
    "uadd_sat": _Simple(Op.ADD, "u", saturate=True),
    "iand": _Simple(Op.AND, "u", _NOT),
    "ior": _Simple(Op.OR, "u", _NOT),
    "ixor": _Simple(Op.XOR, "u", _NOT),
    "inot": _Simple(Op.NOT, "u"),
    "ishl": _Simple(Op.SHL, "u"),
    "ushr": _Simple(Op.SHR, "u"),
    "ishr": _Simple(Op.ASR, "i"),
    **{f"{kind}min": _Simple(Op.SEL, kind, cond=Cond.LT) for kind in "iu"},
    **{f"{kind}max": _Simple(Op.SEL, kind, cond=Cond.GE) for kind in "iu"},
    **{f"{kind}quotient": _Simple(Op.MATH, kind, math=MathFn.IQOT) for kind in "iu"},
    **{f"{kind}remainder": _Simple(Op.MATH, kind, math=MathFn.IREM) for kind in "iu"},
    "bit_count": _Simple(Op.CBIT, "u"),
    "bitfield_reverse": _Simple(Op.BFREV, "u"),
    "find_lsb": _Simple(Op.FBL, "u"),
    "uclz": _Simple(Op.LZD, "u"),
    "fadd": _float(Op.ADD),
    "fmul": _float(Op.MUL),
    "fmin": _float(Op.SEL, cond=Cond.LT),
    "fmax": _float(Op.SEL, cond=Cond.GE),
    "ffloor": _float(Op.RNDD),
    "fceil": _float(Op.RNDU),
    "ftrunc": _float(Op.RNDZ),
    "fround_even": _float(Op.RNDE),
    "ffract": _float(Op.FRC),
    "frcp": _float(Op.MATH, MathFn.INV),
    "frsq": _float(Op.MATH, MathFn.RSQT),
    "fsqrt": _float(Op.MATH, MathFn.SQT),
    "fexp2": _float(Op.MATH, MathFn.EXP),
    "flog2": _float(Op.MATH, MathFn.LOG),
    "fsin": _float(Op.MATH, MathFn.SIN),
    "fcos": _float(Op.MATH, MathFn.COS),
    "fpow": _float(Op.MATH, MathFn.POW),
    "fdiv": _float(Op.MATH, MathFn.FDIV),
}
_TAKE_NARROW_SOURCE = frozenset({"iadd", "iand", "ior", "ixor", "ishl", "ushr"})
_SATURATING = names("fadd fmul ffma frcp frsq fsqrt fexp2 flog2 fsin fcos fpow fdiv i2f u2f")
# The kind of the source and the type of the result. One from a double fills only the low half of 64 bits.
_CONVERSIONS = {
    **{f"{kind}2f": (kind, Type.F) for kind in "iu"},
    **{f"{kind}2d": (kind, Type.DF) for kind in "iuf"},
    **{f"{source}2{kind}": ("f", type) for source in "fd" for kind, type in (("i", Type.D), ("u", Type.UD))},
    "d2f": ("f", Type.F),
}
_FLOW: dict[str, Op | Pseudo] = {"if": Op.IF, "else": Op.ELSE, "endif": Op.ENDIF}
_FLOW |= {"loop": Pseudo.DO, "break": Op.BREAK, "continue": Op.CONT, "endloop": Op.WHILE}


def select(program: list[Value], s: Operands) -> list[Inst]:
    for value in program:
        if value.op == "part":
            s.parts.setdefault(value.args[0], []).append(value)
    for value in program:
        s.line = value.line
        _SELECTORS[value.op](s, value)
    return s.code


def _defining(s: Operands, value: Value) -> Inst | None:
    """The instruction just emitted, if it computes the value."""
    last = s.code[-1] if s.code else None
    home = s.homes.get(value)
    return last if last and home and isinstance(last.dst, View) and last.dst.reg is home.reg else None


def _simple(s: Operands, value: Value) -> None:
    rule, args = _SIMPLE[value.op], value.args
    folding = _NOTHING if rule.folding is _NOT and s.gen < 8 else rule.folding
    if value.op in COMMUTATIVE and args[1].op in _NARROW:
        args = args[::-1]
    first = s.register(args[0], rule.kind, folding | _NARROW if value.op in _TAKE_NARROW_SOURCE else folding)
    if first.type.size < 4 and first.type.is_signed and value.op == "ushr":
        first = s.register(args[0], rule.kind)
    rest = [s.register(arg, rule.kind, folding) if rule.math else s.source(arg, rule.kind, folding) for arg in args[1:]]
    dst = s.define(value, rule.kind)
    s.emit(rule.op, dst, first, *rest, math=rule.math, cond=rule.cond, saturate=rule.saturate)


def _folded(s: Operands, value: Value) -> None:
    """One that can be an operand, for the users that cannot take it as one."""
    kind = "f" if value.op in FLOAT_MODIFIERS else "i"
    s.emit(Op.MOV, s.define(value, kind), s.folded(value, kind, frozenset({f"{kind}abs"})))


def _convert(s: Operands, value: Value) -> None:
    kind, type = _CONVERSIONS[value.op]
    folding = FLOAT_MODIFIERS if kind == "f" else _NOTHING if type is Type.DF else _NARROW
    source = s.source(value.args[0], kind, folding)
    if kind == "u" and source.type.is_signed:
        source = s.source(value.args[0], kind)
    s.emit(Op.MOV, s.define(value).field(type, 0), source)


def _to_half(s: Operands, value: Value) -> None:
    op, type = (Op.MOV, Type.HF) if s.gen >= 8 else (Op.F32TO16, Type.W)
    s.emit(op, s.define(value).field(type, 0), s.register(value.args[0], "f", FLOAT_MODIFIERS))


def _from_half(s: Operands, value: Value) -> None:
    op, type = (Op.MOV, Type.HF) if s.gen >= 8 else (Op.F16TO32, Type.W)
    s.emit(op, s.define(value, "f"), s.register(value.args[0]).field(type, 0))


def _saturate(s: Operands, value: Value) -> None:
    (x,) = value.args
    inst = _defining(s, x)
    if inst and x.op in _SATURATING and x.uses == 1 and x.uniform == value.uniform:
        inst.saturate, s.homes[value] = True, s.homes[x]
    else:
        s.emit(Op.MOV, s.define(value, "f"), s.register(x, "f", FLOAT_MODIFIERS), saturate=True)


def _multiply_add(s: Operands, value: Value) -> None:
    x, y, z = (s.register(arg, "f", FLOAT_MODIFIERS) for arg in value.args)
    # A three-source instruction cannot repeat one double across its lanes.
    sources = [_spread(s, it) if it.type is Type.DF and it.reg.scalar else it for it in (z, x, y)]
    s.emit(Op.MAD, s.define(value, "f"), *sources)


def _spread(s: Operands, scalar: View) -> View:
    return s.available.get(scalar) or s.available.add(scalar, s.copy(s.temporary(False, scalar.type), scalar))


def _multiply(s: Operands, value: Value) -> None:
    """The hardware multiplies 32 bits by 16 at full speed, and Haswell no other way."""
    x, y = value.args
    if y.op != "const" and x.bound < y.bound:
        x, y = y, x
    dst, first = s.define(value, "i"), s.register(x, "i", INTEGER_MODIFIERS)

    def half(index: int) -> View | Imm:
        return Imm(y.attr >> 16 * index & _WORD, Type.UW) if y.op == "const" else s.register(y).field(Type.UW, index)

    if y.bound <= _WORD:
        s.emit(Op.MUL, dst, first, s.register(y, "u", _NARROW) if y.op == "local_id" and s.gen >= 8 else half(0))
    elif (y.constant or 0) > MASK - 0x8000:
        s.emit(Op.MUL, dst, first, Imm(y.attr & _WORD, Type.W))
    elif s.gen >= 8:
        s.emit(Op.MUL, dst, first, s.source(y, "i"))
    else:
        upper, high = s.temporary(value.uniform, Type.D), dst.field(Type.UW, 1)
        s.emit(Op.MUL, upper, first, half(1))
        s.emit(Op.MUL, dst, first, half(0))
        s.emit(Op.ADD, high, high, upper.field(Type.UW, 0), partial=True)


def _multiply_high(s: Operands, value: Value) -> None:
    kind, (x, y) = value.op[0], value.args
    s.emit(Pseudo.MUL_HIGH, s.define(value, kind), s.register(x, kind), s.source(y, kind))


def _comparison(s: Operands, value: Value) -> None:
    if value.args[0].bits == 32:
        s.compare(value, s.define(value), value.uniform, here=True)
        return
    # Comparing doubles would write 64 bits for each lane.
    flag = s.compare(value, None, False, here=True, flag_is_read=True).flag
    s.emit(Op.MOV, s.define(value), Imm(0))
    s.emit(Op.MOV, s.define(value), Imm(MASK), predicate=1, flag=flag, partial=True)


def _choose(s: Operands, value: Value) -> None:
    condition, x, y = value.args
    kind = "f" if {x.op, y.op} & FLOAT_MODIFIERS else "u"
    swapped = x.op == "const"
    first = s.register(y if swapped else x, kind, FLOAT_MODIFIERS)
    second = s.source(x if swapped else y, kind, FLOAT_MODIFIERS)
    predicate = s.predicate(condition, value.uniform)
    predicate["predicate"] *= -1 if swapped else 1
    s.emit(Op.SEL, s.define(value, kind), first, second, **predicate)


def _pair(s: Operands, value: Value) -> None:
    for index, half in enumerate(value.args):
        s.emit(Op.MOV, s.define(value).field(Type.UD, index), s.source(half), partial=index == 1)


def _half(s: Operands, value: Value) -> None:
    s.emit(Op.MOV, s.define(value), s.register(value.args[0]).field(Type.UD, value.op == "hi"))


def _set(s: Operands, value: Value) -> None:
    (x,) = value.args
    dst = s.define(value.attr)
    s.copy(dst, Imm(x.attr, dst.type) if x.op == "const" else s.register(x))


def _flow(s: Operands, value: Value) -> None:
    predicate = s.predicate(value.args[0]) if value.op == "if" else {}
    s.emit(_FLOW[value.op], uniform=value.uniform, **predicate)
    s.available.follow(value.op)
    s.forget_flags()


def _statement(s: Operands, _: Value) -> None:
    s.available.forget()
    s.forget_flags()
    s.emit(Pseudo.STATEMENT)


def _ballot(s: Operands, value: Value) -> None:
    """A comparison leaves the flags of idle lanes as they were, so they are cleared first."""
    condition, flag = s.register(value.args[0], "i"), s.take_flag()
    bits = arf(File.F, flag // 2, flag % 2, Type.UW)
    s.emit(Op.MOV, bits, Imm(0, Type.UW), scalar=True, flag=flag)
    s.emit(Op.CMP, null(Type.D), condition, Imm(0, Type.D), cond=Cond.NE, flag=flag, flag_is_read=True)
    s.emit(Op.MOV, s.define(value), bits, flag=flag)


def _from_lane(s: Operands, value: Value) -> None:
    data, lane = s.register(value.args[0]), value.args[1]
    if data.stride == 0:
        s.emit(Op.MOV, s.define(value), data)
    elif lane.op == "const":
        s.emit(Pseudo.INDIRECT, s.define(value), data, Imm(4 * lane.attr, Type.UW))
    else:
        offset = s.temporary(lane.uniform)
        s.emit(Op.SHL, offset, s.register(lane), Imm(2))
        s.emit(Pseudo.INDIRECT, s.define(value), data, offset.field(Type.UW, 0))


_SELECTORS: dict[str, Callable[[Operands, Value], object]] = {
    **dict.fromkeys(_SIMPLE, _simple),
    **dict.fromkeys(FLOAT_MODIFIERS | INTEGER_MODIFIERS | _NARROW, _folded),
    **dict.fromkeys(_CONVERSIONS, _convert),
    **dict.fromkeys(COMPARISONS, _comparison),
    **dict.fromkeys(_FLOW, _flow),
    **dict.fromkeys(("imul_high", "umul_high"), _multiply_high),
    **dict.fromkeys(("lo", "hi"), _half),
    **dict.fromkeys(("broadcast", "shuffle"), _from_lane),
    **messages.SELECTORS,
    "f2h": _to_half,
    "h2f": _from_half,
    "fsat": _saturate,
    "ffma": _multiply_add,
    "imul": _multiply,
    "bcsel": _choose,
    "pair": _pair,
    "ballot": _ballot,
    "set": _set,
    "get": lambda s, value: s.copy(s.define(value), s.define(value.attr)),
    "statement": _statement,
    "label": lambda s, value: s.emit(Pseudo.LABEL, label=value.attr),
}
