"""Each instruction as a function from the batch to its result, which spans all lanes, or is one lane for all."""

from __future__ import annotations

import numpy as np

from irval.interp.alu import OPCODES, dtype_of, operation
from irval.interp.batch import Batch, Compute
from irval.interp.intrinsics import HANDLERS, derefs, graphics, system_values, textures
from irval.interp.speculation import deferring
from irval.ir import Alu, Const, Def, Deref, Instr, Intrinsic, Src, Tex, Undef
from irval.ir.effects import is_plain_load
from irval.ir.signatures import ALU
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array


def prepare(instr: Instr) -> Compute:
    """Not for phis, jumps and calls, which belong to the executor."""
    if isinstance(instr, Alu):
        return _alu(instr)
    if isinstance(instr, Const):
        value = np.array(instr.values, dtype_of(instr.dest.bit_size))[:, None]
        return lambda batch: value
    if isinstance(instr, Intrinsic):
        return _intrinsic(instr)
    if isinstance(instr, Deref):
        return lambda batch: derefs.address(batch, instr)
    if isinstance(instr, Undef):
        return lambda batch: batch.undefined(instr.dest)
    if isinstance(instr, Tex):
        return lambda batch: _as_result(batch, instr.dest, textures.sample(batch, instr))
    return _refuse(f"a {type(instr).__name__} instruction is not supported")


def _refuse(problem: str) -> Compute:
    def compute(batch: Batch) -> None:
        raise Trap(FaultKind.UNSUPPORTED, problem)

    return compute


def _alu(instr: Alu) -> Compute:
    dest = instr.dest
    if instr.op in OPCODES:
        apply = operation(instr.op, tuple([src.value.bit_size for src in instr.srcs]), dest.bit_size)
    elif instr.op.removeprefix("f") not in graphics.DERIVATIVES:
        return _refuse(f"the opcode {instr.op} is not supported")
    operands = [(src.value, _rows(instr, position, src)) for position, src in enumerate(instr.srcs)]

    def read(batch: Batch) -> list[Array]:
        values = batch.activation.values
        return [values[value] if rows is None else values[value][rows] for value, rows in operands]

    if instr.op not in OPCODES:
        return lambda batch: batch.widen(graphics.derivative(batch, instr.op, batch.narrow(*read(batch)), dest))
    if "_replicated" in instr.op:
        return lambda batch: apply(*read(batch)).repeat(dest.num_components, axis=0)
    return lambda batch: apply(*read(batch))


def _rows(instr: Alu, position: int, src: Src) -> slice | list[int] | None:
    """The components that an operand reads; None for all of them."""
    if src.swizzle is not None:
        return slice(src.swizzle[0], src.swizzle[0] + 1) if len(src.swizzle) == 1 else list(src.swizzle)
    if src.value.num_components == 1:
        return None
    return slice(ALU[instr.op][0].inputs[position].components or instr.dest.num_components)


def _intrinsic(instr: Intrinsic) -> Compute:
    dest, handle = instr.dest, HANDLERS.get(instr.op)
    if handle is None:
        if dest is None or instr.srcs or instr.indices or not instr.op.startswith("load_"):
            return _refuse(f"the intrinsic @{instr.op} is not supported")
        handle = system_values.load_system_value

    def compute(batch: Batch) -> Array | None:
        result = handle(batch, instr)
        return None if result is None or dest is None else _as_result(batch, dest, result)

    return deferring(instr, compute) if is_plain_load(instr) else compute


def _as_result(batch: Batch, dest: Def, value: Array) -> Array:
    bits = value[: dest.num_components].astype(dtype_of(dest.bit_size), copy=False)
    return batch.widen(-bits if value.dtype == bool and dest.bit_size > 1 else bits)
