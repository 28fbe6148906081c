"""How far a pass may move the result of one arithmetic instruction.

A radius bounds the distance from a float to what exact arithmetic would give. A rewrite by the laws of real numbers
keeps that exact result, so two floats that are further apart than their two radii show a wrong rewrite. A radius is an
array of doubles with the shape of its value: 0 for certain bits, and `ANYTHING` where nothing can be said.

One method serves all opcodes: move each operand across its radius, and see how far the result goes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from irval.interp.alu.bits import unsigned
from irval.ir import Alu, ops
from irval.ir.float_controls import FloatControls
from irval.launch.model import Array

ANYTHING = np.inf
CERTAIN = np.zeros((1, 1))
SAME_NUMBER = np.finfo(np.float64).smallest_subnormal
"""The radius of a float whose bits may change though its number does not: a zero's sign, or a NaN's payload."""

_ULPS = 2
_FUNCTION_ULPS = 16
_SINE_ERROR = 2.0**-11  # What Vulkan allows.
_TAME_LIMIT, _TAME_STEPS = 4096, 256

_NEVER_ROUNDS = re.compile(
    r"f(neg|abs|sign|min3?|max3?|med3|sat.*|clamp_pos|trunc|ceil|floor|round_even|csel.*|canonicalize|all_.*|any_.*"
    r"|rexp_sig|not|and|or|xor|2f64)|s(eq|ne|lt|ge)|b2f.*|unpack_half.*"
)
_CORRECTLY_ROUNDED = re.compile(r"f(add|sub|mulz?|fract|quantize2f16)|ldexp|[fiu]2f.*")
_APPROXIMATED = re.compile(r"f(exp2|log2|pow|sin.*|cos.*)")
_UNDERFLOWS = re.compile(r"f(mulz?|div|rcp|exp2|pow|2f.*)")
_PERIODIC = re.compile(r"f(fract|mod|rem|sin.*|cos.*)")


def is_strict(instr: Alu, controls: FloatControls) -> bool:
    """Whether `exact` or the float controls forbid inexact rewrites of an instruction."""
    return instr.fp_math.exact or keeps_specials(instr, controls)


def keeps_specials(instr: Alu, controls: FloatControls) -> bool:
    """Whether all signed zeros, infinities and NaNs count. The old `!` asks that; Mesa 26's `// exact` does not."""
    sizes = {instr.dest.bit_size, *(src.value.bit_size for src in instr.srcs)}
    return "exact" in instr.flags or not controls.strict.isdisjoint(sizes)


def may_be_rewritten(instr: Alu, controls: FloatControls) -> bool:
    """Whether a pass may change how an instruction rounds. Even an exact `fdiv` may become `frcp` and `fmul`."""
    return rounds(instr.op) and not (is_strict(instr, controls) and _CORRECTLY_ROUNDED.fullmatch(instr.op))


@cache
def rounds(op: str) -> bool:
    return any(each.out.base == "float" for each in ops.alu(op).signatures[:1]) and not _NEVER_ROUNDS.fullmatch(op)


def numbers(bits: Array) -> Array:
    """The bits of floats, as doubles."""
    return bits.view(f"f{bits.itemsize}").astype(np.float64)


def last_places(bits: Array, ulps: float = _ULPS) -> Array:
    """The radius of a few roundings of these floats. A denormal may be flushed."""
    limits, size = np.finfo(f"f{bits.itemsize}"), np.abs(numbers(bits))
    radius = np.maximum(size * (ulps * float(limits.eps)), float(limits.smallest_normal))
    return np.where((size == 0) | ~np.isfinite(size), 0, radius)


def inexact_radius(
    instr: Alu, compute: Callable[..., Array], operands: Sequence[Array], radii: Sequence[Array], result: Array
) -> Array:
    """The radius of a result that is rounded, as if the operands had been rounded once more too.

    That covers other orders of the same steps, such as an `flrp` or an `ffma` that is taken apart.
    """
    is_float = float_operands(instr)
    floats = [bits for bits, wanted in zip(operands, is_float, strict=True) if wanted]
    is_approximated = bool(_APPROXIMATED.fullmatch(instr.op))
    is_inexact = np.ones((1, 1), bool)
    if result.itemsize > 2 and not is_approximated:
        is_inexact = ~_is_tame(result)
        for bits in floats:
            is_inexact = is_inexact | _fitted(~_is_tame(bits), result)
    wider = [
        radius + np.where(_fitted(is_inexact, bits), last_places(bits), 0) if wanted else radius
        for bits, radius, wanted in zip(operands, radii, is_float, strict=True)
    ]
    own = last_places(result, _FUNCTION_ULPS if is_approximated else _ULPS)
    if _UNDERFLOWS.fullmatch(instr.op):
        own = own + underflow_radius(floats, result)
    if instr.op.startswith(("fsin", "fcos")):
        own = own + _SINE_ERROR
    return np.asarray(carried_radius(instr, compute, operands, wider, result) + np.where(is_inexact, own, 0))


