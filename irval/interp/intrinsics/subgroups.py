"""Operations across a subgroup. A work group's invocations fill its subgroups in order; the last may be short.

Reading a lane that is not active gives an undefined value.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from irval.interp.alu import evaluate
from irval.interp.alu.bits import bit_size_of, unsigned
from irval.interp.batch import Batch, Handler
from irval.interp.operands import result_of
from irval.ir import Intrinsic
from irval.ir.indices import int_index, name_index
from irval.ir.ops.reductions import IDENTITIES
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

MAX_SUBGROUP_SIZE = 128
QUAD = 4


class Subgroups:
    """The active lanes, seen as a table with a row for each subgroup, or for each cluster of `width` lanes."""

    def __init__(self, batch: Batch, width: int = 0) -> None:
        grid = batch.grid
        is_cluster = 0 < width < grid.subgroup_size and grid.subgroup_size % width == 0
        self.width = width if is_cluster else grid.subgroup_size
        group, local = np.divmod(batch.active, grid.group_lanes)
        padded = grid.subgroups * grid.subgroup_size
        self.row, self.lane = np.divmod(group * padded + local, self.width)
        self._rows = batch.lanes // grid.group_lanes * padded // self.width

    def table(self, value: Array) -> Array:
        """A value of the active lanes, laid out in the table. It is zero where no lane is active."""
        table = np.zeros((*value.shape[:-1], self._rows, self.width), value.dtype)
        table[..., self.row, self.lane] = value
        return table

    def peers(self, flags: Array) -> Array:
        """For each active lane, the flags of all in its row."""
        return self.table(flags)[self.row, :]

    @property
    def present(self) -> Array:
        """Which places in the table have an active lane."""
        return self.table(np.ones(self.lane.size, bool))

    @property
    def first(self) -> Array:
        """For each active lane, the first active lane of its row."""
        return np.asarray(self.present.argmax(axis=1)[self.row])

    def fetch(self, value: Array, lanes: Array, otherwise: Array) -> Array:
        """For each active lane, the value in the lane that `lanes` names, or `otherwise` if that is not active."""
        inside = lanes.clip(0, self.width - 1)
        valid = (inside == lanes) & self.present[self.row, inside]
        return np.where(valid, self.table(value)[:, self.row, inside], otherwise)


def _to_words(instr: Intrinsic, flags: Array) -> Array:
    """Flags of shape (lanes, width) as the bits of the instruction's result."""
    dest = result_of(instr)
    bits = np.zeros((len(flags), max(dest.num_components * dest.bit_size, MAX_SUBGROUP_SIZE)), bool)
    bits[:, : flags.shape[1]] = flags
    return np.packbits(bits, axis=1, bitorder="little").view(f"u{max(dest.bit_size // 8, 1)}").T


def _ballot(batch: Batch, instr: Intrinsic) -> Array:
    return _to_words(instr, Subgroups(batch).peers(batch.truth(instr.srcs[0])))


def _mask(compare: Callable[[Array, Array], Array]) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> Array:
        groups = Subgroups(batch)
        return _to_words(instr, compare(np.arange(groups.width), groups.lane[:, None]))

    return handle


def _of_ballot(compute: Callable[[Array, Array], Array]) -> Handler:
    """An intrinsic that reads a ballot.

    `compute` takes its bits, of shape (lanes, width), and the distance of each bit from the lane's own. If the
    intrinsic names a bit, the distances are from that one.
    """

    def handle(batch: Batch, instr: Intrinsic) -> Array:
        groups, words = Subgroups(batch), np.ascontiguousarray(batch.read(instr.srcs[0]).T)
        flags = np.unpackbits(words.view(np.uint8), axis=1, count=groups.width, bitorder="little").astype(bool)
        lanes = batch.integers(instr.srcs[1]) if len(instr.srcs) > 1 else groups.lane
        return compute(flags, np.arange(groups.width) - lanes[:, None])[None]

    return handle


def _lowest(flags: Array) -> Array:
    return np.where(flags.any(axis=1), flags.argmax(axis=1), -1)


def _highest(flags: Array) -> Array:
    return np.where(flags.any(axis=1), flags.shape[1] - 1 - flags[:, ::-1].argmax(axis=1), -1)


def _vote(combine: Callable[..., Array], width: int = 0) -> Handler:
    """`combine` is `np.all` or `np.any`."""

    def handle(batch: Batch, instr: Intrinsic) -> Array:
        groups = Subgroups(batch, width)
        votes = groups.table(batch.truth(instr.srcs[0]))
        return combine(votes, axis=1, where=groups.present)[None, groups.row]

    return handle


def _vote_equal(compare: str) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> Array:
        groups, value = Subgroups(batch), batch.read(instr.srcs[0])
        first = groups.fetch(value, groups.first, value)
        same = evaluate(compare, [value, first], 1, batch.program.controls).all(axis=0)
        return np.logical_not(groups.peers(np.logical_not(same)).any(axis=1))[None]

    return handle


def _shuffle(source: Callable[[Subgroups, Array], Array], width: int = 0) -> Handler:
    """`source` gives the lane to read, from the operand if there is one."""

    def handle(batch: Batch, instr: Intrinsic) -> Array:
        groups = Subgroups(batch, width or int_index(instr, "cluster_size"))
        lanes = source(groups, batch.integers(instr.srcs[-1]))
        return groups.fetch(batch.read(instr.srcs[0]), lanes, batch.undefined(result_of(instr)))

    return handle


