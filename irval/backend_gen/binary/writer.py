"""Writing the model as a zebin. The same model always gives the same bytes."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from irval.backend_gen.binary import container
from irval.backend_gen.binary.container import FileHeader, RawSection, SectionHeader, padding
from irval.backend_gen.binary.metadata.records import ZE_INFO_VERSION
from irval.backend_gen.binary.metadata.writer import write_checks, write_nir_info, write_ze_info
from irval.backend_gen.binary.model import Binary, Section, Symbol
from irval.errors import require_type

_ELF_VERSION = 1
_RELOCATABLE = 1  # The ELF type.
_WRITE, _ALLOC, _EXECUTE = 1, 2, 4  # Section flags.
_SECTION_ALIGNMENT = 8
_CODE_ALIGNMENT = 64
_PREFETCH_BYTES = 128  # The instruction cache reads this far past the last instruction.


class _Strings:
    """The one string table, for the names of both sections and symbols."""

    def __init__(self) -> None:
        self.data = bytearray(1)
        self._offsets = {"": 0}

    def offset(self, text: str) -> int:
        if text not in self._offsets:
            self._offsets[text] = len(self.data)
            self.data += text.encode() + b"\0"
        return self._offsets[text]


class _Symbols:
    """The symbol table of `sections`, which are numbered from 1. Relocations add the symbols that they need."""

    def __init__(self, sections: Sequence[Section], strings: _Strings) -> None:
        self.rows = [bytes(container.SYMBOL.size)]
        self._strings = strings
        self._section_numbers = {section.name: number for number, section in enumerate(sections, 1)}
        self._places: dict[tuple[str, str], tuple[int, int]] = {}  # (section, symbol) to its row and offset.
        for section in sections:
            for symbol in section.symbols:
                self._add(section.name, container.STT_FUNC if ".text" in section.name else container.STT_OBJECT, symbol)

    def relocation_table(self, section: Section, symbol_table: int) -> RawSection:
        """The relocations of `section`. `symbol_table` is the section number that this table will have."""
        data = bytearray()
        for each in section.relocations:
            if (each.section, each.symbol) not in self._places:
                type = container.STT_NOTYPE if each.symbol else container.STT_SECTION
                self._add(each.section, type, Symbol(each.symbol, 0, 0))
            row, offset = self._places[each.section, each.symbol]
            data += container.RELA.pack(each.offset, each.kind, row, each.addend - offset)
        return RawSection(
            f".rela{section.name}",
            container.SHT_RELA,
            bytes(data),
            link=symbol_table,
            info=self._section_numbers[section.name],
            entry_size=container.RELA.size,
        )

    def _add(self, section: str, type: int, symbol: Symbol) -> None:
        self._places[section, symbol.name] = len(self.rows), symbol.offset
        name, number = self._strings.offset(symbol.name), self._section_numbers.get(section, 0)
        self.rows.append(container.SYMBOL.pack(name, type, 0, number, symbol.offset, symbol.size))


def write_zebin(binary: Binary) -> bytes:
    """The bytes of a zebin file that reads back as `binary`."""
    require_type("binary", binary, Binary, "a Binary")
    texts = [*(kernel.text for kernel in binary.kernels), *binary.library]
    sections = [*map(_padded, texts), *binary.data, *binary.debug]
    raw = [RawSection("", container.SHT_NULL, b"")]
    raw += (RawSection(each.name, container.SHT_PROGBITS, each.data, _flags(each.name)) for each in sections)
    raw += _metadata(binary)

    strings = _Strings()
    symbols = _Symbols(sections, strings)
    relocations = [symbols.relocation_table(each, symbol_table=len(raw)) for each in sections if each.relocations]
    symbol_table = RawSection(
        ".symtab",
        container.SHT_SYMTAB,
        b"".join(symbols.rows),
        link=len(raw) + 1 + len(relocations),  # The string table, which comes last.
        info=len(symbols.rows),  # Every symbol is local.
        entry_size=container.SYMBOL.size,
    )
    raw += [symbol_table, *relocations]
    for name in (*(section.name for section in raw), ".strtab"):
        strings.offset(name)
    raw.append(RawSection(".strtab", container.SHT_STRTAB, bytes(strings.data)))
    return _elf(raw, strings)


def _padded(text: Section) -> Section:
    """The code with zeros after it. A symbol with the section's own name keeps its true size."""
    own = Symbol(text.name.removeprefix(".text."), 0, len(text.data))
    zeros = bytes(_PREFETCH_BYTES + padding(own.size, _CODE_ALIGNMENT))
    return evolve(text, data=text.data + zeros, symbols=(own, *text.symbols))


def _flags(name: str) -> int:
    if name.startswith(".text"):
        return _ALLOC | _EXECUTE
    if name.startswith(".debug"):
        return 0
    return _ALLOC if ".const" in name else _ALLOC | _WRITE


def _metadata(binary: Binary) -> Iterator[RawSection]:
    yield RawSection(container.ZE_INFO, container.SHT_ZEBIN_ZEINFO, write_ze_info(binary.kernels))
    if nir_info := write_nir_info(binary.kernels):
        yield RawSection(container.NIR_INFO, container.SHT_ZEBIN_MISC, nir_info)
    if binary.checks.sites or binary.checks.notes is not None:
        yield RawSection(container.CHECKS, container.SHT_ZEBIN_MISC, write_checks(binary.checks))
    if binary.spirv:
        yield RawSection(container.SPIRV, container.SHT_ZEBIN_SPIRV, binary.spirv)
    if binary.build_options:
        yield RawSection(container.BUILD_OPTIONS, container.SHT_ZEBIN_MISC, binary.build_options.encode())
    product = _note(container.NOTE_PRODUCT, binary.target.product_families[0].to_bytes(4, "little"))
    version = _note(container.NOTE_VERSION, ZE_INFO_VERSION.encode() + b"\0")
    yield RawSection(container.COMPAT_NOTE, container.SHT_NOTE, product + version)


def _note(kind: int, value: bytes) -> bytes:
    owner = container.NOTE_OWNER.encode() + b"\0"
    header = container.NOTE_HEADER.pack(len(owner), len(value), kind)
    return header + owner + value + bytes(padding(len(value), container.NOTE_ALIGNMENT))


def _elf(sections: Sequence[RawSection], strings: _Strings) -> bytes:
    """The file header, the sections' contents, then the section table, whose first entry is all zeros."""
    contents, table = bytearray(), bytearray(container.SECTION_HEADER.size)
    for section in sections[1:]:
        header = SectionHeader(
            name=strings.offset(section.name),
            type=section.type,
            flags=section.flags,
            address=0,
            offset=container.FILE_HEADER.size + len(contents),
            size=len(section.data),
            link=section.link,
            info=section.info,
            alignment=container.NOTE_ALIGNMENT if section.type == container.SHT_NOTE else _SECTION_ALIGNMENT,
            entry_size=section.entry_size,
        )
        table += container.SECTION_HEADER.pack(*header)
        contents += section.data + bytes(padding(len(section.data), _SECTION_ALIGNMENT))
    file = FileHeader(
        identity=container.ELF64_LITTLE_ENDIAN + bytes([_ELF_VERSION]),
        type=_RELOCATABLE,
        machine=container.MACHINE_INTEL_GT,
        version=_ELF_VERSION,
        section_table=container.FILE_HEADER.size + len(contents),
        section_count=len(sections),
        names_section=len(sections) - 1,
    )
    return container.FILE_HEADER.pack(*file) + contents + table