def carried_radius(
    instr: Alu, compute: Callable[..., Array], operands: Sequence[Array], radii: Sequence[Array], result: Array
) -> Array:
    """The radius that a result has from those of its operands."""
    gives_float = _gives_float(instr)
    is_smooth = gives_float and rounds(instr.op)
    total = np.zeros(result.shape)
    for position, (radius, is_float) in enumerate(zip(radii, float_operands(instr), strict=True)):
        if not radius.any():
            continue
        unknown = np.isinf(radius) if is_float else radius > 0
        total = total + np.where(_fitted(unknown, result), ANYTHING, 0)
        if not is_float:
            continue
        if _PERIODIC.fullmatch(instr.op):  # The ends of a wide radius may be whole periods away.
            total = total + _fitted(radius, result)
        # A step may lie between two operands, where neither reaches it alone.
        reach = radius if is_smooth else 2 * radius
        for part in _parts(reach, operands[position], is_smooth and len(operands[position]) != len(result)):
            moved = [compute(*others) for others in _moves(operands, position, part, is_smooth)]
            total = total + np.max(np.broadcast_arrays(*[distance(each, result, gives_float) for each in moved]), 0)
    return total


def special_radius(instr: Alu, operands: Sequence[Array], result: Array, is_loose: Array, *, with_nans: bool) -> Array:
    """Where `is_loose`, a pass may assume that no operand or result is infinite or NaN, and ignore a zero's sign."""
    floats = [numbers(bits) for bits, is_float in zip(operands, float_operands(instr), strict=True) if is_float]
    if not floats:
        return CERTAIN
    preserved, radius = instr.fp_math.preserved, CERTAIN
    if _gives_float(instr):
        floats.append(number := numbers(result))
        is_zero = is_loose & (number == 0) & ("sz" not in preserved)
        radius = np.where(is_zero | np.isnan(number), SAME_NUMBER, 0)
    specials = [np.isinf(each) for each in floats if "inf" not in preserved]
    specials += [np.isnan(each) for each in floats if with_nans and "nan" not in preserved]
    return np.where(is_loose & where_any(specials, result), ANYTHING, radius)


def underflow_radius(floats: Sequence[Array], result: Array) -> Array:
    """A zero that is made from other numbers may stand for a result that was too small to hold."""
    has_underflowed = (numbers(result) == 0) & ~where_any([numbers(bits) == 0 for bits in floats], result)
    return np.where(has_underflowed, float(np.finfo(f"f{result.itemsize}").smallest_normal), 0)


def distance(moved: Array, result: Array, is_float: bool) -> Array:
    """The radius that covers another value. Only floats can be near each other."""
    if not is_float:
        return np.where(moved == result, 0, ANYTHING)
    first, second = numbers(moved), numbers(result)
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.where(same, 0, np.nan_to_num(np.abs(first - second), nan=ANYTHING, posinf=ANYTHING))


def float_operands(instr: Alu) -> list[bool]:
    inputs = ops.alu(instr.op).signature.inputs
    return [kind.base == "float" and src.value.bit_size >= 16 for kind, src in zip(inputs, instr.srcs, strict=True)]


def where_any(conditions: Sequence[Array], result: Array) -> Array:
    """For each component of a result, whether one of these holds of the operands that it is made from."""
    found = np.zeros((1, 1), bool)
    for condition in conditions:
        found = found | _fitted(condition, result)
    return found


def _gives_float(instr: Alu) -> bool:
    return ops.alu(instr.op).signature.out.base == "float" and instr.dest.bit_size >= 16


def _is_tame(bits: Array) -> Array:
    """Short numbers such as 3 and 0.5. Arithmetic from these to these is exact, so their ties are real ones."""
    number = numbers(bits)
    return np.asarray((np.abs(number) < _TAME_LIMIT) & (number * _TAME_STEPS % 1 == 0))


def _fitted(array: Array, like: Array) -> Array:
    """An opcode such as `fdot3` mixes components, so the greatest of them stands for all."""
    return array if len(array) in (1, len(like)) else array.max(axis=0, keepdims=True)


def _parts(radius: Array, operand: Array, one_by_one: bool) -> list[Array]:
    """The terms of a sum must move one by one, or they might cancel."""
    return [np.where(row[:, None], radius, 0) for row in np.eye(len(operand), dtype=bool)] if one_by_one else [radius]


def _moves(operands: Sequence[Array], position: int, radius: Array, is_smooth: bool) -> Iterator[list[Array]]:
    """The operands, with one at each end of its radius, and at the points within it where results may jump."""
    bits = operands[position]
    number = numbers(bits)
    low, high = number - radius, number + radius
    jumps = [np.zeros((1, 1))]
    if not is_smooth:
        jumps += [numbers(other) for other in operands if other is not bits and other.dtype == bits.dtype]
    for point in (low, high, *[np.clip(jump, low, high) for jump in jumps if len(jump) in (1, len(bits))]):
        moved = np.where(radius > 2 * SAME_NUMBER, unsigned(point.astype(f"f{bits.itemsize}")), bits)
        yield [*operands[:position], moved, *operands[position + 1 :]]
