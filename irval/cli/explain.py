"""`irval explain`: why a rule exists, and a shader that breaks it."""

import difflib
import os

import click

from irval.errors import InputError
from irval.validate.catalogue import RULES
from irval.validate.explain import explain, overview


@click.command()
@click.argument("rule", required=False)
def command(rule: str | None) -> None:
    """Give the reason for RULE, with a failing example. Without one, list the rules.

    RULE is the id in a diagnostic's brackets, such as alu-swizzle-range.
    """
    if rule is None:
        click.echo(overview(), nl=False)
        return
    name = rule.rpartition("[")[2].removesuffix("]").lower().replace("_", "-")  # Take `error[id]` as it was pasted.
    if name not in RULES:
        close = [known for known in RULES if name and name in known] or difflib.get_close_matches(name, RULES)
        hint = f"did you mean {', '.join(close[:6])}?" if close else "`irval explain` lists them all"
        raise InputError(f"there is no rule `{rule}`; {hint}")
    # Click drops the colour where the output is no terminal.
    click.echo(explain(RULES[name], color=not os.environ.get("NO_COLOR")), nl=False)
