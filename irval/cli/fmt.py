"""`irval fmt`."""

import click

from irval.ir import modernize
from irval.print.printer import to_text
from irval.read import ParseError, parse_log, require_whole
from irval.text import printable


@click.command("fmt")
@click.argument("path")
def command(path: str) -> None:
    """Print the shaders in PATH in current Mesa syntax, without the log around them. `-` is standard input.

    Numbering is kept, and so is whatever makes a shader invalid. The registers and source modifiers of Mesa before 23.2
    become the instructions that replaced them. A shader with a syntax error or a cut is reported, and not printed.
    """
    separator, status = "", 0
    for shader in parse_log(path):
        try:
            modernize(require_whole(shader))
        except ParseError as error:
            click.echo(printable(str(error)), err=True)
            status = error.exit_status
        else:
            click.echo(separator + printable(to_text(shader)), nl=False)
            separator = "\n"
    raise SystemExit(status)
