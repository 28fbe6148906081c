"""The names, numbers and records of the ELF container, which the reader and the writer share."""

import struct
from typing import NamedTuple

ELF_MAGIC = b"\x7fELF"
ELF64_LITTLE_ENDIAN = ELF_MAGIC + bytes([2, 1])
MACHINE_INTEL_GT = 205

# Section types.
SHT_NULL = 0
SHT_PROGBITS = 1
SHT_SYMTAB = 2
SHT_STRTAB = 3
SHT_RELA = 4
SHT_NOTE = 7
SHT_NOBITS = 8
SHT_REL = 9
SHT_ZEBIN_SPIRV = 0xFF000009
SHT_ZEBIN_ZEINFO = 0xFF000011
SHT_ZEBIN_MISC = 0xFF000014

# Symbol types.
STT_NOTYPE = 0
STT_OBJECT = 1
STT_FUNC = 2
STT_SECTION = 3

# Section names.
ZE_INFO = ".ze_info"
NIR_INFO = ".misc.irval"
CHECKS = ".misc.irval.checks"
SPIRV = ".spv"
BUILD_OPTIONS = ".misc.buildOptions"
COMPAT_NOTE = ".note.intelgt.compat"

NOTE_OWNER = "IntelGT"
NOTE_PRODUCT = 1
NOTE_VERSION = 4
NOTE_ALIGNMENT = 4

FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")  # The fields of `FileHeader`.
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")  # The fields of `SectionHeader`.
NOTE_HEADER = struct.Struct("<III")  # The size of the owner's name, the size of the value, and the type.
SYMBOL = struct.Struct("<IBBHQQ")  # Name, binding and type, visibility, section, offset, size.
REL = struct.Struct("<QII")  # Offset, type, symbol.
RELA = struct.Struct("<QIIq")  # The same, and an addend.


class FileHeader(NamedTuple):
    identity: bytes
    type: int
    machine: int
    version: int
    entry_point: int = 0
    program_table: int = 0
    section_table: int = 0
    flags: int = 0
    header_size: int = FILE_HEADER.size
    program_header_size: int = 0
    program_count: int = 0
    section_header_size: int = SECTION_HEADER.size
    section_count: int = 0
    names_section: int = 0


class SectionHeader(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class RawSection(NamedTuple):
    """A section as the file holds it. What `link` and `info` mean depends on its type."""

    name: str
    type: int
    data: bytes
    flags: int = 0
    link: int = 0
    info: int = 0
    entry_size: int = 0


class Malformed(Exception):
    """Part of a binary is not what the format says. The reader adds the file's name and makes it an InputError."""


def padding(size: int, alignment: int) -> int:
    """The bytes that bring `size` up to a multiple of `alignment`."""
    return -size % alignment
