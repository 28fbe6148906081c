"""`irval exec`."""

from pathlib import Path

import click

from irval.backend_gen.isa.targets import DEFAULT_TARGET, Target
from irval.opencl.core.run import Settings
from irval.opencl.execute import execute
from irval.opencl.processes import die_of

_TARGETS = [target.value for target in Target if target.is_built_by_ocloc]


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--check", is_flag=True, help="Report data races, uninitialised values and more, and go on after each.")
@click.option(
    "--capture",
    type=click.Path(file_okay=False, writable=True, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="Save each launch here, as files for `irval run`.",
)
@click.option("--target", type=click.Choice(_TARGETS), default=DEFAULT_TARGET.value, show_default=True, help="The GPU.")
@click.option("--max-steps", type=click.IntRange(min=1), metavar="N", help="Fault after this many instructions.")
@click.option("--may-go-unused", is_flag=True, hidden=True, help="For `irval debug`, whose command may not use OpenCL.")
def command(
    words: tuple[str, ...], check: bool, capture: Path | None, target: str, max_steps: int | None, may_go_unused: bool
) -> None:
    """Run COMMAND with the simulated GPU as its only OpenCL platform.

    The exit status is the command's, or 1 if a kernel faulted or --check reported anything.
    """
    if capture is not None:
        capture.mkdir(parents=True, exist_ok=True)
    status = execute(words, Settings(target, check, capture, max_steps), may_go_unused)
    if status < 0:
        die_of(-status)
    raise click.exceptions.Exit(status)
