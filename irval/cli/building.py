"""OpenCL's build options on the command line, for the commands that take a kernel and a launch."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from attrs import evolve

from irval.launch.model import Launch
from irval.launch.options import BuildOptions

_OPTIONS = (
    click.option("-D", "macros", multiple=True, metavar="NAME[=VALUE]", help="OpenCL C: define a macro. Repeatable."),
    click.option("-I", "folders", multiple=True, metavar="DIR", help="OpenCL C: look here for includes. Repeatable."),
    click.option("-cl-std", "--cl-std", "standard", metavar="VERSION", help="OpenCL C: its version, such as CL2.0."),
    click.option("--options", "text", multiple=True, metavar="TEXT", help="OpenCL C: any of its build options."),
)


def build_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. It gets them together, as `options`."""

    @wraps(command)
    def gathering(
        *args: Any, macros: list[str], folders: list[str], standard: str | None, text: list[str], **rest: Any
    ) -> None:
        words = [word for flag, values in (("-D", macros), ("-I", folders)) for each in values for word in (flag, each)]
        if standard is not None:
            words.append(f"-cl-std={standard}")
        command(*args, options=BuildOptions.parse(" ".join(text)) + BuildOptions.from_words(words), **rest)

    decorated: Callable[..., None] = gathering
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def with_options(launch: Launch, kernel: str, options: BuildOptions) -> Launch:
    """The launch with the command line's options after its own."""
    if options and Path(kernel).suffix != ".cl":
        raise click.UsageError("-D, -I, -cl-std and --options apply only to a .cl file.")
    return evolve(launch, options=launch.options + options)
