"""Building the library on first use."""

import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from irval.errors import InputError
from irval.files import private_cache_folder
from irval.opencl.native.header import generate_header

_SOURCE = Path(__file__).with_name("library.c")
# A loader may unload its drivers at exit, while the program's threads and exit handlers still call them.
_FLAGS = ("-std=gnu11", "-O1", "-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete")
_PACKAGES = "Debian: gcc and libc6-dev"


def find_library(spare_folder: Path) -> Path:
    """The library, from the user's cache if it was built before. Without a usable cache it goes in `spare_folder`."""
    header = generate_header()
    inputs = (_SOURCE.read_text(), header, _FLAGS, os.uname().machine)
    name = f"libirval-{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]}.so"
    try:
        return _built(private_cache_folder("opencl") / name, header)
    except (OSError, RuntimeError):
        return _built(spare_folder / name, header)


def _built(library: Path, header: str) -> Path:
    """A loader silently skips a library that is damaged or may not be executed, so it is tried here."""
    with suppress(OSError):
        ctypes.CDLL(os.path.abspath(library))
        return library
    _build(library, header)
    ctypes.CDLL(os.path.abspath(library))
    return library


def _build(library: Path, header: str) -> None:
    compiler = shutil.which("cc")
    if compiler is None:
        raise InputError(f"the OpenCL platform is built on first use, which needs a C compiler as `cc` ({_PACKAGES})")
    # Several runs may build at once. Each renames a whole file into place.
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        Path(folder, "generated.h").write_text(header)
        draft = Path(folder, library.name)
        done = subprocess.run(
            [compiler, *_FLAGS, "-I", folder, str(_SOURCE), "-o", str(draft)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise InputError(f"`cc` cannot build the OpenCL platform ({_PACKAGES}):\n{done.stderr.rstrip()}")
        draft.replace(library)
