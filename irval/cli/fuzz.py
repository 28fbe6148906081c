"""`irval fuzz`."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from itertools import count, islice
from pathlib import Path
from threading import Event

import click

from irval.cli import INTERRUPTED
from irval.cli.mesa_options import mesa_options
from irval.cli.signals import stopping_gently
from irval.errors import InputError
from irval.ir import Source
from irval.mesa.bridge import Mesa, split_passes
from irval.passes.runner import find_pass
from irval.progress import Progress
from irval.testing.fuzz.campaign import Campaign
from irval.testing.fuzz.cases import OPCODE_SWEEP, Case, MesaSettings, Subject
from irval.testing.fuzz.record import Record
from irval.testing.generator import FEATURES
from irval.testing.generator.stages import LACKS
from irval.testing.mesa_passes import ANY_COMPLETION
from irval.text import plural, printable, shown_path
from irval.triage.cache import fingerprint
from irval.triage.console import worker_count
from irval.triage.inputs import File, find_files, read_dumps
from irval.triage.pool import Pool
from irval.triage.verdict import Options

_GENERATED_SHADERS = 500
_SECONDS = 300
_PYTHON_PASS_SECONDS = 20.0
_SECONDS_TO_FINISH_REDUCING = 60
_SECONDS_BETWEEN_LINES = 10


def _features(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> frozenset[str]:
    names = frozenset(name.strip() for value in values for name in value.split(","))
    known = {*FEATURES, OPCODE_SWEEP}
    if unknown := sorted(names - known):
        raise click.BadParameter(f"no feature is named `{unknown[0]}`; there are: {', '.join(sorted(known))}")
    return names


@click.command("fuzz")
@click.argument("dumps", nargs=-1)
@click.option(
    "-p", "--passes", "lists", multiple=True, required=True, metavar="PASS,PASS", help="The passes to run, in order."
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Picks shaders and inputs; 0 by default.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="fuzz-findings",
    metavar="DIR",
    help="Save each failure in a new folder here; `fuzz-findings` by default.",
)
@click.option(
    "-n",
    "--count",
    "most",
    type=click.IntRange(1, sys.maxsize),
    metavar="N",
    help=f"Stop after N shaders. By default, after {_GENERATED_SHADERS} generated ones unless --seconds is given.",
)
@click.option(
    "--seconds",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help=f"Stop after N seconds. By default, after {_SECONDS} unless --count is given.",
)
@click.option("--without", multiple=True, metavar="FEATURE,FEATURE", callback=_features, help="Generate none of these.")
@click.option("--stage", type=click.Choice(list(LACKS)), help="Generate shaders of this stage alone.")
@click.option("-j", "--jobs", type=click.IntRange(0, 256), metavar="N", help="Use N cores; all of them by default.")
@mesa_options
def command(
    dumps: tuple[str, ...],
    lists: tuple[str, ...],
    seed: int,
    output: Path,
    most: int | None,
    seconds: int | None,
    without: frozenset[str],
    stage: str | None,
    jobs: int | None,
    mesa: Mesa | None,
) -> None:
    """Feed generated shaders, or the DUMPS in files and folders, through passes. Save each distinct failure, reduced.

    Passes are named as for `irval opt`. A failure is a crash, an assertion, a hang, an invalid result, a change with no
    report of progress, or a change in what the shader computes. Ctrl-C stops, and keeps what was found.

    Exit status: 0 no failure was found; 1 one was; 2 nothing was tested, or a file could not be read.
    """
    if dumps and (without or stage):
        raise click.UsageError("--without and --stage are for generated shaders, and cannot be given with DUMPS")
    if most is None and seconds is None:
        most, seconds = None if dumps else _GENERATED_SHADERS, _SECONDS
    _check_folder(output)
    subject = Subject(_checked_passes(lists, mesa), None, seed, _PYTHON_PASS_SECONDS, without, stage)
    if mesa:
        state = mesa.state if dumps else (*mesa.state, ANY_COMPLETION)
        settings = MesaSettings(mesa.build.folder, mesa.options, state, mesa.callbacks)
        subject = subject._replace(mesa=settings, timeout=mesa.timeout)
        click.get_current_context().call_on_close(settings.opened().close)
    with Progress(" shaders", None if dumps else most) as progress:
        run = _Run(Record(subject.passes), progress, seconds)
        sources = run.distinct_dumps(dumps) if dumps else (None for _ in count())
        cases = (Case(subject, number, source) for number, source in enumerate(islice(sources, most)))
        try:
            run.go(cases, output, worker_count(jobs, []))
        finally:
            run.conclude("dump" if dumps else "generated shader", seed)
    sys.exit(run.exit_status)


def _check_folder(folder: Path) -> None:
    """It is made only for the first failure, which is too late to learn that it cannot be."""
    existing = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{shown_path(folder)}: cannot write: {shown_path(existing)} is not a writable folder")


def _checked_passes(lists: Sequence[str], mesa: Mesa | None) -> tuple[str, ...]:
    names = tuple(name for listed in lists for name in split_passes(listed))
    if not names:
        raise click.UsageError("-p names no pass")
    if mesa:
        mesa.check_passes(names)
        return names
    if any(":" in name for name in names):
        sys.path.insert(0, os.getcwd())
    with redirect_stdout(sys.stderr):
        for name in names:
            find_pass(name)
    return names


class _Run:
    """Keeps the time, and shows progress: with a bar on a terminal, else in a line now and then."""

    def __init__(self, record: Record, progress: Progress, seconds: int | None) -> None:
        self._record, self._progress = record, progress
        self._start = self._shown_at = time.monotonic()
        self._deadline = self._start + (seconds or float("inf"))
        self._stop = Event()
        self._is_out_of_time = self._has_unread_file = False

    def go(self, cases: Iterator[Case], folder: Path, jobs: int) -> None:
        campaign = Campaign(self._record, folder, self._say, self._keep_reducing)
        try:
            with stopping_gently(self._stop), Pool(jobs, Options()) as pool:
                for _ in campaign.run(cases, pool):
                    self._show_progress(1)
                    self._is_out_of_time = time.monotonic() > self._deadline
                    if self._stop.is_set() or self._is_out_of_time:
                        break
        except KeyboardInterrupt:
            self._stop.set()

    def distinct_dumps(self, paths: Sequence[str]) -> Iterator[Source]:
        seen = set()
        for item in read_dumps(find_files(paths)):
            if not isinstance(item, File):
                if (key := fingerprint(item)) not in seen:
                    seen.add(key)
                    yield item
            elif item.error:
                self._has_unread_file = True
                self._say(f"irval: {item.error}")

    def conclude(self, noun: str, seed: int) -> None:
        self._progress.clear()
        ending = "interrupted: " if self._stop.is_set() else "out of time: " if self._is_out_of_time else ""
        tried, seconds = plural(self._record.endings.total(), noun), time.monotonic() - self._start
        if self._record.first_bug:
            self._say(f"irval: {self._record.first_bug}")
        for line in (f"{ending}tried {tried} in {seconds:.0f} s, with seed {seed}", *self._record.lines()):
            click.echo(printable(line))

    @property
    def exit_status(self) -> int:
        if self._stop.is_set():
            return INTERRUPTED
        return self._record.exit_status or (InputError.exit_status if self._has_unread_file else 0)

    def _keep_reducing(self) -> bool:
        self._show_progress(0)
        return not self._stop.is_set() and time.monotonic() < self._deadline + _SECONDS_TO_FINISH_REDUCING

    def _show_progress(self, shaders: int) -> None:
        status = self._record.status() + ("" if shaders else "; reducing")
        self._progress.advance(shaders, status)
        if not self._progress.on_terminal and time.monotonic() - self._shown_at >= _SECONDS_BETWEEN_LINES:
            self._shown_at = time.monotonic()
            self._say(f"{plural(self._record.endings.total(), 'shader')}: {status}")

    def _say(self, message: str) -> None:
        self._progress.clear()
        click.echo(printable(message), err=True)
