"""Finding made-up inputs on which a shader runs to its end."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import evolve

from irval.interp.instructions import missing_model
from irval.interp.made_up.launches import Rewrite
from irval.interp.made_up.pair import Pair, pairings
from irval.interp.made_up.recipe import Recipe
from irval.interp.opaque import needs_memory
from irval.interp.program import Program
from irval.interp.runner import run_program
from irval.ir import Intrinsic, Shader, Tex, ops
from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Launch

_BUFFER_WORDS = 4096
_LARGE_BUFFER_WORDS = 1 << 18
_ALIGNMENT = 16
_BAD_ACCESSES = (FaultKind.OUT_OF_BOUNDS, FaultKind.MISALIGNED)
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
        if trial(ones, robust) is None:
            return Runnable(ones)
    if _may_be_our_doing(program, list(faults.values())[-1]):
        for launch, fault in faults.items():
            if fault.kind in _BAD_ACCESSES and trial(launch, True) is None:
                return Runnable(launch, fault)
    slow = [launch for launch, fault in faults.items() if fault.kind is FaultKind.STEP_LIMIT]
    return Runnable((slow or list(faults))[-1])


def _may_be_our_doing(program: Program, fault: Fault) -> bool:
    """Whether the place of a faulting access depends on an opaque value, or on a layout that the text does not show."""
    instrs = (instr for function in program.shader.impls for instr in function.instructions())
    accesses = [instr for instr in instrs if isinstance(instr, Intrinsic) and instr.line == fault.line]
    # Intel's drivers lay out the I/O of patches in their own way, and leave each access's count of slots as it was.
    is_patch = program.shader.stage in ("tess_ctrl", "tess_eval")
    if is_patch and any(ops.intrinsic(access.op).memory in ("input", "output") for access in accesses):
        return True
    pending = [
        src.value
        for access in accesses
        for position, src in enumerate(access.srcs)
        if position in ops.intrinsic(access.op).address_sources
    ]
    seen = set(pending)
    while pending:
        if (maker := pending.pop().instr) is not None:
            if isinstance(maker, Tex) or missing_model(program, maker):
                return True
            pending += {src.value for src in maker.srcs} - seen
            seen.update(pending)
    return False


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
