"""The order in which a function's blocks run when lanes have gone different ways.

The lowest-ranked block that any lane waits for runs next. Blocks rank in printed order, and a jump back to a loop's
header ranks just after the loop's last block. So lanes meet again after each `if` and `loop`, and all that are in one
loop are in the same iteration.
"""

from __future__ import annotations

from typing import NamedTuple

from irval.ir import Block, Def, Function, If, Instr, Loop, PhiSrc, Src
from irval.ir.cfg import implied_successors, predecessors
from irval.ir.dominance import Dominance


class Rank(NamedTuple):
    """When the lanes on an edge get to run. The lowest rank runs first."""

    after: int
    """The position in the schedule at which they run."""
    goes_back: bool
    """Whether the edge jumps back. Those lanes run just after the block at that position."""
    negated_target: int
    """The position of their block, negated so that an inner loop repeats before an outer one."""


ENTRY = Rank(0, False, 0)


class _Span(NamedTuple):
    """Consecutive positions in the schedule."""

    first: int
    last: int


class Schedule:
    """The blocks of one function, in the order in which they run."""

    def __init__(self, function: Function) -> None:
        self.successors = implied_successors(function)
        self.blocks: list[Block] = []
        self.branches: dict[Block, If] = {}
        """The `if` that follows a block."""
        self.loops: dict[Block, Loop] = {}
        """The loop that a block is the header of."""
        self._positions: dict[Block | If | None, int] = {}
        self._loop_ends: dict[Block, int] = {}
        self._repeated: dict[Block, _Span] = {}
        """For a block that may run again, the blocks that are done with its values by the time that it does."""

        for node in function.nodes():
            if isinstance(node, Block):
                self._positions[node] = len(self.blocks)
                self.blocks.append(node)
            elif isinstance(node, If):
                self._positions[node] = len(self.blocks) - 1
                self.branches[self.blocks[-1]] = node
            elif isinstance(node.body[0], Block):
                self.loops[node.body[0]] = node
        if any(block.jump and block.jump.targets for block in self.blocks):
            self._order_gotos(function)
        else:
            self._span_loops()

    def rank(self, source: Block, target: Block) -> Rank:
        """The rank of the lanes that go from one block to another."""
        start, end = self._positions[source], self._positions[target]
        if end > start:
            return Rank(end, False, -end)
        return Rank(max(start, self._loop_ends.get(target, 0)), True, -end)

    def outlives_iteration(self, block: Block, value: Def) -> bool:
        """Whether a lane may read this value after other lanes have computed it again."""
        span = self._repeated.get(block)
        if span is None:
            return False
        readers = (self._positions.get(_reader(use), -1) for use in value.uses)
        return any(not span.first <= position <= span.last for position in readers)

    def _span_loops(self) -> None:
        open_loops: list[_Span] = []
        for position, block in enumerate(self.blocks):
            if loop := self.loops.get(block):
                last = (loop.continue_body or loop.body)[-1]
                assert isinstance(last, Block)
                self._loop_ends[block] = self._positions[last]
                open_loops.append(_Span(position, self._positions[last]))
            if open_loops:
                self._repeated[block] = open_loops[-1]
                if open_loops[-1].last == position:
                    open_loops.pop()

    def _order_gotos(self, function: Function) -> None:
        """Reverse postorder, with the blocks of each natural loop drawn together behind its header."""
        order = [block for block in Dominance(function, self.successors).order if block is not function.end_block]
        number = {block: index for index, block in enumerate(order)}
        preds = predecessors(order, self.successors)
        # For each block, the numbers of the headers of the loops around it, outermost first.
        headers: dict[Block, list[int]] = {block: [] for block in order}
        for header in order:
            body: set[Block] = set()
            pending = [block for block in preds[header] if number[block] >= number[header]]
            while pending:
                block = pending.pop()
                if block not in body and number[block] >= number[header]:
                    body.add(block)
                    headers[block].append(number[header])
                    if block is not header:
                        pending += preds[block]
        self.blocks = sorted(order, key=lambda block: [*headers[block], number[block]])
        self._positions = {}
        for position, block in enumerate(self.blocks):
            self._positions[block] = position
            if block in self.branches:
                self._positions[self.branches[block]] = position
            self._repeated[block] = _Span(position, position)
            for header_number in headers[block]:
                self._loop_ends[order[header_number]] = position


def _reader(use: Src) -> Block | If | None:
    """Where a use reads its value. A phi reads at the end of a predecessor."""
    if isinstance(use, PhiSrc):
        return use.pred
    return use.user.block if isinstance(use.user, Instr) else use.user
