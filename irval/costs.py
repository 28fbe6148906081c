"""Sparing a command two costs of Python: importing what it does not use, and collecting garbage that is not there."""

import gc
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager


def lazy_names(package: str, homes: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A package's `__getattr__`, which imports each name on first use from the module that `homes` lists it under."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                value = vars(sys.modules[package])[name] = getattr(importlib.import_module(f"{package}.{home}"), name)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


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
