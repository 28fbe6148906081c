"""Which elements of two results differ by more than their shadows allow."""

from __future__ import annotations

import numpy as np

from irval.interp.equivalence import shadows
from irval.interp.equivalence.rounding import numbers
from irval.launch.model import Array


def unequal(old: Array, new: Array) -> Array:
    """The elements whose bits differ."""
    if old.itemsize in (1, *shadows.FLOAT_SIZES) and old.dtype.kind != "V":
        return np.asarray(old.view(f"u{old.itemsize}") != new.view(f"u{old.itemsize}"))
    return _by_element(_bytes(old) != _bytes(new), old)


def apart(old: Array, new: Array, old_shadow: Array, new_shadow: Array, tolerance: float) -> Array:
    """The elements that differ beyond doubt. Floats may also differ by `tolerance`, both relative and absolute."""
    differs = _bytes(old) != _bytes(new)
    # Most of a buffer is the same in both, so only the words of eight bytes that differ are looked at.
    words = np.flatnonzero(differs.view(np.uint64))
    first, second, *shades = (_bytes(each).view(np.uint64)[words] for each in (old, new, old_shadow, new_shadow))
    float_size = old.itemsize if old.dtype.kind == "f" else 0
    is_near = np.zeros(8 * words.size, bool)
    is_known = [shade.view(np.uint8) == 0 for shade in shades]
    for size in shadows.FLOAT_SIZES:
        sized = [shade.view(f"u{size}") for shade in shades]
        holds = [shadows.holds_float(shade) for shade in sized]
        is_known = [known | held.repeat(size) for known, held in zip(is_known, holds, strict=True)]
        is_float = holds[0] | holds[1] | (size == float_size)
        radius = sum(np.where(held, shadows.decode(shade), 0) for held, shade in zip(holds, sized, strict=True))
        a, b = numbers(first.view(f"u{size}")), numbers(second.view(f"u{size}"))
        allowed = radius + (tolerance * (1 + np.abs(np.nan_to_num(b, posinf=0, neginf=0))))
        is_same = (np.isnan(a) & np.isnan(b)) | ((allowed > 0) & (np.abs(a - b) <= allowed))
        is_near |= (is_float & is_same).repeat(size)
    is_open = np.zeros_like(differs)
    is_open.reshape(-1, 8)[words] = ~(is_known[0] & is_known[1]).reshape(-1, 8)
    differs.reshape(-1, 8)[words] &= ~is_near.reshape(-1, 8)
    return _by_element(differs, old) & ~_by_element(is_open, old)


def first_unequal_byte(old: np.generic, new: np.generic) -> int:
    return next(at for at, pair in enumerate(zip(old.tobytes(), new.tobytes(), strict=True)) if len(set(pair)) > 1)


def _bytes(array: Array) -> Array:
    """Padded to whole words."""
    raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return np.pad(raw, (0, -raw.size % 8)) if raw.size % 8 else raw


def _by_element(by_byte: Array, array: Array) -> Array:
    return np.asarray(by_byte[: array.nbytes].reshape(*array.shape, array.itemsize).any(axis=-1))
