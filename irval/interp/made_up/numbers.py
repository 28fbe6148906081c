"""Drawing the words of one input. Each word has a kind, such as a float, and comes from that kind's pool."""

from __future__ import annotations

import math
import zlib
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, get_args

import numpy as np

from irval.interp.made_up.recipe import Recipe, Style
from irval.launch.model import Array


class Kind(IntEnum):
    """What a word is read as. Where readers disagree, the later kind here wins."""

    UNKNOWN = 0
    INT8 = 1
    INT16 = 2
    INT32 = 3
    FLOAT16 = 4
    FLOAT32 = 5
    INT64 = 6
    INT64_HIGH = 7
    FLOAT64 = 8
    FLOAT64_HIGH = 9
    BOOL = 10

    @staticmethod
    def of(base: str, bit_size: int) -> Kind:
        """The kind of the first word of a number."""
        name = "BOOL" if base == "bool" else f"{base.removeprefix('u').upper()}{bit_size}"
        return Kind.__members__.get(name, Kind.UNKNOWN)

    @property
    def is_wide(self) -> bool:
        """Whether a number of this kind goes on in the next word, which has the next kind."""
        return self in (Kind.INT64, Kind.FLOAT64)


_STYLES: tuple[Style, ...] = get_args(Style)
_POOL_STYLES = _STYLES[: _STYLES.index("any")]
_VARIED = _STYLES[: _STYLES.index("aligned")]
_IN_TURN: tuple[Style, ...] = (*_VARIED, "any", "mixed", "constants")
_POOL_SIZE = 512
_FROM_CONSTANTS = _POOL_SIZE * 3 // 4
_SMALL = (0, 0, 1, 1, 2, 3, 4, 5, 7, 8)
_FLOATS = (0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 0.25, 3.0, -2.5, 2.5, 0.1, 1 / 3, 0.75, 1.5, -7.75, 100.0, 255.0)
_ODD_FLOATS = (-0.0, math.inf, -math.inf, math.nan, 1e-40, 3e38, 16777217.0)
_EDGE_POWERS = (4, 5, 6, 7, 8, 15, 16, 24, 31, 32)
_LARGEST_WHOLE = 1 << 24
_SHARES_OF_A_BOUND = (1.0, 1.0, 0.5, 1.0, 0.0)
"""An index is often a sum of inputs, so some copies stay well below the bound of each."""


def draw(recipe: Recipe, name: str, count: int, rows: int, traits: Array) -> Array:
    """Words of shape (count, rows, words). `traits` has a column for each word: its kind, its bound and its step.

    A word with a bound is a multiple of its step below that bound. Each input is drawn by its name, so that dropping
    one from a shader leaves the others as they were.
    """
    kinds, bounds, steps = traits
    random = np.random.default_rng([recipe.seed % 2**64, zlib.crc32(name.encode(errors="replace"))])
    styles = _styles(recipe, count, random)
    is_high = (kinds == Kind.INT64_HIGH) | (kinds == Kind.FLOAT64_HIGH)
    picks = random.integers(_POOL_SIZE, size=(kinds.size, count, rows), dtype=np.uint16).transpose(1, 2, 0)
    if is_high.any():
        picks = picks[..., np.arange(kinds.size) - is_high]
    pools = _pools(recipe.seed % 2**64, recipe.constants)
    words: Array = pools.take((styles[:, None, None] * len(Kind) + kinds) * _POOL_SIZE + picks)
    if (bounded := np.flatnonzero(bounds)).size:
        shares = np.take(_SHARES_OF_A_BOUND, np.arange(count) + recipe.seed % len(_SHARES_OF_A_BOUND), mode="wrap")
        shares = shares * (recipe.style != "zeros")
        choices = np.ceil(shares[:, None, None] * bounds[bounded] / steps[bounded]).astype(np.int64).clip(1)
        words[..., bounded] = _as_kinds(picks[..., bounded] % choices * steps[bounded], kinds[bounded])
    return words


def _styles(recipe: Recipe, count: int, random: np.random.Generator) -> Array:
    """The number of each copy's style."""
    in_turn = [_STYLES.index(style) for style in ((recipe.style,) if recipe.style else _IN_TURN)]
    styles = np.take(in_turn, np.arange(count) + recipe.seed % len(in_turn), mode="wrap")
    return np.where(styles < len(_POOL_STYLES), styles, random.integers(len(_VARIED), size=count))


def _as_kinds(numbers: Array, kinds: Array) -> Array:
    """Small whole numbers, as words of these kinds."""
    as_doubles = numbers.astype(np.float64).view(np.uint64) >> np.uint64(32)
    forms = {
        Kind.FLOAT32: numbers.astype(np.float32).view(np.uint32),
        Kind.FLOAT64: np.zeros_like(numbers),
        Kind.FLOAT64_HIGH: as_doubles.astype(np.int64),
        Kind.INT64_HIGH: np.zeros_like(numbers),
    }
    return np.select([kinds == kind for kind in forms], list(forms.values()), numbers)


