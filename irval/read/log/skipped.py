"""Saying which lines were skipped. Unless logging is set up, that goes to standard error."""

from __future__ import annotations

from irval.text import shown_path


def warn(path: str, line: int, message: str) -> None:
    from logging import getLogger  # Slow to load, and few dumps have such a line.

    getLogger("irval").warning("%s:%d: %s", shown_path(path), line, message)
