"""The radius of what one instruction gives, other than through memory: how free a pass is to change it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
from attrs import Factory, frozen

from irval.interp.alu import OPCODES, operation
from irval.interp.alu.bits import signed, unsigned
from irval.interp.batch import Batch
from irval.interp.equivalence import rounding
from irval.interp.equivalence.rounding import ANYTHING, CERTAIN, SAME_NUMBER
from irval.interp.instructions import prepare
from irval.interp.intrinsics.subgroups import QUAD
from irval.ir import Alu, Def, Instr, Intrinsic, Src, Tex, ops
from irval.ir.effects import can_remove, can_reorder
from irval.ir.indices import name_index
from irval.launch.model import Array

_FLOAT_TEXTURE_SOURCES = ("coord", "projector", "comparator", "bias", "lod", "min_lod", "ddx", "ddy")
_SMOOTH_WITHIN = 0.02
"""A made-up texture is a wave. Over a greater distance, its two ends say nothing of what lies between."""
_TEXEL_ERROR = 1e-5
_SUMS = ("fadd", "fmul")
_MEDIUM_INTEGERS = ("i2imp", "u2ump")


@frozen(kw_only=True)
class Freedom:
    """What a run takes to be open to change."""

    is_first: bool
    """In the first shader, so are undefined values and NaNs. The second may not bring in any of its own."""
    inexact: bool
    """Whether floats may round in other ways."""
    racy: frozenset[str] = frozenset()
    """The names of the memories whose contents depend on the order in which invocations run."""
    contended: frozenset[str] = frozenset()
    """The names of those in which only what an atomic finds does."""
    initialized: Mapping[str, int] = Factory(dict)
    """The variables that start with floats which Mesa printed to six places, and the size of those in bytes."""


class Radii:
    """Works out the radius of an instruction that has just run, from the radii of the values so far."""

    def __init__(self, batch: Batch, known: Mapping[Def, Array], lost: Array, freedom: Freedom) -> None:
        self._batch, self._known, self._lost, self._freedom = batch, known, lost, freedom

    def of(self, instr: Instr, dest: Def) -> Array:
        if is_derivative(instr):
            return self._derivative(instr.srcs[0], dest)
        if isinstance(instr, Alu) and instr.op in OPCODES:
            return self._arithmetic(instr)
        if isinstance(instr, Tex):
            return self._texture(instr)
        if self._freedom.inexact and _sums_floats(instr):
            return CERTAIN + ANYTHING
        is_doubtful = self.doubtful(*instr.srcs)
        if isinstance(instr, Intrinsic) and not can_reorder(instr):  # It may read other invocations.
            is_doubtful = self._greatest(is_doubtful, self._batch.grid.group_lanes)
        return np.where(is_doubtful, ANYTHING, 0)

    def doubtful(self, *sources: Src, components: int | None = None) -> Array:
        """One row, of the lanes in which some of these values are not certain."""
        found = np.zeros((1, 1), bool)
        for src in sources:
            if src.value in self._known:
                found = found | self._known[src.value][:components].any(axis=0, keepdims=True)
        return found

    def _arithmetic(self, instr: Alu) -> Array:
        record, controls = ops.alu(instr.op), self._batch.program.controls
        if not has_floats(instr) and all(src.value not in self._known for src in instr.srcs):
            return CERTAIN
        counts = [kind.components or instr.dest.num_components for kind in record.signature.inputs]
        reads = [self._read(src, count) for src, count in zip(instr.srcs, counts, strict=True)]
        operands, radii = [bits for bits, _ in reads], [radius for _, radius in reads]
        if record.kind == "move":
            return np.concatenate([np.broadcast_to(each, (len(each), self._batch.lanes)) for each in radii])
        if record.selects_by_boolean:
            return np.asarray(np.where(operands[0], radii[1], radii[2]) + np.where(radii[0], ANYTHING, 0))
        if _compares_with_itself(instr):  # However it rounds, both sides round alike.
            radii = [np.where(np.isinf(radius), ANYTHING, 0) for radius in radii]
        compute = operation(instr.op, tuple(src.value.bit_size for src in instr.srcs), instr.dest.bit_size, controls)
        result = compute(*operands)
        if not self._freedom.inexact:
            return rounding.carried_radius(instr, compute, operands, radii, result)
        if instr.op in _MEDIUM_INTEGERS:  # A pass may keep the high bits.
            return np.where((signed(result) == signed(operands[0])) & (radii[0] == 0), 0, ANYTHING)
        is_first, is_strict = self._freedom.is_first, rounding.is_strict(instr, controls)
        rounds = rounding.may_be_rewritten(instr, controls) and (is_first or not is_strict)
        radius = (rounding.inexact_radius if rounds else rounding.carried_radius)(
            instr, compute, operands, radii, result
        )
        if instr.op == "ldexp":  # Even if it is exact, Mesa's folder flushes a denormal that its lowering keeps.
            radius = radius + rounding.underflow_radius(operands[:1], result)
        may_lose_specials = rounds or not rounding.keeps_specials(instr, controls)
        is_loose = rounding.where_any([each > 0 for each in radii], result) | may_lose_specials
        return np.maximum(radius, rounding.special_radius(instr, operands, result, is_loose, with_nans=is_first))

    def _read(self, src: Src, count: int) -> tuple[Array, Array]:
        """The bits and the radii of the components that an operand reads."""
        bits = self._batch.activation.values[src.value]
        rows = [channel % len(bits) for channel in src.channels(count)]
        radius = self._known.get(src.value)
        return bits[rows], np.zeros((count, 1)) if radius is None else radius[rows]

    def _derivative(self, src: Src, dest: Def) -> Array:
        bits, radius = self._read(src, dest.num_components)
        if self._freedom.inexact:
            is_finite = np.isfinite(rounding.numbers(bits))
            radius = np.where(is_finite, radius + rounding.last_places(bits) + SAME_NUMBER, ANYTHING)
        return 2 * self._greatest(radius, QUAD)

    def _texture(self, instr: Tex) -> Array:
        result = self._batch.activation.values[instr.dest]
        is_float = instr.result_type is not None and instr.result_type.base == "float"
        has_floats = not instr.op.startswith(("txf", "txs", "samples_", "fragment_"))
        moves = partial(self._moved, prepare(self._batch.program, instr))
        total = CERTAIN
        for src in instr.srcs:
            if not has_floats or src.kind not in _FLOAT_TEXTURE_SOURCES:
                total = total + np.where(self.doubtful(src), ANYTHING, 0)
                continue
            bits, radius = self._read(src, src.value.num_components)
            if self._freedom.inexact:
                radius = np.where(np.isfinite(rounding.numbers(bits)), radius + rounding.last_places(bits), ANYTHING)
            for channel, reach in enumerate(radius):
                if reach.any():
                    total = total + np.where(reach > _SMOOTH_WITHIN, ANYTHING, 0)
                    total = total + 2 * rounding.distance(moves(src.value, channel, reach), result, is_float)
        if is_float and has_floats and self._freedom.inexact:
            total = total + _TEXEL_ERROR + rounding.last_places(result)
        return total

    def _moved(self, compute: Callable[[Batch], Array | None], value: Def, channel: int, step: Array) -> Array:
        """What an instruction gives if one component of a float is a step greater."""
        values = self._batch.activation.values
        bits = values[value]
        moved = np.broadcast_to(rounding.numbers(bits), (len(bits), self._batch.lanes)).copy()
        moved[channel] += np.minimum(step, _SMOOTH_WITHIN)
        values[value] = unsigned(moved.astype(f"f{bits.itemsize}"))
        result = compute(self._batch)
        values[value] = bits
        assert result is not None
        return result

    def _greatest(self, array: Array, lanes: int) -> Array:
        """For each lane, the greatest entry in its run of so many `lanes`. A lost lane may or may not be active."""
        if self._batch.lanes % lanes:
            lanes = self._batch.lanes
        active = np.where(self._lost, ANYTHING, np.where(self._batch.mask, array, 0))
        return np.asarray(active.reshape(len(array), -1, lanes).max(axis=2).repeat(lanes, axis=1))


def _compares_with_itself(instr: Alu) -> bool:
    """Such as the test for a NaN."""
    if len(instr.srcs) != 2 or ops.alu(instr.op).signature.out.base != "bool":
        return False
    first, second = instr.srcs
    return first.swizzle == second.swizzle and (first.value is second.value or _load_alike(first.value, second.value))


def _load_alike(first: Def, second: Def) -> bool:
    """Whether both are loads through one deref, in one block, with nothing between them that might write."""
    one, other = first.instr, second.instr
    if not (isinstance(one, Intrinsic) and isinstance(other, Intrinsic) and one.op == other.op == "load_deref"):
        return False
    if one.block is None or one.block is not other.block or one.srcs[0].value is not other.srcs[0].value:
        return False
    code = list(one.block)
    start, end = sorted((code.index(one), code.index(other)))
    return all(map(can_remove, code[start:end]))


def has_floats(instr: Instr) -> bool:
    """Whether a pass may have inexact ways to rewrite it. That holds of integers of medium precision too."""
    if isinstance(instr, Alu):
        return instr.op in _MEDIUM_INTEGERS or _takes_or_gives_floats(instr.op)
    return isinstance(instr, Tex) or is_derivative(instr) or _sums_floats(instr)


@cache
def _takes_or_gives_floats(op: str) -> bool:
    return any(kind.base == "float" for each in ops.alu(op).signatures[:1] for kind in (each.out, *each.inputs))


def _sums_floats(instr: Instr) -> bool:
    """Across invocations, and so in any order."""
    return isinstance(instr, Intrinsic) and any(
        name_index(instr, key) in _SUMS for key in ("reduction_op", "atomic_op")
    )


def is_derivative(instr: Instr) -> bool:
    if isinstance(instr, Alu):
        return ops.alu(instr.op).kind == "derivative"
    return isinstance(instr, Intrinsic) and ops.intrinsic(instr.op).kind == "derivative"