@lru_cache(maxsize=16)
def _pools(seed: int, constants: tuple[tuple[int, int], ...]) -> Array:
    """The words to draw from, by style and kind."""
    pools = _fixed_pools(seed).copy()
    own = pools[_STYLES.index("constants")]
    for kind, numbers in _constants_by_kind(constants).items():
        if numbers.size:
            near = np.concatenate([numbers, numbers, numbers + 1, numbers - 1])
            words = np.resize(np.random.default_rng(seed).permutation(near), 4 * _POOL_SIZE).view(np.uint32)
            width = 2 if kind.is_wide else 1
            own[kind : kind + width, :_FROM_CONSTANTS] = words.reshape(-1, width)[:_FROM_CONSTANTS].T
    return pools


def _constants_by_kind(constants: tuple[tuple[int, int], ...]) -> dict[Kind, Array]:
    """The bits that an input of each kind might need to equal a constant, as it is or after a conversion."""
    bytes_, halves, words, doubles = (
        np.array([bits % (1 << size) for bit_size, bits in constants if bit_size == size], f"uint{size}")
        for size in (8, 16, 32, 64)
    )
    with np.errstate(invalid="ignore"):
        floats, widened = words.view(np.float32), halves.view(np.float16).astype(np.float32).view(np.uint32)
        whole = floats[(np.abs(floats) >= 1) & (np.abs(floats) < _LARGEST_WHOLE)].astype(np.int32).view(np.uint32)
    return {
        Kind.INT8: bytes_,
        **dict.fromkeys((Kind.INT16, Kind.FLOAT16), halves),
        Kind.UNKNOWN: words,
        Kind.INT32: np.concatenate([words, whole, halves, bytes_]),
        Kind.FLOAT32: np.concatenate([words, widened]),
        **dict.fromkeys((Kind.INT64, Kind.FLOAT64), doubles),
    }


@lru_cache(maxsize=16)
def _fixed_pools(seed: int) -> Array:
    pools = _seedless_pools().copy()
    random, bits = np.random.default_rng(seed), pools[_STYLES.index("bits")]
    bits[: Kind.BOOL] = random.integers(1 << 32, size=(Kind.BOOL, _POOL_SIZE))
    for kind in (Kind.FLOAT16, Kind.FLOAT32, Kind.FLOAT64):  # Random bits are nearly all huge or tiny as floats.
        _fill(bits, kind, random.normal(scale=4, size=2 * _POOL_SIZE).astype(kind.name.lower()))
    return pools


@cache
def _seedless_pools() -> Array:
    pools = np.zeros((len(_POOL_STYLES), len(Kind), _POOL_SIZE), np.uint32)
    random = np.random.default_rng(0)
    for pool, style in zip(pools, _POOL_STYLES, strict=True):
        for kind in Kind:
            if not kind.name.endswith("HIGH"):
                _fill(pool, kind, random.permutation(np.resize(_numbers(kind, style), 4 * _POOL_SIZE)))
    return pools


def _fill(pool: Array, kind: Kind, numbers: Array) -> None:
    """Narrow numbers share a word, and wide ones fill the pools of two kinds."""
    width = 2 if kind.is_wide else 1
    pool[kind : kind + width] = numbers.view(np.uint32).reshape(-1, width)[:_POOL_SIZE].T


def _numbers(kind: Kind, style: Style) -> Array:
    if kind is Kind.BOOL:
        return np.array([0, -1], np.int32)
    dtype = np.dtype("int32" if kind is Kind.UNKNOWN else kind.name.lower())
    if dtype.kind != "f":
        return _integers(dtype, style, may_be_floats=kind is Kind.UNKNOWN)
    by_style = {
        "zeros": (0,),
        "small": _SMALL,
        "mixed": _FLOATS * 3 + _ODD_FLOATS,
        "boundaries": _ODD_FLOATS + _FLOATS[:5],
    }
    with np.errstate(all="ignore"):
        return np.array(by_style.get(style, _FLOATS)).astype(dtype)


def _integers(dtype: np.dtype[Any], style: Style, may_be_floats: bool) -> Array:
    bits = dtype.itemsize * 8
    edges = [(1 << power) + step for power in _EDGE_POWERS if power < bits for step in (-1, 0)]
    lowest = 1 << (bits - 1)
    boundaries = [0, 0, 1, -1, -1, -2, -3, -8, lowest, lowest, lowest - 1, lowest + 1, 0x55555555, 0xDEADBEEF, *edges]
    floats = np.array(_FLOATS, np.float32).view(np.uint32).tolist() if may_be_floats else []
    by_style = {
        "zeros": [0],
        "aligned": [*range(0, 128, 16)],
        "boundaries": boundaries,
        "floats": floats or [*range(-8, 34)],
        "mixed": [*_SMALL * 4, *boundaries, *floats],
    }
    return np.array([number % (1 << bits) for number in by_style.get(style, _SMALL)], f"uint{bits}")
