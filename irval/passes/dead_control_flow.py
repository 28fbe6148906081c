"""Removal of control flow that is decided, unreachable or without effect."""

from __future__ import annotations

from attrs import define, frozen

from irval.ir import Block, CFNode, Function, If, Instr, Jump, Loop, Phi
from irval.ir.effects import freedom
from irval.ir.ops.records import Freedom
from irval.ir.rewrite import constant, discard, first_block, last_block, merge, remove, replace, unwrap
from irval.passes.base import FunctionPass


@frozen
class DeadControlFlow(FunctionPass):
    """Remove constant ifs, unreachable code, loops that never repeat, and ifs and loops that do nothing.

    As in Mesa, a loop that has a way out and no effect is taken to end.
    """

    def run(self, function: Function) -> bool:
        if len(function.body) == 1:
            return False
        return _unwrap_decided(function) | _trim_unreachable(function) | _remove_idle(function)


def _constructs(function: Function) -> list[If | Loop]:
    return [node for node in function.nodes() if not isinstance(node, Block)]


def _unwrap_decided(function: Function) -> bool:
    progress = False
    for node in _constructs(function):
        if node.parent is None:  # It was removed with a construct around it.
            continue
        if isinstance(node, Loop):
            progress |= _unwrap_loop_that_runs_once(node)
        elif (condition := constant(node.condition)) is not None:
            unwrap(node, node.then_body if condition[0] else node.else_body)
            progress = True
    return progress


def _unwrap_loop_that_runs_once(loop: Loop) -> bool:
    """Replace a loop with its body, if its only jump is a `break` at its very end."""
    header, end = first_block(loop.body), last_block(loop.body)
    if end.jump is None or end.jump.kind != "break" or len(header.preds) > 1 or end.succs[0].preds != [end]:
        return False
    for phi in header.phis:
        replace(phi, phi.srcs[0].value)
    end.jump.remove()  # The edge stays, as the block now runs on into what follows the loop.
    unwrap(loop, loop.body)
    return True


def reachable_blocks(function: Function) -> set[Block]:
    pending = [first_block(function.body)]
    reached = set(pending)
    while pending:
        for successor in pending.pop().succs:
            if successor not in reached:
                reached.add(successor)
                pending.append(successor)
    return reached


def _trim_unreachable(function: Function) -> bool:
    """Cut each body's unreachable end down to one block that holds at most a jump."""
    reached = reachable_blocks(function)
    constructs = _constructs(function)
    if not constructs:  # Then it is a list of blocks with gotos.
        return False
    progress = False
    owners: list[Function | If | Loop] = [function, *constructs]
    for owner in owners:
        if not isinstance(owner, Function) and owner.parent is None:
            continue
        for body in owner.bodies:
            for position, node in enumerate(body):
                if isinstance(node, Block) and node not in reached:
                    progress |= _trim(function, body, position)
                    break
    return progress


def _trim(function: Function, body: list[CFNode], start: int) -> bool:
    first, last = first_block(body[start:]), last_block(body)
    ends = [first] if first is last else [first, last]
    dead = [instr for block in ends for instr in block if not isinstance(instr, Jump)]
    if first is last and not dead:
        return False
    dead_block = Block()  # `discard` takes nodes, so the dead instructions get a block of their own.
    for instr in dead:
        instr.remove()
        dead_block.insert(instr)
    discard(function, [dead_block, *body[start + 1 : -1]])
    if first is not last:
        merge(first, last)
        del body[start + 1 :]
    return True


@define
class _Summary:
    """What a node holds, at any depth. The numbers are the places of nodes in printed order."""

    first: int
    last: int
    first_use: int
    last_use: int
    """The first and the last node that uses one of its values."""
    freedom: Freedom = Freedom.SPECULATE
    """The least among its instructions."""
    jumps_out: bool = False
    """Whether it holds a `break` or `continue` of a loop around it."""

    def include(self, other: _Summary) -> None:
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.first_use, self.last_use = min(self.first_use, other.first_use), max(self.last_use, other.last_use)
        self.freedom = min(self.freedom, other.freedom)
        self.jumps_out |= other.jumps_out


def _remove_idle(function: Function) -> bool:
    """Remove each if and loop that has no effect, and none of whose values is used outside it."""
    nodes = list(function.nodes())
    places = {node: place for place, node in enumerate(nodes)}
    summaries: dict[object, _Summary] = {}
    idle = []
    for node in reversed(nodes):
        if isinstance(node, Block):
            if node.parent is function:
                continue
            summary = _summarize(node, places)
        else:
            summary = summaries[node]
            after = first_block([nodes[summary.last + 1]])
            if isinstance(node, Loop):
                summary.jumps_out = False
                # A loop that cannot end, or that waits for another invocation, has an effect.
                if not after.preds or summary.freedom < Freedom.REORDER:
                    summary.freedom = Freedom.NONE
            used_outside = summary.first_use < summary.first or summary.last_use > summary.last
            has_effect = summary.freedom is Freedom.NONE
            if not has_effect and not (summary.jumps_out or used_outside or isinstance(after.first, Phi)):
                idle.append(node)
        summaries.setdefault(node.parent, summary).include(summary)
    for node in reversed(idle):
        if node.parent is not None:
            remove(node)
    return bool(idle)


def _summarize(block: Block, places: dict[CFNode, int]) -> _Summary:
    here = places[block]
    summary = _Summary(here, here, here, here)
    for instr in block:
        if isinstance(instr, Jump) and instr.kind in ("break", "continue"):
            summary.jumps_out = True
        elif not isinstance(instr, Phi):
            summary.freedom = min(summary.freedom, freedom(instr))
        if summary.freedom is Freedom.NONE:
            break
        if instr.dest is None:
            continue
        for use in instr.dest.uses:
            user = use.user.block if isinstance(use.user, Instr) else use.user
            if user is not block and user is not None:
                summary.first_use = min(summary.first_use, places[user])
                summary.last_use = max(summary.last_use, places[user])
    return summary
