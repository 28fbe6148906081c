"""Opcodes that convert, pack and unpack, and those on the floats that NumPy lacks: bfloat16 and the 8-bit kinds."""

from __future__ import annotations

from functools import cache

import numpy as np

from irval.interp.alu.bits import BIT_SIZES, SMALLEST_NORMAL_HALF, WIDTHS, Array, Operation, join, split, unsigned
from irval.interp.alu.fma import fused_multiply_add

_BFLOAT_QUIET_BIT = 0x40
_FLOAT8_SIGN = 0x80
_FLOAT8_MAGNITUDE = 0x7F
_FLOAT8_NAN = 0x7F
_MADE_NANS = {3: 0xFF, 2: 0xFE}
"""By the bits of the mantissa, the NaN that Mesa makes. A comparison takes it for an integer, so no other will do."""
# The numbers of fields, and their bits, that the opcodes `pack_*` and `unpack_*` come in.
_FIELDS = ((2, 16), (4, 8), (2, 32), (4, 16))


def float_to_integer(a: Array, dtype: str) -> Array:
    """Toward zero, saturating; NaN gives 0."""
    limits, wide = np.iinfo(dtype), a.astype(np.float64)
    above = wide >= float(limits.max + 1)
    inside = np.where(above | np.isnan(wide), 0, np.maximum(wide, limits.min)).astype(dtype)
    return np.where(above, limits.dtype.type(limits.max), inside)


def round_directed(a: Array, dtype: str, mode: str) -> Array:
    """To a narrower float, where `mode` is `rtz`, `ru` or `rd`; anything else is to nearest even."""
    nearest = a.astype(dtype)
    rounds_up = a < 0 if mode == "rtz" else mode == "ru"
    rounds_down = a > 0 if mode == "rtz" else mode == "rd"
    raise_it, lower_it = (nearest < a) & rounds_up, (nearest > a) & rounds_down
    toward = np.where(raise_it, np.inf, -np.inf).astype(dtype)
    return np.where(raise_it | lower_it, np.nextafter(nearest, toward), nearest)


def normalize(a: Array, dtype: str) -> Array:
    """A float in [0, 1], or in [-1, 1] for a signed type, as that type's whole range."""
    limits = np.iinfo(dtype)
    lowest = -1 if limits.min else 0
    return np.rint(np.where(a > lowest, np.minimum(a, 1), lowest).astype(np.float32) * limits.max).astype(dtype)


def denormalize(a: Array) -> Array:
    return np.maximum(a.astype(np.float32) / np.iinfo(a.dtype).max, np.float32(-1))


def _same(a: Array) -> Array:
    return a


def _to_integer(dtype: str, rounding: Operation = _same) -> Operation:
    return lambda a: float_to_integer(rounding(a), dtype)


def _to_half(mode: str) -> Operation:
    return lambda a: round_directed(a, "float16", mode)


def _pack(bits: int, convert: Operation = _same) -> Operation:
    """Packs the components of one vector."""
    return lambda a: join(bits, *convert(a))


def _pack_split(bits: int, convert: Operation = _same) -> Operation:
    """Packs several operands, one for each field."""
    return lambda *parts: join(bits, *map(convert, parts))


def _unpack(bits: int, kind: str = "u", convert: Operation = _same) -> Operation:
    return lambda a: convert(split(a, bits, kind)[:, 0])


def _unpack_field(bits: int, position: int, kind: str = "u", convert: Operation = _same) -> Operation:
    return lambda a: convert(split(a, bits, kind)[position])


def _normalizer(dtype: str) -> Operation:
    return lambda a: normalize(a, dtype)


def _flush(half: Array) -> Array:
    """A denormal half becomes zero."""
    return np.where(np.abs(half) < SMALLEST_NORMAL_HALF, np.copysign(0, half), half)


def _from_bfloat(a: Array) -> Array:
    return (unsigned(a).astype(np.uint32) << 16).view(np.float32)


