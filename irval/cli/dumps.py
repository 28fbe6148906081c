"""`irval dumps`."""

import sys
from typing import Any

import click

from irval.cli.checking import checking_options, log_argument, make_options
from irval.triage.console import Console
from irval.triage.listing import dump_table


@click.command("dumps")
@log_argument
@checking_options
def command(log: str, jobs: int | None, **options: Any) -> None:
    """List the dumps of LOG: number, line, stage, name, pass, size in instructions, and verdict.

    Every command that takes a shader takes one of these dumps:

    \b
      LOG@NUMBER   the first is 1, and the last is -1
      LOG@PASS     the only dump after that pass
      LOG:LINE     the dump at that line, or the next one

    Exit status: 0 all valid; 1 an invalid shader; otherwise 2 if anything is unreadable or cut short.
    """
    console = Console()
    with console.checking([log], make_options(**options), jobs) as results:
        console.write(dump_table(results, headings=sys.stdout.isatty()))
    sys.exit(console.summary.exit_status)
