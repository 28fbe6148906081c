"""Reading declarations from the DWARF of an object file, which is the compiler's own account of Mesa's headers."""

from __future__ import annotations

from math import prod
from pathlib import Path
from typing import Any

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile

from irval.mesa.declarations import CType, Declarations, Kind

_VOID = "void"
_TRANSPARENT = {f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")}
_RECORDS = {"DW_TAG_structure_type", "DW_TAG_union_type"}
_NAMING = {*_RECORDS, "DW_TAG_enumeration_type", "DW_TAG_typedef"}
_ENCODINGS: dict[int, Kind] = {2: "bool", 4: "float"}  # DW_ATE_boolean and DW_ATE_float.


def read_declarations(path: Path) -> Declarations:
    reader = _Reader()
    with path.open("rb") as file:
        for unit in ELFFile(file).get_dwarf_info().iter_CUs():
            for entry in unit.get_top_DIE().iter_children():
                if entry.tag in _NAMING:
                    reader.keys[_name(entry)] = reader.key(entry)
    return Declarations(reader.constants, reader.types, reader.keys)


def _attribute(entry: DIE, name: str, default: Any = 0) -> Any:
    found = entry.attributes.get(f"DW_AT_{name}")
    return default if found is None else found.value


def _name(entry: DIE) -> str:
    return str(_attribute(entry, "name", b"").decode())


def _target(entry: DIE) -> DIE | None:
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def _plain(entry: DIE | None) -> DIE | None:
    while entry is not None and entry.tag in _TRANSPARENT:
        entry = _target(entry)
    return entry


class _Reader:
    def __init__(self) -> None:
        self.constants: dict[str, int] = {}
        self.types = {_VOID: CType("void", 0, _VOID, {}, [])}
        self.keys: dict[str, str] = {}

    def key(self, entry: DIE | None) -> str:
        """Read a type, unless it has been read, and return its key."""
        entry = _plain(entry)
        if entry is None:
            return _VOID
        key = str(entry.offset)
        if key not in self.types:
            self.types[key] = self.types[_VOID]  # It may point to itself.
            self.types[key] = self.read(entry, key)
        return key

    def read(self, entry: DIE, key: str) -> CType:
        bits = 8 * _attribute(entry, "byte_size")
        if entry.tag in _RECORDS:
            return CType("struct", bits, _VOID, self.members(entry), [])
        if entry.tag == "DW_TAG_enumeration_type":
            values = {_name(child): _attribute(child, "const_value") for child in entry.iter_children()}
            self.constants |= values
            return CType("enum", bits, _VOID, {}, list(values))
        if entry.tag == "DW_TAG_array_type":
            return self.array(entry, key)
        if entry.tag == "DW_TAG_pointer_type":
            bits, target = 8 * entry.cu["address_size"], _plain(_target(entry))
            if target is not None and target.tag == "DW_TAG_subroutine_type":
                return CType("callback", bits, self.key(_target(target)), {}, [])
            return CType("pointer", bits, self.key(target), {}, [])
        return CType(_ENCODINGS.get(_attribute(entry, "encoding"), "integer"), bits, _VOID, {}, [])

    def array(self, entry: DIE, key: str) -> CType:
        """DWARF gives an array of arrays one entry, with a child for each dimension."""
        element = self.key(_target(entry))
        element_bits = self.bits(_target(entry))
        for depth, length in reversed(list(enumerate(_lengths(entry)))):
            array = CType("array", length * element_bits, element, {}, [])
            element, element_bits = f"{key}[{depth}]", array.bits
            self.types[element] = array
        return array

    def members(self, entry: DIE) -> dict[str, tuple[int, int, str]]:
        members = {}
        for member in entry.iter_children():
            if member.tag != "DW_TAG_member":
                self.key(member)
                continue
            start, bits = 8 * _attribute(member, "data_member_location"), self.bits(_target(member))
            width = _attribute(member, "bit_size", bits)
            if "DW_AT_bit_offset" in member.attributes:  # It counts from the top bit.
                start += bits - _attribute(member, "bit_offset") - width
            start += _attribute(member, "data_bit_offset")
            if name := _name(member):
                members[name] = start, width, self.key(_target(member))
            elif (inner := _plain(_target(member))) is not None:
                members |= {name: (start + at, size, key) for name, (at, size, key) in self.members(inner).items()}
        return members

    def bits(self, entry: DIE | None) -> int:
        """The size of a type, which may be one that is still being read."""
        entry = _plain(entry)
        if entry is None:
            return 0
        if entry.tag == "DW_TAG_array_type":
            return prod(_lengths(entry)) * self.bits(_target(entry))
        return 8 * int(_attribute(entry, "byte_size", entry.cu["address_size"]))


def _lengths(array: DIE) -> list[int]:
    return [_attribute(child, "count", _attribute(child, "upper_bound", -1) + 1) for child in array.iter_children()]
