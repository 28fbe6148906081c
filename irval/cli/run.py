"""`irval run`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from irval.backend_gen.isa.targets import DEFAULT_TARGET, TARGET_NAMES
from irval.checkers.reports import Reports
from irval.checkers.violations import Violations
from irval.cli.building import build_options, with_options
from irval.cli.engines import Mode, interpret, make_up, read_valid, simulate
from irval.cli.results import print_changes, print_reports
from irval.files import PathLike, check_binary_output, check_output, is_standard_output
from irval.launch.faults import Fault
from irval.launch.files import load_launch
from irval.launch.options import BuildOptions
from irval.launch.results import save_results
from irval.read.log.selection import file_of


@click.command("run")
@click.argument("kernel")
@click.option("--launch", "launch_path", metavar="FILE", help="The grid and the arrays, as JSON.")
@click.option("--seed", type=int, metavar="N", help="ir: make up the inputs, in place of a launch file.")
@click.option("-o", "--output", metavar="FILE", help="Write every buffer and image to this .npz file.")
@click.option(
    "--engine",
    type=click.Choice(["gen", "ir"]),
    help="The simulated GPU, or the reference interpreter.  [default: gen, or ir with --seed]",
)
@click.option(
    "--target", type=click.Choice(TARGET_NAMES), help=f"gen: build source for this.  [default: {DEFAULT_TARGET}]"
)
@click.option("--simd", type=click.Choice([8, 16]), help="gen: compile NIR at this width.")
@click.option("--dump-batch", is_flag=True, help="gen: print the batch buffer before running it.")
@click.option(
    "--subgroup-size",
    type=click.Choice([4, 8, 16, 32, 64, 128]),
    help="ir: invocations in a subgroup.  [default: the header's, or 16]",
)
@click.option("--check", is_flag=True, help="Report data races, uninitialised values and more, and go on after each.")
@click.option("--robust", is_flag=True, help="Out of bounds, read zero and write nothing, rather than fault.")
@click.option("--max-steps", type=click.IntRange(min=1), metavar="N", help="Fault after this many instructions.")
@build_options
def command(
    kernel: str,
    launch_path: str | None,
    seed: int | None,
    output: str | None,
    engine: str | None,
    target: str | None,
    simd: int | None,
    dump_batch: bool,
    subgroup_size: int | None,
    check: bool,
    robust: bool,
    max_steps: int | None,
    options: BuildOptions,
) -> None:
    """Run KERNEL: NIR text, a zebin, or OpenCL C, which needs ocloc.

    Without -o, the arrays that the kernel changed are printed. Input files are never changed.
    """
    if (launch_path is None) == (seed is None):
        raise click.UsageError("Give either --launch FILE, or --seed N for made-up inputs.")
    engine = engine or ("gen" if seed is None else "ir")
    gen_options = {"--target": target, "--simd": simd, "--dump-batch": dump_batch}
    ir_options = {"--subgroup-size": subgroup_size, "--seed": seed is not None}
    for option, value in (gen_options if engine == "ir" else ir_options).items():
        if value:
            raise click.UsageError(f"{option} does not apply to --engine {engine}.")
    if dump_batch and output is not None and is_standard_output(output):
        raise click.UsageError("--dump-batch prints to standard output, so -o must name a file.")
    if launch_path is None:
        shader = read_valid(kernel)
        launch, robust = make_up(shader, seed or 0, subgroup_size, robust)
    else:
        shader, launch = None, load_launch(launch_path)
    launch = with_options(launch, kernel, options)
    if output is not None:
        check_output(output, [*_source_files(kernel, launch.options), *launch.files], "an input of this run")
        check_binary_output(output)
    reports = Reports() if check else None
    mode = Mode(robust, max_steps, reports)
    try:
        if engine == "ir":
            results = interpret(shader or read_valid(kernel), launch, subgroup_size, mode)
        else:
            # What the kernel prints must not get into the results.
            with redirect_stdout(sys.stderr if output is not None and is_standard_output(output) else sys.stdout):
                results = simulate(kernel, launch, target, simd, dump_batch, mode)
    except Fault as fault:
        if reports is not None and fault.kind in Violations.survives:
            raise click.exceptions.Exit(1) from None  # It is among the reports.
        raise
    finally:
        if reports is not None:
            print_reports(kernel, reports)
    if output is not None:
        save_results(output, results)
    else:
        print_changes(launch, results)
    if reports:
        raise click.exceptions.Exit(1)


def _source_files(kernel: str, options: BuildOptions) -> list[PathLike]:
    """The kernel's file, and all that it includes."""
    if Path(kernel).suffix != ".cl":
        return [file_of(kernel)]
    from irval.ocloc.sources import read_sources

    return [kernel, *read_sources(Path(kernel), options).texts]
