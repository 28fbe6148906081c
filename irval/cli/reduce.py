"""`irval reduce`."""

import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from irval.cli.signals import Terminated
from irval.errors import InputError
from irval.files import check_output, is_standard_output, is_stream, write_atomically
from irval.progress import Progress
from irval.read import excerpt, parse_log
from irval.read.log.selection import file_of
from irval.testing.reducer import Candidate, NotInteresting, Reduction
from irval.testing.reducer.command import Command
from irval.testing.reducer.edits import instructions
from irval.text import plural, printable, shown_path
from irval.validate import validate

_SECONDS_BETWEEN_LINES = 2
_PROGRAM_STARTS = (b"#!", b"\x7fELF")
_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".pl", ".rb", ".js", ".awk", ".sed")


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
    with tempfile.TemporaryDirectory(prefix="irval-reduce-") as scratch, Progress(" tests", max_tests) as progress:
        judge = Command(test, Path(scratch, "shader.nir"), shell=shell, timeout=timeout)
        if output is not None:
            check_output(output, [file_of(path)], "the input")
            check_output(output, judge.named_files(), "part of the test")
            _refuse_program(output)
        job = _Job(judge, output, max_tests, progress)
        try:
            job.start(path)
            job.run()
        except Terminated:
            raise KeyboardInterrupt from None


def _refuse_program(output: str) -> None:
    """The test may call or import a script that its command line does not name."""
    if not is_stream(output) and os.path.isfile(output):
        with open(output, "rb") as file:
            start = file.read(len(max(_PROGRAM_STARTS, key=len)))
        if start.startswith(_PROGRAM_STARTS) or output.endswith(_SCRIPT_SUFFIXES):
            raise InputError(f"{shown_path(output)}: cannot write: it is a program; name another file")


class _Size(NamedTuple):
    instructions: int
    lines: int

    def __str__(self) -> str:
        return f"{plural(self.instructions, 'instruction')} ({plural(self.lines, 'line')})"


class _Job:
    """Runs the tests, saves each gain and shows progress: with a bar on a terminal, else in a line now and then."""

    def __init__(self, test: Command, output: str | None, max_tests: int | None, progress: Progress) -> None:
        self.command, self.progress = test, progress
        # A file holds the best result at every moment. A stream cannot be rewritten, so it gets only the last.
        self.stream = output if output and is_stream(output) else None
        self.file = None if self.stream else output
        self.size_in_file: _Size | None = None
        """Of the interesting shader that the file holds, which an earlier run may have left."""
        self.reduction = Reduction(self.test, max_tests)
        self.first: Candidate | None = None
        self.shown_at = time.monotonic()

    def start(self, path: str) -> None:
        count, name = 0, shown_path(path)
        for shader in parse_log(path):
            count += 1
            if shader.source is not None and shader.source.excerpt:
                self.say(f"{name}:{shader.source.line}: {excerpt.REFUSAL}")
                continue
            if self.reduction.start(shader):
                self.first = best = self.reduction.best
                place = f"{name}:{shader.source.line}" if shader.source else name
                self.say(f"reducing {place}: {validate(best.shader, edited=False).status}, {_size(best)}")
                self.size_in_file = self.judge_earlier_result()
                self.save(best)
                return
        if not self.reduction.tests:
            raise InputError(f"{name}: no shader in it can be read on its own; `irval check` says why")
        subject = "the shader is not" if count == 1 else f"none of its {count} shaders is"
        printed = self.command.output()
        raise NotInteresting(
            f"{name}: {subject} interesting to begin with: the test {self.command.outcome}, where 0 means interesting"
            + (f". It printed:\n{printed}" if printed else "")
        )

    def judge_earlier_result(self) -> _Size | None:
        """The size of the shader that the output already holds, if the test finds it interesting."""
        if not self.file:
            return None
        try:
            shader = next(parse_log(self.file))
        except InputError:  # It is absent, or holds no shader.
            return None
        text = Path(self.file).read_text("utf-8", "replace")
        return _Size(len(instructions(shader)), len(text.splitlines())) if self.command(text) else None

    def save(self, candidate: Candidate) -> None:
        if self.file and not self.file_is_better_than(candidate):
            write_atomically(self.file, candidate.text.encode(errors="backslashreplace"))
            self.size_in_file = None  # Each later candidate improves on this one.

    def file_is_better_than(self, candidate: Candidate) -> bool:
        return self.size_in_file is not None and self.size_in_file < _size(candidate)

    def run(self) -> None:
        ending = "interrupted"
        try:
            ending = "done" if self.reduction.run() else "stopped at --max-tests"
        finally:
            self.finish(ending)

    def test(self, candidate: Candidate) -> bool:
        self.show_progress()
        interesting = self.command(candidate.text)
        if interesting and self.first:
            self.save(candidate)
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
        if self.file and self.file_is_better_than(best):
            self.say(f"kept {shown_path(self.file)}, which is interesting too and has only {self.size_in_file}")
            self.say("this run's result goes to standard output")
        elif self.file:
            return
        if self.stream and not is_standard_output(self.stream):
            write_atomically(self.stream, printable(best.text).encode())
        else:
            click.echo(printable(best.text), nl=False)

    def say(self, message: str) -> None:
        self.progress.clear()
        click.echo(printable(message), err=True)


def _size(candidate: Candidate) -> _Size:
    return _Size(candidate.instructions, len(candidate.text.splitlines()))
