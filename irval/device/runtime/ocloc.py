"""Building OpenCL C with Intel's offline compiler."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from irval.errors import InputError, IrvalError

_TARGETS = ("bdw", "skl")
_SECONDS = 300


class BuildError(IrvalError):
    """`ocloc` did not build the source. The message is what it said."""


def build_opencl(path: Path, target: str, debug: bool) -> bytes:
    """The zebin of an OpenCL C file. Nothing is written beside the source."""
    ocloc = shutil.which("ocloc")
    if ocloc is None:
        raise InputError(f"{path}: building OpenCL C needs ocloc on PATH (Debian: intel-opencl-icd); or give a zebin")
    if target not in _TARGETS:
        raise InputError(f"{path}: ocloc builds for {' and '.join(_TARGETS)}, not for {target}")
    options = ["-I .", *(["-g -cl-opt-disable"] if debug else [])]
    with tempfile.TemporaryDirectory() as folder:
        command = [ocloc, "compile", "-q", "-file", os.path.join(".", path.name), "-device", target]
        command += ["--format", "zebin", "-options", " ".join(options)]
        command += ["-out_dir", folder, "-output", "kernel", "-output_no_suffix"]
        try:
            done = subprocess.run(
                command,
                cwd=path.parent,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BuildError(f"{path}: ocloc did not finish: {error}") from None
        built = Path(folder, "kernel")
        if done.returncode or not built.is_file():
            raise BuildError(f"{path}: ocloc could not build it (status {done.returncode}):\n{done.stdout.strip()}")
        return built.read_bytes()
