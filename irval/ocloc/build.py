"""Running ocloc on an OpenCL C file, to get a zebin."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from irval.backend_gen.binary import with_dumped_dwarf, write_zebin
from irval.backend_gen.binary.reader import read_zebin
from irval.backend_gen.isa.targets import Target
from irval.errors import InputError, IrvalError
from irval.ocloc.spirv import with_one_kernel

_TIMEOUT_SECONDS = 300
# The compiler's messages call the source by a number.
_UNNAMED_SOURCE = re.compile(r"^(In file included from |)\d+(?=:\d+:)", re.MULTILINE)


class BuildError(IrvalError):
    """`ocloc` did not build the source. The message is what it said."""


def build_opencl(path: Path, target: str, debug: bool, kernel: str | None = None, optimise: bool = False) -> bytes:
    """The zebin of an OpenCL C file. Nothing is written beside the source. `optimise` is for a `debug` build.

    ocloc leaves out the DWARF in two cases. One is kernels that share a function, so a debug build for one `kernel`
    drops the others. The other is a file with constant data; its DWARF is taken from the compiler's dump instead.
    """
    supported = [each for each in Target if each.is_built_by_ocloc]
    if target not in supported:
        raise InputError(f"{path}: ocloc builds for {' and '.join(supported)}, not for {target}")
    with tempfile.TemporaryDirectory() as folder:
        built, spirv = Path(folder, "kernel"), Path(folder, "kernel.spv")
        flags = ["-I", "."]
        if debug:
            flags += ["-g"] if optimise else ["-g", "-cl-opt-disable"]
        options = ["-device", target, "--format", "zebin", "-options", " ".join(flags)]
        options += ["-out_dir", folder, "-output", built.name, "-output_no_suffix"]
        source = ["-file", os.path.join(".", path.name)]
        if debug and kernel:
            _compile(path, [*source, *options, "-spv_only"], spirv)
            if alone := with_one_kernel(spirv.read_bytes(), kernel):
                Path(folder, "alone.spv").write_bytes(alone)
                source = ["-file", os.path.join(folder, "alone.spv"), "-spirv_input"]
        dumping = {"IGC_ElfDumpEnable": "1", "IGC_DumpToCustomDir": folder} if debug else {}
        _compile(path, [*source, *options], built, **dumping)
        data = built.read_bytes()
        if debug and not (binary := read_zebin(data, os.fspath(path))).debug:
            return write_zebin(with_dumped_dwarf(binary, map(Path.read_bytes, sorted(Path(folder).glob("*.elf")))))
        return data


def _compile(path: Path, arguments: list[str], product: Path, **environment: str) -> None:
    ocloc = shutil.which("ocloc")
    if ocloc is None:
        raise InputError(f"{path}: building OpenCL C needs ocloc on PATH (Debian: intel-opencl-icd); or give a zebin")
    try:
        done = subprocess.run(
            [os.path.abspath(ocloc), "compile", *arguments],
            cwd=path.parent,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"{path}: ocloc did not finish: {error}") from None
    if done.returncode or not product.is_file():
        # It ends by repeating its command line, which names only temporary files.
        said = done.stdout.partition("Command was:")[0].strip()
        said = _UNNAMED_SOURCE.sub(lambda found: f"{found[1]}{path}", said) or "it gave no reason; is the file empty?"
        raise BuildError(f"{path}: ocloc could not build it (status {done.returncode}):\n{said}")
