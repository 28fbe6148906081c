"""What each vendor-neutral ALU opcode computes: the one table behind the interpreter and constant folding.

A value is an array of unsigned bits (`bool` for one bit) of shape (components, lanes), so its dtype is its bit size.
A value with one lane is the same in all. The tables in this package see operands as the types that the opcode's
signature gives them, with halves widened to singles, as Mesa's folder does.

What Mesa leaves undefined is fixed here: division by zero gives 0, a conversion to an integer saturates and takes NaN
to 0, and a bit field that does not fit gives 0.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from irval.interp.alu import conversions, floats, integers, toward_zero
from irval.interp.alu.bits import BOOL_SUFFIXES, WIDTHS, Array, Operation, bit_size_of, dtype_of, stack
from irval.ir import ops
from irval.ir.float_controls import FLUSHING_FORMS, NO_CONTROLS, UNFUSED, FloatControls

# These mean the same on bits of any type, so they skip all conversion.
_ON_BITS: dict[str, Operation] = {
    **dict.fromkeys(("mov", "fmov", "imov"), lambda a: a),
    "iand": np.bitwise_and,
    "ior": np.bitwise_or,
    "ixor": np.bitwise_xor,
    "inot": np.invert,
    "ieq": np.equal,
    "ine": np.not_equal,
    **{f"b{bits}csel": np.where for bits in BOOL_SUFFIXES},
    **{f"vec{width}": stack for width in WIDTHS},
}
_WRAPPING: dict[str, Operation] = {"iadd": np.add, "isub": np.subtract, "imul": np.multiply}
_TYPED = {**integers.OPERATIONS, **floats.OPERATIONS, **conversions.OPERATIONS}

OPCODES = frozenset(_ON_BITS.keys() | _TYPED.keys() | UNFUSED.keys())
"""Every opcode that has a meaning here. Derivatives are not among them: they read other invocations."""


@lru_cache(maxsize=4096)
def operation(op: str, operand_sizes: tuple[int, ...], bit_size: int, controls: FloatControls) -> Operation:
    """The function from operands to result, for these bit sizes. Call it under `np.errstate(all="ignore")`."""
    if op in _ON_BITS:
        return _ON_BITS[op]
    if op in _WRAPPING and bit_size > 1:
        return _WRAPPING[op]
    if op in UNFUSED:
        multiply, add = (operation(step, operand_sizes[:2], bit_size, controls) for step in (UNFUSED[op], "fadd"))
        return lambda a, b, c: add(multiply(a, b), c)
    if op in FLUSHING_FORMS and 16 in controls.flush:
        op = FLUSHING_FORMS[op]
    signature = ops.alu(op).signature
    readers = [_reader(operand.base, size) for operand, size in zip(signature.inputs, operand_sizes, strict=True)]
    for position, (operand, size) in enumerate(zip(signature.inputs, operand_sizes, strict=True)):
        if operand.base == "float" and size in controls.flush:
            readers[position] = _then(_flushed, readers[position])
    compute, write = _TYPED[op], _writer(signature.out.base, bit_size)
    if op == "fisnormal" and operand_sizes == (16,):  # As a single, no half is denormal.
        readers = [lambda bits: bits.view(np.float16)]
    if signature.out.base == "float" and bit_size in controls.toward_zero:
        compute = _toward_zero(op, bit_size)
    if signature.out.base == "float" and bit_size in controls.flush:
        write = _then(write, _flushed)
    if len(readers) == 2:
        first, second = readers
        return lambda a, b: write(compute(first(a), second(b)))
    return lambda *operands: write(compute(*[read(bits) for read, bits in zip(readers, operands, strict=True)]))


def evaluate(op: str, operands: Sequence[Array], bit_size: int, controls: FloatControls = NO_CONTROLS) -> Array:
    """Apply `op` to operands that are already swizzled. A `_replicated` opcode gives one component."""
    with np.errstate(all="ignore"):
        return operation(op, tuple(map(bit_size_of, operands)), bit_size, controls)(*operands)


def fold(
    op: str,
    operands: Sequence[tuple[int, Sequence[int]]],
    bit_size: int,
    components: int = 0,
    controls: FloatControls = NO_CONTROLS,
) -> tuple[int, ...]:
    """`evaluate` on plain integers: each operand is its bit size and the bits of its components.

    `components` is the result's width, which only a `_replicated` opcode needs to be told.
    """
    arrays = [np.array(values, dtype_of(size))[:, None] for size, values in operands]
    result = tuple(map(int, evaluate(op, arrays, bit_size, controls)[:, 0]))
    return result * components if len(result) == 1 and components else result


def _then(first: Operation, second: Operation) -> Operation:
    return lambda *operands: second(first(*operands))


def _flushed(bits: Array) -> Array:
    """The bits of floats, with each denormal as a zero of its sign."""
    numbers = bits.view(f"f{bits.itemsize}")
    return np.where(np.abs(numbers) < np.finfo(numbers.dtype).smallest_normal, numbers * 0, numbers).view(bits.dtype)


def _toward_zero(op: str, bit_size: int) -> Operation:
    """Any opcode's half is cut toward zero, as in Mesa, unless the opcode has rounded it already."""
    compute = toward_zero.OPERATIONS.get(op)
    if compute is None:
        if bit_size > 16:
            return _TYPED[op]
        compute = _then(_TYPED[op], lambda result: result.astype(np.float32))
    return _then(compute, lambda result: conversions.round_directed(result, f"float{bit_size}", "rtz"))


def _reader(base: str, bit_size: int) -> Callable[[Array], Array]:
    """The function from an operand's bits to the numbers that the tables take."""
    if base == "bool":
        return lambda bits: bits.astype(bool, copy=False)
    if bit_size == 1 and base == "int":
        return lambda bits: -bits.astype(np.int8)
    if bit_size == 1:
        return lambda bits: bits.astype(np.uint8)
    dtype = np.dtype(f"{base}{bit_size}")
    if dtype == np.float16:
        return lambda bits: bits.view(dtype).astype(np.float32)
    return lambda bits: bits.view(dtype)


def _writer(base: str, bit_size: int) -> Callable[[Array], Array]:
    """The function from what the tables give to the result's bits."""
    bits = dtype_of(bit_size)
    if base == "bool" and bit_size == 1:
        return lambda result: result
    if base == "bool":
        return lambda result: -result.astype(bits)
    if base == "float":
        dtype = np.dtype(f"float{bit_size}")
        return lambda result: result.astype(dtype, copy=False).view(bits)
    if bit_size == 1:
        return lambda result: (result & 1) == 1
    return lambda result: result.astype(bits, copy=False)
