"""Floating-point opcodes. They round to nearest even and keep denormals; a result may be computed wider."""

from __future__ import annotations

import numpy as np

from irval.interp.alu.bits import (
    BOOL_SUFFIXES,
    SMALLEST_NORMAL_HALF,
    WIDTHS,
    Array,
    Operation,
    median_of_three,
    selector,
)
from irval.interp.alu.fma import fused_multiply_add


def _in_doubles(function: Operation) -> Operation:
    """NumPy's single-precision functions differ from one processor to the next; rounded doubles hardly ever do."""
    return lambda *operands: function(*(operand.astype(np.float64) for operand in operands))


def _minimum(a: Array, b: Array) -> Array:
    """A number wins over a NaN, and -0 is less than +0."""
    return np.where((a < b) | np.isnan(b) | ((a == b) & np.signbit(a)), a, b)


def _maximum(a: Array, b: Array) -> Array:
    return np.where((a > b) | np.isnan(b) | ((a == b) & np.signbit(b)), a, b)


def _is_normal(a: Array) -> Array:
    return np.asarray(np.isfinite(a) & (np.abs(a) >= np.finfo(a.dtype).smallest_normal))


def _ldexp(a: Array, exponent: Array) -> Array:
    result = np.ldexp(a, exponent)
    return np.where(_is_normal(result), result, np.copysign(0, a))


def zero_wins(a: Array, b: Array) -> tuple[Array, Array]:
    """Factors whose product is +0 if either is zero, even against an infinity or a NaN."""
    either = (a == 0) | (b == 0)
    return np.where(either, 0, a), np.where(either, 0, b)


def _sum(terms: Array) -> Array:
    """From first to last. NumPy's own sum picks its order by the array's layout."""
    return np.add.accumulate(terms)[-1:]


def _dot(a: Array, b: Array) -> Array:
    return _sum((a * b)[::-1])


def _homogeneous_dot(a: Array, b: Array) -> Array:
    return np.add(_sum(a * b[:3]), b[3:])


def _all_equal(a: Array, b: Array) -> Array:
    return np.asarray((a == b).all(axis=0, keepdims=True))


def _any_unequal(a: Array, b: Array) -> Array:
    return ~_all_equal(a, b)


_COMPARISONS: dict[str, Operation] = {
    "feq": np.equal,
    "fneu": np.not_equal,
    "flt": np.less,
    "fge": np.greater_equal,
    "fequ": lambda a, b: ~((a < b) | (a > b)),
    "fneo": lambda a, b: (a < b) | (a > b),
    "fltu": lambda a, b: ~(a >= b),
    "fgeu": lambda a, b: ~(a < b),
    "ford": lambda a, b: ~np.isnan(a) & ~np.isnan(b),
    "funord": lambda a, b: np.isnan(a) | np.isnan(b),
}

OPERATIONS: dict[str, Operation] = {
    **{name + suffix: compare for name, compare in _COMPARISONS.items() for suffix in BOOL_SUFFIXES},
    **{f"b{suffix}all_fequal{n}": _all_equal for suffix in BOOL_SUFFIXES for n in WIDTHS},
    **{f"b{suffix}any_fnequal{n}": _any_unequal for suffix in BOOL_SUFFIXES for n in WIDTHS},
    **{f"fall_equal{n}": _all_equal for n in WIDTHS},
    **{f"fany_nequal{n}": _any_unequal for n in WIDTHS},
    "seq": np.equal,
    "sne": np.not_equal,
    "slt": np.less,
    "sge": np.greater_equal,
    "fisnormal": _is_normal,
    "fisfinite": np.isfinite,
    "fisfinite32": np.isfinite,
    # Signs and clamps.
    "fcanonicalize": lambda a: a * 1,
    "fneg": np.negative,
    "fabs": np.abs,
    "fsign": lambda a: np.where(a == 0, a, np.where(np.isnan(a), 0, np.sign(a))),
    "fmin": _minimum,
    "fmax": _maximum,
    "fsat": lambda a: np.where(a > 0, np.minimum(a, 1), 0),
    "fsat_signed": lambda a: np.where(a > -1, np.minimum(a, 1), -1),
    "fclamp_pos": lambda a: np.where(a > 0, a, 0),
    # Arithmetic.
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fmulz": lambda a, b: np.multiply(*zero_wins(a, b)),
    "fdiv": np.divide,
    "ffma": fused_multiply_add,
    "ffma_weak": fused_multiply_add,
    "ffmaz": lambda a, b, c: fused_multiply_add(*zero_wins(a, b), c),
    "flrp": lambda a, b, t: a * (1 - t) + b * t,
    "fmod": lambda a, b: a - b * np.floor(a / b),
    "frem": lambda a, b: a - b * np.trunc(a / b),
    **{f"fdot{n}{suffix}": _dot for n in WIDTHS for suffix in ("", "_replicated")},
    "fdph": _homogeneous_dot,
    "fdph_replicated": _homogeneous_dot,
    **{f"fsum{n}": _sum for n in (2, 3, 4)},
    # Rounding and exponents.
    "ftrunc": np.trunc,
    "fceil": np.ceil,
    "ffloor": np.floor,
    "fround_even": np.rint,
    "ffract": lambda a: a - np.floor(a),
    "fquantize2f16": lambda a: np.where(np.abs(a) < SMALLEST_NORMAL_HALF, np.copysign(0, a), a.astype(np.float16)),
    "frexp_sig": lambda a: np.frexp(a)[0],
    "frexp_exp": lambda a: np.where(np.isfinite(a), np.frexp(a)[1], 0),
    "ldexp": _ldexp,
    # Functions.
    "frcp": np.reciprocal,
    "fsqrt": np.sqrt,
    "frsq": lambda a: 1 / np.sqrt(a),
    "fexp2": _in_doubles(np.exp2),
    "flog2": _in_doubles(np.log2),
    "fpow": _in_doubles(np.power),
    "fsin": _in_doubles(np.sin),
    "fcos": _in_doubles(np.cos),
    "fsin_normalized_2_pi": _in_doubles(lambda a: np.sin(2 * np.pi * a)),
    "fcos_normalized_2_pi": _in_doubles(lambda a: np.cos(2 * np.pi * a)),
    # Selecting.
    "fcsel": selector(np.not_equal),
    "fcsel_gt": selector(np.greater),
    "fcsel_ge": selector(np.greater_equal),
    # Gone since Mesa 20.3.
    "fne": np.not_equal,
    "fne32": np.not_equal,
    "fnot": np.logical_not,
    "fand": np.logical_and,
    "for": np.logical_or,
    "fxor": np.logical_xor,
    "fmin3": lambda a, b, c: _minimum(_minimum(a, b), c),
    "fmax3": lambda a, b, c: _maximum(_maximum(a, b), c),
    "fmed3": median_of_three(_minimum, _maximum),
    **{f"fdot_replicated{n}": _dot for n in (2, 3, 4)},
}
