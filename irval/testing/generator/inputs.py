"""Where a generated shader finds its inputs and leaves its results, and the launch that provides them."""

from __future__ import annotations

import math
from collections.abc import Set

import numpy as np

from irval.launch.model import Array, Buffer, Image, Launch

ROWS, COUNTERS, ALIAS, SEPARATE, RESTRICTED, READ_ONLY = range(6)
"""The SSBOs. `ALIAS` is `ROWS` bound again, and each after it is memory of its own with rows of the same length."""
# `ROWS` has a row for each invocation: memory to work in, integers and floats to read, then results.
WORK_BYTES = 64
INTEGERS_START = WORK_BYTES
FLOATS_START = 128
RESULTS_START = 160
ROW_BYTES = 1024
# `COUNTERS` has one for each commutative atomic. UBO 0 has integers.
COUNTER_OPS = ("iadd", "umax", "umin", "imax", "imin", "iand", "ior", "ixor")
UBO_BYTES = 64
IMAGE_WIDTH = 2
"""Image 0 has a row of texels for each invocation."""

COARSE_FLOATS = (0.0, 1.0, -1.0, 2.0, 0.5, -0.0, 3.0, -2.5, 0.265625, 1.5, -7.75, 100.0, 255.0, math.inf, -math.inf)
"""Multiples of 2**-6 that even a 16-bit float holds exactly."""
_EDGES = (0, 0, -1, -1, -2, -8, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x7FFFFFFF, 0x80000000, 31, 32, 33, 64)
_UNWRITTEN = 0xCDCDCDCD


def make_inputs(seed: int, groups: int, group_size: int, bindings: Set[int], has_image: bool) -> Launch:
    """A launch that binds `ROWS`, `COUNTERS`, UBO 0, and whatever else the shader uses."""
    random = np.random.default_rng(seed)
    count = groups * group_size
    rows = np.full((count, ROW_BYTES // 4), _UNWRITTEN, np.uint32)
    first_float, first_result = FLOATS_START // 4, RESULTS_START // 4
    rows[:, :first_float] = _integers(random, (count, first_float))
    floats = np.array([*COARSE_FLOATS, math.nan, math.nan], np.float32)
    rows[:, first_float:first_result] = random.choice(floats, (count, first_result - first_float)).view(np.uint32)
    ssbo = {ROWS: Buffer("ssbo0", rows), COUNTERS: Buffer("ssbo1", _integers(random, (len(COUNTER_OPS),)))}
    ubo = {0: Buffer("ubo0", _integers(random, (UBO_BYTES // 4,)))}
    texels = _integers(random, (count, IMAGE_WIDTH))
    for binding in sorted(bindings - ssbo.keys()):
        own = np.full_like(rows, _UNWRITTEN)
        own[:, : WORK_BYTES // 4] = np.random.default_rng([seed, binding]).integers(1 << 32, size=WORK_BYTES // 4)
        ssbo[binding] = ssbo[ROWS] if binding == ALIAS else Buffer(f"ssbo{binding}", own)
    image = {0: Image(Buffer("image0", texels), "r32ui")} if has_image else {}
    return Launch(groups=(groups, 1, 1), ssbo=ssbo, ubo=ubo, image=image, origin="the generated launch")


def _integers(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """A mix of small numbers, which often equal each other, numbers at the edges of each size, and random bits."""
    bits = random.integers(1 << 32, size=shape)
    kinds = [bits % 8, np.array(_EDGES)[bits % len(_EDGES)], bits]
    return np.asarray(np.choose(random.integers(3, size=shape), kinds).astype(np.uint32))
