"""Reading a zebin into the model. Nothing in the file is trusted: every size is checked against the file's own."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from irval.backend_gen.binary import container
from irval.backend_gen.binary.checks import Checks
from irval.backend_gen.binary.container import FileHeader, Malformed, RawSection, SectionHeader, padding
from irval.backend_gen.binary.metadata.reader import read_checks, read_kernels
from irval.backend_gen.binary.model import Binary, Relocation, RelocationKind, Section, Symbol
from irval.backend_gen.isa.targets import Target, listed_targets
from irval.errors import InputError, require_type
from irval.text import printable, shown_path

MAX_FILE_BYTES = 256 << 20
_MAX_NAME_BYTES = 4096
_OLDER_CONTAINER = 0xFF04  # The ELF type of what ocloc writes without `--format zebin`.
_FIRST_RESERVED_SECTION = 0xFF00
_SYMBOL_TYPE_MASK = 0xF
_RELOCATION_RECORDS = {container.SHT_REL: container.REL, container.SHT_RELA: container.RELA}
_NO_RELOCATION = 0
# The objects that Intel's compiler dumps claim to be for x86-64, and have its relocations.
_MACHINE_X86_64, _R_X86_64_32 = 62, 10
_TARGETS = {family: target for target in Target for family in target.product_families}


@frozen
class _RawSymbol:
    symbol: Symbol
    type: int
    section: int


def is_zebin(data: bytes) -> bool:
    """Whether `data`, the start of a file, is to be read as a zebin rather than as text or raw code."""
    return data.startswith(container.ELF_MAGIC)


def load_zebin(path: str | os.PathLike[str]) -> Binary:
    """The `Binary` in the file at `path`. Raises InputError unless it is a whole zebin for a known target."""
    require_type("path", path, (str, os.PathLike), "a path")
    try:
        with Path(path).open("rb") as file:
            data = file.read(len(container.ELF_MAGIC))
            if is_zebin(data):
                data += file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(printable(f"{shown_path(path)}: cannot read: {error.strerror}")) from None
    return read_zebin(data, os.fspath(path))


def read_zebin(data: bytes, path: str = "<zebin>") -> Binary:
    """Read a zebin from its bytes. `path` names it in messages."""
    try:
        return _binary(_raw_sections(data), path)
    except Malformed as error:
        raise InputError(printable(f"{shown_path(path)}: {error}")) from None


def with_dumped_dwarf(binary: Binary, dumps: Iterable[bytes]) -> Binary:
    """The binary with the DWARF of its kernel, from the objects that Intel's compiler dumps for each kernel.

    It writes DWARF to those even where it leaves it out of the zebin. The binary is unchanged if none fits.
    """
    require_type("binary", binary, Binary, "a Binary")
    require_type("dumps", dumps, Iterable, "a list")
    for dump in dumps:
        with suppress(Malformed):
            sections = _sections(_raw_sections(dump, _MACHINE_X86_64))
            sizes = {section.name: len(section.data) for section in sections}
            if all(sizes.get(kernel.text.name) == len(kernel.code) for kernel in binary.kernels):
                debug = (each for each in sections if each.name.startswith(".debug_") and each.data)
                return evolve(binary, debug=tuple(debug))
    return binary


def _file_header(data: bytes, expected_machine: int) -> FileHeader:
    if not is_zebin(data):
        raise Malformed("not a zebin: it does not start as an ELF file does" if data else "the file is empty")
    if len(data) > MAX_FILE_BYTES:
        raise Malformed(f"larger than {MAX_FILE_BYTES >> 20} MiB")
    if len(data) < container.FILE_HEADER.size:
        raise Malformed("cut short: it ends inside the ELF header")
    header = FileHeader(*container.FILE_HEADER.unpack_from(data))
    if not header.identity.startswith(container.ELF64_LITTLE_ENDIAN):
        raise Malformed("not a zebin: it is not a 64-bit little-endian ELF file")
    if header.type == _OLDER_CONTAINER:
        raise Malformed("this is Intel's older container; build with `ocloc compile --format zebin`")
    if header.machine != expected_machine:
        raise Malformed(f"not a zebin: it is an ELF file for machine {header.machine}, not for Intel graphics")
    has_names = 0 < header.names_section < min(header.section_count, _FIRST_RESERVED_SECTION)
    if header.section_header_size != container.SECTION_HEADER.size or not has_names:
        raise Malformed("corrupt: the ELF header does not describe a section table")
    return header


def _raw_sections(data: bytes, expected_machine: int = container.MACHINE_INTEL_GT) -> list[RawSection]:
    """pyelftools' section objects follow links and inflate data without any limit, so the table is read here."""
    file = _file_header(data, expected_machine)
    end = file.section_table + file.section_count * file.section_header_size
    if end > len(data):
        raise Malformed(f"cut short: the section table ends at byte {end} of {len(data)}")
    headers = [SectionHeader(*row) for row in container.SECTION_HEADER.iter_unpack(data[file.section_table : end])]
    ends = (header.offset + _stored_size(header) for header in headers)
    if sum(map(_stored_size, headers)) > len(data) or max(ends) > len(data):
        raise Malformed("corrupt or cut short: its sections do not fit in the file")
    if sum(header.size for header in headers if header.type == container.SHT_NOBITS) > MAX_FILE_BYTES:
        raise Malformed(f"it asks for more than {MAX_FILE_BYTES >> 20} MiB of zeroed data")
    names = _content(headers[file.names_section], data)
    return [
        RawSection(_string(names, header.name), header.type, _content(header, data), link=header.link, info=header.info)
        for header in headers
    ]


def _stored_size(header: SectionHeader) -> int:
    return 0 if header.type in (container.SHT_NULL, container.SHT_NOBITS) else header.size


