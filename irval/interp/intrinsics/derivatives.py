"""Derivatives. Each four invocations in a row are a quad, and a derivative is undefined unless all four compute it."""

from __future__ import annotations

import numpy as np

from irval.interp.alu import evaluate
from irval.interp.batch import Batch, Handler
from irval.interp.intrinsics.subgroups import QUAD, Subgroups
from irval.interp.operands import result_of
from irval.ir import Def, Intrinsic
from irval.launch.model import Array

DERIVATIVES = tuple(f"dd{axis}{kind}" for axis in "xy" for kind in ("", "_fine", "_coarse"))


def derivative(batch: Batch, op: str, value: Array, dest: Def) -> Array:
    """The derivative of a value of the active lanes. It is coarse unless `op` asks for a fine one.

    Where a quad is not whole, a plain run takes the missing values for zero.
    """
    quads = Subgroups(batch, QUAD)
    step = 1 if "ddx" in op else 2  # From a lane of a quad to the one beside it, or below it.
    near = quads.lane & ~step if op.endswith("fine") else np.zeros_like(quads.lane)
    start, end = (quads.fetch(value, lanes, batch.undefined(dest)) for lanes in (near, near | step))
    difference = evaluate("fsub", [end, start], dest.bit_size, batch.program.controls)
    return unless_divergent(batch, difference, dest) if batch.run.undefined else difference


def unless_divergent(batch: Batch, value: Array, dest: Def) -> Array:
    """A value of the active lanes, but undefined in each quad of which an invocation has gone another way."""
    if batch.is_full or batch.grid.group_lanes % QUAD:
        return value
    is_padding = np.arange(batch.lanes) >= batch.grid.count - batch.first
    is_whole = np.asarray((batch.mask | is_padding).reshape(-1, QUAD).all(axis=1))
    return np.where(is_whole[batch.active // QUAD], value, batch.undefined(dest))


def _derivative(batch: Batch, instr: Intrinsic) -> Array:
    return derivative(batch, instr.op, batch.read(instr.srcs[0]), result_of(instr))


HANDLERS: dict[str, Handler] = dict.fromkeys(DERIVATIVES, _derivative)
