"""Generating compute shaders that are valid, end, have no races and give defined results.

A shader is built from a plan: a flat list of statements, each a few bytes. Every plan makes a good shader. An if, a
loop or a function takes the statements that follow it, up to one that closes it. So a shrinker can drop any statement,
or lower any byte, and get a simpler shader.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from attrs import frozen

from irval.ir import Shader
from irval.ir.builder import Builder
from irval.ir.cfg import renumber
from irval.launch.model import MAX_GROUP_SIZE, Launch
from irval.print.printer import to_text
from irval.testing.generator import arithmetic, control, memory, subgroups
from irval.testing.generator.choices import STATEMENT_BYTES, Choices, pick_by_byte
from irval.testing.generator.inputs import make_inputs
from irval.testing.generator.writer import Planned, Statement, Writer

FEATURES = frozenset(
    {"ifs", "loops", "break", "continue", "return", "phis", "calls"}
    | {"vectors", "floats", "division", "bit_operations", "approximate"}
    | {"int8", "int16", "int64", "float16", "float64"}
    | {"ssbo", "ubo", "shared", "scratch", "variables", "arrays", "registers"}
    | {"atomics", "barriers", "subgroups"}
)
"""The names of all that a generated shader may contain beyond scalar 32-bit integer code."""
DEFAULT_FEATURES = FEATURES - {"approximate"}
"""Every feature but `approximate`, whose operations, such as `fsin`, give different results on each processor."""
DEFAULT_SIZE = 25
GRID_BYTES = 3
"""The bytes that choose the size of a work group, the number of groups and the seed of the inputs."""

_GROUP_SIZES = ((1, 1, 1), (2, 1, 1), (8, 1, 1), (5, 1, 1), (3, 2, 1), (16, 1, 1), (20, 1, 1), (4, 3, 2), (33, 1, 1))
_GROUP_COUNTS = (1, 1, 2, 3)

# Each statement's weight, its function, and the features that it needs. The simplest come first. None closes a body.
_STATEMENTS: Sequence[tuple[int, Statement | None, str]] = (
    (32, None, ""),
    (8, arithmetic.load_input, ""),
    (3, arithmetic.system_value, ""),
    (26, arithmetic.integer, ""),
    (4, arithmetic.output, ""),
    (8, arithmetic.compare, ""),
    (3, arithmetic.logic, ""),
    (7, arithmetic.select, ""),
    (7, arithmetic.convert, ""),
    (6, arithmetic.repeat, ""),
    (7, arithmetic.similar_pairs, ""),
    (6, arithmetic.constants, ""),
    (11, arithmetic.vector, "vectors"),
    (10, arithmetic.floating, "floats"),
    (4, arithmetic.approximate, "floats approximate"),
    (5, arithmetic.divide, "division"),
    (4, arithmetic.bit_operation, "bit_operations"),
    (8, memory.load("ssbo"), "ssbo"),
    (8, memory.store("ssbo"), "ssbo"),
    (4, memory.load_ubo, "ubo"),
    (16, memory.variable, "variables"),
    (3, memory.register, "registers"),
    (3, memory.load("scratch"), "scratch"),
    (2, memory.store("scratch"), "scratch"),
    (3, memory.load("shared"), "shared"),
    (2, memory.store("shared"), "shared"),
    (4, memory.atomic, "atomics"),
    (5, subgroups.subgroup, "subgroups"),
    (3, memory.exchange, "barriers"),
    (19, control.branch, "ifs"),
    (10, control.jump, ""),
    (12, control.loop, "loops"),
    (4, control.define_and_call, "calls"),
    (2, control.call_again, "calls"),
)


@frozen(eq=False, repr=False)
class Generated:
    """A generated shader, and inputs that suit it."""

    shader: Shader
    """A valid compute shader."""
    launch: Launch
    """Inputs on which the shader ends without a fault."""

    def __repr__(self) -> str:
        return f"// {self.launch.groups[0]} x 1 x 1 work groups\n{to_text(self.shader)}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How Hypothesis shows a failing example."""
        printer.text(repr(self))


@frozen
class Options:
    """What `generate` or `shaders` was asked for, once checked."""

    features: frozenset[str]
    workgroup_size: tuple[int, int, int] | None

    @staticmethod
    def of(
        features: Iterable[str], without: Iterable[str], size: int, workgroup_size: tuple[int, int, int] | None
    ) -> Options:
        wanted, unwanted = _as_set(features), _as_set(without)
        if unknown := sorted((wanted | unwanted) - FEATURES):
            raise ValueError(f"no feature is named {unknown[0]!r}; there are: {', '.join(sorted(FEATURES))}")
        if size < 1:
            raise ValueError(f"size must be at least 1, not {size}")
        if workgroup_size and (min(workgroup_size) < 1 or math.prod(workgroup_size) > MAX_GROUP_SIZE):
            raise ValueError(f"a work group has from 1 to {MAX_GROUP_SIZE} invocations, unlike {workgroup_size}")
        return Options(wanted - unwanted, workgroup_size)


def _as_set(names: Iterable[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)


def generate(
    seed: int,
    *,
    features: Iterable[str] = DEFAULT_FEATURES,
    without: Iterable[str] = (),
    size: int = DEFAULT_SIZE,
    workgroup_size: tuple[int, int, int] | None = None,
) -> Generated:
    """Make a valid compute shader and its launch from a seed, without Hypothesis.

    The options are those of the strategy `shaders`.
    """
    options = Options.of(features, without, size, workgroup_size)
    source = random.Random(seed)
    grid = source.randbytes(GRID_BYTES)
    length = source.randint(size // 2, size * 3 // 2)
    return build(grid, [source.randbytes(STATEMENT_BYTES) for _ in range(length)], options)


def build(grid: bytes, plan: Sequence[bytes], options: Options) -> Generated:
    """The shader that a plan describes."""
    choices = Choices(grid)
    group_size, groups = choices.one_of(_GROUP_SIZES), choices.one_of(_GROUP_COUNTS)
    shader, _ = Builder.compute_shader(options.workgroup_size or group_size)
    kinds = _weighted_statements(options.features)
    steps = (Planned(pick_by_byte(kinds, data[0]), label=data[1], details=data[2:]) for data in plan)
    writer = Writer(shader, options.features, groups, steps)
    # At the top of `main` there is no body to close, so go on to the end of the plan.
    while writer.statements():
        pass
    writer.store_unused()
    writer.main.finish()
    for function in shader.functions:
        renumber(function)
    return Generated(shader, make_inputs(choices.byte(), groups, writer.group_size))


@cache
def _weighted_statements(features: frozenset[str]) -> list[Statement | None]:
    """The statements that these features allow, each repeated as often as its weight says."""
    allowed = []
    for weight, statement, needs in _STATEMENTS:
        if features.issuperset(needs.split()):
            allowed += [statement] * weight
    return allowed
