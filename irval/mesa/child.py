"""The process in which Mesa runs. `native/server.c` is its side of the exchange."""

from __future__ import annotations

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from attrs import Factory, define

from irval.errors import InputError

_MOST_MEMORY = 4 << 30
# These would skip a pass, or its validation.
_UNWANTED_VARIABLES = ("NIR_SKIP", "NIR_VALIDATE")


@define
class Report:
    """How far a worker came."""

    step: str = ""
    """Its last: `loaded`, `pass`, `answer`, `origins`, `printing`, `text` or `done`."""
    passes_begun: int = 0
    answers: list[int] = Factory(list)
    texts: list[str] = Factory(list)
    origins: list[int] = Factory(list)
    """For each instruction that the shader last had, its object in the request, or 0."""
    held: list[int] = Factory(list)
    """The objects of the instructions that the stack of a dying pass pointed to, innermost first."""
    frames: list[str] = Factory(list)
    """The addresses on the stack of a worker that died, innermost first."""


class Outcome(NamedTuple):
    status: int
    """The worker's exit status, or its signal negated."""
    report: Report
    output: str


class Child:
    """It ends when it is closed, or when this process ends in any way."""

    def __init__(self, program: Path, is_sanitized: bool) -> None:
        self.program = program
        with ExitStack() as resources:
            self._report, self._output = (resources.enter_context(TemporaryFile("w+b", 0)) for _ in range(2))
            memory = 0 if is_sanitized else _MOST_MEMORY  # A sanitizer reserves terabytes.
            self._process = subprocess.Popen(
                [program, str(self._report.fileno()), str(memory)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                pass_fds=[self._report.fileno()],
                env={name: value for name, value in os.environ.items() if name not in _UNWANTED_VARIABLES},
                start_new_session=True,  # Ctrl-C is for irval, and must not look like a crash of the pass.
            )
            resources.enter_context(self._process)
            resources.callback(self._process.kill)
            self._resources = resources.pop_all()

    def ask(self, request: str) -> Outcome:
        """After an exception the child is out of step, and must be closed."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        try:
            unsent = memoryview(f"{request}\n".encode())
            while unsent:
                unsent = unsent[os.write(self._process.stdin.fileno(), unsent) :]
            status = int(self._process.stdout.readline())
        except (BrokenPipeError, ValueError):
            last_words = _take(self._output).decode(errors="replace")
            raise InputError(
                f"Mesa's process was ended from outside, or could not start\n{last_words}".strip()
            ) from None
        output = _take(self._output).decode(errors="replace")
        return Outcome(os.waitstatus_to_exitcode(status), _read_report(_take(self._report)), output)

    def close(self) -> None:
        self._resources.close()


def _take(file: IO[bytes]) -> bytes:
    """Empty a file, whose position the child shares."""
    file.seek(0)
    data = file.read()
    file.seek(0)
    file.truncate()
    return data


def _read_report(data: bytes) -> Report:
    report, start = Report(), 0
    while (end := data.find(b"\n", start)) >= 0:
        step, _, rest = data[start:end].decode(errors="replace").partition(" ")
        start = end + 1
        if step == "frames":
            report.frames = rest.split()
        elif step == "held":
            report.held = [int(word) for word in rest.split()]
        elif step == "pass":
            report.passes_begun += 1
        elif step == "answer":
            report.answers.append(int(rest))
        elif step == "origins":
            report.origins = [int(word) for word in rest.split()]
        elif step == "text":
            report.texts.append(data[start : start + int(rest)].decode(errors="replace"))
            start += int(rest)
        if step not in ("", "held", "frames"):
            report.step = step
    return report
