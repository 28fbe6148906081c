"""Following the result of a guarded load that was out of bounds, by the rule in `irval.ir.poison`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NoReturn

import numpy as np
from attrs import evolve, frozen

from irval.errors import InternalError
from irval.interp.alu import evaluate
from irval.interp.batch import Activation, Batch, Compute
from irval.interp.operands import result_of
from irval.ir import Def, Instr, Intrinsic
from irval.ir.poison import Channel, Flow, Test, consumed, flows, passes_poison
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_DEFERRED = (FaultKind.OUT_OF_BOUNDS, FaultKind.MISALIGNED)
_CLEAN = np.array(None)
"""The origin of a lane that has no poison."""


@frozen(eq=False)
class _Origin:
    """A load as it ran. `Activation.poison` holds one of these, or None, for each component and lane."""

    load: Intrinsic
    compute: Compute
    activation: Activation


def deferring(load: Intrinsic, compute: Compute) -> Compute:
    """`compute`, but giving zeros with poison in place of a fault if the load may be guarded."""

    def attempt(batch: Batch) -> Array | None:
        failed = batch.strays
        if failed is None:
            try:
                return compute(batch)
            except Trap as trap:
                if trap.kind not in _DEFERRED or load not in batch.program.guarded:
                    raise
        strays = batch.strays = np.zeros(batch.lanes, bool)
        result = compute(batch)
        batch.strays = failed
        if not strays.any():
            return result
        if failed is not None and load not in batch.program.guarded:
            failed |= strays
            return result
        assert result is not None
        batch.run.has_speculated = True
        # With the poison it would be a cycle through an array, which Python never frees.
        snapshot = evolve(batch.activation, values=dict(batch.activation.values), poison={})
        inherited = batch.activation.poison.get(result_of(load), _CLEAN).astype(bool)
        _mark(batch, result_of(load), np.full(batch.lanes, _Origin(load, compute, snapshot)), strays & ~inherited)
        return np.where(strays, np.zeros_like(result), result)

    return attempt


def spread(batch: Batch, instr: Instr) -> None:
    """Before an instruction runs: give its result the poison of its sources, or fault if it has an effect."""
    origins, dest = None, instr.dest
    if any(src.value in batch.activation.poison for src in instr.srcs):
        if dest is not None and passes_poison(instr):
            origins = np.stack([_inflow(batch, flows(instr, component)) for component in range(dest.num_components)])
        else:
            require_clean(batch, consumed(instr))
    if dest is not None:
        _mark(batch, dest, origins, batch.mask)


def cross_edge(batch: Batch, copies: Sequence[tuple[Def, Def]], lanes: Array) -> None:
    """Give each phi the poison of its source."""
    # One phi may be the source of another, so all are read before any is written.
    incoming = [(phi, batch.activation.poison.get(source)) for phi, source in copies]
    for phi, origins in incoming:
        _mark(batch, phi, origins, lanes)


def require_clean(batch: Batch, channels: Iterable[Channel]) -> None:
    """Fault if an active lane has poison in one of these."""
    for channel in channels:
        if channel.value in batch.activation.poison:
            origins = _origins(batch, channel)
            poisoned = origins.astype(bool) & batch.mask
            if batch.strays is not None:
                batch.strays |= poisoned
            elif poisoned.any():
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
            poison[value] = np.broadcast_to(merged, (value.num_components, batch.lanes))


def _origins(batch: Batch, channel: Channel) -> Array:
    origins = batch.activation.poison.get(channel.value)
    return _CLEAN if origins is None else origins[channel.component]


def _inflow(batch: Batch, incoming: Iterable[Flow]) -> Array:
    """For each lane, the origin of the first poison that gets through."""
    found = np.full(batch.lanes, None)
    for source, unless in incoming:
        if source.value in batch.activation.poison:
            origins = _origins(batch, source)
            for test in unless:
                origins = np.where(_holds(batch, test), _CLEAN, origins)
            found = np.where(found.astype(bool), found, origins)
    return found


def _holds(batch: Batch, test: Test) -> Array:
    operands = [batch.activation.values[value][component] for value, component in test.channels]
    if isinstance(test.right, int):
        operands.append(np.array([test.right]).astype(operands[0].dtype))
    holds = evaluate(test.op, operands, 1)
    for channel in test.channels:
        holds = holds & ~_origins(batch, channel).astype(bool)
    return holds
