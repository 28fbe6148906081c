"""What earlier runs of ocloc made, kept in the user's cache folder under a hash of all that each run read."""

import glob
import hashlib
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from irval.files import private_cache_folder

_MAX_ENTRIES = 1500
_OWN_CODE = (Path(__file__).parent, Path(__file__).parents[1] / "backend_gen" / "binary")
_LIBRARY_NAMES = ("libocloc", "libigc", "libigdfcl", "libiga", "libopencl-clang", "libclang", "libLLVM")
_LIBRARY_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu")
_SETTINGS = ("IGC_", "NEO", "LD_", "OverrideDefault")
"""How the names of the environment variables start that choose or steer the compiler."""


def key_of(ocloc: str, *inputs: object) -> str:
    """A name for a run on these inputs. It changes with ocloc, its libraries and its settings."""
    settings = sorted(each for each in os.environ.items() if each[0].startswith(_SETTINGS))
    own_code = [str(each) for folder in _OWN_CODE for each in folder.rglob("*.py")]
    files = sorted((each, _version(each)) for each in [ocloc, *_libraries(ocloc), *own_code])
    return hashlib.sha256(ascii((inputs, settings, files)).encode()).hexdigest()


def load(key: str) -> dict[str, bytes] | None:
    """The files that were stored under `key`. The checksums of a ZIP archive catch an entry that is damaged."""
    with suppress(OSError, BadZipFile, EOFError, ValueError, RuntimeError):
        entry = private_cache_folder("ocloc") / key
        with ZipFile(entry) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        os.utime(entry)
        return files
    return None


def store(key: str, files: Mapping[str, bytes]) -> None:
    """Keep the files if that is possible, and drop the entries that were used longest ago."""
    with suppress(OSError, RuntimeError):
        folder = private_cache_folder("ocloc")
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft, ZipFile(draft, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        os.replace(draft.name, folder / key)
        for entry in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MAX_ENTRIES]:
            entry.unlink()


def _libraries(ocloc: str) -> list[str]:
    prefixes = {os.path.dirname(os.path.dirname(os.path.realpath(ocloc))), "/usr", "/usr/local"}
    folders = [each for prefix in prefixes for name in _LIBRARY_FOLDERS for each in glob.glob(f"{prefix}/{name}")]
    folders += os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    found = ["/etc/ld.so.cache"]  # It is written anew when a library is installed anywhere else.
    for folder in folders:
        with suppress(OSError):
            found += [os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(_LIBRARY_NAMES)]
    return found


def _version(file: str) -> tuple[int, ...]:
    try:
        status = os.stat(file)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
