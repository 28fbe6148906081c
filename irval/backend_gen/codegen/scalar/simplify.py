"""Folding, identities and strength reduction for the scalar form. No rule changes a bit of any result.

Float arithmetic is never folded, so that a result does not depend on whether its operands were known.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable
from typing import Protocol

from irval.backend_gen.codegen.scalar.form import MASK, SIGN, Value, names, signed
from irval.ir.types import FLOAT_FORMATS

ONE = 0x3F800000

COMMUTATIVE = names(
    "iadd imul iand ior ixor imin imax umin umax imul_high umul_high ieq ine feq fneu "
    "fadd fmul ffma fmin fmax iadd_sat uadd_sat irhadd urhadd"
)
_INVERSE = {"ieq": "ine", "ine": "ieq", "ilt": "ige", "ige": "ilt", "ult": "uge", "uge": "ult"}
_INVERSE |= {"feq": "fneu", "fneu": "feq"}


class Emitter(Protocol):
    def const(self, number: int, bits: int = 32) -> Value: ...
    def op(self, op: str, *operands: Value | int, bits: int = 32) -> Value: ...


def float_bits(number: float, bits: int = 32) -> int:
    return int.from_bytes(struct.pack(FLOAT_FORMATS[bits], number), "little")


_FOLDS: dict[str, Callable[..., int]] = {
    "iadd": operator.add,
    "imul": operator.mul,
    "ineg": operator.neg,
    "iand": operator.and_,
    "ior": operator.or_,
    "ixor": operator.xor,
    "inot": operator.invert,
    "iabs": lambda a: abs(signed(a)),
    "ishl": lambda a, b: a << (b & 31),
    "ushr": lambda a, b: a >> (b & 31),
    "ishr": lambda a, b: signed(a) >> (b & 31),
    "umin": min,
    "umax": max,
    "imin": lambda a, b: min(signed(a), signed(b)),
    "imax": lambda a, b: max(signed(a), signed(b)),
    "umul_high": lambda a, b: a * b >> 32,
    "imul_high": lambda a, b: signed(a) * signed(b) >> 32,
    "ieq": lambda a, b: -(a == b),
    "ine": lambda a, b: -(a != b),
    "ult": lambda a, b: -(a < b),
    "uge": lambda a, b: -(a >= b),
    "ilt": lambda a, b: -(signed(a) < signed(b)),
    "ige": lambda a, b: -(signed(a) >= signed(b)),
    "lo": lambda a: a,
    "hi": lambda a: a >> 32,
    "extract_u8": lambda a, n: a >> 8 * n & 0xFF,
    "extract_u16": lambda a, n: a >> 16 * n & 0xFFFF,
    "extract_i8": lambda a, n: signed(a << 24 - 8 * n & MASK) >> 24,
    "extract_i16": lambda a, n: signed(a << 16 - 16 * n & MASK) >> 16,
    "u2f": float_bits,
    "i2f": lambda a: float_bits(signed(a)),
}


def _filled(number: int) -> int:
    return (1 << number.bit_length()) - 1


_BOUNDS: dict[str, Callable[..., int]] = {
    "iadd": lambda a, b: a.bound + b.bound,
    "imul": lambda a, b: a.bound * b.bound,
    "iand": lambda a, b: min(a.bound, b.bound),
    "umin": lambda a, b: min(a.bound, b.bound),
    "umax": lambda a, b: max(a.bound, b.bound),
    "ior": lambda a, b: _filled(a.bound | b.bound),
    "ixor": lambda a, b: _filled(a.bound | b.bound),
    "ishl": lambda a, b: a.bound << min(b.bound, 31),
    "ushr": lambda a, b: a.bound >> ((b.constant or 0) & 31),
    "ineg": lambda a: 1 if a.boolean else MASK,
    "bcsel": lambda _, a, b: max(a.bound, b.bound),
    "umul_high": lambda a, b: a.bound * b.bound >> 32,
    "extract_u8": lambda *_: 0xFF,
    "extract_u16": lambda *_: 0xFFFF,
    "bit_count": lambda _: 32,
    "uclz": lambda _: 32,
}


def bound_of(op: str, args: tuple[Value, ...]) -> int:
    return min(_BOUNDS[op](*args), MASK) if op in _BOUNDS else MASK


def simplified(b: Emitter, op: str, args: tuple[Value, ...]) -> Value | None:
    """A cheaper value that equals the operation, if there is one. A commutative operation has its constant second."""
    if op in _FOLDS and args[0].op == args[-1].op == "const":
        return b.const(_FOLDS[op](*[arg.attr for arg in args]))
    rule = _RULES.get(op)
    return None if rule is None else rule(b, *args)


def _with_constant(value: Value, op: str) -> int | None:
    """The constant c, if the value is `op(x, c)`."""
    return value.args[1].constant if value.op == op else None


def _is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def _iadd(b: Emitter, x: Value, y: Value) -> Value | None:
    if y.constant == 0:
        return x
    if y.op == "const" and (inner := _with_constant(x, "iadd")) is not None:
        return b.op("iadd", x.args[0], inner + y.attr)
    return None


def _imul(b: Emitter, x: Value, y: Value) -> Value | None:
    factor = y.constant
    if factor is None:
        return None
    if factor == 0:
        return y
    if _is_power_of_two(factor):
        return b.op("ishl", x, factor.bit_length() - 1)
    if (inner := _with_constant(x, "imul")) is not None:
        return b.op("imul", x.args[0], inner * factor)
    return b.op("ineg", x) if factor == MASK else None


def _shift(op: str) -> Callable[[Emitter, Value, Value], Value | None]:
    def rule(b: Emitter, x: Value, y: Value) -> Value | None:
        count = y.constant
        if x.constant == 0 or count == 0:
            return x
        if op == "ishr" and x.bound < SIGN:
            return b.op("ushr", x, y)
        if count is None:
            return b.op(op, x, y.args[0]) if (_with_constant(y, "iand") or 0) & 31 == 31 else None
        if count > 31:
            return b.op(op, x, count & 31)
        if op == "ushr" and x.bound >> count == 0:
            return b.const(0)
        if (inner := _with_constant(x, op)) is not None and inner + count < 32:
            return b.op(op, x.args[0], inner + count)
        if op == "ishl" and (factor := _with_constant(x, "imul")) is not None and factor << count <= 0xFFFF:
            return b.op("imul", x.args[0], factor << count)
        if op == "ishr" and count in (16, 24) and (left := _with_constant(x, "ishl")) is not None:
            width = 32 - count
            if left % width == 0:
                return b.op(f"extract_i{width}", x.args[0], (count - left) // width)
        return None

    return rule


def _iand(b: Emitter, x: Value, y: Value) -> Value | None:
    mask = y.constant
    if mask is None:
        return x if x is y else None
    if _filled(x.bound) & ~mask == 0:
        return x
    if _filled(x.bound) & mask == 0:
        return b.const(0)
    if (inner := _with_constant(x, "iand")) is not None:
        return b.op("iand", x.args[0], inner & mask)
    if mask in (0xFF, 0xFFFF) and (count := _with_constant(x, "ushr")) and count % mask.bit_length() == 0:
        return b.op(f"extract_u{mask.bit_length()}", x.args[0], count // mask.bit_length())
    return None


def _ior(b: Emitter, x: Value, y: Value) -> Value | None:
    return x if x is y or y.constant == 0 else y if y.constant == MASK else None


def _ixor(b: Emitter, x: Value, y: Value) -> Value | None:
    return x if y.constant == 0 else b.op("inot", x) if y.constant == MASK else None


def _inot(b: Emitter, x: Value) -> Value | None:
    if x.op in _INVERSE:
        return b.op(_INVERSE[x.op], *x.args)
    return x.args[0] if x.op == "inot" else None


def _ine(b: Emitter, x: Value, y: Value) -> Value | None:
    if y.constant == 0 and x.op == "ineg":
        return b.op("ine", x.args[0], y)
    if y.constant == 0 and x.boolean:
        return x
    return b.const(MASK) if y.op == "const" and y.attr > x.bound else None


def _ieq(b: Emitter, x: Value, y: Value) -> Value | None:
    differ = _ine(b, x, y)
    return None if differ is None else b.op("inot", differ)


def _ult(b: Emitter, x: Value, y: Value) -> Value | None:
    if y.op == "const" and (y.attr == 0 or x.bound < y.attr):
        return b.const(MASK if y.attr else 0)
    return None


def _uge(b: Emitter, x: Value, y: Value) -> Value | None:
    below = _ult(b, x, y)
    return None if below is None else b.op("inot", below)


def _bcsel(b: Emitter, condition: Value, x: Value, y: Value) -> Value | None:
    if condition.op == "const" or x is y:
        return y if condition.constant == 0 else x
    if condition.op == "inot":
        return b.op("bcsel", condition.args[0], y, x, bits=x.bits)
    if x.bits == 32 and y.constant == 0 and (x.op == "const" or x.boolean):
        return b.op("iand", condition, x)
    if x.bits == 32 and x.constant == 0 and (y.op == "const" or y.boolean):
        return b.op("iand", b.op("inot", condition), y)
    return b.op("ior", condition, y) if x.bits == 32 and x.constant == MASK else None


def _fneg(b: Emitter, x: Value) -> Value | None:
    if x.op == "const":
        return b.const(x.attr ^ 1 << x.bits - 1, x.bits)
    return x.args[0] if x.op == "fneg" else None


def _fabs(b: Emitter, x: Value) -> Value | None:
    if x.op == "const":
        return b.const(x.attr & ~(1 << x.bits - 1), x.bits)
    return b.op("fabs", x.args[0], bits=x.bits) if x.op in ("fneg", "fabs") else None


def _fmin(b: Emitter, x: Value, y: Value) -> Value | None:
    if x.bits == 32 and y.constant == ONE and _with_constant(x, "fmax") == 0:
        return b.op("fsat", x.args[0])
    return None


def _fdiv(b: Emitter, x: Value, y: Value) -> Value | None:
    """The reciprocal of a power of two is exact."""
    if y.op == "const" and y.attr & 0x7FFFFF == 0 and 0 < y.attr >> 23 & 0xFF < 254:
        return b.op("fmul", x, y.attr & SIGN | 2 * ONE - (y.attr & ~SIGN))
    return None


def _pair(b: Emitter, low: Value, high: Value) -> Value | None:
    if low.op == high.op == "const":
        return b.const(high.attr << 32 | low.attr, 64)
    return low.args[0] if (low.op, high.op) == ("lo", "hi") and low.args == high.args else None


def _udiv(b: Emitter, x: Value, y: Value) -> Value:
    divisor = y.constant
    if divisor is None:
        return _unless_zero(b, y, b.op("uquotient", x, y))
    if divisor == 0 or x.bound < divisor:
        return b.const(0)
    if _is_power_of_two(divisor):
        return b.op("ushr", x, divisor.bit_length() - 1)
    # Granlund and Montgomery: the least shift whose rounded-up reciprocal errs by less than one step.
    shift = next(s for s in range(65) if -(1 << s) % divisor * x.bound < 1 << s)
    factor = -(-(1 << shift) // divisor)
    if factor * x.bound <= MASK and shift < 32:
        return b.op("ushr", b.op("imul", x, factor), shift)
    if factor <= MASK:
        return b.op("ushr", b.op("umul_high", x, factor << max(32 - shift, 0)), max(shift - 32, 0))
    high = b.op("umul_high", x, factor)
    return b.op("ushr", b.op("iadd", b.op("ushr", b.op("iadd", x, b.op("ineg", high)), 1), high), shift - 33)


def _idiv(b: Emitter, x: Value, y: Value) -> Value:
    if max(x.bound, y.bound) < SIGN or y.constant == 0:
        return b.op("udiv", x, y)
    if y.op != "const":
        return _unless_zero(b, y, b.op("iquotient", x, y))
    divisor = abs(signed(y.attr))
    if divisor == 1:
        quotient = x
    elif _is_power_of_two(divisor):
        bias = b.op("iand", b.op("ishr", x, 31), divisor - 1)
        quotient = b.op("ishr", b.op("iadd", x, bias), divisor.bit_length() - 1)
    else:
        shift = next(s for s in range(32, 64) if -(1 << s) % divisor * SIGN <= 1 << s)
        factor = -(-(1 << shift) // divisor)
        high = b.op("imul_high", x, factor)
        high = b.op("iadd", high, x) if factor >= SIGN else high
        quotient = b.op("iadd", b.op("ishr", high, shift - 32), b.op("ushr", x, 31))
    return b.op("ineg", quotient) if y.attr >= SIGN else quotient


def _remainder(sign: str) -> Callable[[Emitter, Value, Value], Value]:
    def rule(b: Emitter, x: Value, y: Value) -> Value:
        if y.op != "const":
            return _unless_zero(b, y, b.op(f"{sign}remainder", x, y))
        if y.attr == 0:
            return y
        if _is_power_of_two(y.attr) and (sign == "u" or x.bound < SIGN):
            return b.op("iand", x, y.attr - 1)
        return b.op("iadd", x, b.op("ineg", b.op("imul", b.op(f"{sign}div", x, y), y)))

    return rule


def _unless_zero(b: Emitter, divisor: Value, result: Value) -> Value:
    """NIR makes a division by zero 0; the hardware makes it the largest number."""
    return b.op("bcsel", b.op("ine", divisor, 0), result, 0)


_RULES: dict[str, Callable[..., Value | None]] = {
    "iadd": _iadd,
    "imul": _imul,
    "ineg": lambda b, x: x.args[0] if x.op == "ineg" else None,
    "umul_high": lambda b, x, y: b.const(0) if x.bound * y.bound <= MASK else None,
    "umin": lambda b, x, y: x if y.op == "const" and x.bound <= y.attr else None,
    "ishl": _shift("ishl"),
    "ishr": _shift("ishr"),
    "ushr": _shift("ushr"),
    "iand": _iand,
    "ior": _ior,
    "ixor": _ixor,
    "inot": _inot,
    "ine": _ine,
    "ieq": _ieq,
    "ult": _ult,
    "uge": _uge,
    "bcsel": _bcsel,
    "fneg": _fneg,
    "fabs": _fabs,
    "fmin": _fmin,
    "fdiv": _fdiv,
    "pair": _pair,
    "lo": lambda b, x: x.args[0] if x.op == "pair" else None,
    "hi": lambda b, x: x.args[1] if x.op == "pair" else None,
    "udiv": _udiv,
    "idiv": _idiv,
    "umod": _remainder("u"),
    "irem": _remainder("i"),
}
