"""Where a virtual register holds a value that a lane will still read.

Registers of one layout that are written under the mask can be merged if these ranges do not meet. A scalar is written
for all lanes at once, so its paths are the thread's, which runs through both arms of an `if` and on past a `break`.

The ranges come from a walk back from each read to the writes that reach it. The walk crosses any run of `if`s and loops
that do not mention the register in one step, and counts it as live in all of them. So its cost follows the register's
own reads and writes, and not the length of its life.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import attrgetter

from attrs import Factory, define

from irval.backend_gen.codegen.machine import FLOW, Inst, Pseudo, VReg
from irval.backend_gen.codegen.regalloc.liveness import Liveness, Span, index_at, read_position, write_position
from irval.backend_gen.isa import Op

_START, _END = attrgetter("start"), attrgetter("end")


@define(eq=False)
class _Block:
    """A basic block. Each instruction of control flow ends one."""

    start: int
    row: list[_Block]
    """The blocks of its arm or loop body, itself among them. One `if` or loop lies between each and the next."""
    branch: _Construct | None = None
    """The `if` in whose arm it lies, unless a loop comes between."""
    end: int = 0
    preds: list[_Block] = Factory(list)
    jumps: list[_Block] = Factory(list)
    """The other predecessors, in order: those that `break` or `continue` to here."""
    fallen_from: list[_Block] = Factory(list)
    """The block above, if the thread can come from there though no lane does."""


@define(eq=False)
class _Construct:
    """An `if` or a loop, between the blocks `before` and `after`."""

    before: _Block
    first: _Block
    after: _Block


def live_ranges(liveness: Liveness, regs: Iterable[VReg]) -> dict[VReg, list[Span]]:
    """The spans of each register, which are in order and do not touch."""
    blocks = _blocks(liveness.code)
    return {reg: _Walk(liveness, reg).run(blocks) for reg in regs}


def _blocks(code: list[Inst]) -> list[_Block]:
    blocks = [_Block(0, [])]
    blocks[0].row.append(blocks[0])
    branches: list[_Construct] = []
    loops: list[_Construct] = []
    for index, inst in enumerate(code):
        if inst.op not in FLOW:
            continue
        block = blocks[-1]
        block.end, following = write_position(index), _Block(0, [], block.branch)
        if inst.op in (Op.IF, Pseudo.DO):
            construct = _Construct(block, following, _Block(0, block.row, block.branch))
            following.preds.append(block)
            if inst.op is Op.IF:
                following.branch, construct.after.preds = construct, [block]
                branches.append(construct)
            else:
                following.branch = None
                loops.append(construct)
        elif inst.op is Op.ELSE:
            # The lanes that fail the condition now come here, and those of the first arm go to the end.
            following.preds, branches[-1].after.preds = [branches[-1].before], [block]
        elif inst.op is Op.ENDIF:
            following = branches.pop().after
            following.preds.append(block)
        elif inst.op is Op.WHILE:
            loops[-1].first.preds.append(block)
            following = loops.pop().after
        else:
            (loops[-1].after if inst.op is Op.BREAK else loops[-1].first).jumps.append(block)
        if block not in following.preds:
            following.fallen_from.append(block)
        following.start = read_position(index + 1)
        following.row.append(following)
        blocks.append(following)
    blocks[-1].end = read_position(len(code))
    return blocks


class _Walk:
    def __init__(self, liveness: Liveness, reg: VReg) -> None:
        self._is_scalar = reg.scalar
        self._reads, self._kills = liveness.reads.get(reg, []), liveness.kills.get(reg, [])
        self._lowest, self._highest = liveness.hulls[reg]
        self._mentions = sorted([self._lowest, *self._reads, *self._kills])
        self._spans = [(kill, kill) for kill in self._kills]
        self._live_out: set[_Block] = set()
        self._pending: list[_Block] = []

    def run(self, blocks: list[_Block]) -> list[Span]:
        for read in self._reads:
            block = blocks[bisect_right(blocks, read, key=_START) - 1]
            # A read that outlasts its instruction's write still takes the value from before that write.
            self._walk_up(block, read_position(index_at(read)), read)
        while self._pending:
            block = self._pending.pop()
            self._walk_up(block, block.end, block.end)
        return _joined(self._spans)

    def _walk_up(self, block: _Block, before: int, until: int) -> None:
        """The value that the register has at `before` is needed as far as `until`."""
        index = bisect_right(self._kills, before)
        if index and self._kills[index - 1] >= block.start:
            self._spans.append((self._kills[index - 1], until))
            return
        self._spans.append((block.start, until))
        if self._skip_to_mention(block) is block:
            for pred in block.preds + block.fallen_from if self._is_scalar else block.preds:
                self._mark_live_out(pred)
            self._follow(block.jumps)

    def _mark_live_out(self, block: _Block) -> None:
        if block not in self._live_out and block.end >= self._lowest and block.start <= self._highest:
            self._live_out.add(block)
            self._pending.append(block)

    def _skip_to_mention(self, block: _Block) -> _Block:
        """Go up the row from the start of `block`, past all that does not mention the register. Returns the stop."""
        earlier = bisect_left(self._mentions, block.start)
        if not earlier:
            return block
        stop = block.row[bisect_left(block.row, self._mentions[earlier - 1], key=_END)]
        if stop is not block:
            self._spans.append((stop.end, block.start - 1))
            self._mark_live_out(stop)
        return stop

    def _follow(self, jumps: list[_Block]) -> None:
        """The register is live where these jumps lead. One skip serves all the jumps that it passes."""
        count = bisect_right(jumps, self._highest, key=_START)
        while count and jumps[count - 1].end >= self._lowest:
            jump = jumps[count - 1]
            if branch := self._widest_without_mention(jump):
                count = bisect_right(jumps, self._skip_to_mention(branch.after).end, key=_END)
            else:
                self._mark_live_out(jump)
                count -= 1

    def _widest_without_mention(self, block: _Block) -> _Construct | None:
        """The outermost `if` around a block that does not mention the register."""
        widest, branch = None, block.branch
        while branch and not self._is_mentioned_in(branch):
            widest, branch = branch, branch.before.branch
        return widest

    def _is_mentioned_in(self, branch: _Construct) -> bool:
        return bisect_right(self._mentions, branch.before.end) < bisect_left(self._mentions, branch.after.start)


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
