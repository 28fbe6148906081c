"""The text toolchain for Mesa's NIR: read it, validate it, print it.

>>> shader = irval.parse_file("shader.nir")
>>> irval.validate(shader).raise_if_failed()

Names load on first use, so that the pytest plugin and each command pay only for what they need.
"""

from typing import TYPE_CHECKING

from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.errors import InputError
    from irval.print.printer import to_text
    from irval.read import parse, parse_file, parse_log
    from irval.validate.report import Report, ValidationError
    from irval.validate.shader import validate
    from irval.validate.state import validate_assert

__all__ = [
    "InputError",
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
    "errors": ("InputError",),
    "read": ("parse", "parse_file", "parse_log"),
    "print.printer": ("to_text",),
    "validate.report": ("Report", "ValidationError"),
    "validate.shader": ("validate",),
    "validate.state": ("validate_assert",),
}
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
