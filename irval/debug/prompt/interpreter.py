"""The table of all commands: running a line, help and completion."""

import inspect
import re
from collections.abc import Iterable, Sequence

from irval.debug.namespace import MEMORY_NAMES, WORK_ITEM_NAMES
from irval.debug.prompt import wording
from irval.debug.prompt.command import Command, Context, Recording, find, split_word
from irval.debug.prompt.commands import breakpoints, listing, running, scripts, stack, values
from irval.debug.results import DebugError
from irval.debug.work_item_functions import FUNCTION_NAMES
from irval.errors import IrvalError

TOPICS = (
    Command("locals", values.info_locals, ("l",)),
    Command("args", values.info_args),
    Command("registers [NAMES]", values.info_registers, ("all-registers",)),
    Command("breakpoints [NUMBERS]", breakpoints.info_breakpoints, ("watchpoints",)),
    Command("threads [all]", stack.info_threads, ("workitems",)),
    Command("kernel", stack.info_kernel),
)


def _info(context: Context, argument: str) -> None:
    """Show the locals, args, registers, breakpoints, threads or kernel."""
    if not argument:
        context.say(*_summaries(TOPICS, "info "))
        return
    word, rest = split_word(argument)
    _call(context, find(word, TOPICS, "info command"), rest)


def _help(context: Context, argument: str) -> None:
    """List the commands, or explain one."""
    if not argument:
        hint = "A name can be cut short. Enter repeats a step, `continue`, `up`, `down`, `list` or `x`."
        context.say(*_summaries(COMMANDS), "", hint)
        return
    command = find(split_word(argument)[0], COMMANDS)
    aliases = f"    (also {', '.join(command.aliases)})" if command.aliases else ""
    context.say(command.usage + aliases, _explanation(command))
    if command.completes == "topic":
        _info(context, "")


def _quit(context: Context, _: str) -> None:
    """Leave. An attached command runs on to its end."""
    context.is_finished = True


COMMANDS = (
    *running.COMMANDS,
    *breakpoints.COMMANDS,
    *scripts.COMMANDS,
    *stack.COMMANDS,
    *values.COMMANDS,
    *listing.COMMANDS,
    Command("info TOPIC", _info, ("i",), "topic"),
    Command("help [COMMAND]", _help, ("h",), "command"),
    Command("quit", _quit, ("exit",)),
)


def execute(context: Context, line: str) -> bool:
    """Run one line and all that follows from it, and say whether that worked.

    What follows are the commands of the breakpoints that are hit, and the lines of a file. A failure or Ctrl-C drops
    the rest of them.
    """
    context.is_interrupted = False
    worked = _execute_one(context, line)
    again = context.again
    while worked and not (context.is_interrupted or context.is_finished):
        if (following := _next_line(context)) is None:
            break
        worked = _execute_one(context, following)
    if not worked and context.scripts:
        context.recording = None
    context.again, context.due, context.scripts = again, [], []
    return worked


def _next_line(context: Context) -> str | None:
    if context.due:
        return context.due.pop(0)
    while context.scripts:
        if (line := next(context.scripts[-1], None)) is not None:
            return line
        context.scripts.pop()
    return None


def _record(context: Context, recording: Recording, line: str) -> None:
    if line == "end" and not recording.depth:
        context.on_hit |= dict.fromkeys(recording.numbers, recording.lines)
        context.recording = None
        return
    recording.lines.append(line)
    if line == "end":
        recording.depth -= 1
    elif re.match(r"comm(a|an|and|ands)?\b", line):
        recording.depth += 1


def _execute_one(context: Context, line: str) -> bool:
    """Whatever is wrong with the line is told, and the session goes on."""
    line = line.strip()
    if not line or line.startswith("#"):
        return True
    context.again = ""
    if context.recording:
        _record(context, context.recording, line)
        return True
    try:
        word, argument = split_word(line)
        command = find(word, COMMANDS)
        _call(context, command, argument)
        if command.repeats:
            context.again = line
    except IrvalError as error:
        context.say(str(error))
    except OSError:  # The output is gone, so there is nobody to tell.
        raise
    except Exception as error:  # Even a bug of ours should not cost the user the state that they have reached.
        context.report_bug(error)
    else:
        return True
    return False


def complete(context: Context, before: str, word: str) -> list[str]:
    """What `word` may be the start of, given the line before it."""
    try:
        return sorted({each for each in _candidates(context, before.lstrip()) if each.startswith(word)})
    except DebugError:
        return []


def _candidates(context: Context, before: str) -> Iterable[str]:
    kind = find(split_word(before)[0], COMMANDS).completes if before else "command"
    if kind in ("command", "topic"):
        return [f"{command.name} " for command in (COMMANDS if kind == "command" else TOPICS)]
    if kind == "location" and not re.search(r"\sif\b", before):
        return [*context.session.functions, *(f"{file}:" for file in context.session.files)]
    return [*context.session.names(), *WORK_ITEM_NAMES, *MEMORY_NAMES, *FUNCTION_NAMES, "$pc"] if kind else []


def _call(context: Context, command: Command, argument: str) -> None:
    if argument and not command.takes_arguments:
        raise DebugError(f"`{command.name}` takes no arguments.")
    command.run(context, argument)


def _explanation(command: Command) -> str:
    return inspect.getdoc(command.run) or ""


def _summaries(commands: Sequence[Command], prefix: str = "") -> list[str]:
    return wording.table([(prefix + each.usage, _explanation(each).partition("\n")[0]) for each in commands])
