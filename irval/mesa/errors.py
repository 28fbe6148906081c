"""What can go wrong on the way to Mesa, and inside it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Literal, TypeAlias

from irval.errors import InputError, IrvalError

FailureKind: TypeAlias = Literal["invalid", "assertion", "crash", "hang", "progress"]


class BuildError(InputError):
    """The Mesa build cannot be used. The message says what to do."""


class BadCall(InputError):
    """A pass, one of its arguments or a compiler option is unknown, missing or wrong."""


class Refused(InputError):
    """The shader cannot be given to Mesa as it is. `line` is in the user's file, or 0."""

    def __init__(self, message: str, line: int = 0, path: str = "") -> None:
        super().__init__(message, line, path)
        self.message, self.line, self.path = message, line, path

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.path else f"line {self.line}"
        return f"{place}: {self.message}" if self.line else self.message


class MesaFailure(IrvalError):
    """Mesa's validator rejected the shader, or a pass asserted, crashed, hung or hid its progress."""

    def __init__(
        self,
        report: str,
        kind: FailureKind,
        pass_name: str | None,
        message: str,
        errors: Sequence[tuple[int | None, str]] = (),
        output: str = "",
        in_validator: bool = False,
    ) -> None:
        super().__init__(report, kind, pass_name, message, errors, output, in_validator)
        self.report = report
        self.kind = kind
        self.pass_name = pass_name
        """None if Mesa failed on the input itself."""
        self.message = message
        """What went wrong, in one line that does not depend on the shader."""
        self.errors = list(errors)
        """Each of the validator's errors, after its line in the user's file if it has one."""
        self.output = output
        """All that Mesa printed."""
        self.in_validator = in_validator
        """Whether the validator stopped Mesa, by a verdict or by dying. Its printer can fail too."""

    def __str__(self) -> str:
        return self.report


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    close = get_close_matches(name, list(known), 2)
    return f"; did you mean {' or '.join(close)}?" if close else ""
