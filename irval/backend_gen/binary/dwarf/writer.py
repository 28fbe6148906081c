"""Writing debug information as standard DWARF 4.

Addresses are offsets into the kernel's code and carry no relocations, so tools that know nothing of this machine's
relocation types show them as they are.
"""

import struct
from collections.abc import Iterable, Mapping

from irval.backend_gen.binary.dwarf.encoding import (
    ATTRIBUTES,
    EXPRESSION_SIZE,
    FORMS,
    OPTIMIZED_MARK,
    RANGE,
    SCOPE_TAGS,
    TAGS,
    sleb,
    uleb,
)
from irval.backend_gen.binary.dwarf.model import (
    ArrayType,
    BaseType,
    DebugInfo,
    EnumType,
    Member,
    PointerType,
    Ranges,
    Scope,
    StructType,
    Type,
    Typedef,
    Variable,
)
from irval.backend_gen.binary.model import Section
from irval.errors import require_type

_LANGUAGE_C99 = 0x0C
_VERSION = 4
_ADDRESS_BYTES = 8
_LENGTH = struct.Struct("<I")  # Starts a unit or a line program, and counts the bytes after it.
_UNIT_HEADER = struct.Struct("<HIB")  # The version, where the abbreviations start, and the size of an address.
_MAX_EXPRESSION_BYTES = 0xFFFF

# The line program. It uses no special opcodes, but its header must still define them.
_LINE_BASE, _LINE_RANGE, _OPCODE_BASE = -5, 14, 13
_STANDARD_OPERAND_COUNTS = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STMT = range(1, 7)
# An extended opcode is a zero, the length of the rest, and its number.
_SET_ADDRESS_TO_ZERO = bytes([0, 1 + _ADDRESS_BYTES, 2]) + bytes(_ADDRESS_BYTES)
_END_SEQUENCE = bytes([0, 1, 1])

# A number, text or flag, which is left out when it is zero or empty; or a form and its bytes.
_Attribute = int | str | tuple[str, bytes] | None


def write_dwarf(info: DebugInfo) -> tuple[Section, ...]:
    """The debug information as DWARF 4 sections, for `Binary.debug`."""
    require_type("info", info, DebugInfo, "a DebugInfo")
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
            producer=info.producer + OPTIMIZED_MARK if info.optimized else info.producer,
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
        pending: list[Scope | None] = [None, *reversed(info.functions)]  # None ends a list of children.
        while pending:
            next_scope = pending.pop()
            if next_scope is None:
                self._entries.append(0)
            else:
                self._scope(next_scope)
                pending += [None, *reversed(next_scope.children)]
        return _with_length(_UNIT_HEADER.pack(_VERSION, 0, _ADDRESS_BYTES) + self._entries)

    def abbreviation_table(self) -> bytes:
        table = bytearray()
        for (tag, has_children, attributes), code in self._abbreviations.items():
            table += uleb(code) + uleb(TAGS[tag]) + bytes([has_children])
            for name, form in attributes:
                table += uleb(ATTRIBUTES[name]) + uleb(FORMS[form])
            table += bytes(2)
        return bytes(table) + b"\0"

    def _entry(self, tag: str, has_children: bool = False, /, **attributes: _Attribute) -> int:
        """Writes an entry, and returns its offset in the unit."""
        encoded = {name: _encode(value) for name, value in attributes.items() if value}
        shape = tag, has_children, tuple((name, form) for name, (form, _) in encoded.items())
        offset = _LENGTH.size + _UNIT_HEADER.size + len(self._entries)
        self._entries += uleb(self._abbreviations.setdefault(shape, len(self._abbreviations) + 1))
        self._entries += b"".join(data for _, data in encoded.values())
        return offset

    def _parent(self, tag: str, children: Iterable[tuple[str, Mapping[str, _Attribute]]], **own: _Attribute) -> int:
        """Writes an entry and its children, each a tag and attributes, and returns its offset."""
        offset = self._entry(tag, True, **own)
        for child, attributes in children:
            self._entry(child, **attributes)
        self._entries.append(0)
        return offset

    def _type(self, type: Type | None) -> _Attribute:
        """A reference to the type, which is written first if it is new."""
        if type is None:
            return None
        if type not in self._offsets:
            self._offsets[type] = self._new_type(type)
        return _reference(self._offsets[type])

    def _new_type(self, type: Type) -> int:
        size = _number(type.size)
        match type:
            case BaseType():
                return self._entry("base_type", name=type.name, encoding=type.encoding, byte_size=size)
            case Typedef():
                return self._entry("typedef", name=type.name, type=self._type(type.type))
            case PointerType():
                return self._pointer(type)
            case ArrayType():
                bounds = [("subrange_type", {"count": _number(type.count)})]
                element = self._type(type.element)
                return self._parent("array_type", bounds, type=element, byte_size=size, GNU_vector=type.is_vector)
            case EnumType():
                values: list[tuple[str, dict[str, _Attribute]]] = [
                    ("enumerator", {"name": name, "const_value": ("sdata", sleb(n))}) for name, n in type.enumerators
                ]
                return self._parent("enumeration_type", values, name=type.tag, byte_size=size)
            case StructType():
                members = [("member", self._member(member)) for member in type.members]
                if type in self._offsets:  # A member points back to it.
                    return self._offsets[type]
                kind = "union_type" if type.is_union else "structure_type"
                return self._parent(kind, members, name=type.tag, byte_size=size)

    def _member(self, member: Member) -> dict[str, _Attribute]:
        return {"name": member.name, "type": self._type(member.type), "data_member_location": _number(member.offset)}

    def _pointer(self, type: PointerType) -> int:
        """Written before its target, which may lead back to it, and then patched."""
        target = _reference(0) if type.target else None
        offset = self._entry("pointer_type", byte_size=type.size, address_class=type.address_class, type=target)
        self._offsets[type], end = offset, len(self._entries)
        if type.target:
            self._type(type.target)
            _, reference = _reference(self._offsets[type.target])
            self._entries[end - len(reference) : end] = reference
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
            ranges = ((0, self._info.code_size),) if location.ranges is None else location.ranges
            for start, end in ranges:
                if start < end and size <= _MAX_EXPRESSION_BYTES:
                    self.location_lists += RANGE.pack(start, end) + EXPRESSION_SIZE.pack(size) + location.expression
        self.location_lists += RANGE.pack(0, 0)
        return "sec_offset", struct.pack("<I", offset)

    def _extent(self, ranges: Ranges) -> dict[str, _Attribute]:
        if len(ranges) == 1:
            start, end = ranges[0]
            return {"low_pc": ("addr", struct.pack("<Q", start)), "high_pc": ("addr", struct.pack("<Q", end))}
        offset = len(self.range_lists)
        self.range_lists += b"".join(RANGE.pack(start, end) for start, end in ranges if start < end) + RANGE.pack(0, 0)
        return {"ranges": ("sec_offset", struct.pack("<I", offset))}


