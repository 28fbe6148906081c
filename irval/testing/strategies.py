"""The Hypothesis strategy for shaders: it draws a plan, and the generator builds it."""

from __future__ import annotations

import os
import random
from collections.abc import Iterable
from typing import TYPE_CHECKING

from hypothesis import strategies as st

from irval.errors import require_type
from irval.testing.generator import DEFAULT_FEATURES, DEFAULT_SIZE, GRID_BYTES, Generated, Options, build, plan_length
from irval.testing.generator.choices import STATEMENT_BYTES
from irval.testing.generator.mutation import EDITS, load_models, mutate

if TYPE_CHECKING:
    from hypothesis.internal.conjecture.data import ConjectureData

_SEEDS = 2**32
_NEARLY_ALWAYS = 0.999


class _Plans(st.SearchStrategy[tuple[bytes, list[bytes]]]):
    """The bytes of a grid, and a plan. It shrinks by leaving statements out.

    Hypothesis draws only a seed, and whether to keep each statement. Given the bytes themselves, it would take minutes
    to lower them one by one, for what irval's reducer does in seconds.
    """

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def do_draw(self, data: ConjectureData) -> tuple[bytes, list[bytes]]:
        source = random.Random(data.draw_integer(0, _SEEDS - 1))
        grid = source.randbytes(GRID_BYTES)
        plan = [source.randbytes(STATEMENT_BYTES) for _ in range(self.length)]
        return grid, [statement for statement in plan if data.draw_boolean(_NEARLY_ALWAYS)]


def shaders(
    *,
    features: Iterable[str] = DEFAULT_FEATURES,
    without: Iterable[str] = (),
    size: int = DEFAULT_SIZE,
    workgroup_size: tuple[int, int, int] | None = None,
    stage: str = "compute",
    like: str | os.PathLike[str] | None = None,
) -> st.SearchStrategy[Generated]:
    """A Hypothesis strategy for valid shaders that end, have no races and give defined results.

    Each comes with its launch, and has some seven instructions for each unit of `size`. It uses only the `features`
    that are not in `without`. With `like`, a dump, a log or a folder of them, the shaders are mutants of those.
    """
    options = Options.of(features, without, size, workgroup_size, stage)
    if like is not None:
        require_type("like", like, (str, os.PathLike), "the path of a dump, a log or a folder")
        if (options, size) != (Options.of(DEFAULT_FEATURES, (), size, None, "compute"), DEFAULT_SIZE):
            raise ValueError("like= takes its shaders as they are, so it goes with no other option")
        models = load_models(like)
        return _Plans(EDITS).map(lambda drawn: mutate(models, *drawn))
    return _Plans(plan_length(size)).map(lambda drawn: build(*drawn, options))
