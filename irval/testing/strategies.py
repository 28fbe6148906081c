"""The Hypothesis strategy for shaders: it draws a plan, and the generator builds it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hypothesis import strategies as st

from irval.testing.generator import DEFAULT_FEATURES, DEFAULT_SIZE, GRID_BYTES, Generated, Options, build
from irval.testing.generator.choices import STATEMENT_BYTES

_MAX_DRAWN = 200
"""Hypothesis refuses a strategy whose simplest example is large, so statements past this many are optional."""


def shaders(
    *,
    features: Iterable[str] = DEFAULT_FEATURES,
    without: Iterable[str] = (),
    size: int = DEFAULT_SIZE,
    workgroup_size: tuple[int, int, int] | None = None,
    stage: str = "compute",
) -> st.SearchStrategy[Generated]:
    """A Hypothesis strategy for valid shaders that end, have no races and give defined results.

    Each comes with its launch, and has about `size` statements. It uses only the `features` that are not in `without`.
    """
    options = Options.of(features, without, size, workgroup_size, stage)
    grid = st.binary(min_size=GRID_BYTES, max_size=GRID_BYTES)
    return st.tuples(_plans(size), grid).map(lambda drawn: build(drawn[1], drawn[0], options))


def _plans(size: int) -> st.SearchStrategy[Sequence[bytes]]:
    """Plans of `size` statements. They shrink by turning statements into zeros, which stand for nothing."""
    statement = st.binary(min_size=STATEMENT_BYTES, max_size=STATEMENT_BYTES)
    first, rest = (
        st.tuples(*[statement] * min(size, _MAX_DRAWN)),
        st.lists(statement, max_size=max(size - _MAX_DRAWN, 0)),
    )
    return st.tuples(first, rest).map(lambda drawn: [*drawn[0], *drawn[1]]).filter(_is_fresh)


def _is_fresh(plan: Sequence[bytes]) -> bool:
    """Left alone, Hypothesis spends most examples on an earlier plan with one statement copied over another."""
    drawn = [data for data in plan if data.count(0) < STATEMENT_BYTES // 2]
    return len(set(drawn)) == len(drawn)
