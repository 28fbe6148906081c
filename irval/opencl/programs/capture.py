"""Saving a host's launches, each in a folder that `irval run` and `irval debug` need nothing beyond."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from attrs import evolve

from irval.backend_gen.binary import Binary, write_zebin
from irval.backend_gen.binary.sources import resolved
from irval.device.runtime.loader import LoadedKernel
from irval.launch.model import Launch
from irval.launch.options import NO_OPTIONS, BuildOptions
from irval.launch.saving import file_stem, launch_files
from irval.ocloc.program import recorded_program
from irval.ocloc.sources import Sources, definitions

_INCLUDES = Path("include")
_ABSOLUTE_INCLUDE = re.compile(rb'(#[ \t]*include[ \t]*)["<](/[^">\n]+)[">]')
_LINKED_FROM = 16 << 10
"""A file of this size is a hard link to an earlier one with the same bytes. Smaller ones are cheap, and get edited."""

_large_files: dict[bytes, Path] = {}
"""What has been saved, by the hash of its contents."""


def capture(parent: Path, number: int, kernel: LoadedKernel, launch: Launch) -> Path:
    """The folder that holds the launch. One from an earlier run serves if it holds the same, and is never changed."""
    program_files, options = _program_files(kernel.binary)
    files = program_files | launch_files(evolve(launch, options=options), "launch.json")
    name, attempts = f"{number:04}-{file_stem(kernel.name)}", count(2)
    folder = parent / name
    while os.path.lexists(folder):
        if all(_holds(folder / file, data) for file, data in files.items()):
            return folder
        folder = parent / f"{name}.{next(attempts)}"
    folder.mkdir(parents=True)
    try:
        _fill(folder, files, options.folders)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)  # Half a launch is of no use, and the disk may be full.
        raise
    return folder


def _fill(folder: Path, files: Mapping[str, bytes], searched: Iterable[Path]) -> None:
    for each in searched:  # An include may be named from one that holds no file, as in `../common.h`.
        (folder / each).mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if len(data) < _LINKED_FROM or not _link_to_earlier(path, data):
            path.write_bytes(data)


def _link_to_earlier(path: Path, data: bytes) -> bool:
    digest = hashlib.sha256(data).digest()
    earlier, _large_files[digest] = _large_files.get(digest), path
    if earlier and _holds(earlier, data):
        with suppress(OSError):  # Some file systems have no hard links.
            os.link(earlier, path)
            return True
    return False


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
    if not includes:
        return {"kernel.cl": sources.main}, evolve(sources.options, folders=())
    searched = [each for each in (sources.folder, *sources.options.folders) if _may_serve(each, sources)]
    top = os.path.commonpath([*searched, *(path.parent for path in includes)])

    def copy_of(path: Path) -> Path:
        return _INCLUDES / os.path.relpath(path, top)

    def redirected(found: re.Match[bytes]) -> bytes:
        path = resolved(Path(os.fsdecode(found[2])))
        return b'%s"%s"' % (found[1], bytes(copy_of(path))) if path in includes else found[0]

    # The source's own folder is searched first, so its name must not be that of an include.
    names = (f"kernel{'_' * length}.cl" for length in count())
    name = next(each for each in names if all(path.name != each for path in includes))
    texts = {name: sources.main} | {os.fspath(copy_of(path)): text for path, text in includes.items()}
    files = {path: _ABSOLUTE_INCLUDE.sub(redirected, text) for path, text in texts.items()}
    return files, evolve(sources.options, folders=tuple(map(copy_of, searched)))


def _may_serve(folder: Path, sources: Sources) -> bool:
    """Whether an include may have been found from this folder. Any other would only make the copies' paths long."""
    lines = b"\n".join([definitions(sources.options), *sources.texts.values()]).splitlines()
    top = os.path.normpath(folder / ("../" * max(line.count(b"../") for line in lines)))
    return any(path.is_relative_to(top) for path in sources.texts if path != sources.name)
