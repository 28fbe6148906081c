"""Writing output files so that no file of the user's is damaged or exposed, whatever goes wrong."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from irval.errors import InputError
from irval.text import shown_path

PathLike: TypeAlias = str | os.PathLike[str]

STANDARD_STREAM = "-"
"""As an input it names standard input, and as an output standard output."""

_STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_MOST_DESCRIPTOR_DIGITS = 9
_MOST_LINKS = 40  # Linux follows no more.


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), role: str = "an input") -> None:
    """Refuse an output that cannot be written, or that would destroy one of `inputs`. Call it before the work."""
    with _reporting_errors(path):
        if not is_stream(path):
            _check_replaceable(path)
    descriptor = _descriptor(path)
    written = _file_id(path if descriptor is None else descriptor)
    read = (_file_id(_STANDARD_INPUT if source == STANDARD_STREAM else source) for source in inputs)
    if written is not None and written in read:
        raise _refusal(path, f"it is also {role}; name another file")


def check_binary_output(path: PathLike) -> None:
    """Refuse a terminal, which would obey the escapes among the bytes."""
    descriptor = _descriptor(path)
    if descriptor is not None and os.isatty(descriptor):
        raise _refusal(path, "it is a terminal, and the output is binary; redirect it, or name a file")


def is_same_output(first: PathLike, second: PathLike) -> bool:
    """Whether one output would replace the other, or be mixed with it. The null device can take both."""
    places = [path if (descriptor := _descriptor(path)) is None else descriptor for path in (first, second)]
    try:
        found = os.stat(places[0])
        return os.path.samestat(found, os.stat(places[1])) and not os.path.samestat(found, os.stat(os.devnull))
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def is_stream(path: PathLike) -> bool:
    """Whether an output can only be added to: it is an open descriptor such as `/dev/stdout`, a device or a pipe."""
    if _descriptor(path) is not None:
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def is_standard_output(path: PathLike) -> bool:
    return _descriptor(path) == _STANDARD_OUTPUT


def others_may_write(status: os.stat_result) -> bool:
    """Whether another user owns a file or folder, or has the right to change it."""
    return status.st_uid != os.geteuid() or bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def private_cache_folder(name: str) -> Path:
    """A folder in the user's cache that nobody else can have written. It is made if need be."""
    import platformdirs  # Most commands keep nothing there.

    folder = platformdirs.user_cache_path("irval") / name
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    for each in (folder.parent, folder):
        if others_may_write(each.stat()):
            raise PermissionError(f"another user could have written {each}")
    return folder


def write_atomically(path: PathLike, data: bytes) -> None:
    """Replace `path` with `data` in one step, or leave it as it was."""
    with replacing(path) as file:
        file.write(data)


def write_together(files: Mapping[str, bytes]) -> None:
    """Replace several files. No file is replaced until the new contents of all have been written."""
    with ExitStack() as drafts:
        for path, data in files.items():
            file = drafts.enter_context(replacing(path))
            file.write(data)
            file.flush()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. A stream is written to directly."""
    with _reporting_errors(path), _open_stream(path) if is_stream(path) else _open_draft(path) as file:
        yield file


def _open_stream(path: PathLike) -> BinaryIO:
    descriptor = _descriptor(path)
    if descriptor is None:
        return open(path, "wb")
    sys.stdout.flush()
    # Opening it again by name would empty a file that the shell opened for appending.
    return _Stream(io.FileIO(descriptor, "w", closefd=False))


class _Stream(io.BufferedWriter):
    """It cannot seek: a writer that went back to correct a header would add to a file that is open for appending."""

    def seekable(self) -> bool:
        return False

    def seek(self, _offset: int, _whence: int = 0, /) -> int:
        raise io.UnsupportedOperation("seek")

    def tell(self) -> int:
        raise io.UnsupportedOperation("tell")


@contextmanager
def _open_draft(path: PathLike) -> Iterator[BinaryIO]:
    _check_replaceable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".irval-{os.urandom(8).hex()}.tmp")
    old = target.stat() if target.exists() else None
    # The file that is replaced may be private, so its draft starts private. A new file gets what the umask allows.
    mode = 0o600 if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if old:
                _copy_permissions(old, file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    mode = stat.S_IMODE(old.st_mode)
    with suppress(OSError):  # Only root can give a file away.
        os.fchown(descriptor, old.st_uid, -1)
    try:
        os.fchown(descriptor, -1, old.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG  # Another group must not gain the old group's rights.
    os.fchmod(descriptor, mode)


def _check_replaceable(path: PathLike) -> None:
    if not os.fspath(path):
        raise InputError("cannot write: the output's name is empty")
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise _refusal(path, "its links form a loop")
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise _refusal(path, "it is a directory")
    if not target.parent.is_dir():
        raise _refusal(path, "there is no such directory")
    # Renaming over a file ignores its permissions, and so does root.
    if target.exists() and not (target.stat().st_mode & _WRITE_BITS and os.access(target, os.W_OK)):
        raise _refusal(path, "it is read-only")


def _descriptor(path: PathLike) -> int | None:
    """The open descriptor that a path such as `-`, `/dev/stdout` or `/dev/fd/3` names, through any links."""
    if path == STANDARD_STREAM:
        return _STANDARD_OUTPUT
    link = os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(link)
        is_number = name.isdecimal() and len(name) <= _MOST_DESCRIPTOR_DIGITS
        if is_number and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(link):
            break
        link = os.path.join(folder, os.readlink(link))
    return None


def _file_id(file: PathLike | int) -> tuple[int, int] | None:
    """What all the names and descriptors of one regular file share. None for anything else."""
    try:
        found = os.stat(file)
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


@contextmanager
def _reporting_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, which is no error.
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from None


def _refusal(path: PathLike, reason: str) -> InputError:
    return InputError(f"{shown_path(path)}: cannot write: {reason}")
