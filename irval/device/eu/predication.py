"""Which channels an instruction acts on, and the flag registers that decide it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from irval.backend_gen.isa import Instruction, Pred
from irval.backend_gen.isa.instruction import written_channels
from irval.backend_gen.isa.operands import File
from irval.device.eu.regions import Writer
from irval.device.eu.threads import CHANNEL_BITS, FIRST_ROW, GRF_DWORDS, Cohort, Lanes, dword
from irval.device.faults import illegal
from irval.launch.model import Array

Bits: TypeAlias = Callable[[Cohort], Array]
Enable: TypeAlias = Callable[[Cohort], Lanes]

ALL_CHANNELS = 0xFFFF_FFFF
_GROUPS = {
    Pred[f"{name}{width}H"]: (width, combine)
    for name, combine in (("ANY", np.bitwise_or), ("ALL", np.bitwise_and))
    for width in (2, 4, 8, 16, 32)
}
_COMPONENTS = (Pred.X, Pred.Y, Pred.Z, Pred.W)


def flag_place(inst: Instruction) -> tuple[int, int]:
    """The flag register's row, and the bit of the instruction's first channel in it."""
    first = (16 * inst.flag.subreg + inst.channel_offset) % 32
    if first + inst.exec_size > 32:
        raise illegal("the channels reach past the end of the flag register")
    return FIRST_ROW[File.F] + GRF_DWORDS * inst.flag.nr, first


def _spread(leaders: Array, width: int) -> Array:
    """Copy the lowest bit of each group of `width` over its group."""
    group = (1 << width) - 1
    lowest_of_each_group = ALL_CHANNELS // group
    return (leaders & lowest_of_each_group) * np.uint32(group)


def _combined(pred: Pred, row: int) -> Bits:
    """The flag register in `row`, with its bits combined as the predicate control says."""
    if pred is Pred.NORMAL:
        return lambda cohort: cohort[row]
    if pred in (Pred.ANYV, Pred.ALLV):
        f0 = FIRST_ROW[File.F]
        vertically = np.bitwise_or if pred is Pred.ANYV else np.bitwise_and
        return lambda cohort: vertically(cohort[f0], cohort[f0 + GRF_DWORDS])
    if pred in _COMPONENTS:
        return lambda cohort: _spread(cohort[row] >> _COMPONENTS.index(pred), 4)
    width, combine = _GROUPS[pred]

    def horizontally(cohort: Cohort) -> Array:
        bits = cohort[row]
        for power in range(width.bit_length() - 1):
            bits = combine(bits, bits >> (1 << power))
        return _spread(bits, width)

    return horizontally


def predicate(inst: Instruction) -> Bits:
    """For each thread, a bit for each channel that passes the predicate, with the first channel in bit 0."""
    full = dword((1 << inst.exec_size) - 1)
    if inst.pred is None:
        return lambda cohort: full.repeat(cohort.size)
    row, first = flag_place(inst)
    flags, shift = _combined(inst.pred, row), dword(first)
    if inst.pred_inverse:
        return lambda cohort: (~flags(cohort) >> shift) & full
    return lambda cohort: (flags(cohort) >> shift) & full


def enable(inst: Instruction, predicated: bool = True, only: int = ALL_CHANNELS) -> Enable:
    """The channels that are live, pass the predicate and the write mask, and are among the bits of `only`."""
    count = inst.exec_size
    key = (inst.channel_offset, count, inst.no_mask)
    only &= written_channels(inst)
    if predicated and inst.pred is not None:
        passing = predicate(inst)
        return lambda cohort: Lanes(cohort.lanes(key).bits & passing(cohort) & only, count)
    if only != (1 << count) - 1:
        return lambda cohort: Lanes(cohort.lanes(key).bits & only, count)
    return lambda cohort: cohort.lanes(key)


def flag_writer(inst: Instruction) -> Writer:
    """Stores a boolean for each channel that is on."""
    row, first = flag_place(inst)
    narrowest = np.min_scalar_type((1 << inst.exec_size) - 1)
    weights = CHANNEL_BITS[: inst.exec_size].astype(narrowest)
    shift = dword(first)

    def write(cohort: Cohort, lanes: Lanes, truth: Array) -> None:
        # Multiplying picks the bit of each true channel, and is quicker than `where`.
        bits = np.bitwise_or.reduce(truth * weights, axis=0).astype(np.uint32)
        cohort.blend(row, bits << shift, lanes.bits << shift)

    return write
