"""Integer and bit opcodes. A result is cut to the destination's size afterwards, so it may be computed wider."""

from __future__ import annotations

import numpy as np

from irval.interp.alu.bits import (
    BOOL_SUFFIXES,
    WIDTHS,
    Array,
    Operation,
    join,
    median_of_three,
    selector,
    split,
    stack,
    unsigned,
)

_LOW_WORD = 0xFFFFFFFF


def _width(a: Array) -> int:
    return a.itemsize * 8


def _shift_count(a: Array, count: Array) -> Array:
    """Shifts use only the low bits of their count."""
    return (count & (_width(a) - 1)).astype(a.dtype, copy=False)


def _wide(a: Array) -> Array:
    return a.astype(f"{a.dtype.kind}8")


def _saturated(a: Array, result: Array, overflowed: Array) -> Array:
    """`result`, or where it overflowed, the limit that has the sign of `a`."""
    limits = np.iinfo(a.dtype)
    return np.where(overflowed, np.where(a < 0, limits.min, limits.max).astype(a.dtype), result)


def _multiply_high(a: Array, b: Array) -> Array:
    if _width(a) < 64:
        return np.asarray(_wide(a) * _wide(b) >> _width(a))
    # No type is wider, so multiply by 32-bit halves as unsigned numbers, and then correct for the signs.
    x, y = unsigned(a), unsigned(b)
    middle = (x >> 32) * (y & _LOW_WORD) + ((x & _LOW_WORD) * (y & _LOW_WORD) >> 32)
    carried = (x & _LOW_WORD) * (y >> 32) + (middle & _LOW_WORD)
    high: Array = (x >> 32) * (y >> 32) + (middle >> 32) + (carried >> 32)
    return np.asarray(high - np.where(a < 0, y, 0) - np.where(b < 0, x, 0))


def _divide(a: Array, b: Array) -> Array:
    quotient = np.floor_divide(unsigned(np.abs(a)), unsigned(np.abs(b)))
    return np.where((a < 0) != (b < 0), -quotient, quotient)


def _bit_length(a: Array) -> Array:
    smeared = unsigned(a)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> shift
    return np.bitwise_count(smeared).astype(np.int32)


def _from_top(a: Array) -> Array:
    """How far the highest set bit is from bit 31; -1 if there is none."""
    length = _bit_length(a.astype(np.uint32))
    return np.where(length == 0, -1, 32 - length)


def _without_sign(a: Array) -> Array:
    return np.where(a < 0, ~a, a)


def _reverse(a: Array) -> Array:
    for shift, mask in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        low = int.from_bytes(bytes([mask]) * a.itemsize, "little")
        a = ((a & low) << shift) | ((a >> shift) & low)
    return a.byteswap()


def _ones(count: Array) -> Array:
    return ~np.left_shift(~np.uint64(0), count.astype(np.uint64))


def _field(base: Array, offset: Array, count: Array) -> Array:
    """`count` bits from `offset` on. They are sign-extended if the type of `base` is signed."""
    top = _wide(base) << (64 - offset - count).astype(f"{base.dtype.kind}8")
    return np.where(count == 0, 0, top >> (64 - count).astype(top.dtype))


def _field_fits(base: Array, offset: Array, count: Array) -> Array:
    return np.logical_and((offset >= 0) & (count >= 0), _wide(offset) + count <= _width(base))


def _insert_field(base: Array, insert: Array, offset: Array, count: Array) -> Array:
    shift = offset.astype(np.uint64)
    mask = _ones(count) << shift
    merged = (base & ~mask) | ((insert << shift) & mask)
    return np.where(count == 0, base, np.where(_field_fits(base, offset, count), merged, 0))


def _extract(bits: int, kind: str) -> Operation:
    return lambda a, n: (a >> (n * bits)).astype(f"{kind}{bits // 8}")


def _insert(bits: int) -> Operation:
    return lambda a, n: (_wide(a) & ((1 << bits) - 1)) << (_wide(n) * bits)


