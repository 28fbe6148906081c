"""Writing output files so that a failure never damages what was there."""

import os
from pathlib import Path

from irval.errors import InputError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace `path` with `data` in one step, or leave it as it was."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # A device or pipe, such as /dev/null, must not be replaced.
        else:
            _replace(target.resolve(), data)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
