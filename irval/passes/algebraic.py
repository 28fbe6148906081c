"""Applying a table of algebraic rules."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from attrs import frozen

from irval.ir import Alu, Const, Instr, Src
from irval.ir.builder import Builder, Value, swizzle, to_bits
from irval.ir.rewrite import constant, replace
from irval.passes.base import InstrPass
from irval.passes.constant_folding import fold_alu
from irval.passes.cse import COMMUTATIVE
from irval.passes.rules import EXACT, INEXACT, Expression, Rule

_EITHER_WAY = COMMUTATIVE | {"fadd", "fmul", "fmin", "fmax"}
_CONSTANT = "constant"


@frozen(eq=False)
class Algebraic(InstrPass):
    """Rewrite by the rules. Those in `inexact` spare an instruction that is `exact` or must preserve anything."""

    rules: tuple[Rule, ...] = EXACT
    inexact: tuple[Rule, ...] = ()

    def rewrite(self, instr: Instr) -> bool:
        if not isinstance(instr, Alu):
            return False
        for pattern, rule, inexact in _candidates(self, instr.op, tuple([_kind(src) for src in instr.srcs])):
            match = _Match(inexact)
            if match.operation(pattern, instr, None) and all(ok(match.bound[v]) for v, ok in rule.where.items()):
                b = Builder.before(instr)
                result = match.build(b, rule.result)
                if isinstance(result, int | float):
                    result = b.const([result] * instr.dest.num_components, instr.dest.bit_size)
                replace(instr, b.value(result))
                return True
        return False


FAST_MATH = Algebraic(inexact=INEXACT)


def _kind(src: Src) -> str:
    source = src.value.instr
    if isinstance(source, Alu):
        return source.op
    return _CONSTANT if isinstance(source, Const) else ""


@lru_cache(maxsize=8192)
def _candidates(table: Algebraic, op: str, kinds: tuple[str, ...]) -> list[tuple[tuple[Expression, ...], Rule, bool]]:
    """The patterns that could match an opcode whose sources are of these kinds."""
    return [
        (pattern, rule, inexact)
        for rules, inexact in ((table.rules, False), (table.inexact, True))
        for rule in rules
        if rule.pattern[0] == op and len(rule.pattern) == len(kinds) + 1
        for pattern in dict.fromkeys(_orders(rule.pattern))
        if isinstance(pattern, tuple) and all(map(_could_be, pattern[1:], kinds))
    ]


def _could_be(operand: Expression, kind: str) -> bool:
    return isinstance(operand, str) or kind == (operand[0] if isinstance(operand, tuple) else _CONSTANT)


def _orders(expression: Expression) -> Iterator[Expression]:
    """The expression with the operands of its commutative opcodes in every order."""
    if not isinstance(expression, tuple):
        yield expression
        return
    op = expression[0]
    for operands in product(*map(_orders, expression[1:])):
        yield (op, *operands)
        if op in _EITHER_WAY:
            yield (op, *reversed(operands))


class _Match:
    def __init__(self, inexact: bool) -> None:
        self.inexact = inexact
        self.bound: dict[str, Src] = {}

    def operation(self, pattern: tuple[Expression, ...], alu: Alu, channels: tuple[int, ...] | None) -> bool:
        """`channels` are those of its result that the instruction being rewritten reads."""
        if alu.op != pattern[0] or (self.inexact and (alu.exact or alu.fp_math)):
            return False
        for operand, src in zip(pattern[1:], alu.srcs, strict=True):
            if not self.operand(operand, src if channels is None else swizzle(src, channels)):
                return False
        return True

    def operand(self, pattern: Expression, src: Src) -> bool:
        if isinstance(pattern, str):
            earlier = self.bound.setdefault(pattern, src)
            return earlier.value is src.value and earlier.swizzle == src.swizzle
        if isinstance(pattern, tuple):
            source = src.value.instr
            return isinstance(source, Alu) and self.operation(pattern, source, src.swizzle)
        bits = constant(src)
        return bits is not None and set(bits) == {to_bits(pattern, src.value.bit_size)}

    def build(self, b: Builder, expression: Expression) -> Value:
        if isinstance(expression, str):
            return self.bound[expression]
        if not isinstance(expression, tuple):
            return expression
        result = b.alu(str(expression[0]), *[self.build(b, operand) for operand in expression[1:]])
        assert isinstance(result.instr, Alu)
        fold_alu(result.instr)
        return result
