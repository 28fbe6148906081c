"""OpenGL's atomic counters. The launch binds their memory among the SSBOs, as arrays that are found by their names."""

from __future__ import annotations

import numpy as np

from irval.interp import memory
from irval.interp.batch import Batch, Handler
from irval.interp.intrinsics.derefs import element_number
from irval.interp.intrinsics.variables import named_buffer, own_buffer_name
from irval.interp.memory import Place
from irval.ir import Intrinsic
from irval.ir.indices import int_index
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

COUNTER_BYTES = 4
_STEM = "atomic_counter_"
_OPERATIONS = {
    "inc": "iadd",
    "pre_dec": "iadd",
    "post_dec": "iadd",
    "add": "iadd",
    "min": "umin",
    "max": "umax",
    "and": "iand",
    "or": "ior",
    "xor": "ixor",
    "exchange": "xchg",
    "comp_swap": "cmpxchg",
}
_STEPS = {"inc": 1, "pre_dec": 0xFFFFFFFF, "post_dec": 0xFFFFFFFF}


def counter_buffer_name(binding: int) -> str:
    return f"counter{binding}"


def is_lowered_counter(instr: Intrinsic) -> bool:
    return instr.op.startswith(_STEM) and not instr.op.endswith("_deref")


def _place(batch: Batch, instr: Intrinsic) -> Place:
    """Mesa does not print the offset of a counter's variable, so each variable has a buffer of its own."""
    if is_lowered_counter(instr):
        region = named_buffer(batch, counter_buffer_name(int_index(instr, "base")))
        return Place(region, batch.integers(instr.srcs[0]) + int_index(instr, "range_base"))
    pointer = instr.srcs[0].value
    if pointer not in batch.program.roots:
        raise Trap(FaultKind.UNSUPPORTED, "the text does not show which variable this counter is")
    region = named_buffer(batch, own_buffer_name(batch.program.roots[pointer]))
    return Place(region, COUNTER_BYTES * element_number(batch, pointer))


def _count(batch: Batch, instr: Intrinsic) -> Array:
    verb, places = instr.op.removeprefix(_STEM).removesuffix("_deref"), [_place(batch, instr)]
    if verb == "read":
        return memory.load(batch, places, 32, 1)
    operands = [batch.read(src) for src in instr.srcs[1:]] or [np.full((1, batch.count), _STEPS[verb], np.uint32)]
    found = memory.atomic(batch, places, _OPERATIONS[verb], operands)
    return found + operands[0] if verb == "pre_dec" else found


HANDLERS: dict[str, Handler] = {
    f"{_STEM}{verb}{form}": _count for verb in ("read", *_OPERATIONS) for form in ("", "_deref")
}
