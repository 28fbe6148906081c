"""`irval check`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from irval.cli.checking import checking_options, make_options
from irval.cli.mesa_options import mesa_options
from irval.progress import is_terminal
from irval.triage.console import Console
from irval.triage.reports import json_report, line_report, text_report

if TYPE_CHECKING:
    from irval.mesa.bridge import Mesa

_TERMINAL_CONTEXT = 3


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "line", "json", "sarif"]),
    default="text",
    help="`text` is the annotated dump; `line` is one `file:line:col: error[rule]: message` each.",
)
@click.option(
    "--context",
    type=click.IntRange(0),
    metavar="N",
    help=f"Show only N lines around each failure. On a terminal, the default is {_TERMINAL_CONTEXT}.",
)
@click.option("--whole", is_flag=True, help="Show the whole of each dump that has a failure, on a terminal too.")
@checking_options
@mesa_options
def command(
    paths: tuple[str, ...],
    form: str,
    context: int | None,
    whole: bool,
    jobs: int | None,
    mesa: Mesa | None,
    **options: Any,
) -> None:
    """Validate every NIR dump in some logs, and show each failure in place.

    A PATH is a file, which may be compressed, `-` for standard input, or a folder, which is searched for .nir, .log and
    .txt files. With --mesa, the validator of that build judges each shader too.

    Exit status: 0 all valid; 1 an invalid shader; otherwise 2 if anything is unreadable, cut short or not checked
    by the Mesa that was named.
    """
    if whole and context is not None:
        raise click.UsageError("give --whole or --context, not both")
    if context is None and not whole and is_terminal(sys.stdout):
        context = _TERMINAL_CONTEXT
    settings = make_options(**options)
    if mesa is not None:
        from irval.triage.mesa_verdict import MesaValidator  # Only a run with --mesa pays for it.

        version = settings.mesa_version or mesa.release
        settings = settings._replace(mesa_version=version, mesa_validator=MesaValidator(mesa))
    console = Console()
    with console.checking(paths, settings, jobs) as results:
        if form == "sarif":
            from irval.triage.sarif import sarif_report  # It loads the rule catalogue and package metadata.

            console.write(sarif_report(results))
        elif form == "text":
            console.write(text_report(results, console.colour, context, whole))
        else:
            console.write(json_report(results) if form == "json" else line_report(results))
    console.conclude(str(console.summary), in_report=form == "text")
    sys.exit(console.summary.exit_status)
