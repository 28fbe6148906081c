"""Commands that show and change values and memory."""

import re
from collections.abc import Sequence

from irval.debug.prompt import wording
from irval.debug.prompt.command import Command, Context, parse_number, parse_numbers, split_format, split_word
from irval.debug.prompt.commands.listing import show_code
from irval.debug.results import DebugError, Value
from irval.debug.values.formatting import check_format
from irval.debug.values.syntax import assigns, parse

_UNIT_SIZES = {"b": 1, "h": 2, "w": 4, "g": 8}
_UNITS_PER_LINE = {1: 8, 2: 8, 4: 4, 8: 2}
_LONGEST_INSTRUCTION = 16


def _print(context: Context, argument: str) -> None:
    """Show the value of an expression for the current work item.

    Expressions are OpenCL C's, with vectors, casts, get_global_id(0), as_float(%5) and GDB's *p@4. Names are
    variables, enumerators, SSA values (%12, ssa_12), the launch's buffers, earlier results ($1), registers
    ($r10, $pc), $shared, $scratch, $lane, $global_id, $local_id and $group_id. A format shows the same bits
    another way: x hexadecimal, z padded hexadecimal, o octal, t binary, d signed, u unsigned, c character,
    f float, a address.
    """
    format, expression = split_format(argument)
    value = context.session.evaluate(expression or "$", format, record=True)
    context.say(f"${value.number} = {value}")


def _across(context: Context, argument: str) -> None:
    """Show an expression for every work item of the current group.

    Each row starts with the id of its first work item, and x grows to the right. A work item in another
    hardware thread may be at another line; `info threads` says where.
    """
    format, expression = split_format(argument)
    context.say(*wording.grid(context.session.across(_required(expression), format)))


def _set(context: Context, argument: str) -> None:
    """Change a variable, a register or memory for the current work item."""
    word, rest = split_word(argument)
    assignment = rest if word in ("var", "variable") and not rest.startswith("=") else argument
    if not re.search(r"=|\+\+|--", assignment) or not assigns(parse(assignment)):
        raise DebugError("`set` takes an assignment, such as `set var lo = 0`. GDB's settings do not exist here.")
    context.session.evaluate(assignment)


def _whatis(context: Context, argument: str) -> None:
    """Show the type of an expression, or what a typedef stands for."""
    context.say(f"type = {context.session.type_of(argument or '$')}")


def _ptype(context: Context, argument: str) -> None:
    """Show a type, or that of an expression, with its members."""
    context.say(f"type = {context.session.type_of(argument or '$', in_full=True)}")


def _printf(context: Context, argument: str) -> None:
    r"""Print values as OpenCL C's printf does: printf "%d: %v4hlf\n", i, v"""
    context.show(context.session.format(argument))


def _examine(context: Context, argument: str) -> None:
    """Show memory, whether or not it has been set.

    N is a count. F is a format as for `print`, or i for instructions. U is a unit: b, h, w or g for 1, 2, 4 or
    8 bytes. Without an address it goes on from the last: x/8fw data
    """
    session = context.session
    letters, expression = split_format(argument)
    parts = re.fullmatch(r"(?P<count>[0-9]*)(?P<letters>[a-z]*)", letters or "")
    if not parts:
        raise DebugError(f"/{letters} is not a count, a format and a unit, such as /8xw.")
    if not (expression or context.examined):
        raise DebugError("Give an address, such as `x/4xw &lo` or `x/8f data`.")
    address, format, size = context.examined or (0, "x", 4)
    format, size = _format_and_size(parts["letters"], format, size)
    count = parse_number(parts["count"], 1)
    if expression:
        address = session.address_of(expression)
    if format == "i":
        code = session.disassemble(address, address + count * _LONGEST_INSTRUCTION)[:count]
        if not code:
            raise DebugError(f"There is no code at {address:#x}. Code addresses are offsets into the kernel.")
        show_code(context, code)
        end = code[-1].address + len(code[-1].data)
    else:
        units, per_line = session.examine(address, count, format, size), _UNITS_PER_LINE[size]
        rows = (units[start : start + per_line] for start in range(0, count, per_line))
        context.say(*("\t".join([f"{row[0].address:#x}:", *map(str, row)]) for row in rows))
        end = address + count * size
    context.examined = end, format, size
    context.again = f"x/{count}{parts['letters']}"


def _format_and_size(letters: str, last_format: str, last_size: int) -> tuple[str, int]:
    """What the letters of `x` leave out is what suits the format, or else as it was the last time."""
    format = "".join(letter for letter in letters if letter not in _UNIT_SIZES) or last_format
    sizes = [_UNIT_SIZES[letter] for letter in letters if letter in _UNIT_SIZES]
    suitable_sizes = {"c": 1, "a": 8, "f": max(last_size, 4)}
    return format, sizes[0] if sizes else suitable_sizes.get(format, last_size)


def _display(context: Context, argument: str) -> None:
    """Show an expression at each stop."""
    if not argument:
        show_displays(context)
        return
    format, expression = split_format(argument)
    check_format(format)
    if assigns(parse(expression)):
        raise DebugError("An expression that assigns cannot be displayed.")
    number = max(context.displays, default=0) + 1
    context.displays[number] = argument
    _show_display(context, number)


def _undisplay(context: Context, argument: str) -> None:
    """Stop showing some displays, or all."""
    for number in parse_numbers(argument, context.displays, "display"):
        del context.displays[number]


def show_displays(context: Context) -> None:
    for number in context.displays:
        _show_display(context, number)


def _show_display(context: Context, number: int) -> None:
    format, expression = split_format(context.displays[number])
    try:
        text = context.session.evaluate(expression, format).text
    except DebugError as error:
        first_sentence = str(error).partition(". ")[0].rstrip(".")
        text = f"<{first_sentence}>"
    context.say(f"{number}: {context.displays[number]} = {text}")


def info_locals(context: Context, _: str) -> None:
    """The selected frame's variables, and the SSA values in scope."""
    _show_variables(context, context.session.locals(), "No locals.")


def info_args(context: Context, _: str) -> None:
    """The selected frame's arguments."""
    _show_variables(context, context.session.arguments(), "No arguments.")


def info_registers(context: Context, argument: str) -> None:
    """Some or all registers of the current work item's hardware thread."""
    context.say(*wording.table([(each.name, each.text) for each in context.session.registers(argument.split())]))


def _show_variables(context: Context, values: Sequence[Value], otherwise: str) -> None:
    lines = [f"{value.name} = {value}" for value in values]
    context.say("\n".join(lines) or otherwise)


def _required(expression: str) -> str:
    if not expression:
        raise DebugError("Give an expression, such as the name of a variable.")
    return expression


COMMANDS = (
    Command("print[/F] [EXPRESSION]", _print, ("p",), "expression"),
    Command("across[/F] EXPRESSION", _across, ("a",), "expression"),
    Command("set var NAME = EXPRESSION", _set, (), "expression"),
    Command("whatis EXPRESSION", _whatis, (), "expression"),
    Command("ptype EXPRESSION", _ptype, (), "expression"),
    Command('printf "FORMAT", ARGUMENTS', _printf, (), "expression"),
    Command("x[/NFU] [ADDRESS]", _examine, (), "expression"),
    Command("display[/F] [EXPRESSION]", _display, (), "expression"),
    Command("undisplay [NUMBERS]", _undisplay),
)
