"""Sparing a command two costs of Python: preparing what it does not use, and collecting garbage that is not there."""

import gc
import importlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import cast


def lazy_names(package: str, homes: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A package's `__getattr__`, which imports each name on first use from the module that `homes` lists it under."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                value = vars(sys.modules[package])[name] = getattr(importlib.import_module(f"{package}.{home}"), name)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        value = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return value


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but the work is done on first use. Most patterns serve input that most runs never meet."""
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that builds a large graph and keeps it, which the collector would walk again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
