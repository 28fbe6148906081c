"""Finding made-up inputs on which a shader runs to its end."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import evolve

from irval.interp.made_up import Pair, Recipe, pairings
from irval.interp.made_up.launches import Rewrite
from irval.interp.opaque import needs_memory
from irval.interp.program import Program
from irval.interp.runner import run_program
from irval.ir import Shader
from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Launch

_BUFFER_WORDS = 4096
_LARGE_BUFFER_WORDS = 1 << 18
_ALIGNMENT = 16
_TRIAL_STEPS = 10_000
"""A made-up bound may keep a loop going for billions of steps, so a trial is given up early."""


class Runnable(NamedTuple):
    launch: Launch
    excused: Fault | None = None
    """A bad access that may be due to a stand-in, such as an opaque address. Only a robust run gets past it."""


def runnable_launch(shader: Shader, seed: int, subgroup_size: int | None = None, robust: bool = False) -> Runnable:
    """The first of a seed's launches on which the shader does not fault.

    Failing that, it is the plainest that only ran long, or else the plainest of all.
    """
    program = Program(shader)
    pair = pairings(program, program)[0]

    def trial(launch: Launch, robust: bool) -> Fault | None:
        try:
            run_program(program, launch, subgroup_size, _TRIAL_STEPS, robust)
        except Fault as fault:
            return fault
        return None

    faults = {}
    for launch in _candidates(pair, seed):
        if (fault := trial(launch, robust)) is None:
            return Runnable(launch)
        faults[launch] = fault
    if needs_memory(program):
        # A loop that an opaque result ends, as in ray traversal, most often waits for all ones.
        ones = _rewritten(pair, Recipe(seed, "small"), lambda words: ~np.zeros_like(words))
        bad_accesses = [
            each for each in faults.values() if each.kind in (FaultKind.OUT_OF_BOUNDS, FaultKind.MISALIGNED)
        ]
        if trial(ones, robust) is None:
            return Runnable(ones)
        for launch in (*faults, ones) if bad_accesses else ():
            if trial(launch, True) is None:
                return Runnable(launch, faults.get(launch, bad_accesses[0]))
    slow = [launch for launch, fault in faults.items() if fault.kind is FaultKind.STEP_LIMIT]
    return Runnable((slow or list(faults))[-1])


def _candidates(pair: Pair, seed: int) -> Iterator[Launch]:
    """From the numbers that show the most to those that are least likely to be a bad index, pointer or loop bound."""
    yield pair.launches(Recipe(seed, "mixed", words=_BUFFER_WORDS))[0]
    small = Recipe(seed, "small", words=_LARGE_BUFFER_WORDS)
    yield pair.launches(small)[0]
    yield _rewritten(pair, small, lambda words: words * _ALIGNMENT)
    yield _rewritten(pair, small, np.zeros_like)


def _rewritten(pair: Pair, recipe: Recipe, rewrite: Rewrite) -> Launch:
    launch = pair.copies(recipe, 1, rewrite)[0].launch
    memory = {address: evolve(each, array=rewrite(each.array)) for address, each in launch.global_memory.items()}
    return evolve(launch, global_memory=memory)
