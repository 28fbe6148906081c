"""The bits of cr0.0 that steer floats."""

from enum import IntEnum


class Rounding(IntEnum):
    NEAREST_EVEN = 0
    UP = 1
    DOWN = 2
    TOWARD_ZERO = 3


ROUNDING_SHIFT = 4
ROUNDING_BITS = 0b11 << ROUNDING_SHIFT
KEEPS_DENORMALS = {16: 1 << 10, 32: 1 << 7, 64: 1 << 6}
"""By the bit size of the float."""
KEEPS_ALL_DENORMALS = sum(KEEPS_DENORMALS.values())
FLOAT_MODE_BITS = ROUNDING_BITS | KEEPS_ALL_DENORMALS
