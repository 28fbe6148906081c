"""The values of an intrinsic's indices.

A number is an `int`, and so is `write_mask`. An index that Mesa prints with no name, such as `fp-fast-math`, is its
own key, with the value `BARE`. All else is a `str`, spelled as current Mesa prints it:

    access        "none", "readonly|reorderable"
    image_array   "false"
    dest_type     "float32"
    io_semantics  "location=VARYING_SLOT_POS slots=1 no_varying gs_streams(x=0 y=0 z=0 w=0)"
    io_xfb        "", "components=0..1 buffer=0 offset=0, component=2 buffer=1 offset=8"
"""

from __future__ import annotations

from irval.ir.index_values import BARE as BARE
from irval.ir.index_values import AluType, Flags, IoSemantics, XfbRange, XfbRanges, typed_index
from irval.ir.nodes import IndexValue, Intrinsic

# Indices that Mesa prints under another name than their own.
PRINTED_NAMES = {
    "write_mask": "wrmask",
    "memory_semantics": "mem_semantics",
    "memory_modes": "mem_modes",
    "resource_access_intel": "resource_intel",
    "cmat_signed_mask": "cmat_signed",
}

# Before Mesa 23.2 the end of an atomic's name gave its operation. These endings differ from the later `atomic_op`.
RENAMED_ATOMICS = {
    "add": "iadd",
    "and": "iand",
    "or": "ior",
    "xor": "ixor",
    "exchange": "xchg",
    "comp_swap": "cmpxchg",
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


def _value(instr: Intrinsic, name: str) -> object:
    value = instr.indices.get(name)
    return None if value is None else typed_index(name, value)


def flag_set(value: IndexValue | None) -> frozenset[str]:
    """The members of a value such as `readonly|reorderable`."""
    return frozenset(value.split("|")) - {"none", "NONE", ""} if isinstance(value, str) else frozenset()


def io_semantics(instr: Intrinsic) -> dict[str, str]:
    """`location` and `slots` with their values, and each flag with an empty one. Stream numbers are left out."""
    before, _, streams = str(instr.indices.get("io_semantics", "")).partition("gs_streams(")
    words = f"{before} {streams.partition(')')[2]}".split()
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def channel_letters(width: int) -> str:
    """The names of the components of a value this wide."""
    return "abcdefghijklmnop" if width > 4 else "xyzw"


def channels_text(channels: tuple[int, ...], width: int) -> str:
    """A swizzle or write mask on a value of `width` components, such as `xzz`."""
    letters = channel_letters(max(width, max(channels, default=0) + 1))
    return "".join(letters[channel] if 0 <= channel < len(letters) else "?" for channel in channels)


def mask_channels(mask: int) -> tuple[int, ...]:
    return tuple(channel for channel in range(16) if mask >> channel & 1)
