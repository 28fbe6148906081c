"""The line table: which source line an address belongs to."""

import os
from bisect import bisect_right
from collections.abc import Sequence

from irval.backend_gen.binary.container import Malformed
from irval.backend_gen.binary.dwarf.model import LineRow
from irval.backend_gen.binary.dwarf.units import Unit, calling_pyelftools, decode, find_unit, reading, text
from irval.backend_gen.binary.model import Binary, Kernel
from irval.errors import require_type


def read_lines(binary: Binary, kernel: Kernel) -> tuple[LineRow, ...]:
    """The kernel's line table alone, in order of address. It is empty if there is no debug information."""
    require_type("binary", binary, Binary, "a Binary")
    require_type("kernel", kernel, Kernel, "a Kernel")
    with reading(binary):
        unit = find_unit(binary, kernel)
        return line_table(unit)[0] if unit else ()


def line_table(unit: Unit) -> tuple[tuple[LineRow, ...], dict[int, str]]:
    """The rows, and the files by their numbers, each joined to its directory."""
    with calling_pyelftools():
        program = unit.entries.dwarfinfo.line_program_for_CU(unit.entries)
        if program is None:
            return (), {}
        included = list(program["include_directory"])
        file_entries = [(entry.dir_index, entry.name) for entry in program["file_entry"]]
        states = [entry.state for entry in program.get_entries() if entry.state]
    root = text(unit.top, "comp_dir")
    directories = dict(enumerate(["", *map(decode, included)]))
    files = {}
    for number, (directory, name) in enumerate(file_entries, 1):
        if not isinstance(directory, int) or directory not in directories:
            raise Malformed("a file is in a directory that is not listed")
        files[number] = os.path.join(root, directories[directory], decode(name))
    if any(state.line < 0 for state in states):
        raise Malformed("a line number is negative")
    rows = [
        LineRow(state.address, files.get(state.file, ""), state.line, state.column, bool(state.is_stmt))
        for state in states
        if not state.end_sequence
    ]
    return tuple(sorted(rows, key=lambda row: row.address)), files


def row_at(rows: Sequence[LineRow], address: int) -> LineRow | None:
    """The row whose code holds `address`, or None if that code belongs to no line."""
    index = bisect_right(rows, address, key=lambda row: row.address)
    return rows[index - 1] if index and rows[index - 1].line > 0 else None
