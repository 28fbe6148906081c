"""`irval dap`."""

import os
import signal
from contextlib import suppress
from functools import partial

import click

from irval.debug.dap.adapter import serve
from irval.opencl.debugging import on_platform

_INPUT, _OUTPUT, _ERRORS = range(3)


@click.command("dap")
def command() -> None:
    """Serve the Debug Adapter Protocol on standard input and output. An editor starts this."""
    # nvim-dap ends an adapter with SIGINT, and shows any status but 0 as an error.
    with suppress(KeyboardInterrupt), open(os.dup(_OUTPUT), "wb") as output:
        os.dup2(_ERRORS, _OUTPUT)  # Whatever else prints, such as a compiler, must not get into the protocol.
        serve(partial(os.read, _INPUT, 1 << 16), output, on_platform)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
