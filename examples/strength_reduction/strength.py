"""A small pass: unsigned division and remainder by a power of two become a shift and a mask."""

from irval.ir import Alu, Instr, Shader
from irval.ir.builder import Builder
from irval.ir.rewrite import constant, replace


def reduce_strength(shader: Shader) -> bool:
    changed = [rewrite(instr) for function in shader.impls for instr in function.instructions()]
    return any(changed)


def rewrite(instr: Instr) -> bool:
    if not isinstance(instr, Alu) or instr.op not in ("udiv", "umod"):
        return False
    dividend, divisor = instr.srcs
    divisors = constant(divisor)  # One for each component, or None.
    if divisors is None or any(number.bit_count() != 1 for number in divisors):
        return False
    b = Builder.before(instr)
    if instr.op == "udiv":
        result = b.ushr(dividend, b.const([number.bit_length() - 1 for number in divisors]))
    else:
        result = b.iand(dividend, b.const([number - 1 for number in divisors], instr.dest.bit_size))
    replace(instr, result)
    return True
