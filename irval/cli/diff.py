"""`irval diff`."""

import sys

import click

from irval.errors import IrvalError
from irval.ir import Shader, Source, modernize
from irval.print.diff import diff, diff_text
from irval.read import parse_announcing, require_whole
from irval.read.log.selection import select_pairs
from irval.text import printable
from irval.triage.blame import describe
from irval.triage.console import Console
from irval.triage.memory import collecting_between_shaders


@click.command("diff")
@click.argument("old", metavar="A")
@click.argument("new", metavar="B")
@click.option(
    "--context", type=click.IntRange(0), default=3, metavar="N", help="Show N lines around each change; 3 by default."
)
@click.option("--no-header", is_flag=True, help="Compare only variables and function bodies.")
def command(old: str, new: str, context: int, no_header: bool) -> None:
    """Compare two shaders, ignoring how their values and blocks are numbered.

    Two whole files are compared dump by dump. To take one dump out of a log:

    \b
      LOG:LINE     the dump at that line, or the next one
      LOG@NUMBER   the first is 1, and the last is -1
      LOG@PASS     the only dump after that pass

    Exit status: 0 the same; 1 different; 2 unreadable or cut short.
    """
    console, different = Console(), False
    with collecting_between_shaders():
        for before, after in select_pairs(old, new):
            text = _compare(before, after, context, not no_header, console.colour)
            console.write([text])
            different |= bool(text)
    sys.exit(IrvalError.exit_status if different else 0)


def _compare(old: Source | None, new: Source | None, context: int, header: bool, colour: bool) -> str:
    if old is None or new is None:
        return "".join(f"{printable(describe(only))}: no such dump in the other file\n" for only in (old, new) if only)
    hunks = diff(_shader(old), _shader(new), context=context, header=header)
    return diff_text(hunks, describe(old), describe(new), colour)


def _shader(source: Source) -> Shader:
    shader = require_whole(parse_announcing(source.copy()))
    modernize(shader)
    return shader
