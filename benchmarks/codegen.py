"""Code size beside Mesa's, compile time, and how compile time grows.

    python benchmarks/codegen.py [KERNELS]

KERNELS is a directory with a `NAME/mesa26.nir` for each kernel, one of them `sha256`, and Mesa's instruction counts
in `counts.json`. Without it only the growth is measured.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from measure import IRVAL, measure, report

from irval.backend_gen.codegen import compile_shader
from irval.backend_gen.isa.targets import TARGET_NAMES, Target
from irval.ir import Def, Shader, Variable
from irval.ir.builder import Builder
from irval.ir.rewrite import set_incoming
from irval.read import parse_file


def code_size(kernels: Path) -> None:
    """At the width that Mesa chose."""
    counts = json.loads((kernels / "counts.json").read_text())
    ratios: dict[bool, list[float]] = {False: [], True: []}
    print(f"{'instructions: ours/Mesa':<28}" + "".join(f"{target:>12}" for target in TARGET_NAMES))
    for path in sorted(kernels.glob("*/mesa26.nir")):
        name, shader, cells = path.parent.name, parse_file(path), []
        for target in TARGET_NAMES:
            if name in ("doubles", "int64") and not Target(target).has_doubles:
                cells.append("-")
                continue
            mesa = counts[name][target]["default"]
            ours = [compile_shader(shader, target, simd=mesa["simd"], contract=fused).stats for fused in ratios]
            for fused, stats in zip(ratios, ours, strict=True):
                ratios[fused].append(stats.instructions / mesa["instructions"])
            cells.append(f"{ours[0].instructions}/{mesa['instructions']}")
        print(f"{name:<28}" + "".join(f"{cell:>12}" for cell in cells))
    report("instructions / Mesa's, geometric mean", geometric_mean(ratios[False]), at_most=1)
    report("the same with --contract", geometric_mean(ratios[True]))


def compile_time(kernels: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command: list[str | Path] = [IRVAL, "compile", kernels / "sha256/mesa26.nir", "-o", Path(scratch, "k.zebin")]
        report("sha256: irval compile, seconds", measure(command, runs=10).seconds)


def mix(b: Builder, values: list[Def], step: int) -> Def:
    return b.ixor(b.iadd(values[step % len(values)], step), b.ushr(values[(step + 5) % len(values)], 3))


def branch(b: Builder, values: list[Def], step: int) -> Def:
    old = values[step % len(values)]
    with b.loop() as loop:
        value = b.loop_phi(loop, old)
        b.break_if(b.ult(value, step))
        with b.if_(b.ilt(value, 0)) as choice:
            halved = b.ushr(mix(b, values, step), 1)
        set_incoming(value, b.block, b.iadd(b.if_phi(choice, halved, value), -7))
    return value


def generated(step: Callable[[Builder, list[Def], int], Def], live: int, steps: int) -> Shader:
    shader, b = Builder.compute_shader((64, 1, 1))
    row = b.imul(b.intrinsic("load_local_invocation_index"), 4 * live)
    values = [b.intrinsic("load_ssbo", 0, b.iadd(row, 4 * n), num_components=1, bit_size=32) for n in range(live)]
    for n in range(steps):
        values[n % live] = step(b, values, n)
    for n, value in enumerate(values):
        b.effect("store_ssbo", value, 0, b.iadd(row, 4 * n))
    return shader


def conditional_update(b: Builder, variables: list[Variable], step: int) -> None:
    with b.if_(b.ult(b.load(variables[(7 * step + 3) % len(variables)]), step)):
        b.store(variables[step], b.iadd(b.load(variables[step]), b.load(variables[step - 1])))


def early_return(b: Builder, variables: list[Variable], step: int) -> None:
    with b.if_(b.ieq(b.load(variables[step]), 77)):
        b.return_()
    conditional_update(b, variables, step)


def inner_loop(b: Builder, variables: list[Variable], step: int) -> None:
    with b.loop():
        b.break_if(b.ult(b.load(variables[step]), 3))
        conditional_update(b, variables, step)


def temporary_and_break(b: Builder, variables: list[Variable], step: int) -> None:
    temporary = b.local(f"t{step}", "uint")
    b.store(temporary, b.load(variables[step]))
    with b.if_(b.ult(b.load(temporary), 9)):
        b.store(temporary, b.load(variables[0]))
    b.store(variables[0], b.load(temporary))
    b.break_if(b.ieq(b.load(temporary), 3))


def with_variables(step: Callable[[Builder, list[Variable], int], None], count: int, in_loop: bool = False) -> Shader:
    """As many steps as variables, all of which live from the first line to the last."""
    shader, b = Builder.compute_shader((64, 1, 1))
    total = index = b.intrinsic("load_local_invocation_index")
    variables = [b.local(f"v{n}", "uint") for n in range(count)]
    for n, variable in enumerate(variables):
        b.store(variable, b.iadd(index, n))
    with b.loop() if in_loop else nullcontext():
        for n in range(count):
            step(b, variables, n)
    for variable in variables:
        total = b.ixor(b.imul(total, 3), b.load(variable))
    b.effect("store_ssbo", total, 0, b.imul(index, 4))
    return shader


def seconds(shader: Shader, debug: bool) -> float:
    start = time.process_time()
    compile_shader(shader, simd=16, debug=debug)
    return time.process_time() - start


def growth() -> None:
    shapes: dict[str, tuple[Callable[[int], Shader], int, bool]] = {
        "straight": (partial(generated, mix, 12), 400, False),
        "loops and branches": (partial(generated, branch, 12), 100, False),
        "spilling": (partial(generated, mix, 90), 400, False),
        "loops and branches, -g": (partial(generated, branch, 12), 20, True),
        "variables and ifs": (partial(with_variables, conditional_update), 150, False),
        "variables and returns": (partial(with_variables, early_return), 150, False),
        "variables and loops": (partial(with_variables, inner_loop), 150, False),
        "variables and breaks": (partial(with_variables, temporary_and_break, in_loop=True), 150, False),
        "variables and returns, -g": (partial(with_variables, early_return), 30, True),
    }
    for name, (build, size, debug) in shapes.items():
        small, large = build(size), build(10 * size)
        ratio = min(seconds(large, debug) for _ in range(2)) / min(seconds(small, debug) for _ in range(3))
        report(f"time for 10 times the instructions: {name}", ratio, at_most=15)


if __name__ == "__main__":
    for directory in map(Path, sys.argv[1:2]):
        code_size(directory)
        compile_time(directory.resolve())
    growth()
