"""The output of a run: its report, its error messages and its progress bar, kept out of each other's way."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from irval.progress import BYTES, Progress, is_terminal
from irval.read.grammar.kept_trees import KEPT
from irval.text import printable
from irval.triage.batch import Checked, check_dumps
from irval.triage.inputs import File, find_files, read_dumps, total_size
from irval.triage.memory import collecting_between_shaders
from irval.triage.own_rules import IgnoredOwnRules
from irval.triage.pool import Pool
from irval.triage.steps import StepQueue
from irval.triage.summary import Summary
from irval.triage.verdict import Options

_MOST_DEFAULT_JOBS = 16  # One process finds the dumps, and it cannot keep more than these busy.


def worker_count(jobs: int | None, files: Iterable[File]) -> int:
    """How many processes should check a big input. 0 asks for every core, and None leaves it open."""
    if jobs:
        return jobs
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if jobs == 0:
        return cores
    # A pipe may bring a running program's log, whose verdicts should not wait for a batch to fill.
    return 1 if total_size(files) is None else min(cores, _MOST_DEFAULT_JOBS)


class Console:
    """Writes a command's output, and keeps the `summary` of the results that it has handed out."""

    pool: Pool
    """The workers, inside `checking`."""

    def __init__(self) -> None:
        self.colour = is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")
        self.summary = Summary()
        self._progress = Progress(BYTES)

    @contextmanager
    def checking(self, paths: Sequence[str], options: Options, jobs: int | None) -> Iterator[Iterator[Checked | File]]:
        """The results for some paths. As they are read they are counted, and unreadable files are reported."""
        files = find_files(paths)
        if self._progress.on_terminal:
            self._progress.total = total_size(files)
        dumps = read_dumps(files, self._progress.advance if self._progress.total else None)
        ignored = IgnoredOwnRules(options.ignore)
        options = options._replace(ignore=tuple(rule for rule in options.ignore if rule not in ignored.ids))
        self.pool = Pool(worker_count(jobs, files), options)
        with self._progress, collecting_between_shaders(), KEPT.in_use(), self.pool:
            yield (self._take(result, ignored) for result in check_dumps(dumps, self.pool))
        for warning in ignored.warnings():
            self._write_error(f"irval: warning: {warning}")

    def step_queue(self) -> StepQueue:
        """A queue that compares steps on the workers, inside `checking`."""
        from irval.triage.meaning import compare_steps  # It loads NumPy.

        return StepQueue(compare_steps, self.pool, self.show_status)

    def show_status(self, status: str) -> None:
        """Tell of work that goes on after its input was read."""
        self._progress.advance(0, status)

    def write(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            if sys.stdout.isatty():
                self._progress.clear()
                self._progress.paused = not piece.endswith("\n")
            sys.stdout.write(piece)
            sys.stdout.flush()  # The log may still be being written, and the reader waiting.

    def _write_error(self, message: str) -> None:
        self._progress.clear()
        print(printable(message), file=sys.stderr)

    def conclude(self, line: str, in_report: bool) -> None:
        """Write the last line. It stays out of a report that a program will read."""
        if in_report:
            self.write([f"{printable(line)}\n"])
        else:
            self._write_error(line)

    def _take(self, result: Checked | File, ignored: IgnoredOwnRules) -> Checked | File:
        if isinstance(result, Checked):
            result = Checked(result.source, ignored.apply(result.verdict))
        self.summary.count(result)
        if isinstance(result, File):
            if result.error is not None:
                self._write_error(f"irval: {result.error}")
            return result
        if self._progress.on_terminal and not self._progress.total:  # A stream cannot tell how far it has got.
            self._progress.advance(sum(map(len, result.source.lines)))
        return result
