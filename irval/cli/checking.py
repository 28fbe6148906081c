"""The options that `irval check`, `blame` and `dumps` share."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import TypeVar

import click

from irval.errors import InputError
from irval.ir.signatures import SIGNATURES
from irval.read.log.selection import file_of
from irval.text import printable
from irval.triage.own_rules import did_you_mean, own_rules
from irval.triage.verdict import Options
from irval.validate.diagnostics import READING_RULES
from irval.validate.versions import parse_version

_Command = TypeVar("_Command", bound=Callable[..., None])
_MOST_JOBS = 256


def _known_rules(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    rules = tuple(rule.strip() for value in values for rule in value.split(","))
    for rule in rules:
        if rule in READING_RULES:
            raise click.BadParameter(f"`{rule}` cannot be ignored: it says that part of a dump was not checked")
        if own_rules([rule]) and not ctx.params.get("rules"):  # A user's rule tells its id only when it fails.
            hint = did_you_mean(rule) or "`irval explain` lists the rules"
            raise click.BadParameter(printable(f"there is no rule `{rule}`; {hint}"))
    return rules


def _known_version(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is not None:
        try:
            parse_version(value)
        except InputError as error:
            raise click.BadParameter(printable(str(error))) from None
    return value


def _loadable_rules(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    if not values:
        return ()
    from irval.validate.user_code import load_rules  # Only a run with --rules pays for it.

    names = tuple(dict.fromkeys(name.strip() for value in values for name in value.split(",")))
    sys.path.insert(0, os.getcwd())
    with redirect_stdout(sys.stderr):
        load_rules(names)
    return names


def _whole_log(ctx: click.Context, param: click.Parameter, value: str) -> str:
    if file_of(value) != value:
        raise click.UsageError("Give the whole log, with no @ or line.")
    return value


log_argument = click.argument(
    "log", type=click.Path(dir_okay=False, readable=False, allow_dash=True), callback=_whole_log
)

rules_option = click.option(
    "--rules",
    metavar="MODULE:NAME",
    multiple=True,
    is_eager=True,  # --ignore asks whether there are any.
    callback=_loadable_rules,
    help="Also apply your own rule, or list of rules. The module is looked for in the current folder too. Repeatable.",
)

_OPTIONS = [
    rules_option,
    click.option("--strict", is_flag=True, help="Treat warnings as errors."),
    click.option(
        "--ignore", metavar="RULE", multiple=True, callback=_known_rules, help="Do not report this rule. Repeatable."
    ),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(0, _MOST_JOBS),
        metavar="N",
        help="Check on N cores; 0 is all of them. By default a big file gets all, and a pipe one.",
    ),
    click.option(
        "--mesa-version",
        metavar="X.Y",
        callback=_known_version,
        help="Apply the rules of this Mesa, such as 26.1. By default, the oldest that could have printed each dump.",
    ),
    click.option(
        "--divergence",
        is_flag=True,
        help="Report a `con` value that is computed from a `div` one. Use it only where the marks are current.",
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


def make_options(
    strict: bool,
    ignore: tuple[str, ...],
    mesa_src: str | None,
    mesa_version: str | None,
    divergence: bool,
    rules: tuple[str, ...],
) -> Options:
    """A command passes on the values of these options as it gets them."""
    signatures = SIGNATURES
    if mesa_src is not None:
        from irval.mesa.source_tree import load_signatures  # No other path loads the code that runs a tree's files.

        signatures = load_signatures(mesa_src)
    return Options(strict, ignore, signatures, mesa_version, divergence, rules)
