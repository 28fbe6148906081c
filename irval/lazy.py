"""Loading a package's modules on demand, which spares a command up to 400 ms of imports that it does not use."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence


def lazy_names(package: str, homes: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A package's `__getattr__`. `homes` lists names under the module that is imported when one is first used.

    A module is named relative to the package, so one with a leading dot is a sibling of the package.
    """

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                module = importlib.import_module(f".{home}", package)
                # Importing a subpackage binds its name, and that must stand: `irval.validate` is the package.
                return vars(sys.modules[package]).setdefault(name, getattr(module, name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
