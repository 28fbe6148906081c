"""Shaders that go through the whole table of opcodes, at every bit size, with operands at the edges."""

from __future__ import annotations

import math
import random
import re
from functools import cache
from typing import NamedTuple

import numpy as np

from irval.interp.alu import OPCODES
from irval.interp.alu.bits import dtype_of
from irval.interp.alu.undefined import undefined_where
from irval.ir import Def, ops
from irval.ir.builder import Builder, to_bits
from irval.ir.cfg import renumber
from irval.ir.ops.records import AluSignature, Operand, Version
from irval.testing.generator import DEFAULT_FEATURES, Generated
from irval.testing.generator.choices import STATEMENT_BYTES, Choices
from irval.testing.generator.inputs import make_inputs
from irval.testing.generator.writer import Base, Value, Writer

OPCODE_FEATURES = frozenset(
    {"vectors", "floats", "division", "bit_operations", "int8", "int16", "int64", "float16", "float64"}
)
"""These shaders have them all."""
_OPERATIONS_PER_SHADER = 16
_INVOCATIONS = 16
_WIDTH = 4
_TRIES_FOR_DEFINED_OPERANDS = 30
_SIZES = {"int": (8, 16, 32, 64), "uint": (8, 16, 32, 64), "float": (16, 32, 64), "bool": (1,)}
_LEFT_OUT = re.compile(
    r".find_msb.*@(8|16)"  # The validator rejects these sizes, though the signatures allow them.
    r"|f(exp2|log2|pow|sin.*|cos.*)@64"  # No API has these for doubles.
    r"|pack_uvec4_to_uint@32"  # Its meaning depends on the release, which a generated text does not show.
)
_KINDS_LEFT_OUT = ("replicated", "bfloat")
"""A comparison takes a bfloat for an integer, and so would allow it no other rounding or NaN."""
_FLOATS = (0.0, 1.0, 2.0, 0.5, 1.5, 2.5, 0.75, 3.0, 100.0, 127.0, 255.0, 256.0, 1023.5, 65504.0, 2.0**31, math.inf)


class _Operation(NamedTuple):
    op: str
    bits: int
    """The size of its unsized operands."""


def opcode_shader(seed: int, number: int, release: Version) -> Generated:
    """One of a series. Each round of the series applies every opcode of this release of Mesa, in another order.

    An operation is applied to constants, and then again with inputs in place of some of them. Unlike other generated
    shaders, these may compute what is undefined or inexact, which a comparison allows for.
    """
    table = _operations(release)
    round_number, start = divmod(number * _OPERATIONS_PER_SHADER, len(table))
    order = random.Random(f"{seed} round {round_number}").sample(table, len(table))
    source = random.Random(f"{seed} shader {number}")
    shader = Builder.compute_shader((_INVOCATIONS, 1, 1))[0]
    writer = Writer(shader, DEFAULT_FEATURES, 1, _INVOCATIONS, iter(()))
    for operation in (order * 2)[start : start + _OPERATIONS_PER_SHADER]:
        writer.choices = Choices(source.randbytes(STATEMENT_BYTES))
        _apply(writer, operation, source)
    writer.main.finish()
    renumber(shader.functions[0])
    return Generated(shader, make_inputs(source.getrandbits(32), 1, _INVOCATIONS, set(), has_image=False))


@cache
def _operations(release: Version) -> list[_Operation]:
    table = []
    for op in sorted(OPCODES):
        signature = next((each for each in ops.alu(op).signatures if each.since <= release <= each.until), None)
        if signature and _is_ordinary(signature) and ops.alu(op).kind not in _KINDS_LEFT_OUT:
            sizes = _sizes(signature, ops.alu(op).signature)
            table += [_Operation(op, bits) for bits in sizes if not _LEFT_OUT.fullmatch(f"{op}@{bits}")]
    return table


def _is_ordinary(signature: AluSignature) -> bool:
    """Booleans and nothing else have one bit, and vectors are short. Only back ends make the other forms."""
    kinds = signature.out, *signature.inputs
    return all(kind.components <= _WIDTH and kind.bit_size in (0, *_SIZES[kind.base]) for kind in kinds)


def _sizes(signature: AluSignature, newest: AluSignature) -> list[int]:
    """The builder goes by the newest signature, which may allow more sizes than an older one."""
    pairs = zip((signature.out, *signature.inputs), (newest.out, *newest.inputs), strict=False)
    allowed = [{old.bit_size} if old.bit_size else set(_SIZES[old.base]) for old, new in pairs if not new.bit_size]
    return sorted(set.intersection(*allowed)) if allowed else [32]


def _apply(writer: Writer, operation: _Operation, source: random.Random) -> None:
    signature = ops.alu(operation.op).signature
    kinds = [kind._replace(bit_size=kind.bit_size or operation.bits) for kind in signature.inputs]
    if not (numbers := _defined_operands(operation.op, kinds, source)):
        return
    constants = [writer.builder.const(each, kind.bit_size) for each, kind in zip(numbers, kinds, strict=True)]
    mixed: list[Def] = list(constants)
    # The later operands of a partial operation, such as a divisor or a field's place, stay in range.
    open_places = 1 if undefined_where(operation.op, frozenset()) else len(kinds)
    for place in source.sample(range(open_places), source.randint(1, open_places)):
        mixed[place] = writer.fresh(_base(kinds[place]), kinds[place].bit_size, len(numbers[place])).ssa
    for operands in (constants, mixed):
        result = writer.builder.alu(operation.op, *operands, bit_size=operation.bits)
        writer.store_result(Value(result, _base(signature.out)))


def _base(kind: Operand) -> Base:
    return "float" if kind.base == "float" else "bool" if kind.base == "bool" else "int"


def _defined_operands(op: str, kinds: list[Operand], source: random.Random) -> list[list[int]]:
    """The bits of each component of each operand. Empty if none were found for which the result is defined."""
    is_undefined = undefined_where(op, frozenset())
    if is_undefined is None:
        return [[_edge(kind, source) for _ in range(kind.components or _WIDTH)] for kind in kinds]
    rows = [[_edge(kind, source) for _ in range(_WIDTH * _TRIES_FOR_DEFINED_OPERANDS)] for kind in kinds]
    operands = [np.array(row, dtype_of(kind.bit_size)) for row, kind in zip(rows, kinds, strict=True)]
    with np.errstate(all="ignore"):
        chosen = np.flatnonzero(~is_undefined(*operands))[:_WIDTH]
    return [[row[index] for index in chosen] for row in rows] if chosen.size else []


def _edge(kind: Operand, source: random.Random) -> int:
    """A small number, one beside a power of two or a limit, or any bits."""
    bits, sign = kind.bit_size, source.choice((1, -1))
    if kind.base == "float":
        return to_bits(sign * source.choice((*_FLOATS, math.nan)), bits)
    power = 1 << source.choice((source.randrange(bits), bits // 2, bits - 1))
    beside_power = power + source.randint(-1, 1)
    number = source.choice((source.randrange(3), source.randrange(bits + 2), beside_power, source.getrandbits(bits)))
    return to_bits(sign * number, bits)
