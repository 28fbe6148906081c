"""Constants as Mesa shows them: their bits, with the readings that help a person."""

from __future__ import annotations

import struct

from irval.ir.nodes import Alu, Const, Src, TexSrc
from irval.ir.signatures import ALU
from irval.ir.types import FLOAT_FORMATS

_TYPELESS = ("mov", "vec", "bcsel", "b32csel")
_FLOAT_TEX_SOURCES = {"comparator", "bias", "min_lod", "ddx", "ddy", "projector"}


def definition(instr: Const) -> str:
    """What follows `load_const`: `(0x3f800000 = 1.000000)`."""
    bits = instr.dest.bit_size
    if bits == 1:
        return _inline(instr, "bool")
    bases = {read_as(use) for use in instr.dest.uses} - {""}
    readings = [[f"0x{value % (1 << 64) if value < 0 else value:0{bits // 4}x}" for value in instr.values]]
    if _fits(instr) and instr.values:
        if bits in FLOAT_FORMATS and (not bases or "float" in bases):
            readings.append([_float(value, bits) for value in instr.values])
        if bases != {"float"} and bits and any(value >> bits - 1 for value in instr.values):
            readings.append([f"{value - (value >> bits - 1 << bits):+}" for value in instr.values])
        if bases != {"float"} and bits <= 64 and max(instr.values) >= 10:
            readings.append([str(value) for value in instr.values])
    separator = ") = (" if len(instr.values) > 1 else " = "
    return f"({separator.join(', '.join(reading) for reading in readings)})"


def hint(src: Src) -> str:
    """What follows a use of a constant: ` (0x1)`. Empty for any other value."""
    instr = src.value.instr
    return f" {_inline(instr, read_as(src))}" if isinstance(instr, Const) and instr.values and _fits(instr) else ""


def read_as(src: Src) -> str:
    """The base type that a user reads a source as; empty if it only moves the bits."""
    user = src.user
    if isinstance(src, TexSrc):
        return "float" if src.kind in _FLOAT_TEX_SOURCES else ""
    if not isinstance(user, Alu) or user.op.startswith(_TYPELESS) or src not in user.srcs[:16]:
        return ""
    position = user.srcs.index(src)
    return next((each.inputs[position].base for each in ALU[user.op] if position < len(each.inputs)), "")


def _fits(instr: Const) -> bool:
    return all(0 <= value < 1 << instr.dest.bit_size for value in instr.values)


def _inline(instr: Const, base: str) -> str:
    bits = instr.dest.bit_size
    if (bits == 1 or base == "bool") and _fits(instr):
        shown = ["true" if value else "false" for value in instr.values]
    elif base == "float" and bits in FLOAT_FORMATS:
        shown = [_float(value, bits) for value in instr.values]
    else:
        shown = [f"0x{abs(value):x}" for value in instr.values]
    return f"({', '.join(shown)})"


def _float(value: int, bits: int) -> str:
    (number,) = struct.unpack(FLOAT_FORMATS[bits], value.to_bytes(bits // 8, "little"))
    return f"{number:e}" if abs(number) >= 1e6 else f"{number:f}"
