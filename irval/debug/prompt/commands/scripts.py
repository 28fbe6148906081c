"""Lists of commands: those that a breakpoint runs when it is hit, and those in a file."""

from pathlib import Path

from irval.debug.prompt.command import Command, Context, Recording, parse_numbers
from irval.debug.results import DebugError
from irval.text import shown_path

_MOST_SCRIPT_BYTES = 1 << 20
_MOST_NESTED = 32


def _commands(context: Context, argument: str) -> None:
    """Give the commands to run each time that a breakpoint is hit, by default the latest one.

    Type one on each line, and then `end`. If the first is `silent`, the stop is not announced. One that runs the
    kernel, such as `continue`, is the last to be run.
    """
    # The lines up to `end` are swallowed even if the numbers are wrong, since they were not meant to run now.
    context.recording = recording = Recording()
    known = [point.number for point in context.debuggee.breakpoints]
    if not known:
        raise DebugError("No breakpoints specified. Type `end`.")
    recording.numbers = parse_numbers(argument, known, "breakpoint") if argument else [max(known)]
    if context.is_at_terminal:
        numbers = " ".join(map(str, recording.numbers))
        context.say(f"Type commands for breakpoint(s) {numbers}, one per line.", 'End with a line saying just "end".')


def _end(context: Context, _: str) -> None:
    """End the list that `commands` began."""
    raise DebugError("This command cannot be used at the top level.")


def _source(context: Context, argument: str) -> None:
    """Run the commands in a file, until one fails."""
    if not argument:
        raise DebugError("source command requires file name of file to source.")
    try:
        with Path(argument).expanduser().open("rb") as file:
            data = file.read(_MOST_SCRIPT_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise DebugError(f"{shown_path(argument)}: {getattr(error, 'strerror', error)}.") from None
    if len(data) > _MOST_SCRIPT_BYTES or len(context.scripts) > _MOST_NESTED:
        raise DebugError(f"{shown_path(argument)} is longer than 1 MiB, or sources itself.")
    context.scripts.append(iter(data.decode("utf-8-sig", "replace").splitlines()))


COMMANDS = (
    Command("commands [NUMBERS]", _commands),
    Command("end", _end),
    Command("source FILE", _source),
)
