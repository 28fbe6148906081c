"""`irval debug`."""

import sys
from collections.abc import Sequence

import click
from attrs import evolve

from irval.backend_gen.isa.targets import DEFAULT_TARGET, TARGET_NAMES
from irval.cli.building import build_options, with_options
from irval.debug import Session
from irval.debug.attach.command import Command
from irval.debug.attach.debuggee import AttachedCommand
from irval.debug.attach.process import Streams
from irval.debug.debuggee import Debuggee, SingleLaunch
from irval.debug.prompt.terminal import run_prompt
from irval.device import load_launch
from irval.device.state import DEFAULT_MAX_STEPS
from irval.launch.options import BuildOptions
from irval.opencl.debugging import on_platform
from irval.read.log.selection import file_of


class _KeepsOrder(click.Command):
    """`-ex` and `-x` run in the order in which they were given, which click's own result does not keep."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        rest = super().parse_args(ctx, args)
        lines = iter(ctx.params["commands"])
        scripts = (f"source {path}" for path in ctx.params.pop("scripts"))
        given = {"commands": lines, "scripts": scripts}
        ctx.params["commands"] = [next(given[each.name]) for each in order if each.name in given]
        return rest


@click.command("debug", cls=_KeepsOrder)
@click.argument("words", nargs=-1, metavar="KERNEL --launch FILE | -- COMMAND...")
@click.option("--launch", "launch_path", metavar="FILE", help="The grid and the arrays, as JSON.")
@click.option("-ex", "--ex", "commands", multiple=True, metavar="LINE", help="Run a command first. Repeatable.")
@click.option("-x", "--command", "scripts", multiple=True, metavar="FILE", help="Run the commands in a file likewise.")
@click.option("--check", is_flag=True, help="Stop at each report of `irval run --check`, in the guilty work item.")
@click.option("--batch", "-batch", is_flag=True, help="Leave after those commands, with no prompt.")
@click.option(
    "--kernel", "kernels", multiple=True, metavar="NAME", help="Debug only this kernel. Repeatable with a COMMAND."
)
@click.option("--target", type=click.Choice(TARGET_NAMES), help=f"Build source for this.  [default: {DEFAULT_TARGET}]")
@click.option("--simd", type=click.Choice([8, 16]), help="Compile NIR at this width.")
@click.option("--max-steps", type=click.IntRange(min=1), metavar="N", help="Fault after this many instructions.")
@build_options
@click.pass_context
def command(
    context: click.Context,
    words: Sequence[str],
    launch_path: str | None,
    commands: Sequence[str],
    check: bool,
    batch: bool,
    kernels: Sequence[str],
    target: str | None,
    simd: int | None,
    max_steps: int | None,
    options: BuildOptions,
) -> None:
    """Debug KERNEL with GDB's commands, or the kernels that COMMAND launches through OpenCL or irval's API.

    KERNEL is a zebin, or NIR text or OpenCL C, which are built with -g. Type `help` at the prompt.
    """
    debuggee: Debuggee
    if launch_path is not None:
        if len(words) != 1 or len(kernels) > 1:
            raise click.UsageError("With --launch, give exactly one kernel.")
        launch = with_options(load_launch(launch_path), words[0], options)
        launch = evolve(launch, kernel=kernels[0]) if kernels else launch
        limit = max_steps or DEFAULT_MAX_STEPS
        session = Session.open(
            words[0], launch, target=target or DEFAULT_TARGET, simd=simd, max_steps=limit, check=check
        )
        debuggee = SingleLaunch(session)
    elif not words or file_of(words[0]).endswith((".nir", ".cl", ".zebin")):
        raise click.UsageError("Give KERNEL --launch FILE, or -- COMMAND.")
    elif simd or options:
        raise click.UsageError("--simd and build options need --launch.")
    else:
        # Standard input that is no terminal holds the prompt's commands, which the command must not swallow.
        streams = Streams(shares_input=batch or bool(sys.stdin and sys.stdin.isatty()))
        debuggee = AttachedCommand(on_platform(Command(words, kernels, check, target, max_steps)), streams)
    context.exit(run_prompt(debuggee, commands, batch))
