"""Finding made-up inputs on which a shader runs to its end."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from irval.interp.made_up import Recipe, pairings
from irval.interp.program import Program
from irval.interp.runner import run_program
from irval.ir import Shader
from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Launch

_BUFFER_WORDS = 4096
_LARGE_BUFFER_WORDS = 1 << 18
_ALIGNMENT = 16
_TRIAL_STEPS = 20_000
"""A made-up bound may keep a loop going for billions of steps, so a trial is given up early."""


def runnable_launch(shader: Shader, seed: int, subgroup_size: int | None = None, robust: bool = False) -> Launch:
    """The first of a seed's launches on which the shader does not fault.

    Failing that, it is the last that only ran long, or else the last of all: the plainest inputs that show the fault.
    """
    program, slow = Program(shader), None
    for launch in _candidates(program, seed):
        try:
            run_program(program, launch, subgroup_size, _TRIAL_STEPS, robust)
        except Fault as fault:
            if fault.kind is FaultKind.STEP_LIMIT:
                slow = launch
        else:
            return launch
    return slow or launch


def _candidates(program: Program, seed: int) -> Iterator[Launch]:
    """From the numbers that show the most to those that are least likely to be a bad index, pointer or loop bound."""
    pair = pairings(program, program)[0]
    yield pair.launches(Recipe(seed, "mixed", words=_BUFFER_WORDS))[0]
    small = Recipe(seed, "small", words=_LARGE_BUFFER_WORDS)
    for rewrite in (None, lambda words: words * _ALIGNMENT, np.zeros_like):
        yield pair.copies(small, 1, rewrite)[0].launch
