"""The control-flow graph that a function's nesting and jumps imply, and the numbering of its blocks and values."""

from __future__ import annotations

from collections.abc import Sequence

from irval.ir.nodes import UNNUMBERED, Block, CFNode, Def, Function, If, Instr, Loop, ParallelCopy, RegisterWrite

Edges = dict[Block, list[Block]]


def implied_successors(function: Function) -> Edges:
    """Where each block leads, whatever its `succs` say. Blocks come in no set order; the end block is among them.

    A `break` or `continue` outside any loop leads nowhere.
    """
    end = function.end_block
    edges: Edges = {end: []}
    # A body, then where control goes after it, on a break, and on a continue.
    pending: list[tuple[Sequence[CFNode], list[Block], list[Block], list[Block]]] = [(function.body, [end], [], [])]
    while pending:
        body, following, on_break, on_continue = pending.pop()
        for node in reversed(body):
            if isinstance(node, Block):
                jump = node.jump
                if jump is None:
                    edges[node] = list(following)
                elif jump.targets:
                    edges[node] = jump.targets[::-1]  # Mesa lists where a false condition goes first.
                else:
                    edges[node] = list({"break": on_break, "continue": on_continue}.get(jump.kind, [end]))
                following = [node]
            elif isinstance(node, If):
                pending += [(arm, following, on_break, on_continue) for arm in node.bodies]
                after = following[:1]
                following = (_entry(node.then_body) or after) + (_entry(node.else_body) or after)
            else:
                header = _entry(node.body)
                repeat = _entry(node.continue_body) or header
                pending += [(node.body, repeat, following, repeat), (node.continue_body, header, following, header)]
                following = header
    return edges


def _entry(body: Sequence[CFNode]) -> list[Block]:
    """The block that opens a body, if one does."""
    return [body[0]] if body and isinstance(body[0], Block) else []


def predecessors(blocks: Sequence[Block], successors: Edges) -> Edges:
    """The edges reversed, each list in the order of `blocks`."""
    edges: Edges = {block: [] for block in blocks}
    for block in blocks:
        for successor in dict.fromkeys(successors[block]):
            if successor in edges:
                edges[successor].append(block)
    return edges


def relink(function: Function) -> None:
    """Set every `parent`, `preds` and `succs` from the nesting and the jumps. Phis are left as they are."""
    owners: list[Function | If | Loop] = [function, *(node for node in function.nodes() if not isinstance(node, Block))]
    for owner in owners:
        for body in owner.bodies:
            for node in body:
                node.parent = owner
    blocks = [*function.blocks(), function.end_block]
    successors = implied_successors(function)
    for block, preds in predecessors(blocks, successors).items():
        block.preds, block.succs = preds, successors[block]


def results(instr: Instr) -> list[Def]:
    """The SSA values that an instruction defines."""
    if isinstance(instr, ParallelCopy):
        return [target for target in instr.targets if type(target) is Def]
    return [] if instr.dest is None or isinstance(instr.dest, RegisterWrite) else [instr.dest]


def values_in(blocks: Sequence[Block]) -> list[Def]:
    """The SSA values that the blocks define, in order."""
    return [value for block in blocks for instr in block for value in results(instr)]


def number_new(function: Function) -> None:
    """Give a number to each block and value that has none, leaving the others theirs."""
    blocks = [*function.blocks(), function.end_block]
    _number_rest(blocks)
    if any(instr.dest.index == UNNUMBERED for block in blocks for instr in block if instr.dest is not None):
        _number_rest(values_in(blocks))


def _number_rest(items: Sequence[Block | Def]) -> None:
    highest = max((item.index for item in items), default=UNNUMBERED)
    unnumbered = [item for item in items if item.index == UNNUMBERED]
    for index, item in enumerate(unnumbered, highest + 1):
        item.index = index


def renumber(function: Function) -> None:
    """Number blocks and values from 0, in printed order."""
    blocks = [*function.blocks(), function.end_block]
    for index, block in enumerate(blocks):
        block.index = index
    for index, value in enumerate(values_in(blocks)):
        value.index = index
