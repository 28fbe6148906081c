"""Testing passes: checks, generated shaders and the reducer. The pytest plugin offers the checks as fixtures.

Names load on first use, because every pytest run imports this package to reach the plugin.
"""

import importlib

TYPE_CHECKING = False  # Spares importing `typing`; type checkers take this name as true.
if TYPE_CHECKING:
    from irval.testing.generator import DEFAULT_FEATURES, FEATURES, Generated, generate
    from irval.testing.strategies import shaders

__all__ = ["DEFAULT_FEATURES", "FEATURES", "Generated", "generate", "shaders"]

_HOMES = {
    "generator": ("DEFAULT_FEATURES", "FEATURES", "Generated", "generate"),
    "strategies": ("shaders",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
