"""Building OpenCL C with Intel's offline compiler."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from irval.backend_gen.binary import with_dumped_dwarf, write_zebin
from irval.backend_gen.binary.reader import read_zebin
from irval.errors import InputError, IrvalError

_TARGETS = ("bdw", "skl")
_SECONDS = 300
_SPIRV_HEADER_BYTES = 20
_OP_ENTRY_POINT, _OP_EXECUTION_MODE = 15, 16
# The compiler's messages call the source by a number.
_UNNAMED_SOURCE = re.compile(r"^(In file included from |)\d+(?=:\d+:)", re.MULTILINE)


class BuildError(IrvalError):
    """`ocloc` did not build the source. The message is what it said."""


def build_opencl(path: Path, target: str, debug: bool, kernel: str | None = None, optimise: bool = False) -> bytes:
    """The zebin of an OpenCL C file. Nothing is written beside the source. `optimise` is for a `debug` build.

    Kernels that share a function get no DWARF, so a debug build for one `kernel` leaves the others out. Nor does a
    file with constant data get any, so there it is taken from the compiler's dump of the kernel.
    """
    if target not in _TARGETS:
        raise InputError(f"{path}: ocloc builds for {' and '.join(_TARGETS)}, not for {target}")
    with tempfile.TemporaryDirectory() as folder:
        built, spirv = Path(folder, "kernel"), Path(folder, "kernel.spv")
        flags = "" if not debug else " -g" if optimise else " -g -cl-opt-disable"
        options = ["-device", target, "--format", "zebin", "-options", f"-I .{flags}"]
        options += ["-out_dir", folder, "-output", built.name, "-output_no_suffix"]
        source = ["-file", os.path.join(".", path.name)]
        if debug and kernel:
            _compile(path, [*source, *options, "-spv_only"], spirv)
            if alone := _only_entry_point(spirv.read_bytes(), kernel):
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
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"{path}: ocloc did not finish: {error}") from None
    if done.returncode or not product.is_file():
        # It ends by repeating its command line, which names only temporary files.
        said = done.stdout.partition("Command was:")[0].strip()
        said = _UNNAMED_SOURCE.sub(lambda found: f"{found[1]}{path}", said) or "it gave no reason; is the file empty?"
        raise BuildError(f"{path}: ocloc could not build it (status {done.returncode}):\n{said}")


def _instructions(spirv: bytes) -> Iterator[tuple[int, bytes]]:
    at = _SPIRV_HEADER_BYTES
    while at < len(spirv):
        words, opcode = divmod(int.from_bytes(spirv[at : at + 4], "little"), 1 << 16)
        yield opcode, spirv[at : at + 4 * words]
        at += 4 * max(words, 1)


def _only_entry_point(spirv: bytes, kernel: str) -> bytes | None:
    """The module with no kernel but this one, or None if it has no other or lacks this one."""
    instructions = list(_instructions(spirv))
    ids = {data[12:].partition(b"\0")[0]: data[8:12] for opcode, data in instructions if opcode == _OP_ENTRY_POINT}
    wanted = ids.get(kernel.encode(errors="replace"))
    if wanted is None or len(ids) == 1:
        return None
    names_function = {_OP_ENTRY_POINT: slice(8, 12), _OP_EXECUTION_MODE: slice(4, 8)}
    kept = (data for op, data in instructions if op not in names_function or data[names_function[op]] == wanted)
    return spirv[:_SPIRV_HEADER_BYTES] + b"".join(kept)
