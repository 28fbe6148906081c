"""Running ocloc. It sees only names that irval made up, since it splits and unquotes the names that it is given."""

import codecs
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from irval.errors import InputError, IrvalError
from irval.ocloc import cache
from irval.ocloc.sources import Sources, definitions
from irval.ocloc.spirv import Module, edit_strings
from irval.text import shown_path

_TIMEOUT_SECONDS = 300


class BuildError(IrvalError):
    """`ocloc` did not build the source. The message is what it said."""


class MissingCompilerError(InputError):
    """`ocloc` is not installed."""


class Output(NamedTuple):
    """What one run of ocloc made and said. `product` is None if it failed."""

    product: bytes | None
    status: int
    said: str
    dumps: list[bytes]
    """The ELF files that the compiler dumps for a debug build."""


def source_to_spirv(sources: Sources, target: str, flags: Sequence[str]) -> Output:
    def run() -> Output:
        if not sources.are_on_disk():
            return _compile_copies(sources, target, flags)
        output = _compile(sources, "", target, flags)
        if not sources.are_on_disk():  # ocloc reads the included files for itself.
            raise InputError(f"{shown_path(sources.path)}: it, or a file that it includes, changed during the build")
        return output

    inputs = target, flags, sources.options, sources.folder, sources.texts
    return cached(sources.path, run, *inputs) if sources.complete else run()


def _compile(sources: Sources, root: str, target: str, flags: Sequence[str]) -> Output:
    """Every folder is looked for under `root`."""
    options = sources.options
    includes = [f'-I "{root}{folder}"' for folder in options.folders]
    arguments = ["-spv_only", *_options(target, [*flags, *includes])]
    text = definitions(options) + sources.main.removeprefix(codecs.BOM_UTF8) if options.macros else sources.main
    return _run(sources.path, Path(f"{root}{sources.folder}"), text, "input.cl", "built.spv", arguments)


def _compile_copies(sources: Sources, target: str, flags: Sequence[str]) -> Output:
    """Compile among copies of the includes, since they have changed or were never files."""
    with tempfile.TemporaryDirectory() as name:
        root = os.path.realpath(name)
        try:
            for folder in (sources.folder, *sources.options.folders):
                os.makedirs(root + os.path.abspath(folder), exist_ok=True)
            for path, text in sources.texts.items():
                copy = Path(root + os.path.abspath(sources.folder / path))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(text)
        except OSError as error:
            raise BuildError(f"{shown_path(sources.path)}: cannot copy its includes: {error.strerror}") from None
        output = _compile(sources, root, target, flags)
    if output.product:
        module = Module(output.product)
        edit_strings(module, lambda text: text.replace(root, ""))
        output = output._replace(product=module.to_bytes())
    return output._replace(said=output.said.replace(root, ""))


def spirv_to_zebin(path: Path, spirv: bytes, target: str, flags: Sequence[str]) -> Output:
    """`path` is for messages."""
    arguments = ["-spirv_input", *_options(target, flags)]
    run = partial(_run, path, None, spirv, "input.spv", "built", arguments, dump="-g" in flags)
    return cached(path, run, arguments, spirv)


def cached(path: Path, run: Callable[[], Output], *inputs: object) -> Output:
    """What `run` gives, or gave earlier for the same inputs."""
    key = cache.key_of(_find_ocloc(path), *inputs)
    if (files := cache.load(key)) is not None and files.keys() >= {"product", "said"}:
        return Output(files.pop("product"), 0, files.pop("said").decode(), list(files.values()))
    output = run()
    if output.product is not None:
        dumps = {f"dump{index}": dump for index, dump in enumerate(output.dumps)}
        cache.store(key, {"product": output.product, "said": output.said.encode(), **dumps})
    return output


def _find_ocloc(path: Path) -> str:
    ocloc = shutil.which("ocloc")
    if ocloc is None:
        raise MissingCompilerError(
            f"{shown_path(path)}: building OpenCL C needs ocloc on PATH (Debian: intel-opencl-icd); or give a zebin"
        )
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
        dump_folder = os.path.relpath(folder, cwd or folder)  # IGC crashes on a long path.
        dumping = {"IGC_ElfDumpEnable": "1", "IGC_DumpToCustomDir": dump_folder} if dump else {}
        try:
            done = subprocess.run(
                [_find_ocloc(path), "compile", *files, *arguments],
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
            raise BuildError(f"{shown_path(path)}: ocloc did not finish: {error}") from None
        built = folder / product
        return Output(
            built.read_bytes() if done.returncode == 0 and built.is_file() else None,
            done.returncode,
            done.stdout,
            [each.read_bytes() for each in sorted(folder.glob("*.elf"))],
        )