def _to_bfloat(a: Array) -> Array:
    bits = a.astype(np.float32).view(np.uint32)
    high = bits >> 16
    nearest_even = (bits + 0x7FFF + (high & 1)) >> 16
    return np.where(np.isnan(a), high | _BFLOAT_QUIET_BIT, nearest_even)


@cache
def _magnitudes(mantissa_bits: int) -> Array:
    """What each 8-bit code below 128 would be worth if none were infinite or NaN."""
    exponent, mantissa = np.divmod(np.arange(128), 1 << mantissa_bits)
    bias = (1 << (6 - mantissa_bits)) - 1
    significand = np.where(exponent > 0, mantissa + (1 << mantissa_bits), mantissa)
    return np.asarray(np.ldexp(significand, np.maximum(exponent, 1) - bias - mantissa_bits))


def _from_e4m3(a: Array) -> Array:
    code = a & _FLOAT8_MAGNITUDE
    magnitude = np.where(code == _FLOAT8_NAN, np.nan, _magnitudes(3)[code])
    return np.where(a & _FLOAT8_SIGN, -magnitude, magnitude).astype(np.float32)


def _from_e5m2(a: Array) -> Array:
    return (a.astype(np.uint16) << 8).view(np.float16).astype(np.float32)


def _to_float8(a: Array, mantissa_bits: int, highest: int) -> Array:
    """The nearest code, ties to even, and `highest` for all that is larger."""
    values = _magnitudes(mantissa_bits)
    midpoints, magnitude = (values[1:] + values[:-1]) / 2, np.abs(a)
    below, above = np.searchsorted(midpoints, magnitude, "left"), np.searchsorted(midpoints, magnitude, "right")
    code = np.minimum(np.where(below & 1, above, below), highest)
    with_sign = np.where(np.signbit(a), code | _FLOAT8_SIGN, code)
    return np.where(np.isnan(a) | (code == _FLOAT8_NAN), _MADE_NANS[mantissa_bits], with_sign)


def _accumulate(a: Array, b: Array, total: Array) -> Array:
    """A chain of fused single-precision steps."""
    for x, y in zip(a, b, strict=True):
        total = fused_multiply_add(x, y, total.astype(np.float32)).astype(np.float32)
    return total


def _float8_dot(first: Operation, second: Operation) -> Operation:
    return lambda a, b, total: _accumulate(first(split(a, 8)), second(split(b, 8)), total)


