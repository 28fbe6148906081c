"""`irval blame`."""

import sys
from typing import Any

import click

from irval.cli.checking import checking_options, make_options
from irval.errors import InputError, IrvalError
from irval.text import plural
from irval.triage.blame import blame_json, blame_text, conclusion
from irval.triage.console import Console
from irval.triage.culprits import Culprits


@click.command("blame")
@click.argument("log", type=click.Path(dir_okay=False, readable=False, allow_dash=True))
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="The default is `text`.")
@click.option(
    "--context", type=click.IntRange(0), default=3, metavar="N", help="Show N lines around each error; 3 by default."
)
@checking_options
def command(log: str, form: str, context: int, jobs: int | None, **options: Any) -> None:
    """Name the first pass after which each shader of a log is invalid, and show what that pass changed.

    LOG is what Mesa prints under NIR_DEBUG=print: a file, which may be compressed, or `-` for standard input.

    Exit status: 0 nothing is broken; 1 a shader is; otherwise 2 if anything is unreadable or cut short. It is always
    2 if threads mixed their lines.
    """
    console = Console()
    with console.checking([log], make_options(**options), jobs) as results:
        culprits = Culprits(results)
    console.write(blame_json(culprits) if form == "json" else blame_text(culprits, console.colour, context))
    if dumps := console.summary.statuses.total():
        console.conclude(f"{plural(dumps, 'dump')}: {conclusion(culprits)}", in_report=form == "text")
    if culprits.mixed_at is not None:
        sys.exit(InputError.exit_status)
    if culprits.breaks():
        sys.exit(IrvalError.exit_status)
    sys.exit(InputError.exit_status if console.summary.exit_status else 0)
