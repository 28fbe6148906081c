"""DWARF's variable-length numbers."""


def uleb(value: int) -> bytes:
    data = bytearray()
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*data, value])


def sleb(value: int) -> bytes:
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
            return value - (1 << 7 * count if signed and byte & 0x40 else 0), at + count
    raise IndexError("a number does not end")
