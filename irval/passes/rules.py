"""The algebraic rules.

A pattern is an opcode with its operands. A string is a variable, and a number matches a constant that has it in every
component: True is all ones. The operands of a commutative opcode with two sources match in either order.

`EXACT` rules change no bit of any result, NaNs, signed zeros and denormals included. `INEXACT` rules may.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

from attrs import field, frozen

from irval.ir import Alu, Src, ops
from irval.ir.rewrite import constant

Expression: TypeAlias = "str | int | float | tuple[Expression, ...]"


@frozen(eq=False)
class Rule:
    """An algebraic rule: an instruction that matches `pattern` becomes `result`.

    Both are expressions such as `("iadd", "a", 0)`, in which a string operand is a variable.
    """

    pattern: tuple[Expression, ...]
    result: Expression
    where: Mapping[str, Callable[[Src], bool]] = field(factory=dict)
    """A condition on what each of these variables stands for."""


def is_constant(src: Src) -> bool:
    return constant(src) is not None


def is_variable(src: Src) -> bool:
    return constant(src) is None


def is_power_of_two(src: Src) -> bool:
    components = constant(src)
    return components is not None and all(bits > 1 and bits.bit_count() == 1 for bits in components)


def is_boolean(src: Src) -> bool:
    """Whether a source is sure to be all zeros or all ones. Any value can be used as a wide boolean, so few are."""
    if src.value.bit_size == 1:
        return True
    instr = src.value.instr
    return isinstance(instr, Alu) and any(signature.out.base == "bool" for signature in ops.alu(instr.op).signatures)


def has_bits(bit_size: int) -> Callable[[Src], bool]:
    return lambda src: src.value.bit_size == bit_size


a, b, c, d = "a", "b", "c", "d"
_CONSTANTS_OUTSIDE = {a: is_variable, b: is_constant, c: is_constant}

_INTEGER = [
    Rule(("iadd", a, 0), a),
    Rule(("iadd", a, ("ineg", a)), 0),
    Rule(("iadd", ("ineg", a), ("iadd", a, b)), b),
    Rule(("iadd", ("isub", a, b), b), a),
    Rule(("isub", a, 0), a),
    Rule(("isub", 0, a), ("ineg", a)),
    Rule(("isub", a, a), 0),
    Rule(("isub", ("iadd", a, b), b), a),
    Rule(("ineg", ("ineg", a)), a),
    Rule(("iabs", ("iabs", a)), ("iabs", a)),
    Rule(("iabs", ("ineg", a)), ("iabs", a)),
    Rule(("imul", a, 0), 0),
    Rule(("imul", a, 1), a),
    Rule(("imul", a, -1), ("ineg", a)),
    Rule(("imul", a, b), ("ishl", a, ("find_lsb", b)), {b: is_power_of_two}),
    Rule(("idiv", a, 1), a),
    Rule(("udiv", a, 1), a),
    Rule(("udiv", a, b), ("ushr", a, ("find_lsb", b)), {b: is_power_of_two}),
    Rule(("umod", a, 1), 0),
    Rule(("umod", a, b), ("iand", a, ("isub", b, 1)), {b: is_power_of_two}),
    Rule(("umin", a, 0), 0),
    Rule(("umin", a, -1), a),
    Rule(("umax", a, 0), a),
    Rule(("umax", a, -1), -1),
    *[Rule((op, a, a), a) for op in ("imin", "imax", "umin", "umax")],
    *[Rule((op, (op, a, b), b), (op, a, b)) for op in ("imin", "imax", "umin", "umax", "iand", "ior")],
    *[
        Rule((op, (op, a, b), c), (op, a, (op, b, c)), _CONSTANTS_OUTSIDE)
        for op in ("iadd", "imul", "iand", "ior", "ixor", "imin", "imax", "umin", "umax")
    ],
]

_BITWISE = [
    Rule(("iand", a, a), a),
    Rule(("iand", a, 0), 0),
    Rule(("iand", a, -1), a),
    Rule(("iand", a, ("inot", a)), 0),
    Rule(("iand", a, ("ior", a, b)), a),
    Rule(("ior", a, a), a),
    Rule(("ior", a, 0), a),
    Rule(("ior", a, -1), -1),
    Rule(("ior", a, ("inot", a)), -1),
    Rule(("ior", a, ("iand", a, b)), a),
    Rule(("ixor", a, a), 0),
    Rule(("ixor", a, 0), a),
    Rule(("ixor", a, -1), ("inot", a)),
    Rule(("ixor", ("ixor", a, b), b), a),
    Rule(("inot", ("inot", a)), a),
    *[Rule((op, a, 0), a) for op in ("ishl", "ishr", "ushr")],
    *[Rule((op, 0, a), 0) for op in ("ishl", "ishr", "ushr")],
    # A shift takes its count modulo the bit size anyway.
    *[Rule((op, a, ("iand", b, 31)), (op, a, b), {a: has_bits(32)}) for op in ("ishl", "ishr", "ushr")],
]

_CONVERSIONS = [
    *[Rule((f"{sign}2{sign}{size}", a), a, {a: has_bits(size)}) for sign in "iu" for size in (8, 16, 32, 64)],
    *[
        Rule((f"{narrow}2{narrow}{size}", (f"{wide}2{wide}{wider}", a)), a, {a: has_bits(size)})
        for narrow in "iu"
        for wide in "iu"
        for size, wider in ((8, 32), (16, 32), (32, 64))
    ],
    Rule(("b2b1", a), a, {a: has_bits(1)}),
    Rule(("b2b1", ("b2b32", a)), a, {a: has_bits(1)}),
    Rule(("unpack_64_2x32_split_x", ("pack_64_2x32_split", a, b)), a),
    Rule(("unpack_64_2x32_split_y", ("pack_64_2x32_split", a, b)), b),
    Rule(("pack_64_2x32_split", ("unpack_64_2x32_split_x", a), ("unpack_64_2x32_split_y", a)), a),
]

_SIGNS = [
    Rule(("fneg", ("fneg", a)), a),
    Rule(("fabs", ("fneg", a)), ("fabs", a)),
    Rule(("fabs", ("fabs", a)), ("fabs", a)),
    Rule(("fsat", ("fsat", a)), ("fsat", a)),
]


def _boolean_rules(size: int) -> list[Rule]:
    """For the 1-bit booleans of current Mesa, or the 32-bit ones of older back ends."""
    suffix, select = ("", "bcsel") if size == 1 else (str(size), f"b{size}csel")
    ieq, ine, ilt, ige, ult, uge, feq, fneu, flt, fge = (
        op + suffix for op in ("ieq", "ine", "ilt", "ige", "ult", "uge", "feq", "fneu", "flt", "fge")
    )
    # `flt` and `fge` are not opposites: both are false of a NaN.
    opposites = {ieq: ine, ine: ieq, ilt: ige, ige: ilt, ult: uge, uge: ult, feq: fneu, fneu: feq}
    condition = {a: lambda src: src.value.bit_size == size and is_boolean(src)}
    return [
        *[Rule((op, a, a), True) for op in (ieq, ige, uge)],
        *[Rule((op, a, a), False) for op in (ine, ilt, ult, flt)],
        Rule((ult, a, 0), False),
        Rule((uge, a, 0), True),
        *[Rule(("inot", (op, a, b)), (opposite, a, b)) for op, opposite in opposites.items()],
        *[Rule((op, ("fneg", a), ("fneg", b)), (op, b, a)) for op in (flt, fge, feq, fneu)],
        *[Rule((op, (inner, a, b), 0), (op, a, b)) for op in (ieq, ine) for inner in ("isub", "ixor")],
        Rule((ine, a, False), a, condition),
        Rule((ieq, a, True), a, condition),
        Rule((ieq, a, False), ("inot", a), condition),
        Rule((ine, ("b2i32", a), 0), a, condition),
        Rule((ieq, ("b2i32", a), 0), ("inot", a), condition),
        Rule((fneu, ("b2f32", a), 0.0), a, condition),
        Rule((select, True, a, b), a),
        Rule((select, False, a, b), b),
        Rule((select, a, b, b), b),
        Rule((select, ("inot", a), b, c), (select, a, c, b), condition),
        Rule((select, a, (select, a, b, c), d), (select, a, b, d)),
        Rule((select, a, b, (select, a, c, d)), (select, a, b, d)),
        Rule((select, a, b, False), ("iand", a, b), {**condition, b: has_bits(size)}),
        Rule((select, a, True, b), ("ior", a, b), {**condition, b: has_bits(size)}),
        Rule((select, (ilt, a, b), a, b), ("imin", a, b)),
        Rule((select, (ilt, a, b), b, a), ("imax", a, b)),
        Rule((select, (ult, a, b), a, b), ("umin", a, b)),
        Rule((select, (ult, a, b), b, a), ("umax", a, b)),
    ]


EXACT = (*_INTEGER, *_BITWISE, *_CONVERSIONS, *_SIGNS, *_boolean_rules(1), *_boolean_rules(32))

INEXACT = (
    Rule(("fadd", a, 0.0), a),
    Rule(("fadd", a, -0.0), a),
    Rule(("fadd", a, ("fneg", a)), 0.0),
    Rule(("fsub", a, 0.0), a),
    Rule(("fsub", a, a), 0.0),
    Rule(("fmul", a, 0.0), 0.0),
    Rule(("fmul", a, 1.0), a),
    Rule(("fmul", a, -1.0), ("fneg", a)),
    Rule(("fdiv", a, 1.0), a),
    Rule(("fdiv", 1.0, a), ("frcp", a)),
    Rule(("ffma", a, 1.0, b), ("fadd", a, b)),
    Rule(("ffma", a, b, 0.0), ("fmul", a, b)),
    Rule(("fmin", a, a), a),
    Rule(("fmax", a, a), a),
    Rule(("fmin", ("fmax", a, 0.0), 1.0), ("fsat", a)),
    Rule(("frcp", ("frcp", a)), a),
    Rule(("frcp", ("fsqrt", a)), ("frsq", a)),
    Rule(("fpow", a, 1.0), a),
    Rule(("fpow", a, 2.0), ("fmul", a, a)),
    Rule(("inot", ("flt", a, b)), ("fge", a, b)),
    Rule(("inot", ("fge", a, b)), ("flt", a, b)),
)
