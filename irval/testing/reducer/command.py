"""Asking another program whether a shader is interesting."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from irval.errors import InputError
from irval.files import STANDARD_STREAM
from irval.text import shown_path

_FIRST_TIMEOUT = 600.0
_MIN_TIMEOUT = 5.0
_TIMEOUT_FACTOR = 10
_PLACEHOLDER = "{}"
_SHELL_WORDS = frozenset({"|", "||", "&&", ";", "!", "&", "<", ">", ">>", "2>&1", "|&", ">/dev/null", "2>/dev/null"})
_SHOWN_BYTES = 2000
_WORD = re.compile(r"""[^\s'"`;|&<>()=,]+""")
_QUOTED = re.compile(r"""(['"])(?P<text>.*?)\1""")


class Command:
    """A command that judges the file at `path`, which is also its standard input. Exit status 0 means interesting.

    With no `timeout`, it gets ten times as long as its first success took.
    """

    def __init__(self, command: str, path: Path, *, shell: bool = False, timeout: float | None = None) -> None:
        self.path, self.timeout = path, timeout
        self.argv = _shell_argv(command, path) if shell else _argv(command, path)
        self.timeouts = 0
        self.outcome = ""
        """How the last run ended, in words."""
        self._log = path.with_name("output.log")

    def __call__(self, text: str) -> bool:
        self.path.write_text(text, "utf-8", "backslashreplace")
        started, limit = time.monotonic(), self.timeout or _FIRST_TIMEOUT
        status = self._run(limit)
        if status is None:
            self.timeouts += 1
            self.outcome = f"was still running after {limit:g} s"
        else:
            self.outcome = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
        if status == 0 and self.timeout is None:
            self.timeout = max(_TIMEOUT_FACTOR * (time.monotonic() - started), _MIN_TIMEOUT)
        return status == 0

    def named_files(self) -> list[str]:
        """The files that the command's words may name: its program, scripts and data."""
        words = [*self.argv, *_WORD.findall(" ".join(self.argv))]
        for quoted in _QUOTED.finditer(" ".join(self.argv)):
            words.append(quoted["text"])
        programs = filter(None, map(shutil.which, words))
        return [os.path.expanduser(word) for word in (*words, *programs) if word != STANDARD_STREAM]

    def output(self) -> str:
        """The end of what the last run printed."""
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - _SHOWN_BYTES, 0))
            return log.read().decode(errors="replace").rstrip()

    def _run(self, limit: float) -> int | None:
        """The exit status, or None if the command was still running after `limit` seconds."""
        with self.path.open("rb") as shader, self._log.open("wb") as log:
            try:
                process = subprocess.Popen(self.argv, stdin=shader, stdout=log, stderr=log, start_new_session=True)
            except OSError as error:
                program = shown_path(self.argv[0])
                hint = f"; write ./{program} for the one in this folder" if _is_local(self.argv[0]) else ""
                raise InputError(f"cannot run {program}: {error.strerror}{hint}") from None
        try:
            return process.wait(limit)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with suppress(ProcessLookupError, PermissionError):  # Also end whatever it started.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _is_local(program: str) -> bool:
    return os.sep not in program and os.path.isfile(program)


def _argv(command: str, path: Path) -> list[str]:
    try:
        words, quoted = shlex.split(command), shlex.split(command, posix=False)
    except ValueError as error:
        raise InputError(f"--test: {str(error).lower()}") from None
    if not words:
        raise InputError("--test: the command is empty")
    if operator := next((word for word in quoted if word in _SHELL_WORDS), None):
        raise InputError(f"--test: {operator} needs a shell: add --shell, or quote it if it is an argument")
    if not any(_PLACEHOLDER in word for word in words):
        return [*words, str(path)]
    return [word.replace(_PLACEHOLDER, str(path)) for word in words]


def _shell_argv(command: str, path: Path) -> list[str]:
    """The path goes in as a parameter, so that nothing in a file's name is ever run."""
    return ["/bin/sh", "-c", command.replace(_PLACEHOLDER, '"$1"'), "sh", str(path)]
