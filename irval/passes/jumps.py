"""Lowering of `return` and of continue constructs to plain loops, ifs and breaks."""

from __future__ import annotations

from attrs import frozen

from irval.ir import Block, Def, Function, If, Intrinsic, Jump, Loop, Src
from irval.ir.builder import Builder
from irval.ir.cfg import relink
from irval.ir.rewrite import Cursor, enclosing_loop, first_block, last_block, merge, move, remove, replace
from irval.passes.base import FunctionPass
from irval.passes.registers import TemporaryRegisters


@frozen
class LowerReturns(FunctionPass):
    """Turn each `return` into a `break` from a loop that holds the whole function and runs once.

    A `return` inside other loops sets a flag and breaks, and the flag is tested after each of those loops.
    """

    def run(self, function: Function) -> bool:
        returns = [block.jump for block in function.blocks() if block.jump and block.jump.kind == "return"]
        if not returns or is_unstructured(function):
            return False
        if returns[-1] is last_block(function.body).last:
            remove(returns.pop())
        if returns:
            _break_instead(function, returns)
        return True


def is_unstructured(function: Function) -> bool:
    """Whether a function has gotos."""
    return any(isinstance(node, Block) and node.jump is not None and bool(node.jump.targets) for node in function.body)


def _break_instead(function: Function, returns: list[Jump]) -> None:
    outermost = _wrap_in_loop(function, returns[0].line)
    registers = TemporaryRegisters(function)
    returned = registers.declare(1)
    Builder(Cursor.before(outermost), outermost.line).effect("store_reg", False, returned)
    tested = {outermost}
    for jump in returns:
        b = Builder(Cursor.after(jump), jump.line)
        loop = enclosing_loop(b.block)
        remove(jump)
        if loop is not outermost:
            b.effect("store_reg", True, returned)
        b.break_()
        while loop is not None and loop not in tested:
            tested.add(loop)
            after = Builder(Cursor.after(loop), jump.line)
            after.break_if(_load_flag(after, returned))
            loop = enclosing_loop(loop)
    registers.finish()


def _wrap_in_loop(function: Function, line: int) -> Loop:
    loop = Loop(function.body, line=line)
    if last_block(loop.body).jump is None:
        last_block(loop.body).insert(Jump("break", line=line))
    function.body = [Block(), loop, Block()]
    relink(function)
    for instr in first_block(loop.body):
        if isinstance(instr, Intrinsic) and instr.op == "decl_reg":
            move(instr, Cursor.at_end(first_block(function.body)))
    return loop


def _load_flag(b: Builder, handle: Def) -> Def:
    return b.intrinsic("load_reg", handle, bit_size=1)


@frozen
class LowerContinueConstructs(FunctionPass):
    """Move each continue construct into its loop's body.

    The construct goes last if only the body's end leads to it. Otherwise it goes first, under an if that skips it in
    the first iteration.
    """

    def run(self, function: Function) -> bool:
        loops = [node for node in function.nodes() if isinstance(node, Loop) and node.continue_body]
        if not loops:
            return False
        registers = TemporaryRegisters(function)
        for loop in loops:
            if first_block(loop.continue_body).preds == loop.body[-1:]:
                _append(loop)
            else:
                _prepend(loop, registers)
            loop.continue_body = []
        relink(function)
        registers.finish()
        return True


def _append(loop: Loop) -> None:
    end, opening = last_block(loop.body), first_block(loop.continue_body)
    for phi in opening.phis:
        replace(phi, phi.srcs[0].value)
    if end.jump is not None:
        end.jump.remove()
    merge(end, opening)
    loop.body += loop.continue_body[1:]


def _prepend(loop: Loop, registers: TemporaryRegisters) -> None:
    registers.demote_phis(first_block(loop.body))
    registers.demote_phis(first_block(loop.continue_body))
    repeating = registers.declare(1)
    Builder.before(loop).effect("store_reg", False, repeating)
    b = Builder(Cursor(Block()), loop.line)
    guard = If(Src(_load_flag(b, repeating)), loop.continue_body, [Block()], line=loop.line)
    guard.condition.attach(guard)
    b.effect("store_reg", True, repeating)
    loop.body[:0] = [b.block, guard]
