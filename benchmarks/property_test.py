"""The time of the tutorial's property test, with its 200 examples, against that under the baseline commit."""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import BASELINE, ROOT, measure, report, unpack_baseline

RUNS = 1 if "--quick" in sys.argv else 3
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "any_shader", "strength_reduction"]


def cpu_seconds(package_folder: Path, tests: Path) -> float:
    return measure(["env", f"PYTHONPATH={package_folder}", *PYTEST], RUNS, cwd=tests).cpu_seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as baseline, tempfile.TemporaryDirectory() as tests:
        unpack_baseline(Path(baseline))
        shutil.copytree(ROOT / "examples" / "strength_reduction", Path(tests, "strength_reduction"))
        ours, theirs = (cpu_seconds(Path(folder), Path(tests)) for folder in (ROOT, baseline))
    report("the tutorial's property test: CPU seconds", ours)
    report(f"the tutorial's property test: times that of {BASELINE}", ours / theirs, at_most=3)


if __name__ == "__main__":
    main()
