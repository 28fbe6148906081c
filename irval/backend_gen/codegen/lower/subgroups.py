"""Lowering subgroup operations. A subgroup is one thread, so a mask of its lanes fits a dword."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import ceil

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower.context import Context, Lowering, Sources, result_of
from irval.backend_gen.codegen.lower.conversions import b2b, i2i, u2u
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import (
    bcsel,
    bit_count,
    find_lsb,
    ieq,
    ine,
    udiv,
    ufind_msb,
    uge,
    ult,
)
from irval.backend_gen.codegen.lower.recipes.bits import bitnz
from irval.backend_gen.codegen.scalar.form import Value, low_bits
from irval.ir import Intrinsic
from irval.ir.indices import int_index, name_index
from irval.ir.ops.reductions import IDENTITIES

_QUAD = 4


def _lanes_where(ctx: Context, condition: Number) -> Number:
    """The mask of the live lanes in which a boolean is true."""
    lanes = ctx.builder.add("ballot", condition.value, bits=32)
    lanes.bound = low_bits(ctx.simd)
    return ctx.alu.number(lanes)


def _live_lanes(ctx: Context) -> Number:
    return _lanes_where(ctx, ctx.alu.constant(1, bits=1))


def first_live_lane(ctx: Context) -> Number:
    return find_lsb(_live_lanes(ctx))


def _boolean_result(instr: Intrinsic, truth: Number) -> Vector:
    return [b2b(truth, result_of(instr).bit_size)]


def _mask_result(instr: Intrinsic, lanes: Number) -> Vector:
    dest = result_of(instr)
    zeros = [lanes.alu.constant(0, dest.bit_size)] * (dest.num_components - 1)
    return [u2u(lanes, dest.bit_size), *zeros]


def _from_lane(ctx: Context, op: str, number: Number, lane: Number) -> Number:
    """`op` is `broadcast` if the lane is uniform, and else `shuffle`."""
    words = [word if word.op == "const" else ctx.builder.add(op, word, lane.value, bits=32) for word in number.words()]
    if number.bits == 1:
        words[0].boolean = True
    return ctx.alu.from_words(words, number.bits)


def _read_first(ctx: Context, _: Intrinsic, sources: Sources) -> Vector:
    lane = first_live_lane(ctx)
    return [_from_lane(ctx, "broadcast", number, lane) for number in sources[0]]


def _shuffle(source_lane: Callable[[Number, Number], Number], ctx: Context, _: Intrinsic, sources: Sources) -> Vector:
    """`source_lane` is given the reading lane and the intrinsic's second source."""
    operand = u2u(sources[1][0], 32) if len(sources) > 1 else ctx.alu.constant(0)
    lane = source_lane(ctx.lane(), operand) & (ctx.simd - 1)
    op = "broadcast" if lane.value.op == "const" else "shuffle"
    return [_from_lane(ctx, op, number, lane) for number in sources[0]]


