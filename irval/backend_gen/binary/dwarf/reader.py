"""Reading a kernel's functions, scopes, variables and types from DWARF 4, whether Intel's compiler wrote it or ours."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from attrs import evolve
from elftools.dwarf.die import DIE

from irval.backend_gen.binary.container import Malformed
from irval.backend_gen.binary.dwarf.encoding import EXPRESSION_SIZE, OPTIMIZED_MARK, RANGE, SCOPE_TAGS
from irval.backend_gen.binary.dwarf.expressions import constant
from irval.backend_gen.binary.dwarf.lines import line_table
from irval.backend_gen.binary.dwarf.model import (
    ArrayType,
    BaseType,
    DebugInfo,
    Encoding,
    EnumType,
    Location,
    Member,
    PointerType,
    Ranges,
    Scope,
    StructType,
    Type,
    Typedef,
    Variable,
)
from irval.backend_gen.binary.dwarf.units import Unit, calling_pyelftools, decode, find_unit, reading
from irval.backend_gen.binary.model import Binary, Kernel
from irval.errors import require_type

_SCOPE_KINDS: dict[object, Any] = {f"DW_TAG_{tag}": kind for kind, tag in SCOPE_TAGS.items()}
_QUALIFIERS = {f"DW_TAG_{name}_type" for name in ("const", "volatile", "restrict", "atomic")}
_MAX_TYPE_DEPTH = 64
_SCALAR_SIZES = (1, 2, 4, 8)
_OPAQUE = Typedef("<unknown type>", StructType("", 0, ()))


def read_dwarf(binary: Binary, kernel: Kernel) -> DebugInfo | None:
    """The kernel's debug information, or None if it has none. Raises InputError if it is corrupt."""
    require_type("binary", binary, Binary, "a Binary")
    require_type("kernel", kernel, Kernel, "a Kernel")
    with reading(binary):
        unit = find_unit(binary, kernel)
        if unit is None:
            return None
        info = _Reader(unit).read()
    is_intels = kernel.nir is None and "clang" in info.producer
    if is_intels and "-cl-opt-disable" not in binary.build_options:
        return evolve(info, optimized=True)
    return info


