"""`irval lsp`."""

import os
import sys
from importlib.util import find_spec
from typing import Any

import click

from irval.cli.checking import checking_options, make_options
from irval.errors import InputError

_OUTPUT, _ERRORS = 1, 2


@click.command("lsp")
@checking_options
def command(**options: Any) -> None:
    """Serve the Language Server Protocol on standard input and output. An editor starts this.

    The options are those of `irval check`, and decide which diagnostics the editor shows.
    """
    if find_spec("pygls") is None:
        raise InputError("the language server needs pygls: run `pip install '.[lsp]'` in your checkout of irval")
    from irval.lsp.server import serve

    with open(os.dup(_OUTPUT), "wb") as replies:
        os.dup2(_ERRORS, _OUTPUT)  # Whatever else prints, such as a user's rule, must not get into the protocol.
        was_shut_down = serve(make_options(**options), sys.stdin.buffer, replies)
    sys.exit(0 if was_shut_down else 1)


command.params = [option for option in command.params if option.name != "jobs"]  # An edit concerns only one dump.
