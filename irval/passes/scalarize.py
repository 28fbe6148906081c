"""Splitting vector ALU instructions and phis into scalars."""

from __future__ import annotations

import re
from functools import cache, reduce

from attrs import frozen

from irval.ir import Alu, Def, Function, Phi, PhiSrc
from irval.ir.builder import Builder, swizzle
from irval.ir.rewrite import Cursor, replace
from irval.ir.signatures import ALU
from irval.passes.base import FunctionPass

_COMPARE_ALL = re.compile(r"b(8|16|32|)(all|any)_([fi]n?equal)\d+")
_COMPARISONS = {"iequal": "ieq", "inequal": "ine", "fequal": "feq", "fnequal": "fneu"}
_DOTS = frozenset(f"fdot{width}" for width in (2, 3, 4, 5, 8, 16))
_PACKS = frozenset({"pack_64_2x32", "pack_32_2x16", "pack_32_4x8"})
_UNPACKS = frozenset({"unpack_64_2x32", "unpack_32_2x16"})


@frozen
class Scalarize(FunctionPass):
    """Leave `vecN` as the only ALU instruction that makes a vector, where that changes no bit of the result.

    Whole-vector comparisons, integer packs and dot products of 32 or 64 bits are split too. Float packs are not.
    """

    phis: bool = True

    def run(self, function: Function) -> bool:
        progress = False
        for instr in function.instructions():
            if isinstance(instr, Alu):
                scalars = _split_alu(instr)
            elif isinstance(instr, Phi) and self.phis and instr.dest.num_components > 1:
                scalars = _split_phi(instr)
            else:
                continue
            if scalars is not None:
                replace(instr, scalars)
                progress = True
        return progress


@cache
def _is_per_component(op: str) -> bool:
    return op in ALU and not any(operand.components for one in ALU[op] for operand in (one.out, *one.inputs))


def _split_alu(alu: Alu) -> Def | None:
    width = alu.dest.num_components
    if _is_per_component(alu.op):
        if width == 1:
            return None
        b = Builder.before(alu)
        if alu.op == "mov":
            return b.vec(*[swizzle(alu.srcs[0], channel) for channel in range(width)])
        scalars = [
            Alu(Def(alu.dest.bit_size), [swizzle(src, channel) for src in alu.srcs], alu.op, alu.flags, alu.fp_math)
            for channel in range(width)
        ]
        return b.vec(*[b.insert(scalar).dest for scalar in scalars])
    b = Builder.before(alu)
    if alu.op in _UNPACKS:
        return b.vec(b.alu(f"{alu.op}_split_x", *alu.srcs), b.alu(f"{alu.op}_split_y", *alu.srcs))
    if alu.op in _PACKS:
        return b.alu(f"{alu.op}_split", *[swizzle(alu.srcs[0], channel) for channel in _channels(alu)])
    if alu.op in _DOTS and alu.dest.bit_size >= 32:  # A 16-bit one rounds only once, at the end.
        products = [b.fmul(*[swizzle(src, channel) for src in alu.srcs]) for channel in _channels(alu)]
        return reduce(b.fadd, reversed(products))  # The order in which Mesa defines the sum.
    if compare_all := _COMPARE_ALL.fullmatch(alu.op):
        size, quantifier, relation = compare_all.groups()
        op = _COMPARISONS[relation] + size
        tests = [b.alu(op, *[swizzle(src, channel) for src in alu.srcs]) for channel in _channels(alu)]
        return reduce(b.iand if quantifier == "all" else b.ior, tests)
    return None


def _channels(alu: Alu) -> range:
    """Of the first source of an opcode with a fixed width."""
    return range(ALU[alu.op][0].inputs[0].components)


def _split_phi(phi: Phi) -> Def:
    scalars = []
    for channel in range(phi.dest.num_components):
        srcs = [
            PhiSrc(Builder(Cursor.at_end(src.pred), phi.line).channel(src.value, channel), pred=src.pred)
            for src in phi.srcs
        ]
        scalars.append(Builder.before(phi).insert(Phi(Def(phi.dest.bit_size), srcs)).dest)
    return Builder.after(phi).vec(*scalars)
