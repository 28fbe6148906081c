"""The simulated GPU against Oclgrind, whole process, without and with `--check`, and its memory on large launches.

    python benchmarks/device.py [--skip-peer] [--only-checks]

Needs ocloc and oclgrind-kernel. Oclgrind takes a minute or two in all, with a thread on every core.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure import IRVAL, Cost, measure, report

LAUNCH = ["--launch", "launch.json", "-o", "out.npz"]
SOURCES = {
    "matmul": """
        kernel void matmul(global const float *a, global const float *b, global float *c, int cols, int depth) {
            local float ta[8][8], tb[8][8];
            int tx = get_local_id(0), ty = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
            float sum = 0;
            for (int base = 0; base < depth; base += 8) {
                ta[ty][tx] = a[row * depth + base + tx];
                tb[ty][tx] = b[(base + ty) * cols + col];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int k = 0; k < 8; k++) sum += ta[ty][k] * tb[k][tx];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            c[row * cols + col] = sum;
        }""",
    "mandelbrot": """
        kernel void mandelbrot(global int *counts, float left, float top, float pitch, int limit) {
            int px = get_global_id(0), py = get_global_id(1), n = 0;
            float cx = fma((float)px, pitch, left), cy = fma((float)py, pitch, top), x = 0, y = 0;
            for (; n < limit && fma(x, x, y * y) <= 4; n++) {
                float next = fma(x, x, fma(-y, y, cx));
                y = fma(2 * x, y, cy);
                x = next;
            }
            counts[py * get_global_size(0) + px] = n;
        }""",
    "reduce": """
        kernel void reduce(global const float *values, global float *sums) {
            local float part[128];
            uint id = get_local_id(0);
            part[id] = values[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint span = get_local_size(0) / 2; span > 0; span >>= 1) {
                if (id < span) part[id] += part[id + span];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            if (id == 0) sums[get_group_id(0)] = part[0];
        }""",
    "saxpy": """
        kernel void saxpy(global const float *x, global float *y) {
            y[get_global_id(0)] += 2 * x[get_global_id(0)];
        }""",
}


class Case(NamedTuple):
    """An argument is an array, all of whose elements are equal, or a NumPy scalar."""

    kernel: str
    title: str
    groups: tuple[int, int, int]
    local: tuple[int, int, int]
    args: list[Any]
    at_least: float | None = None
    at_least_from_source: float | None = None


def ones(count: int) -> Any:
    return np.ones(count, np.float32)


def matmul(side: int) -> Case:
    args = [*(ones(side * side),) * 3, np.int32(side), np.int32(side)]
    return Case("matmul", f"matmul {side}x{side}x{side}", (side // 8, side // 8, 1), (8, 8, 1), args)


def reduction(millions: int) -> Case:
    groups = millions * 8192
    return Case("reduce", f"reduce of {millions}M", (groups, 1, 1), (128, 1, 1), [ones(128 * groups), ones(groups)])


def write_case(case: Case, folder: Path) -> None:
    (folder / "kernel.cl").write_text(SOURCES[case.kernel])
    args: list[dict[str, Any]] = []
    for index, value in enumerate(case.args):
        if value.ndim:
            np.save(folder / f"{index}.npy", value)
        args.append({"buffer": f"{index}.npy"} if value.ndim else {value.dtype.name: value.item()})
    (folder / "launch.json").write_text(json.dumps({"groups": case.groups, "local": case.local, "args": args}))


def time_irval(case: Case, folder: Path) -> Cost:
    """From a zebin. It leaves the source and the launch in `folder`."""
    write_case(case, folder)
    build = "ocloc compile -q -file kernel.cl -device skl --format zebin -output kernel -output_no_suffix"
    subprocess.run(build.split(), cwd=folder, check=True)
    return measure([IRVAL, "run", "kernel", *LAUNCH], cwd=folder)


def time_from_source(folder: Path, *options: str) -> dict[str, Cost]:
    """With its bounds checks. Each first run has an empty cache, and so pays for ocloc."""
    command = [IRVAL, "run", "kernel.cl", *LAUNCH, *options]
    caches = [f"XDG_CACHE_HOME={tempfile.mkdtemp(dir=folder)}" for _ in range(3)]
    return {
        "from source": min(measure(["env", cache, *command], runs=1, cwd=folder) for cache in caches),
        "from source, built before": measure(["env", caches[0], *command], cwd=folder),
    }


def time_oclgrind(case: Case, folder: Path, *options: str) -> Cost:
    grid = [groups * size for groups, size in zip(case.groups, case.local, strict=True)]
    lines = ["kernel.cl", case.kernel, " ".join(map(str, grid)), " ".join(map(str, case.local))]
    for value in case.args:
        lines.append(f"<size={value.nbytes} {value.dtype.name.removesuffix('32')} fill={value.flat[0]}>")
    (folder / "kernel.sim").write_text("\n".join([*lines, ""]))
    return measure(["oclgrind-kernel", *options, "kernel.sim"], runs=1, cwd=folder)


def with_checks(folder: Path) -> None:
    """Each run must exit with 0, so a false alarm ends the benchmark."""
    case = matmul(128)
    write_case(case, folder)
    ours = time_from_source(folder, "--check")
    for how, cost in ours.items():
        report(f"{case.title}: irval --check {how}, seconds", cost.seconds)
    if "--skip-peer" not in sys.argv:
        peer, first = time_oclgrind(case, folder, "--data-races", "--uninitialized"), ours["from source"]
        report(f"{case.title}: oclgrind-kernel with its checks, seconds", peer.seconds)
        report(f"{case.title}: times faster with checks, from source", peer.seconds / first.seconds, at_least=5)
        report(f"{case.title}: the same by CPU time", peer.cpu_seconds / first.cpu_seconds, at_least=5)
    # From each size to the next, the data grows four times.
    for cases in ([matmul(128), matmul(256), matmul(512)], [reduction(1), reduction(4), reduction(16)]):
        megabytes = []
        for case in cases:
            write_case(case, folder)
            megabytes.append(measure([IRVAL, "run", "kernel.cl", *LAUNCH, "--check"], runs=1, cwd=folder).megabytes)
            report(f"{case.title}: irval --check, MB", megabytes[-1])
        report(f"{case.title}: times the memory of a quarter of the data", megabytes[2] / megabytes[1], at_most=4)


def without_checks(folder: Path) -> None:
    view = [np.float32(-2.125), np.float32(-1.5), np.float32(3 / 1024), np.int32(48)]
    cases = [
        matmul(256)._replace(at_least=30, at_least_from_source=15),
        Case("mandelbrot", "mandelbrot 1024x1024", (128, 256, 1), (8, 4, 1), [np.zeros(1 << 20, np.int32), *view]),
        reduction(1),
    ]
    for case in cases:
        ours = time_irval(case, folder)
        report(f"{case.title}: irval, seconds", ours.seconds)
        from_source = time_from_source(folder)
        for how, cost in from_source.items():
            report(f"{case.title}: irval {how}, seconds", cost.seconds)
        if "--skip-peer" not in sys.argv:
            peer = time_oclgrind(case, folder)
            report(f"{case.title}: oclgrind-kernel, seconds", peer.seconds)
            report(f"{case.title}: times faster", peer.seconds / ours.seconds, at_least=case.at_least)
            for how, cost in from_source.items():
                times = peer.seconds / cost.seconds
                report(f"{case.title}: times faster {how}", times, at_least=case.at_least_from_source)
    large = Case("saxpy", "saxpy of 16M", (1 << 18, 1, 1), (64, 1, 1), [ones(1 << 24)] * 2)
    cost = time_irval(large, folder)
    buffers = sum(array.nbytes for array in large.args) / 2**20
    report(f"{large.title}: irval, seconds", cost.seconds)
    report(f"{large.title}: MB beyond its buffers", cost.megabytes - buffers, at_most=1000)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        with_checks(Path(name))
        if "--only-checks" not in sys.argv:
            without_checks(Path(name))


if __name__ == "__main__":
    main()