def _encode(value: int | str | tuple[str, bytes]) -> tuple[str, bytes]:
    if isinstance(value, tuple):
        return value
    if isinstance(value, str):
        return "string", _text(value)
    return ("flag_present", b"") if value is True else _number(value)


def _number(number: int) -> tuple[str, bytes]:
    """A number that is written even when it is zero."""
    return "udata", uleb(number)


def _reference(offset: int) -> tuple[str, bytes]:
    return "ref4", struct.pack("<I", offset)


def _text(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\0"


def _with_length(data: bytes) -> bytes:
    return _LENGTH.pack(len(data)) + data


def _line_header(files: Iterable[str]) -> bytes:
    # An address step is one byte, an instruction is one operation, and a row starts as a statement.
    header = struct.pack("<BBBbBB", 1, 1, 1, _LINE_BASE, _LINE_RANGE, _OPCODE_BASE) + _STANDARD_OPERAND_COUNTS
    directories = b"\0"
    file_table = b"".join(_text(name) + bytes(3) for name in files) + b"\0"  # No directory, time or size.
    return struct.pack("<H", _VERSION) + _with_length(header + directories + file_table)


def _line_program(info: DebugInfo, files: Mapping[str, int]) -> bytes:
    program = bytearray(_SET_ADDRESS_TO_ZERO)
    address, file, line, column, is_stmt = 0, 1, 1, 0, True
    for row in info.rows:
        if files.get(row.file, file) != file:
            file = files[row.file]
            program += bytes([_SET_FILE]) + uleb(file)
        if row.column != column:
            program += bytes([_SET_COLUMN]) + uleb(row.column)
        if row.is_stmt != is_stmt:
            program.append(_NEGATE_STMT)
        if row.line != line:
            program += bytes([_ADVANCE_LINE]) + sleb(row.line - line)
        program += bytes([_ADVANCE_PC]) + uleb(row.address - address) + bytes([_COPY])
        address, line, column, is_stmt = row.address, row.line, row.column, row.is_stmt
    program += bytes([_ADVANCE_PC]) + uleb(info.code_size - address) + _END_SEQUENCE
    return _with_length(_line_header(files) + program)
