"""How `irval check` scales with the size of a per-pass log, and with a second core; and what `blame --run` costs.

    python benchmarks/logs.py [--megabytes 200] [--real LOGS] [--blame LOGS]

LOGS is a folder of real per-pass logs, *.log.gz. They are unpacked into one log, which an earlier release checks too.
For --blame, the folder's expected.json says which logs are clean.
"""

import argparse
import gzip
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BASELINE, IRVAL, Cost, measure, paired_ratio, report, unpack_baseline

PASSES = ["nir_copy_prop", "nir_opt_dce", "nir_opt_cse", "nir_opt_algebraic", "nir_opt_constant_folding"]
OPCODES = ["iadd", "imul", "iand", "ior", "ixor", "imax", "umin", "ishl"]
REPEATED_SHARE = 0.05  # The share of dumps that are the same as the one before.
JOINED_LOGS, GROWTH = 4, 10


def dump(rng: random.Random, ifs: int | None = None) -> str:
    """A valid compute shader with random data flow. It has about 25 lines for each if, and by default 2 to 31 ifs."""
    lines = [
        "shader: MESA_SHADER_COMPUTE",
        f"name: GLSL{rng.randrange(100)}",
        "workgroup_size: 64, 1, 1",
        "num_ssbos: 1",
        "decl_function main () (entrypoint)",
        "",
        "impl main {",
        "    block b0:   // preds:",
        "    32     %0 = load_const (0x00000000)",
        "    32     %1 = @load_local_invocation_index",
    ]
    live, block = [1], 0

    def define(text: str, size: int = 32, indent: int = 4) -> int:
        lines.append(f"{'':{indent}}{size:<4} {f'%{len(lines)}':>4} = {text}")
        return len(lines) - 1

    def arithmetic() -> str:
        return f"{rng.choice(OPCODES)} %{live[-1]}, %{rng.choice(live)}"

    access = "access=none, align_mul=4, align_offset=0"
    for _ in range(ifs or rng.randrange(2, 32)):
        live.append(define(f"load_const (0x{rng.getrandbits(32):08x})"))
        live.append(define(f"@load_ssbo (%0 (0x0), %{rng.choice(live)}) ({access})"))
        for _ in range(rng.randrange(4, 20)):
            live.append(define(arithmetic()))
        condition = define(f"ult %{live[-1]}, %{rng.choice(live)}", size=1)
        then, other, join = block + 1, block + 2, block + 3
        lines += [f"{'':16}// succs: b{then} b{other}", f"    if %{condition} {{"]
        lines.append(f"        block b{then}:   // preds: b{block}")
        taken = define(arithmetic(), indent=8)
        lines += [f"{'':20}// succs: b{join}", "    } else {"]
        lines += [f"        block b{other}:  // preds: b{block}, succs: b{join}", "    }"]
        lines.append(f"    block b{join}:   // preds: b{then} b{other}")
        live.append(define(f"phi b{then}: %{taken}, b{other}: %{live[-1]}"))
        lines.append(f"{'':16}@store_ssbo (%{live[-1]}, %0 (0x0), %1) (wrmask=x, {access})")
        block = join
    lines += [f"{'':16}// succs: b{block + 1}", f"    block b{block + 1}:", "}", "", ""]
    return "\n".join(lines)


def write_log(path: Path, megabytes: float) -> None:
    rng = random.Random(1)
    text, written = dump(rng), 0
    with path.open("w") as log:
        while written < megabytes * 1e6:
            written += log.write(f"{rng.choice(PASSES)}\n{text}")
            text = text if rng.random() < REPEATED_SHARE else dump(rng)


