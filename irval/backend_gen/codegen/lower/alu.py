"""Lowering NIR's ALU opcodes, at every bit size, to the operations of the scalar form.

An opcode is one that the scalar form has, or it has a recipe, or it is a conversion.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower import recipes
from irval.backend_gen.codegen.lower.conversions import CONVERSIONS, b2b, f2f, i2i, u2u
from irval.backend_gen.codegen.lower.number import Number, Operand, Vector, hi, lo, pair
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import (
    ALL_ONES,
    BITWISE,
    COMPARISONS,
    Cell,
    FloatMode,
    Value,
    low_bits,
    op_set,
)
from irval.backend_gen.codegen.scalar.simplify import float_bits
from irval.backend_gen.isa.targets import Target
from irval.errors import InternalError
from irval.ir import ops

# The low bits of these results depend only on the low bits of the operands.
_WRAPPING = BITWISE | {"iadd", "imul", "ineg"}
# What the scalar form has under NIR's own names.
_ON_BOOLEANS = BITWISE | {"ieq", "ine"}
_ON_DOUBLES = op_set("fadd fmul ffma fneg fabs fsat fmin fmax feq fneu flt fge")
_ON_WORDS = (
    _WRAPPING
    | _ON_DOUBLES
    | COMPARISONS
    | op_set(
        "iabs imin imax umin umax ishl ishr ushr imul_high umul_high idiv udiv irem umod iadd_sat uadd_sat "
        "bit_count bitfield_reverse find_lsb uclz ffloor fceil ftrunc fround_even ffract "
        "fdiv frcp frsq fsqrt fexp2 flog2 fsin fcos fpow"
    )
)

# Mesa computes the opcodes that start so on halves as singles, and rounds only the result.
_IN_SINGLES = ("fdot", "fdph", "fsum", "flrp", "fmod", "frem", "fsin_", "fcos_", "ldexp")
_RESIZE = {"float": f2f, "int": i2i, "uint": u2u}
_CONVERSION = re.compile(r"(?P<name>[biuf]2[biuf])(?P<bits>\d+)")


class Arithmetic:
    """`arithmetic("iadd", x, 1)` emits an opcode on one component, at the bit size of its operands."""

    def __init__(self, builder: Builder, has_doubles: bool) -> None:
        self.builder = builder
        self._has_doubles = has_doubles

    def number(self, value: Value, bits: int = 32) -> Number:
        return Number(self, value, bits)

    def constant(self, literal: int | float, bits: int = 32) -> Number:
        pattern = float_bits(literal, bits) if isinstance(literal, float) else literal & low_bits(bits)
        if bits == 1 and pattern:
            pattern = ALL_ONES
        return Number(self, self.builder.const(pattern, max(bits, 32)), bits)

    def get(self, cell: Cell) -> Number:
        return Number(self, self.builder.get(cell), cell.bits)

    def from_words(self, words: Sequence[Value], bits: int) -> Number:
        """The inverse of `Number.words`."""
        return Number(self, self.builder.op("pair", *words, bits=64) if bits == 64 else words[0], bits)

    def in_mode(self, mode: FloatMode, op: str, *args: Number) -> Number:
        """An operation of the scalar form on singles or doubles, which flushes or rounds in its own way."""
        payload = None if mode == FloatMode() else mode
        if args[0].bits == 64:
            return self.on_doubles(op, *args, mode=payload)
        return Number(self, self.builder.op(op, *[arg.value for arg in args], payload=payload))

    def on_doubles(self, op: str, *args: Number, mode: FloatMode | None = None) -> Number:
        """An operation of the scalar form that reads or writes doubles."""
        if not self._has_doubles:
            capable = " and ".join(target for target in Target if target.has_doubles)
            raise UnsupportedError(f"this needs doubles, which only {capable} have")
        bits = 1 if op in COMPARISONS else 64
        return Number(self, self.builder.op(op, *[arg.value for arg in args], bits=max(bits, 32), payload=mode), bits)

    def __call__(self, op: str, *operands: Operand | Vector) -> Number:
        result = self.apply(op, operands)
        if not isinstance(result, Number):
            raise InternalError(f"a lowering took one number from `{op}`, which gives a vector")
        return result

    def apply(self, op: str, operands: Sequence[Operand | Vector]) -> Number | Vector:
        """Any opcode, even one that gives a vector."""
        size, args = self._sized(op, operands)
        numbers = [arg for arg in args if isinstance(arg, Number)]
        if (size == 32 and op in _ON_WORDS) or (size == 1 and op in _ON_BOOLEANS):
            value = self.builder.op(op, *[number.value for number in numbers])
            return Number(self, value, 1 if op in COMPARISONS else size)
        if size == 64 and op in _ON_DOUBLES:
            return self.on_doubles(op, *numbers)
        if op == "bcsel":
            return self._select(*numbers)
        if size == 64 and op in recipes.WIDE:
            return recipes.WIDE[op](*args)
        if size < 32 and op in recipes.NARROW:
            return recipes.NARROW[op](*args)
        if size < 32 and (op in _ON_WORDS or op.startswith(_IN_SINGLES)):
            return self._in_32_bits(op, args, size)
        if op in recipes.ANY_SIZE:
            return recipes.ANY_SIZE[op](*args)
        if (conversion := _CONVERSION.fullmatch(op)) and conversion["name"] in CONVERSIONS:
            return CONVERSIONS[conversion["name"]](numbers[0], int(conversion["bits"]))
        if plain_op := _with_one_bit_result(op):
            return b2b(self(plain_op, *args), ops.alu(op).signature.out.bit_size)
        raise UnsupportedError(f"`{op}` on {size}-bit values has no Gen code")

    def _sized(self, op: str, operands: Sequence[Operand | Vector]) -> tuple[int, list[Number | Vector]]:
        """The opcode's bit size, which is 32 if no operand decides it, and the operands with constants for literals."""
        inputs = ops.alu(op).signature.inputs
        size = 32
        for operand, wanted in zip(operands, inputs, strict=True):
            if not wanted.bit_size and not isinstance(operand, (int, float)):
                size = operand.bits if isinstance(operand, Number) else operand[0].bits
                break
        return size, [
            self.constant(operand, wanted.bit_size or size) if isinstance(operand, (int, float)) else operand
            for operand, wanted in zip(operands, inputs, strict=True)
        ]

    def _in_32_bits(self, op: str, args: Sequence[Number | Vector], size: int) -> Number:
        """Extend narrow operands, and cut the result back to their size."""
        signature = ops.alu(op).signature
        extended: list[Number | Vector] = []
        for arg, wanted in zip(args, signature.inputs, strict=True):
            extend = u2u if op in _WRAPPING else _RESIZE[wanted.base]
            extended.append(extend(arg, 32) if isinstance(arg, Number) else [extend(number, 32) for number in arg])
        result = self(op, *extended)
        return result if signature.out.bit_size else _RESIZE[signature.out.base](result, size)

    def _select(self, condition: Number, x: Number, y: Number) -> Number:
        if x.bits == 64 and {x.value.op, y.value.op} <= {"pair", "const"}:
            return pair(self._select(condition, lo(x), lo(y)), self._select(condition, hi(x), hi(y)))
        return Number(self, self.builder.op("bcsel", condition.value, x.value, y.value, bits=x.value.bits), x.bits)


def _with_one_bit_result(op: str) -> str | None:
    """For an opcode that gives a wider boolean: `flt` for `flt32`, and `ball_iequal2` for `b32all_iequal2`."""
    result = ops.alu(op).signature.out
    if result.base != "bool" or result.bit_size <= 1:
        return None
    bits = str(result.bit_size)
    plain_op = op.replace(bits, "", 1) if op.startswith(f"b{bits}") else op.removesuffix(bits)
    return plain_op if plain_op != op and ops.alu(plain_op).signatures else None
