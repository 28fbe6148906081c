"""Lowering an atomic operation to those that the hardware has, whatever memory it works on."""

from __future__ import annotations

from collections.abc import Callable

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower.context import Context, Sources
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import bcsel, fadd, feq, fmax, fmin, ieq, uge, umin
from irval.backend_gen.codegen.scalar.form import ALL_ONES
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.ir import Intrinsic, ops
from irval.ir.indices import name_index

_NATIVE = {
    "iadd": AtomicOp.ADD,
    "isub": AtomicOp.SUB,
    "imin": AtomicOp.IMIN,
    "umin": AtomicOp.UMIN,
    "imax": AtomicOp.IMAX,
    "umax": AtomicOp.UMAX,
    "iand": AtomicOp.AND,
    "ior": AtomicOp.OR,
    "ixor": AtomicOp.XOR,
    "xchg": AtomicOp.MOV,
    "cmpxchg": AtomicOp.CMPWR,
}
# The additions of these constants need no operand.
_STEPS: dict[int | None, AtomicOp] = {1: AtomicOp.INC, ALL_ONES: AtomicOp.DEC}
# The others take a compare-and-swap loop. Each gives the new contents, from the old and the operands.
_EMULATED: dict[str, Callable[..., Number]] = {
    "fadd": fadd,
    "fmin": fmin,
    "fmax": fmax,
    "fcmpxchg": lambda old, expected, new: bcsel(feq(old, expected), new, old),
    "inc_wrap": lambda old, limit: bcsel(uge(old, limit), 0, old + 1),
    "dec_wrap": lambda old, limit: umin(old - 1, limit),
}


def atomic(ctx: Context, instr: Intrinsic, sources: Sources, perform: Callable[[AtomicOp, Vector], Number]) -> Vector:
    """Lower an atomic intrinsic. `perform` emits an operation that the hardware has, and returns the old contents."""
    name = name_index(instr, "atomic_op")
    operands = [sources[position] for position in ops.intrinsic(instr.op).data_sources]
    data = [operand[0] for operand in operands]
    if data[0].bits != 32 or len(operands[0]) > 1:
        raise UnsupportedError("only atomics on one 32-bit value are supported")
    if name == "iadd" and data[0].value.constant in _STEPS:
        return [perform(_STEPS[data[0].value.constant], [])]
    if name in _NATIVE:
        return [perform(_NATIVE[name], data)]
    if name not in _EMULATED:
        raise UnsupportedError(f"the atomic operation `{name}` is not supported")
    builder = ctx.builder
    guess = builder.cell(builder.const(0))
    with builder.loop():
        old = ctx.alu.get(guess)
        found = perform(AtomicOp.CMPWR, [old, _EMULATED[name](old, *data)])
        builder.set(guess, found.value)
        builder.break_if(ieq(found, old).value)
    return [ctx.alu.get(guess)]
