"""`irval blame`."""

import sys
from typing import Any

import click

from irval.cli.checking import checking_options, log_argument, make_options
from irval.text import plural
from irval.triage.blame import blame_text, conclusion
from irval.triage.blame_json import blame_json
from irval.triage.console import Console
from irval.triage.culprits import Culprits
from irval.triage.verdict import Options


@click.command("blame")
@log_argument
@click.option("--run", is_flag=True, help="Also run the dumps, to find a pass that changed a valid shader's meaning.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="The default is `text`.")
@click.option(
    "--context", type=click.IntRange(0), default=3, metavar="N", help="Show N lines around each error; 3 by default."
)
@checking_options
def command(log: str, run: bool, form: str, context: int, jobs: int | None, **options: Any) -> None:
    """Name the first pass after which each shader of a log is invalid, and show what that pass changed.

    With --run, each dump is run against the one before it on made-up inputs. A pass that changed the result is named,
    with an input that shows it.

    LOG is what Mesa prints under NIR_DEBUG=print: a file, which may be compressed, or `-` for standard input.

    Exit status: 0 nothing is broken; 1 a shader is; otherwise 2 if anything is unreadable or cut short. It is always
    2 if threads mixed their lines.
    """
    console = Console()
    culprits = find_culprits(console, log, make_options(**options), jobs, run)
    console.write(blame_json(culprits) if form == "json" else blame_text(culprits, console.colour, context))
    if dumps := console.summary.statuses.total():
        console.conclude(f"{plural(dumps, 'dump')}: {conclusion(culprits)}", in_report=form == "text")
    sys.exit(culprits.exit_status(is_incomplete=bool(console.summary.exit_status)))


def find_culprits(console: Console, log: str, options: Options, jobs: int | None, run: bool) -> Culprits:
    with console.checking([log], options, jobs) as results:
        return Culprits(results, console.step_queue() if run else None)
