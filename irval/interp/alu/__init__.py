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

from irval.interp.alu import conversions, floats, integers
from irval.interp.alu.bits import BOOL_SUFFIXES, WIDTHS, Array, Operation, bit_size_of, dtype_of, stack
from irval.ir import ops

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

OPCODES = frozenset(_ON_BITS.keys() | _TYPED.keys() | {"fmad"})
"""Every opcode that has a meaning here. Derivatives are not among them: they read other invocations."""


@lru_cache(maxsize=4096)
def operation(op: str, operand_sizes: tuple[int, ...], bit_size: int) -> Operation:
    """The function from operands to result, for these bit sizes. Call it under `np.errstate(all="ignore")`."""
    if op in _ON_BITS:
        return _ON_BITS[op]
    if op in _WRAPPING and bit_size > 1:
        return _WRAPPING[op]
    if op == "fmad":  # Its product is rounded to the operands' size, which the tables do not know for halves.
        multiply, add = (operation(step, operand_sizes[:2], bit_size) for step in ("fmul", "fadd"))
        return lambda a, b, c: add(multiply(a, b), c)
    compute, signature = _TYPED[op], ops.alu(op).signature
    readers = [_reader(operand.base, size) for operand, size in zip(signature.inputs, operand_sizes, strict=True)]
    write = _writer(signature.out.base, bit_size)
    if len(readers) == 2:
        first, second = readers
        return lambda a, b: write(compute(first(a), second(b)))
    return lambda *operands: write(compute(*[read(bits) for read, bits in zip(readers, operands, strict=True)]))


def evaluate(op: str, operands: Sequence[Array], bit_size: int) -> Array:
    """Apply `op` to operands that are already swizzled. A `_replicated` opcode gives one component."""
    with np.errstate(all="ignore"):
        return operation(op, tuple(map(bit_size_of, operands)), bit_size)(*operands)


def fold(op: str, operands: Sequence[tuple[int, Sequence[int]]], bit_size: int, components: int = 0) -> tuple[int, ...]:
    """`evaluate` on plain integers: each operand is its bit size and the bits of its components.

    `components` is the result's width, which only a `_replicated` opcode needs to be told.
    """
    arrays = [np.array(values, dtype_of(size))[:, None] for size, values in operands]
    result = tuple(map(int, evaluate(op, arrays, bit_size)[:, 0]))
    return result * components if len(result) == 1 and components else result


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
