"""One C host under `irval exec` and under Oclgrind, whole process: many small launches, and one large one.

    python benchmarks/opencl_platform.py

Needs ocloc, oclgrind, a C compiler and OpenCL's headers and loader. The host checks its results.
"""

import subprocess
import tempfile
from pathlib import Path

from device import SOURCES
from measure import IRVAL, measure, report

LAUNCHES = 1000


def compare(title: str, host: list[str], folder: Path, at_least: float) -> None:
    """irval's first run fills its caches, and is shown apart."""
    peer = measure(["oclgrind", *host], runs=1, cwd=folder)
    command = ["env", f"XDG_CACHE_HOME={tempfile.mkdtemp(dir=folder)}", IRVAL, "exec", "--", *host]
    first, later = measure(command, runs=1, cwd=folder), measure(command, runs=2, cwd=folder)
    report(f"{title}: oclgrind, seconds", peer.seconds)
    report(f"{title}: times faster, with empty caches", peer.seconds / first.seconds)
    report(f"{title}: times faster", peer.seconds / later.seconds, at_least=at_least)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["cc", Path(__file__).with_name("host.c"), "-lOpenCL", "-o", folder / "host"], check=True)
        for items in (64, 1024, 4096):
            host = ["./host", "saxpy", SOURCES["saxpy"], str(items), str(LAUNCHES)]
            compare(f"{LAUNCHES:,} launches of {items:,} items", host, folder, at_least=1)
        compare("matmul 256x256x256", ["./host", "matmul", SOURCES["matmul"], "256", "1"], folder, at_least=15)


if __name__ == "__main__":
    main()
