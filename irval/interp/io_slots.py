"""Lowered inputs and outputs, which lie in slots of four words that are named by their location."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from irval.interp.operands import result_of
from irval.ir import Def, Intrinsic
from irval.ir.indices import int_index, io_index, type_index

INPUT_LOADS = ("load_input", "load_interpolated_input", "load_per_primitive_input")
SLOT_WORDS = 4
_MAX_SLOTS = 64
"""Mesa keeps the number of slots of an input in six bits."""
_MAX_DIGITS = 10


def slot_offsets(load: Intrinsic, offset: int | None) -> range:
    """The slots that a load may read, counted from its location. `offset` is None unless it is a constant."""
    if offset is None:
        declared = io_index(load).slots
        return range(1 if declared is None else min(declared, _MAX_SLOTS))
    words = int_index(load, "component") + word_count(result_of(load))
    return range(offset, offset + math.ceil(words / SLOT_WORDS))


def word_count(value: Def) -> int:
    """How many words of a slot a value takes. A narrow component takes a whole one."""
    return value.num_components * (2 if value.bit_size == 64 else 1)


def slot_name(instr: Intrinsic, offset: int) -> str:
    """The location that lowered I/O reaches: one past `VARYING_SLOT_VAR0` is `VARYING_SLOT_VAR1`."""
    semantics = io_index(instr)
    location = semantics.location or str(int_index(instr, "base"))
    stem = location.rstrip("0123456789")
    if offset:
        number = location.removeprefix(stem)[:_MAX_DIGITS]
        location = f"{stem}{int(number) + offset}" if number else f"{location}+{offset}"
    return location + "".join(f".{flag}" for flag in ("dualsrc", "high_16bits") if flag in semantics.flags)


def slot_dtype(instr: Intrinsic, index: str) -> np.dtype[Any]:
    """The type of the words in a slot, by the index `src_type` or `dest_type` of an access to it."""
    declared = type_index(instr, index)
    base = declared.base if declared else "float"
    return np.dtype({"float": "float32", "int": "int32"}.get(base, "uint32"))
