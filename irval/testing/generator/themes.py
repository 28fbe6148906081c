"""How often each statement comes up. A shader has a theme, which makes it dense in what one family of passes seeks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from irval.testing.generator import arithmetic, control, memory, motion, operands, stages, subgroups, variables
from irval.testing.generator.writer import Statement

THEMES = ("mixed", "memory", "control", "arithmetic")

# Each statement's weight under each theme, its function, and the features or the stage that it needs.
# The simplest come first. None closes a body.
_STATEMENTS: Sequence[tuple[tuple[int, int, int, int], Statement | None, str]] = (
    ((26, 12, 30, 10), None, ""),
    ((4, 2, 4, 5), arithmetic.load_input, ""),
    ((2, 1, 1, 2), arithmetic.system_value, "compute"),
    ((14, 5, 8, 18), arithmetic.integer, ""),
    ((2, 1, 2, 1), arithmetic.output, ""),
    ((4, 1, 2, 6), arithmetic.compare, ""),
    ((2, 0, 1, 4), arithmetic.logic, ""),
    ((5, 1, 2, 9), arithmetic.select, ""),
    ((5, 1, 1, 12), arithmetic.convert, ""),
    ((5, 4, 5, 4), arithmetic.repeat, ""),
    ((6, 1, 2, 10), arithmetic.similar_pairs, ""),
    ((4, 0, 1, 8), arithmetic.constants, ""),
    ((4, 0, 1, 12), operands.idiom, ""),
    ((7, 2, 2, 11), arithmetic.vector, "vectors"),
    ((7, 1, 2, 18), arithmetic.floating, "floats"),
    ((4, 0, 1, 6), arithmetic.approximate, "floats approximate"),
    ((5, 1, 2, 12), arithmetic.divide, "division"),
    ((3, 0, 1, 8), arithmetic.bit_operation, "bit_operations"),
    ((8, 2, 2, 34), operands.related, ""),
    ((2, 2, 1, 1), memory.load_ubo, "ubo"),
    ((9, 12, 5, 2), variables.variable, "variables"),
    ((3, 2, 2, 1), variables.register, "registers"),
    ((11, 56, 4, 3), memory.run, "memory"),
    ((9, 44, 4, 3), memory.revisits, "memory"),
    ((3, 3, 1, 1), memory.atomic, "atomics"),
    ((2, 3, 1, 0), motion.texels, "images vectors"),
    ((4, 1, 3, 2), subgroups.subgroup, "subgroups"),
    ((4, 14, 2, 1), memory.exchange, "barriers"),
    ((8, 4, 4, 8), stages.read_input, "graphics"),
    ((8, 4, 6, 8), stages.write_output, "graphics"),
    ((8, 4, 6, 8), stages.sample, "textures floats vectors"),
    ((2, 2, 2, 1), stages.discard, "fragment"),
    ((6, 2, 18, 3), motion.diamond, "ifs"),
    ((6, 6, 22, 1), motion.sinking, "ifs"),
    ((5, 16, 14, 1), motion.reuse, ""),
    ((2, 1, 6, 0), motion.guard, "ifs"),
    ((6, 2, 24, 2), motion.counted, "loops"),
    ((5, 6, 20, 1), motion.invariant, "loops"),
    ((12, 4, 12, 3), control.branch, "ifs"),
    ((7, 2, 10, 1), control.jump, ""),
    ((7, 2, 8, 1), control.loop, "loops"),
    ((4, 2, 2, 1), control.define_and_call, "calls"),
    ((2, 1, 1, 1), control.call_again, "calls"),
)
_ANY_OF = {"memory": {"ssbo", "shared", "scratch"}, "graphics": {"vertex", "fragment"}}


@cache
def weighted_statements(features: frozenset[str], theme: str) -> list[Statement | None]:
    """The statements that these features and this stage allow, each repeated as often as its weight says."""
    met = features | {name for name, members in _ANY_OF.items() if members & features}
    allowed = []
    for weights, statement, needs in _STATEMENTS:
        if met.issuperset(needs.split()):
            allowed += [statement] * weights[THEMES.index(theme)]
    return allowed
