"""Writing the model as a zebin. The same model always gives the same bytes."""

import struct
from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from irval.backend_gen.binary import container
from irval.backend_gen.binary.metadata import ZE_INFO_VERSION, write_nir_info, write_ze_info
from irval.backend_gen.binary.model import Binary, Section, Symbol

_PROGBITS, _SYMTAB, _STRTAB, _RELA, _NOTE = 1, 2, 3, 4, 7
_WRITE, _ALLOC, _EXECUTE = 1, 2, 4
_STT_OBJECT, _STT_FUNC, _STT_SECTION = 1, 2, 3
_PREFETCH_BYTES = 128  # The instruction cache reads this far past the last instruction.


@frozen
class _Entry:
    name: str
    type: int
    data: bytes
    flags: int = 0
    link: int = 0
    info: int = 0
    entry_size: int = 0


class _Strings:
    def __init__(self) -> None:
        self.data = bytearray(1)
        self._offsets = {"": 0}

    def offset(self, text: str) -> int:
        if text not in self._offsets:
            self._offsets[text] = len(self.data)
            self.data += text.encode() + b"\0"
        return self._offsets[text]


def write_zebin(binary: Binary) -> bytes:
    """The bytes of a file that `read_zebin` reads back as `binary`."""
    texts = [*(kernel.text for kernel in binary.kernels), *binary.library]
    sections = [*map(_padded, texts), *binary.data, *binary.debug]
    entries = [_Entry("", 0, b""), *(_Entry(each.name, _PROGBITS, each.data, _flags(each.name)) for each in sections)]
    entries += _metadata(binary)
    strings = _Strings()
    symbol_table = len(entries)
    symbols, relocations = _symbols_and_relocations(sections, strings, symbol_table)
    string_table = symbol_table + 1 + len(relocations)
    entries += [_Entry(".symtab", _SYMTAB, symbols, 0, string_table, len(symbols) // 24, 24), *relocations]
    for name in (*(entry.name for entry in entries), ".strtab"):
        strings.offset(name)
    entries.append(_Entry(".strtab", _STRTAB, bytes(strings.data)))
    return _elf(entries, strings)


def _padded(text: Section) -> Section:
    """A symbol with the section's own name keeps the size of the code."""
    own = Symbol(text.name.removeprefix(".text."), 0, len(text.data))
    return evolve(text, data=text.data + bytes(_PREFETCH_BYTES + -own.size % 64), symbols=(own, *text.symbols))


def _flags(name: str) -> int:
    if name.startswith(".text"):
        return _ALLOC | _EXECUTE
    if name.startswith(".debug"):
        return 0
    return _ALLOC if ".const" in name else _ALLOC | _WRITE


def _metadata(binary: Binary) -> Iterator[_Entry]:
    yield _Entry(container.ZE_INFO, container.SHT_ZEBIN_ZEINFO, write_ze_info(binary.kernels))
    if nir_info := write_nir_info(binary.kernels):
        yield _Entry(container.NIR_INFO, container.SHT_ZEBIN_MISC, nir_info)
    if binary.build_options:
        yield _Entry(container.BUILD_OPTIONS, container.SHT_ZEBIN_MISC, binary.build_options.encode())
    product = _note(container.NOTE_PRODUCT, struct.pack("<I", binary.target.product_families[0]))
    version = _note(container.NOTE_VERSION, ZE_INFO_VERSION.encode() + b"\0")
    yield _Entry(container.COMPAT_NOTE, _NOTE, product + version)


def _note(kind: int, value: bytes) -> bytes:
    owner = container.NOTE_OWNER.encode() + b"\0"
    return struct.pack("<III", len(owner), len(value), kind) + owner + value + bytes(-len(value) % 4)


def _symbols_and_relocations(sections: Sequence[Section], strings: _Strings, table: int) -> tuple[bytes, list[_Entry]]:
    """The symbol table, which will be section number `table`, and a relocation section for each that needs one."""
    rows = [bytes(24)]
    found: dict[tuple[str, str], tuple[int, int]] = {}  # (section, symbol) to its row and offset.

    def add(section: str, number: int, kind: int, symbol: Symbol) -> None:
        found[section, symbol.name] = len(rows), symbol.offset
        rows.append(struct.pack("<IBBHQQ", strings.offset(symbol.name), kind, 0, number, symbol.offset, symbol.size))

    numbers = {section.name: number for number, section in enumerate(sections, 1)}
    for section in sections:
        for symbol in section.symbols:
            add(section.name, numbers[section.name], _STT_FUNC if ".text" in section.name else _STT_OBJECT, symbol)
    entries = []
    for section in sections:
        data = bytearray()
        for each in section.relocations:
            if (each.section, each.symbol) not in found:
                kind = 0 if each.symbol else _STT_SECTION
                add(each.section, numbers.get(each.section, 0), kind, Symbol(each.symbol, 0, 0))
            row, offset = found[each.section, each.symbol]
            data += struct.pack("<QIIq", each.offset, each.kind, row, each.addend - offset)
        if data:
            entries.append(_Entry(f".rela{section.name}", _RELA, bytes(data), 0, table, numbers[section.name], 24))
    return b"".join(rows), entries


def _elf(entries: Sequence[_Entry], strings: _Strings) -> bytes:
    body, headers = bytearray(64), bytearray(64)
    for entry in entries[1:]:
        alignment = 4 if entry.type == _NOTE else 8
        place = (0, len(body), len(entry.data), entry.link, entry.info, alignment, entry.entry_size)
        headers += struct.pack("<IIQQQQIIQQ", strings.offset(entry.name), entry.type, entry.flags, *place)
        body += entry.data + bytes(-len(entry.data) % 8)
    relocatable, identity = 1, container.ELF_MAGIC + bytes([2, 1, 1])
    layout = (0, 0, len(body), 0, 64, 0, 0, 64, len(entries), len(entries) - 1)
    body[:64] = struct.pack("<16sHHIQQQIHHHHHH", identity, relocatable, container.MACHINE_INTEL_GT, 1, *layout)
    return bytes(body + headers)
