"""When each virtual register is in use. Instruction n reads at position 2n and writes at 2n + 1.

Lanes that a branch has turned off still own their part of a register, so there are two answers:

- `hulls`: one span from first use to last, stretched over every loop that the register enters or leaves. Within
  it no other register may share the space, whatever its layout and whether or not it is written under the mask.
- `live_ranges`: the exact ranges along the paths of one lane. Registers of one layout that are written under the
  mask can be merged if these do not meet. A scalar is written for all lanes at once, so its paths are the
  thread's, which runs through both arms of an `if` and on past a `break`.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from attrs import Factory, define

from irval.backend_gen.codegen.machine import FLOW, Inst, Pseudo, VReg
from irval.backend_gen.isa import Op

Span = tuple[int, int]
"""The first position and the last."""

_LOOP_WEIGHT = 8
_MAX_WEIGHTED_DEPTH = 4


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
        self.costs: dict[VReg, int] = defaultdict(int)
        """How often each is touched, with a guess at how often loops run."""
        self.depths: list[int] = []
        self.hulls: dict[VReg, Span] = {}
        self._scan()

    def _scan(self) -> None:
        loop, depth, loops = None, 0, []
        for index, inst in enumerate(self.code):
            if inst.op is Pseudo.DO:
                loop, depth = _Loop(2 * index, parent=loop), depth + 1
            loops.append(loop)
            self.depths.append(depth)
            weight, writes = _LOOP_WEIGHT ** min(depth, _MAX_WEIGHTED_DEPTH), inst.writes()
            for reg in inst.reads():
                self.reads[reg].append(2 * index + _outlasts_write(inst, reg, writes))
                self.costs[reg] += weight
            for reg in writes:
                (self.reads if inst.partial else self.kills)[reg].append(2 * index + 1)
                self.costs[reg] += weight
            if loop and inst.op is Op.WHILE:
                loop.end, loop, depth = 2 * index + 1, loop.parent, depth - 1
        for reg in self.costs:
            positions = self.reads.get(reg, []) + self.kills.get(reg, [])
            first, last = 0 if reg.fixed else min(positions), max(positions)
            start, end = first, last
            loop = loops[first // 2]
            while loop and loop.end < last:
                start, loop = loop.start, loop.parent
            loop = loops[last // 2]
            while loop and (loop.start > first or reg.fixed):
                end, loop = loop.end, loop.parent
            self.hulls[reg] = start, end

    def live_ranges(self, regs: Iterable[VReg]) -> dict[VReg, list[Span]]:
        """In order, and apart from each other."""
        graph = _Graph(self.code)
        return {reg: self._ranges(reg, graph) for reg in regs}

    def _ranges(self, reg: VReg, graph: _Graph) -> list[Span]:
        kills, (lowest, highest) = self.kills.get(reg, []), self.hulls[reg]
        spans = [(kill, kill) for kill in kills]
        # A read at an odd position happens before that instruction's write.
        pending = [(graph.block_at(read), read & ~1, read) for read in self.reads.get(reg, ())]
        live_out: set[_Block] = set()
        while pending:
            block, before, until = pending.pop()
            index = bisect_right(kills, before)
            if index and kills[index - 1] >= block.start:
                spans.append((kills[index - 1], until))
                continue
            spans.append((block.start, until))
            for pred in block.preds + block.fallen_from * reg.scalar:
                if pred not in live_out and pred.end >= lowest and pred.start <= highest:
                    live_out.add(pred)
                    pending.append((pred, pred.end, pred.end))
        spans.sort()
        merged = spans[:1]
        for start, end in spans[1:]:
            if start <= merged[-1][1] + 1:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged


def _outlasts_write(inst: Inst, reg: VReg, writes: tuple[VReg, ...]) -> bool:
    """Whether a source must stay clear of the destination, whose first half may be written before it is all read."""
    if not writes or (reg.scalar and writes[0].scalar and not inst.message):
        return False
    lane_by_lane = inst.message is None and inst.op is not Pseudo.INDIRECT
    return not (lane_by_lane and reg.size == writes[0].size and reg.scalar == writes[0].scalar and not reg.fixed)


@define(eq=False)
class _Block:
    start: int
    end: int = 0
    preds: list[_Block] = Factory(list)
    fallen_from: list[_Block] = Factory(list)
    """The block above, if the thread can come from there though no lane does."""


class _Graph:
    """Each instruction of control flow ends a block."""

    def __init__(self, code: list[Inst]) -> None:
        self._blocks = [block := _Block(0)]
        branches: list[_Block] = []
        loops: list[tuple[_Block, list[_Block]]] = []
        for index, inst in enumerate(code):
            if inst.op not in FLOW:
                continue
            block.end, following = 2 * index + 1, _Block(2 * index + 2)
            falls = inst.op in (Op.IF, Op.ENDIF, Pseudo.DO)
            (following.preds if falls else following.fallen_from).append(block)
            if inst.op in (Op.ELSE, Op.ENDIF):
                following.preds.append(branches.pop())
            if inst.op in (Op.IF, Op.ELSE):
                branches.append(block)
            elif inst.op is Pseudo.DO:
                loops.append((following, []))
            elif inst.op is Op.BREAK:
                loops[-1][1].append(block)
            elif inst.op in (Op.CONT, Op.WHILE):
                loops[-1][0].preds.append(block)
            if inst.op is Op.WHILE:
                following.preds += loops.pop()[1]
            self._blocks.append(block := following)
        block.end = 2 * len(code)
        self._starts = [block.start for block in self._blocks]

    def block_at(self, position: int) -> _Block:
        return self._blocks[bisect_right(self._starts, position) - 1]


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
