"""Running ocloc. It sees only names that irval made up, since it splits and unquotes the names that it is given."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from irval.errors import InputError, IrvalError

_TIMEOUT_SECONDS = 300


class BuildError(IrvalError):
    """`ocloc` did not build the source. The message is what it said."""


class Output(NamedTuple):
    """What one run of ocloc made and said. `product` is None if it failed."""

    product: bytes | None
    status: int
    said: str
    dumps: list[bytes]
    """The ELF files that the compiler dumps for a debug build."""


def source_to_spirv(path: Path, text: bytes, target: str, flags: Sequence[str]) -> Output:
    """Compile `text` as if it lay where `path` does."""
    return _run(path, path.parent, text, "input.cl", "built.spv", ["-spv_only", *_options(target, flags)])


def spirv_to_zebin(path: Path, spirv: bytes, target: str, flags: Sequence[str]) -> Output:
    """`path` is for messages."""
    arguments = ["-spirv_input", *_options(target, flags)]
    return _run(path, None, spirv, "input.spv", "built", arguments, dump="-g" in flags)


def find_ocloc(path: Path) -> str:
    ocloc = shutil.which("ocloc")
    if ocloc is None:
        raise InputError(f"{path}: building OpenCL C needs ocloc on PATH (Debian: intel-opencl-icd); or give a zebin")
    return os.path.abspath(ocloc)


def _options(target: str, flags: Sequence[str]) -> list[str]:
    return ["-device", target, "--format", "zebin", "-options", " ".join(flags)]


def _run(
    path: Path, cwd: Path | None, data: bytes, given: str, product: str, arguments: list[str], dump: bool = False
) -> Output:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / given).write_bytes(data)
        files = ["-file", os.fspath(folder / given), "-out_dir", name, "-output", "built", "-output_no_suffix"]
        dumping = {"IGC_ElfDumpEnable": "1", "IGC_DumpToCustomDir": name} if dump else {}
        try:
            done = subprocess.run(
                [find_ocloc(path), "compile", *files, *arguments],
                cwd=cwd or folder,
                env={**os.environ, **dumping},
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
        built = folder / product
        return Output(
            built.read_bytes() if done.returncode == 0 and built.is_file() else None,
            done.returncode,
            done.stdout,
            [each.read_bytes() for each in sorted(folder.glob("*.elf"))],
        )
