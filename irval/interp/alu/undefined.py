"""The operands for which an opcode has no defined result.

Most are those that Mesa's table marks as poison. The others are where the APIs leave the result open and Mesa's own
lowering disagrees with its constant folder, as for division by zero.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from irval.interp.alu.bits import Array, Operation, signed, split

_Test: TypeAlias = Callable[..., Array]
"""From the bits of the operands to where the result is undefined."""

_LARGEST_EXPONENT = {2: 16, 4: 128, 8: 1024}
"""What `ldexp` takes, by the bytes of a float."""


def _floats(bits: Array) -> Array:
    return bits.view(f"f{bits.itemsize}").astype(np.float64)


def _outside(dtype: str) -> _Test:
    """A float that an integer type cannot hold."""
    limits = np.iinfo(dtype)
    return lambda a: ~((_floats(a) >= float(limits.min)) & (_floats(a) < float(limits.max + 1)))


def _signed_division(a: Array, b: Array) -> Array:
    return np.asarray((b == 0) | ((signed(b) == -1) & (signed(a) == np.iinfo(signed(a).dtype).min)))


def _field_overflows(base: Array, *operands: Array) -> Array:
    offset, count = (signed(operand).astype(np.int64) for operand in operands[-2:])
    return np.asarray((count != 0) & ((offset < 0) | (count < 0) | (offset + count > 8 * base.itemsize)))


def _no_such_field(bits: int) -> _Test:
    return lambda a, n: n >= 8 * a.itemsize // bits


def _wider_than_24_bits(*operands: Array) -> Array:
    return np.asarray((operands[0] | operands[1]) >> 24 != 0)


def _power(a: Array, b: Array) -> Array:
    return np.asarray((_floats(a) < 0) | ((_floats(a) == 0) & (_floats(b) <= 0)))


def _scaling(a: Array, exponent: Array) -> Array:
    result = np.ldexp(a.view(f"f{a.itemsize}"), signed(exponent))
    return np.asarray(~np.isfinite(result) | (signed(exponent) > _LARGEST_EXPONENT[a.itemsize]))


def _products_overflow(kind: str) -> _Test:
    """A saturating dot product saturates only its last addition."""
    largest = np.iinfo(f"{kind}4").max
    return lambda a, b, _: (split(a, 16, kind).astype(np.int64) * split(b, 16, kind)).sum(axis=0) > largest


def _signed_wrap(a: Array, b: Array) -> Array:
    return np.asarray(signed((a ^ (a + b)) & (b ^ (a + b))) < 0)


_BY_OPCODE: dict[str, _Test] = {
    **{f"f2{kind}{size}": _outside(f"{kind}{size // 8}") for kind in "iu" for size in (8, 16, 32, 64)},
    **{f"f2{kind}mp": _outside(f"{kind}2") for kind in "iu"},
    **{f"f2{kind}32_rtne": _outside(f"{kind}4") for kind in "iu"},
    **dict.fromkeys(("udiv", "umod"), lambda a, b: b == 0),
    **dict.fromkeys(("idiv", "imod", "irem"), _signed_division),
    **dict.fromkeys(("ubitfield_extract", "ibitfield_extract", "bitfield_insert"), _field_overflows),
    **{f"{stem}{bits}": _no_such_field(bits) for stem in ("extract_u", "extract_i", "insert_u") for bits in (8, 16)},
    **dict.fromkeys(("umul24_relaxed", "umad24_relaxed"), _wider_than_24_bits),
    "imul24_relaxed": lambda a, b: _wider_than_24_bits(a + (1 << 23), b + (1 << 23)),
    "udiv_aligned_4": lambda a: a & 3 != 0,
    "udot_2x16_uadd_sat": _products_overflow("u"),
    "sdot_2x16_iadd_sat": _products_overflow("i"),
    "fpow": _power,
    "ldexp": _scaling,
    **dict.fromkeys(("frexp_sig", "frexp_exp"), lambda a: ~np.isfinite(_floats(a))),
}
_BY_FLAG: dict[str, _Test] = {"nuw": lambda a, b: a + b < a, "nsw": _signed_wrap}
"""The promises that an `iadd` can carry."""


def undefined_where(op: str, flags: frozenset[str]) -> Operation | None:
    """The test for an instruction on numbers wider than one bit. None if all its results are defined."""
    if op != "iadd":
        return _BY_OPCODE.get(op)
    tests = [test for flag, test in _BY_FLAG.items() if flag in flags]
    return (lambda a, b: np.logical_or.reduce([test(a, b) for test in tests])) if tests else None
