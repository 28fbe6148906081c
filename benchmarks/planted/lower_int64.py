"""Lowers 64-bit integer arithmetic, comparisons and shifts to operations on 32-bit halves."""

from typing import NamedTuple

from attrs import frozen

from irval.ir import Alu, Def, Instr, Src
from irval.ir.builder import Builder
from irval.ir.rewrite import replace
from irval.passes import InstrPass

BUGS = {
    "carry_on_equal": "carries when the low sum equals its first operand",
    "signed_borrow": "finds the borrow with a signed comparison",
    "signed_product": "takes the signed high word of the product of the low halves",
    "signed_low_half": "compares the low halves as signed in a signed comparison",
    "equal_low_half": "tests only the low halves for equality",
    "shift_by_zero": "moves bits between the halves in a shift by 0",
    "unmasked_count": "does not take a shift's count modulo 64",
    "zero_fill": "fills the high half with zeros in an arithmetic shift by 32 or more",
}


class Halves(NamedTuple):
    low: Def
    high: Def


@frozen
class LowerInt64(InstrPass):
    bug: str = ""

    def rewrite(self, instr: Instr) -> bool:
        if not isinstance(instr, Alu) or instr.srcs[0].value.bit_size != 64:
            return False
        b, op = Builder.before(instr), instr.op
        result: Def | Halves
        match op:
            case "iadd":
                result = self.add(b, *_split_all(b, instr))
            case "isub":
                result = self.subtract(b, *_split_all(b, instr))
            case "ineg":
                zero = b.const([0] * instr.dest.num_components)
                result = self.subtract(b, Halves(zero, zero), _split(b, instr.srcs[0]))
            case "imul":
                result = self.multiply(b, *_split_all(b, instr))
            case "iand" | "ior" | "ixor" | "inot":
                result = Halves(*(b.alu(op, *halves) for halves in zip(*_split_all(b, instr), strict=True)))
            case "ieq" | "ine":
                equal = self.equal(b, *_split_all(b, instr))
                result = equal if op == "ieq" else b.inot(equal)
            case "ilt" | "ult" | "ige" | "uge":
                less = self.less(b, op[0] == "i", *_split_all(b, instr))
                result = less if op.endswith("lt") else b.inot(less)
            case "imin" | "umin" | "imax" | "umax":
                x, y = _split_all(b, instr)
                less = self.less(b, op[0] == "i", x, y)
                result = _select(b, less, x, y) if op.endswith("min") else _select(b, less, y, x)
            case "ishl" | "ushr" | "ishr":
                result = self.shift(b, op, _split(b, instr.srcs[0]), b.value(instr.srcs[1]))
            case _:
                return False
        replace(instr, b.pack_64_2x32_split(*result) if isinstance(result, Halves) else result)
        return True

    def add(self, b: Builder, x: Halves, y: Halves) -> Halves:
        low = b.iadd(x.low, y.low)
        carry = b.uge(x.low, low) if self.bug == "carry_on_equal" else b.ult(low, x.low)
        return Halves(low, b.iadd(b.iadd(x.high, y.high), b.b2i32(carry)))

    def subtract(self, b: Builder, x: Halves, y: Halves) -> Halves:
        borrow = b.alu("ilt" if self.bug == "signed_borrow" else "ult", x.low, y.low)
        return Halves(b.isub(x.low, y.low), b.isub(b.isub(x.high, y.high), b.b2i32(borrow)))

    def multiply(self, b: Builder, x: Halves, y: Halves) -> Halves:
        carried = b.alu("imul_high" if self.bug == "signed_product" else "umul_high", x.low, y.low)
        return Halves(b.imul(x.low, y.low), b.iadd(carried, b.iadd(b.imul(x.low, y.high), b.imul(x.high, y.low))))

    def equal(self, b: Builder, x: Halves, y: Halves) -> Def:
        low = b.ieq(x.low, y.low)
        return low if self.bug == "equal_low_half" else b.iand(low, b.ieq(x.high, y.high))

    def less(self, b: Builder, is_signed: bool, x: Halves, y: Halves) -> Def:
        op = "ilt" if is_signed else "ult"
        low = b.alu(op if self.bug == "signed_low_half" else "ult", x.low, y.low)
        return b.ior(b.alu(op, x.high, y.high), b.iand(b.ieq(x.high, y.high), low))

    def shift(self, b: Builder, op: str, x: Halves, count: Def) -> Halves:
        """A 32-bit shift takes its count modulo 32, so `count` also serves as `count - 32`."""
        if self.bug != "unmasked_count":
            count = b.iand(count, 63)
        rest, zero = b.isub(32, count), b.const(0)
        if op == "ishl":
            low = b.ishl(x.low, count)
            near, far = Halves(low, b.ior(b.ishl(x.high, count), b.ushr(x.low, rest))), Halves(zero, low)
        else:
            high = b.alu(op, x.high, count)
            fill = b.ishr(x.high, 31) if op == "ishr" and self.bug != "zero_fill" else zero
            near, far = Halves(b.ior(b.ushr(x.low, count), b.ishl(x.high, rest)), high), Halves(high, fill)
        shifted = _select(b, b.uge(count, 32), far, near)
        return shifted if self.bug == "shift_by_zero" else _select(b, b.ieq(count, 0), x, shifted)


def _split(b: Builder, src: Src) -> Halves:
    return Halves(b.unpack_64_2x32_split_x(src), b.unpack_64_2x32_split_y(src))


def _split_all(b: Builder, instr: Alu) -> list[Halves]:
    return [_split(b, src) for src in instr.srcs]


def _select(b: Builder, condition: Def, x: Halves, y: Halves) -> Halves:
    return Halves(b.bcsel(condition, x.low, y.low), b.bcsel(condition, x.high, y.high))
