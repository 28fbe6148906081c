"""The text toolchain for Mesa's NIR: read it, validate it, print it.

>>> shader = irval.parse_file("shader.nir")
>>> irval.validate(shader).raise_if_failed()

Names load on first use, so that the pytest plugin and each command pay only for what they need.
"""

import sys
from types import ModuleType
from typing import TYPE_CHECKING

from irval.costs import lazy_names

if TYPE_CHECKING:
    from irval.errors import InputError, IrvalError
    from irval.parse import ParseError, parse, parse_file, parse_log
    from irval.print import to_text
    from irval.validate import Report, ValidationError, validate, validate_assert

__all__ = [
    "InputError",
    "IrvalError",
    "ParseError",
    "Report",
    "ValidationError",
    "parse",
    "parse_file",
    "parse_log",
    "to_text",
    "validate",
    "validate_assert",
]

_HOMES = {
    "errors": ("InputError", "IrvalError"),
    "parse": ("ParseError", "parse", "parse_file", "parse_log"),
    "print": ("to_text",),
    "validate": ("Report", "ValidationError", "validate", "validate_assert"),
}
__getattr__ = lazy_names(__name__, _HOMES)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Importing the packages `parse` and `validate` would otherwise hide the functions of those names.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *__all__})


sys.modules[__name__].__class__ = _Package
