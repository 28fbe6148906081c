"""Loop-invariant code motion."""

from __future__ import annotations

from bisect import bisect_right

from attrs import frozen

from irval.ir import Block, CFNode, Function, Instr, Loop
from irval.ir.effects import can_speculate
from irval.ir.rewrite import Cursor, block_of, move
from irval.passes.base import FunctionPass
from irval.passes.dead_control_flow import reachable_blocks


@frozen
class Licm(FunctionPass):
    """Move each instruction that can run speculatively out of every loop that does not change its sources."""

    def run(self, function: Function) -> bool:
        if not any(isinstance(node, Loop) for node in function.nodes()):
            return False
        reachable = reachable_blocks(function)
        blocks: list[Block] = []
        places: dict[Block, int] = {}  # Where each block is in `blocks`.
        headers: list[int] = []  # The place of the first block of each loop around the current block, outermost first.
        progress = False
        pending: list[CFNode | None] = list(reversed(function.body))  # None closes a loop.
        while pending:
            node = pending.pop()
            if node is None:
                headers.pop()
            elif isinstance(node, Block):
                places[node] = len(blocks)
                blocks.append(node)
                if headers and node in reachable:
                    progress |= _hoist(node, blocks, places, headers)
            else:
                if isinstance(node, Loop):
                    headers.append(len(blocks))
                    pending.append(None)
                for body in reversed(node.bodies):
                    pending += reversed(body)
        return progress


def _hoist(block: Block, blocks: list[Block], places: dict[Block, int], headers: list[int]) -> bool:
    """Move each instruction to just before the outermost loop that starts after all its sources are defined."""
    progress = False
    for instr in block:
        if can_speculate(instr):
            loops_around_sources = bisect_right(headers, _latest_source(instr, places))
            if loops_around_sources < len(headers):
                before_loop = blocks[headers[loops_around_sources] - 1]
                move(instr, Cursor.at_end(before_loop))
                progress = True
    return progress


def _latest_source(instr: Instr, places: dict[Block, int]) -> int:
    """The place of the last block that defines one of its sources."""
    return max((places[block_of(src.value.instr)] for src in instr.srcs if src.value.instr), default=0)
