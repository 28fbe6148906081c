"""Control flow: the nesting is well formed, jumps are where they may be, and edges say what the nesting implies."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from irval.ir import Block, CFNode, Dominance, Function, If, Jump, Loop, Unparsed
from irval.ir.cfg import Edges, implied_successors, predecessors
from irval.validate.state import State, validate_assert, validate_warn

_GOTOS = ("goto", "goto_if")


class _Body(NamedTuple):
    """A list of nodes, and where it stands in the nesting."""

    nodes: Sequence[CFNode]
    owner: Function | If | Loop
    loop: Loop | None = None
    """The innermost loop that holds it."""
    in_continue: bool = False
    """Whether it is in the continue construct of the innermost loop."""


def _inner_bodies(node: If | Loop, outer: _Body) -> list[_Body]:
    if isinstance(node, If):
        return [_Body(arm, node, outer.loop, outer.in_continue) for arm in (node.else_body, node.then_body)]
    bodies = [_Body(node.body, node, loop=node)]
    if node.continue_body:
        bodies.append(_Body(node.continue_body, node, loop=node, in_continue=True))
    return bodies


class Flow:
    """The graph of one function, which `check` compares with its nesting."""

    def __init__(self, state: State, function: Function) -> None:
        self.state, self.function = state, function
        self.nodes = list(function.nodes())
        self.blocks = [node for node in self.nodes if isinstance(node, Block)]
        self.all_blocks = [*self.blocks, function.end_block]
        self.implied_succs = implied_successors(function)
        self.doubtful: set[Block] = set()
        """Blocks whose `succs` are wrong or unknown. Nothing more is said about the edges that leave them."""
        self._last_sibling: dict[Block, CFNode] = {}
        self.well_nested = not function.partial
        """Whether blocks surround each if and loop, so that the nesting says where each block leads."""
        self.sound = self.well_nested
        """Whether the edges, too, are all right."""
        only_blocks = len(self.blocks) == len(self.nodes)
        self.structured = not (only_blocks and any(block.jump and block.jump.kind in _GOTOS for block in self.blocks))

    def check(self) -> None:
        before = self.state.failures
        self._check_nesting()
        if self.well_nested:
            for block in self.blocks:
                if block.succs != self.implied_succs[block] or not self.structured or not block.succs:
                    self._check_successors(block)
            self._check_predecessors()
        self.sound = self.state.failures == before and not self.doubtful and self.well_nested
        if self.sound and not self.structured:
            self._check_order()

    @cached_property
    def implied_preds(self) -> Edges:
        return predecessors(self.all_blocks, self.implied_succs)

    @cached_property
    def position(self) -> dict[CFNode, int]:
        return {block: position for position, block in enumerate(self.all_blocks)}

    @cached_property
    def dominance(self) -> Dominance:
        return Dominance(self.function)

    @cached_property
    def _implied_dominance(self) -> Dominance:
        return Dominance(self.function, self.implied_succs)

    def dominates(self, above: Block, below: Block) -> bool:
        """Whether `above` dominates `below`, by the edges or by the nesting. Their disagreement has its own error."""
        if self.sound and self.structured:
            # A block dominates the rest of its own body. That settles most uses without building the tree.
            position = self.position
            if position[above] <= position.get(below, -1) <= position[self._last_sibling[above]]:
                return True
        if not self.well_nested or self.dominance.dominates(above, below):
            return True
        return bool(self.doubtful) and self._implied_dominance.dominates(above, below)

    def _check_nesting(self) -> None:
        pending = [_Body(self.function.body, self.function)]
        while pending:
            body = pending.pop()
            after_block = False
            for node in body.nodes:
                if isinstance(node, Block):
                    if after_block and self.structured:
                        self._report_adjacent(node)
                    if isinstance(node.last, Jump):
                        self._check_jump(node, node.last, body)
                    self._last_sibling[node] = body.nodes[-1]
                    after_block = True
                else:
                    if not after_block:
                        self._report_missing_block(node, "a block must come before each if and loop")
                    pending += _inner_bodies(node, body)
                    after_block = False
            if not after_block:
                last = body.nodes[-1] if body.nodes else body.owner
                self._report_missing_block(last, "each body must end with a block")

    def _report_missing_block(self, node: CFNode | Function, message: str) -> None:
        self.state.node = node
        validate_assert(self.state, self.function.partial, "block-missing", message)
        self.well_nested = False

    def _report_adjacent(self, block: Block) -> None:
        self.state.node = block
        message = "{} directly follows another block; without gotos, an if or a loop must stand between them"
        previous = self.blocks[self.position[block] - 1]
        may_be_misread = self.function.partial or isinstance(previous.last, Unparsed)
        validate_assert(self.state, may_be_misread, "block-adjacent", message, block)

    def _check_jump(self, block: Block, jump: Jump, body: _Body) -> None:
        state, kind = self.state, jump.kind
        state.node = jump
        if kind in _GOTOS:
            message = "a function with an if or a loop cannot have a goto"
            leads_somewhere = validate_assert(state, not self.structured, "goto-in-structured", message)
            for target in jump.targets:
                known = target in self.implied_succs or self.function.partial
                leads_somewhere &= validate_assert(
                    state, known, "goto-target", "{} is not a block of this function", target
                )
        else:
            outside = kind in ("break", "continue") and body.loop is None and not self.function.partial
            leads_somewhere = validate_assert(state, not outside, "jump-outside-loop", "this {} is not in a loop", kind)
            message = "a continue construct may be left only by break, not by {}"
            validate_assert(state, kind == "break" or not body.in_continue, "jump-in-continue", message, kind)
            stranded = kind == "continue" and body.loop and not body.loop.continue_body and not self.function.partial
            message = "this continue is in a loop that has no continue construct"
            validate_assert(state, not stranded, "continue-without-construct", message)
        if not leads_somewhere:
            self.doubtful.add(block)

    def _check_successors(self, block: Block) -> None:
        if block in self.doubtful:
            return
        # A jump that could not be read, or that is not last, already has its error.
        has_bad_jump = block.jump is None and any(isinstance(instr, Jump | Unparsed) for instr in block)
        if has_bad_jump or not self._has_right_successors(block):
            self.doubtful.add(block)

    def _has_right_successors(self, block: Block) -> bool:
        state, stated, implied, jump = self.state, block.succs, self.implied_succs[block], block.jump
        state.node, line = block, block.succs_line
        if jump is None and not self.structured:
            message = "{} must end in a jump, since the function has gotos"
            return validate_assert(state, False, "goto-missing", message, block, at=line)
        if len(stated) == 2 and stated[0] is stated[1]:
            message = "{} has {} as both of its successors"
            return validate_assert(state, False, "block-successors", message, block, stated[0], at=line)
        if stated == implied:
            return True
        has_extra = len(stated) == 2 and stated[:1] == implied and stated[1] in self.implied_succs
        if has_extra and self._may_have_second(block):
            message = "{} lists {} as a second successor, which it never reaches"
            validate_warn(state, False, "block-extra-successor", message, block, stated[1], at=line)
            return True
        if jump is not None:
            state.node = jump
            message = "this {} leads to {}, but the successors of {} are: {}"
            return validate_assert(state, False, "jump-successor", message, jump.kind, implied, block, stated)
        message = "{} leads to {}, but its successors are: {}"
        return validate_assert(state, False, "block-successors", message, block, implied, stated, at=line)

    @staticmethod
    def _may_have_second(block: Block) -> bool:
        """Mesa looks only at the first successor of a goto, and of the last block of a loop."""
        if block.jump is not None:
            return block.jump.kind == "goto"
        return isinstance(block.parent, Loop) and any(body and body[-1] is block for body in block.parent.bodies)

    def _check_predecessors(self) -> None:
        state = self.state
        incoming: Edges = {block: [] for block in self.all_blocks}
        for block in self.blocks:
            for successor in block.succs:
                if successor in incoming:
                    incoming[successor].append(block)
        for block, expected in incoming.items():
            if block.preds == expected:
                continue
            state.node, stated, leading = block, set(block.preds), set(expected)
            # Where the text gave no list, it was filled in from the nesting, which knows of no second successor.
            unstated = state.shader.source is not None and not block.preds_line
            missing = [pred for pred in expected if pred not in stated and pred not in self.doubtful]
            if unstated:
                missing = [pred for pred in missing if block in self.implied_succs[pred]]
            extra = [pred for pred in block.preds if pred not in leading and pred not in self.doubtful]
            message = "the predecessors of {} name a block twice"
            once = len(stated) == len(block.preds) or len(leading) < len(expected)
            validate_assert(state, once, "block-predecessors", message, block, at=block.preds_line)
            message = "{} is reached from {}, which its predecessors leave out"
            validate_assert(state, not missing, "block-predecessors", message, block, missing, at=block.preds_line)
            message = "the predecessors of {} include {}, which does not lead there"
            validate_assert(state, not extra, "block-predecessors", message, block, extra, at=block.preds_line)
        if self.blocks and (entering := [pred for pred in incoming[self.blocks[0]] if pred not in self.doubtful]):
            start = state.node = self.blocks[0]
            message = "nothing may lead to the first block, but {} does"
            validate_assert(state, False, "block-start-predecessor", message, entering, at=start.preds_line)

    def _check_order(self) -> None:
        """Mesa wants the reverse post-order of a search that takes each block's first successor first."""
        state = self.state
        order = Dominance(self.function, {block: block.succs[::-1] for block in self.all_blocks}).order
        order = [block for block in order if block is not self.function.end_block]
        reached = set(order)
        for block in self.blocks:
            state.node = block
            if not validate_assert(state, block in reached, "goto-block-order", "no path leads to {}", block):
                return
        for block, wanted in zip(self.blocks, order, strict=True):
            state.node = block
            message = "with gotos, blocks go in reverse post-order, which puts {:at} here, ahead of {}"
            if not validate_assert(state, block is wanted, "goto-block-order", message, wanted, block):
                return