def _content(header: SectionHeader, data: bytes) -> bytes:
    if header.type == container.SHT_NOBITS:
        return bytes(header.size)
    return data[header.offset : header.offset + _stored_size(header)]


def _binary(raw: Sequence[RawSection], path: str) -> Binary:
    contents = {section.name: section.data for section in raw}
    if container.ZE_INFO not in contents:
        raise Malformed(f"it has no {container.ZE_INFO} section, so its kernels cannot be launched")
    target = _target(contents.get(container.COMPAT_NOTE, b""))
    sections = _sections(raw)
    texts = {each.name: _without_padding(each) for each in sections if each.name.startswith(".text.")}
    kernels = read_kernels(contents[container.ZE_INFO], contents.get(container.NIR_INFO), texts, target)
    if not kernels:
        raise Malformed("it holds no kernel")
    return Binary(
        target,
        kernels,
        data=tuple(each for each in sections if each.name.startswith((".data", ".bss"))),
        debug=tuple(each for each in sections if each.name.startswith(".debug_")),
        build_options=contents.get(container.BUILD_OPTIONS, b"").rstrip(b"\0").decode(errors="replace"),
        path=path,
        spirv=contents.get(container.SPIRV, b""),
        library=tuple(text for text in texts.values() if all(text.name != each.text.name for each in kernels)),
        checks=read_checks(contents[container.CHECKS]) if container.CHECKS in contents else Checks(),
    )


def _target(notes: bytes) -> Target:
    at = 0
    while at + container.NOTE_HEADER.size <= len(notes):
        name_size, value_size, kind = container.NOTE_HEADER.unpack_from(notes, at)
        value_at = at + container.NOTE_HEADER.size + name_size + padding(name_size, container.NOTE_ALIGNMENT)
        if kind == container.NOTE_PRODUCT and value_size == 4:
            product = int.from_bytes(notes[value_at : value_at + 4], "little")
            if product not in _TARGETS:
                raise Malformed(f"it is built for Intel product family {product}; irval knows {listed_targets('and')}")
            return _TARGETS[product]
        at = value_at + value_size + padding(value_size, container.NOTE_ALIGNMENT)
    raise Malformed(f"it does not say which GPU it is for: {container.COMPAT_NOTE} names no product")


def _sections(raw: Sequence[RawSection]) -> list[Section]:
    """The sections with their symbols and relocations."""
    symbols: list[_RawSymbol] = []
    for table in raw:
        if table.type == container.SHT_SYMTAB:
            symbols += _symbols(table, raw)
    defined: dict[int, list[Symbol]] = defaultdict(list)
    for each in symbols:
        if (
            each.type in (container.STT_OBJECT, container.STT_FUNC)
            and each.symbol.size
            and each.symbol.name != "_entry"
        ):
            defined[each.section].append(each.symbol)
    relocations: dict[int, list[Relocation]] = defaultdict(list)
    for table in raw:
        if table.type in _RELOCATION_RECORDS:
            relocations[table.info] += _relocations(table, raw, symbols)
    return [Section(each.name, each.data, tuple(relocations[i]), tuple(defined[i])) for i, each in enumerate(raw)]


def _symbols(table: RawSection, raw: Sequence[RawSection]) -> Iterator[_RawSymbol]:
    names = _linked(table, table.link, raw).data
    for name, info, _, section, offset, size in _entries(table, container.SYMBOL):
        yield _RawSymbol(Symbol(_string(names, name), offset, size), info & _SYMBOL_TYPE_MASK, section)


def _relocations(table: RawSection, raw: Sequence[RawSection], symbols: Sequence[_RawSymbol]) -> Iterator[Relocation]:
    patched = _linked(table, table.info, raw)
    for offset, kind, index, *addend in _entries(table, _RELOCATION_RECORDS[table.type]):
        if kind == _R_X86_64_32 and patched.name.startswith(".debug_"):
            kind = RelocationKind.ADDRESS_LOW
        if kind == _NO_RELOCATION:
            continue
        if kind > max(RelocationKind):
            raise Malformed(f"{table.name} has a relocation of unknown type {kind}")
        if index >= len(symbols) or offset + RelocationKind(kind).size > len(patched.data):
            raise Malformed(f"corrupt: a relocation in {table.name} lies outside its section or names no symbol")
        found = symbols[index]
        section = raw[found.section].name if 0 < found.section < len(raw) else ""
        yield Relocation(offset, RelocationKind(kind), section, found.symbol.offset + sum(addend), found.symbol.name)


def _without_padding(text: Section) -> Section:
    """The code, cut to the size that the kernel's own symbol gives. The symbols that remain are called functions."""
    name = text.name.removeprefix(".text.")
    size = next((symbol.size for symbol in text.symbols if symbol.name == name), len(text.data))
    if size > len(text.data) or any(each.offset + each.kind.size > size for each in text.relocations):
        raise Malformed(f"corrupt: the size of kernel `{name}` does not fit its code")
    return evolve(text, data=text.data[:size], symbols=tuple(each for each in text.symbols if each.name != name))


def _entries(table: RawSection, record: struct.Struct) -> Iterator[tuple[int, ...]]:
    if len(table.data) % record.size:
        raise Malformed(f"corrupt: {table.name} ends inside an entry")
    return record.iter_unpack(table.data)


def _linked(table: RawSection, index: int, raw: Sequence[RawSection]) -> RawSection:
    if index >= len(raw):
        raise Malformed(f"corrupt: {table.name} refers to section {index} of {len(raw)}")
    return raw[index]


def _string(table: bytes, offset: int) -> str:
    end = table.find(0, offset, offset + _MAX_NAME_BYTES)
    if end < 0:
        raise Malformed("corrupt: a name lies outside the string table")
    return table[offset:end].decode(errors="replace")
