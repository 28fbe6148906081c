"""What each ALU opcode that the hardware lacks is made of.

A recipe is a function from an opcode's operands to its result. Each is a `Number`, or a `Vector` where the opcode
has a fixed width. The operators of `Number` and the functions of `opcodes` and `conversions` emit the code:

    @recipe()
    def uhadd(a: Number, b: Number) -> Number:
        return (a & b) + ((a ^ b) >> 1)

One recipe serves every bit size, because the opcodes that it calls do.
"""

from irval.backend_gen.codegen.lower.recipes import (
    bits,
    conditions,
    doubles,
    float_formats,
    floats,
    integers,
    integers_64,
    narrow,
    packing,
)

ANY_SIZE = integers.recipe | bits.recipe | floats.recipe | conditions.recipe | float_formats.recipe | packing.recipe
WIDE = integers_64.recipe | doubles.recipe
"""For 64-bit operands. These come before `ANY_SIZE`."""
NARROW = narrow.recipe
"""For operands of 16 bits and fewer. These come before `ANY_SIZE`."""
