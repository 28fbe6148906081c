"""Pieces of wording that the session and all its front ends share."""

import difflib
from collections.abc import Iterable

from irval.errors import InternalError, IrvalError


def format_item(item: tuple[int, ...]) -> str:
    """A work item's id, as `(1,2,3)`."""
    return f"({','.join(map(str, item))})"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that names the closest of `known`; or nothing."""
    close = difflib.get_close_matches(name, list(known), 1)
    return f" Did you mean `{close[0]}`?" if close else ""


def is_bug(error: Exception) -> bool:
    """Whether irval is at fault, and not the user or the kernel."""
    return isinstance(error, InternalError) or not isinstance(error, IrvalError)


def explain(error: Exception) -> str:
    """What the user is told of any error."""
    return str(error) if isinstance(error, IrvalError) else str(InternalError(repr(error)))
