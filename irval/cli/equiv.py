"""`irval equiv`."""

import shlex
import sys

import click

from irval.errors import InputError, IrvalError
from irval.interp.equivalence.comparison import compare
from irval.interp.equivalence.rules import Allowances
from irval.interp.equivalence.verdicts import CannotCompare
from irval.interp.equivalence.witness import Different
from irval.ir import Shader, Source
from irval.launch.files import load_launch
from irval.read import parse_announcing, require_whole
from irval.read.log.selection import select_two
from irval.text import printable
from irval.triage.blame import describe
from irval.validate import validate

_EFFORT = 6


@click.command("equiv")
@click.argument("old", metavar="A")
@click.argument("new", metavar="B")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Make up other inputs; 0 by default.")
@click.option("--launch", "launch_path", metavar="FILE", help="Run both on this launch, and make up nothing.")
@click.option("--save", metavar="DIR", help="Write a witness there, as launch files for `irval run` and `irval debug`.")
@click.option("--linking", is_flag=True, help="B may drop and move the variables between stages.")
@click.option("--bit-exact", is_flag=True, help="Allow no inexact rewrite of floats.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Give up a run of A after N steps.")
def command(
    old: str,
    new: str,
    seed: int | None,
    launch_path: str | None,
    save: str | None,
    linking: bool,
    bit_exact: bool,
    max_steps: int | None,
) -> None:
    """Run two shaders on the same made-up inputs, and tell whether B does only what A may do.

    Each is a file with one shader, or a dump of a log: LOG@NUMBER, LOG@PASS or LOG:LINE.

    Exit status: 0 no difference found; 1 different; 2 cannot compare.
    """
    if seed is not None and launch_path is not None:
        raise click.UsageError("--seed makes up inputs and --launch gives them; choose one")
    before, after = map(_valid_shader, select_two(old, new))
    launch = None if launch_path is None else load_launch(launch_path)
    allow = Allowances(inexact=not bit_exact, linking=linking)
    verdict = compare(before, after, launch=launch, seed=seed or 0, effort=_EFFORT, allow=allow, max_steps=max_steps)
    if not isinstance(verdict, Different):
        click.echo(printable(str(verdict)))
        sys.exit(InputError.exit_status if isinstance(verdict, CannotCompare) else 0)
    titles = f"A, {old}", f"B, {new}"
    click.echo(printable(f"different: {verdict}\n\n{verdict.explain(titles)}"))
    if save is not None:
        paths = verdict.save(save)
        click.echo("\nTo see it again:")
        for dump, path in zip((old, new), paths, strict=True):
            click.echo(printable("  " + shlex.join(["irval", "run", dump, "--engine", "ir", "--launch", str(path)])))
    sys.exit(IrvalError.exit_status)


def _valid_shader(source: Source) -> Shader:
    shader = require_whole(parse_announcing(source.copy()))
    if not validate(shader).ok:
        raise InputError(f"{describe(source)}: cannot compare an invalid shader; `irval check` shows what is wrong")
    return shader
