"""The Hypothesis strategy for shaders: it draws a plan, and the generator builds it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import chain

from hypothesis import strategies as st

from irval.testing.generator import DEFAULT_FEATURES, DEFAULT_SIZE, GRID_BYTES, Generated, Options, build
from irval.testing.generator.choices import STATEMENT_BYTES

_TYPICAL_LIST = 5
"""Hypothesis makes lists of about five, whatever their limit, so a longer plan is several lists in a row."""


def shaders(
    *,
    features: Iterable[str] = DEFAULT_FEATURES,
    without: Iterable[str] = (),
    size: int = DEFAULT_SIZE,
    workgroup_size: tuple[int, int, int] | None = None,
) -> st.SearchStrategy[Generated]:
    """A Hypothesis strategy for valid compute shaders that end, have no races and give defined results.

    Each comes with its launch, and has about `size` statements of about six instructions. It uses only the `features`
    that are not in `without`.
    """
    options = Options.of(features, without, size, workgroup_size)
    statement = st.binary(min_size=STATEMENT_BYTES, max_size=STATEMENT_BYTES)
    piece = st.lists(statement, max_size=2 * min(size, _TYPICAL_LIST))
    pieces = st.tuples(*[piece] * math.ceil(size / _TYPICAL_LIST))
    grid = st.binary(min_size=GRID_BYTES, max_size=GRID_BYTES)
    return st.tuples(pieces, grid).map(lambda drawn: build(drawn[1], list(chain(*drawn[0])), options))
