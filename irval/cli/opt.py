"""`irval opt`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import pairwise
from typing import TYPE_CHECKING

import click

from irval.cli.checking import rules_option
from irval.cli.mesa_options import mesa_options
from irval.errors import InputError
from irval.ir.nodes import Shader
from irval.mesa.calls import split_passes
from irval.mesa.errors import MesaFailure, Refused
from irval.print.printer import to_text
from irval.read import parse_log
from irval.text import printable
from irval.validate import validate
from irval.validate.report import ValidationError
from irval.validate.state import Checks
from irval.validate.user_code import load_rules

if TYPE_CHECKING:
    from irval.mesa.bridge import Mesa

_PROGRESS = {True: "progress", False: "no progress", None: "returns nothing"}


class _Opt(click.Command):
    """irval's own passes load NumPy, which Mesa's do not need. So this module imports them only where they are used."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from irval.passes.pipeline import PASSES

        self.epilog = f"irval's passes: {', '.join(PASSES)}."
        super().format_epilog(ctx, formatter)


@click.command("opt", cls=_Opt)
@click.argument("path", metavar="FILE")
@click.option(
    "-p", "--passes", "lists", multiple=True, required=True, metavar="PASS,PASS", help="The passes to run, in order."
)
@rules_option
@mesa_options
def command(path: str, lists: tuple[str, ...], rules: tuple[str, ...], mesa: Mesa | None) -> None:
    """Run passes over each shader in FILE, validating after each pass, and print the result. `-` is standard input.

    A pass is one of those below, or `module:function` for your own, which is looked for in the current folder too.
    It takes a shader, changes it in place and returns whether it did. What it prints goes to standard error.

    With --mesa, a pass is any of that build's, and its progress goes to standard error. Arguments are written as in C,
    by position or by name. An empty list of passes sends the shader to Mesa and back.

    \b
      nir_opt_cse,nir_opt_dce
      nir_opt_sink(nir_move_const_undef|nir_move_copies)
      nir_lower_tex({lower_txp=~0})
      nir_lower_io(modes=nir_var_shader_in, type_size=type_size_vec4, options=0)

    The result must keep the rules of --rules. The input need not.
    """
    names = [name for listed in lists if listed or mesa is None for name in split_passes(listed)]
    with redirect_stdout(sys.stderr):  # A wrong name is reported before any input is read.
        if mesa is None:
            _check_passes(names)
        else:
            mesa.check_passes(names)
    separator = ""
    statuses = set()
    for shader in parse_log(path):
        try:
            with redirect_stdout(sys.stderr):
                checks = load_rules(rules)
                text = _run(shader, names, checks) if mesa is None else _run_in_mesa(mesa, shader, names, checks)
        except (ValidationError, MesaFailure, Refused) as error:
            click.echo(printable(str(error)), err=True)
            statuses.add(error.exit_status)
        else:
            click.echo(separator + printable(text), nl=False)
            separator = "\n"
    raise SystemExit(min(statuses, default=0))


def _check_passes(names: Sequence[str]) -> None:
    from irval.passes.runner import find_pass

    if any(":" in name for name in names):
        sys.path.insert(0, os.getcwd())
    for name in names:
        if name.startswith("nir_") and ":" not in name:
            raise InputError(f"{name} is no pass of irval's; to run Mesa's, name its build folder with --mesa BUILD")
        find_pass(name)


def _run(shader: Shader, names: Sequence[str], checks: Checks) -> str:
    from irval.passes.runner import run_passes

    run_passes(shader, names, checks=checks)
    return to_text(shader)


def _run_in_mesa(mesa: Mesa, shader: Shader, names: Sequence[str], checks: Checks) -> str:
    validate(shader).raise_if_failed()
    result = mesa.run(shader, names, honest=False)
    if result.output:
        click.echo(printable(result.output.removesuffix("\n")), err=True)
    for name, progress, texts in zip(names, result.progress, pairwise(result.texts), strict=True):
        hidden = ", it says, but it changed the shader" if progress is False and result.differ(*texts) else ""
        click.echo(printable(f"{name}: {_PROGRESS[progress]}{hidden}"), err=True)
    if checks:
        validate(result.shader, checks=checks).raise_if_failed(names[-1] if names else None)
    return result.text.rstrip() + "\n"
