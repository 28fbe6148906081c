"""What a fault's report says of the instruction that caused it: its text, its source line, and a hint."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from irval.backend_gen.binary import Binary
from irval.backend_gen.binary.sources import UNVERIFIED, source_text
from irval.backend_gen.isa import Op, decode, format_instruction
from irval.backend_gen.isa.errors import DecodeError
from irval.backend_gen.isa.targets import Target
from irval.device.runtime.loader import LoadedKernel
from irval.errors import InputError
from irval.launch.faults import Place

if TYPE_CHECKING:
    from irval.backend_gen.binary.dwarf.model import LineRow

_INSTRUCTION_BYTES = 16
_OPCODE_MASK = 0x7F


def instruction_text(code: bytes, address: int, target: Target) -> str:
    """The disassembly of the instruction at `address`, or its bytes if they do not decode."""
    if not 0 <= address < len(code):
        return "(outside the code)"
    try:
        text = format_instruction(decode(code, address, target).instruction, target, address)
    except DecodeError:
        return code[address : address + _INSTRUCTION_BYTES].hex(" ")
    return " ".join(text.split())


def hint(code: bytes, address: int, target: Target) -> str:
    """Words to add to the problem, if it is a known fault of Intel's compiler."""
    is_split_send = 0 <= address < len(code) and code[address] & _OPCODE_MASK == Op.SENDS.code
    if is_split_send and target.is_built_by_ocloc and not target.has_split_sends:
        return "; it is Skylake's sends, which ocloc wrongly emits in some unoptimised builds: run the .cl file instead"
    return ""


class SourceLines:
    """A kernel's line table. It is empty if none can be had."""

    def __init__(self, kernel: LoadedKernel) -> None:
        self._binary = kernel.binary
        self._row_at: Callable[[int], LineRow | None] = lambda _offset: None
        with_lines = kernel.with_lines()
        if with_lines.binary.debug:
            # Slow to load, and a run that succeeds has no use for it.
            from irval.backend_gen.binary.dwarf.lines import read_lines, row_at

            with suppress(InputError):
                self._row_at = partial(row_at, read_lines(with_lines.binary, with_lines.info))

    def place(self, offset: int) -> Place | None:
        """The source line of the instruction at `offset` in the kernel's code."""
        row = self._row_at(offset)
        return with_text(Place(row.file, row.line), self._binary) if row and row.line else None


def with_text(place: Place, binary: Binary) -> Place:
    """The place with the text of its line, if its file can be read."""
    try:
        source = source_text(binary, place.file)
    except InputError:
        source = None
    text = None
    if source and place.line in source.lines:
        text = source.lines[place.line].strip() + ("" if source.is_verified else f"  // from {UNVERIFIED}")
    return Place(os.path.normpath(place.file), place.line, text)
