"""Integer division. A constant divisor takes shifts and multiplications, and any other takes the math unit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from irval.backend_gen.codegen.scalar.form import ALL_ONES, SIGN_BIT, Value, signed

if TYPE_CHECKING:
    from irval.backend_gen.codegen.scalar.builder import Builder


def is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def udiv(builder: Builder, x: Value, y: Value) -> Value:
    op, divisor = builder.op, y.constant
    if divisor is None:
        return _on_math_unit(builder, "uquotient", x, y)
    if divisor == 0 or x.bound < divisor:
        return builder.const(0)
    if is_power_of_two(divisor):
        return op("ushr", x, divisor.bit_length() - 1)
    # Granlund and Montgomery: the least shift whose rounded-up reciprocal errs by less than one step.
    shift = next(shift for shift in range(65) if _excess(shift, divisor) * x.bound < 1 << shift)
    factor = _reciprocal(shift, divisor)
    if factor * x.bound <= ALL_ONES and shift < 32:
        return op("ushr", op("imul", x, factor), shift)
    if factor <= ALL_ONES:
        return op("ushr", op("umul_high", x, factor << max(32 - shift, 0)), max(shift - 32, 0))
    # The factor has 33 bits. Its top bit adds x to the product, and halving that sum keeps it in 32 bits.
    high = op("umul_high", x, factor)
    half_sum = op("iadd", op("ushr", op("iadd", x, op("ineg", high)), 1), high)
    return op("ushr", half_sum, shift - 33)


def idiv(builder: Builder, x: Value, y: Value) -> Value:
    op = builder.op
    if max(x.bound, y.bound) < SIGN_BIT or y.constant == 0:
        return op("udiv", x, y)
    if y.constant is None:
        return _on_math_unit(builder, "iquotient", x, y)
    divisor = abs(signed(y.constant))
    if divisor == 1:
        quotient = x
    elif is_power_of_two(divisor):
        bias = op("iand", op("ishr", x, 31), divisor - 1)  # Makes a negative quotient round towards zero.
        quotient = op("ishr", op("iadd", x, bias), divisor.bit_length() - 1)
    else:
        shift = next(shift for shift in range(32, 64) if _excess(shift, divisor) * SIGN_BIT <= 1 << shift)
        factor = _reciprocal(shift, divisor)
        high = op("imul_high", x, factor)
        if factor >= SIGN_BIT:
            high = op("iadd", high, x)  # The multiplication took the factor to be negative.
        quotient = op("iadd", op("ishr", high, shift - 32), op("ushr", x, 31))
    return op("ineg", quotient) if y.constant >= SIGN_BIT else quotient


def remainder(kind: str, builder: Builder, x: Value, y: Value) -> Value:
    """`kind` is `i` for signed operands, and `u` for unsigned ones."""
    op, divisor = builder.op, y.constant
    if divisor is None:
        return _on_math_unit(builder, f"{kind}remainder", x, y)
    if divisor == 0:
        return y
    if is_power_of_two(divisor) and (kind == "u" or x.bound < SIGN_BIT):
        return op("iand", x, divisor - 1)
    return op("iadd", x, op("ineg", op("imul", op(f"{kind}div", x, y), y)))


def _reciprocal(shift: int, divisor: int) -> int:
    """2**shift / divisor, rounded up."""
    return ((1 << shift) + divisor - 1) // divisor


def _excess(shift: int, divisor: int) -> int:
    return _reciprocal(shift, divisor) * divisor - (1 << shift)


def _on_math_unit(builder: Builder, op: str, x: Value, y: Value) -> Value:
    """NIR makes a division by zero 0; the hardware makes it the largest number."""
    result = builder.op(op, x, y)
    return builder.op("bcsel", builder.op("ine", y, 0), result, 0)
