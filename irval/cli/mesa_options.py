"""The options that name a Mesa build, which several commands share."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_OPTIONS = (
    click.option(
        "--mesa", "mesa_build", metavar="BUILD", help="A Meson build folder of Mesa, whose own code is to run."
    ),
    click.option(
        "-O",
        "--option",
        "compiler_options",
        multiple=True,
        metavar="NAME[=VALUE],...",
        help="Fields of Mesa's nir_shader_compiler_options. All are zero, but for max_unroll_iterations=32.",
    ),
    click.option(
        "--state",
        "statements",
        multiple=True,
        metavar="FACT",
        help="Something that Mesa needs and the text does not show, such as 'texture 1 = 2DArray'.",
    ),
    click.option(
        "--callbacks",
        "callback_files",
        multiple=True,
        metavar="FILE.c",
        help="C functions that the arguments of Mesa's passes may name.",
    ),
    click.option(
        "--mesa-timeout",
        type=click.FloatRange(0, 1e6, min_open=True),
        metavar="SECONDS",
        help="The processor time after which Mesa has hung on a shader.  [default: 20]",
    ),
)


def mesa_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the parameter `mesa`: an open `Mesa`, or None without --mesa."""

    @wraps(command)
    def with_mesa(
        *,
        mesa_build: str | None,
        compiler_options: tuple[str, ...],
        statements: tuple[str, ...],
        callback_files: tuple[str, ...],
        mesa_timeout: float | None,
        **others: Any,
    ) -> None:
        if mesa_build is None:
            if compiler_options or statements or callback_files or mesa_timeout:
                raise click.UsageError("-O, --state, --callbacks and --mesa-timeout need --mesa BUILD")
            return command(mesa=None, **others)
        from irval.mesa.bridge import DEFAULT_TIMEOUT, Mesa  # A command loads only what it uses.

        timeout = mesa_timeout or DEFAULT_TIMEOUT
        with Mesa(
            mesa_build, options=compiler_options, state=statements, callbacks=callback_files, timeout=timeout
        ) as mesa:
            return command(mesa=mesa, **others)

    for option in reversed(_OPTIONS):
        option(with_mesa)
    return with_mesa
