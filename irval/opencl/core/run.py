"""One `irval exec`: its settings, and what its servers have to tell it.

Each host process has a server of its own, so they leave their notes as files in the run's private folder.
"""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from irval.errors import InputError, InternalError, IrvalError, bug_report
from irval.opencl.native.protocol import FAILURES_NAME
from irval.text import printable, printable_line

_CONNECTED = "connected"
_LAUNCHES = "launches"  # It grows by a byte with each.
_FAULTED = "faulted"
_REPEATS = "repeats"  # Each line names a report that was not printed again.
_STANDARD_ERROR = 2


@dataclass(frozen=True)
class Settings:
    target: str
    check: bool = False
    capture: Path | None = None
    max_steps: int | None = None


@dataclass(frozen=True)
class Outcome:
    has_connected: bool
    has_launched: bool
    has_faulted: bool
    failure_status: int | None
    """The exit status of an error that irval could not go on after."""
    repeats: Counter[str]
    """How many later launches had each report again."""


settings: Settings
_folder: Path


def begin(run_settings: Settings, folder: Path) -> None:
    global settings, _folder
    settings, _folder = run_settings, folder
    (folder / FAILURES_NAME).touch()  # A host that made it could do so while the folder is being removed.


def note_connection() -> None:
    _append(_CONNECTED)


def count_launch() -> int:
    """The number of this launch among those of all host processes, from 1."""
    return _append(_LAUNCHES)


def warn(text: str) -> None:
    line = printable(text.rstrip("\n")) + "\n"
    with suppress(OSError), open(_STANDARD_ERROR, "w", errors="backslashreplace", closefd=False) as stream:
        stream.write(line)


def report(text: str) -> None:
    """Tell the user of a fault in a kernel. `irval exec` will exit with 1."""
    _append(_FAULTED)
    warn(text)


def note_repeat(summary: str) -> None:
    _append(_REPEATS, printable_line(summary).encode(errors="backslashreplace") + b"\n")


def report_failure(error: Exception) -> int:
    """Tell the user why irval cannot go on. The result is the exit status, for the host and for `irval exec`."""
    if isinstance(error, IrvalError):
        message, status = str(error), error.exit_status
    elif isinstance(error, OSError):
        message, status = str(error), InputError.exit_status
    else:
        message, status = bug_report(error), InternalError.exit_status
    warn(f"irval: {message}")
    with suppress(OSError):
        _append(FAILURES_NAME, bytes([status]))
    return status


def outcome() -> Outcome:
    notes = os.listdir(_folder)
    repeats = (_folder / _REPEATS).read_text("utf-8") if _REPEATS in notes else ""
    return Outcome(
        has_connected=_CONNECTED in notes,
        has_launched=_LAUNCHES in notes,
        has_faulted=_FAULTED in notes,
        failure_status=max((_folder / FAILURES_NAME).read_bytes(), default=None),
        repeats=Counter(repeats.splitlines()),
    )


def _append(name: str, data: bytes = b".") -> int:
    """The result is the note's new size. Appending is atomic, so no two processes get the same."""
    with open(f"{_folder}/{name}", "ab", buffering=0) as note:
        note.write(data)
        return note.tell()
