"""`irval reduce`."""

import os
import signal
import tempfile
import time
from pathlib import Path

import click

from irval.errors import InputError
from irval.files import write_atomically
from irval.progress import Progress
from irval.read import parse_log
from irval.testing.reducer import Candidate, NotInteresting, Reduction
from irval.testing.reducer.command import Command
from irval.text import plural, printable
from irval.validate import validate

_SECONDS_BETWEEN_LINES = 2


@click.command("reduce")
@click.argument("path", metavar="FILE")
@click.option("--test", required=True, metavar="COMMAND", help="Exits with 0 if a shader is interesting.")
@click.option("--shell", is_flag=True, help="Run COMMAND with /bin/sh, for pipes and `!`.")
@click.option(
    "-o", "--output", metavar="OUT", help="Keep the best result so far here, rather than print it at the end."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="SECONDS",
    help="A test that takes longer is not interesting. By default ten times the first run, and at least 5.",
)
@click.option("--max-tests", type=click.IntRange(1), metavar="N", help="Stop after running COMMAND N times.")
def command(
    path: str, test: str, shell: bool, output: str | None, timeout: float | None, max_tests: int | None
) -> None:
    """Shrink the shader in FILE while COMMAND still finds it interesting. `-` is standard input.

    COMMAND gets the path of a scratch copy in place of `{}`, or else as its last argument, and the same text on its
    standard input. With --shell the path is `{}` or `$1`. A valid shader stays valid, and FILE is never changed. Of
    several shaders, the first that is interesting is reduced. Ctrl-C stops, and keeps the best result so far.
    """
    if output and os.path.exists(output) and os.path.exists(path) and os.path.samefile(output, path):
        raise InputError(f"{output}: the output would replace the input; name another file")
    with tempfile.TemporaryDirectory(prefix="irval-reduce-") as scratch, Progress(" tests", max_tests) as progress:
        judge = Command(test, Path(scratch, "shader.nir"), shell=shell, timeout=timeout)
        job = _Job(judge, output, max_tests, progress)
        # The test runs in its own session, where our signals do not reach it. Treating them as Ctrl-C lets us end it.
        endings = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN]
        previous = {number: signal.signal(number, signal.default_int_handler) for number in endings}
        try:
            job.start(path)
            job.run()
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


class _Job:
    """Runs the tests, saves each gain and shows progress: with a bar on a terminal, else in a line now and then."""

    def __init__(self, test: Command, output: str | None, max_tests: int | None, progress: Progress) -> None:
        self.command, self.output, self.progress = test, output, progress
        self.reduction = Reduction(self.test, max_tests)
        self.first: Candidate | None = None
        self.shown_at = time.monotonic()

    def start(self, path: str) -> None:
        count = 0
        for shader in parse_log(path):
            count += 1
            if self.reduction.start(shader):
                self.first = best = self.reduction.best
                place = f"{path}:{shader.source.line}" if shader.source else path
                self.say(f"reducing {place}: {validate(best.shader, edited=False).status}, {_size(best)}")
                return
        if not self.reduction.tests:
            raise InputError(f"{path}: no shader in it can be read on its own; `irval check` says why")
        subject = "the shader is not" if count == 1 else f"none of its {count} shaders is"
        printed = self.command.output()
        raise NotInteresting(
            f"{path}: {subject} interesting to begin with: the test {self.command.outcome}, where 0 means interesting"
            + (f". It printed:\n{printed}" if printed else "")
        )

    def run(self) -> None:
        ending = "interrupted"
        try:
            ending = "done" if self.reduction.run() else "stopped at --max-tests"
        finally:
            self.finish(ending)

    def test(self, candidate: Candidate) -> bool:
        self.show_progress()
        interesting = self.command(candidate.text)
        if interesting and self.output:
            write_atomically(self.output, candidate.text.encode(errors="backslashreplace"))
        return interesting

    def show_progress(self) -> None:
        status = f"{_size(self.reduction.best)}; {self.reduction.activity}" if self.first else self.reduction.activity
        self.progress.advance(status=status)
        now = time.monotonic()
        if self.first and not self.progress.on_terminal and now - self.shown_at >= _SECONDS_BETWEEN_LINES:
            self.shown_at = now
            self.say(f"test {self.reduction.tests}: {status}")

    def finish(self, ending: str) -> None:
        best, first = self.reduction.best, self.first or self.reduction.best
        timeouts = f", of which {self.command.timeouts} timed out" if self.command.timeouts else ""
        self.say(f"{ending}: from {_size(first)} to {_size(best)}, in {plural(self.reduction.tests, 'test')}{timeouts}")
        if first.instructions and not best.instructions:
            self.say("warning: no instruction is left; does the test read the copy that it is given?")
        if not self.output:
            click.echo(printable(best.text), nl=False)

    def say(self, message: str) -> None:
        self.progress.clear()
        click.echo(printable(message), err=True)


def _size(candidate: Candidate) -> str:
    return f"{plural(candidate.instructions, 'instruction')} ({plural(len(candidate.text.splitlines()), 'line')})"
