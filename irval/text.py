"""Keeping users' text harmless on its way to a terminal, and small pieces of wording."""

import os
import re

# C0 and C1 controls other than tab and newline, the bidirectional overrides, and lone surrogates from file names.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with each control character spelled as an escape, so that it cannot drive a terminal."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode("ascii"), text)


def printable_line(text: str) -> str:
    """Like `printable`, and newlines are escaped too."""
    return printable(text).replace("\n", "\\n")


def shown_path(path: str | os.PathLike[str]) -> str:
    """A file's name as a message shows it. A name may hold any character, and must not start a line of its own."""
    return printable_line(os.fspath(path))


def plural(count: int, noun: str) -> str:
    """`1 error`, `2 errors`."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
