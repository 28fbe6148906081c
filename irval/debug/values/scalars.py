"""The scalar types of OpenCL C and NIR, and the conversions between their bytes and Python's numbers."""

import math

import numpy as np

from irval.backend_gen.binary.dwarf.expressions import SHARED_TAG
from irval.backend_gen.binary.dwarf.model import (
    SHARED_MEMORY,
    ArrayType,
    BaseType,
    Encoding,
    EnumType,
    PointerType,
    Type,
    Typedef,
    underlying,
)
from irval.debug.igc import local_pointers
from irval.debug.results import DebugError
from irval.debug.values.storage import Datum, Fixed

Number = bool | int | float

_INTEGERS = {"char": 1, "short": 2, "int": 4, "long": 8}
TYPES: dict[str, BaseType] = {
    type.name: type
    for type in (
        BaseType("bool", 1, Encoding.BOOLEAN),
        BaseType("char", 1, Encoding.SIGNED_CHAR),
        BaseType("uchar", 1, Encoding.UNSIGNED_CHAR),
        *(BaseType(name, size, Encoding.SIGNED) for name, size in _INTEGERS.items() if size > 1),
        *(BaseType(f"u{name}", size, Encoding.UNSIGNED) for name, size in _INTEGERS.items() if size > 1),
        *(BaseType(name, size, Encoding.FLOAT) for name, size in (("half", 2), ("float", 4), ("double", 8))),
        *(BaseType(f"int{8 * size}", size, Encoding.SIGNED) for size in (1, 2, 4, 8)),
        *(BaseType(f"uint{8 * size}", size, Encoding.UNSIGNED) for size in (1, 2, 4, 8)),
        *(BaseType(f"float{8 * size}", size, Encoding.FLOAT) for size in (2, 4, 8)),
    )
}
BOOL, INT, UINT, LONG, ULONG = (TYPES[name] for name in ("bool", "int", "uint", "long", "ulong"))
SIZE_T = Typedef("size_t", ULONG)


def vector_type(element: Type, count: int) -> ArrayType:
    """A vector of three takes the room of four."""
    return ArrayType(element, count, is_vector=True, padding=element.size if count == 3 else 0)


def encoding_of(type: Type) -> Encoding | None:
    """How a scalar's bytes are read; None for an array or a structure."""
    match underlying(type):
        case BaseType(encoding=encoding):
            return encoding
        case EnumType(is_signed=signed):
            return Encoding.SIGNED if signed else Encoding.UNSIGNED
        case PointerType():
            return Encoding.UNSIGNED
    return None


def is_signed(type: Type) -> bool:
    return encoding_of(type) in (Encoding.SIGNED, Encoding.SIGNED_CHAR)


def number(datum: Datum) -> Number:
    """The value of a scalar. That of a pointer into local memory is its tagged address."""
    type, encoding = underlying(datum.type), encoding_of(datum.type)
    if encoding is None:
        raise DebugError(f"A value of type {datum.type.name} is not a number. Pick an element or a member.")
    data = datum.read()
    if encoding is Encoding.BOOLEAN:
        return any(data)
    if encoding is Encoding.FLOAT and len(data) > 1:
        return float(np.frombuffer(data, f"<f{len(data)}")[0])
    value = int.from_bytes(data, "little", signed=is_signed(type))
    is_shared = isinstance(type, PointerType) and type.address_class == SHARED_MEMORY
    return SHARED_TAG + (value & local_pointers.OFFSET_MASK) if is_shared else value


def to_bytes(value: Number, type: Type) -> bytes:
    """`value` converted as C converts it. A wide boolean is NIR's, whose true is all ones."""
    encoding, size = encoding_of(type), type.size
    if encoding is None:
        raise DebugError(f"A number cannot become a {type.name}. Pick an element or a member.")
    if encoding is Encoding.FLOAT and size > 1:
        with np.errstate(over="ignore"):
            return np.array(value, np.float64).astype(f"<f{size}").tobytes()
    if encoding is Encoding.BOOLEAN:
        true = 1 if size == 1 else -1
        value = true if value else 0
    if not math.isfinite(value):
        raise DebugError(f"{value} cannot become a {type.name}.")
    return (int(value) % (1 << (8 * size))).to_bytes(size, "little")


def scalar(value: Number, type: Type) -> Datum:
    """A constant of a scalar type."""
    return Datum(type, Fixed(to_bytes(value, type)))
