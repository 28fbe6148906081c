"""Edits that keep use lists, the control-flow graph and the predecessors of phis right.

Each edit touches only the blocks around it. A phi whose block gains a predecessor gets an undefined source for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from attrs import frozen

from irval.errors import require_type
from irval.ir.nodes import (
    UNNUMBERED,
    Alu,
    Block,
    CFNode,
    Const,
    Def,
    Function,
    If,
    Instr,
    Jump,
    Loop,
    Phi,
    PhiSrc,
    Src,
    Undef,
    walk,
)

__all__ = [
    "Cursor",
    "constant",
    "insert",
    "insert_nodes",
    "move",
    "remove",
    "replace",
    "replace_uses",
    "set_incoming",
    "set_sources",
    "undefined",
    "unwrap",
]


@frozen
class Cursor:
    """A place between instructions: in `block`, just ahead of `next`, or last if that is None."""

    block: Block
    next: Instr | None = None

    @staticmethod
    def before(node: Instr | CFNode) -> Cursor:
        """The place before an instruction, an if or a loop, or at the very start of a block."""
        if isinstance(node, Instr):
            return Cursor(block_of(node), node)
        return Cursor(node, node.first) if isinstance(node, Block) else Cursor.at_end(neighbour(node, -1))

    @staticmethod
    def after(node: Instr | CFNode) -> Cursor:
        """The place after an instruction, an if or a loop, or at the very end of a block.

        After a phi, an if or a loop, that is also after the phis that follow.
        """
        if isinstance(node, Instr):
            return Cursor.at_start(block_of(node)) if isinstance(node, Phi) else Cursor(block_of(node), node.next)
        return Cursor(node) if isinstance(node, Block) else Cursor.at_start(neighbour(node, 1))

    @staticmethod
    def at_start(where: Block | Function) -> Cursor:
        """The place at the start of a block or a function, after any phis."""
        block = where if isinstance(where, Block) else first_block(where.body)
        instr = block.first
        while isinstance(instr, Phi):
            instr = instr.next
        return Cursor(block, instr)

    @staticmethod
    def at_end(where: Block | Function) -> Cursor:
        """The place at the end of a block or a function, before any jump."""
        block = where if isinstance(where, Block) else last_block(where.body)
        return Cursor(block, block.jump)


# Finding nodes


def block_of(instr: Instr) -> Block:
    if instr.block is None:
        raise ValueError(f"{instr!r} is in no block")
    return instr.block


def _as_block(node: CFNode) -> Block:
    if not isinstance(node, Block):
        raise ValueError(f"expected a block, not {node!r}")
    return node


def first_block(body: Sequence[CFNode]) -> Block:
    return _as_block(body[0])


def last_block(body: Sequence[CFNode]) -> Block:
    return _as_block(body[-1])


class _PlaceFinder:
    """Searches outward from its last find in a long body. Edits come in order, so each then takes constant time."""

    NEAR = 32

    def __init__(self) -> None:
        self.latest = 0

    def place_of(self, node: CFNode) -> tuple[list[CFNode], int]:
        """The body that holds a node, and its position there."""
        bodies = () if node.parent is None else node.parent.bodies
        reach = self.NEAR
        while True:
            for body in bodies:
                middle = min(self.latest, len(body))
                with suppress(ValueError):
                    position = body.index(node, max(middle - reach, 0), middle + reach)
                    if len(body) > self.NEAR:
                        self.latest = position
                    return body, position
            if all(reach >= len(body) for body in bodies):
                raise ValueError(f"{node!r} is in no function")
            reach *= 4


place_of = _PlaceFinder().place_of


def neighbour(node: If | Loop, offset: int) -> Block:
    """The block before (-1) or after (1) an if or a loop."""
    body, position = place_of(node)
    return _as_block(body[position + offset])


def function_of(node: Instr | CFNode) -> Function:
    owner = (block_of(node) if isinstance(node, Instr) else node).parent
    while isinstance(owner, If | Loop):
        owner = owner.parent
    if owner is None:
        raise ValueError(f"{node!r} is in no function")
    return owner


def enclosing_loop(node: CFNode) -> Loop | None:
    owner = node.parent
    while isinstance(owner, If):
        owner = owner.parent
    return owner if isinstance(owner, Loop) else None


def constant(src: Src | Def) -> tuple[int, ...] | None:
    """The unsigned bits of each component that a source reads or a value has. None unless it is a `load_const`."""
    require_type("src", src, (Src, Def), "a Src or a Def")
    instr = (src.value if isinstance(src, Src) else src).instr
    if not isinstance(instr, Const):
        return None
    if isinstance(src, Def) or src.swizzle is None:
        return instr.values
    return tuple([instr.values[channel] for channel in src.swizzle])


# Values


def replace_uses(old: Def, new: Def, *, keep: Iterable[Instr] = ()) -> None:
    """Make every user of `old` read `new`.

    The instructions in `keep` still read `old`, and so does the one that computes `new`, unless it is a phi.
    """
    require_type("old", old, Def, "a Def")
    require_type("new", new, Def, "a Def")
    spared = {None if isinstance(new.instr, Phi) else new.instr, *keep}
    for use in list(old.uses):
        if use.user not in spared:
            use.set(new)


def replace(instr: Instr, value: Def | Src) -> None:
    """Remove an instruction and give its users `value`, which takes over its number if it has none.

    A source with a swizzle becomes a `mov`.
    """
    require_type("instr", instr, Instr, "an Instr")
    require_type("value", value, (Def, Src), "a Def or a Src")
    if instr.dest is None:
        raise ValueError(f"{instr!r} has no result to replace")
    if isinstance(value, Src):
        value = value.value if value.swizzle is None else _moved(instr, value.value, value.swizzle)
    instr.remove()
    replace_uses(instr.dest, value)
    if value.index == UNNUMBERED:
        value.index = instr.dest.index


def _moved(instr: Instr, value: Def, channels: tuple[int, ...]) -> Def:
    copy = Alu(Def(value.bit_size, len(channels)), [Src(value, channels)], "mov", line=instr.line)
    insert(Cursor.after(instr) if isinstance(instr, Phi) else Cursor.before(instr), copy)
    return copy.dest


def set_sources(instr: Instr, srcs: Sequence[Src]) -> None:
    """Give an instruction another list of sources, keeping the use lists right."""
    require_type("instr", instr, Instr, "an Instr")
    require_type("srcs", srcs, Sequence, "a list")
    for src in instr.srcs:
        src.detach()
    instr.srcs = list(srcs)
    if instr.block is not None:
        for src in srcs:
            src.attach(instr)


def set_incoming(phi: Phi | Def, pred: Block, value: Def) -> None:
    """Set what a phi yields when control comes from `pred`."""
    require_type("phi", phi, (Phi, Def), "a Phi or a Def")
    require_type("pred", pred, Block, "a Block")
    require_type("value", value, Def, "a Def")
    instr = phi.instr if isinstance(phi, Def) else phi
    if not isinstance(instr, Phi):
        raise ValueError(f"{instr!r} is not a phi")
    for src in reversed(instr.srcs):
        if src.pred is pred:
            src.set(value)
            return
    instr.srcs.append(PhiSrc(value, pred=pred))
    if instr.block is not None:
        instr.srcs[-1].attach(instr)


def undefined(function: Function, bit_size: int, num_components: int = 1, line: int = 0) -> Def:
    """Add an undefined value at the start of a function, where all of it can use the value."""
    require_type("function", function, Function, "a Function")
    value, entry = Def(bit_size, num_components), first_block(function.body)
    entry.insert(Undef(value, line=line), entry.first)
    return value


# Instructions


def insert(cursor: Cursor, instr: Instr) -> None:
    """Insert an instruction that is in no block at a cursor. A jump must come last, and redirects the block."""
    require_type("cursor", cursor, Cursor, "a Cursor")
    require_type("instr", instr, Instr, "an Instr")
    block = cursor.block
    if cursor.next is not None and cursor.next.block is not block:
        raise ValueError(f"the cursor is stale: {cursor.next!r} is no longer in {block!r}")
    if cursor.next is None and block.jump is not None:
        raise ValueError(f"nothing can follow the {block.jump.kind} that ends {block!r}")
    if isinstance(instr, Jump):
        if cursor.next is not None:
            raise ValueError(f"a {instr.kind} must end its block, but {cursor.next!r} would follow")
        redirect(block, _jump_targets(block, instr))
    block.insert(instr, cursor.next)


def move(instr: Instr, cursor: Cursor) -> None:
    """Move an instruction to a cursor. Its result keeps its users."""
    require_type("instr", instr, Instr, "an Instr")
    require_type("cursor", cursor, Cursor, "a Cursor")
    if cursor.next is not instr:
        remove(instr)
        insert(cursor, instr)


def remove(node: Instr | If | Loop) -> None:
    """Remove an instruction, or an if or a loop with all that it holds.

    The users of a removed instruction are left to the caller. What still reads a value from inside a removed if or
    loop, or from a phi that follows it, reads an undefined value.
    """
    require_type("node", node, (Instr, If, Loop), "an Instr, an If or a Loop")
    if isinstance(node, Instr):
        block = block_of(node)
        node.remove()
        if isinstance(node, Jump):
            redirect(block, _fall_through(block))
    else:
        unwrap(node, [])


# Edges


def _jump_targets(block: Block, jump: Jump) -> list[Block]:
    if jump.kind in ("return", "halt", "abort"):
        return [function_of(block).end_block]
    if jump.kind not in ("break", "continue"):
        return list(jump.targets)
    loop = enclosing_loop(block)
    if loop is None:
        raise ValueError(f"{jump.kind} outside a loop")
    return [neighbour(loop, 1) if jump.kind == "break" else first_block(loop.continue_body or loop.body)]


def _entries(node: CFNode) -> list[Block]:
    """The blocks at which control enters a node."""
    if isinstance(node, Block):
        return [node]
    return [first_block(body) for body in (node.bodies if isinstance(node, If) else [node.body])]


def _fall_through(block: Block) -> list[Block]:
    body, position = place_of(block)
    owner = block.parent
    if position + 1 < len(body):
        return _entries(body[position + 1])
    if isinstance(owner, If):
        return [neighbour(owner, 1)]
    if isinstance(owner, Loop):
        return [first_block(owner.continue_body if owner.continue_body and body is owner.body else owner.body)]
    return [function_of(block).end_block]


def implied_edges(block: Block) -> list[Block]:
    """Where a block leads, by its jump or else by its place."""
    return _fall_through(block) if block.jump is None else _jump_targets(block, block.jump)


def redirect(block: Block, successors: list[Block]) -> None:
    """Change where a block leads, and the phis at either end."""
    for lost in dict.fromkeys(block.succs):
        if lost not in successors and block in lost.preds:
            lost.preds.remove(block)
            for phi in lost.phis:
                set_sources(phi, [src for src in phi.srcs if src.pred is not block])
    for gained in dict.fromkeys(successors):
        if gained not in block.succs:
            gained.preds.append(block)
            for phi in gained.phis:
                if all(src.pred is not block for src in phi.srcs):
                    value = undefined(function_of(gained), phi.dest.bit_size, phi.dest.num_components, phi.line)
                    set_incoming(phi, block, value)
    block.succs = successors


def hand_over_edges(old: Block, new: Block) -> None:
    """Give the successors of `old` to `new`, which has none."""
    new.succs, old.succs = old.succs, []
    for successor in new.succs:
        successor.preds = [new if pred is old else pred for pred in successor.preds]
        for phi in successor.phis:
            for src in phi.srcs:
                if src.pred is old:
                    src.pred = new


def _move_tail(first: Instr | None, target: Block) -> None:
    """Append an instruction and all that follow it in its block to `target`."""
    if first is None:
        return
    source = block_of(first)
    last, source.last = source.last, first.prev
    if first.prev is None:
        source.first = None
    else:
        first.prev.next = None
    first.prev = target.last
    if target.last is None:
        target.first = first
    else:
        target.last.next = first
    target.last = last
    instr: Instr | None = first
    while instr is not None:
        instr.block, instr = target, instr.next


def merge(block: Block, following: Block) -> None:
    """Move the instructions and edges of `following`, which has no phis, to `block`. The caller mends the body."""
    redirect(block, [])
    _move_tail(following.first, block)
    hand_over_edges(following, block)
    following.parent = None


# Control flow


def insert_nodes(cursor: Cursor, nodes: Sequence[CFNode]) -> Cursor:
    """Insert a detached body, such as `clone_region` makes, and return the place after it.

    The body begins and ends with a block. The first joins what is before the cursor, and the last what is after it.
    """
    require_type("cursor", cursor, Cursor, "a Cursor")
    require_type("nodes", nodes, Sequence, "a list")
    head, opening, closing = cursor.block, first_block(nodes), last_block(nodes)
    if len(nodes) > 1 and (isinstance(cursor.next, Phi) or (cursor.next is None and head.jump is not None)):
        raise ValueError("control flow cannot go before a phi or after a jump")
    if len(nodes) == 1:
        for instr in opening:
            instr.remove()
            insert(cursor, instr)
        return cursor
    if opening.jump is not None or (closing.jump is not None and cursor.next is not None):
        raise ValueError("a jump must end its body")
    body, position = place_of(head)
    body[position + 1 : position + 1] = nodes[1:]
    inner = _adopt(nodes[1:], head.parent)
    _move_tail(cursor.next, closing)
    hand_over_edges(head, closing)
    _move_tail(opening.first, head)
    for phi in _entries(nodes[1])[0].phis:
        for src in phi.srcs:
            if src.pred is opening:
                src.pred = head
    for block in (head, *inner):
        redirect(block, implied_edges(block))
    return Cursor(closing, cursor.next)


def _adopt(nodes: Sequence[CFNode], parent: Function | If | Loop | None) -> list[Block]:
    """Set the parents in a detached body and register its conditions. Returns its blocks, with their edges cleared."""
    blocks = []
    for node in nodes:
        node.parent = parent
    for node in walk(nodes):
        if isinstance(node, Block):
            node.preds, node.succs = [], []
            blocks.append(node)
            continue
        for body in node.bodies:
            for child in body:
                child.parent = node
        if isinstance(node, If):
            node.condition.attach(node)
    return blocks


def unwrap(node: If | Loop, kept: list[CFNode]) -> None:
    """Replace an if or a loop by `kept`: one of its bodies, or `[]` for nothing.

    If the kept body ends in a jump, what followed the node is removed too. The body of a loop must have no `break` or
    `continue` of that loop.
    """
    require_type("node", node, (If, Loop), "an If or a Loop")
    require_type("kept", kept, list, "a list")
    function = function_of(node)
    body, position = place_of(node)
    before, after = _as_block(body[position - 1]), _as_block(body[position + 1])
    for phi in after.phis:
        values = [src.value for src in phi.srcs if kept and src.pred is kept[-1]]
        replace(phi, values[0] if values else undefined(function, phi.dest.bit_size, phi.dest.num_components, phi.line))
    if isinstance(node, If):
        node.condition.detach()
    redirect(before, [])
    dropped = [inner for arm in node.bodies if arm is not kept for inner in arm]
    if kept and last_block(kept).jump is not None:
        dropped += body[position + 1 :]
        del body[position + 1 :]
    elif kept:
        merge(last_block(kept), after)
    merge(before, first_block(kept) if kept else after)
    for inner in kept[1:]:
        inner.parent = node.parent
    body[position : position + 2] = kept[1:]
    node.parent = None
    discard(function, dropped)


def discard(function: Function, nodes: Sequence[CFNode]) -> None:
    """Withdraw the edges and the uses of nodes that are leaving their function. The caller mends the body."""
    values = []
    for node in walk(nodes):
        node.parent = None
        if isinstance(node, If):
            node.condition.detach()
        elif isinstance(node, Block):
            redirect(node, [])
            for instr in node:
                instr.remove()
                if instr.dest is not None:
                    values.append((instr.dest, instr.line))
    for value, line in values:
        if value.uses:
            replace_uses(value, undefined(function, value.bit_size, value.num_components, line))