def _dot(bits: int, kinds: str, saturate: bool) -> Operation:
    """A dot product of packed fields. `kinds` has an `i` or a `u` for each operand, for signed or unsigned."""
    limits = np.iinfo(f"{kinds[0]}4")

    def dot(a: Array, b: Array, total: Array) -> Array:
        products = split(a, bits, kinds[0]).astype(np.int64) * split(b, bits, kinds[1])
        result: Array = products.sum(axis=0) + total.view(limits.dtype)
        return result.clip(limits.min, limits.max) if saturate else result

    return dot


def _byte_distance(reference: Array, other: Array, total: Array, masked: bool = True) -> Array:
    """`total` plus the differences between bytes. If `masked`, a zero byte of `reference` counts for nothing."""
    first, second = (split(word.astype(np.uint32), 8).astype(np.int64) for word in (reference, other))
    differences = np.abs(first - second)
    if masked:
        differences = np.where(first == 0, 0, differences)
    distance: Array = differences.sum(axis=0).astype(total.dtype)
    return distance + total


def _spread(a: Array) -> Array:
    """The low 16 bits, moved to the even positions."""
    a = a.astype(np.uint32) & 0xFFFF
    for shift, mask in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        a = (a | a << shift) & mask
    return a


def _signed_24(a: Array) -> Array:
    return a << 8 >> 8


_COMPARISONS: dict[str, Operation] = {
    "ieq": np.equal,
    "ine": np.not_equal,
    "ilt": np.less,
    "ult": np.less,
    "ige": np.greater_equal,
    "uge": np.greater_equal,
    "bitz": lambda a, n: ((a >> _shift_count(a, n)) & 1) == 0,
    "bitnz": lambda a, n: ((a >> _shift_count(a, n)) & 1) == 1,
}
_EITHER_SIGN: dict[str, Operation] = {
    "min": np.minimum,
    "max": np.maximum,
    "min3": lambda a, b, c: np.minimum(np.minimum(a, b), c),
    "max3": lambda a, b, c: np.maximum(np.maximum(a, b), c),
    "med3": median_of_three(np.minimum, np.maximum),
    "hadd": lambda a, b: (a & b) + ((a ^ b) >> 1),
    "rhadd": lambda a, b: (a | b) - ((a ^ b) >> 1),
    "mul_high": _multiply_high,
    "mul_2x32_64": lambda a, b: _wide(a) * _wide(b),
    "mul_32x16": lambda a, b: a * b.astype(f"{b.dtype.kind}2"),
    "mul24_relaxed": np.multiply,
    "mod": np.mod,  # NumPy gives 0 for a divisor of 0, as Mesa does.
    "bfe": lambda a, offset, count: _field(a, offset & 31, np.minimum(count & 31, 32 - (offset & 31))),
    "bitfield_extract": lambda a, offset, count: np.where(_field_fits(a, offset, count), _field(a, offset, count), 0),
}

