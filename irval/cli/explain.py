"""`irval explain`: why a rule exists, and a shader that breaks it; or what an error of Mesa's means."""

import difflib
import os

import click

from irval.errors import InputError
from irval.validate.catalogue import RULES
from irval.validate.explain import explain, explain_mesa_error, overview
from irval.validate.mesa_conditions import errors_in, look_up


@click.command()
@click.argument("words", metavar="[RULE]", nargs=-1)
def command(words: tuple[str, ...]) -> None:
    """Give the reason for RULE, with a failing example. Without one, list the rules.

    RULE is the id in a diagnostic's brackets, such as alu-swizzle-range. It may also be an error of Mesa's own
    validator, in quotes: 'error: state->nr_tagged_srcs == 0 (nir_validate.c:1823)', or the condition alone.
    """
    if not words:
        click.echo(overview(), nl=False)
        return
    text = " ".join(words)
    color = not os.environ.get("NO_COLOR")  # Click drops the colour where the output is no terminal.
    name = text.rpartition("[")[2].removesuffix("]").lower().replace("_", "-")  # Take `error[id]` as it was pasted.
    if name in RULES:
        click.echo(explain(RULES[name], color), nl=False)
        return
    matches = dict.fromkeys(look_up(error) for error in errors_in(text))
    if any(matches) or "nir_validate.c" in text:
        click.echo("\n".join(explain_mesa_error(match, color) for match in matches if match), nl=False)
        if None in matches:
            which = "one of these conditions" if len(matches) > 1 else "this condition"
            raise InputError(f"irval does not know {which} of Mesa's; it knows those of Mesa 22.3, 25.0 and 26.1")
    else:
        close = [known for known in RULES if name and name in known] or difflib.get_close_matches(name, RULES)
        hint = f"did you mean {', '.join(close[:6])}?" if close else "`irval explain` lists them all"
        raise InputError(f"there is no rule `{text}`; {hint}")
