"""How DWARF spells things: the codes that the writer uses, and variable-length numbers.

pyelftools has the codes too, but takes longer to import than a small kernel takes to compile.
"""

import struct

OPTIMIZED_MARK = " -O"  # Ends the producer's name, where GCC too records its options.
SCOPE_TAGS = {"function": "subprogram", "inlined": "inlined_subroutine", "block": "lexical_block"}

RANGE = struct.Struct("<QQ")  # A start and an end, in a list of ranges or locations. Two zeros end the list.
EXPRESSION_SIZE = struct.Struct("<H")  # Follows each range of a location list.

TAGS = {
    "array_type": 0x01,
    "enumeration_type": 0x04,
    "formal_parameter": 0x05,
    "lexical_block": 0x0B,
    "member": 0x0D,
    "pointer_type": 0x0F,
    "compile_unit": 0x11,
    "structure_type": 0x13,
    "typedef": 0x16,
    "inlined_subroutine": 0x1D,
    "subrange_type": 0x21,
    "base_type": 0x24,
    "enumerator": 0x28,
    "subprogram": 0x2E,
    "variable": 0x34,
}
ATTRIBUTES = {
    "location": 0x02,
    "name": 0x03,
    "byte_size": 0x0B,
    "stmt_list": 0x10,
    "low_pc": 0x11,
    "high_pc": 0x12,
    "language": 0x13,
    "comp_dir": 0x1B,
    "const_value": 0x1C,
    "inline": 0x20,
    "producer": 0x25,
    "abstract_origin": 0x31,
    "address_class": 0x33,
    "artificial": 0x34,
    "count": 0x37,
    "data_member_location": 0x38,
    "decl_file": 0x3A,
    "decl_line": 0x3B,
    "encoding": 0x3E,
    "type": 0x49,
    "ranges": 0x55,
    "call_file": 0x58,
    "call_line": 0x59,
    "GNU_vector": 0x2107,
}
FORMS = {
    "addr": 0x01,
    "string": 0x08,
    "sdata": 0x0D,
    "udata": 0x0F,
    "ref4": 0x13,
    "sec_offset": 0x17,
    "exprloc": 0x18,
    "flag_present": 0x19,
}


def uleb(value: int) -> bytes:
    """Unsigned LEB128: seven bits to a byte, lowest first, with the top bit set in all but the last."""
    data = bytearray()
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*data, value])


def sleb(value: int) -> bytes:
    """Signed LEB128: the same, in two's complement."""
    data = bytearray()
    while not -0x40 <= value < 0x40:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*data, value & 0x7F])


def read_leb(data: bytes, at: int, signed: bool = False) -> tuple[int, int]:
    """The number at `at` and the place after it. Raises IndexError if it does not end within 64 bits."""
    value = 0
    for count, byte in enumerate(data[at : at + 10], 1):
        value |= (byte & 0x7F) << 7 * (count - 1)
        if byte < 0x80:
            is_negative = signed and byte & 0x40
            return (value - (1 << 7 * count) if is_negative else value), at + count
    raise IndexError("a number does not end")
