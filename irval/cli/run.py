"""`irval run`. Each engine is imported only when chosen, so that neither waits for the other to load."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click
import numpy as np

from irval.backend_gen.isa.targets import DEFAULT_TARGET, TARGET_NAMES
from irval.checkers.reports import Reports
from irval.checkers.violations import Violations
from irval.cli.building import build_options, with_options
from irval.errors import InputError
from irval.files import PathLike, check_binary_output, check_output, is_standard_output
from irval.ir import Shader
from irval.launch.faults import Fault
from irval.launch.files import load_launch
from irval.launch.model import Array, Buffer, Launch
from irval.launch.options import BuildOptions
from irval.launch.results import save_results
from irval.read.log.selection import file_of
from irval.text import printable, printable_line, shown_path

_NOT_NIR = (".zebin", ".bin", ".cl")
_MOST_PRINTED = 256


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
        shader = _read_valid(kernel)
        launch, robust = _make_up(shader, seed or 0, subgroup_size, robust)
    else:
        shader, launch = None, load_launch(launch_path)
    launch = with_options(launch, kernel, options)
    if output is not None:
        check_output(output, [*_source_files(kernel, launch.options), *launch.files], "an input of this run")
        check_binary_output(output)
    reports = Reports() if check else None
    try:
        if engine == "ir":
            results = _interpret(shader or _read_valid(kernel), launch, subgroup_size, robust, max_steps, reports)
        else:
            # What the kernel prints must not get into the results.
            with redirect_stdout(sys.stderr if output is not None and is_standard_output(output) else sys.stdout):
                results = _simulate(kernel, launch, target, simd, dump_batch, robust, max_steps, reports)
    except Fault as fault:
        if reports is not None and fault.kind in Violations.survives:
            raise click.exceptions.Exit(1) from None  # It is among the reports.
        raise
    finally:
        if reports is not None:
            _print_reports(kernel, reports)
    if output is not None:
        save_results(output, results)
    else:
        _print_changes(launch, results)
    if reports:
        raise click.exceptions.Exit(1)


def _print_reports(kernel: str, reports: Reports) -> None:
    for report in reports:
        click.echo(printable(str(report)), err=True)
    if reports.unchecked:
        missing = "; ".join(reports.unchecked)
        click.echo(f"{shown_path(kernel)}: note: not checked: {missing}. Check its source for those.", err=True)


def _source_files(kernel: str, options: BuildOptions) -> list[PathLike]:
    """The kernel's file, and all that it includes."""
    if Path(kernel).suffix != ".cl":
        return [file_of(kernel)]
    from irval.ocloc.sources import read_sources

    return [kernel, *read_sources(Path(kernel), options).texts]


def _read_valid(path: str) -> Shader:
    from irval.read import parse_file
    from irval.validate import validate

    if Path(path).suffix in _NOT_NIR:
        raise InputError(f"{shown_path(path)}: the interpreter runs only NIR text; use --engine gen, with --launch")
    shader = parse_file(path)
    validate(shader, edited=False).raise_if_failed()
    return shader


def _make_up(shader: Shader, seed: int, subgroup_size: int | None, robust: bool) -> tuple[Launch, bool]:
    """A launch, and whether the run has to be robust."""
    from irval.interp.seeded_run import runnable_launch

    launch, excused = runnable_launch(shader, seed, subgroup_size, robust)
    if excused:
        note = f"this access may be bad only because of a made-up address, so the run is robust: {excused.problem}"
        click.echo(printable_line(f"{excused.place}: note: {note}"), err=True)
    return launch, robust or excused is not None


def _interpret(
    shader: Shader,
    launch: Launch,
    subgroup_size: int | None,
    robust: bool,
    max_steps: int | None,
    reports: Reports | None,
) -> dict[str, Array]:
    from irval.interp.checking import check
    from irval.interp.runner import MAX_STEPS, Results, run

    steps = max_steps or MAX_STEPS
    if reports is None:
        results: dict[str, Array] = run(shader, launch, subgroup_size=subgroup_size, robust=robust, max_steps=steps)
    else:
        results = check(
            shader, launch, subgroup_size=subgroup_size, robust=robust, max_steps=steps, reports=reports
        ).outputs
    if isinstance(results, Results) and results.opaque:
        names = ", ".join(sorted(results.opaque))
        click.echo(printable_line(f"note: the results rest on made-up stand-ins for: {names}"), err=True)
    return results


def _simulate(
    path: str,
    launch: Launch,
    target: str | None,
    simd: int | None,
    dump_batch: bool,
    robust: bool,
    max_steps: int | None,
    reports: Reports | None,
) -> dict[str, Array]:
    from irval.device import Job, load_kernel, run
    from irval.device.state import DEFAULT_MAX_STEPS

    checking = reports is not None or robust
    kernel = load_kernel(
        path, launch.kernel, target=target or DEFAULT_TARGET, simd=simd, options=launch.options, checking=checking
    )
    if target not in (None, kernel.binary.target):
        raise InputError(f"{shown_path(path)}: built for {kernel.binary.target}, not {target}")
    if simd not in (None, kernel.info.simd_size):
        raise InputError(
            f"{shown_path(path)}: built at SIMD{kernel.info.simd_size}; --simd sets the width of NIR text only"
        )
    if dump_batch:
        click.echo(printable(Job(kernel, launch).dump_batch()))
    if reports is not None:
        from irval.device.runtime.checking import check

        return check(kernel, launch, max_steps=max_steps or DEFAULT_MAX_STEPS, robust=robust, reports=reports).outputs
    if robust:
        from irval.device.runtime.checking import run_robustly

        return run_robustly(kernel, launch, max_steps=max_steps or DEFAULT_MAX_STEPS)
    return run(kernel, launch, max_steps=max_steps or DEFAULT_MAX_STEPS)


def _print_changes(launch: Launch, results: dict[str, Array]) -> None:
    before = {buffer.name: buffer for buffer in launch.buffers}
    changed = {name: array for name, array in results.items() if name not in before or _differs(before[name], array)}
    for name, array in changed.items():
        click.echo(printable_line(f"{name}: {array.dtype}{list(array.shape)}"))
        click.echo(printable(np.array2string(array.view(_without_text(array.dtype)), threshold=_MOST_PRINTED)))
    if not changed:
        click.echo("The kernel changed no array.")


def _without_text(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """With numbers in place of a record's Unicode fields, in which a kernel may leave what is no character."""
    if dtype.kind == "U":
        return np.dtype((f"{dtype.byteorder}u4", (dtype.itemsize // 4,)))
    if dtype.subdtype:
        return np.dtype((_without_text(dtype.base), dtype.shape))
    if not (dtype.names and dtype.fields):
        return dtype
    formats = [_without_text(dtype[name]) for name in dtype.names]
    offsets = [dtype.fields[name][1] for name in dtype.names]
    return np.dtype({"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize})


def _differs(buffer: Buffer, array: Array) -> bool:
    """By their bytes, so that a NaN equals itself."""
    return buffer.to_bytes(copy=False).data != Buffer(buffer.name, array).to_bytes(copy=False).data
