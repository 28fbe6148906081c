"""Generating shaders that are valid, end, have no races and give defined results.

A shader is built from a plan: a flat list of statements, each a few bytes. Every plan makes a good shader. An if, a
loop or a function takes the statements that follow it, up to one that closes it. So a shrinker can drop any statement
and get a simpler shader.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from attrs import field, frozen

from irval.errors import require_type
from irval.ir import Shader
from irval.ir.builder import Builder
from irval.ir.cfg import renumber
from irval.launch.model import MAX_GROUP_SIZE, Launch
from irval.print.printer import to_text
from irval.testing.generator import stages
from irval.testing.generator.choices import STATEMENT_BYTES, Choices, pick_by_byte
from irval.testing.generator.inputs import make_inputs
from irval.testing.generator.themes import THEMES, weighted_statements
from irval.testing.generator.writer import Planned, Writer

FEATURES = frozenset(
    {"ifs", "loops", "break", "continue", "return", "phis", "calls"}
    | {"vectors", "floats", "division", "bit_operations", "approximate"}
    | {"int8", "int16", "int64", "float16", "float64"}
    | {"ssbo", "ubo", "shared", "scratch", "variables", "arrays", "registers"}
    | {"atomics", "barriers", "subgroups"}
    | {"buffers", "structs", "images", "textures"}
)
"""The names of all that a generated shader may contain beyond scalar 32-bit integer code."""
DEFAULT_FEATURES = FEATURES - {"approximate"}
"""Every feature but `approximate`, whose operations, such as `fsin`, give different results on each processor."""
DEFAULT_SIZE = 25
GRID_BYTES = 4
"""The bytes that choose the size of a work group, the number of groups, the seed of the inputs and the theme."""

# A lone invocation has constant addresses. Otherwise more is better: each invocation tries other inputs.
_GROUP_SIZES = (
    *((1, 1, 1), (1, 1, 1), (2, 1, 1), (8, 1, 1), (5, 1, 1), (3, 2, 1)),
    *((16, 1, 1), (20, 1, 1), (4, 3, 2), (33, 1, 1)) * 2,
)
_GROUP_COUNTS = (1, 1, 1, 2, 3)


@frozen(eq=False, repr=False)
class Generated:
    """A generated shader, and inputs that suit it."""

    shader: Shader
    """A valid shader."""
    launch: Launch
    """Inputs on which the shader ends without a fault."""
    relatives: Callable[[], Iterator[Generated]] = field(default=lambda: iter(()))
    """Gives other shaders from the same random choices. `check_pass` tries them if its pass leaves this one alone."""

    def __repr__(self) -> str:
        count = self.launch.invocations
        grid = f"{count} invocations" if count else f"{' x '.join(map(str, self.launch.groups))} work groups"
        return f"// {grid}\n{to_text(self.shader)}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How Hypothesis shows a failing example."""
        printer.text(repr(self))


@frozen
class Options:
    """What `generate` or `shaders` was asked for, once checked."""

    features: frozenset[str]
    workgroup_size: tuple[int, int, int] | None
    stage: str

    @staticmethod
    def of(
        features: Iterable[str],
        without: Iterable[str],
        size: int,
        workgroup_size: tuple[int, int, int] | None,
        stage: str,
    ) -> Options:
        wanted, unwanted = _as_set(features), _as_set(without)
        if unknown := sorted((wanted | unwanted) - FEATURES):
            raise ValueError(f"no feature is named {unknown[0]!r}; there are: {', '.join(sorted(FEATURES))}")
        require_type("size", size, int, "an int")
        if size < 1:
            raise ValueError(f"size must be at least 1, not {size}")
        if workgroup_size and (min(workgroup_size) < 1 or math.prod(workgroup_size) > MAX_GROUP_SIZE):
            raise ValueError(f"a work group has from 1 to {MAX_GROUP_SIZE} invocations, unlike {workgroup_size}")
        if stage not in stages.LACKS:
            raise ValueError(f"stage must be one of {', '.join(stages.LACKS)}, not {stage!r}")
        if workgroup_size and stage != "compute":
            raise ValueError(f"a {stage} shader has no workgroup_size")
        return Options(wanted - unwanted - stages.LACKS[stage], workgroup_size, stage)


def _as_set(names: Iterable[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)


def generate(
    seed: int,
    *,
    features: Iterable[str] = DEFAULT_FEATURES,
    without: Iterable[str] = (),
    size: int = DEFAULT_SIZE,
    workgroup_size: tuple[int, int, int] | None = None,
    stage: str = "compute",
) -> Generated:
    """Make a valid shader and its launch from a seed, without Hypothesis.

    The options are those of the strategy `shaders`.
    """
    require_type("seed", seed, int, "an int")
    options = Options.of(features, without, size, workgroup_size, stage)
    source = random.Random(seed)
    grid = source.randbytes(GRID_BYTES)
    length = plan_length(source.randint(size // 2, size * 3 // 2))
    return build(grid, [source.randbytes(STATEMENT_BYTES) for _ in range(length)], options)


def plan_length(size: int) -> int:
    """A statement makes about as many instructions as two units of `size` stand for."""
    return size // 2 + 1


def build(grid: bytes, plan: Sequence[bytes], options: Options, turn: int = 0) -> Generated:
    """The shader that a plan describes. Each `turn` reads the plan under the next theme."""
    choices = Choices(grid)
    usual_size, groups, seed = choices.one_of(_GROUP_SIZES), choices.one_of(_GROUP_COUNTS), choices.byte()
    theme = pick_by_byte(THEMES, choices.byte(), further=turn)
    group_size, is_compute = options.workgroup_size or usual_size, options.stage == "compute"
    if is_compute:
        shader, invocations = Builder.compute_shader(group_size)[0], math.prod(group_size)
    else:
        shader, groups, invocations = stages.declare(options.stage), 1, stages.INVOCATIONS
    kinds = weighted_statements(options.features | {options.stage}, theme)
    steps = (Planned(pick_by_byte(kinds, data[0]), label=data[1], details=data[2:]) for data in plan if any(data))
    writer = Writer(shader, options.features, groups, invocations, steps)
    if not is_compute:
        stages.fill_outputs(writer)
    # At the top of `main` there is no body to close, so go on to the end of the plan.
    while writer.statements():
        pass
    writer.store_unused()
    writer.main.finish()
    for function in shader.functions:
        renumber(function)
    launch = make_inputs(seed, groups, invocations, writer.bindings, writer.has_image)

    def relatives() -> Iterator[Generated]:
        yield build(grid, plan, options, turn + 1)  # Only one, since each costs as much as an example.

    return Generated(shader, launch if is_compute else stages.with_inputs(launch, seed), relatives)
