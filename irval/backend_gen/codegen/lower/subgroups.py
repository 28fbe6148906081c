"""Lowering subgroup operations. A subgroup is one thread, so a mask of its lanes fits a dword."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf

from irval.backend_gen.codegen.lower.context import Context, Lowering, Vector, result_of
from irval.backend_gen.codegen.scalar.form import MASK, Number, UnsupportedError, Value
from irval.ir import Intrinsic
from irval.ir.indices import int_index

_IDENTITIES: dict[str, Callable[[int], int | float]] = {
    **dict.fromkeys(("iadd", "ior", "ixor", "umax"), lambda _: 0),
    **dict.fromkeys(("iand", "umin"), lambda _: -1),
    "imul": lambda _: 1,
    "imin": lambda bits: (1 << bits - 1) - 1,
    "imax": lambda bits: 1 << bits - 1,
    "fadd": lambda _: 0.0,
    "fmul": lambda _: 1.0,
    "fmin": lambda _: inf,
    "fmax": lambda _: -inf,
}


def lanes_where(c: Context, condition: Value) -> Value:
    """The mask of the live lanes in which a boolean is true."""
    lanes = c.b.add("ballot", condition, bits=32)
    lanes.bound = (1 << c.simd) - 1
    return lanes


def first_lane(c: Context, lanes: Value) -> Value:
    return c.b.op("find_lsb", lanes)


def _live(c: Context) -> Value:
    return lanes_where(c, c.b.const(MASK))


def _truth(c: Context, sources: Sequence[Vector]) -> Value:
    return c.alu("b2b1", sources[0][0]).value


def _boolean(c: Context, instr: Intrinsic, truth: Value) -> Vector:
    return [c.alu(f"b2b{result_of(instr).bit_size}", Number(truth, 1))]


def _mask(c: Context, instr: Intrinsic, lanes: Value) -> Vector:
    dest = result_of(instr)
    words = [Number(lanes), *[c.alu.constant(0)] * (dest.num_components - 1)]
    return [c.alu(f"u2u{dest.bit_size}", word) for word in words]


def _from_lane(c: Context, op: str, number: Number, lane: Value) -> Number:
    """`op` is `broadcast` if the lane is uniform, and else `shuffle`."""
    words = [word if word.op == "const" else c.b.add(op, word, lane, bits=32) for word in c.alu.words(number)]
    if number.bits == 1:
        words[0].boolean = True
    return c.alu.from_words(words, number.bits)


def _read_first(c: Context, vector: Vector) -> Vector:
    lane = first_lane(c, _live(c))
    return [_from_lane(c, "broadcast", number, lane) for number in vector]


def _shuffle(source_lane: Callable[[Context, Intrinsic, Value, Value], Value]) -> Lowering:
    """`source_lane` is given the reading lane and the intrinsic's second source."""

    def lower(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
        operand = c.alu("u2u32", sources[1][0]).value if len(sources) > 1 else c.b.const(0)
        lane = c.b.op("iand", source_lane(c, instr, c.lane(), operand), c.simd - 1)
        return [_from_lane(c, "broadcast" if lane.op == "const" else "shuffle", x, lane) for x in sources[0]]

    return lower


def _in_cluster(c: Context, lane: Value, position: Value, size: int) -> Value:
    return c.b.op("ior", c.b.op("iand", lane, -size), c.b.op("iand", position, size - 1))


def _cluster_size(c: Context, instr: Intrinsic) -> int:
    return min(int_index(instr, "cluster_size") or c.simd, c.simd)


def _vote_equal(op: str) -> Lowering:
    def lower(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
        differs = c.b.const(0)
        for number, first in zip(sources[0], _read_first(c, sources[0]), strict=True):
            differs = c.b.op("ior", differs, c.alu(op, number, first).value)
        return _boolean(c, instr, c.b.op("ieq", lanes_where(c, differs), 0))

    return lower


def _vote(every: bool, quad: bool = False) -> Lowering:
    def lower(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
        b, truth = c.b, _truth(c, sources)
        lanes = lanes_where(c, b.op("inot", truth) if every else truth)
        if quad:
            lanes = b.op("iand", b.op("ushr", lanes, b.op("iand", c.lane(), -4)), 0xF)
        return _boolean(c, instr, b.op("ieq" if every else "ine", lanes, 0))

    return lower


def _combine(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    """A reduction or scan: a loop over the live lanes, in order, in which each lane takes in those that it should."""
    b, op, bits = c.b, str(instr.indices.get("reduction_op")), sources[0][0].bits
    if op not in _IDENTITIES:
        raise UnsupportedError(f"`{op}` is not a reduction")
    identity = c.alu.constant(_IDENTITIES[op](bits), bits)
    loop, end = Value("loop"), Value("endloop")
    remaining = b.cell(_live(c), end)
    totals = [[b.cell(word, end) for word in c.alu.words(identity)] for _ in sources[0]]
    b.control(loop)
    lanes = b.get(remaining)
    lane, size = first_lane(c, lanes), _cluster_size(c, instr)
    if instr.op == "reduce":
        counts = b.op("ult", b.op("ixor", lane, c.lane()), size) if size < c.simd else b.const(MASK)
    else:
        counts = b.op("ult", lane, c.lane()) if instr.op == "exclusive_scan" else b.op("uge", c.lane(), lane)
    for number, cells in zip(sources[0], totals, strict=True):
        total = c.alu.from_words([b.get(cell) for cell in cells], bits)
        total = c.alu("bcsel", Number(counts, 1), c.alu(op, total, _from_lane(c, "broadcast", number, lane)), total)
        for cell, word in zip(cells, c.alu.words(total), strict=True):
            b.set(cell, word)
    b.set(remaining, rest := b.op("iand", lanes, b.op("iadd", lanes, -1)))
    b.break_if(b.op("ieq", rest, 0))
    b.control(end)
    return [c.alu.from_words([b.get(cell) for cell in cells], bits) for cells in totals]


def _lane_mask(c: Context, relation: str) -> Value:
    """The lanes whose number is in that relation to this lane's."""
    b = c.b
    if relation == "eq":
        return b.op("ishl", 1, c.lane())
    above = b.op("ishl", -1 if relation in ("ge", "lt") else -2, c.lane())
    return b.op("iand", above if relation[0] == "g" else b.op("inot", above), (1 << c.simd) - 1)


def _on_ballot(op: str, relation: str | None = None) -> Lowering:
    def lower(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
        lanes = _lane_mask(c, relation) if relation else c.b.const((1 << c.simd) - 1)
        result = c.alu(op, Number(c.b.op("iand", c.alu("u2u32", sources[0][0]).value, lanes)))
        return [c.alu(f"i2i{result_of(instr).bit_size}", result)]

    return lower


def _bit(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    lane = sources[1][0] if len(sources) > 1 else Number(c.lane())
    return _boolean(c, instr, c.alu("bitnz", sources[0][0], c.alu("u2u32", lane)).value)


def _relation(relation: str) -> Lowering:
    return lambda c, instr, _: _mask(c, instr, _lane_mask(c, relation))


def _xor(flip: int) -> Lowering:
    return _shuffle(lambda c, _, lane, __: c.b.op("ixor", lane, flip))


LOWERINGS: dict[str, Lowering] = {
    "load_subgroup_invocation": lambda c, *_: [Number(c.lane())],
    "load_subgroup_size": lambda c, *_: [c.alu.constant(c.simd)],
    "load_subgroup_id": lambda c, *_: [Number(c.b.op("udiv", c.local_index(), c.simd))],
    "load_num_subgroups": lambda c, *_: [c.alu.constant(-(-c.invocations // c.simd))],
    **{f"load_subgroup_{relation}_mask": _relation(relation) for relation in ("eq", "ge", "gt", "le", "lt")},
    **dict.fromkeys(("ballot", "ballot_relaxed"), lambda c, i, s: _mask(c, i, lanes_where(c, _truth(c, s)))),
    **dict.fromkeys(("inverse_ballot", "ballot_bitfield_extract"), _bit),
    "ballot_bit_count_reduce": _on_ballot("bit_count"),
    "ballot_bit_count_inclusive": _on_ballot("bit_count", "le"),
    "ballot_bit_count_exclusive": _on_ballot("bit_count", "lt"),
    "ballot_find_lsb": _on_ballot("find_lsb"),
    "ballot_find_msb": _on_ballot("ufind_msb"),
    "elect": lambda c, instr, _: _boolean(c, instr, c.b.op("ieq", c.lane(), first_lane(c, _live(c)))),
    "first_invocation": lambda c, *_: [Number(first_lane(c, _live(c)))],
    "last_invocation": lambda c, *_: [c.alu("ufind_msb", Number(_live(c)))],
    "vote_any": _vote(every=False),
    "vote_all": _vote(every=True),
    "quad_vote_any": _vote(every=False, quad=True),
    "quad_vote_all": _vote(every=True, quad=True),
    "vote_ieq": _vote_equal("ine"),
    "vote_feq": _vote_equal("fneu"),
    **dict.fromkeys(("read_first_invocation", "as_uniform"), lambda c, _, sources: _read_first(c, sources[0])),
    **dict.fromkeys(("read_invocation", "shuffle"), _shuffle(lambda c, _, lane, index: index)),
    "shuffle_xor": _shuffle(lambda c, _, lane, mask: c.b.op("ixor", lane, mask)),
    "shuffle_up": _shuffle(lambda c, _, lane, step: c.b.op("iadd", lane, c.b.op("ineg", step))),
    "shuffle_down": _shuffle(lambda c, _, lane, step: c.b.op("iadd", lane, step)),
    "rotate": _shuffle(lambda c, i, lane, step: _in_cluster(c, lane, c.b.op("iadd", lane, step), _cluster_size(c, i))),
    "quad_broadcast": _shuffle(lambda c, _, lane, index: _in_cluster(c, lane, index, 4)),
    "quad_swap_horizontal": _xor(1),
    "quad_swap_vertical": _xor(2),
    "quad_swap_diagonal": _xor(3),
    **dict.fromkeys(("reduce", "inclusive_scan", "exclusive_scan"), _combine),
}
