"""Keeping lark's tables in the user's cache, since building them takes longer than checking most shaders.

lark's own cache is a pickle, and loading one runs whatever it says. These tables are JSON. Wrong tables could still
change a verdict, so a file that another user could have written is not read.
"""

from __future__ import annotations

import json
import os
import stat
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import lark
import platformdirs
from lark import Lark
from lark.grammar import Rule
from lark.lexer import TerminalDef


def load_parser(grammar: str) -> Lark:
    """The parser of a grammar. If the cache cannot be used, this only takes longer."""
    with suppress(Exception):  # A damaged file can make lark raise anything.
        return _read(_cache_file(grammar))
    parser = Lark(grammar, parser="lalr")
    with suppress(OSError, RuntimeError):
        _write(parser, _cache_file(grammar))
    return parser


def _cache_file(grammar: str) -> Path:
    """The name tells grammars apart, so that two installed versions of irval do not overwrite each other's."""
    name = f"nir-{zlib.crc32(grammar.encode()):08x}-lark-{lark.__version__}.json"
    return platformdirs.user_cache_path("irval") / name


def _read(path: Path) -> Lark:
    with open(path, "rb", opener=_open_private) as file:
        return Lark.load(json.load(file, object_hook=_with_integer_keys))


def _open_private(path: str, flags: int) -> int:
    """Open a file that only this user can write. The open file is tested, so it cannot be swapped after the test."""
    if sys.platform == "win32":  # The cache is in the user's profile, and files have no such bits.
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    status = os.fstat(descriptor)
    others_may_write = status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if others_may_write or not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise PermissionError(path)
    return descriptor


def _with_integer_keys(table: dict[str, Any]) -> dict[Any, Any]:
    """JSON turned the numbers of states, tokens and rules into strings."""
    return dict(zip(map(int, table), table.values(), strict=True)) if next(iter(table), "").isdigit() else table


def _write(parser: Lark, path: Path) -> None:
    from tempfile import NamedTemporaryFile

    data, memo = parser.memo_serialize([TerminalDef, Rule])
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:  # It is private from the start.
        try:
            json.dump({"data": data, "memo": memo}, draft)
            draft.close()
            os.replace(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
