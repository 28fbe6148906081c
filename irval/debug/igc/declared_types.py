"""The types that Intel's DWARF leaves out because no variable has them, read from the SPIR-V that a zebin carries.

Among them are `enum { TILE = 16 }`, and a structure that only a cast names.
"""

import struct
from enum import IntEnum

from irval.backend_gen.binary.dwarf.model import (
    ArrayType,
    BaseType,
    Encoding,
    EnumType,
    Member,
    PointerType,
    StructType,
    Type,
    Typedef,
)
from irval.debug.values.scalars import is_signed, vector_type
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Module, decode_string

_DEBUG_SET = "OpenCL.DebugInfo.100"
_UNION = 2
_ENCODINGS = {
    2: Encoding.BOOLEAN,
    3: Encoding.FLOAT,
    4: Encoding.SIGNED,
    5: Encoding.SIGNED_CHAR,
    6: Encoding.UNSIGNED,
    7: Encoding.UNSIGNED_CHAR,
}


class _Debug(IntEnum):
    """The instructions of that set which describe types."""

    BASIC = 2
    POINTER = 3
    QUALIFIER = 4
    ARRAY = 5
    VECTOR = 6
    TYPEDEF = 7
    ENUM = 9
    COMPOSITE = 10
    MEMBER = 11


class _Undescribed(Exception):
    """A type is opaque, or is described in a way that is not known here."""


def declared_types(spirv: bytes) -> list[Type]:
    """Every typedef, structure and enumeration that can be read. A damaged module gives none."""
    try:
        return _Reader(Module(spirv)).all()
    except (struct.error, LookupError, ValueError, RecursionError):
        return []


class _Reader:
    def __init__(self, module: Module) -> None:
        self._module = module
        sets = [each.result for each in module.all(Op.ExtInstImport) if decode_string(each.operands) == _DEBUG_SET]
        self._entries = {each.result: each.operands[1:] for each in module.all(Op.ExtInst) if each.operands[0] in sets}
        self._types: dict[int, Type] = {}
        self._pointers: list[tuple[PointerType, int]] = []

    def all(self) -> list[Type]:
        named = (_Debug.TYPEDEF, _Debug.ENUM, _Debug.COMPOSITE)
        types = [self._if_described(id) for id, (kind, *_) in self._entries.items() if kind in named]
        for pointer, target in self._pointers:  # Last, since a structure may point to itself.
            pointer.target = self._if_described(target)
        return [type for type in types if type]

    def _if_described(self, id: int) -> Type | None:
        try:
            return self._type(id)
        except _Undescribed:
            return None

    def _type(self, id: int) -> Type:
        if id not in self._types:
            self._types[id] = self._new_type(self._entries.get(id, []))
        return self._types[id]

    def _new_type(self, entry: list[int]) -> Type:
        match entry:
            case [_Debug.BASIC, name, bits, encoding] if encoding in _ENCODINGS:
                return BaseType(self._text(name), self._number(bits) // 8, _ENCODINGS[encoding])
            case [_Debug.POINTER, target, *_]:
                self._pointers.append((pointer := PointerType(None), target))
                return pointer
            case [_Debug.QUALIFIER, base, _]:
                return self._type(base)
            case [_Debug.ARRAY, element, *counts]:
                type = self._type(element)
                for count in reversed(counts):
                    type = ArrayType(type, self._number(count))
                return type
            case [_Debug.VECTOR, element, count]:
                return vector_type(self._type(element), count)
            case [_Debug.TYPEDEF, name, base, *_]:
                return Typedef(self._text(name), self._type(base))
            case [_Debug.ENUM, name, base, _, _, _, _, bits, _, *pairs]:
                return self._enumeration(self._text(name), self._type(base), self._number(bits) // 8, pairs)
            case [_Debug.COMPOSITE, name, tag, _, _, _, _, _, bits, _, *members] if members:
                parts = tuple(map(self._member, members))
                return StructType(self._text(name), self._number(bits) // 8, parts, is_union=tag == _UNION)
        raise _Undescribed

    def _enumeration(self, tag: str, base: Type, size: int, pairs: list[int]) -> EnumType:
        """Each value is extended to 64 bits as if it were signed."""
        enumerators = []
        for value, name in zip(pairs[::2], pairs[1::2], strict=True):
            data = self._number(value).to_bytes(8, "little")[:size]
            enumerators.append((self._text(name), int.from_bytes(data, "little", signed=is_signed(base))))
        return EnumType(tag, size, tuple(enumerators), is_signed(base))

    def _member(self, id: int) -> Member:
        match self._entries.get(id):
            case [_Debug.MEMBER, name, type, _, _, _, _, offset, *_]:
                return Member(self._text(name), self._type(type), self._number(offset) // 8)
        raise _Undescribed

    def _text(self, id: int) -> str:
        return decode_string(self._module[id].operands)

    def _number(self, id: int) -> int:
        if (value := self._module.constant_value(id)) is None:
            raise _Undescribed
        return value
