"""How IGC's code points into local memory: an offset in the low bits, and a tag above them."""

OFFSET_MASK = 0xFFFF
_TAG = 0x1000_0000


def is_local_pointer(address: int) -> bool:
    return address & ~OFFSET_MASK == _TAG
