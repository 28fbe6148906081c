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

from irval.ir import Shader, renumber
from irval.ir.builder import Builder
from irval.launch.model import MAX_GROUP_SIZE, Launch
from irval.print import to_text
from irval.testing.generator import arithmetic, control, memory, subgroups
from irval.testing.generator.choices import GENES, Genes
from irval.testing.generator.inputs import make_inputs
from irval.testing.generator.writer import Statement, Writer

FEATURES = frozenset(
    {"ifs", "loops", "break", "continue", "return", "phis", "calls"}
    | {"vectors", "floats", "division", "bit_operations", "approximate"}
    | {"int8", "int16", "int64", "float16", "float64"}
    | {"ssbo", "ubo", "shared", "scratch", "variables", "arrays", "registers"}
    | {"atomics", "barriers", "subgroups"}
)
DEFAULT_FEATURES = FEATURES - {"approximate"}
"""All but the operations whose results differ between processors, such as `fsin` and `fdiv`."""
DEFAULT_SIZE = 25

_GROUP_SIZES = ((1, 1, 1), (2, 1, 1), (8, 1, 1), (5, 1, 1), (3, 2, 1), (16, 1, 1), (20, 1, 1), (4, 3, 2), (33, 1, 1))

# Weight, statement, and the features that it needs; simplest first. None closes a body.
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
    (7, arithmetic.twins, ""),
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
    """A shader, and inputs that suit it."""

    shader: Shader
    launch: Launch

    def __repr__(self) -> str:
        return f"// {self.launch.groups[0]} x 1 x 1 work groups\n{to_text(self.shader)}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How Hypothesis shows a failing example."""
        printer.text(repr(self))


@frozen
class Options:
    features: frozenset[str]
    workgroup_size: tuple[int, int, int] | None

    @staticmethod
    def of(
        features: Iterable[str], without: Iterable[str], size: int, workgroup_size: tuple[int, int, int] | None
    ) -> Options:
        wanted, unwanted = (frozenset([names] if isinstance(names, str) else names) for names in (features, without))
        if unknown := sorted((wanted | unwanted) - FEATURES):
            raise ValueError(f"no feature is named {unknown[0]!r}; there are: {', '.join(sorted(FEATURES))}")
        if size < 1:
            raise ValueError(f"size must be at least 1, not {size}")
        if workgroup_size and (min(workgroup_size) < 1 or math.prod(workgroup_size) > MAX_GROUP_SIZE):
            raise ValueError(f"a work group has from 1 to {MAX_GROUP_SIZE} invocations, unlike {workgroup_size}")
        return Options(wanted - unwanted, workgroup_size)


def generate(
    seed: int,
    *,
    features: Iterable[str] = DEFAULT_FEATURES,
    without: Iterable[str] = (),
    size: int = DEFAULT_SIZE,
    workgroup_size: tuple[int, int, int] | None = None,
) -> Generated:
    """What the strategy `shaders` makes, but from a seed, and without Hypothesis."""
    options, rng = Options.of(features, without, size, workgroup_size), random.Random(seed)
    return build(
        rng.randbytes(3), [rng.randbytes(GENES) for _ in range(rng.randint(size // 2, size * 3 // 2))], options
    )


def build(grid: bytes, plan: Sequence[bytes], options: Options) -> Generated:
    genes, kinds = Genes(grid), _kinds(options.features)
    group_size, groups = genes.choice(_GROUP_SIZES), genes.choice((1, 1, 2, 3))
    shader, _ = Builder.compute_shader(options.workgroup_size or group_size)
    w = Writer(shader, options.features, groups, ((kinds[data[0] * len(kinds) // 256], data) for data in plan))
    while w.statements():
        pass
    w.observe_unused()
    w.main.finish()
    for function in shader.functions:
        renumber(function)
    return Generated(shader, make_inputs(genes.byte(), groups, w.group_size))


@cache
def _kinds(features: frozenset[str]) -> list[Statement | None]:
    return [kind for weight, kind, needs in _STATEMENTS if features >= set(needs.split()) for _ in range(weight)]