def scaling(size: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.log"), Path(folder, "large.log")
        write_log(small, size / 10)
        write_log(large, size)
        small_log = measure([IRVAL, "check", "-j", "1", small])
        one_core = measure([IRVAL, "check", "-j", "1", large], runs=1)
        two_cores = measure([IRVAL, "check", "-j", "2", large], runs=1)
    report(f"{size:g} MB log, one core: seconds", one_core.seconds)
    report(f"{size:g} MB log, one core: MB of log a second", size / one_core.seconds)
    report(f"{size:g} MB log, one core: peak memory in MB", one_core.megabytes, at_most=300)
    report(f"{size:g} MB log, two cores: peak memory of the largest process in MB", two_cores.megabytes)
    report(f"{size:g} MB log against {size / 10:g} MB: time", one_core.seconds / small_log.seconds, at_most=13)
    report("two cores against one: speed", one_core.seconds / two_cores.seconds, at_least=1.6)
    report("two cores against one: CPU time", two_cores.cpu_seconds / one_core.cpu_seconds)


def verdicts(irval: list[str], log: Path) -> list[object]:
    """Each dump's place and status, and the place and rule of each diagnostic."""
    done = subprocess.run([*irval, "check", "--format", "json", log], capture_output=True, check=False)
    (file,) = json.loads(done.stdout)["files"]
    return [
        (shader["line"], shader["status"], [(each["line"], each["rule"]) for each in shader["diagnostics"]])
        for shader in file["shaders"]
    ]


def against_baseline(logs: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        baseline, log = unpack_baseline(Path(scratch)), Path(scratch, "all.log")
        with log.open("wb") as file:  # A big process would add to the peak memory of those that it starts.
            file.writelines(gzip.decompress(path.read_bytes()) for path in sorted(logs.glob("*.log.gz")))
        if verdicts([IRVAL], log) != verdicts(baseline, log):
            sys.exit(f"the verdicts differ from those of {BASELINE}")
        ours = measure([IRVAL, "check", log], runs=1)
        report("real logs, default flags: MB of log a second", log.stat().st_size / 1e6 / ours.seconds)
        ratio = paired_ratio(
            lambda: measure([IRVAL, "check", log], runs=1).seconds,
            lambda: measure([*baseline, "check", log], runs=1).seconds,
            runs=3,
        )
        report(f"  times as fast as {BASELINE}, with the same verdicts", 1 / ratio, at_least=3)


def blame_by_meaning(logs: Path) -> None:
    expected = json.loads((logs / "expected.json").read_text())
    clean = [logs / name for name, case in expected.items() if not case["bug"]]
    plain, running = ([blame(log, *flags) for log in clean] for flags in ((), ("--run",)))
    ratio = sum(cost.seconds for cost in running) / sum(cost.seconds for cost in plain)
    report(f"{len(clean)} clean logs, one by one: blame --run against blame, time", ratio, at_most=8)
    with tempfile.TemporaryDirectory() as scratch:
        short, long = Path(scratch, "short.log"), Path(scratch, "long.log")
        text = b"".join(gzip.decompress(log.read_bytes()) for log in clean[:JOINED_LOGS])
        short.write_bytes(text)
        long.write_bytes(text * GROWTH)
        small, large = blame(short, "--run"), blame(long, "--run")
    report(f"a log {GROWTH} times as long: peak memory", large.megabytes / small.megabytes, at_most=1.3)
    report("  cores kept busy", large.cpu_seconds / large.seconds)


def blame(log: Path, *flags: str) -> Cost:
    """A clean log may show a real bug of Mesa's, which gives status 1."""
    return measure(["sh", "-c", '"$@"; [ $? -le 1 ]', "sh", IRVAL, "blame", *flags, log], runs=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--megabytes", type=float, default=200, help="of the large log; the small one is a tenth; 0 skips both"
    )
    parser.add_argument("--real", type=Path, metavar="LOGS")
    parser.add_argument("--blame", type=Path, metavar="LOGS")
    args = parser.parse_args()
    if args.megabytes:
        scaling(args.megabytes)
    if args.real:
        against_baseline(args.real)
    if args.blame:
        blame_by_meaning(args.blame)


if __name__ == "__main__":
    main()
