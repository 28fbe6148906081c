"""The text toolchain for Mesa's NIR: read it, validate it, print it.

>>> shader = irval.parse_file("shader.nir")
>>> irval.validate(shader).raise_if_failed()

Names load on first use, so that the pytest plugin and each command pay only for what they need.
"""

from typing import TYPE_CHECKING

from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.errors import InputError, IrvalError
    from irval.print import to_text
    from irval.read import ParseError, parse, parse_file, parse_log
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
    "read": ("ParseError", "parse", "parse_file", "parse_log"),
    "print": ("to_text",),
    "validate": ("Report", "ValidationError", "validate", "validate_assert"),
}
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