def _rotate(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    size = _cluster_size(ctx, instr)
    return _shuffle(lambda lane, step: _in_cluster(lane, lane + step, size), ctx, instr, sources)


def _in_cluster(lane: Number, position: Number, size: int) -> Number:
    """The lane at a position in the cluster that `lane` belongs to."""
    return (lane & -size) | (position & (size - 1))


def _cluster_size(ctx: Context, instr: Intrinsic) -> int:
    return min(int_index(instr, "cluster_size") or ctx.simd, ctx.simd)


def _vote_equal(differ: str, ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    differs = ctx.alu.constant(0, bits=1)
    for number, first in zip(sources[0], _read_first(ctx, instr, sources), strict=True):
        differs |= ctx.controlled.number(differ, number, first)
    return _boolean_result(instr, ieq(_lanes_where(ctx, differs), 0))


def _vote(ctx: Context, instr: Intrinsic, sources: Sources, *, needs_all: bool, in_quad: bool = False) -> Vector:
    """`all` holds where no lane is false, and `any` where some lane is true."""
    truth = b2b(sources[0][0], 1)
    lanes = _lanes_where(ctx, ~truth if needs_all else truth)
    if in_quad:
        lanes = (lanes >> (ctx.lane() & -_QUAD)) & low_bits(_QUAD)
    return _boolean_result(instr, ieq(lanes, 0) if needs_all else ine(lanes, 0))


def _reduce_or_scan(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    """A loop over the live lanes, in order, in which each lane takes in those that it should."""
    alu, builder = ctx.alu, ctx.builder
    op, bits = name_index(instr, "reduction_op"), sources[0][0].bits
    if op not in IDENTITIES:
        raise UnsupportedError(f"`{op}` is not a reduction")
    identity = alu.constant(IDENTITIES[op](bits), bits)
    end = Value("endloop")
    remaining = builder.cell(_live_lanes(ctx).value, end)
    totals = [[builder.cell(word, end) for word in identity.words()] for _ in sources[0]]
    with builder.loop(end):
        lanes = alu.get(remaining)
        lane = find_lsb(lanes)
        counts = _takes_in(ctx, instr, lane)
        for number, cells in zip(sources[0], totals, strict=True):
            total = alu.from_words([builder.get(cell) for cell in cells], bits)
            total = bcsel(counts, ctx.controlled.number(op, total, _from_lane(ctx, "broadcast", number, lane)), total)
            for cell, word in zip(cells, total.words(), strict=True):
                builder.set(cell, word)
        without_lowest = lanes & (lanes - 1)
        builder.set(remaining, without_lowest.value)
        builder.break_if(ieq(without_lowest, 0).value)
    return [alu.from_words([builder.get(cell) for cell in cells], bits) for cells in totals]


def _takes_in(ctx: Context, instr: Intrinsic, other_lane: Number) -> Number:
    """Whether a lane's reduction or scan includes another lane's value."""
    if instr.op == "exclusive_scan":
        return ult(other_lane, ctx.lane())
    if instr.op == "inclusive_scan":
        return uge(ctx.lane(), other_lane)
    size = _cluster_size(ctx, instr)
    return ult(other_lane ^ ctx.lane(), size) if size < ctx.simd else ctx.alu.constant(1, bits=1)


# The lanes whose number is in each relation to a lane's, given that lane and the mask of all lanes.
_RELATIONS: dict[str, Callable[[Number, int], Number]] = {
    "eq": lambda lane, _: 1 << lane,
    "ge": lambda lane, every: (-1 << lane) & every,
    "gt": lambda lane, every: (-2 << lane) & every,
    "le": lambda lane, every: ~(-2 << lane) & every,
    "lt": lambda lane, every: ~(-1 << lane) & every,
}


def _related_lanes(ctx: Context, relation: str) -> Number:
    return _RELATIONS[relation](ctx.lane(), low_bits(ctx.simd))


def _load_mask(relation: str, ctx: Context, instr: Intrinsic, _: Sources) -> Vector:
    return _mask_result(instr, _related_lanes(ctx, relation))


def _ballot(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    return _mask_result(instr, _lanes_where(ctx, b2b(sources[0][0], 1)))


def _on_ballot(op: Callable[[Number], Number], relation: str | None = None) -> Lowering:
    """Applies `op` to a ballot's bits: to all of them, or to those of the lanes in a relation to this one."""

    def lower(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
        lanes = _related_lanes(ctx, relation) if relation else low_bits(ctx.simd)
        return [i2i(op(u2u(sources[0][0], 32) & lanes), result_of(instr).bit_size)]

    return lower


def _ballot_bit(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    lane = u2u(sources[1][0], 32) if len(sources) > 1 else ctx.lane()
    return _boolean_result(instr, bitnz(sources[0][0], lane))


LOWERINGS: dict[str, Lowering] = {
    "load_subgroup_invocation": lambda ctx, *_: [ctx.lane()],
    "load_subgroup_size": lambda ctx, *_: [ctx.alu.constant(ctx.simd)],
    "load_subgroup_id": lambda ctx, *_: [udiv(ctx.local_index(), ctx.simd)],
    "load_num_subgroups": lambda ctx, *_: [ctx.alu.constant(ceil(ctx.invocations / ctx.simd))],
    **{f"load_subgroup_{relation}_mask": partial(_load_mask, relation) for relation in _RELATIONS},
    "ballot": _ballot,
    "ballot_relaxed": _ballot,
    "inverse_ballot": _ballot_bit,
    "ballot_bitfield_extract": _ballot_bit,
    "ballot_bit_count_reduce": _on_ballot(bit_count),
    "ballot_bit_count_inclusive": _on_ballot(bit_count, "le"),
    "ballot_bit_count_exclusive": _on_ballot(bit_count, "lt"),
    "ballot_find_lsb": _on_ballot(find_lsb),
    "ballot_find_msb": _on_ballot(ufind_msb),
    "elect": lambda ctx, instr, _: _boolean_result(instr, ieq(ctx.lane(), first_live_lane(ctx))),
    "first_invocation": lambda ctx, *_: [first_live_lane(ctx)],
    "last_invocation": lambda ctx, *_: [ufind_msb(_live_lanes(ctx))],
    "vote_any": partial(_vote, needs_all=False),
    "vote_all": partial(_vote, needs_all=True),
    "quad_vote_any": partial(_vote, needs_all=False, in_quad=True),
    "quad_vote_all": partial(_vote, needs_all=True, in_quad=True),
    "vote_ieq": partial(_vote_equal, "ine"),
    "vote_feq": partial(_vote_equal, "fneu"),
    "read_first_invocation": _read_first,
    "as_uniform": _read_first,
    "read_invocation": partial(_shuffle, lambda _, index: index),
    "shuffle": partial(_shuffle, lambda _, index: index),
    "shuffle_xor": partial(_shuffle, lambda lane, mask: lane ^ mask),
    "shuffle_up": partial(_shuffle, lambda lane, step: lane - step),
    "shuffle_down": partial(_shuffle, lambda lane, step: lane + step),
    "rotate": _rotate,
    "quad_broadcast": partial(_shuffle, lambda lane, index: _in_cluster(lane, index, _QUAD)),
    "quad_swap_horizontal": partial(_shuffle, lambda lane, _: lane ^ 1),
    "quad_swap_vertical": partial(_shuffle, lambda lane, _: lane ^ 2),
    "quad_swap_diagonal": partial(_shuffle, lambda lane, _: lane ^ 3),
    "reduce": _reduce_or_scan,
    "inclusive_scan": _reduce_or_scan,
    "exclusive_scan": _reduce_or_scan,
}
