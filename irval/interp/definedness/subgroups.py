"""The shadow of a result that is taken from other invocations. Arrays here have only the active lanes."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

import numpy as np
from attrs import evolve

from irval.interp.alu.bits import dtype_of
from irval.interp.batch import Activation, Batch
from irval.interp.definedness.alu import all_bits, any_component
from irval.interp.intrinsics import HANDLERS
from irval.interp.intrinsics.derivatives import DERIVATIVES
from irval.interp.intrinsics.subgroups import QUAD, Subgroups
from irval.interp.operands import result_of
from irval.ir import Def, Intrinsic
from irval.ir.indices import int_index
from irval.launch.model import Array

_SHUFFLES = (
    *("read_first_invocation", "as_uniform", "read_invocation", "shuffle", "shuffle_xor", "shuffle_up", "shuffle_down"),
    *("rotate", "quad_broadcast", "quad_swap_horizontal", "quad_swap_vertical", "quad_swap_diagonal"),
)
_BALLOTS = ("ballot", "ballot_relaxed")
_VOTES = {"vote_any": True, "quad_vote_any": True, "vote_all": False, "quad_vote_all": False}
"""The answer with which one invocation decides each vote."""
_REACHES = {"reduce": None, "vote_ieq": None, "vote_feq": None, "inclusive_scan": 1, "exclusive_scan": 0}
"""How far past its own lane an invocation reads, if not to the end."""

OPERATIONS = frozenset((*_SHUFFLES, *_BALLOTS, *_VOTES, *_REACHES, *DERIVATIVES))


def result_shadow(batch: Batch, instr: Intrinsic, shadows: Sequence[Array]) -> Array:
    op, size, data = instr.op, result_of(instr).bit_size, shadows[0]
    if op in _SHUFFLES or op in _BALLOTS:
        moved = _moved(_twin(batch), instr, data).astype(dtype_of(size))
        return moved | all_bits(shadows[1], size) if len(shadows) > 1 else moved
    if op in DERIVATIVES:
        return of_derivative(batch, result_of(instr), data)
    groups = Subgroups(batch, QUAD if op.startswith("quad") else int_index(instr, "cluster_size"))
    if op in _VOTES:
        is_unset = data != 0
        decides = (batch.truth(instr.srcs[0]) == _VOTES[op]) & ~is_unset
        return all_bits(_in_any_peer(groups, is_unset) & ~_in_any_peer(groups, decides), size)
    reach = _REACHES[op]
    is_read = np.arange(groups.width) < (groups.width if reach is None else groups.lane[:, None] + reach)
    found = np.asarray((groups.table(data != 0)[:, groups.row] & is_read).any(axis=2))
    return all_bits(any_component(found) if op.startswith("vote") else found, size)


def of_derivative(batch: Batch, dest: Def, shadow: Array) -> Array:
    """A derivative is taken to read its whole quad."""
    return all_bits(_in_any_peer(Subgroups(batch, QUAD), shadow != 0), dest.bit_size)


def _in_any_peer(groups: Subgroups, flags: Array) -> Array:
    return np.asarray(groups.table(flags).any(axis=2))[:, groups.row]


def _twin(batch: Batch) -> Batch:
    """A batch like this one, in which what NIR leaves open comes out as 0, the shadow of a defined value."""
    twin = copy(batch)
    twin.run = evolve(batch.run, undefined=0)
    return twin


def _moved(twin: Batch, instr: Intrinsic, shadow: Array) -> Array:
    """What the intrinsic gives if its data is the shadow."""
    data, *others = (src.value for src in instr.srcs)
    if data in others:  # One value is both the data and the number of a lane, so it cannot stand for its shadow.
        return all_bits(_in_any_peer(Subgroups(twin), shadow != 0), data.bit_size)
    values = {each: twin.activation.values[each] for each in others}
    twin.activation = Activation((), values=values | {data: twin.widen(shadow)})
    result = HANDLERS[instr.op](twin, instr)
    assert result is not None
    return result[: result_of(instr).num_components]
