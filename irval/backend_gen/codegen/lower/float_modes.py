"""Lowering an ALU opcode as the header's float controls ask.

The controls apply to the operands and the result of a NIR opcode, and not to the steps of its recipe. So a `FloatMode`
goes on single operations of the scalar form, and all others round to nearest and keep denormals.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from irval.backend_gen.codegen.lower.conversions import f2f, i2i, u2f, u2u
from irval.backend_gen.codegen.lower.number import Number, Vector, lo
from irval.backend_gen.codegen.lower.opcodes import bcsel, fadd, feq, fneg, iabs, ieq, imax, ufind_msb
from irval.backend_gen.codegen.scalar.form import FloatMode
from irval.ir import ops
from irval.ir.float_controls import FLUSHING_FORMS, UNFUSED, FloatControls

Operands = Sequence[Number | Vector]

_NATIVE = ("fadd", "fmul", "ffma")
_TO_FLOAT = re.compile(r"(?P<source>[fiu])2f(16|32|64|mp)")
_HALF_EXPONENT_BITS = 0x7C00
_SIGNIFICANT_BITS = {16: 11, 32: 24, 64: 53}


class ControlledArithmetic:
    """Applies the opcodes that a shader names."""

    def __init__(self, controls: FloatControls) -> None:
        self._controls = controls

    def number(self, op: str, *operands: Number) -> Number:
        """An opcode on one component."""
        result = self.apply(op, operands)
        assert isinstance(result, Number)
        return result

    def apply(self, op: str, operands: Operands) -> Number | Vector:
        first = _first(operands)
        if op == "fmov" or not (self._controls.flush or self._controls.toward_zero):
            return first.alu.apply(op, operands)
        if op in _NATIVE and first.bits > 16:
            return self._native(op, operands, first.bits)
        if op in UNFUSED:
            a, b, c = operands
            return self.apply("fadd", [self.apply(UNFUSED[op], [a, b]), c])
        if op in FLUSHING_FORMS and 16 in self._controls.flush:
            op = FLUSHING_FORMS[op]
        signature = ops.alu(op).signature
        flushed = [
            _each(self._flushed, operand) if wanted.base == "float" else operand
            for operand, wanted in zip(operands, signature.inputs, strict=True)
        ]
        result = self._rounded(op, flushed)
        return _each(self._flushed, result) if signature.out.base == "float" else result

    def _native(self, op: str, operands: Operands, size: int) -> Number:
        """One instruction, in the mode that the header has for floats of `size` bits."""
        numbers = [operand for operand in operands if isinstance(operand, Number)]
        flushes = size > 16 and size in self._controls.flush
        return numbers[0].alu.in_mode(FloatMode(flushes, size in self._controls.toward_zero), op, *numbers)

    def _flushed(self, a: Number) -> Number:
        if a.bits not in self._controls.flush:
            return a
        if a.bits == 16:  # Halves are computed as singles, where none is denormal.
            return bcsel(ieq(a & _HALF_EXPONENT_BITS, 0), a & a.sign_bit, a)
        if isinstance(a.value.payload, FloatMode) and a.value.payload.flushes:
            return a
        return self._native("fmul", [a, a.constant(1.0)], a.bits)

    def _rounded(self, op: str, operands: Operands) -> Number | Vector:
        first, signature = _first(operands), ops.alu(op).signature
        size = (signature.out.bit_size or _size_of(op, operands)) if signature.out.base == "float" else 0
        if size not in self._controls.toward_zero:
            return first.alu.apply(op, operands)
        if conversion := _TO_FLOAT.fullmatch(op):
            return _converted(conversion["source"], first, size)
        if size > 16:
            return self._toward_zero(op, operands, size)
        if signature.out.bit_size:  # Such as `f2f16_ru`, which has a rounding of its own.
            return first.alu.apply(op, operands)
        singles = [
            _each(lambda half: f2f(half, 32), operand) if (wanted.base, wanted.bit_size) == ("float", 0) else operand
            for operand, wanted in zip(operands, signature.inputs, strict=True)
        ]
        return _each(lambda single: _converted("f", single, 16), self._toward_zero(op, singles, size))

    def _toward_zero(self, op: str, operands: Operands, size: int) -> Number | Vector:
        """Only the opcodes that round exactly once obey. The operands are singles if `size` is 16."""
        match op, operands:
            case "fadd" | "fmul" | "ffma", _:
                return self._native(op, operands, size)
            case "ffma_weak", _:
                return self._native("ffma", operands, size)
            case "fsub", [a, Number() as b]:
                return self._native("fadd", [a, fneg(b)], size)
            case "fmulz", [Number() as a, Number() as b]:
                return bcsel(feq(a, 0.0) | feq(b, 0.0), 0.0, self._native("fmul", operands, size))
            case "ffmaz", [Number() as a, Number() as b, Number() as c]:
                return bcsel(feq(a, 0.0) | feq(b, 0.0), fadd(c, 0.0), self._native("ffma", operands, size))
        return _first(operands).alu.apply(op, operands)


def _converted(source: str, a: Number, size: int) -> Number:
    """A float, or an integer of the kind `i` or `u`, as a float of `size` bits that is rounded toward zero."""
    alu = a.alu
    if source != "f":
        a = (i2i if source == "i" else u2u)(a, max(a.bits, 32))
        magnitude = iabs(a) if source == "i" else a
        # With the bits that the float has no room for cleared, the conversion is exact.
        lost = imax(ufind_msb(magnitude) + (1 - _SIGNIFICANT_BITS[size]), 0)
        exact = u2f(magnitude >> lost << lost, max(size, 32))
        a = bcsel(alu("ilt", a, 0), fneg(exact), exact) if source == "i" else exact
    if size == 16:
        return alu("f2f16_rtz", a)
    return lo(alu.in_mode(FloatMode(toward_zero=True), "d2f", a)) if a.bits > size else f2f(a, size)


def _size_of(op: str, operands: Operands) -> int:
    inputs = ops.alu(op).signature.inputs
    return _first([operand for operand, wanted in zip(operands, inputs, strict=True) if not wanted.bit_size]).bits


def _first(operands: Operands) -> Number:
    return operands[0] if isinstance(operands[0], Number) else operands[0][0]


def _each(change: Callable[[Number], Number], operand: Number | Vector) -> Number | Vector:
    return change(operand) if isinstance(operand, Number) else [change(number) for number in operand]
