"""The opcodes that a subgroup can reduce or scan with."""

from collections.abc import Callable
from math import inf

IDENTITIES: dict[str, Callable[[int], int | float]] = {
    **dict.fromkeys(("iadd", "ior", "ixor", "umax"), lambda _: 0),
    **dict.fromkeys(("iand", "umin"), lambda bit_size: (1 << bit_size) - 1),
    "imul": lambda _: 1,
    "imin": lambda bit_size: (1 << (bit_size - 1)) - 1,
    "imax": lambda bit_size: 1 << (bit_size - 1),
    "fadd": lambda _: 0.0,
    "fmul": lambda _: 1.0,
    "fmin": lambda _: inf,
    "fmax": lambda _: -inf,
}
"""For each opcode, the operand that changes nothing at a bit size. An integer is given as its unsigned bits."""
