"""The shadow of an ALU instruction's result. A shadow has the type and the components of its value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from irval.checkers.uninitialized import bits
from irval.interp.alu import OPCODES, evaluate
from irval.interp.alu.bits import bit_size_of, dtype_of, signed
from irval.ir import Alu, ops
from irval.launch.model import Array

_MOVES_BITS = (
    *("u2u", "i2i", "vec", "mov", "fmov", "imov", "bitfield_reverse", "interleave"),
    *("pack_32_2x16", "pack_32_4x8", "pack_64_", "pack_uvec", "unpack_32_", "unpack_64_"),
)
"""How the names start of opcodes that only move bits about, and so do the same to a shadow."""
_MOVES_BITS_OF: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("ishl", "ishr", "ushr", "urol", "uror"), (0,)),
    **dict.fromkeys(("ubfe", "ibfe", "ubitfield_extract", "ibitfield_extract"), (0,)),
    **dict.fromkeys(("extract_u8", "extract_i8", "extract_u16", "extract_i16", "insert_u8", "insert_u16"), (0,)),
    **dict.fromkeys(("shfr", "bitfield_insert"), (0, 1)),
    "bfi": (1, 2),
}
"""For each opcode, the sources whose bits it moves. Its other sources say where to."""
_BY_PART: dict[str, tuple[str, int]] = {
    **dict.fromkeys(("pack_half_2x16", "pack_unorm_2x16", "pack_snorm_2x16"), ("pack_32_2x16", 16)),
    **dict.fromkeys(("pack_uint_2x16", "pack_sint_2x16"), ("pack_32_2x16", 16)),
    **dict.fromkeys(("pack_half_2x16_split", "pack_half_2x16_rtz_split"), ("pack_32_2x16_split", 16)),
    **dict.fromkeys(("pack_unorm_4x8", "pack_snorm_4x8"), ("pack_32_4x8", 8)),
    **dict.fromkeys(("unpack_half_2x16", "unpack_unorm_2x16", "unpack_snorm_2x16"), ("unpack_32_2x16", 16)),
    **dict.fromkeys(("unpack_unorm_4x8", "unpack_snorm_4x8"), ("unpack_32_4x8", 8)),
    **{f"unpack_half_2x16_split_{half}": (f"unpack_32_2x16_split_{half}", 16) for half in "xy"},
}
"""Opcodes that convert each part alone: the opcode that only moves the parts, and their bit size."""
_RULES: dict[str, bits.Rule] = {
    "iand": bits.conjunction,
    "ior": bits.disjunction,
    "iadd": bits.total,
    **dict.fromkeys(("ixor", "inot"), bits.union),
    **dict.fromkeys(("isub", "ineg"), bits.carried),
    **dict.fromkeys(("imul", "amul"), bits.product),
    **{f"{name}{size}": bits.equality for name in ("ieq", "ine") for size in ("", 8, 16, 32)},
    **{f"{name}{size}": bits.unsigned_order for name in ("ult", "uge") for size in ("", 8, 16, 32)},
    **{f"{name}{size}": bits.signed_order for name in ("ilt", "ige") for size in ("", 8, 16, 32)},
    **{f"{sign}{end}": bits.extreme(sign == "i", end == "min") for sign in "iu" for end in ("min", "max")},
}
_ZERO_DECIDES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("fmulz", "umul_high", "imul_high", "umul_2x32_64", "imul_2x32_64", "umul24", "imul24"), (0, 1)),
    **dict.fromkeys(("ishl", "ishr", "ushr", "usub_sat", "uadd_carry", "ldexp"), (0,)),
    **dict.fromkeys(("udiv", "umod", "idiv", "imod", "irem", "usub_borrow"), (1,)),
}
"""The sources in which a defined 0 decides the result. `fmul` has none: a NaN times zero is a NaN."""
_ZERO_DECIDES_PRODUCT = ("ffmaz", "fmadz", "imad", "umad24")


def result_shadow(instr: Alu, shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    """`shadows` and `values` are those of the operands, after their swizzles."""
    shadow = _by_opcode(instr, shadows, values)
    for position in _ZERO_DECIDES.get(instr.op, ()):
        shadow = shadow & all_bits(shadows[position] | values[position], instr.dest.bit_size)
    return shadow


def _by_opcode(instr: Alu, shadows: Sequence[Array], values: Sequence[Array]) -> Array:
    op, size, record = instr.op, instr.dest.bit_size, ops.alu(instr.op)
    if op not in OPCODES:
        return all_bits(_any([any_component(shadow) for shadow in shadows]), size)
    if op.startswith(_MOVES_BITS):
        return evaluate(op, shadows, size)
    if op in _MOVES_BITS_OF:
        moved = _MOVES_BITS_OF[op]
        operands = [(shadows if position in moved else values)[position] for position in range(len(values))]
        steering = [shadow for position, shadow in enumerate(shadows) if position not in moved]
        return evaluate(op, operands, size) | all_bits(_any(steering), size)
    if op in _BY_PART:
        mover, part = _BY_PART[op]
        if op.startswith("pack"):
            return evaluate(mover, [all_bits(shadow, part) for shadow in shadows], size)
        return all_bits(evaluate(mover, shadows, part), size)
    if op == "bitfield_select":
        mask, *choices = shadows
        picked: Array = evaluate(op, [values[0], *choices], size)
        return picked | (mask & ((values[1] ^ values[2]) | choices[0] | choices[1]))
    if op in _RULES:
        widen = _sign_extended if record.signature.inputs[0].base == "int" else _zero_extended
        return narrowed(_RULES[op]([*map(widen, shadows)], [*map(widen, values)]), size)
    if record.kind == "select":
        differing = (values[1] ^ values[2]) | shadows[1] | shadows[2]
        chosen: Array = np.where(shadows[0], differing, evaluate(op, [values[0], *shadows[1:]], size))
        return chosen
    if op in _ZERO_DECIDES_PRODUCT:
        product = bits.whole_product([*map(_zero_extended, shadows[:2])], [*map(_zero_extended, values[:2])])
        return all_bits(_any([product, *shadows[2:]]), size)
    by_component = not any(operand.components for operand in record.signature.inputs)
    return all_bits(_any(shadows if by_component else [any_component(shadow) for shadow in shadows]), size)


def all_bits(shadow: Array, bit_size: int) -> Array:
    """A shadow of this size, which is all ones wherever the given one has any."""
    return narrowed(bits.spread(shadow), bit_size)


def any_component(shadow: Array) -> Array:
    return np.asarray(shadow.any(axis=0, keepdims=True))


def narrowed(shadow: Array, bit_size: int) -> Array:
    return (shadow & 1 if bit_size == 1 else shadow).astype(dtype_of(bit_size))


def _any(shadows: Sequence[Array]) -> Array:
    either: Callable[[Array, Array], Array] = np.logical_or
    return reduce(either, shadows, np.zeros((1, 1), bool))


def _zero_extended(value: Array) -> Array:
    return value.astype(np.uint64)


def _sign_extended(value: Array) -> Array:
    return bits.spread(value) if bit_size_of(value) == 1 else signed(value).astype(np.uint64)
