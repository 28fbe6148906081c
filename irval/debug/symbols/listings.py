"""Source and machine code, for showing."""

from irval.backend_gen.isa import Decoded, format_instruction
from irval.debug.results import DebugError, Listing, MachineInstruction, SourceLine
from irval.debug.symbols.locations import resolve, source_line
from irval.debug.symbols.program import Program
from irval.text import shown_path


def source_listing(program: Program, location: str, default_file: str | None, before: int, count: int) -> Listing:
    file, line = source_line(program, location, default_file) or _line_of(program, location)
    name, source = program.name_of(file), program.source(file)
    if source is None:
        raise DebugError(program.missing_source(file))
    first = max(line - before, 1)
    if first > source.length:
        raise DebugError(f"Line number {line} is out of range: {shown_path(name)} has {source.length} lines.")
    coded = {row.line for row in program.statements.values() if row.file == file}
    numbers = range(first, min(first + count, source.length + 1))
    lines = tuple(SourceLine(number, source.lines.get(number, ""), number in coded) for number in numbers)
    return Listing(name, program.path_of(file), source.length, lines, source.is_verified)


def disassembly(program: Program, start: int, end: int) -> tuple[MachineInstruction, ...]:
    """The instructions that overlap a range of addresses."""
    shown = []
    for each in program.instructions:
        if start < each.offset + each.size and each.offset < end:
            if isinstance(each, Decoded):
                text = format_instruction(each.instruction, program.target, each.offset)
            else:
                text = f"// not an instruction: {each.reason}"
            data = program.kernel.code[each.offset : each.offset + each.size]
            symbol = program.symbol_at(each.offset)
            place = program.source_position(each.offset)
            shown.append(MachineInstruction(each.offset, data, text, symbol.name, each.offset - symbol.offset, *place))
    return tuple(shown)


def _line_of(program: Program, location: str) -> tuple[str, int]:
    """Where a function is declared, or the line of an address."""
    for scope in program.callables:
        if scope.name == location and scope.file:
            return scope.file, scope.line
    row = program.row_at(resolve(program, location).addresses[0])
    if row is None:
        raise DebugError(f"{location} has no source line." if program.rows else program.missing_information)
    return row.file, row.line
