"""Writing output files so that a failure never damages what was there."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from irval.errors import InputError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace `path` with `data` in one step, or leave it as it was."""
    write_together({os.fspath(path): data})


def write_together(files: Mapping[str, bytes]) -> None:
    """Replace several files. No file is replaced until the new contents of all have been written."""
    with ExitStack() as drafts:
        for path, data in files.items():
            drafts.enter_context(_drafted(path, data))


@contextmanager
def _drafted(path: str, data: bytes) -> Iterator[None]:
    """Write `data` beside `path`, and move it into place if the block ends well."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # A device or pipe, such as /dev/null, must not be replaced.
            yield
            return
        target = Path(os.path.realpath(target))
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                file.write(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None
