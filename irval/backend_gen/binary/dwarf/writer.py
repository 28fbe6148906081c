"""Writing debug information as standard DWARF 4.

Addresses are offsets into the kernel's code and carry no relocations, so tools that know nothing of this machine's
relocation types show them as they are.
"""

import struct
from collections.abc import Iterable, Mapping

from irval.backend_gen.binary.dwarf.encoding import ATTRIBUTES, FORMS, TAGS, sleb, uleb
from irval.backend_gen.binary.dwarf.model import (
    ArrayType,
    BaseType,
    DebugInfo,
    EnumType,
    PointerType,
    Ranges,
    Scope,
    StructType,
    Type,
    Typedef,
    Variable,
)
from irval.backend_gen.binary.model import Section

OPTIMIZED_MARK = " -O"  # Ends the producer's name, where GCC too records its options.
SCOPE_TAGS = {"function": "subprogram", "inlined": "inlined_subroutine", "block": "lexical_block"}
_LANGUAGE_C99 = 0x0C
_UNIT_HEADER_BYTES = 11
_LINE_BASE, _LINE_RANGE, _OPCODE_BASE = -5, 14, 13
_STANDARD_OPERAND_COUNTS = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STMT = range(1, 7)

# A number, text or flag, which is left out when it is zero or empty; or a form and its bytes.
_Attribute = int | str | tuple[str, bytes] | None


def write_dwarf(info: DebugInfo) -> tuple[Section, ...]:
    """The sections for `Binary.debug`."""
    unit = _Unit(info)
    contents = {
        ".debug_info": unit.compile(),
        ".debug_abbrev": unit.abbreviation_table(),
        ".debug_line": _line_program(info, unit.files),
        ".debug_loc": unit.location_lists,
        ".debug_ranges": unit.range_lists,
    }
    return tuple(Section(name, bytes(data)) for name, data in contents.items() if data)


class _Unit:
    """The compilation unit. Types and abstract functions come first, so every reference is to a known offset."""

    def __init__(self, info: DebugInfo) -> None:
        self._info = info
        self._scopes = [scope for function in info.functions for scope in function.walk()]
        names = [info.file, *(row.file for row in info.rows)]
        names += [name for scope in self._scopes for name in (scope.file, scope.call_file)]
        self.files = {name: number for number, name in enumerate(dict.fromkeys(filter(None, names)), 1)}
        self.location_lists = bytearray()
        self.range_lists = bytearray()
        self._entries = bytearray()
        self._abbreviations: dict[tuple[str, bool, tuple[tuple[str, str], ...]], int] = {}
        self._offsets: dict[object, int] = {}

    def compile(self) -> bytes:
        info = self._info
        self._entry(
            "compile_unit",
            True,
            producer=info.producer + OPTIMIZED_MARK * info.optimized,
            language=_LANGUAGE_C99,
            name=info.file,
            comp_dir=info.directory,
            stmt_list=("sec_offset", bytes(4)),
            **self._extent(((0, info.code_size),)),
        )
        for variable in info.globals:
            self._type(variable.type)
        for scope in self._scopes:
            for type in (scope.return_type, *(variable.type for variable in scope.variables)):
                self._type(type)
            if scope.kind == "inlined" and (scope.name, scope.line) not in self._offsets:
                self._offsets[scope.name, scope.line] = self._entry("subprogram", inline=1, **self._declaration(scope))
        for variable in info.globals:
            self._variable(variable, info.file)
        pending: list[Scope | None] = [None, *reversed(info.functions)]
        while pending:
            if (next_scope := pending.pop()) is None:
                self._entries.append(0)
            else:
                self._scope(next_scope)
                pending += [None, *reversed(next_scope.children)]
        return struct.pack("<IHIB", len(self._entries) + 7, 4, 0, 8) + self._entries

    def abbreviation_table(self) -> bytes:
        table = bytearray()
        for (tag, has_children, attributes), code in self._abbreviations.items():
            table += uleb(code) + uleb(TAGS[tag]) + bytes([has_children])
            for name, form in attributes:
                table += uleb(ATTRIBUTES[name]) + uleb(FORMS[form])
            table += bytes(2)
        return bytes(table) + b"\0"

    def _entry(self, tag: str, has_children: bool = False, /, **attributes: _Attribute) -> int:
        encoded = {name: _encode(value) for name, value in attributes.items() if value}
        shape = tag, has_children, tuple((name, form) for name, (form, _) in encoded.items())
        offset = _UNIT_HEADER_BYTES + len(self._entries)
        self._entries += uleb(self._abbreviations.setdefault(shape, len(self._abbreviations) + 1))
        self._entries += b"".join(data for _, data in encoded.values())
        return offset

    def _parent(self, tag: str, children: Iterable[tuple[str, Mapping[str, _Attribute]]], **own: _Attribute) -> int:
        offset = self._entry(tag, True, **own)
        for child, attributes in children:
            self._entry(child, **attributes)
        self._entries.append(0)
        return offset

    def _type(self, type: Type | None) -> _Attribute:
        if type is None:
            return None
        if type not in self._offsets:
            self._offsets[type] = self._new_type(type)
        return _reference(self._offsets[type])

    def _new_type(self, type: Type) -> int:
        size = _always(type.size)
        match type:
            case BaseType():
                return self._entry("base_type", name=type.name, encoding=type.encoding, byte_size=size)
            case Typedef():
                return self._entry("typedef", name=type.name, type=self._type(type.type))
            case PointerType():
                return self._pointer(type)
            case ArrayType():
                bounds = [("subrange_type", {"count": _always(type.count)})]
                element = self._type(type.element)
                return self._parent("array_type", bounds, type=element, byte_size=size, GNU_vector=type.is_vector)
            case EnumType():
                values: list[tuple[str, dict[str, _Attribute]]] = [
                    ("enumerator", {"name": name, "const_value": ("sdata", sleb(n))}) for name, n in type.enumerators
                ]
                return self._parent("enumeration_type", values, name=type.name, byte_size=size)
            case StructType():
                members: list[tuple[str, dict[str, _Attribute]]] = [
                    ("member", {"name": m.name, "type": self._type(m.type), "data_member_location": _always(m.offset)})
                    for m in type.members
                ]
                if type in self._offsets:  # A member points back to it.
                    return self._offsets[type]
                return self._parent("structure_type", members, name=type.name, byte_size=size)

    def _pointer(self, type: PointerType) -> int:
        """Written before its target, which may lead back to it, and then patched."""
        target = _reference(0) if type.target else None
        offset = self._entry("pointer_type", byte_size=type.size, address_class=type.address_class, type=target)
        self._offsets[type], end = offset, len(self._entries)
        if type.target:
            self._type(type.target)
            self._entries[end - 4 : end] = _reference(self._offsets[type.target])[1]
        return offset

    def _declaration(self, scope: Scope) -> dict[str, _Attribute]:
        file, returns = self.files.get(scope.file), self._type(scope.return_type)
        return {"name": scope.name, "decl_file": file, "decl_line": scope.line, "type": returns}

    def _scope(self, scope: Scope) -> None:
        attributes = self._declaration(scope)
        if scope.kind == "inlined":
            origin = _reference(self._offsets[scope.name, scope.line])
            call_file = self.files.get(scope.call_file)
            attributes = {"abstract_origin": origin, "call_file": call_file, "call_line": scope.call_line}
        self._entry(SCOPE_TAGS[scope.kind], True, **attributes, **self._extent(scope.ranges))
        for variable in scope.variables:
            self._variable(variable, scope.file)

    def _variable(self, variable: Variable, file: str) -> None:
        self._entry(
            "formal_parameter" if variable.is_parameter else "variable",
            name=variable.name,
            decl_file=self.files.get(file),
            decl_line=variable.line,
            type=self._type(variable.type),
            artificial=variable.is_temporary,
            address_class=variable.address_class,
            location=self._location(variable),
        )

    def _location(self, variable: Variable) -> _Attribute:
        if not variable.locations:
            return None
        if variable.locations[0].ranges is None:
            return "exprloc", uleb(len(variable.locations[0].expression)) + variable.locations[0].expression
        offset = len(self.location_lists)
        for location in variable.locations:
            size = len(location.expression)
            for start, end in ((0, self._info.code_size),) if location.ranges is None else location.ranges:
                if start < end and size < 1 << 16:
                    self.location_lists += struct.pack("<QQH", start, end, size) + location.expression
        self.location_lists += bytes(16)
        return "sec_offset", struct.pack("<I", offset)

    def _extent(self, ranges: Ranges) -> dict[str, _Attribute]:
        if len(ranges) == 1:
            start, end = ranges[0]
            return {"low_pc": ("addr", struct.pack("<Q", start)), "high_pc": ("addr", struct.pack("<Q", end))}
        offset = len(self.range_lists)
        self.range_lists += b"".join(struct.pack("<QQ", start, end) for start, end in ranges if start < end) + bytes(16)
        return {"ranges": ("sec_offset", struct.pack("<I", offset))}


