"""Code size beside Mesa's, compile time beside ocloc's, and how compile time grows.

    python benchmarks/codegen.py [KERNELS]

KERNELS is a directory with a `NAME/mesa26.nir` for each kernel, one of them `sha256`, and Mesa's instruction counts
in `counts.json`. Without it only the growth is measured.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

from measure import IRVAL, measure, report

from irval.backend_gen.codegen import compile_shader
from irval.ir import Def, Shader
from irval.ir.builder import Builder
from irval.ir.rewrite import set_incoming
from irval.read import parse_file

TARGETS = ("skl", "bdw", "hsw")

# One block of SHA-256 for each work item, with a rolling schedule: the same algorithm as the NIR kernel's.
SHA256_CL = """
#define ROR(x, n) ((x) >> (n) | (x) << (32 - (n)))
kernel void sha256(global const uint *blocks, global uint8 *digests, constant uint *initial, constant uint *keys) {
    uint id = get_global_id(0), w[16];
    for (int k = 0; k < 16; k++) w[k] = blocks[id * 16 + k];
    uint a = initial[0], b = initial[1], c = initial[2], d = initial[3];
    uint e = initial[4], f = initial[5], g = initial[6], h = initial[7];
    #pragma unroll 1
    for (int t = 0; t < 64; t++) {
        if (t >= 16) {
            uint x = w[t + 1 & 15], y = w[t + 14 & 15];
            w[t & 15] += (ROR(x, 7) ^ ROR(x, 18) ^ x >> 3) + w[t + 9 & 15] + (ROR(y, 17) ^ ROR(y, 19) ^ y >> 10);
        }
        uint t1 = h + (ROR(e, 6) ^ ROR(e, 11) ^ ROR(e, 25)) + (e & f ^ ~e & g) + keys[t] + w[t & 15];
        uint t2 = (ROR(a, 2) ^ ROR(a, 13) ^ ROR(a, 22)) + (a & b ^ a & c ^ b & c);
        h = g; g = f; f = e; e = d + t1; d = c; c = b; b = a; a = t1 + t2;
    }
    digests[id] = vload8(0, initial) + (uint8)(a, b, c, d, e, f, g, h);
}
"""


def code_size(kernels: Path) -> None:
    """At the width that Mesa chose."""
    counts = json.loads((kernels / "counts.json").read_text())
    ratios: dict[bool, list[float]] = {False: [], True: []}
    print(f"{'instructions: ours/Mesa':<28}" + "".join(f"{target:>12}" for target in TARGETS))
    for path in sorted(kernels.glob("*/mesa26.nir")):
        name, shader, cells = path.parent.name, parse_file(path), []
        for target in TARGETS:
            if target == "hsw" and name in ("doubles", "int64"):
                continue
            mesa = counts[name][target]["default"]
            ours = [compile_shader(shader, target, simd=mesa["simd"], contract=fused).stats for fused in ratios]
            for fused, stats in zip(ratios, ours, strict=True):
                ratios[fused].append(stats.instructions / mesa["instructions"])
            cells.append(f"{ours[0].instructions}/{mesa['instructions']}")
        print(f"{name:<28}" + "".join(f"{cell:>12}" for cell in cells))
    report("instructions / Mesa's, geometric mean", geometric_mean(ratios[False]), at_most=1.25)
    report("the same with --contract", geometric_mean(ratios[True]))


def compile_time(kernels: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "sha256.cl").write_text(SHA256_CL)
        irval: list[str | Path] = [IRVAL, "compile", kernels / "sha256/mesa26.nir", "-o", scratch / "k.zebin"]
        ocloc = ["ocloc", "compile", "-q", "-file", "sha256.cl", "-device", "skl"]
        ocloc += ["--format", "zebin", "-options", "-w"]
        # The two are close, so they take turns, and a slow spell of the machine falls on both.
        turns = [(measure(irval, runs=1), measure(ocloc, runs=1, cwd=scratch)) for _ in range(25)]
    ours, theirs = (min(costs) for costs in zip(*turns, strict=True))
    report("sha256: irval compile, seconds", ours.seconds)
    report("sha256: ocloc, seconds", theirs.seconds)
    report("sha256: time / ocloc's", ours.seconds / theirs.seconds, at_most=1)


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


def seconds(shader: Shader, debug: bool) -> float:
    start = time.process_time()
    compile_shader(shader, simd=16, debug=debug)
    return time.process_time() - start


def growth() -> None:
    shapes = {
        "straight": (mix, 12, 400, False),
        "loops and branches": (branch, 12, 100, False),
        "spilling": (mix, 90, 400, False),
        "loops and branches, -g": (branch, 12, 20, True),
    }
    for name, (step, live, steps, debug) in shapes.items():
        small, large = (generated(step, live, count) for count in (steps, 10 * steps))
        ratio = min(seconds(large, debug) for _ in range(2)) / min(seconds(small, debug) for _ in range(3))
        report(f"time for 10 times the instructions: {name}", ratio, at_most=15)


if __name__ == "__main__":
    for directory in map(Path, sys.argv[1:2]):
        code_size(directory)
        compile_time(directory.resolve())
    growth()
