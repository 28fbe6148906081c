"""The Hypothesis strategy for shaders: it draws a plan, and the generator builds it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from hypothesis import strategies as st

from irval.testing.generator import DEFAULT_FEATURES, DEFAULT_SIZE, Generated, Options, build
from irval.testing.generator.choices import GENES

_RUN = 5
"""Hypothesis makes lists of about five, whatever their limit, so a longer plan is several lists in a row."""


def shaders(
    *,
    features: Iterable[str] = DEFAULT_FEATURES,
    without: Iterable[str] = (),
    size: int = DEFAULT_SIZE,
    workgroup_size: tuple[int, int, int] | None = None,
) -> st.SearchStrategy[Generated]:
    """Valid compute shaders that end, have no races and give defined results, each with its launch.

    They have about `size` statements, of about six instructions each.
    """
    options = Options.of(features, without, size, workgroup_size)
    statement = st.binary(min_size=GENES, max_size=GENES)
    runs = st.tuples(*[st.lists(statement, max_size=2 * min(size, _RUN))] * -(-size // _RUN))
    grid = st.binary(min_size=3, max_size=3)
    return st.tuples(runs, grid).map(lambda plan: build(plan[1], list(chain(*plan[0])), options))