class _Reader:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._entries: dict[int, DIE] = {}
        self._children: dict[int, list[DIE]] = defaultdict(list)
        self._types: dict[int, Type] = {}
        self._unresolved: list[tuple[PointerType, DIE]] = []
        self._rows, self._files = line_table(unit)
        self._top = unit.top
        self._index()

    def read(self) -> DebugInfo:
        scopes: dict[int, Scope] = {}
        for entry in reversed(self._entries.values()):  # Children before their parents.
            if entry.tag in _SCOPE_KINDS:
                scopes[entry.offset] = self._scope(entry, scopes)
        top = self._top
        functions = self._child_scopes(top, scopes)
        producer = self._text(top, "producer")
        info = DebugInfo(
            file=self._text(top, "name"),
            directory=self._text(top, "comp_dir"),
            code_size=max((end for _, end in self._ranges(top)), default=0),
            rows=self._rows,
            functions=tuple(function for function in functions if function.ranges),
            globals=tuple(self._variables(top)),
            producer=producer.removesuffix(OPTIMIZED_MARK),
            optimized=producer.endswith(OPTIMIZED_MARK),
        )
        while self._unresolved:
            pointer, entry = self._unresolved.pop()
            pointer.target = self._type_of(entry)
        self._refuse_endless_pointers()
        return info

    def _index(self) -> None:
        """One flat pass: pyelftools' own walk recurses, and follows sibling links wherever they lead."""
        unit, offset = self._unit.entries, self._top.offset
        parents: list[int] = []
        while offset < unit.cu_offset + unit.size:
            with calling_pyelftools():
                entry = unit.get_DIE_from_refaddr(offset)
            if entry.is_null():
                del parents[-1:]  # It ends a list of children. Padding may add more of them.
            else:
                self._entries[offset] = entry
                if parents:
                    self._children[parents[-1]].append(entry)
                if entry.has_children:
                    parents.append(offset)
            offset += entry.size

    def _value(self, entry: DIE, name: str) -> Any:
        """An attribute of the entry, or of the abstract entry that it is an instance of."""
        found = entry.attributes.get(f"DW_AT_{name}")
        if found is None and (origin := entry.attributes.get("DW_AT_abstract_origin")):
            found = self._referred(origin.value).attributes.get(f"DW_AT_{name}")
        return None if found is None else found.value

    def _number(self, entry: DIE, name: str, default: int = 0) -> int:
        value = self._value(entry, name)
        return value if isinstance(value, int) and value >= 0 else default

    def _text(self, entry: DIE, name: str) -> str:
        return decode(self._value(entry, name) or b"")

    def _referred(self, reference: object) -> DIE:
        offset = self._unit.entries.cu_offset + reference if isinstance(reference, int) else None
        if offset not in self._entries:
            raise Malformed("an entry refers to one that does not exist")
        return self._entries[offset]

    def _unpack(self, record: struct.Struct, section: str, offset: object) -> tuple[Any, ...]:
        data = self._unit.sections.get(section, b"")
        if not isinstance(offset, int) or not 0 <= offset <= len(data) - record.size:
            raise Malformed(f"a list lies outside {section}")
        return record.unpack_from(data, offset)

    def _child_scopes(self, entry: DIE, scopes: dict[int, Scope]) -> list[Scope]:
        return [scopes[child.offset] for child in self._children[entry.offset] if child.offset in scopes]

    def _scope(self, entry: DIE, scopes: dict[int, Scope]) -> Scope:
        variables, children = list(self._variables(entry)), []
        for child in self._child_scopes(entry, scopes):
            if child.ranges:
                children.append(child)
            elif child.kind == "inlined" and child.name == self._text(entry, "name"):
                variables += child.variables  # Intel puts __local arrays in an empty copy of the kernel.
        return Scope(
            kind=_SCOPE_KINDS[entry.tag],
            name=self._text(entry, "name"),
            ranges=self._ranges(entry),
            variables=tuple(variables),
            children=tuple(children),
            file=self._files.get(self._number(entry, "decl_file"), ""),
            line=self._number(entry, "decl_line"),
            call_file=self._files.get(self._number(entry, "call_file"), ""),
            call_line=self._number(entry, "call_line"),
            return_type=self._type_of(entry),
        )

    def _variables(self, scope: DIE) -> Iterator[Variable]:
        for entry in self._children[scope.offset]:
            if entry.tag in ("DW_TAG_variable", "DW_TAG_formal_parameter") and (name := self._text(entry, "name")):
                yield Variable(
                    name=name,
                    type=self._type_of(entry) or _OPAQUE,
                    locations=self._locations(entry),
                    line=self._number(entry, "decl_line"),
                    is_parameter=entry.tag == "DW_TAG_formal_parameter",
                    is_temporary=bool(self._value(entry, "artificial")),
                    address_class=self._number(entry, "address_class"),
                )

    def _locations(self, entry: DIE) -> tuple[Location, ...]:
        location, value = self._value(entry, "location"), self._value(entry, "const_value")
        if isinstance(location, list):
            return (Location(bytes(location)),) if location else ()
        if isinstance(location, int):
            return self._location_list(location)
        if value is None:
            return ()
        data = (value % 2**64).to_bytes(8, "little") if isinstance(value, int) else bytes(value)
        return (Location(constant(data)),)

    def _location_list(self, offset: int) -> tuple[Location, ...]:
        ranges_of: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
        while any(extent := self._unpack(RANGE, ".debug_loc", offset)):
            (size,) = self._unpack(EXPRESSION_SIZE, ".debug_loc", offset + RANGE.size)
            start = offset + RANGE.size + EXPRESSION_SIZE.size
            offset = start + size
            ranges_of[self._unit.sections[".debug_loc"][start:offset]].append(extent)
        return tuple(Location(expression, tuple(ranges)) for expression, ranges in ranges_of.items())

    def _ranges(self, entry: DIE) -> Ranges:
        if high := entry.attributes.get("DW_AT_high_pc"):
            start, end = self._number(entry, "low_pc"), self._number(entry, "high_pc")
            is_length = high.form != "DW_FORM_addr"
            return ((start, start + end if is_length else end),)
        ranges: list[tuple[int, int]] = []
        if listed := entry.attributes.get("DW_AT_ranges"):
            offset = listed.value
            while any(extent := self._unpack(RANGE, ".debug_ranges", offset)):
                ranges.append(extent)
                offset += RANGE.size
        return tuple(ranges)

    def _type_of(self, entry: DIE, depth: int = 0) -> Type | None:
        reference = self._value(entry, "type")
        if reference is None:
            return None
        if depth > _MAX_TYPE_DEPTH:
            raise Malformed("a type contains itself")
        found = self._referred(reference)
        if reference not in self._types:
            if found.tag in _QUALIFIERS:
                return self._type_of(found, depth + 1)
            self._types[reference] = self._type(found, depth + 1)
        return self._types[reference]

    def _type(self, entry: DIE, depth: int) -> Type:
        name, size = self._text(entry, "name"), self._number(entry, "byte_size")
        children = self._children[entry.offset]
        match entry.tag:
            case "DW_TAG_base_type" if size in _SCALAR_SIZES and self._number(entry, "encoding") in set(Encoding):
                return BaseType(name, size, Encoding(self._number(entry, "encoding")))
            case "DW_TAG_typedef":
                return Typedef(name, self._type_of(entry, depth) or _OPAQUE)
            case "DW_TAG_pointer_type":
                pointer = PointerType(None, 4 if size == 4 else 8, self._number(entry, "address_class"))
                self._unresolved.append((pointer, entry))
                return pointer
            case "DW_TAG_array_type":
                return self._array(entry, self._type_of(entry, depth) or _OPAQUE)
            case "DW_TAG_enumeration_type" if size in _SCALAR_SIZES:
                return self._enumeration(entry, name, size, depth)
            case "DW_TAG_structure_type" | "DW_TAG_union_type":
                members = (self._member(each, depth) for each in children if each.tag == "DW_TAG_member")
                return StructType(name, size, tuple(members), is_union=entry.tag == "DW_TAG_union_type")
        return evolve(_OPAQUE, name=name or _OPAQUE.name)

    def _enumeration(self, entry: DIE, name: str, size: int, depth: int) -> EnumType:
        enumerators = tuple(map(self._enumerator, self._children[entry.offset]))
        base = self._type_of(entry, depth)
        if isinstance(base, BaseType) and base.encoding is Encoding.UNSIGNED:  # Intel writes even these as signed.
            return EnumType(name, size, tuple((each, n % 256**size) for each, n in enumerators), is_signed=False)
        return EnumType(name, size, enumerators)

    def _enumerator(self, entry: DIE) -> tuple[str, int]:
        value = self._value(entry, "const_value")
        if not isinstance(value, int):
            raise Malformed("an enumerator has no number")
        return self._text(entry, "name"), value

    def _member(self, entry: DIE, depth: int) -> Member:
        type = self._type_of(entry, depth) or _OPAQUE
        return Member(self._text(entry, "name"), type, self._number(entry, "data_member_location"))

    def _array(self, entry: DIE, element: Type) -> Type:
        is_vector = bool(self._value(entry, "GNU_vector"))
        for bound in reversed(self._children[entry.offset][:_MAX_TYPE_DEPTH]):
            last_index = self._number(bound, "upper_bound", default=-1)
            count = self._number(bound, "count", default=last_index + 1)
            is_padded = is_vector and count == 3 and self._number(entry, "byte_size") != 3 * element.size
            element = ArrayType(element, count, is_vector, padding=element.size if is_padded else 0)
        return element

    def _refuse_endless_pointers(self) -> None:
        """Only a structure may lead back to itself; any other cycle would have no name."""
        for start in self._types.values():
            type: Type | None = start
            for _ in range(_MAX_TYPE_DEPTH):
                type = getattr(type, "target", None) or getattr(type, "element", None)
            if type is not None:
                raise Malformed("a type contains itself")
