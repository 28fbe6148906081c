"""When each virtual register is in use. Instruction n reads at position 2n and writes at 2n + 1.

Lanes that a branch has turned off still own their part of a register. So a register's hull is one span from first use
to last, stretched over every loop that it enters or leaves. Within it no other register may share the space, whatever
its layout and whether or not it is written under the mask. `ranges` has the finer answer that coalescing needs.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict

from attrs import Factory, define

from irval.backend_gen.codegen.machine import Inst, Pseudo, VReg
from irval.backend_gen.isa import Op

Span = tuple[int, int]
"""The first position and the last."""

_LOOP_WEIGHT = 8  # How many times a loop is guessed to run.
_MAX_WEIGHTED_DEPTH = 4


def read_position(index: int) -> int:
    return 2 * index


def write_position(index: int) -> int:
    return 2 * index + 1


def index_at(position: int) -> int:
    return position // 2


@define(eq=False)
class _Loop:
    start: int
    end: int = 0
    parent: _Loop | None = None


class Liveness:
    def __init__(self, code: list[Inst]) -> None:
        self.code = code
        self.reads: dict[VReg, list[int]] = defaultdict(list)
        self.kills: dict[VReg, list[int]] = defaultdict(list)
        """Where each is written with no regard to what it held."""
        self.spill_costs: dict[VReg, int] = defaultdict(int)
        """How often each is touched, with a guess at how often loops run."""
        self.depths: list[int] = []
        """How many loops lie around each instruction."""
        loops = self._scan()
        self.hulls = {reg: self._hull(reg, loops) for reg in self.spill_costs}

    def _scan(self) -> list[_Loop | None]:
        """Note each read and write. Returns the innermost loop around each instruction."""
        loop: _Loop | None = None
        loops, depth = [], 0
        for index, inst in enumerate(self.code):
            reading, writing = read_position(index), write_position(index)
            if inst.op is Pseudo.DO:
                loop = _Loop(reading, parent=loop)
                depth += 1
            loops.append(loop)
            self.depths.append(depth)
            weight, writes = _LOOP_WEIGHT ** min(depth, _MAX_WEIGHTED_DEPTH), inst.writes()
            for reg in inst.reads():
                self.reads[reg].append(writing if _outlasts_write(inst, reg, writes) else reading)
                self.spill_costs[reg] += weight
            for reg in writes:
                positions = self.reads if inst.partial else self.kills
                positions[reg].append(writing)
                self.spill_costs[reg] += weight
            if loop and inst.op is Op.WHILE:
                loop.end = writing
                loop = loop.parent
                depth -= 1
        return loops

    def _hull(self, reg: VReg, loops: list[_Loop | None]) -> Span:
        positions = self.reads.get(reg, []) + self.kills.get(reg, [])
        start = first = 0 if reg.fixed else min(positions)
        end = last = max(positions)
        loop = loops[index_at(first)]
        while loop and loop.end < last:
            start, loop = loop.start, loop.parent
        loop = loops[index_at(last)]
        while loop and (loop.start > first or reg.fixed):
            end, loop = loop.end, loop.parent
        return start, end


def _outlasts_write(inst: Inst, reg: VReg, writes: tuple[VReg, ...]) -> bool:
    """Whether a source must stay clear of the destination, whose first half may be written before it is all read."""
    if not writes or (reg.scalar and writes[0].scalar and not inst.message):
        return False
    lane_by_lane = inst.message is None and inst.op is not Pseudo.INDIRECT
    return not (lane_by_lane and reg.size == writes[0].size and reg.scalar == writes[0].scalar and not reg.fixed)


@define(eq=False)
class Occupancy:
    """Spans that do not meet, each with its owner."""

    starts: list[int] = Factory(list)
    ends: list[int] = Factory(list)
    owners: list[VReg] = Factory(list)

    def is_free(self, start: int, end: int) -> bool:
        index = bisect_right(self.starts, end)
        return not index or self.ends[index - 1] < start

    def meeting(self, start: int, end: int) -> list[VReg]:
        return self.owners[bisect_right(self.ends, start - 1) : bisect_right(self.starts, end)]

    def add(self, start: int, end: int, owner: VReg) -> None:
        index = bisect_right(self.starts, start)
        self.starts.insert(index, start)
        self.ends.insert(index, end)
        self.owners.insert(index, owner)
