"""The options that `irval check` and `irval blame` share."""

from collections.abc import Callable
from typing import TypeVar

import click

from irval.text import printable
from irval.triage.verdict import Options
from irval.validate.diagnostics import READING_RULES

_Command = TypeVar("_Command", bound=Callable[..., None])
_MOST_JOBS = 256


def _known_rules(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    if not values:
        return ()
    from difflib import get_close_matches  # Only a run with --ignore pays for these two.

    from irval.validate.catalogue import RULES

    rules = tuple(rule.strip() for value in values for rule in value.split(","))
    for rule in rules:
        if rule in READING_RULES:
            raise click.BadParameter(f"`{rule}` cannot be ignored: it says that part of a dump was not checked")
        if rule not in RULES:
            close = get_close_matches(rule, RULES, n=1)
            hint = f"did you mean `{close[0]}`?" if close else "`irval explain` lists the rules"
            raise click.BadParameter(printable(f"there is no rule `{rule}`; {hint}"))
    return rules


_OPTIONS = [
    click.option("--strict", is_flag=True, help="Treat warnings as errors."),
    click.option(
        "--ignore", metavar="RULE", multiple=True, callback=_known_rules, help="Do not report this rule. Repeatable."
    ),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(0, _MOST_JOBS),
        default=1,
        metavar="N",
        help="Check on N cores; 0 is all of them. The output is the same.",
    ),
    click.option(
        "--mesa-src",
        metavar="DIR",
        help="Take opcode and intrinsic signatures from this Mesa tree. This RUNS its nir_opcodes.py and "
        "nir_intrinsics.py, so name only a tree that you trust.",
    ),
]


def checking_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def make_options(strict: bool, ignore: tuple[str, ...], mesa_src: str | None) -> Options:
    if mesa_src is None:
        return Options(strict, ignore)
    from irval.mesa.source_tree import load_signatures  # No other path loads the code that runs a tree's files.

    return Options(strict, ignore, load_signatures(mesa_src))
