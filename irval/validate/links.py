"""The links that text cannot break but a pass can: use lists, instruction lists and parents.

They are checked first, because the other rules, and the printer, follow them.
"""

from __future__ import annotations

from itertools import chain

from irval.ir import Block, CFNode, Def, Function, If, Instr, Loop, RegisterRead, RegisterWrite, Src
from irval.ir.cfg import results
from irval.validate.state import State, validate_assert


def check_links(state: State, function: Function) -> bool:
    """Returns whether it is safe to walk the function: no list is a cycle, and nothing is in two places."""
    links = _Links(state)
    end = state.node = function.end_block
    validate_assert(state, end.parent is function, "link-parent", "the end block's `parent` is not its function")
    empty = end.first is None and not end.succs
    validate_assert(state, empty, "link-end-block", "the end block must have no instructions and no successors")
    if not (links.check_tree(function) and links.check_block(end)):
        return False
    links.check_use_lists()
    return True


class _Links:
    """Collects a function's sources and results while it checks the lists that hold them."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.visited: set[CFNode | Instr] = set()
        self.srcs: set[Src] = set()
        self.values: list[tuple[Def, Instr]] = []

    def check_tree(self, function: Function) -> bool:
        state = self.state
        self.visited.add(function.end_block)
        pending: list[Function | If | Loop] = [function]
        while pending:
            owner = pending.pop()
            for node in chain.from_iterable(owner.bodies):
                state.node = node
                if not validate_assert(state, node not in self.visited, "link-parent", "this node is in two places"):
                    return False
                self.visited.add(node)
                message = "`parent` is {!r}, but it is inside {!r}"
                validate_assert(state, node.parent is owner, "link-parent", message, node.parent, owner)
                if isinstance(node, If):
                    self.check_src(node.condition, node)
                if not isinstance(node, Block):
                    pending.append(node)
                elif not self.check_block(node):
                    return False
        return True

    def check_block(self, block: Block) -> bool:
        state, rule = self.state, "link-instr"
        previous, instr = None, block.first
        while instr is not None:
            state.node = instr
            if instr in self.visited:
                message = "{!r} comes up again in {}; was it inserted twice?"
                return validate_assert(state, False, rule, message, instr, block)
            self.visited.add(instr)
            if instr.block is not block or instr.prev is not previous:
                validate_assert(state, instr.block is block, rule, "`block` is {}, but it is in {}", instr.block, block)
                message = "`prev` is {!r}, but it follows {!r}"
                validate_assert(state, instr.prev is previous, rule, message, instr.prev, previous)
            for src in instr.srcs:
                self.check_src(src, instr)
            for value in results(instr):
                self.values.append((value, instr))
            if isinstance(instr.dest, RegisterWrite):
                self.note_index(instr.dest)
            previous, instr = instr, instr.next
        state.node = block
        message = "`last` is {!r}, but it ends with {!r}"
        validate_assert(state, block.last is previous, rule, message, block.last, previous)
        return True

    def check_src(self, src: Src, user: Instr | If) -> None:
        state, rule = self.state, "link-use"
        if src in self.srcs or src.user is not user:
            message = "the `Src` that reads {} is shared with another operand, or its `user` is wrong"
            validate_assert(state, False, rule, message, src)
        elif src not in src.value.uses:
            message = "reads {}, but is not in its `uses`; change a source with `Src.set`"
            validate_assert(state, False, rule, message, src)
        self.srcs.add(src)
        if isinstance(src.value, RegisterRead):
            self.note_index(src.value)

    def note_index(self, operand: RegisterRead | RegisterWrite) -> None:
        """The index of an old register is a use, though it is in no `srcs`."""
        index = operand.access.indirect
        while index is not None and index not in self.srcs:
            self.srcs.add(index)
            index = index.value.access.indirect if isinstance(index.value, RegisterRead) else None

    def check_use_lists(self) -> None:
        state = self.state
        for value, instr in self.values:
            state.node = instr
            if value.instr is not instr:
                validate_assert(state, False, "link-def", "the `instr` of its result {} is {!r}", value, value.instr)
            for use in value.uses:
                if use.value is not value:
                    message = "the `uses` of {} include one by {!r}, which reads {} instead"
                    validate_assert(state, False, "link-use", message, value, use.user, use)
                elif use not in self.srcs:
                    message = "the `uses` of {} include one by {!r}, which is no operand in this function"
                    validate_assert(state, False, "link-use", message, value, use.user)
