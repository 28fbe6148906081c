"""The errors that irval raises on purpose. The command line prints them as a message, never as a traceback."""

import os
import sys
from types import UnionType

_PACKAGE_FOLDER = os.path.dirname(__file__)


class IrvalError(Exception):
    """Something is wrong with the shader or kernel: it is invalid, unsupported, or it faulted."""

    exit_status = 1


class InputError(IrvalError):
    """The input cannot be used at all: it is missing, unreadable, cut short or past a limit."""

    exit_status = 2


class InternalError(Exception):
    """A bug in irval. It is no `IrvalError`, so that no handler mistakes it for a verdict on the user's input."""

    exit_status = 70  # EX_SOFTWARE of sysexits.h.

    place: str | None = None
    """Where in irval it happened. It is kept here because a traceback does not survive the trip from a worker."""


def require_type(name: str, value: object, kinds: type | UnionType | tuple[type, ...], wanted: str) -> None:
    """Raise a `TypeError` that says what is `wanted`, unless the argument called `name` is of one of the `kinds`."""
    if not isinstance(value, kinds):
        raise TypeError(f"`{name}` must be {wanted}, not {type(value).__name__}")


def as_internal_error(error: Exception) -> InternalError:
    """Any unexpected exception as an `InternalError` that knows its place and keeps the exception's notes."""
    if isinstance(error, InternalError):
        internal = error
    else:
        internal = InternalError(f"{type(error).__name__}: {error}")
        for note in getattr(error, "__notes__", ()):
            internal.add_note(note)
    internal.place = internal.place or _innermost_place(error)
    return internal


def bug_report(error: Exception) -> str:
    """What to tell the user about an unexpected exception: whose fault it is, where it was, and what to report."""
    from importlib.metadata import version  # Slow to load, and needed only here.

    internal = as_internal_error(error)
    details = [f"at {internal.place}"] if internal.place else []
    details += getattr(internal, "__notes__", ())
    details.append(f"with irval {version('irval')} on Python {sys.version.split()[0]}")
    return "\n".join(
        [
            f"internal error: {internal}",
            *(f"  {detail}" for detail in details),
            "This is a bug in irval, not a verdict on your input.",
            "Please report this message, with the command that you ran and the files that it read.",
        ]
    )


def _innermost_place(error: Exception) -> str | None:
    """The last line of irval's own code that the exception passed through."""
    from traceback import walk_tb  # Every command loads this module, and few runs get here.

    place = None
    for frame, line in walk_tb(error.__traceback__):
        folder, file = _PACKAGE_FOLDER + os.sep, frame.f_code.co_filename
        if file.startswith(folder):
            place = f"irval/{file.removeprefix(folder)}:{line}, in {frame.f_code.co_qualname}"
    return place
