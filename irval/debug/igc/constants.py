"""Where `constant` data really is.

Intel's DWARF gives such a variable's value in place of its address, but leaves out all padding and every pointer. So
the variable is read from the binary's data, by its symbol.
"""

import re
from collections.abc import Iterator

from irval.backend_gen.binary import Binary
from irval.backend_gen.binary.dwarf.model import ArrayType, PointerType, Scope, StructType, Type, Variable, underlying
from irval.debug.values.storage import OPTIMIZED_OUT, Unavailable


def find_symbol(binary: Binary, function: Scope, variable: Variable) -> tuple[str, int] | None:
    """The section that holds a constant, and its offset there, if exactly one symbol can be meant."""
    symbols = [(section.name, symbol) for section in binary.data for symbol in section.symbols]
    namesakes = [each for scope in function.walk() for each in scope.variables if each.name == variable.name]
    # One that is declared in a function has the function's name in front, and a number if it has namesakes.
    local = re.compile(re.escape(f"{function.name}.{variable.name}") + r"(\.\d+)?")
    found = [(section, symbol) for section, symbol in symbols if local.fullmatch(symbol.name)]
    if len(namesakes) > 1:
        found += [(section, symbol) for section, symbol in symbols if symbol.name == variable.name]
        if len(found) < len(namesakes):  # The compiler has dropped one, which may be this one.
            return None
    found = found or [(section, symbol) for section, symbol in symbols if symbol.name == variable.name]
    places = [(section, symbol.offset) for section, symbol in found if symbol.size == variable.type.size]
    return places[0] if len(places) == 1 else None


def padded(type: Type, packed: bytes) -> bytes:
    """The value that the DWARF gives, with its padding put back. Raises Unavailable unless it accounts for the type."""
    if not isinstance(underlying(type), ArrayType | StructType | PointerType):
        return packed
    data, used = bytearray(), 0
    for offset, scalar in _scalars(type, 0):
        if isinstance(scalar, PointerType) or offset < len(data) or used + scalar.size > len(packed):
            raise Unavailable(OPTIMIZED_OUT)
        data += bytes(offset - len(data)) + packed[used : used + scalar.size]
        used += scalar.size
    if used != len(packed):
        raise Unavailable(OPTIMIZED_OUT)
    return bytes(data)


def _scalars(type: Type, offset: int) -> Iterator[tuple[int, Type]]:
    match underlying(type):
        case ArrayType(element, count):
            for index in range(count if element.size else 0):
                yield from _scalars(element, offset + index * element.size)
        case StructType(members=members):
            for member in members:
                yield from _scalars(member.type, offset + member.offset)
        case scalar:
            yield offset, scalar
