"""`irval opt`."""

import os
import sys
from contextlib import redirect_stdout

import click

from irval.cli.checking import rules_option
from irval.passes.pipeline import PASSES
from irval.passes.runner import find_pass, run_passes
from irval.print.printer import to_text
from irval.read import parse_log
from irval.text import printable
from irval.validate.report import ValidationError
from irval.validate.user_code import load_rules


@click.command("opt", epilog=f"Passes: {', '.join(PASSES)}.")
@click.argument("path", metavar="FILE")
@click.option(
    "-p", "--passes", "lists", multiple=True, required=True, metavar="PASS,PASS", help="The passes to run, in order."
)
@rules_option
def command(path: str, lists: tuple[str, ...], rules: tuple[str, ...]) -> None:
    """Run passes over each shader in FILE, validating after each pass, and print the result. `-` is standard input.

    A pass is one of those below, or `module:function` for your own, which is looked for in the current folder too.
    It takes a shader, changes it in place and returns whether it did. What it prints goes to standard error.

    The result must keep the rules of --rules. The input need not.
    """
    names = [name.strip() for listed in lists for name in listed.split(",")]
    if any(":" in name for name in names):
        sys.path.insert(0, os.getcwd())
    with redirect_stdout(sys.stderr):
        for name in names:  # A wrong name is reported before any input is read.
            find_pass(name)
    separator = ""
    statuses = set()
    for shader in parse_log(path):
        try:
            with redirect_stdout(sys.stderr):
                run_passes(shader, names, checks=load_rules(rules))
        except ValidationError as error:
            click.echo(printable(str(error)), err=True)
            statuses.add(error.exit_status)
        else:
            click.echo(separator + printable(to_text(shader)), nl=False)
            separator = "\n"
    raise SystemExit(min(statuses, default=0))
