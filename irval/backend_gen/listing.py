"""A compiled kernel as assembly, with what its container knows: functions, relocations and source lines."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.binary.dwarf import read_lines, source_lines
from irval.backend_gen.isa import Target, comment, disassemble
from irval.text import plural

__all__ = ["list_kernel"]


def list_kernel(binary: Binary, kernel: Kernel, source: bool = False) -> str:
    """The kernel's listing. With `source`, each run of instructions comes after the line that it was made from."""
    notes: defaultdict[int, list[str]] = defaultdict(list)
    for symbol in kernel.text.symbols:
        if symbol.offset:
            notes[symbol.offset].append(f"function {symbol.name}")
    for address, text in _source_notes(binary, kernel) if source else ():
        notes[address].append(text)
    for relocation in kernel.text.relocations:
        what = f"{relocation.section}+{relocation.addend:#x}" if relocation.section else relocation.symbol
        notes[relocation.offset].append(f"the loader puts the address of {what} in the next instruction")

    title = f"kernel {kernel.name}: {binary.target}, SIMD{kernel.simd_size}, {plural(len(kernel.code), 'byte')}"
    return f"{comment(title)}\n{disassemble(kernel.code, Target(binary.target), notes)}"


def _source_notes(binary: Binary, kernel: Kernel) -> Iterator[tuple[int, str]]:
    rows = read_lines(binary, kernel)
    if not rows:
        yield 0, "no source lines: the kernel has no DWARF line table; build it with -g"
    lines_of = cache(partial(_lines, binary))
    shown = None
    for row in rows:
        if row.line and (row.file, row.line) != shown:
            shown = row.file, row.line
            lines = lines_of(row.file)
            text = lines[row.line - 1].strip() if row.line <= len(lines) else "(source not found)"
            yield row.address, f"{row.file}:{row.line}: {text}"


def _lines(binary: Binary, file: str) -> list[str]:
    return source_lines(file, binary.path) or []
