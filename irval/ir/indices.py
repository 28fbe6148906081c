"""Reading an intrinsic's indices by their type, and the letters of swizzles and write masks.

`index_values` has the types. A shader may be broken, so each reader says what it gives for an index that is absent or
holds something else.
"""

from __future__ import annotations

from irval.ir.index_values import AluType, Flags, IndexValue, IoSemantics, XfbRange, XfbRanges, typed_index
from irval.ir.nodes import Intrinsic

MOST_COMPONENTS = 16

# Indices that Mesa prints under another name than their own.
PRINTED_NAMES = {
    "write_mask": "wrmask",
    "memory_semantics": "mem_semantics",
    "memory_modes": "mem_modes",
    "resource_access_intel": "resource_intel",
    "cmat_signed_mask": "cmat_signed",
    "preamble_class": "class",
}


def int_index(instr: Intrinsic, name: str, default: int = 0) -> int:
    """A numeric index, or `default` if it is absent or not a number."""
    value = instr.indices.get(name)
    return value if isinstance(value, int) else default


def bool_index(instr: Intrinsic, name: str) -> bool:
    """Whether an index such as `image_array` is set. Mesa prints some of these as words, and some as numbers."""
    return _value(instr, name) not in (None, 0)


def name_index(instr: Intrinsic, name: str, default: str = "") -> str:
    """The member of an enumeration, such as `atomic_op` or `format`. One that old Mesa prints as a number is digits."""
    return str(instr.indices.get(name, default))


def flags_index(instr: Intrinsic, name: str) -> frozenset[str]:
    """The members of an index such as `access` or `memory_modes`. Empty if it is absent or printed as a number."""
    value = _value(instr, name)
    return value.members if isinstance(value, Flags) else frozenset()


def type_index(instr: Intrinsic, name: str) -> AluType | None:
    """`src_type` or `dest_type`. None if it is absent or not a type."""
    value = _value(instr, name)
    return value if isinstance(value, AluType) else None


def io_index(instr: Intrinsic) -> IoSemantics:
    """The index `io_semantics`. If it is absent, its location is empty."""
    value = _value(instr, "io_semantics")
    return value if isinstance(value, IoSemantics) else IoSemantics()


def xfb_index(instr: Intrinsic) -> list[XfbRange]:
    """The ranges of `io_xfb` and `io_xfb2` together."""
    halves = _value(instr, "io_xfb"), _value(instr, "io_xfb2")
    return [captured for half in halves if isinstance(half, XfbRanges) for captured in half.ranges]


def _value(instr: Intrinsic, name: str) -> IndexValue | None:
    """The parser and the builder store typed values, but a pass may have assigned an index its printed text."""
    value = instr.indices.get(name)
    return None if value is None else typed_index(name, value)


def channel_letters(width: int) -> str:
    """The names of the components of a value this wide."""
    return "abcdefghijklmnop" if width > 4 else "xyzw"


def channels_text(channels: tuple[int, ...], width: int) -> str:
    """A swizzle or write mask on a value of `width` components, such as `xzz`."""
    letters = channel_letters(max(width, max(channels, default=0) + 1))
    return "".join(letters[channel] if 0 <= channel < len(letters) else "?" for channel in channels)


def mask_channels(mask: int) -> tuple[int, ...]:
    return tuple(channel for channel in range(MOST_COMPONENTS) if mask >> channel & 1)


def written_channels(store: Intrinsic, width: int) -> tuple[int, ...]:
    """The components that a store writes of a value this wide. With no write mask, it writes them all."""
    return mask_channels(int_index(store, "write_mask", -1) & ((1 << width) - 1))
