"""The prompt's commands in an editor's debug console, as `-exec across lo`."""

from irval.debug.debuggee import Debuggee
from irval.debug.prompt.command import Context, find, split_word
from irval.debug.prompt.interpreter import COMMANDS, execute
from irval.debug.results import DebugError

PREFIX = "-exec"
# The others run the kernel or change breakpoints, which the editor would not know of.
_ALLOWED = (
    "across",
    "backtrace",
    "disassemble",
    "help",
    "info",
    "list",
    "print",
    "printf",
    "ptype",
    "set",
    "whatis",
    "workitem",
    "x",
)


def run_command(debuggee: Debuggee, line: str) -> str:
    if (name := find(split_word(line)[0], COMMANDS).name) not in _ALLOWED:
        raise DebugError(f"Use the editor for `{name}`. The console has: {', '.join(_ALLOWED)}.")
    said: list[str] = []
    if not execute(Context(debuggee, said.append, shown_item=debuggee.session.work_item), line):
        raise DebugError("".join(said).removesuffix("\n"))
    return "".join(said).removesuffix("\n")
