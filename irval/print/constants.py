"""Constants as Mesa shows them: their bits, with the readings that help a person."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import lru_cache

from irval.ir import ops
from irval.ir.literals import as_signed
from irval.ir.nodes import Alu, Const, Src, TexSrc
from irval.ir.types import FLOAT_FORMATS

_MOST_ALU_SOURCES = 16
_MOST_REMEMBERED = 4096  # The dumps of a log repeat their constants.
_EXPONENT_FORM_FROM = 1e6
_FLOAT_TEX_SOURCES = {"comparator", "bias", "min_lod", "ddx", "ddy", "projector"}


def definition(instr: Const) -> str:
    """What follows `load_const`: `(0x3f800000 = 1.000000)`."""
    bases = frozenset(map(read_as, instr.dest.uses)) - {""}
    return _definition(instr.dest.bit_size, tuple(instr.values), bases)


@lru_cache(maxsize=_MOST_REMEMBERED)
def _definition(bits: int, values: tuple[int, ...], bases: frozenset[str]) -> str:
    if bits == 1:
        return _inline(bits, values, "bool")
    readings = [[_hex(value, bits) for value in values]]
    if _fits(bits, values) and values:
        readings += _other_readings(bits, values, bases)
    separator = ") = (" if len(values) > 1 else " = "
    return f"({separator.join(', '.join(reading) for reading in readings)})"


def _hex(value: int, bits: int) -> str:
    unsigned = value % (1 << 64) if value < 0 else value
    return f"0x{unsigned:0{bits // 4}x}"


def _other_readings(bits: int, values: tuple[int, ...], bases: frozenset[str]) -> Iterator[list[str]]:
    """The components as floats, signed numbers and unsigned numbers, wherever that tells more than their bits."""
    if bits in FLOAT_FORMATS and (not bases or "float" in bases):
        yield [_float(value, bits) for value in values]
    if bases == {"float"} or not bits:
        return
    signed = [as_signed(value, bits) for value in values]
    if min(signed) < 0:
        yield [f"{number:+}" for number in signed]
    if bits <= 64 and max(values) >= 10:
        yield [str(value) for value in values]


def hint(src: Src) -> str:
    """What follows a use of a constant: ` (0x1)`. Empty for any other value."""
    instr = src.value.instr
    if not isinstance(instr, Const):
        return ""
    bits, values = instr.dest.bit_size, tuple(instr.values)
    return f" {_inline(bits, values, read_as(src))}" if values and _fits(bits, values) else ""


def read_as(src: Src) -> str:
    """The base type that a user reads a source as; empty if it only moves the bits."""
    user = src.user
    if isinstance(src, TexSrc):
        return "float" if src.kind in _FLOAT_TEX_SOURCES else ""
    if not isinstance(user, Alu) or src not in user.srcs[:_MOST_ALU_SOURCES]:
        return ""
    op, position = ops.alu(user.op), user.srcs.index(src)
    if op.kind == "move" or op.selects_by_boolean:
        return ""
    return next((each.inputs[position].base for each in op.signatures if position < len(each.inputs)), "")


@lru_cache(maxsize=_MOST_REMEMBERED)
def _fits(bits: int, values: tuple[int, ...]) -> bool:
    return all(0 <= value < 1 << bits for value in values)


@lru_cache(maxsize=_MOST_REMEMBERED)
def _inline(bits: int, values: tuple[int, ...], base: str) -> str:
    if (bits == 1 or base == "bool") and _fits(bits, values):
        shown = ["true" if value else "false" for value in values]
    elif base == "float" and bits in FLOAT_FORMATS:
        shown = [_float(value, bits) for value in values]
    else:
        shown = [f"0x{abs(value):x}" for value in values]
    return f"({', '.join(shown)})"


def _float(value: int, bits: int) -> str:
    (number,) = struct.unpack(FLOAT_FORMATS[bits], value.to_bytes(bits // 8, "little"))
    return f"{number:e}" if abs(number) >= _EXPONENT_FORM_FROM else f"{number:f}"
