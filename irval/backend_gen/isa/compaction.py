"""The 64-bit compacted instruction. Each of its fields is a piece of the native one, or an index into a table."""

from functools import cache
from typing import NamedTuple

from attrs import frozen

from irval.backend_gen.isa.errors import DecodeError
from irval.backend_gen.isa.fields import Field
from irval.backend_gen.isa.layouts import COMPACT_BIT, IMMEDIATE, OPCODE_MASK, native_format
from irval.backend_gen.isa.opcodes import Form, Op
from irval.backend_gen.isa.targets import Target


def _table(entries: str) -> tuple[int, ...]:
    return tuple(int(entry, 16) for entry in entries.split())


# The hardware's tables, in hexadecimal. The formats below say which native bits an entry stands for.
_CONTROL = _table("""
    00002 04000 04001 04002 04003 04004 04005 04007 04008 04009 0400d 06000 06001 06002 06003 06004
    06005 06007 06009 0600d 06010 06100 08000 08002 08004 08100 16000 16010 18000 18100 28000 28100""")
_GEN7_TYPES = _table("""
    8001 8020 8021 8061 80bd 82fd 83a1 83a5 83bd 8421 8c20 8c21 94a5 9ca4 9ca5 f3bd
    f79d f7bc f7bd ffbc 020c 803d 80a5 8420 94a4 9c84 a509 dfbd ffbd bdac a528 ad28""")
_GEN8_TYPES = _table("""
    40001 40040 40041 400c1 4015d 405dd 40741 40745 4075d 41041 43040 43041 45145 47144 47145 5c75d
    5d71d 5d75c 5d75d 5f75c 0040c 4005d 40145 41040 45144 47104 49209 5775d 5f75d 4f34c 49248 4b248""")
_SUBREGISTERS = _table("""
    0000 0001 0008 000f 0010 0080 0100 0180 0200 0210 0280 1000 1001 1081 1082 1083
    1084 1087 1088 108e 108f 1180 11e8 2000 2180 3000 3c87 4000 5000 6000 7000 701c""")
_REGIONS = _table("""
    000 002 010 012 018 020 028 048 050 070 078 300 302 308 310 312
    320 328 338 340 342 348 350 360 368 370 371 378 468 469 46a 588""")
_TERNARY_CONTROL = _table("806001 006001 008001 008021")
_TERNARY_SOURCES = _table("7272720f000 7272720f002 7272720f008 7272720f020")

# Rows of: the compacted bits, the native bits, and the table between them if there is one.
_Rows = list[tuple[str, str, tuple[int, ...] | None]]

_COMMON: _Rows = [
    ("6:0 7 23 27:24 47:40 55:48", "6:0 30 28 27:24 60:53 76:69", None),
    ("34:30", "88:77", _REGIONS),
]
_GEN7: _Rows = [("12:8", "90:89 31 23:8", _CONTROL), ("17:13", "63:61 46:32", _GEN7_TYPES)]
_GEN8: _Rows = [("12:8", "33:31 23:12 10:9 34 8", _CONTROL), ("17:13", "63:61 94:89 46:35", _GEN8_TYPES)]
_CONTROL_AND_TYPES = {Target.HSW: _GEN7, Target.BDW: _GEN8, Target.SKL: _GEN8}
_REGISTER: _Rows = [
    ("22:18", "100:96 68:64 52:48", _SUBREGISTERS),
    ("39:35", "120:109", _REGIONS),
    ("63:56", "108:101", None),
]
# With an immediate, src1 has no subregister, so only the low ten bits of each entry count.
_IMMEDIATE: _Rows = [("22:18", "68:64 52:48", tuple(entry & 0x3FF for entry in _SUBREGISTERS))]
_TERNARY: _Rows = [
    ("9:8", "34:32 28:8", _TERNARY_CONTROL),
    ("11:10", "114:107 93:86 72:65 55:37", _TERNARY_SOURCES),
    ("6:0 31:30 18:12", "6:0 31:30 62:56", None),
    ("28 36:34 49:43", "64 75:73 82:76", None),
    ("32 39:37 56:50", "85 96:94 103:97", None),
    ("33 42:40 63:57", "106 117:115 124:118", None),
]
_SHORT_IMMEDIATE = Field("immediate", "39:35 63:56", signed=True)
_LONG_IMMEDIATE = Field("immediate", "127:96", signed=True)
_SHORT_RANGE = range(-4096, 4096)


