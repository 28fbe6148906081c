"""JSON files in the user's cache. A wrong one could change a verdict, so none is read that another user could write."""

from __future__ import annotations

import json
import os
import stat
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from irval.files import others_may_write


@cache
def grammar() -> str:
    return Path(__file__).with_name("nir.lark").read_text("utf-8")


def cache_file(grammar: str, kind: str) -> Path:
    """The name tells grammars apart, so that two installed versions of irval do not overwrite each other's."""
    return platformdirs.user_cache_path("irval") / f"nir-{zlib.crc32(grammar.encode()):08x}-{kind}.json"


def read(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    with open(path, "rb", opener=_open_private) as file:
        return json.load(file, object_hook=object_hook)


def _open_private(path: str, flags: int) -> int:
    """Open a file that only this user can write. The open file is tested, so it cannot be swapped after the test."""
    if sys.platform == "win32":  # The cache is in the user's profile, and files have no such bits.
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    status = os.fstat(descriptor)
    if others_may_write(status) or not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise PermissionError(path)
    return descriptor


def write(path: Path, content: object) -> None:
    from tempfile import NamedTemporaryFile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:  # It is private from the start.
        try:
            draft.write(json.dumps(content))
            draft.close()
            os.replace(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
