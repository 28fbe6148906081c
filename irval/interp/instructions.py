"""Each instruction as a function from the batch to its result, which spans all lanes, or is one lane for all."""

from __future__ import annotations

import numpy as np

from irval.interp.alu import OPCODES, operation
from irval.interp.alu.bits import dtype_of
from irval.interp.alu.undefined import undefined_where
from irval.interp.batch import Batch, Compute
from irval.interp.intrinsics import HANDLERS, derefs, derivatives, images, system_values, textures, unmodelled
from irval.interp.program import Program, is_system_value
from irval.interp.speculation import deferring
from irval.ir import Alu, Const, Def, Deref, Instr, Intrinsic, Src, Tex, Undef, ops
from irval.ir.poison import is_plain_load
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array


def prepare(program: Program, instr: Instr) -> Compute:
    """The function that runs an instruction. The executor runs phis, jumps and calls itself."""
    if isinstance(instr, Alu):
        return _alu(program, instr)
    if isinstance(instr, Const):
        value = np.array(instr.values, dtype_of(instr.dest.bit_size))[:, None]
        return lambda batch: value
    if isinstance(instr, Intrinsic):
        return _intrinsic(program, instr)
    if isinstance(instr, Deref):
        return lambda batch: derefs.address(batch, instr)
    if isinstance(instr, Undef):
        return lambda batch: batch.undefined(instr.dest)
    if isinstance(instr, Tex):
        return lambda batch: _as_result(batch, instr.dest, textures.sample(batch, instr))
    return _refuse(f"a {type(instr).__name__} instruction is not supported")


def missing_model(program: Program, instr: Instr) -> str | None:
    """For an opcode or an intrinsic that can only be opaque, the reason."""
    if isinstance(instr, Alu):
        is_known = instr.op in OPCODES or instr.op.removeprefix("f") in derivatives.DERIVATIVES
        return None if is_known else f"the opcode {instr.op} is not supported"
    if not isinstance(instr, Intrinsic):
        return None
    if instr in program.not_understood:
        return program.not_understood[instr]
    if instr.op in images.HANDLERS:
        return images.missing_model(program, instr)
    is_known = instr.op in HANDLERS or (instr.dest is not None and is_system_value(instr))
    return None if is_known else f"the intrinsic @{instr.op} is not supported"


def _refuse(problem: str) -> Compute:
    """What cannot be run is a fault only once an invocation reaches it."""

    def compute(batch: Batch) -> None:
        raise Trap(FaultKind.UNSUPPORTED, problem)

    return compute


def _alu(program: Program, instr: Alu) -> Compute:
    dest = instr.dest
    operands = [(src.value, operand_rows(instr, position, src)) for position, src in enumerate(instr.srcs)]

    def read(batch: Batch) -> list[Array]:
        values = batch.activation.values
        return [values[value] if rows is None else values[value][rows] for value, rows in operands]

    if instr.op not in OPCODES:
        if missing_model(program, instr):
            return lambda batch: unmodelled.alu(batch, instr, read(batch))
        return lambda batch: batch.widen(derivatives.derivative(batch, instr.op, batch.narrow(*read(batch)), dest))
    apply = operation(instr.op, tuple([src.value.bit_size for src in instr.srcs]), dest.bit_size, program.controls)
    if ops.alu(instr.op).kind == "replicated":
        return lambda batch: apply(*read(batch)).repeat(dest.num_components, axis=0)
    is_undefined = undefined_where(instr.op, instr.flags) if dest.bit_size > 1 else None
    if is_undefined is None:
        return lambda batch: apply(*read(batch))

    def partly_defined(batch: Batch) -> Array:
        """A plain run keeps the table's result, which compiled code gives too."""
        arguments = read(batch)
        result = apply(*arguments)
        return np.where(is_undefined(*arguments), batch.undefined(dest), result) if batch.run.undefined else result

    return partly_defined


def operand_rows(instr: Alu, position: int, src: Src) -> slice | list[int] | None:
    """The components that an operand reads; None for all of them."""
    if src.swizzle is not None:
        return slice(src.swizzle[0], src.swizzle[0] + 1) if len(src.swizzle) == 1 else list(src.swizzle)
    if src.value.num_components == 1:
        return None
    signatures = ops.alu(instr.op).signatures
    return slice((signatures and signatures[0].inputs[position].components) or instr.dest.num_components)


def _intrinsic(program: Program, instr: Intrinsic) -> Compute:
    dest, problem = instr.dest, missing_model(program, instr)
    modelled = HANDLERS.get(instr.op, system_values.load_system_value)
    handle = unmodelled.intrinsic(instr, problem) if problem else modelled

    def compute(batch: Batch) -> Array | None:
        result = handle(batch, instr)
        return None if result is None or dest is None else _as_result(batch, dest, result)

    return deferring(instr, compute) if is_plain_load(instr) and not problem else compute


def _as_result(batch: Batch, dest: Def, value: Array) -> Array:
    """What a handler gave, as the bits of `dest` for all lanes. A wide boolean is all ones if true."""
    bits = value[: dest.num_components].astype(dtype_of(dest.bit_size), copy=False)
    return batch.widen(-bits if value.dtype == bool and dest.bit_size > 1 else bits)
