"""Splitting vector ALU instructions and phis into scalars."""

from __future__ import annotations

import re
from functools import cache, reduce

from attrs import frozen

from irval.ir import Alu, Def, Function, Phi, PhiSrc, Src, ops
from irval.ir.builder import Builder, swizzle
from irval.ir.rewrite import Cursor, replace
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
    signatures = ops.alu(op).signatures
    operands = [operand for signature in signatures for operand in (signature.out, *signature.inputs)]
    return bool(signatures) and not any(operand.components for operand in operands)


def _split_alu(alu: Alu) -> Def | None:
    """The instruction's result, built from scalar instructions; None if it stays as it is."""
    if not _is_per_component(alu.op):
        return _split_fixed_width(alu)
    if alu.dest.num_components == 1:
        return None
    b = Builder.before(alu)
    channels = range(alu.dest.num_components)
    if alu.op == "mov":
        return b.vec(*[swizzle(alu.srcs[0], channel) for channel in channels])
    scalars = [
        Alu(Def(alu.dest.bit_size), _sources_at(alu, channel), alu.op, alu.flags, alu.fp_math) for channel in channels
    ]
    return b.vec(*[b.insert(scalar).dest for scalar in scalars])


def _split_fixed_width(alu: Alu) -> Def | None:
    b = Builder.before(alu)
    if alu.op in _UNPACKS:
        return b.vec(b.alu(f"{alu.op}_split_x", *alu.srcs), b.alu(f"{alu.op}_split_y", *alu.srcs))
    if alu.op in _PACKS:
        return b.alu(f"{alu.op}_split", *[swizzle(alu.srcs[0], channel) for channel in _source_channels(alu)])
    if alu.op in _DOTS and alu.dest.bit_size >= 32:  # A 16-bit one rounds only once, at the end.
        products = [b.fmul(*_sources_at(alu, channel)) for channel in _source_channels(alu)]
        return reduce(b.fadd, reversed(products))  # The order in which Mesa defines the sum.
    if compare_all := _COMPARE_ALL.fullmatch(alu.op):
        size, quantifier, relation = compare_all.groups()
        op = _COMPARISONS[relation] + size
        tests = [b.alu(op, *_sources_at(alu, channel)) for channel in _source_channels(alu)]
        return reduce(b.iand if quantifier == "all" else b.ior, tests)
    return None


def _sources_at(alu: Alu, channel: int) -> list[Src]:
    return [swizzle(src, channel) for src in alu.srcs]


def _source_channels(alu: Alu) -> range:
    """The channels of the first source, for an opcode that fixes its width."""
    return range(ops.alu(alu.op).signature.inputs[0].components)


def _split_phi(phi: Phi) -> Def:
    scalars = []
    for channel in range(phi.dest.num_components):
        srcs = [
            PhiSrc(Builder(Cursor.at_end(src.pred), phi.line).channel(src.value, channel), pred=src.pred)
            for src in phi.srcs
        ]
        scalars.append(Builder.before(phi).insert(Phi(Def(phi.dest.bit_size), srcs)).dest)
    return Builder.after(phi).vec(*scalars)
