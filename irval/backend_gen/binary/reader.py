"""Reading a zebin into the model. Nothing in the file is trusted: every size is held against the file's own."""

import io
import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from irval.backend_gen.binary import container
from irval.backend_gen.binary.container import Malformed
from irval.backend_gen.binary.metadata import read_kernels
from irval.backend_gen.binary.model import Binary, Relocation, RelocationKind, Section, Symbol
from irval.backend_gen.isa.targets import Target
from irval.errors import InputError
from irval.text import printable

MAX_FILE_BYTES = 256 << 20
_MAX_NAME_BYTES = 4096
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = {"SHT_REL": struct.Struct("<QII"), "SHT_RELA": struct.Struct("<QIIq")}
_STT_OBJECT, _STT_FUNC = 1, 2
# The objects that Intel's compiler dumps claim to be for x86-64, and have its relocations.
_MACHINE_X86_64, _R_X86_64_32 = 62, 10
_TARGETS = {family: target for target in Target for family in target.product_families}


@frozen
class _RawSection:
    name: str
    type: str | int
    data: bytes
    link: int
    info: int


@frozen
class _RawSymbol:
    symbol: Symbol
    type: int
    section: int


def is_zebin(data: bytes) -> bool:
    """Whether `data`, the start of a file, is to be read as a zebin rather than as text or raw code."""
    return data.startswith(container.ELF_MAGIC)


