"""Pieces of wording that the session and all its front ends share."""

import difflib
from collections.abc import Iterable


def format_item(item: tuple[int, ...]) -> str:
    """A work item's id, as `(1,2,3)`."""
    return f"({','.join(map(str, item))})"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that names the closest of `known`; or nothing."""
    close = difflib.get_close_matches(name, list(known), 1)
    return f" Did you mean `{close[0]}`?" if close else ""
