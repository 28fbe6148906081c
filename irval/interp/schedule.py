"""The order in which a function's blocks run when lanes have gone different ways.

The lowest-ranked block that any lane waits for runs next. Blocks rank in printed order, and a jump back to a loop's
header ranks just after the loop's last block. So lanes meet again after each `if` and `loop`, and all that are in one
loop are in the same iteration.
"""

from __future__ import annotations

from typing import NamedTuple

from irval.ir import Block, Def, Function, If, Loop, PhiSrc, implied_successors
from irval.ir.cfg import Edges, predecessors


class Span(NamedTuple):
    first: int
    last: int


class Schedule:
    def __init__(self, function: Function) -> None:
        self.successors = implied_successors(function)
        self.blocks: list[Block] = []
        self.branches: dict[Block, If] = {}
        """The `if` that follows a block."""
        self.loops: dict[Block, Loop] = {}
        """By header."""
        self._ranks: dict[Block | If | None, int] = {}
        self._loop_ends: dict[Block, int] = {}
        self._repeated: dict[Block, Span] = {}
        """For a block that may run again, the blocks that finish with its values before it does."""

        for node in function.nodes():
            if isinstance(node, Block):
                self._ranks[node] = len(self.blocks)
                self.blocks.append(node)
            elif isinstance(node, If):
                self._ranks[node] = len(self.blocks) - 1
                self.branches[self.blocks[-1]] = node
            elif isinstance(node.body[0], Block):
                self.loops[node.body[0]] = node
        if any(block.jump and block.jump.targets for block in self.blocks):
            self._order_gotos()
        else:
            self._span_loops()

    def rank(self, source: Block, target: Block) -> tuple[float, int]:
        """Of lanes on this edge; the second number, negated, is the target's place in `blocks`."""
        start, end = self._ranks[source], self._ranks[target]
        return (end if end > start else max(start, self._loop_ends.get(target, 0)) + 0.5), -end

    def outlives_iteration(self, block: Block, value: Def) -> bool:
        """Whether a lane may read this value after other lanes have computed it again."""
        span = self._repeated.get(block)
        if span is None:
            return False
        for use in value.uses:
            user = use.user
            reader = use.pred if isinstance(use, PhiSrc) else user if isinstance(user, If | None) else user.block
            if not span.first <= self._ranks.get(reader, -1) <= span.last:
                return True
        return False

    def _span_loops(self) -> None:
        open_loops: list[Span] = []
        for rank, block in enumerate(self.blocks):
            if loop := self.loops.get(block):
                last = (loop.continue_body or loop.body)[-1]
                assert isinstance(last, Block)
                self._loop_ends[block] = self._ranks[last]
                open_loops.append(Span(rank, self._ranks[last]))
            if open_loops:
                self._repeated[block] = open_loops[-1]
                if open_loops[-1].last == rank:
                    open_loops.pop()

    def _order_gotos(self) -> None:
        """Reverse postorder, with the blocks of each natural loop drawn together behind its header."""
        order = _reverse_postorder(self.blocks[0], self.successors)
        place, sources = {block: at for at, block in enumerate(order)}, predecessors(order, self.successors)
        headers: dict[Block, list[int]] = {block: [] for block in order}
        for header in order:
            body: set[Block] = set()
            pending = [block for block in sources[header] if place[block] >= place[header]]
            while pending:
                block = pending.pop()
                if block not in body and place[block] >= place[header]:
                    body.add(block)
                    headers[block].append(place[header])
                    pending += sources[block] if block is not header else []
        self.blocks = sorted(order, key=lambda block: [*headers[block], place[block]])
        self._ranks = {block: rank for rank, block in enumerate(self.blocks)}
        self._ranks.update({branch: self._ranks.get(block, -1) for block, branch in self.branches.items()})
        self._loop_ends = {order[header]: rank for rank, block in enumerate(self.blocks) for header in headers[block]}
        self._repeated = {block: Span(rank, rank) for rank, block in enumerate(self.blocks)}


def _reverse_postorder(entry: Block, successors: Edges) -> list[Block]:
    """Without the end block."""
    finished, seen, path = [], {entry}, [(entry, reversed(successors[entry]))]
    while path:
        block, targets = path[-1]
        target = next((target for target in targets if target not in seen and successors[target]), None)
        if target is None:
            finished.append(block)
            path.pop()
        else:
            seen.add(target)
            path.append((target, reversed(successors[target])))
    return finished[::-1]
