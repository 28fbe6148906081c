"""Simplifying a function that has gotos in place of ifs and loops, as OpenCL kernels do at first."""

from __future__ import annotations

from irval.ir import Block, Function, Jump
from irval.ir.rewrite import block_of, discard, function_of, merge, redirect, replace, set_sources
from irval.passes.dead_control_flow import reachable_blocks


def decide(side: int, jump: Jump) -> None:
    """Make a `goto_if` always take one side, and drop the blocks that nothing then reaches."""
    function = function_of(jump)
    jump.kind, jump.targets = "goto", [jump.targets[side]]
    set_sources(jump, [])
    redirect(block_of(jump), list(jump.targets))
    _keep_only(function, reachable_blocks(function))


def join(jump: Jump) -> None:
    """Append the target of a `goto` to its block, if nothing else leads there."""
    block, target, function = block_of(jump), jump.targets[0], function_of(jump)
    if target.preds == [block] and target not in (block, function.end_block):
        for phi in target.phis:
            replace(phi, phi.srcs[0].value)
        jump.remove()
        merge(block, target)
        function.body.remove(target)


def _keep_only(function: Function, blocks: set[Block]) -> None:
    lost = [node for node in function.body if node not in blocks]
    function.body = [node for node in function.body if node in blocks]
    discard(function, lost)
