"""The conversation with the user: reading lines, their history, completion and Ctrl-C."""

import io
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from irval.debug.prompt.command import Context
from irval.debug.prompt.debuggee import Debuggee
from irval.debug.prompt.interpreter import WORD_BREAKS, complete, execute
from irval.errors import InputError

PROMPT = "(irval) "
_HISTORY_LENGTH = 1000


def converse(debuggee: Debuggee, commands: Iterable[str], batch: bool) -> int:
    """Run `commands` and then, unless this is a batch, those that the user types. Gives the exit status."""
    context = Context(debuggee, partial(print, flush=True))
    with _interrupting(context):
        try:
            context.say(*debuggee.greeting())
            worked = _execute_all(context, commands)
            if not (batch or context.is_finished) and sys.stdin:
                _interact(context)
        finally:
            for sentence in debuggee.close():
                context.say(sentence)
    return debuggee.exit_status or (InputError.exit_status if batch and not worked else 0)


def _execute_all(context: Context, lines: Iterable[str]) -> bool:
    """Whether the last one worked."""
    outcomes = [execute(context, line) for line in lines if not context.is_finished]
    return all(outcomes[-1:])


@contextmanager
def _interrupting(context: Context) -> Iterator[None]:
    """Ctrl-C asks the kernel to stop. As an exception it could leave the device halfway through an instruction."""

    def interrupt(*_: object) -> None:
        context.is_interrupted = True
        context.debuggee.interrupt()

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _interact(context: Context) -> None:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    is_terminal = sys.stdin.isatty()
    with _line_editing(context) if is_terminal else nullcontext():
        while not context.is_finished:
            try:
                text = _read()
            except KeyboardInterrupt:
                context.say("", "Quit")
                continue
            except EOFError:
                context.say("quit")
                return
            # A paste arrives as several lines at once. A blank line in a script is no request to repeat.
            _execute_all(context, text.splitlines() if text.strip() else [context.again * is_terminal])


def _read() -> str:
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return input(PROMPT).removeprefix("\ufeff")
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def _line_editing(context: Context) -> Iterator[None]:
    import readline  # Importing it takes over the terminal, so a batch must not.

    matches: list[str] = []

    def completer(word: str, index: int) -> str | None:
        if index == 0:
            matches[:] = complete(context, readline.get_line_buffer()[: readline.get_begidx()], word)
        return matches[index] if index < len(matches) and matches[index].isprintable() else None

    readline.set_completer(completer)
    readline.set_completer_delims(WORD_BREAKS)
    readline.parse_and_bind("bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete")
    readline.set_history_length(_HISTORY_LENGTH)
    history = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "irval", "history")
    with suppress(OSError):
        readline.read_history_file(history)
    try:
        yield
    finally:
        with suppress(OSError):
            history.parent.mkdir(0o700, parents=True, exist_ok=True)
            readline.write_history_file(history)