OPERATIONS: dict[str, Operation] = {
    # Writing the result converts it to the destination's type.
    **{f"{source}2f{size}": _same for source in "biuf" for size in (16, 32, 64)},
    **{f"{pair}{size}": _same for pair in ("b2i", "i2i", "u2u") for size in BIT_SIZES},
    **dict.fromkeys(("f2fmp", "i2fmp", "u2fmp", "i2imp"), _same),
    **{f"{source}2b{size}": lambda a: a != 0 for source in "bif" for size in (1, 8, 16, 32)},
    **{f"f2{kind}{size}": _to_integer(f"{kind}{max(size // 8, 1)}") for kind in "iu" for size in BIT_SIZES},
    **{f"f2{kind}{size}_sat": _to_integer(f"{kind}{size // 8}") for kind in "iu" for size in (8, 16, 32)},
    **{f"f2{kind}mp": _to_integer(f"{kind}2") for kind in "iu"},
    **{f"f2{kind}32_rtne": _to_integer(f"{kind}4", np.rint) for kind in "iu"},
    **{f"f2f16_{mode}": _to_half(mode) for mode in ("rtne", "rtz", "ru", "rd")},
    "fmul_rtz": lambda a, b: round_directed(a.astype(np.float64) * b, "float32", "rtz"),
    # Packing.
    **{f"pack_{n * bits}_{n}x{bits}": _pack(bits) for n, bits in _FIELDS},
    **{f"pack_{n * bits}_{n}x{bits}_split": _pack_split(bits) for n, bits in ((2, 16), (4, 8), (2, 32))},
    **{f"pack_unorm_{32 // bits}x{bits}": _pack(bits, _normalizer(f"uint{bits}")) for bits in (8, 16)},
    **{f"pack_snorm_{32 // bits}x{bits}": _pack(bits, _normalizer(f"int{bits}")) for bits in (8, 16)},
    "pack_half_2x16": _pack(16, lambda a: unsigned(a.astype(np.float16))),
    "pack_half_2x16_split": _pack_split(16, lambda a: unsigned(a.astype(np.float16))),
    "pack_half_2x16_rtz_split": _pack_split(16, lambda a: unsigned(round_directed(a, "float16", "rtz"))),
    "pack_uint_2x16": _pack(16, lambda a: np.minimum(a, 0xFFFF)),
    "pack_sint_2x16": _pack(16, lambda a: a.clip(-0x8000, 0x7FFF)),
    "pack_uvec2_to_uint": _pack(16),
    "pack_uvec4_to_uint": lambda a: a[:1] | a[1:2] << 8 | a[2:3] << 16 | a[3:] << 24,
    # Unpacking.
    **{f"unpack_{n * bits}_{n}x{bits}": _unpack(bits) for n, bits in _FIELDS},
    **{f"unpack_{2 * bits}_2x{bits}_split_{'xy'[at]}": _unpack_field(bits, at) for bits in (16, 32) for at in (0, 1)},
    **{f"unpack_unorm_{32 // bits}x{bits}": _unpack(bits, "u", denormalize) for bits in (8, 16)},
    **{f"unpack_snorm_{32 // bits}x{bits}": _unpack(bits, "i", denormalize) for bits in (8, 16)},
    "unpack_half_2x16": _unpack(16, "f"),
    "unpack_half_2x16_flush_to_zero": _unpack(16, "f", _flush),
    **{f"unpack_half_2x16_split_{'xy'[at]}": _unpack_field(16, at, "f") for at in (0, 1)},
    **{f"unpack_half_2x16_split_{'xy'[at]}_flush_to_zero": _unpack_field(16, at, "f", _flush) for at in (0, 1)},
    # bfloat16.
    "bf2f": _from_bfloat,
    "f2bf": _to_bfloat,
    "bfmul": lambda a, b: _to_bfloat(_from_bfloat(a) * _from_bfloat(b)),
    "bffma": lambda *operands: _to_bfloat(fused_multiply_add(*map(_from_bfloat, operands))),
    **{
        f"bfdot{n}": lambda a, b: _to_bfloat((_from_bfloat(a) * _from_bfloat(b)).sum(axis=0, keepdims=True))
        for n in WIDTHS
    },
    "bfdot2_bfadd": lambda *operands: _to_bfloat(_accumulate(*map(_from_bfloat, operands))),
    "bfdot2_fadd": lambda a, b, total: _accumulate(_from_bfloat(a), _from_bfloat(b), total),
    "f16dot2_fadd": _accumulate,
    # 8-bit floats.
    "e4m3fn2f": _from_e4m3,
    "e5m22f": _from_e5m2,
    "f2e4m3fn": lambda a: _to_float8(a, 3, highest=_FLOAT8_NAN),
    "f2e4m3fn_sat": lambda a: _to_float8(a, 3, highest=0x7E),
    "f2e4m3fn_satfn": lambda a: np.where(np.isinf(a), _MADE_NANS[3], _to_float8(a, 3, highest=0x7E)),
    "f2e5m2": lambda a: _to_float8(a, 2, highest=0x7C),
    "f2e5m2_sat": lambda a: _to_float8(a, 2, highest=0x7B),
    "e4m3fn_dot4_fadd": _float8_dot(_from_e4m3, _from_e4m3),
    "e5m2_dot4_fadd": _float8_dot(_from_e5m2, _from_e5m2),
    "e4m3fn_e5m2_dot4_fadd": _float8_dot(_from_e4m3, _from_e5m2),
}
