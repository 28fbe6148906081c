"""From a location as users write it (a line, a function or an address) to addresses, or to the reason there is none."""

import os
import re
from itertools import groupby

from attrs import frozen

from irval.backend_gen.binary.dwarf.model import LineRow
from irval.debug.igc.line_table import is_bare_jump
from irval.debug.messages import suggestion
from irval.debug.results import Breakpoint, DebugError
from irval.debug.symbols.program import Program
from irval.text import shown_path

_LINE = re.compile(r"(?:(?P<file>.+):\s*)?(?P<line>[0-9]{1,10})")
_ADDRESS = re.compile(r"\*\s*(0[xX][0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,18})")


@frozen
class Resolved:
    """The addresses of a location. `notice` tells the user if they are not quite what was asked for."""

    addresses: tuple[int, ...]
    notice: str | None = None


def resolve(program: Program, location: str, default_file: str | None = None) -> Resolved:
    """Raises DebugError, with what to do, if the location has no code."""
    if found := _ADDRESS.fullmatch(location):
        return _resolve_address(program, int(found[1], 0))
    if location.startswith("*"):
        raise DebugError(f"`{location}` is not an address. Give an offset into the kernel's code, such as *0x120.")
    if place := source_line(program, location, default_file):
        return _resolve_line(program, *place)
    file, _, name = location.rpartition(":")
    if file:
        find_file(program, file)
    return _resolve_function(program, name.strip())


def breakpoint_at(program: Program, location: str, default_file: str | None) -> Breakpoint:
    """One that has its place, and no number yet."""
    resolved = resolve(program, location, default_file)
    first = resolved.addresses[0]
    file, line, path = program.source_position(first)
    function = program.function_at(first)
    return Breakpoint(0, "breakpoint", location, resolved.addresses, function, file, line, path, notice=resolved.notice)


def misfit(program: Program, location: str, default_file: str | None) -> str | None:
    """Why a location is not in this kernel, if it is not.

    A build has one kernel of its source. A line of another must not move on to the next code that this one has.
    """
    try:
        addresses = resolve(program, location, default_file).addresses
        place = source_line(program, location, default_file)
    except DebugError as error:
        return str(error)
    functions = [scope for scope in program.scopes_at(addresses[0]) if scope.kind != "block"]
    if place and functions and functions[-1].file == place[0] and place[1] < functions[-1].line:
        return f"Line {place[1]} has no code in {program.kernel.name}, or in what that calls."
    return None


def source_line(program: Program, location: str, default_file: str | None) -> tuple[str, int] | None:
    """The file and line of `LINE` or `FILE:LINE`; None for any other form of location."""
    found = _LINE.fullmatch(location)
    return (find_file(program, found["file"] or default_file), int(found["line"])) if found else None


def find_file(program: Program, wanted: str | None) -> str:
    """The line table's name for a file that is given by a path, or by the end of one. By default, the kernel's."""
    if not program.files:
        raise DebugError(f"{program.missing_information} Without it, stop at a function or at an address (*0x120).")
    if wanted is None:
        start = program.row_at(program.body_start())
        return start.file if start else program.files[0]
    wanted = wanted.strip().strip("\"'")
    files = [file for file in program.files if wanted in (file, program.name_of(file))]
    files = files or [file for file in program.files if _is_same_file(program.path_of(file) or file, wanted)]
    if files:
        return files[0]
    files = [file for file in program.files if names_file(wanted, file)]
    if len(files) == 1:
        return files[0]
    known = ", ".join(map(program.name_of, files or program.files))
    if files:
        raise DebugError(f"Several source files are named {wanted}: {shown_path(known)}. Name one of those.")
    raise DebugError(
        f"No source file named {wanted}. The kernel was built from {shown_path(known)}; name one of those."
    )


def _is_same_file(first: str, second: str) -> bool:
    return os.path.isfile(first) and os.path.isfile(second) and os.path.samefile(first, second)


def names_file(name: str, file: str) -> bool:
    """Whether `name` is the path `file`, or its last components."""
    return f"/{os.path.normpath(file)}".endswith(f"/{os.path.normpath(name)}")


def function_names(program: Program) -> tuple[str, ...]:
    names = [scope.name for scope in program.callables] + [symbol.name for symbol in program.symbols]
    return tuple(dict.fromkeys(names))


def _resolve_address(program: Program, address: int) -> Resolved:
    size = len(program.kernel.code)
    if address >= size:
        raise DebugError(f"Address {address:#x} is outside the kernel's code, which runs from 0 to {size - 1:#x}.")
    start = max(each.offset for each in program.instructions if each.offset <= address)
    if start != address:
        raise DebugError(f"Address {address:#x} is inside an instruction. The instruction starts at {start:#x}.")
    return Resolved((address,))


def _resolve_function(program: Program, name: str) -> Resolved:
    addresses = [program.body_start(scope) for scope in program.callables if scope.name == name]
    addresses = addresses or [symbol.offset for symbol in program.symbols if symbol.name == name]
    if not addresses:
        known = function_names(program)
        raise DebugError(
            f"No function named `{name}`: it may be misspelt, never called, or inlined without a trace. "
            f"The kernel has {', '.join(known)}.{suggestion(name, known)}"
        )
    return Resolved(tuple(sorted(set(addresses))))


def _resolve_line(program: Program, file: str, line: int) -> Resolved:
    rows = [row for row in program.statements.values() if row.file == file]
    name = shown_path(program.name_of(file))
    later = [row.line for row in rows if row.line >= line]
    if line < 1:
        raise DebugError("Lines are numbered from 1.")
    _refuse_folded_jump(program, file, line, [row for row in rows if row.line == line])
    if not later:
        last = max((row.line for row in rows), default=0)
        raise DebugError(f"No code at or after line {line} of {name}. The last line with code is {last}.")
    moved = min(later)
    addresses = _first_of_each_run(program, [row for row in rows if row.line == moved])
    if moved == line:
        return Resolved(addresses)
    why = " (the kernel is optimised)" if program.is_optimized else ""
    notice = f"Line {line} of {name} has no code{why}; moved to line {moved}."
    if any(scope.file == file and scope.line == line for scope in program.callables):
        notice = f"Line {line} of {name} declares a function; moved to its first statement, at line {moved}."
    return Resolved(addresses, notice)


def _refuse_folded_jump(program: Program, file: str, line: int, rows: list[LineRow]) -> None:
    """Intel's compiler folds a jump into the branch before it. Any other place would stop other work items too."""
    source = program.source(file)
    if program.is_nir or not (source and is_bare_jump(source.lines.get(line, ""))):
        return
    starts = [each.instruction for row in rows for each in program.decoded(row.address, row.address + 1)]
    if not starts or any(each.op.is_branch for each in starts):
        raise DebugError(
            f"The jump at line {line} of {shown_path(program.name_of(file))} has no code of its own. "
            "Stop at its condition, or "
            "debug the .cl file itself: irval builds it so that each jump that can be reached has some."
        )


def _first_of_each_run(program: Program, rows: list[LineRow]) -> tuple[int, ...]:
    """One arrival is one stop, even where optimised code marks several statements in a row with the same line."""
    wanted = {row.address for row in rows}
    runs = groupby(program.statements, key=wanted.__contains__)
    return tuple(next(addresses) for is_wanted, addresses in runs if is_wanted)
