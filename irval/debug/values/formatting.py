"""Showing a value by its type, as GDB does, with a reason in place of each part that is unavailable."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from attrs import evolve

from irval.backend_gen.binary.dwarf.model import ArrayType, Encoding, EnumType, PointerType, StructType, underlying
from irval.debug.results import DebugError, Value
from irval.debug.values.scalars import TYPES, encoding_of, number
from irval.debug.values.storage import Datum, Fixed, Unavailable

FORMATS = "xzotducfa"
MAX_ELEMENTS = 200
_ESCAPES = {7: "\\a", 8: "\\b", 9: "\\t", 10: "\\n", 11: "\\v", 12: "\\f", 13: "\\r", 39: "\\'", 92: "\\\\"}


def describe(name: str, datum: Datum, format: str | None = None, origin: object = None) -> Value:
    """Read the value now. `origin` comes back with the result when its children are asked for."""
    check_format(format)
    renderer = _Renderer(format)
    text, data = renderer.render(datum)
    if len(renderer.problems) == 1 and not renderer.has_value:
        problem = renderer.problems.pop()
        return Value(name, datum.type.name, f"<{problem}>", None, problem, origin=origin)
    is_pointer = isinstance(underlying(datum.type), PointerType)
    address = data if is_pointer and isinstance(data, int) else datum.address
    return Value(name, datum.type.name, text, data, None, address, child_count(datum), origin=origin)


def units(data: bytes, address: int, format: str, size: int) -> tuple[Value, ...]:
    """Raw memory, in units of `size` bytes."""
    check_format(format)
    if format == "f" and size > 1:
        type = TYPES[f"float{8 * size}"]
    else:
        type = TYPES[f"int{8 * size}" if format in "dc" else f"uint{8 * size}"]
    padded_format = "z" if format == "x" else format
    values = []
    for offset in range(0, len(data), size):
        value = describe(f"{address + offset:#x}", Datum(type, Fixed(data), offset), padded_format)
        values.append(evolve(value, address=address + offset))
    return tuple(values)


def check_format(format: str | None) -> None:
    if format is not None and (len(format) != 1 or format not in FORMATS):
        raise DebugError(f"Unknown format `{format}`. Use one of {', '.join(FORMATS)}.")


def child_count(datum: Datum) -> int:
    match underlying(datum.type):
        case ArrayType(count=count):
            return count
        case StructType(members=members):
            return len(members)
        case PointerType(target=target):
            return 0 if target is None else 1
    return 0


def parts(datum: Datum, start: int = 0) -> Iterator[tuple[str, Datum]]:
    """The elements or members from `start` on, with their names."""
    match underlying(datum.type):
        case ArrayType(element, count):
            yield from ((f"[{n}]", datum.part(element, n * element.size)) for n in range(start, count))
        case StructType(members=members):
            yield from ((member.name, datum.part(member.type, member.offset)) for member in members[start:])


class _Renderer:
    """Shows up to `MAX_ELEMENTS` scalars of a value, and notes whether any had a value and why others had none."""

    def __init__(self, format: str | None) -> None:
        self._format = format
        self._budget = MAX_ELEMENTS
        self.problems: set[str] = set()
        self.has_value = False

    def render(self, datum: Datum) -> tuple[str, object]:
        type = underlying(datum.type)
        if not isinstance(type, ArrayType | StructType):
            self._budget -= 1
            return self._scalar(datum)
        shown: list[tuple[str, str, object]] = []
        for name, part in islice(parts(datum), MAX_ELEMENTS):
            if self._budget <= 0:
                break
            shown.append((name, *self.render(part)))
        if not shown:
            self._budget -= 1
        more = ""
        if len(shown) < child_count(datum):
            more = "..."
            if datum.extents:  # What is not shown lies in memory, and may be set.
                self.has_value = True
        if isinstance(type, ArrayType):
            return f"{{{', '.join(text for _, text, _ in shown)}{more}}}", [data for _, _, data in shown]
        members = ", ".join(f"{name} = {text}" if name else text for name, text, _ in shown)
        return f"{{{members}{more}}}", {name: data for name, _, data in shown}

    def _scalar(self, datum: Datum) -> tuple[str, object]:
        try:
            value = number(datum)
            text = _formatted(datum.read(), self._format) if self._format else _by_type(datum, value)
        except Unavailable as error:
            self.problems.add(error.problem)
            return f"<{error.problem}>", None
        self.has_value = True
        return text, value


def _by_type(datum: Datum, value: bool | int | float) -> str:
    type = underlying(datum.type)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _float(datum.read())
    if isinstance(type, PointerType):
        return f"({datum.type.name}) {value:#x}"
    if isinstance(type, EnumType):
        return _enumerator(type, value)
    return _character(value) if encoding_of(type) in (Encoding.SIGNED_CHAR, Encoding.UNSIGNED_CHAR) else str(value)


def _enumerator(type: EnumType, value: int) -> str:
    """Where each enumerator is a bit of its own, a value that none has is shown as the flags that it combines."""
    if name := next((name for name, each in type.enumerators if each == value), None):
        return name
    if value <= 0 or any(each < 0 or each.bit_count() > 1 for _, each in type.enumerators):
        return str(value)
    flags = []
    for name, bit in type.enumerators:
        if value & bit:
            flags.append(name)
            value &= ~bit
    if value:
        flags.append(f"unknown: {value:#x}")
    return f"({' | '.join(flags)})"


def _formatted(data: bytes, format: str) -> str:
    """A format shows the value's bits another way; it never converts them."""
    unsigned, signed = int.from_bytes(data, "little"), int.from_bytes(data, "little", signed=True)
    if format == "f" and len(data) > 1:
        return _float(data)
    if format == "c":
        return _character(int.from_bytes(data[:1], signed=signed < 0))
    hexadecimal = f"{unsigned:#x}"
    return {
        "x": hexadecimal,
        "a": hexadecimal,
        "z": f"0x{unsigned:0{2 * len(data)}x}",
        "o": f"0{unsigned:o}" if unsigned else "0",
        "t": f"{unsigned:b}",
        "u": str(unsigned),
    }.get(format, str(signed))


def _float(data: bytes) -> str:
    """The fewest digits that read back as the same bits."""
    value = np.frombuffer(data, f"<f{len(data)}")[0]
    if value == 0 or not np.isfinite(value) or 1e-4 <= abs(float(value)) < 1e9:
        return np.format_float_positional(value, trim="-")
    return np.format_float_scientific(value, trim="-")


def _character(value: int) -> str:
    code = value & 0xFF
    spelling = _ESCAPES.get(code) or (chr(code) if 32 <= code < 127 else f"\\{code:03o}")
    return f"{value} '{spelling}'"
