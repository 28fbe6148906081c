"""Line editing, history and completion on a terminal. Only an interactive session imports this."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import History
from prompt_toolkit.shortcuts import CompleteStyle

from irval.debug.prompt.command import Context
from irval.debug.prompt.interpreter import complete

_RECALLED_LINES = 1000
_LIBEDIT_HEADER = "_HiStOrY_V2_"
_WORD_BREAK = re.compile(r"[\s()\[\]{},+\-*/&|^!~<>=?@]")  # File names and `%12` hold none of these.


class LineEditor:
    def __init__(self, context: Context) -> None:
        self._session: PromptSession[str] = PromptSession(
            history=HistoryFile(user_state_path("irval") / "history"),
            completer=_CommandCompleter(context),
            complete_style=CompleteStyle.READLINE_LIKE,
            enable_suspend=True,
        )

    def read(self, prompt: str) -> str:
        """Raises KeyboardInterrupt for Ctrl-C and EOFError for Ctrl-D. The terminal is left as it was found."""
        typed = self._session.prompt(prompt)
        return typed.encode(errors="surrogateescape").decode(errors="replace")


class HistoryFile(History):
    """One command a line, as readline keeps them, which prompt_toolkit's own `FileHistory` cannot read.

    The file is only ever appended to, so several sessions can share it. A session goes on if it cannot be used.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def load_history_strings(self) -> list[str]:
        """The latest first."""
        try:
            lines = self._path.read_text("utf-8", "replace").splitlines()
        except OSError:
            return []
        if lines[:1] == [_LIBEDIT_HEADER]:
            lines = [line.replace("\\040", " ") for line in lines[1:]]
        return list(reversed(lines[-_RECALLED_LINES:]))

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(self._path, "a+b", opener=_open_privately) as file:
                file.seek(max(file.tell() - 1, 0))
                if file.read(1) not in (b"", b"\n"):
                    file.write(b"\n")
                file.write(f"{string}\n".encode(errors="replace"))


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class _CommandCompleter(Completer):
    def __init__(self, context: Context) -> None:
        self._context = context

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.current_line_before_cursor
        word = _WORD_BREAK.split(typed)[-1]
        try:
            matches = complete(self._context, typed.removesuffix(word), word)
        except Exception as error:  # prompt_toolkit would show a traceback.
            run_in_terminal(partial(self._context.report_bug, error))
            return
        yield from (Completion(match, -len(word)) for match in matches if match.isprintable())
