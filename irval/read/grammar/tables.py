"""Keeping lark's tables in the user's cache, since building them takes longer than checking most shaders.

lark's own cache is a pickle, and loading one runs whatever it says. These tables are JSON.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import lark
from lark import Lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

from irval.read.grammar import cache_files

_KIND = f"lark-{lark.__version__}"


def load_parser(grammar: str) -> Lark:
    """The parser of a grammar. If the cache cannot be used, this only takes longer."""
    with suppress(Exception):  # A damaged file can make lark raise anything.
        return Lark.load(cache_files.read(cache_files.cache_file(grammar, _KIND), _with_integer_keys))
    parser = Lark(grammar, parser="lalr")
    data, memo = parser.memo_serialize([TerminalDef, Rule])
    with suppress(OSError, RuntimeError):
        cache_files.write(cache_files.cache_file(grammar, _KIND), {"data": data, "memo": memo})
    return parser


def _with_integer_keys(table: dict[str, Any]) -> dict[Any, Any]:
    """JSON turned the numbers of states, tokens and rules into strings."""
    return dict(zip(map(int, table), table.values(), strict=True)) if next(iter(table), "").isdigit() else table
