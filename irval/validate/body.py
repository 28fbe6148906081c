"""The walk through a function's instructions, and the rules of SSA form, which it checks on the way.

This loop is where validation spends its time, so it tests for the common case and leaves all else to methods.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from irval.ir import (
    Alu,
    Block,
    Call,
    Const,
    Def,
    Deref,
    Function,
    If,
    Intrinsic,
    Jump,
    ParallelCopy,
    Phi,
    PhiSrc,
    RegisterRead,
    RegisterWrite,
    Src,
    Tex,
    Unparsed,
)
from irval.ir.cfg import results
from irval.validate.alu import check_alu
from irval.validate.calls import check_call
from irval.validate.derefs import check_deref
from irval.validate.flow import Flow
from irval.validate.intrinsics import check_intrinsic
from irval.validate.phis import check_phi, check_phi_sources
from irval.validate.registers import check_register_access
from irval.validate.state import State, validate_assert, validate_warn
from irval.validate.textures import check_tex
from irval.validate.values import BIT_SIZES, WIDTHS, check_const, check_size


class BodyChecker:
    """Checks one function's control flow, and then each of its instructions in printed order."""

    def __init__(self, state: State, function: Function) -> None:
        self.state, self.function = state, function
        self.flow = Flow(state, function)
        self.registers = set(function.registers)
        self.defining_block: dict[Def, Block] = {}
        """For each value that the walk has passed."""
        self.by_number: dict[int, Def] = {}
        self.phis: list[tuple[Phi, Block]] = []
        self.checks: dict[type, Callable[[State, Any], None]] = {
            Alu: check_alu,
            Intrinsic: check_intrinsic,
            Const: check_const,
            Deref: check_deref,
            Phi: check_phi,
            Tex: check_tex,
            Call: check_call,
            Jump: self._check_jump,
            ParallelCopy: self._define_copies,
        }

    def check(self) -> None:
        self.flow.check()
        block = self.function.end_block
        for node in self.flow.nodes:
            if isinstance(node, Block):
                block = node
                self._check_block(block)
            elif isinstance(node, If):
                self._check_if(node, block)
        for phi, block in self.phis:
            self.state.node, self.state.block = phi, block
            preds_are_right = check_phi_sources(self.state, phi, block, self.flow)
            for src in phi.srcs:
                self._check_phi_use(src, preds_are_right)

    def _check_block(self, block: Block) -> None:
        state, defining_block, by_number, checks = self.state, self.defining_block, self.by_number, self.checks
        state.block = block
        dominators: set[Block | None] = {block}  # The blocks found so far to dominate this one.
        instr = block.first
        while instr is not None:
            state.node = instr
            if type(instr) is Phi:
                self.phis.append((instr, block))
            else:
                for src in instr.srcs:
                    if defining_block.get(src.value) not in dominators and self._check_use(src, block):
                        dominators.add(defining_block[src.value])
            dest = instr.dest
            if dest is not None:
                defining_block[dest] = block
                if type(dest) is not Def or by_number.setdefault(dest.index, dest) is not dest:
                    self._check_unusual_result(dest, block)
                elif dest.num_components not in WIDTHS or dest.bit_size not in BIT_SIZES:
                    check_size(state, dest)
            if check := checks.get(type(instr)):
                check(state, instr)
            instr = instr.next

    def _check_unusual_result(self, dest: Def, block: Block) -> None:
        """A result that is a register, has a number that is taken, or comes from a parallel copy."""
        if isinstance(dest, RegisterWrite):
            for index in check_register_access(self.state, dest, self.registers):
                self._check_use(index, block)
            return
        first = self.by_number.setdefault(dest.index, dest)
        if not validate_assert(self.state, first is dest, "ssa-duplicate", "{:at} is already defined", first, at=dest):
            self.state.suspect.add(first)  # There is no telling which of the two a use means.
        check_size(self.state, dest)

    def _define_copies(self, state: State, instr: ParallelCopy) -> None:
        if (block := state.block) is not None:
            for value in results(instr):
                self.defining_block[value] = block
                self._check_unusual_result(value, block)

    def _check_use(self, src: Src, block: Block) -> bool:
        """Whether the source is a value that dominates the block."""
        home = self.defining_block.get(src.value)
        if home is None:
            self._check_unseen(src, block)
            return False
        if self.flow.dominates(home, block):
            return True
        message = "{:at} is defined in {}, which not every path to {} passes through"
        return validate_assert(self.state, False, "ssa-dominance", message, src, home, block, at=src)

    def _check_unseen(self, src: Src, block: Block) -> None:
        """A source whose value the walk has not passed: a register, or a fault."""
        state, value = self.state, src.value
        if isinstance(value, RegisterRead):
            for index in check_register_access(state, value, self.registers):
                self._check_use(index, block)
        elif value.instr is None:
            message = "{} is not defined in this function"
            validate_assert(state, self._may_have_lost_definitions, "ssa-undefined", message, src, at=src)
        elif value.instr is state.node:
            validate_assert(state, False, "ssa-order", "{} is this instruction's own result", src, at=src)
        elif value.instr.block in self.flow.implied_succs and value in results(value.instr):
            validate_assert(state, False, "ssa-order", "{:at} is used before it is defined", src, at=src)
        else:
            message = "{:at} comes from an instruction that was removed, never inserted, or is in another function"
            validate_assert(state, False, "ssa-removed", message, src, at=src)

    def _check_phi_use(self, src: PhiSrc, pred_is_right: bool) -> None:
        home, pred, flow = self.defining_block.get(src.value), src.pred, self.flow
        if home is None:
            self._check_unseen(src, pred)
        elif home is not pred and pred_is_right and pred in flow.implied_succs:
            available = flow.dominates(home, pred) and (flow.position[home] < flow.position[pred] or not flow.sound)
            message = "{:at} is defined in {}, so it is not available at the end of {}"
            validate_assert(self.state, available, "ssa-dominance", message, src, home, pred, at=src)

    def _check_if(self, node: If, block: Block) -> None:
        state, src = self.state, node.condition
        state.node = node
        home = self.defining_block.get(src.value)
        if home is None:
            self._check_unseen(src, block)
        elif home is not block:
            message = "{:at} is defined in {}, which not every path to this if passes through"
            validate_assert(state, self.flow.dominates(home, block), "condition-dominance", message, src, home, at=src)
        self._check_condition(src)

    def _check_jump(self, state: State, jump: Jump) -> None:
        message = "a {} must be the last instruction of its block"
        validate_assert(state, jump.next is None, "jump-not-last", message, jump.kind)
        for src in jump.srcs:
            self._check_condition(src)

    def _check_condition(self, src: Src) -> None:
        state, value = self.state, src.value
        if isinstance(value.instr, Deref) and isinstance(state.node, If):
            message = "{:at} is a deref, not a boolean; compare it with null instead"
            validate_assert(state, False, "deref-as-condition", message, src, at=src)
        elif value.num_components > 1:
            message = "a condition has one component, but {0:at} has {0:width}"
            validate_assert(state, False, "condition-components", message, src, at=src)
        elif value.bit_size > 1:
            lowered = value.bit_size in self._boolean_sizes
            message = "a condition is a boolean, but {0:at} has {0:bits}"
            validate_warn(state, lowered, "condition-bit-size", message, src, at=src)

    @cached_property
    def _boolean_sizes(self) -> set[int]:
        """Back ends widen booleans to 8, 16 or 32 bits. The function's comparisons show whether that has happened."""
        sizes: set[int] = set()
        has_one_bit_values = False
        for instr in self.function.instructions():
            if instr.dest is not None and instr.dest.bit_size == 1:
                has_one_bit_values = True
            if isinstance(instr, Alu) and not instr.op.startswith("b2b"):
                outputs = (signature.out for signature in self.state.signatures.alu[instr.op])
                sizes.update(out.bit_size for out in outputs if out.base == "bool")
        return sizes if has_one_bit_values else sizes | {32}

    @cached_property
    def _may_have_lost_definitions(self) -> bool:
        """Whether a definition may have been on a line that was cut off or could not be read."""
        return self.function.partial or any(
            isinstance(instr, Unparsed) and instr.dest is None for instr in self.function.instructions()
        )
