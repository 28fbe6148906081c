"""Small ifs to selects."""

from __future__ import annotations

from attrs import frozen

from irval.ir import Alu, Block, CFNode, Const, Deref, Function, If, Instr, Phi, Undef, ops
from irval.ir.builder import Builder
from irval.ir.effects import can_speculate
from irval.ir.rewrite import Cursor, move, remove, replace
from irval.passes.base import FunctionPass

_SELECTS = {1: "bcsel", 8: "b8csel", 16: "b16csel", 32: "b32csel"}
_SLOW_COST = 4
_SLOW = frozenset(
    {"idiv", "udiv", "imod", "umod", "irem", "fdiv", "fmod", "frem", "frcp", "frsq", "fsqrt"}
    | {"fsin", "fcos", "fexp2", "flog2", "fpow"}
)


@frozen
class IfToSelect(FunctionPass):
    """Run both branches of a small if that has no effects, and select between their results.

    An if that is marked `flatten` may be of any size. One marked `don't flatten` stays.
    """

    limit: int = 8
    """The most that both branches may cost. Constants and copies are free, a division or the like is 4, the rest 1."""

    def run(self, function: Function) -> bool:
        flattened = [self.flatten(node) for node in _inner_first(function)]
        return any(flattened)

    def flatten(self, node: If) -> bool:
        then_block, else_block = node.then_body[0], node.else_body[0]
        if not isinstance(then_block, Block) or not isinstance(else_block, Block):
            return False
        if len(node.then_body) > 1 or len(node.else_body) > 1 or node.control == "don't flatten":
            return False
        instrs = [*then_block, *else_block]
        if not all(map(can_speculate, instrs)):
            return False
        if node.control != "flatten" and sum(map(_cost, instrs)) > self.limit:
            return False
        condition, phis = node.condition.value, then_block.succs[0].phis
        if condition.bit_size not in _SELECTS or any(map(_joins_derefs, phis)):
            return False
        above = Cursor.at_end(then_block.preds[0])
        for instr in instrs:
            move(instr, above)
        for phi in phis:
            incoming = {src.pred: src.value for src in phi.srcs}
            b = Builder(above, phi.line)
            replace(phi, b.alu(_SELECTS[condition.bit_size], condition, incoming[then_block], incoming[else_block]))
        remove(node)
        return True


def _joins_derefs(phi: Phi) -> bool:
    return any(isinstance(src.value.instr, Deref) for src in phi.srcs)


def _cost(instr: Instr) -> int:
    if not isinstance(instr, Alu):
        return 0 if isinstance(instr, Const | Undef) else 1
    if ops.alu(instr.op).kind == "move":
        return 0
    return instr.dest.num_components * (_SLOW_COST if instr.op in _SLOW else 1)


def _inner_first(function: Function) -> list[If]:
    """Every if, after those that it holds and those before it."""
    found = []
    pending: list[CFNode] = list(function.body)
    while pending:
        node = pending.pop()
        if isinstance(node, If):
            found.append(node)
        if not isinstance(node, Block):
            for body in node.bodies:
                pending += body
    return found[::-1]
