"""What an intrinsic's index can hold. `str` of each value is the text that current Mesa prints for it.

| value | indices | printed |
|---|---|---|
| `int` | `base`, `align_mul`, `write_mask`, ... | `4` |
| `bool` | `image_array`, `committed`, ... | `false` |
| `Flags` | `access`, `memory_modes`, `memory_semantics`, ... | `readonly` and `reorderable`, joined by a bar |
| `AluType` | `src_type`, `dest_type` | `float32` |
| `IoSemantics` | `io_semantics` | `location=VARYING_SLOT_POS slots=1 no_varying` |
| `XfbRanges` | `io_xfb`, `io_xfb2` | `components=0..1 buffer=0 offset=0, component=2 buffer=1 offset=8` |
| `str` | `atomic_op`, `format`, `memory_scope`, ...; and any text that does not fit its index | `iadd` |

An index that Mesa prints with no value, such as `fp-fast-math`, holds `BARE`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum
from typing import TypeAlias

from attrs import Factory, field, frozen

_NUMBER = r"(0|[1-9][0-9]{0,9})"
_ALU_TYPE = re.compile(r"([a-z]+)([1-9][0-9]?)?")
_IO_SEMANTICS = re.compile(rf"location=(\S*)(?: slots={_NUMBER})?((?: .*)?)")
_IO_FLAG = re.compile(r"gs_streams\([^)]*\)|\S+")
_COMPONENT = r"(0|[1-9][0-9]?)"
_XFB_RANGE = re.compile(
    rf"(?:component={_COMPONENT}|components={_COMPONENT}\.\.{_COMPONENT})(?: buffer={_NUMBER} offset={_NUMBER})?"
)
_WORDS_FOR_NO_FLAG = frozenset({"none", "NONE", ""})
_BOOLEANS = {"true": True, "false": False}


class Bare(Enum):
    BARE = "bare"


BARE = Bare.BARE


@frozen
class Flags:
    """A set of named bits. Two are equal if they have the same members, however those were printed."""

    words: tuple[str, ...] = field(eq=False)
    """As printed: in order, and with `none` for the empty set."""
    members: frozenset[str] = field(
        init=False, default=Factory(lambda self: frozenset(self.words) - _WORDS_FOR_NO_FLAG, takes_self=True)
    )

    @classmethod
    def parse(cls, text: str) -> Flags:
        return cls(tuple(text.split("|")))

    def __str__(self) -> str:
        return "|".join(self.words)


@frozen
class AluType:
    """A type such as `float32`. `bit_size` is 0 for one with no size, such as `float`."""

    base: str
    """`float`, `int`, `uint` or `bool` in a valid shader."""
    bit_size: int = 0

    @classmethod
    def parse(cls, text: str) -> AluType | None:
        found = _ALU_TYPE.fullmatch(text)
        return cls(found[1], int(found[2] or 0)) if found else None

    def __str__(self) -> str:
        return f"{self.base}{self.bit_size or ''}"


@frozen
class IoSemantics:
    """Which input or output a lowered load or store means."""

    location: str = ""
    """Such as `VARYING_SLOT_POS`. Old Mesa prints a number."""
    slots: int | None = None
    flags: tuple[str, ...] = ()
    """The other words, as printed: `no_varying`, `high_16bits`, `gs_streams(x=0 y=0 z=0 w=0)`, ..."""

    @classmethod
    def parse(cls, text: str) -> IoSemantics | None:
        found = _IO_SEMANTICS.fullmatch(text)
        if found is None:
            return None
        location, slots, flags = found.groups()
        return cls(location, _optional_int(slots), tuple(_IO_FLAG.findall(flags)))

    def __str__(self) -> str:
        slots = [] if self.slots is None else [f"slots={self.slots}"]
        return " ".join([f"location={self.location}", *slots, *self.flags])


@frozen
class XfbRange:
    """Consecutive components of an output that transform feedback captures, and where it writes them."""

    first: int
    last: int | None = None
    """None for a single component."""
    buffer: int | None = None
    offset: int | None = None

    @property
    def components(self) -> range:
        return range(self.first, (self.first if self.last is None else self.last) + 1)

    def __str__(self) -> str:
        captured = f"component={self.first}" if self.last is None else f"components={self.first}..{self.last}"
        return captured if self.buffer is None else f"{captured} buffer={self.buffer} offset={self.offset}"


@frozen
class XfbRanges:
    """All that transform feedback captures of one store."""

    ranges: tuple[XfbRange, ...] = ()

    @classmethod
    def parse(cls, text: str) -> XfbRanges | None:
        ranges = []
        for item in text.split(",") if text else ():
            found = _XFB_RANGE.fullmatch(item.strip())
            if found is None:
                return None
            only, first, *others = found.groups()
            ranges.append(XfbRange(int(only or first), *map(_optional_int, others)))
        return cls(tuple(ranges))

    def __str__(self) -> str:
        return ", ".join(map(str, self.ranges))


IndexValue: TypeAlias = int | str | Flags | AluType | IoSemantics | XfbRanges | Bare

_PARSERS: dict[str, Callable[[str], IndexValue | None]] = {
    "access": Flags.parse,
    "src_access": Flags.parse,
    "dst_access": Flags.parse,
    "memory_modes": Flags.parse,
    "memory_semantics": Flags.parse,
    "resource_access_intel": Flags.parse,
    "cmat_signed_mask": Flags.parse,
    "src_type": AluType.parse,
    "dest_type": AluType.parse,
    "io_semantics": IoSemantics.parse,
    "io_xfb": XfbRanges.parse,
    "io_xfb2": XfbRanges.parse,
}


def typed_index(name: str, value: IndexValue) -> IndexValue:
    """The value of the index `name`, with text read into its type. Text that does not fit stays as it is."""
    if not isinstance(value, str):
        return value
    parsed = _PARSERS.get(name, _BOOLEANS.get)(value)
    return value if parsed is None else parsed


def _optional_int(digits: str | None) -> int | None:
    return None if digits is None else int(digits)
