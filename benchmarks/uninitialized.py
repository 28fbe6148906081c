"""Oclgrind's verdict on each case of `tests/checkers/uninitialized.cl`, where it differs from the one that irval gives.

    python benchmarks/uninitialized.py

Needs oclgrind-kernel. The tests hold irval to the marks in that file.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import ROOT

sys.path.insert(0, str(ROOT))
from tests.checkers.uninitialized_cases import EXPECTED, source

SIMULATION = "kernel.cl\nk\n16 1 1\n16 1 1\n<size=2048 int fill=0>\n<size=64 int range=0:1:15>\n<size=4 int fill=0>\n"
OCLGRIND = ["oclgrind-kernel", "--uninitialized", "--build-options", "-cl-opt-disable", "kernel.sim"]


def oclgrind_verdict(name: str, folder: Path) -> str:
    (folder / "kernel.cl").write_text(source([name]))
    (folder / "kernel.sim").write_text(SIMULATION)
    done = subprocess.run(OCLGRIND, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode or "FATAL ERROR" in done.stderr:
        return "no verdict"
    return "faulty" if "ninitialized" in done.stderr else "sound"


def main() -> None:
    agreed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, marks in EXPECTED.items():
            ours, theirs = "faulty" if marks else "sound", oclgrind_verdict(name, Path(folder))
            agreed += ours == theirs
            if ours != theirs:
                print(f"{name}: {ours} to irval, {theirs} to Oclgrind")
    print(f"The same verdict on {agreed} of {len(EXPECTED)} cases")


if __name__ == "__main__":
    main()
