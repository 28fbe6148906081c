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

_LOOP_WEIGHT = 8  # How many times a loop is guessed to run.
_MAX_WEIGHTED_DEPTH = 4


def read_position(index: int) -> int:
    return 2 * index


def write_position(index: int) -> int:
    return 2 * index + 1


def _index_at(position: int) -> int:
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
        loop = loops[_index_at(first)]
        while loop and loop.end < last:
            start, loop = loop.start, loop.parent
        loop = loops[_index_at(last)]
        while loop and (loop.start > first or reg.fixed):
            end, loop = loop.end, loop.parent
        return start, end

    def live_ranges(self, regs: Iterable[VReg]) -> dict[VReg, list[Span]]:
        """The spans of each register, which are in order and do not touch."""
        graph = _Graph(self.code)
        return {reg: self._ranges(reg, graph) for reg in regs}

    def _ranges(self, reg: VReg, graph: _Graph) -> list[Span]:
        kills, (lowest, highest) = self.kills.get(reg, []), self.hulls[reg]
        spans = [(kill, kill) for kill in kills]
        # A read that outlasts its instruction's write still takes the value from before that write.
        pending = [(graph.block_at(read), read_position(_index_at(read)), read) for read in self.reads.get(reg, ())]
        live_out: set[_Block] = set()
        while pending:
            block, before, until = pending.pop()
            index = bisect_right(kills, before)
            if index and kills[index - 1] >= block.start:
                spans.append((kills[index - 1], until))
                continue
            spans.append((block.start, until))
            preds = block.preds + block.fallen_from if reg.scalar else block.preds
            for pred in preds:
                if pred not in live_out and pred.end >= lowest and pred.start <= highest:
                    live_out.add(pred)
                    pending.append((pred, pred.end, pred.end))
        return _joined(spans)


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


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
    """The graph of basic blocks. Each instruction of control flow ends one."""

    def __init__(self, code: list[Inst]) -> None:
        block = _Block(0)
        self._blocks = [block]
        branches: list[_Block] = []
        headers: list[_Block] = []
        breaks: list[list[_Block]] = []
        for index, inst in enumerate(code):
            if inst.op not in FLOW:
                continue
            block.end, following = write_position(index), _Block(read_position(index + 1))
            if inst.op in (Op.IF, Op.ENDIF, Pseudo.DO):
                following.preds.append(block)
            else:
                following.fallen_from.append(block)
            if inst.op in (Op.ELSE, Op.ENDIF):
                following.preds.append(branches.pop())
            if inst.op in (Op.IF, Op.ELSE):
                branches.append(block)
            elif inst.op is Pseudo.DO:
                headers.append(following)
                breaks.append([])
            elif inst.op is Op.BREAK:
                breaks[-1].append(block)
            elif inst.op in (Op.CONT, Op.WHILE):
                headers[-1].preds.append(block)
            if inst.op is Op.WHILE:
                headers.pop()
                following.preds += breaks.pop()
            self._blocks.append(following)
            block = following
        block.end = read_position(len(code))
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
