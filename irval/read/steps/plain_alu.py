"""The step for an ALU line with no register or modifier, which most lines are.

It makes the nodes without calling their constructors, and links them as `ShaderBuilder.define` and `Block.insert` do.
Those calls would take more time than all the rest. A test holds the nodes, field by field, to what the calls give.
"""

from __future__ import annotations

from irval.ir.fp_math import FpMath
from irval.ir.nodes import Alu, Def, Src
from irval.read.steps.line_shapes import Step
from irval.read.steps.operands import SsaDest
from irval.read.steps.shader_builder import ShaderBuilder

_blank = object.__new__


def plain_alu(
    op: str, flags: frozenset[str], fp_math: FpMath, sources: list[tuple[int, tuple[int, ...] | None]], result: SsaDest
) -> Step:
    """`sources` has the place of each one's number in a line's parts, and its swizzle."""
    dest_at, bit_size, components, divergent = result

    def step(builder: ShaderBuilder, parts: list[str]) -> None:
        block, values = builder.block or builder.current_block(), builder.values
        instr = _blank(Alu)
        instr.op, instr.flags, instr.fp_math = op, flags, fp_math
        instr.line = builder.line
        instr.srcs = srcs = []
        for at, swizzle in sources:
            src = _blank(Src)
            src.value = value = values[int(parts[at])]
            src.swizzle, src.user = swizzle, instr
            value.uses[src] = None
            srcs.append(src)

        index = int(parts[dest_at])
        if index in values:
            dest = builder.define(index, bit_size, components, divergent)
        else:
            dest = values[index] = _blank(Def)
            dest.bit_size, dest.num_components, dest.divergent = bit_size, components, divergent
            dest.index, dest.uses = index, {}
        instr.dest, dest.instr = dest, instr

        last = block.last
        instr.block, instr.prev, instr.next = block, last, None
        if last is None:
            block.first = instr
        else:
            last.next = instr
        block.last = instr

    return step