def _if_uniform(handler: Handler, position: int, width: int = 0) -> Handler:
    """An intrinsic that is undefined unless one source is the same in the whole subgroup, or in each `width` lanes."""

    def handle(batch: Batch, instr: Intrinsic) -> Array | None:
        result = handler(batch, instr)
        if result is None or not batch.run.undefined:
            return result
        groups, value = Subgroups(batch, width), batch.read(instr.srcs[position])
        differs = np.asarray(value != groups.fetch(value, groups.first, value)).any(axis=0)
        return np.where(groups.peers(np.asarray(differs)).any(axis=1), batch.undefined(result_of(instr)), result)

    return handle


def _identity(op: str, like: Array) -> Array:
    identity = IDENTITIES[op](bit_size_of(like)) if op in IDENTITIES else None
    if isinstance(identity, int):
        return np.array([identity], like.dtype)
    if isinstance(identity, float) and like.itemsize > 1:
        return unsigned(np.array([identity], f"f{like.itemsize}"))
    raise Trap(FaultKind.UNSUPPORTED, f"the reduction {op} is not supported")


def _reduce(batch: Batch, instr: Intrinsic) -> Array:
    """A reduction or a scan. Lanes are combined in order."""
    op, value = name_index(instr, "reduction_op"), batch.read(instr.srcs[0])
    groups = Subgroups(batch, int_index(instr, "cluster_size"))
    table, present = groups.table(value), groups.present
    totals = np.empty((*table.shape[:2], groups.width + 1), value.dtype)
    totals[..., 0] = _identity(op, value)
    for lane in range(groups.width):
        combined = evaluate(op, [totals[..., lane], table[..., lane]], bit_size_of(value), batch.program.controls)
        totals[..., lane + 1] = np.where(present[:, lane], combined, totals[..., lane])
    through = {"reduce": groups.width, "inclusive_scan": groups.lane + 1, "exclusive_scan": groups.lane}[instr.op]
    return totals[:, groups.row, through]


def _elect(batch: Batch, instr: Intrinsic) -> Array:
    groups = Subgroups(batch)
    return np.equal(groups.lane, groups.first)[None]


def _last(batch: Batch, instr: Intrinsic) -> Array:
    groups = Subgroups(batch)
    return _highest(groups.present)[None, groups.row]


HANDLERS: dict[str, Handler] = {
    "vote_all": _vote(np.all),
    "vote_any": _vote(np.any),
    "quad_vote_all": _vote(np.all, QUAD),
    "quad_vote_any": _vote(np.any, QUAD),
    "vote_ieq": _vote_equal("ieq"),
    "vote_feq": _vote_equal("feq"),
    "elect": _elect,
    "first_invocation": lambda batch, instr: Subgroups(batch).first[None],
    "last_invocation": _last,
    "ballot": _ballot,
    "ballot_relaxed": _ballot,
    "inverse_ballot": _of_ballot(lambda flags, distance: flags[distance == 0]),
    "ballot_bitfield_extract": _of_ballot(lambda flags, distance: np.asarray((flags & (distance == 0)).any(axis=1))),
    "ballot_bit_count_reduce": _of_ballot(lambda flags, distance: flags.sum(axis=1)),
    "ballot_bit_count_inclusive": _of_ballot(lambda flags, distance: (flags & (distance <= 0)).sum(axis=1)),
    "ballot_bit_count_exclusive": _of_ballot(lambda flags, distance: (flags & (distance < 0)).sum(axis=1)),
    "ballot_find_lsb": _of_ballot(lambda flags, distance: _lowest(flags)),
    "ballot_find_msb": _of_ballot(lambda flags, distance: _highest(flags)),
    "load_subgroup_eq_mask": _mask(np.equal),
    "load_subgroup_ge_mask": _mask(np.greater_equal),
    "load_subgroup_gt_mask": _mask(np.greater),
    "load_subgroup_le_mask": _mask(np.less_equal),
    "load_subgroup_lt_mask": _mask(np.less),
    "read_first_invocation": _shuffle(lambda groups, _: groups.first),
    "as_uniform": _if_uniform(_shuffle(lambda groups, _: groups.first), 0),
    "read_invocation": _if_uniform(_shuffle(lambda _, lane: lane), 1),
    "shuffle": _shuffle(lambda _, lane: lane),
    "shuffle_xor": _shuffle(lambda groups, mask: groups.lane ^ mask),
    "shuffle_up": _shuffle(lambda groups, delta: groups.lane - delta),
    "shuffle_down": _shuffle(lambda groups, delta: groups.lane + delta),
    "rotate": _if_uniform(_shuffle(lambda groups, delta: (groups.lane + delta) % groups.width), 1),
    "quad_broadcast": _if_uniform(_shuffle(lambda _, lane: lane, QUAD), 1, QUAD),
    "quad_swap_horizontal": _shuffle(lambda groups, _: groups.lane ^ 1, QUAD),
    "quad_swap_vertical": _shuffle(lambda groups, _: groups.lane ^ 2, QUAD),
    "quad_swap_diagonal": _shuffle(lambda groups, _: groups.lane ^ 3, QUAD),
    "reduce": _reduce,
    "inclusive_scan": _reduce,
    "exclusive_scan": _reduce,
}
