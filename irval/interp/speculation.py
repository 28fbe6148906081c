"""Loads that Mesa has moved ahead of their bounds test.

Mesa turns `j >= 0 && a[j] > v` into a load, two comparisons and an `iand`, so a correct shader may read out of bounds
and throw the result away. Such a read gives poison, which spreads through arithmetic and phis until a select or a mask
drops it. The fault is raised, at the load, only once poison is stored or branched on. `irval.ir.effects` has the
rule, which compiled code follows too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
from attrs import evolve, frozen

from irval.errors import InternalError
from irval.interp.batch import Activation, Batch, Compute
from irval.interp.operands import result_of
from irval.ir import Alu, Def, Instr, Intrinsic, Src
from irval.ir.effects import Drop, drop_of, passes_poison
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_DEFERRED = (FaultKind.OUT_OF_BOUNDS, FaultKind.MISALIGNED)
_TESTS: dict[Drop, Callable[[Array], Array]] = {
    Drop.ZERO: lambda bits: bits == 0,
    Drop.NOT_ZERO: lambda bits: bits != 0,
    Drop.ALL_ONES: lambda bits: ~bits == 0,
}
_CLEAN = np.array(None)
"""The origin of a lane that has no poison."""


@frozen(eq=False)
class _Origin:
    """A load as it ran. `Activation.poison` holds one of these, or None, for each lane."""

    load: Intrinsic
    compute: Compute
    activation: Activation


def deferring(load: Intrinsic, compute: Compute) -> Compute:
    """`compute`, but giving zeros with poison in place of a fault if the load may be guarded."""

    def attempt(batch: Batch) -> Array | None:
        try:
            return compute(batch)
        except Trap as trap:
            if trap.kind not in _DEFERRED or load not in batch.program.guarded:
                raise
        strays = batch.strays = np.zeros(batch.lanes, bool)
        result = compute(batch)
        batch.strays = None
        assert result is not None
        snapshot = evolve(batch.activation, values=dict(batch.activation.values))
        inherited = batch.activation.poison.get(result_of(load), _CLEAN).astype(bool)
        _mark(batch, result_of(load), np.full(batch.lanes, _Origin(load, compute, snapshot)), strays & ~inherited)
        return np.where(strays, np.zeros_like(result), result)

    return attempt


def spread(batch: Batch, instr: Instr) -> None:
    """Before an instruction runs: give its result the poison of its sources, or fault if it has an effect."""
    poison, origins = batch.activation.poison, None
    for position, src in enumerate(instr.srcs):
        if src.value in poison:
            if not passes_poison(instr):
                require_clean(batch, src.value)
                continue
            found = np.where(_is_dropped(batch, instr, position), _CLEAN, poison[src.value])
            origins = found if origins is None else np.where(origins.astype(bool), origins, found)
    if instr.dest is not None:
        _mark(batch, instr.dest, origins, batch.mask)


def cross_edge(batch: Batch, copies: Sequence[tuple[Def, Def]], lanes: Array) -> None:
    """Give each phi the poison of its source."""
    # One phi may be the source of another, so all are read before any is written.
    incoming = [(phi, batch.activation.poison.get(source)) for phi, source in copies]
    for phi, origins in incoming:
        _mark(batch, phi, origins, lanes)


def require_clean(batch: Batch, value: Def) -> None:
    """Fault if an active lane has poison in this value."""
    origins = batch.activation.poison.get(value)
    if origins is None:
        return
    poisoned = origins.astype(bool) & batch.mask
    if poisoned.any():
        lane = int(poisoned.argmax())
        _fault(batch, origins[lane], lane)


def _fault(batch: Batch, origin: _Origin, lane: int) -> NoReturn:
    """Run the load again as it ran, for this lane alone."""
    batch.activation, batch.instr = origin.activation, origin.load
    batch.select(np.arange(batch.lanes) == lane)
    origin.compute(batch)
    raise InternalError("a load that was out of bounds no longer is")


def _mark(batch: Batch, value: Def, origins: Array | None, lanes: Array) -> None:
    """Set the poison of a value in these lanes. With no `origins`, clear it."""
    poison = batch.activation.poison
    if origins is not None or value in poison:
        merged = np.where(lanes, _CLEAN if origins is None else origins, poison.pop(value, _CLEAN))
        if merged.any():
            poison[value] = merged


def _is_dropped(batch: Batch, instr: Instr, position: int) -> Array | bool:
    """For each lane, whether another operand makes this one count for nothing."""
    if not isinstance(instr, Alu) or (rule := drop_of(instr, position)) is None:
        return False
    other, drop = rule
    return _always(batch, instr, instr.srcs[other], _TESTS[drop])


def _always(batch: Batch, instr: Alu, src: Src, test: Callable[[Array], Array]) -> Array:
    """The lanes in which an operand has no poison itself, and all its components pass the test."""
    components = batch.activation.values[src.value][list(src.channels(instr.dest.num_components))]
    passes = np.asarray(test(components).all(axis=0))
    origins = batch.activation.poison.get(src.value)
    return passes if origins is None else passes & ~origins.astype(bool)
