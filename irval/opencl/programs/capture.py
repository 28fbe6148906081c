"""Saving a host's launches, each in a folder that `irval run` and `irval debug` need nothing beyond."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from attrs import evolve

from irval.backend_gen.binary import Binary, write_zebin
from irval.device.runtime.loader import LoadedKernel
from irval.launch.model import Launch
from irval.launch.options import NO_OPTIONS, BuildOptions
from irval.launch.saving import file_stem, launch_files
from irval.ocloc.program import recorded_program
from irval.ocloc.sources import Sources
from irval.opencl.core import run
from irval.text import shown_path

_INCLUDES = Path("include")
_LINKED_FROM = 16 << 10
"""A file of this size is a hard link to an earlier one with the same bytes. Smaller ones are cheap, and get edited."""

_folders: dict[bytes, Path] = {}
_large_files: dict[bytes, Path] = {}
"""What has been saved, by the hash of its contents."""


def capture(parent: Path, number: int, kernel: LoadedKernel, launch: Launch) -> Path | None:
    """The folder that holds the launch. One that repeats an earlier launch exactly gets no folder of its own."""
    program_files, options = _program_files(kernel.binary)
    files = program_files | launch_files(evolve(launch, options=options), "launch.json")
    digests = {name: hashlib.sha256(data).digest() for name, data in files.items()}
    whole = hashlib.sha256(repr(digests).encode()).digest()
    try:
        if whole not in _folders:
            _folders[whole] = _save(parent / f"{number:04}-{file_stem(kernel.name)}", files, digests)
    except OSError as error:
        run.report(f"{shown_path(parent)}: cannot capture launch {number}: {error.strerror}")
    return _folders.get(whole)


def _save(wanted: Path, files: Mapping[str, bytes], digests: Mapping[str, bytes]) -> Path:
    """Only a folder that is made here is written to. One from an earlier run serves if it holds the same."""
    folder, attempts = wanted, count(2)
    while os.path.lexists(folder):
        if all(_holds(folder / name, data) for name, data in files.items()):
            return folder
        folder = wanted.with_name(f"{wanted.name}.{next(attempts)}")
    folder.mkdir()
    for name, data in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if len(data) >= _LINKED_FROM and _holds(earlier := _large_files.setdefault(digests[name], path), data):
            with suppress(OSError):  # Some file systems have no hard links.
                os.link(earlier, path)
                continue
        path.write_bytes(data)
    return folder


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


@cache
def _program_files(binary: Binary) -> tuple[dict[str, bytes], BuildOptions]:
    """A launch file can name only one source, so any other program is saved as its binary."""
    program = recorded_program(binary)
    if program and len(program.units) == 1 and program.sources:
        files, options = _source_files(program.sources[0])
        return files, options + program.link_options
    return {"kernel.zebin": write_zebin(binary)}, NO_OPTIONS


def _source_files(sources: Sources) -> tuple[dict[str, bytes], BuildOptions]:
    """The includes keep their places relative to each other and to the folders that are searched."""
    includes = {path: text for path, text in sources.texts.items() if path != sources.name}
    searched = (sources.folder, *sources.options.folders) if includes else ()
    top = os.path.commonpath([*searched, *(path.parent for path in includes)]) if includes else ""
    files = {os.fspath(_INCLUDES / os.path.relpath(path, top)): text for path, text in includes.items()}
    folders = tuple(_INCLUDES / os.path.relpath(folder, top) for folder in searched)
    return {"kernel.cl": sources.main} | files, evolve(sources.options, folders=folders)
