"""How `irval run` drives each engine. Each is imported only when chosen, so that neither waits for the other."""

from pathlib import Path
from typing import NamedTuple

import click

from irval.backend_gen.isa.targets import DEFAULT_TARGET
from irval.checkers.reports import Reports
from irval.errors import InputError
from irval.ir import Shader
from irval.launch.model import Array, Launch
from irval.text import printable, printable_line, shown_path

_NOT_NIR = (".zebin", ".bin", ".cl")


class Mode(NamedTuple):
    """The options that both engines take. A run is checked if it has `reports` to add to."""

    robust: bool
    max_steps: int | None
    reports: Reports | None


def read_valid(path: str) -> Shader:
    from irval.read import parse_file
    from irval.validate import validate

    if Path(path).suffix in _NOT_NIR:
        raise InputError(f"{shown_path(path)}: the interpreter runs only NIR text; use --engine gen, with --launch")
    shader = parse_file(path)
    validate(shader, edited=False).raise_if_failed()
    return shader


def make_up(shader: Shader, seed: int, subgroup_size: int | None, robust: bool) -> tuple[Launch, bool]:
    """A launch, and whether the run has to be robust."""
    from irval.interp.seeded_run import runnable_launch

    launch, excused = runnable_launch(shader, seed, subgroup_size, robust)
    if excused:
        note = f"this access may be bad only because of what irval made up, so the run is robust: {excused.problem}"
        click.echo(printable_line(f"{excused.place}: note: {note}"), err=True)
    return launch, robust or excused is not None


def interpret(shader: Shader, launch: Launch, subgroup_size: int | None, mode: Mode) -> dict[str, Array]:
    from irval import interp
    from irval.interp.runner import MAX_STEPS, Results

    robust, steps = mode.robust, mode.max_steps or MAX_STEPS
    if mode.reports is None:
        results: dict[str, Array] = interp.run(
            shader, launch, subgroup_size=subgroup_size, robust=robust, max_steps=steps
        )
    else:
        from irval.interp.checking import check

        results, _ = check(
            shader, launch, subgroup_size=subgroup_size, robust=robust, max_steps=steps, reports=mode.reports
        )
    if isinstance(results, Results) and results.opaque:
        names = ", ".join(sorted(results.opaque))
        click.echo(printable_line(f"note: the results rest on made-up stand-ins for: {names}"), err=True)
    return results


def simulate(
    path: str, launch: Launch, target: str | None, simd: int | None, dump_batch: bool, mode: Mode
) -> dict[str, Array]:
    from irval.device import Job, load_kernel, run
    from irval.device.state import DEFAULT_MAX_STEPS

    checking, steps = mode.reports is not None or mode.robust, mode.max_steps or DEFAULT_MAX_STEPS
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
    if mode.reports is not None:
        from irval.device.runtime.checking import check

        return check(kernel, launch, max_steps=steps, robust=mode.robust, reports=mode.reports).outputs
    if mode.robust:
        from irval.device.runtime.checking import run_robustly

        return run_robustly(kernel, launch, max_steps=steps)
    return run(kernel, launch, max_steps=steps)
