"""Dominators, by the iterative method of Cooper, Harvey and Kennedy."""

from __future__ import annotations

from irval.ir.cfg import Edges, predecessors
from irval.ir.nodes import Block, Function


class Dominance:
    """The dominator tree of a function, over its blocks' `succs` or over the edges given. Edits make it stale."""

    def __init__(self, function: Function, successors: Edges | None = None) -> None:
        blocks = [*function.blocks(), function.end_block]
        if successors is None:
            successors = {block: block.succs for block in blocks}
        self.order = _reverse_postorder(blocks[0], successors)
        """The reachable blocks, in reverse post-order."""
        self._preds = predecessors(self.order, successors)
        self.idom = _immediate_dominators(self.order, self._preds)
        """The immediate dominator of each reachable block but the first."""
        self.children: Edges = {block: [] for block in self.order}
        """The blocks that each reachable block immediately dominates."""
        for block, parent in self.idom.items():
            self.children[parent].append(block)
        self._subtree = self._number_subtrees()

    def reachable(self, block: Block) -> bool:
        """Whether some path leads to a block from the function's start."""
        return block in self._subtree

    def dominates(self, above: Block, below: Block) -> bool:
        """Whether every path to `below` passes `above`. So a block dominates itself, and all unreachable ones."""
        if below not in self._subtree:
            return True
        return self._subtree[below].start in self._subtree.get(above, ())

    def frontiers(self) -> Edges:
        """For each reachable block, the joins where its dominance ends."""
        frontiers: Edges = {block: [] for block in self.order}
        for join, stop in self.idom.items():
            for block in self._preds[join]:
                while block is not stop and frontiers[block][-1:] != [join]:
                    frontiers[block].append(join)
                    block = self.idom[block]
        return frontiers

    def _number_subtrees(self) -> dict[Block, range]:
        """The pre-order numbers that each block's subtree covers."""
        sizes = dict.fromkeys(self.order, 1)
        for block in reversed(self.order[1:]):
            sizes[self.idom[block]] += sizes[block]
        subtree = {self.order[0]: range(len(self.order))}
        for block in self.order:
            start = subtree[block].start + 1
            for child in self.children[block]:
                subtree[child] = range(start, start + sizes[child])
                start += sizes[child]
        return subtree


def _reverse_postorder(start: Block, successors: Edges) -> list[Block]:
    finished = []
    seen = {start}
    path = [(start, reversed(successors[start]))]
    while path:
        block, untried = path[-1]
        for successor in untried:
            if successor not in seen and successor in successors:
                seen.add(successor)
                path.append((successor, reversed(successors[successor])))
                break
        else:
            finished.append(block)
            path.pop()
    return finished[::-1]


def _immediate_dominators(order: list[Block], preds: Edges) -> dict[Block, Block]:
    rank = {block: position for position, block in enumerate(order)}
    # Taking the latest predecessor first keeps a join of many blocks, such as a loop's exit, linear.
    ranked_preds = [[rank[pred] for pred in reversed(preds[block])] for block in order]
    unknown = -1
    idom = [0] + [unknown] * (len(order) - 1)
    changed = True
    while changed:
        changed = False
        for position in range(1, len(order)):
            common = unknown
            for pred in ranked_preds[position]:
                if idom[pred] == unknown:
                    continue
                if common == unknown:
                    common = pred
                while pred != common:
                    if pred > common:
                        pred = idom[pred]
                    else:
                        common = idom[common]
            if idom[position] != common:
                idom[position], changed = common, True
    return {order[position]: order[idom[position]] for position in range(1, len(order))}