def _encode(value: int | str | tuple[str, bytes]) -> tuple[str, bytes]:
    if isinstance(value, tuple):
        return value
    if isinstance(value, str):
        return "string", _text(value)
    return ("flag_present", b"") if value is True else _always(value)


def _always(number: int) -> tuple[str, bytes]:
    return "udata", uleb(number)


def _reference(offset: int) -> tuple[str, bytes]:
    return "ref4", struct.pack("<I", offset)


def _text(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\0"


def _line_program(info: DebugInfo, files: Mapping[str, int]) -> bytes:
    header = struct.pack("<BBBbBB", 1, 1, 1, _LINE_BASE, _LINE_RANGE, _OPCODE_BASE) + _STANDARD_OPERAND_COUNTS
    header += b"\0" + b"".join(_text(name) + bytes(3) for name in files) + b"\0"
    program = bytearray(b"\0\x09\x02" + bytes(8))  # DW_LNE_set_address 0
    address, file, line, column, is_stmt = 0, 1, 1, 0, True
    for row in info.rows:
        if files.get(row.file, file) != file:
            program += bytes([_SET_FILE]) + uleb(file := files[row.file])
        if row.column != column:
            program += bytes([_SET_COLUMN]) + uleb(row.column)
        if row.is_stmt != is_stmt:
            program.append(_NEGATE_STMT)
        if row.line != line:
            program += bytes([_ADVANCE_LINE]) + sleb(row.line - line)
        program += bytes([_ADVANCE_PC]) + uleb(row.address - address) + bytes([_COPY])
        address, line, column, is_stmt = row.address, row.line, row.column, row.is_stmt
    program += bytes([_ADVANCE_PC]) + uleb(info.code_size - address) + b"\0\x01\x01"  # DW_LNE_end_sequence
    body = struct.pack("<HI", 4, len(header)) + header + program
    return struct.pack("<I", len(body)) + body
