"""Folding, identities and strength reduction for the scalar form. No rule changes a bit of any result.

Float arithmetic is never folded, so that a result does not depend on whether its operands were known.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from irval.backend_gen.codegen.scalar import division
from irval.backend_gen.codegen.scalar.form import ALL_ONES, SIGN_BIT, Value, low_bits, signed
from irval.ir.types import FLOAT_FORMATS

if TYPE_CHECKING:
    from irval.backend_gen.codegen.scalar.builder import Builder

_SINGLE_ONE = 0x3F800000
_SINGLE_MANTISSA_BITS = 23
_SHIFT_COUNT_MASK = 31
_OPPOSITES = {
    "ieq": "ine",
    "ine": "ieq",
    "ilt": "ige",
    "ige": "ilt",
    "ult": "uge",
    "uge": "ult",
    "feq": "fneu",
    "fneu": "feq",
}


def float_bits(number: float, bits: int = 32) -> int:
    return int.from_bytes(struct.pack(FLOAT_FORMATS[bits], number), "little")


def _boolean(truth: bool) -> int:
    return ALL_ONES if truth else 0


def _signed_field(word: int, index: int, width: int) -> int:
    at_top = (word << (32 - width * (index + 1))) & ALL_ONES
    return signed(at_top) >> (32 - width)


# The result of each operation on constants. The builder cuts it to 32 bits.
_FOLDS: dict[str, Callable[..., int]] = {
    "iadd": operator.add,
    "imul": operator.mul,
    "ineg": operator.neg,
    "iand": operator.and_,
    "ior": operator.or_,
    "ixor": operator.xor,
    "inot": operator.invert,
    "iabs": lambda x: abs(signed(x)),
    "ishl": lambda x, y: x << (y & _SHIFT_COUNT_MASK),
    "ushr": lambda x, y: x >> (y & _SHIFT_COUNT_MASK),
    "ishr": lambda x, y: signed(x) >> (y & _SHIFT_COUNT_MASK),
    "umin": min,
    "umax": max,
    "imin": lambda x, y: min(signed(x), signed(y)),
    "imax": lambda x, y: max(signed(x), signed(y)),
    "umul_high": lambda x, y: (x * y) >> 32,
    "imul_high": lambda x, y: (signed(x) * signed(y)) >> 32,
    "ieq": lambda x, y: _boolean(x == y),
    "ine": lambda x, y: _boolean(x != y),
    "ult": lambda x, y: _boolean(x < y),
    "uge": lambda x, y: _boolean(x >= y),
    "ilt": lambda x, y: _boolean(signed(x) < signed(y)),
    "ige": lambda x, y: _boolean(signed(x) >= signed(y)),
    "lo": lambda x: x,
    "hi": lambda x: x >> 32,
    "extract_u8": lambda x, index: (x >> 8 * index) & 0xFF,
    "extract_u16": lambda x, index: (x >> 16 * index) & 0xFFFF,
    "extract_i8": partial(_signed_field, width=8),
    "extract_i16": partial(_signed_field, width=16),
    "u2f": float_bits,
    "i2f": lambda x: float_bits(signed(x)),
}


def _possible_bits(bound: int) -> int:
    """A mask of the bits that can be set in a number that is at most `bound`."""
    return low_bits(bound.bit_length())


# The most that each operation can give.
_BOUNDS: dict[str, Callable[..., int]] = {
    "iadd": lambda x, y: x.bound + y.bound,
    "imul": lambda x, y: x.bound * y.bound,
    "iand": lambda x, y: min(x.bound, y.bound),
    "umin": lambda x, y: min(x.bound, y.bound),
    "umax": lambda x, y: max(x.bound, y.bound),
    "ior": lambda x, y: _possible_bits(x.bound | y.bound),
    "ixor": lambda x, y: _possible_bits(x.bound | y.bound),
    "ishl": lambda x, y: x.bound << min(y.bound, 31),
    "ushr": lambda x, y: x.bound >> ((y.constant or 0) & _SHIFT_COUNT_MASK),
    "ineg": lambda x: 1 if x.boolean else ALL_ONES,
    "bcsel": lambda _, x, y: max(x.bound, y.bound),
    "umul_high": lambda x, y: (x.bound * y.bound) >> 32,
    "extract_u8": lambda *_: 0xFF,
    "extract_u16": lambda *_: 0xFFFF,
    "bit_count": lambda _: 32,
    "uclz": lambda _: 32,
}


def bound_of(op: str, args: tuple[Value, ...]) -> int:
    return min(_BOUNDS[op](*args), ALL_ONES) if op in _BOUNDS else ALL_ONES


def simplified(builder: Builder, op: str, args: tuple[Value, ...]) -> Value | None:
    """A cheaper value that equals the operation, if there is one. A commutative operation has its constant second."""
    if op in _FOLDS and args[0].op == args[-1].op == "const":
        return builder.const(_FOLDS[op](*[arg.constant for arg in args]))
    rule = _RULES.get(op)
    return None if rule is None else rule(builder, *args)


def _constant_of(value: Value, op: str) -> int | None:
    """The constant c, if the value is `op(x, c)`."""
    return value.args[1].constant if value.op == op else None


def _iadd(builder: Builder, x: Value, y: Value) -> Value | None:
    term, inner_term = y.constant, _constant_of(x, "iadd")
    if term == 0:
        return x
    if term is not None and inner_term is not None:
        return builder.op("iadd", x.args[0], inner_term + term)
    return None


def _imul(builder: Builder, x: Value, y: Value) -> Value | None:
    factor = y.constant
    if factor is None:
        return None
    if factor == 0:
        return y
    if division.is_power_of_two(factor):
        return builder.op("ishl", x, factor.bit_length() - 1)
    if (inner_factor := _constant_of(x, "imul")) is not None:
        return builder.op("imul", x.args[0], inner_factor * factor)
    return builder.op("ineg", x) if factor == ALL_ONES else None


def _shift(op: str, builder: Builder, x: Value, y: Value) -> Value | None:
    count = y.constant
    if x.constant == 0 or count == 0:
        return x
    if op == "ishr" and x.bound < SIGN_BIT:
        return builder.op("ushr", x, y)
    if count is None:
        # The hardware masks the count itself.
        mask = _constant_of(y, "iand") or 0
        return builder.op(op, x, y.args[0]) if mask & _SHIFT_COUNT_MASK == _SHIFT_COUNT_MASK else None
    if count > _SHIFT_COUNT_MASK:
        return builder.op(op, x, count & _SHIFT_COUNT_MASK)
    if op == "ushr" and x.bound >> count == 0:
        return builder.const(0)
    inner_count, factor, left_count = _constant_of(x, op), _constant_of(x, "imul"), _constant_of(x, "ishl")
    if inner_count is not None and inner_count + count < 32:
        return builder.op(op, x.args[0], inner_count + count)
    if op == "ishl" and factor is not None and factor << count <= 0xFFFF:
        return builder.op("imul", x.args[0], factor << count)
    width = 32 - count
    if op == "ishr" and width in (8, 16) and left_count is not None and left_count % width == 0:
        return builder.op(f"extract_i{width}", x.args[0], (count - left_count) // width)
    return None


def _iand(builder: Builder, x: Value, y: Value) -> Value | None:
    mask = y.constant
    if mask is None:
        return x if x is y else None
    if _possible_bits(x.bound) & ~mask == 0:
        return x
    if _possible_bits(x.bound) & mask == 0:
        return builder.const(0)
    if (inner_mask := _constant_of(x, "iand")) is not None:
        return builder.op("iand", x.args[0], inner_mask & mask)
    count, width = _constant_of(x, "ushr"), mask.bit_length()
    if mask in (0xFF, 0xFFFF) and count and count % width == 0:
        return builder.op(f"extract_u{width}", x.args[0], count // width)
    return None


def _ior(_: Builder, x: Value, y: Value) -> Value | None:
    if x is y or y.constant == 0:
        return x
    return y if y.constant == ALL_ONES else None


def _ixor(builder: Builder, x: Value, y: Value) -> Value | None:
    if y.constant == 0:
        return x
    return builder.op("inot", x) if y.constant == ALL_ONES else None


def _inot(builder: Builder, x: Value) -> Value | None:
    if x.op in _OPPOSITES:
        return builder.op(_OPPOSITES[x.op], *x.args)
    return x.args[0] if x.op == "inot" else None


def _ine(builder: Builder, x: Value, y: Value) -> Value | None:
    if y.constant == 0 and x.op == "ineg":
        return builder.op("ine", x.args[0], y)
    if y.constant == 0 and x.boolean:
        return x
    return builder.const(ALL_ONES) if y.constant is not None and y.constant > x.bound else None


def _ieq(builder: Builder, x: Value, y: Value) -> Value | None:
    differ = _ine(builder, x, y)
    return None if differ is None else builder.op("inot", differ)


def _ult(builder: Builder, x: Value, y: Value) -> Value | None:
    if y.constant == 0:
        return builder.const(0)
    return builder.const(ALL_ONES) if y.constant is not None and x.bound < y.constant else None


def _uge(builder: Builder, x: Value, y: Value) -> Value | None:
    below = _ult(builder, x, y)
    return None if below is None else builder.op("inot", below)


def _umin(_: Builder, x: Value, y: Value) -> Value | None:
    return x if y.constant is not None and x.bound <= y.constant else None


def _bcsel(builder: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    if condition.op == "const" or x is y:
        return y if condition.constant == 0 else x
    if condition.op == "inot":
        return builder.op("bcsel", condition.args[0], y, x, bits=x.bits)
    if x.bits != 32:
        return None
    if y.constant == 0 and (x.op == "const" or x.boolean):
        return builder.op("iand", condition, x)
    if x.constant == 0 and (y.op == "const" or y.boolean):
        return builder.op("iand", builder.op("inot", condition), y)
    return builder.op("ior", condition, y) if x.constant == ALL_ONES else None


def _fneg(builder: Builder, x: Value) -> Value | None:
    if x.constant is not None:
        return builder.const(x.constant ^ (1 << (x.bits - 1)), x.bits)
    return x.args[0] if x.op == "fneg" else None


def _fabs(builder: Builder, x: Value) -> Value | None:
    if x.constant is not None:
        return builder.const(x.constant & low_bits(x.bits - 1), x.bits)
    return builder.op("fabs", x.args[0], bits=x.bits) if x.op in ("fneg", "fabs") else None


def _fmin(builder: Builder, x: Value, y: Value) -> Value | None:
    if x.bits == 32 and y.constant == _SINGLE_ONE and _constant_of(x, "fmax") == 0:
        return builder.op("fsat", x.args[0])
    return None


def _fdiv(builder: Builder, x: Value, y: Value) -> Value | None:
    """The reciprocal of a power of two is exact, if both are normal numbers."""
    if y.constant is None or y.constant & low_bits(_SINGLE_MANTISSA_BITS):
        return None
    sign, magnitude = y.constant & SIGN_BIT, y.constant & ~SIGN_BIT
    reciprocal = 2 * _SINGLE_ONE - magnitude  # The exponent is mirrored about that of 1.0.
    return builder.op("fmul", x, sign | reciprocal) if magnitude > 0 and reciprocal > 0 else None


def _pair(builder: Builder, low: Value, high: Value) -> Value | None:
    if low.constant is not None and high.constant is not None:
        return builder.const((high.constant << 32) | low.constant, 64)
    return low.args[0] if (low.op, high.op) == ("lo", "hi") and low.args == high.args else None


_RULES: dict[str, Callable[..., Value | None]] = {
    "iadd": _iadd,
    "imul": _imul,
    "ineg": lambda _, x: x.args[0] if x.op == "ineg" else None,
    "umul_high": lambda builder, x, y: builder.const(0) if x.bound * y.bound <= ALL_ONES else None,
    "umin": _umin,
    "ishl": partial(_shift, "ishl"),
    "ishr": partial(_shift, "ishr"),
    "ushr": partial(_shift, "ushr"),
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
    "lo": lambda _, x: x.args[0] if x.op == "pair" else None,
    "hi": lambda _, x: x.args[1] if x.op == "pair" else None,
    "udiv": division.udiv,
    "idiv": division.idiv,
    "umod": partial(division.remainder, "u"),
    "irem": partial(division.remainder, "i"),
}
