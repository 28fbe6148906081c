"""`irval fmt`."""

import click

from irval.errors import InputError
from irval.ir import Shader, modernize
from irval.print.comments import commented_text
from irval.read import parse_log, require_whole
from irval.text import printable, shown_path


@click.command("fmt")
@click.argument("path")
def command(path: str) -> None:
    """Print the shaders in PATH in current Mesa syntax, without the log around them. `-` is standard input.

    Numbering and comments are kept, and so is whatever makes a shader invalid. The registers and source modifiers of
    Mesa before 23.2 become the instructions that replaced them. A shader with a syntax error or a cut is reported, and
    not printed.
    """
    separator, status = "", 0
    for shader in parse_log(path):
        try:
            modernize(require_whole(shader))
        except InputError as error:
            click.echo(printable(str(error)), err=True)
            status = error.exit_status
        else:
            click.echo(separator + printable(commented_text(shader)), nl=False)
            separator = "\n"
            _announce_mesa_errors(shader)
    raise SystemExit(status)


def _announce_mesa_errors(shader: Shader) -> None:
    """They belong to the log, and are not printed."""
    if (source := shader.source) is not None:
        for problem in source.problems:
            if problem.kind == "mesa-error":
                place = f"{shown_path(source.path)}:{problem.span.line}"
                click.echo(printable(f"{place}: note: Mesa's error is left out: {problem.message}"), err=True)
