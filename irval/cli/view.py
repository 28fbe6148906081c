"""`irval view`."""

import sys
from typing import Any

import click

from irval.cli.checking import checking_options, log_argument, make_options
from irval.files import check_output, write_atomically
from irval.text import plural
from irval.triage.blame import conclusion
from irval.triage.console import Console
from irval.triage.culprits import Culprits
from irval.view.data import Log, page_data
from irval.view.details import work_out
from irval.view.page import page
from irval.view.timelines import Timelines


@click.command("view")
@log_argument
@click.option("-o", "--output", required=True, metavar="PAGE.html", help="The file to write; `-` is standard output.")
@click.option("--run", is_flag=True, help="Also run the dumps, and show the values with which a pass went wrong.")
@checking_options
def command(log: str, output: str, run: bool, jobs: int | None, **options: Any) -> None:
    """Write LOG as one HTML page, which needs no network or server.

    The page has a timeline of each shader's passes, and for each pass the dump with its errors, the diff and the
    control-flow graph. It opens on the pass that `irval blame` names. LOG may also be a single dump.

    The exit status is that of `irval blame`. The page is written whenever LOG holds a dump, valid or not.
    """
    check_output(output, [log])
    console, origin, timelines = Console(), Log(log), Timelines()
    with console.checking([log], make_options(**options), jobs) as results:
        culprits = Culprits(origin.without_folder(results), console.step_queue() if run else None, timelines)
        data = page_data(origin, timelines, culprits, work_out(timelines.all, console.pool, console.show_status))
    if timelines.dumps:
        write_atomically(output, page(data))
        console.conclude(f"{plural(len(timelines.dumps), 'dump')}: {conclusion(culprits)}", in_report=False)
    sys.exit(culprits.exit_status(is_incomplete=bool(console.summary.exit_status)))
