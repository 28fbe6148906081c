"""A compiled kernel as assembly, with what its container knows: functions, relocations and source lines."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.binary.dwarf import read_lines
from irval.backend_gen.binary.sources import UNVERIFIED, source_text
from irval.backend_gen.isa import disassemble
from irval.backend_gen.isa.listing import comment
from irval.text import plural, shown_path


def list_kernel(binary: Binary, kernel: Kernel, source: bool = False) -> str:
    """The kernel's listing. With `source`, each run of instructions comes after the line that it was made from."""
    notes: defaultdict[int, list[str]] = defaultdict(list)
    for symbol in kernel.text.symbols:
        if symbol.offset:
            notes[symbol.offset].append(f"function {symbol.name}")
    if source:
        for address, text in _source_notes(binary, kernel):
            notes[address].append(text)
    for relocation in kernel.text.relocations:
        what = f"{relocation.section}+{relocation.addend:#x}" if relocation.section else relocation.symbol
        notes[relocation.offset].append(f"the loader puts the address of {what} in the next instruction")

    title = f"kernel {kernel.name}: {binary.target}, SIMD{kernel.simd_size}, {plural(len(kernel.code), 'byte')}"
    return f"{comment(title)}\n{disassemble(kernel.code, binary.target, notes)}"


def _source_notes(binary: Binary, kernel: Kernel) -> Iterator[tuple[int, str]]:
    rows = read_lines(binary, kernel)
    if not rows:
        yield 0, "no source lines: the kernel has no DWARF line table; build it with -g"
    text_of = cache(partial(source_text, binary))
    for file in dict.fromkeys(row.file for row in rows if row.line):
        if (source := text_of(file)) and not source.is_verified:
            yield 0, f"the binary does not carry the text of {shown_path(file)}; these lines are from {UNVERIFIED}"
    shown = None
    for row in rows:
        if row.line and (row.file, row.line) != shown:
            shown = row.file, row.line
            source = text_of(row.file)
            text = (source.lines if source else {}).get(row.line, "(source not found, or changed)").strip()
            yield row.address, f"{shown_path(row.file)}:{row.line}: {text}"
