"""How often each statement comes up. A shader has a theme, which makes it dense in what one family of passes seeks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from irval.testing.generator import arithmetic, control, memory, motion, operands, stages, subgroups, variables
from irval.testing.generator.writer import Statement

THEMES = ("mixed", "arithmetic", "memory", "control")

# Each statement's weight under each theme, its function, and the features or the stage that it needs.
# The simplest come first. None closes a body.
_STATEMENTS: Sequence[tuple[tuple[int, int, int, int], Statement | None, str]] = (
    ((26, 10, 12, 30), None, ""),
    ((4, 5, 2, 4), arithmetic.load_input, ""),
    ((2, 2, 1, 1), arithmetic.system_value, "compute"),
    ((14, 18, 5, 8), arithmetic.integer, ""),
    ((2, 1, 1, 2), arithmetic.output, ""),
    ((4, 6, 1, 2), arithmetic.compare, ""),
    ((2, 4, 0, 1), arithmetic.logic, ""),
    ((5, 9, 1, 2), arithmetic.select, ""),
    ((5, 12, 1, 1), arithmetic.convert, ""),
    ((5, 4, 4, 5), arithmetic.repeat, ""),
    ((6, 10, 1, 2), arithmetic.similar_pairs, ""),
    ((4, 8, 0, 1), arithmetic.constants, ""),
    ((4, 12, 0, 1), operands.idiom, ""),
    ((7, 11, 2, 2), arithmetic.vector, "vectors"),
    ((7, 18, 1, 2), arithmetic.floating, "floats"),
    ((4, 6, 0, 1), arithmetic.approximate, "floats approximate"),
    ((5, 12, 1, 2), arithmetic.divide, "division"),
    ((3, 8, 0, 1), arithmetic.bit_operation, "bit_operations"),
    ((8, 34, 2, 2), operands.related, ""),
    ((2, 1, 2, 1), memory.load_ubo, "ubo"),
    ((9, 2, 12, 5), variables.variable, "variables"),
    ((3, 1, 2, 2), variables.register, "registers"),
    ((9, 2, 70, 2), memory.run, "memory"),
    ((8, 2, 56, 2), memory.revisits, "memory"),
    ((3, 1, 3, 1), memory.atomic, "atomics"),
    ((2, 0, 3, 1), motion.texels, "images vectors"),
    ((4, 2, 1, 3), subgroups.subgroup, "subgroups"),
    ((4, 1, 20, 2), memory.exchange, "barriers"),
    ((8, 8, 4, 4), stages.read_input, "graphics"),
    ((8, 8, 4, 6), stages.write_output, "graphics"),
    ((8, 8, 4, 6), stages.sample, "textures floats vectors"),
    ((2, 1, 2, 2), stages.discard, "fragment"),
    ((6, 3, 2, 18), motion.diamond, "ifs"),
    ((6, 1, 6, 22), motion.sinking, "ifs"),
    ((5, 1, 16, 14), motion.reuse, ""),
    ((2, 0, 1, 6), motion.guard, "ifs"),
    ((1, 0, 2, 4), motion.past_barrier, "ifs barriers"),
    ((6, 2, 2, 24), motion.counted, "loops"),
    ((5, 1, 6, 20), motion.invariant, "loops"),
    ((12, 3, 4, 12), control.branch, "ifs"),
    ((7, 1, 2, 10), control.jump, ""),
    ((7, 1, 2, 8), control.loop, "loops"),
    ((4, 1, 2, 2), control.define_and_call, "calls"),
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
