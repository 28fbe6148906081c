"""Instruction selection. Every operation gets code; what its users absorbed is removed afterwards."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from irval.backend_gen.codegen.machine import SCALAR_BYTES, Inst, Pseudo, View
from irval.backend_gen.codegen.scalar.form import ALL_ONES, COMPARISONS, FloatMode, Value, op_set
from irval.backend_gen.codegen.select import messages
from irval.backend_gen.codegen.select.selector import EXTRACTS, FLOAT_MODIFIERS, INTEGER_MODIFIERS, Selector
from irval.backend_gen.isa import Cond, Label, Op, Type, null
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, Imm, arf
from irval.ir import ops

_NOTHING: frozenset[str] = frozenset()
_NOT = frozenset({"inot"})
# These can be read as a narrow region of another register.
_NARROW = frozenset({"local_id", *EXTRACTS})
_WORD_MASK = 0xFFFF
_LEAST_NEGATIVE_WORD = 0xFFFF8000


class _Simple(NamedTuple):
    """An operation that is one instruction, on operands of one kind."""

    op: Op
    kind: str
    folding: frozenset[str] = _NOTHING
    """The operations that an operand can absorb."""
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
_SATURATING = op_set("fadd fmul ffma frcp frsq fsqrt fexp2 flog2 fsin fcos fpow fdiv i2f u2f")
# The kind of the source and the type of the result. One from a double fills only the low half of 64 bits.
_CONVERSIONS = {
    "i2f": ("i", Type.F),
    "u2f": ("u", Type.F),
    "d2f": ("f", Type.F),
    "i2d": ("i", Type.DF),
    "u2d": ("u", Type.DF),
    "f2d": ("f", Type.DF),
    "f2i": ("f", Type.D),
    "f2u": ("f", Type.UD),
    "d2i": ("f", Type.D),
    "d2u": ("f", Type.UD),
}
_FLOW: dict[str, Op | Pseudo] = {
    "if": Op.IF,
    "else": Op.ELSE,
    "endif": Op.ENDIF,
    "loop": Pseudo.DO,
    "break": Op.BREAK,
    "continue": Op.CONT,
    "endloop": Op.WHILE,
}


def select(program: list[Value], selector: Selector) -> list[Inst]:
    for value in program:
        if value.op == "part":
            selector.parts.setdefault(value.args[0], []).append(value)
    for value in program:
        selector.line = value.line
        _RULES[value.op](selector, value)
        if isinstance(value.payload, FloatMode):
            selector.code[-1].float_mode = value.payload
    return selector.code


def _defining(selector: Selector, value: Value) -> Inst | None:
    """The instruction just emitted, if it computes the value."""
    last = selector.code[-1] if selector.code else None
    home = selector.homes.get(value)
    return last if last and home and isinstance(last.dst, View) and last.dst.reg is home.reg else None


def _simple(selector: Selector, value: Value) -> None:
    rule, args = _SIMPLE[value.op], value.args
    folding = rule.folding
    if not selector.target.negate_inverts_logic_sources:
        folding -= _NOT
    if ops.alu(value.op).commutative and args[1].op in _NARROW:
        args = (args[1], args[0])  # Only the first source is read as a narrow region.
    first = selector.register(args[0], rule.kind, folding | _NARROW if value.op in _TAKE_NARROW_SOURCE else folding)
    if value.op == "ushr" and first.type.is_signed:
        # A signed byte or word must be extended to 32 bits before an unsigned shift.
        first = selector.register(args[0], rule.kind)
    rest = [
        selector.register(arg, rule.kind, folding) if rule.math else selector.source(arg, rule.kind, folding)
        for arg in args[1:]
    ]
    dst = selector.define(value, rule.kind)
    selector.emit(rule.op, dst, first, *rest, math=rule.math, cond=rule.cond, saturate=rule.saturate)


def _folded(selector: Selector, value: Value) -> None:
    """An operation that can be part of an operand. This code serves the users that cannot absorb it."""
    kind = "f" if value.op in FLOAT_MODIFIERS else "i"
    selector.emit(Op.MOV, selector.define(value, kind), selector.folded(value, kind, frozenset({f"{kind}abs"})))


def _convert(selector: Selector, value: Value) -> None:
    kind, type = _CONVERSIONS[value.op]
    integer_folding = _NOTHING if type is Type.DF else _NARROW
    folding = FLOAT_MODIFIERS if kind == "f" else integer_folding
    source = selector.source(value.args[0], kind, folding)
    if kind == "u" and source.type.is_signed:
        source = selector.source(value.args[0], kind)
    selector.emit(Op.MOV, selector.define(value).field(type, 0), source)


def _to_half(selector: Selector, value: Value) -> None:
    op, type = (Op.MOV, Type.HF) if selector.target.has_half_type else (Op.F32TO16, Type.W)
    selector.emit(op, selector.define(value).field(type, 0), selector.register(value.args[0], "f", FLOAT_MODIFIERS))


def _from_half(selector: Selector, value: Value) -> None:
    op, type = (Op.MOV, Type.HF) if selector.target.has_half_type else (Op.F16TO32, Type.W)
    selector.emit(op, selector.define(value, "f"), selector.register(value.args[0]).field(type, 0))


def _saturate(selector: Selector, value: Value) -> None:
    (x,) = value.args
    inst = _defining(selector, x)
    if inst and x.op in _SATURATING and x.uses == 1 and x.uniform == value.uniform:
        inst.saturate = True
        selector.homes[value] = selector.homes[x]
    else:
        selector.emit(Op.MOV, selector.define(value, "f"), selector.register(x, "f", FLOAT_MODIFIERS), saturate=True)


def _multiply_add(selector: Selector, value: Value) -> None:
    x, y, z = (selector.register(arg, "f", FLOAT_MODIFIERS) for arg in value.args)
    # A three-source instruction cannot repeat one double across its lanes.
    sources = [_spread(selector, view) if view.type is Type.DF and view.reg.scalar else view for view in (z, x, y)]
    selector.emit(Op.MAD, selector.define(value, "f"), *sources)


def _spread(selector: Selector, scalar: View) -> View:
    """A scalar, copied to every lane."""
    vector = selector.available.get(scalar)
    if vector is None:
        vector = selector.available.add(scalar, selector.copy(selector.vector_temporary(scalar.type), scalar))
    return vector


def _multiply(selector: Selector, value: Value) -> None:
    """The hardware multiplies 32 bits by 16 at full speed, and Haswell no other way."""
    x, y = value.args
    if y.op != "const" and x.bound < y.bound:
        x, y = y, x
    dst, first = selector.define(value, "i"), selector.register(x, "i", INTEGER_MODIFIERS)

    def half(index: int) -> View | Imm:
        if y.constant is None:
            return selector.register(y).field(Type.UW, index)
        return Imm((y.constant >> 16 * index) & _WORD_MASK, Type.UW)

    if y.op == "local_id" and selector.target.has_dword_multiply:
        selector.emit(Op.MUL, dst, first, selector.register(y, "u", _NARROW))
    elif y.bound <= _WORD_MASK:
        selector.emit(Op.MUL, dst, first, half(0))
    elif y.constant is not None and y.constant >= _LEAST_NEGATIVE_WORD:
        selector.emit(Op.MUL, dst, first, Imm(y.constant & _WORD_MASK, Type.W))
    elif selector.target.has_dword_multiply:
        selector.emit(Op.MUL, dst, first, selector.source(y, "i"))
    else:
        upper, high = selector.temporary_like(value, Type.D), dst.field(Type.UW, 1)
        selector.emit(Op.MUL, upper, first, half(1))
        selector.emit(Op.MUL, dst, first, half(0))
        selector.emit(Op.ADD, high, high, upper.field(Type.UW, 0), partial=True)


def _multiply_high(selector: Selector, value: Value) -> None:
    kind, (x, y) = value.op[0], value.args
    selector.emit(Pseudo.MUL_HIGH, selector.define(value, kind), selector.register(x, kind), selector.source(y, kind))


def _comparison(selector: Selector, value: Value) -> None:
    if value.args[0].bits == 32:
        selector.compare(value, selector.define(value), value.uniform, defines=True)
        return
    # Comparing doubles would write 64 bits for each lane.
    comparison = selector.compare(value, None, scalar=False, defines=True)
    comparison.flag_is_read = True
    selector.emit(Op.MOV, selector.define(value), Imm(0))
    selector.emit(Op.MOV, selector.define(value), Imm(ALL_ONES), predicate=1, flag=comparison.flag, partial=True)


def _choose(selector: Selector, value: Value) -> None:
    condition, x, y = value.args
    kind = "f" if {x.op, y.op} & FLOAT_MODIFIERS else "u"
    swapped = x.op == "const"  # Only the second source can be an immediate.
    first = selector.register(y if swapped else x, kind, FLOAT_MODIFIERS)
    second = selector.source(x if swapped else y, kind, FLOAT_MODIFIERS)
    sense, flag = selector.predicate(condition, value.uniform)
    selector.emit(
        Op.SEL, selector.define(value, kind), first, second, predicate=-sense if swapped else sense, flag=flag
    )


def _pair(selector: Selector, value: Value) -> None:
    for index, half in enumerate(value.args):
        selector.emit(Op.MOV, selector.define(value).field(Type.UD, index), selector.source(half), partial=index == 1)


def _half(selector: Selector, value: Value) -> None:
    index = 1 if value.op == "hi" else 0
    selector.emit(Op.MOV, selector.define(value), selector.register(value.args[0]).field(Type.UD, index))


def _set(selector: Selector, value: Value) -> None:
    (x,) = value.args
    dst = selector.define(value.cell)
    selector.copy(dst, selector.register(x) if x.constant is None else Imm(x.constant, dst.type))


def _flow(selector: Selector, value: Value) -> None:
    sense, flag = selector.predicate(value.args[0]) if value.op == "if" else (0, 0)
    selector.emit(_FLOW[value.op], uniform=value.uniform, predicate=sense, flag=flag)
    selector.available.follow(value.op)
    selector.forget_flags()


def _statement(selector: Selector, _: Value) -> None:
    selector.available.forget()
    selector.forget_flags()
    selector.emit(Pseudo.STATEMENT)


def _ballot(selector: Selector, value: Value) -> None:
    """A comparison leaves the flags of idle lanes as they were, so they are cleared first."""
    condition, flag = selector.register(value.args[0], "i"), selector.take_flag()
    bits = arf(File.F, flag // 2, flag % 2, Type.UW)
    selector.emit(Op.MOV, bits, Imm(0, Type.UW), scalar=True, flag=flag)
    selector.emit(Op.CMP, null(Type.D), condition, Imm(0, Type.D), cond=Cond.NE, flag=flag, flag_is_read=True)
    selector.emit(Op.MOV, selector.define(value), bits, flag=flag)


def _from_lane(selector: Selector, value: Value) -> None:
    data, lane = selector.register(value.args[0]), value.args[1]
    if data.stride == 0:
        selector.emit(Op.MOV, selector.define(value), data)
    elif lane.constant is not None:
        selector.emit(Pseudo.INDIRECT, selector.define(value), data, Imm(SCALAR_BYTES * lane.constant, Type.UW))
    else:
        offset = selector.temporary_like(lane)
        selector.emit(Op.SHL, offset, selector.register(lane), Imm(2))
        selector.emit(Pseudo.INDIRECT, selector.define(value), data, offset.field(Type.UW, 0))


_RULES: dict[str, Callable[[Selector, Value], object]] = {
    **dict.fromkeys(_SIMPLE, _simple),
    **dict.fromkeys(FLOAT_MODIFIERS | INTEGER_MODIFIERS | _NARROW, _folded),
    **dict.fromkeys(_CONVERSIONS, _convert),
    **dict.fromkeys(COMPARISONS, _comparison),
    **dict.fromkeys(_FLOW, _flow),
    **dict.fromkeys(("imul_high", "umul_high"), _multiply_high),
    **dict.fromkeys(("lo", "hi"), _half),
    **dict.fromkeys(("broadcast", "shuffle"), _from_lane),
    **messages.RULES,
    "f2h": _to_half,
    "h2f": _from_half,
    "fsat": _saturate,
    "ffma": _multiply_add,
    "imul": _multiply,
    "bcsel": _choose,
    "pair": _pair,
    "ballot": _ballot,
    "set": _set,
    "get": lambda selector, value: selector.copy(selector.define(value), selector.define(value.cell)),
    "statement": _statement,
    "label": lambda selector, value: selector.emit(Pseudo.LABEL, label=value.payload_as(Label)),
}
