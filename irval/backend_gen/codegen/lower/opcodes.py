"""NIR's basic opcodes as functions, for lowerings to call. Each emits the opcode at the size of its operands.

The integer opcodes that Python has an operator for are on `Number`, and conversions are in `conversions`.
"""

from __future__ import annotations

from collections.abc import Callable

from irval.backend_gen.codegen.lower.number import Number, Operand
from irval.errors import InternalError


def _emit(op: str, *operands: Operand) -> Number:
    for operand in operands:
        if isinstance(operand, Number):
            return operand.alu(op, *operands)
    raise InternalError(f"a lowering gave `{op}` only literals, so its size is unknown")


def _unary(op: str) -> Callable[[Number], Number]:
    return lambda a: a.alu(op, a)


def _binary(op: str) -> Callable[[Operand, Operand], Number]:
    return lambda a, b: _emit(op, a, b)


def _ternary(op: str) -> Callable[[Operand, Operand, Operand], Number]:
    return lambda a, b, c: _emit(op, a, b, c)


bcsel = _ternary("bcsel")

ieq = _binary("ieq")
ine = _binary("ine")
ilt = _binary("ilt")
ige = _binary("ige")
ult = _binary("ult")
uge = _binary("uge")
feq = _binary("feq")
fneu = _binary("fneu")
flt = _binary("flt")
fge = _binary("fge")

iabs = _unary("iabs")
bit_count = _unary("bit_count")
bitfield_reverse = _unary("bitfield_reverse")
find_lsb = _unary("find_lsb")
ufind_msb = _unary("ufind_msb")
uclz = _unary("uclz")
imin = _binary("imin")
imax = _binary("imax")
umin = _binary("umin")
umax = _binary("umax")
ishr = _binary("ishr")
imul_high = _binary("imul_high")
umul_high = _binary("umul_high")
udiv = _binary("udiv")
umod = _binary("umod")
irem = _binary("irem")
iadd_sat = _binary("iadd_sat")
uadd_sat = _binary("uadd_sat")

fneg = _unary("fneg")
fabs = _unary("fabs")
fsat = _unary("fsat")
ffloor = _unary("ffloor")
ftrunc = _unary("ftrunc")
fround_even = _unary("fround_even")
frcp = _unary("frcp")
frsq = _unary("frsq")
fsqrt = _unary("fsqrt")
fexp2 = _unary("fexp2")
flog2 = _unary("flog2")
fsin = _unary("fsin")
fcos = _unary("fcos")
fadd = _binary("fadd")
fmul = _binary("fmul")
fdiv = _binary("fdiv")
fmin = _binary("fmin")
fmax = _binary("fmax")
ffma = _ternary("ffma")
