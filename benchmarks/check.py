"""`irval check` against other validators on the same program, and how it starts up and scales.

    python benchmarks/check.py TWIN_PROGRAM [DUMPS]

TWIN_PROGRAM is a script that, called with N and a folder, writes one program of N instructions there as twin.nir,
twin.mlir, twin.ll and twin.spvasm. DUMPS is a folder of real logs. Needs xdsl-opt, spirv-as, spirv-val and llvm-as.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BASELINE, IRVAL, ROOT, measure, paired_ratio, report, unpack_baseline

SMALL_SHADER = ROOT / "examples" / "valid.nir"
_PAIRS = 21


def first_sight(shader: Path) -> float:
    """The seconds of a check that finds lark's tables in the cache, but no parse trees from earlier runs."""
    for trees in Path(os.environ["XDG_CACHE_HOME"]).glob("irval/*-trees.json"):
        trees.unlink()
    return measure([IRVAL, "check", shader], runs=1).seconds


def against_peers(folder: Path) -> None:
    ours = measure([IRVAL, "check", "twin.nir"], runs=7, cwd=folder).seconds
    xdsl = measure(["xdsl-opt", "twin.mlir"], runs=1, cwd=folder).seconds

    def once(*commands: list[str]) -> float:
        return sum(measure(command, runs=1, cwd=folder).seconds for command in commands)

    spirv_tools = ["spirv-as", "twin.spvasm", "-o", "twin.spv"], ["spirv-val", "twin.spv"]
    to_spirv = paired_ratio(lambda: once([IRVAL, "check", "twin.nir"]), lambda: once(*spirv_tools), _PAIRS)
    first_to_spirv = paired_ratio(lambda: first_sight(folder / "twin.nir"), lambda: once(*spirv_tools), _PAIRS)
    llvm = measure(["llvm-as", "twin.ll"], runs=7, cwd=folder).seconds
    report("50,000 instructions, seconds", ours)
    report("  times faster than xdsl-opt", xdsl / ours, at_least=20)
    report("  times the time of spirv-as and spirv-val", to_spirv, at_most=1.2)
    report("    with no parse trees from earlier runs", first_to_spirv)
    report("  times the time of llvm-as", ours / llvm)


def scaling(small: Path, large: Path) -> None:
    few, many = (measure([IRVAL, "check", folder / "twin.nir"]) for folder in (small, large))
    report("500,000 instructions, times the time of 50,000", many.seconds / few.seconds, at_most=13)
    report("  peak memory, MB", many.megabytes, at_most=700)


def start_up(baseline: list[str]) -> None:
    ours = measure([IRVAL, "check", SMALL_SHADER], runs=20).seconds
    imports = measure([sys.executable, "-c", "import lark, attrs"], runs=20).seconds
    report("a small shader, seconds", ours)
    report("  times the time of importing lark and attrs", ours / imports, at_most=3)

    def once(irval: list[str]) -> float:
        return measure([*irval, "check", SMALL_SHADER], runs=1).seconds

    to_baseline = paired_ratio(lambda: once([IRVAL]), lambda: once(baseline), _PAIRS)
    first_to_baseline = paired_ratio(lambda: first_sight(SMALL_SHADER), lambda: once(baseline), _PAIRS)
    report(f"  times the time of {BASELINE}", to_baseline, at_most=1.1)
    report("    with no parse trees from earlier runs", first_to_baseline)


def real_logs(folder: Path) -> None:
    logs = sorted(folder.rglob("*.log"))
    texts = [log.read_bytes() for log in logs]
    seconds = measure([IRVAL, "check", "-j", "1", *logs]).seconds
    report("real logs on one core, lines a second", sum(text.count(b"\n") for text in texts) / seconds)
    report("  shaders a second", sum(text.count(b"shader: MESA_SHADER_") for text in texts) / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("twin_program", type=Path)
    parser.add_argument("dumps", type=Path, nargs="?")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        small, large = Path(scratch, "50000"), Path(scratch, "500000")
        for folder in (small, large):
            subprocess.run([sys.executable, args.twin_program, folder.name, folder], check=True)
        start_up(unpack_baseline(Path(scratch)))
        against_peers(small)
        scaling(small, large)
    if args.dumps:
        real_logs(args.dumps)


if __name__ == "__main__":
    main()
