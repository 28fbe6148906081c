"""The `irval` command. Each subcommand is the `command` of the module of its name, loaded only when called."""

import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from irval.cli.signals import ending_by_exception
from irval.collector import collector_paused
from irval.errors import InputError, InternalError, IrvalError, bug_report
from irval.text import printable, printable_line

COMMANDS = {
    "check": "Validate NIR dumps and show each failure in place.",
    "explain": "Give the reason for a rule, with a failing example.",
    "fmt": "Print a file's shaders in current Mesa syntax.",
    "dumps": "List the dumps of a log, so that a command can take one as LOG@N.",
    "blame": "Name the first pass that made a shader invalid, or changed its meaning.",
    "view": "Write a log as one HTML page, with each pass's dump, diff and control flow.",
    "diff": "Compare two shaders, ignoring how they are numbered.",
    "equiv": "Run two shaders on the same inputs, and show where they differ.",
    "opt": "Run passes over a shader, validating after each.",
    "reduce": "Shrink a shader while a command still finds it interesting.",
    "fuzz": "Feed many shaders through passes, and save each distinct failure.",
    "replay": "Replay a blamed step in a build of Mesa, and reduce its shader.",
    "export": "Write a shader as a nir_builder test for Mesa's own tree.",
    "compile": "Compile a compute shader to Intel Gen code.",
    "disasm": "Disassemble Intel Gen code.",
    "run": "Run a kernel on the simulated GPU or the interpreter.",
    "exec": "Run an OpenCL program with the simulated GPU as its only platform.",
    "debug": "Debug a kernel with GDB's commands.",
    "dap": "Serve the Debug Adapter Protocol to an editor.",
    "lsp": "Serve the Language Server Protocol to an editor.",
}
INTERRUPTED = 130  # What a shell reports for SIGINT.
PIPE_CLOSED = 141  # Likewise for SIGPIPE.
_YOUNG_OBJECTS = 50_000  # At Python's 700, the collector runs over and over while modules load.


class _Commands(click.Group):
    """Loads a subcommand when it is called, and turns whatever it raises into a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with collector_paused():
            command: click.Command = importlib.import_module(f"irval.cli.{cmd_name}").command
            gc.freeze()  # Modules stay to the end, so no collection need ever walk them.
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _harmless_usage_errors():
            return super().parse_args(ctx, args)

    @ending_by_exception()
    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(_YOUNG_OBJECTS)
        atexit.register(gc.freeze)  # The collections that Python runs on exit would add a sixth to a short command.
        if sys.stdout is None:
            ctx.fail("standard output is closed")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            try:
                with _harmless_usage_errors():
                    return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except IrvalError as error:
            _fail(ctx, str(error), error.exit_status)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(PIPE_CLOSED)
        except OSError as error:
            _discard_output()
            _fail(ctx, str(error), InputError.exit_status)
        except MemoryError:
            _fail(ctx, "out of memory", InputError.exit_status)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            _fail(ctx, bug_report(error), InternalError.exit_status)


@contextmanager
def _harmless_usage_errors() -> Iterator[None]:
    """click repeats the words that it does not expect, and one may be a file's name with escapes in it."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        raise click.UsageError(printable_line(error.format_message()), error.ctx) from None


def _fail(ctx: click.Context, message: str, exit_status: int) -> NoReturn:
    click.echo(printable(f"irval: {message}"), err=True)
    ctx.exit(exit_status)


def _discard_output() -> None:
    """Python flushes standard output again on exit, and would complain if it is what failed."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="irval")
def main() -> None:
    """The text toolchain for Mesa's NIR.

    Exit status: 0 fine; 1 an invalid shader, a difference or a kernel fault; 2 bad usage or unusable input;
    70 a bug in irval.
    """
