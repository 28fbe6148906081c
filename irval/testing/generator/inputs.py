"""Where a generated shader finds its inputs and leaves its results, and the launch that provides them."""

from __future__ import annotations

import math

import numpy as np

from irval.launch.model import Array, Buffer, Launch

# SSBO 0 has a row for each invocation: memory to work in, integers and floats to read, then results.
WORK_BYTES = 32
INTEGERS_START = WORK_BYTES
FLOATS_START = 96
RESULTS_START = 128
ROW_BYTES = 1024
# SSBO 1 has a counter for each commutative atomic. UBO 0 has integers.
COUNTER_OPS = ("iadd", "umax", "umin", "imax", "imin", "iand", "ior", "ixor")
UBO_BYTES = 64

COARSE_FLOATS = (0.0, 1.0, -1.0, 2.0, 0.5, -0.0, 3.0, -2.5, 0.265625, 1.5, -7.75, 100.0, 255.0, math.inf, -math.inf)
"""Multiples of 2**-6 that even a 16-bit float holds exactly."""
_EDGES = (-1, -1, -2, -8, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x7FFFFFFF, 0x80000000, 31, 32, 33, 64)
_UNWRITTEN = 0xCDCDCDCD


def make_inputs(seed: int, groups: int, group_size: int) -> Launch:
    random = np.random.default_rng(seed)
    count = groups * group_size
    rows = np.full((count, ROW_BYTES // 4), _UNWRITTEN, np.uint32)
    first_float, first_result = FLOATS_START // 4, RESULTS_START // 4
    rows[:, :first_float] = _integers(random, (count, first_float))
    floats = np.array([*COARSE_FLOATS, math.nan, math.nan], np.float32)
    rows[:, first_float:first_result] = random.choice(floats, (count, first_result - first_float)).view(np.uint32)
    return Launch(
        groups=(groups, 1, 1),
        ssbo={0: Buffer("ssbo0", rows), 1: Buffer("ssbo1", _integers(random, (len(COUNTER_OPS),)))},
        ubo={0: Buffer("ubo0", _integers(random, (UBO_BYTES // 4,)))},
        origin="the generated launch",
    )


def _integers(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """A mix of small numbers, which often equal each other, numbers at the edges of each size, and random bits."""
    bits = random.integers(1 << 32, size=shape)
    kinds = [bits % 8, np.array(_EDGES)[bits % len(_EDGES)], bits]
    return np.asarray(np.choose(random.integers(3, size=shape), kinds).astype(np.uint32))