OPERATIONS: dict[str, Operation] = {
    **{name + suffix: compare for name, compare in _COMPARISONS.items() for suffix in BOOL_SUFFIXES},
    **{sign + name: operation for name, operation in _EITHER_SIGN.items() for sign in "iu"},
    **{f"b{b}all_iequal{n}": lambda a, b: (a == b).all(0, keepdims=True) for b in BOOL_SUFFIXES for n in WIDTHS},
    **{f"b{b}any_inequal{n}": lambda a, b: (a != b).any(0, keepdims=True) for b in BOOL_SUFFIXES for n in WIDTHS},
    # Adding and subtracting.
    "ineg": np.negative,
    "iabs": np.abs,
    "isign": np.sign,
    "iadd": np.add,
    "isub": np.subtract,
    "iadd3": lambda a, b, c: a + b + c,
    "iadd_sat": lambda a, b: _saturated(a, a + b, ((a ^ (a + b)) & (b ^ (a + b))) < 0),
    "isub_sat": lambda a, b: _saturated(a, a - b, ((a ^ b) & (a ^ (a - b))) < 0),
    "uadd_sat": lambda a, b: a + np.minimum(b, ~a),
    "usub_sat": lambda a, b: a - np.minimum(a, b),
    "uadd_carry": lambda a, b: a + b < a,
    "usub_borrow": np.less,
    "uabs_isub": lambda a, b: np.maximum(a, b) - np.minimum(a, b),
    "uabs_usub": lambda a, b: np.maximum(a, b) - np.minimum(a, b),
    "uadd64_32": lambda low, high, b: split(join(32, low, high) + b, 32)[:, 0],
    # Multiplying and dividing.
    "imul": np.multiply,
    "amul": np.multiply,
    "imad": lambda a, b, c: a * b + c,
    "imul24": lambda a, b: _signed_24(a) * _signed_24(b),
    "umul24": lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF),
    "umad24": lambda a, b, c: (a & 0xFFFFFF) * (b & 0xFFFFFF) + c,
    "umad24_relaxed": lambda a, b, c: a * b + c,
    "umul_low": lambda a, b: (a & 0xFFFF) * (b & 0xFFFF),
    "umul_16x16": lambda a, b: (a & 0xFFFF) * (b & 0xFFFF),
    # The text in Mesa's table overflows; this is the instruction that it describes, and that lowering `imul` needs.
    "imadsh_mix16": lambda a, b, c: ((a & 0xFFFF) * (b >> 16) << 16) + c,
    "umad64_32": lambda a, b, low, high: split(_wide(a) * b + join(32, low, high), 32)[:, 0],
    "idiv": _divide,
    "udiv": np.floor_divide,
    "irem": np.fmod,
    "udiv_aligned_4": lambda a: a >> 2,
    **{
        f"{name}dot_{32 // bits}x{bits}_{kinds[0]}add{suffix}": _dot(bits, kinds, bool(suffix))
        for name, kinds, bits in (("s", "ii", 8), ("u", "uu", 8), ("su", "iu", 8), ("s", "ii", 16), ("u", "uu", 16))
        for suffix in ("", "_sat")
    },
    "msad_4x8": _byte_distance,
    "sad_u8x4": lambda a, b, total: _byte_distance(a, b, total, masked=False),
    "mqsad_4x8": lambda a, b, totals: _byte_distance(a, stack(*(join(32, *b) >> n for n in (0, 8, 16, 24))), totals),
    # Shifts.
    "ishl": lambda a, n: a << _shift_count(a, n),
    "ishr": lambda a, n: a >> _shift_count(a, n),
    "ushr": lambda a, n: a >> _shift_count(a, n),
    "urol": lambda a, n: (a << _shift_count(a, n)) | (a >> _shift_count(a, -n)),
    "uror": lambda a, n: (a >> _shift_count(a, n)) | (a << _shift_count(a, -n)),
    "shfr": lambda high, low, n: join(32, low, high) >> (n & 31),
    # Counting bits.
    "bit_count": np.bitwise_count,
    "find_lsb": lambda a: _bit_length(a & -a) - 1,
    "ufind_msb": lambda a: _bit_length(a) - 1,
    "ifind_msb": lambda a: _bit_length(_without_sign(a)) - 1,
    "ufind_msb_rev": _from_top,
    "ifind_msb_rev": lambda a: _from_top(_without_sign(a)),
    "uclz": lambda a: 32 - _bit_length(a),
    # Bit fields.
    "bitfield_reverse": _reverse,
    "bitfield_select": lambda mask, a, b: (mask & a) | (~mask & b),
    "bitfield_insert": _insert_field,
    "bfm": lambda count, offset: _ones(count & 31) << unsigned(offset & 31),
    "bfi": lambda mask, insert, base: (base & ~mask) | ((insert * (mask & -mask)) & mask),
    **{f"extract_{kind}{bits}": _extract(bits, kind) for kind in "iu" for bits in (8, 16)},
    **{f"insert_u{bits}": _insert(bits) for bits in (8, 16)},
    "interleave": lambda a, b: _spread(a) | _spread(b) << 1,
    # Selecting.
    "icsel_eqz": selector(np.equal),
    "i32csel_gt": selector(np.greater),
    "i32csel_ge": selector(np.greater_equal),
}
