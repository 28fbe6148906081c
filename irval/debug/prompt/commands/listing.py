"""Commands that show source and machine code."""

import re
from collections.abc import Iterable

from irval.backend_gen.binary.sources import UNVERIFIED
from irval.debug.prompt import wording
from irval.debug.prompt.command import Command, Context, parse_number, split_format
from irval.debug.results import DebugError, Frame, MachineInstruction
from irval.text import shown_path

_PAGE = 10


def _list(context: Context, argument: str) -> None:
    """Show ten lines of source: around a location, or after those last shown.

    `list -` shows those before, and `list 10,30` a range.
    """
    session, listed = context.session, context.listed
    if span := re.fullmatch(r"(.*?)([0-9]+)\s*,\s*([0-9]*)", argument):
        file_prefix, first_text, last_text = span.groups()
        first = max(parse_number(first_text), 1)
        last = parse_number(last_text, first + _PAGE - 1)
        if last < first:
            raise DebugError(f"Line {last} is before line {first}. Give the first line, then the last.")
        listing = session.source(f"{file_prefix}{first}", 0, last - first + 1)
    elif listed and argument == "-":
        file, first, _ = listed
        if first == 1:
            raise DebugError(f"Already at the start of {shown_path(file)}.")
        listing = session.source(f"{file}:{first}", _PAGE, min(_PAGE, first - 1))
    elif listed and not argument:
        file, _, last = listed
        listing = session.source(f"{file}:{last + 1}", 0, _PAGE)
    else:
        listing = session.source(None if argument in ("", "-", ".") else argument, _PAGE // 2, _PAGE)
    context.listed = listing.file, listing.lines[0].number, listing.lines[-1].number
    context.again = "list -" if argument == "-" else "list"
    context.say(*(f"{line.number}\t{line.text}" for line in listing.lines))
    if not listing.is_verified:
        context.say(f"These lines are from {UNVERIFIED}.")


def _disassemble(context: Context, argument: str) -> None:
    """Show machine code: of a function, by default the selected frame's, or of a range.

    A range is START,END or START,+LENGTH, such as $pc,+64. /s adds source lines, and /r the bytes.
    """
    session = context.session
    modifiers, argument = split_format(argument)
    if set(modifiers or "") - set("smr"):
        raise DebugError(f"Unknown modifier in /{modifiers}. There are /s for source lines and /r for bytes.")
    first, comma, last = (part.strip() for part in argument.partition(","))
    if comma:
        start = session.address_of(first)
        end = start + session.address_of(last[1:]) if last.startswith("+") else session.address_of(last)
        code, what = session.disassemble(start, end), f"from {start:#x} to {end:#x}"
    else:
        if not first:
            code = session.disassemble()
        elif re.fullmatch(r"[A-Za-z_]\w*", first):
            code = session.disassemble(first)
        else:
            code = session.disassemble(session.address_of(first))
        what = f"for function {code[0].function}" if code else ""
    if not code:
        raise DebugError("There is no code at those addresses, which are offsets into the kernel.")
    context.say(f"Dump of assembler code {what}:")
    show_code(context, code, modifiers or "")
    context.say("End of assembler dump.")


def show_code(context: Context, code: Iterable[MachineInstruction], modifiers: str = "") -> None:
    frame, shown = context.session.frame, None
    with_source = "s" in modifiers or "m" in modifiers
    for instruction in code:
        if with_source and instruction.line and (instruction.file, instruction.line) != shown:
            shown = instruction.file, instruction.line
            context.say(_source_line(context, *shown))
        context.say(wording.instruction_line(instruction, frame.address if frame else None, "r" in modifiers))


def show_line(context: Context, frame: Frame) -> None:
    if frame.line:
        context.say(_source_line(context, frame.file, frame.line))


def show_instruction(context: Context, frame: Frame) -> None:
    show_code(context, context.session.disassemble(frame.address, frame.address + 1))


def _source_line(context: Context, file: str, line: int) -> str:
    try:
        return f"{line}\t{context.session.source(f'{file}:{line}', 0, 1).lines[0].text}"
    except DebugError:
        return f"{line}\tin {shown_path(file)}"


COMMANDS = (
    Command("list [LOCATION]", _list, ("l",), "location"),
    Command("disassemble[/sr] [FUNCTION | RANGE]", _disassemble, ("disas",), "location"),
)
