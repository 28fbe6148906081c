"""The prompt's loop: reading lines, running them, and Ctrl-C."""

import io
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from irval.debug.debuggee import Debuggee
from irval.debug.prompt.command import Context
from irval.debug.prompt.interpreter import execute
from irval.errors import InputError, InternalError

PROMPT = "(irval) "
_LIST_PROMPT = ">"
_BYTE_ORDER_MARK = "\ufeff"


def run_prompt(debuggee: Debuggee, commands: Iterable[str], batch: bool) -> int:
    """Run `commands` and then, unless this is a batch, those that the user types. Gives the exit status."""
    context = Context(debuggee, partial(print, end="", flush=True))
    debuggee.print_to(context.show)
    with _on_ctrl_c(partial(_interrupt, context)):
        try:
            context.say(*debuggee.greeting())
            worked = _execute_all(context, (line for each in commands for line in each.splitlines()))
            if not (batch or context.is_finished) and sys.stdin:
                _interact(context)
            if context.recording:
                context.say("The list of `commands` has no `end`, so none of it was run.")
                worked = False
        finally:
            context.end_line()
            for sentence in debuggee.close():
                context.say(sentence)
    if context.has_met_bug:
        return InternalError.exit_status
    return debuggee.exit_status or (InputError.exit_status if batch and not worked else 0)


def _execute_all(context: Context, lines: Iterable[str]) -> bool:
    """Run lines until one quits, and say whether the last one worked."""
    worked = True
    for line in lines:
        if context.is_finished:
            break
        worked = execute(context, line)
    return worked


def _interrupt(context: Context, *_: object) -> None:
    """Ctrl-C asks the kernel to stop. As an exception it could leave the device halfway through an instruction."""
    context.is_interrupted = True
    context.debuggee.interrupt()


@contextmanager
def _on_ctrl_c(handler: Callable[..., object]) -> Iterator[None]:
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _interact(context: Context) -> None:
    read = _line_reader(context)
    context.is_at_terminal = sys.stdin.isatty()
    while not context.is_finished:
        context.end_line()
        try:
            with _on_ctrl_c(signal.default_int_handler):
                text = read(_LIST_PROMPT if context.recording else PROMPT).removeprefix(_BYTE_ORDER_MARK)
        except KeyboardInterrupt:
            context.recording = None
            context.say("Quit")
            continue
        except EOFError:
            context.say("quit")
            return
        if text.strip():
            _execute_all(context, text.splitlines())  # A paste arrives as several lines at once.
        elif sys.stdin.isatty():  # A blank line in a script is no request to repeat.
            execute(context, context.again)


def _line_reader(context: Context) -> Callable[[str], str]:
    # On a dumb terminal, such as Emacs's, prompt_toolkit would write escapes and echo a line twice.
    if sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown"):
        from irval.debug.prompt.line_editor import LineEditor  # A batch need not pay for prompt_toolkit.

        return LineEditor(context).read
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    return _read_unedited


def _read_unedited(prompt: str) -> str:
    try:
        return input(prompt)
    except KeyboardInterrupt:
        print()
        raise