class _Lookup(NamedTuple):
    """A compacted field that is an index into a table of native bits."""

    field: Field
    native_mask: int
    native_bits: tuple[int, ...]  # By index.
    short_bits: dict[int, int]  # By native bits.


@frozen
class _Format:
    """One of the compacted forms. `short` is a compacted instruction throughout, and `word` a native one."""

    copies: tuple[tuple[Field, Field], ...]  # A compacted field, and the native field that holds the same bits.
    lookups: tuple[_Lookup, ...]
    covered: int  # No other bit of the native instruction may be set.
    has_immediate: bool

    @staticmethod
    def of(rows: _Rows, has_immediate: bool = False) -> "_Format":
        copies, lookups = [], []
        covered = _LONG_IMMEDIATE.mask if has_immediate else 0
        for short_bits, long_bits, table in rows:
            short, long = Field("index", short_bits), Field("entry", long_bits)
            covered |= long.mask
            if table is None:
                copies.append((short, long))
            else:
                entries = tuple(map(long.put, table))
                indices = {entry: short.put(entries.index(entry)) for entry in entries}
                lookups.append(_Lookup(short, long.mask, entries, indices))
        return _Format(tuple(copies), tuple(lookups), covered, has_immediate)

    def expand(self, short: int) -> int:
        word = _LONG_IMMEDIATE.put(_SHORT_IMMEDIATE.get(short)) if self.has_immediate else 0
        for lookup in self.lookups:
            word |= lookup.native_bits[lookup.field.code(short)]
        for source, destination in self.copies:
            word |= destination.put(source.code(short))
        return word

    def compact(self, word: int) -> int | None:
        if word & ~self.covered:
            return None
        short = COMPACT_BIT
        for lookup in self.lookups:
            index = lookup.short_bits.get(word & lookup.native_mask)
            if index is None:
                return None
            short |= index
        if self.has_immediate:
            value = _LONG_IMMEDIATE.get(word)
            if value not in _SHORT_RANGE:
                return None
            short |= _SHORT_IMMEDIATE.put(value)
        for destination, source in self.copies:
            short |= destination.put(source.code(word))
        return short


@cache
def _formats(target: Target) -> tuple[_Format, _Format, _Format | None]:
    """The formats for register sources, for an immediate, and for three sources."""
    basic = _COMMON + _CONTROL_AND_TYPES[target]
    ternary = _Format.of(_TERNARY) if target.has_compact_ternary else None
    return _Format.of(basic + _REGISTER), _Format.of(basic + _IMMEDIATE, has_immediate=True), ternary


def _has_immediate(word: int, target: Target) -> bool:
    banks = (source["bank"] for source in native_format(target).sources)
    return any(word & bank.mask == bank.put(IMMEDIATE) for bank in banks)


def expand(short: int, target: Target) -> int:
    """The native instruction that a compacted one stands for."""
    registers, immediate, ternary = _formats(target)
    op = native_format(target).opcodes.get(short & OPCODE_MASK)
    if op is not None and op.form is Form.TERNARY:
        if ternary is None:
            raise DecodeError(f"{target} has no compacted three-source form")
        return ternary.expand(short)
    word = registers.expand(short)
    return immediate.expand(short) if _has_immediate(word, target) else word


def compact(word: int, target: Target) -> int | None:
    """The compacted form of a native instruction, if it has one."""
    op = native_format(target).opcodes[word & OPCODE_MASK]
    # A jump's distance is not known until every size is. Messages and `dim` use the operand bits for other things.
    if op.is_branch or op.is_send or op is Op.DIM or op.form is Form.NULLARY:
        return None
    registers, immediate, ternary = _formats(target)
    if op.form is Form.TERNARY:
        return ternary.compact(word) if ternary else None
    return (immediate if _has_immediate(word, target) else registers).compact(word)
