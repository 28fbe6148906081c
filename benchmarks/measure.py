"""Timing whole processes, for the benchmarks beside this file."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

IRVAL = str(Path(sys.executable).with_name("irval"))
ROOT = Path(__file__).parent.parent
BASELINE = "91f0a16"
"""The release that speed is compared with."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: Sequence[str | Path], runs: int = 3, status: int = 0, cwd: Path | None = None) -> Cost:
    """The fastest of `runs` runs of a command, which must exit with `status`."""
    return min(_run_once(command, status, cwd) for _ in range(runs))


def paired_ratio(ours: Callable[[], float], theirs: Callable[[], float], runs: int) -> float:
    """The median ratio of two times that are taken in turn, so that a change in the machine's speed affects both."""
    ours(), theirs()  # These fill the caches.
    return statistics.median(ours() / theirs() for _ in range(runs))


def unpack_baseline(folder: Path) -> list[str]:
    """Unpack commit `BASELINE` from git into a folder. Returns the command that runs its irval."""
    archive = subprocess.run(["git", "archive", BASELINE, "irval"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return ["env", f"PYTHONPATH={folder}", IRVAL]


def _run_once(command: Sequence[str | Path], status: int, cwd: Path | None) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, cwd=cwd)
    _, ended, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(ended)
    if process.returncode != status:
        sys.exit(f"{command[0]} exited with {process.returncode}, not {status}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def report(what: str, figure: float, at_most: float | None = None, at_least: float | None = None) -> None:
    """Print a figure, and whether it meets its target if it has one."""
    verdict = ""
    if at_most is not None:
        verdict = f"at most {at_most:g}: {'met' if figure <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"at least {at_least:g}: {'met' if figure >= at_least else 'MISSED'}"
    print(f"{what:<68}{figure:>12,.2f}  {verdict}".rstrip(), flush=True)