def load_zebin(path: str | os.PathLike[str]) -> Binary:
    """Read the file at `path`. Raises InputError unless it is a whole zebin for a known target."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(len(container.ELF_MAGIC))
            data += file.read(MAX_FILE_BYTES) if is_zebin(data) else b""
    except OSError as error:
        raise InputError(printable(f"{path}: cannot read: {error.strerror}")) from None
    return read_zebin(data, os.fspath(path))


def read_zebin(data: bytes, path: str = "<zebin>") -> Binary:
    """Read a zebin from its bytes. `path` names it in messages."""
    try:
        return _binary(_raw_sections(data), path)
    except Malformed as error:
        raise InputError(printable(f"{path}: {error}")) from None


def with_dumped_dwarf(binary: Binary, dumps: Iterable[bytes]) -> Binary:
    """The binary with the DWARF of its kernel, from the objects that Intel's compiler dumps for each kernel.

    It writes DWARF to those even where it leaves it out of the zebin. The binary is unchanged if none fits.
    """
    for dump in dumps:
        with suppress(Malformed):
            sections = _sections(_raw_sections(dump, _MACHINE_X86_64))
            sizes = {section.name: len(section.data) for section in sections}
            if all(sizes.get(kernel.text.name) == len(kernel.code) for kernel in binary.kernels):
                debug = (each for each in sections if each.name.startswith(".debug_") and each.data)
                return evolve(binary, debug=tuple(debug))
    return binary


def _raw_sections(data: bytes, expected_machine: int = container.MACHINE_INTEL_GT) -> list[_RawSection]:
    if not is_zebin(data):
        raise Malformed("not a zebin: it does not start as an ELF file does" if data else "the file is empty")
    if len(data) > MAX_FILE_BYTES:
        raise Malformed(f"larger than {MAX_FILE_BYTES >> 20} MiB")
    if len(data) < 64:
        raise Malformed("cut short: it ends inside the ELF header")
    if data[4:6] != b"\2\1":
        raise Malformed("not a zebin: it is not a 64-bit little-endian ELF file")
    (kind, machine), (table,) = struct.unpack_from("<HH", data, 16), struct.unpack_from("<Q", data, 40)
    entry_size, count, names_index = struct.unpack_from("<HHH", data, 58)
    if kind == 0xFF04:
        raise Malformed("this is Intel's older container; build with `ocloc compile --format zebin`")
    if machine != expected_machine:
        raise Malformed(f"not a zebin: it is an ELF file for machine {machine}, not for Intel graphics")
    if entry_size != 64 or not 0 < names_index < min(count, 0xFF00):
        raise Malformed("corrupt: the ELF header does not describe a section table")
    if table + count * entry_size > len(data):
        raise Malformed(f"cut short: the section table ends at byte {table + count * entry_size} of {len(data)}")
    try:
        # Only the headers: pyelftools' section objects follow links and inflate data without any limit.
        layout = ELFFile(io.BytesIO(data)).structs.Elf_Shdr
        headers = [layout.parse(data[at : at + 64]) for at in range(table, table + count * 64, 64)]
    except (ELFError, OverflowError, ValueError) as error:
        raise Malformed(f"corrupt: {error}") from None
    sizes = [0 if header.sh_type in ("SHT_NULL", "SHT_NOBITS") else header.sh_size for header in headers]
    if sum(sizes) > len(data) or any(h.sh_offset + size > len(data) for h, size in zip(headers, sizes, strict=True)):
        raise Malformed("corrupt or cut short: its sections do not fit in the file")
    if sum(header.sh_size for header in headers if header.sh_type == "SHT_NOBITS") > MAX_FILE_BYTES:
        raise Malformed(f"it asks for more than {MAX_FILE_BYTES >> 20} MiB of zeroed data")
    contents = [
        bytes(header.sh_size) if header.sh_type == "SHT_NOBITS" else data[header.sh_offset : header.sh_offset + size]
        for header, size in zip(headers, sizes, strict=True)
    ]
    return [
        _RawSection(_string(contents[names_index], h.sh_name), h.sh_type, content, h.sh_link, h.sh_info)
        for h, content in zip(headers, contents, strict=True)
    ]


def _binary(raw: Sequence[_RawSection], path: str) -> Binary:
    contents = {section.name: section.data for section in raw}
    if container.ZE_INFO not in contents:
        raise Malformed(f"it has no {container.ZE_INFO} section, so its kernels cannot be launched")
    target = _target(contents.get(container.COMPAT_NOTE, b""))
    sections = _sections(raw)
    texts = {each.name: _without_padding(each) for each in sections if each.name.startswith(".text.")}
    kernels = read_kernels(contents[container.ZE_INFO], contents.get(container.NIR_INFO), texts)
    if not kernels:
        raise Malformed("it holds no kernel")
    return Binary(
        target,
        kernels,
        data=tuple(each for each in sections if each.name.startswith((".data", ".bss"))),
        debug=tuple(each for each in sections if each.name.startswith(".debug_")),
        build_options=contents.get(container.BUILD_OPTIONS, b"").rstrip(b"\0").decode(errors="replace"),
        path=path,
        library=tuple(text for text in texts.values() if all(text.name != each.text.name for each in kernels)),
    )


def _target(notes: bytes) -> Target:
    at = 0
    while at + 12 <= len(notes):
        name_size, value_size, kind = struct.unpack_from("<III", notes, at)
        value_at = at + 12 + (name_size + 3 & ~3)
        if kind == container.NOTE_PRODUCT and value_size == 4:
            product = int.from_bytes(notes[value_at : value_at + 4], "little")
            if product not in _TARGETS:
                raise Malformed(f"it is built for Intel product family {product}; irval knows hsw, bdw and skl")
            return _TARGETS[product]
        at = value_at + (value_size + 3 & ~3)
    raise Malformed(f"it does not say which GPU it is for: {container.COMPAT_NOTE} names no product")


def _sections(raw: Sequence[_RawSection]) -> list[Section]:
    symbols = [symbol for table in raw if table.type == "SHT_SYMTAB" for symbol in _symbols(table, raw)]
    defined: dict[int, list[Symbol]] = defaultdict(list)
    for each in symbols:
        if each.type in (_STT_OBJECT, _STT_FUNC) and each.symbol.size and each.symbol.name != "_entry":
            defined[each.section].append(each.symbol)
    relocations: dict[int, list[Relocation]] = defaultdict(list)
    for table in raw:
        if table.type in _RELOCATION:
            relocations[table.info] += _relocations(table, raw, symbols)
    return [Section(each.name, each.data, tuple(relocations[i]), tuple(defined[i])) for i, each in enumerate(raw)]


def _symbols(table: _RawSection, raw: Sequence[_RawSection]) -> Iterator[_RawSymbol]:
    names = _linked(table, table.link, raw).data
    for name, info, _, section, offset, size in _entries(table, _SYMBOL):
        yield _RawSymbol(Symbol(_string(names, name), offset, size), info & 15, section)


def _relocations(table: _RawSection, raw: Sequence[_RawSection], symbols: Sequence[_RawSymbol]) -> Iterator[Relocation]:
    patched = _linked(table, table.info, raw)
    for offset, kind, index, *addend in _entries(table, _RELOCATION[str(table.type)]):
        kind = RelocationKind.ADDRESS_LOW if kind == _R_X86_64_32 and patched.name.startswith(".debug_") else kind
        if kind == 0:
            continue
        if kind > max(RelocationKind):
            raise Malformed(f"{table.name} has a relocation of unknown type {kind}")
        if index >= len(symbols) or offset + RelocationKind(kind).size > len(patched.data):
            raise Malformed(f"corrupt: a relocation in {table.name} lies outside its section or names no symbol")
        found = symbols[index]
        section = raw[found.section].name if 0 < found.section < len(raw) else ""
        yield Relocation(offset, RelocationKind(kind), section, found.symbol.offset + sum(addend), found.symbol.name)


def _without_padding(text: Section) -> Section:
    """The kernel's own symbol gives the size of its code, and leaves only the functions that it calls."""
    name = text.name.removeprefix(".text.")
    size = next((symbol.size for symbol in text.symbols if symbol.name == name), len(text.data))
    if size > len(text.data) or any(each.offset + each.kind.size > size for each in text.relocations):
        raise Malformed(f"corrupt: the size of kernel `{name}` does not fit its code")
    return evolve(text, data=text.data[:size], symbols=tuple(each for each in text.symbols if each.name != name))


def _entries(table: _RawSection, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
    if len(table.data) % layout.size:
        raise Malformed(f"corrupt: {table.name} ends inside an entry")
    return layout.iter_unpack(table.data)


def _linked(table: _RawSection, index: int, raw: Sequence[_RawSection]) -> _RawSection:
    if index >= len(raw):
        raise Malformed(f"corrupt: {table.name} refers to section {index} of {len(raw)}")
    return raw[index]


def _string(table: bytes, offset: int) -> str:
    end = table.find(0, offset, offset + _MAX_NAME_BYTES)
    if end < 0:
        raise Malformed("corrupt: a name lies outside the string table")
    return table[offset:end].decode(errors="replace")
