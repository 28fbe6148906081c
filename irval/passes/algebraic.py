"""Applying a table of algebraic rules."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Self

from attrs import evolve, field, frozen

from irval.ir import Alu, Const, Instr, Shader, Src, ops
from irval.ir.builder import Builder, Value, swizzle, to_bits
from irval.ir.float_controls import NO_CONTROLS, FloatControls, float_controls
from irval.ir.rewrite import constant, replace
from irval.passes.base import InstrPass
from irval.passes.constant_folding import fold_alu
from irval.passes.rules import EXACT, INEXACT, Expression, Rule

_CONSTANT = "constant"


@frozen(eq=False)
class Algebraic(InstrPass):
    """Rewrite ALU instructions by a table of rules.

    The rules in `inexact` may change a result's bits, so they skip an instruction marked `exact` or `preserve:`,
    and floats of a size that the header has controls for.
    """

    rules: tuple[Rule, ...] = EXACT
    inexact: tuple[Rule, ...] = ()
    controls: FloatControls = field(default=NO_CONTROLS, kw_only=True, repr=False)
    """Calling the pass on a shader takes these from its header."""

    def for_shader(self, shader: Shader) -> Self:
        controls = float_controls(shader)
        return self if controls == self.controls else evolve(self, controls=controls)

    def rewrite(self, instr: Instr) -> bool:
        if not isinstance(instr, Alu):
            return False
        for pattern, rule, inexact in _candidates(self, instr.op, tuple([_kind(src) for src in instr.srcs])):
            if isinstance(rule.result, str) and _flushes_result(instr, self.controls):
                continue  # What the variable stands for may be denormal.
            match = _Match(inexact, self.controls)
            if match.operation(pattern, instr, None) and match.satisfies(rule):
                b = Builder.before(instr)
                result = match.build(b, rule.result)
                if isinstance(result, int | float):
                    result = b.const([result] * instr.dest.num_components, instr.dest.bit_size)
                replace(instr, b.value(result))
                return True
        return False


FAST_MATH = Algebraic(inexact=INEXACT)


class _Candidate(NamedTuple):
    pattern: tuple[Expression, ...]
    """The rule's pattern, with its operands in one of their orders."""
    rule: Rule
    inexact: bool


def _flushes_result(alu: Alu, controls: FloatControls) -> bool:
    return alu.dest.bit_size in controls.flush and ops.alu(alu.op).signature.out.base == "float"


def _kind(src: Src) -> str:
    """What makes a source: an opcode, a constant, or something that only a variable of a pattern can match."""
    source = src.value.instr
    if isinstance(source, Alu):
        return source.op
    return _CONSTANT if isinstance(source, Const) else ""


@lru_cache(maxsize=8192)
def _candidates(table: Algebraic, op: str, kinds: tuple[str, ...]) -> list[_Candidate]:
    """The patterns that could match an opcode whose sources are of these kinds."""
    found = []
    for rules, inexact in ((table.rules, False), (table.inexact, True)):
        for rule in rules:
            if rule.pattern[0] != op or len(rule.pattern) != len(kinds) + 1:
                continue
            for pattern in dict.fromkeys(_orders(rule.pattern)):
                if isinstance(pattern, tuple) and all(map(_could_be, pattern[1:], kinds)):
                    found.append(_Candidate(pattern, rule, inexact))
    return found


def _could_be(operand: Expression, kind: str) -> bool:
    if isinstance(operand, str):
        return True
    return kind == (operand[0] if isinstance(operand, tuple) else _CONSTANT)


def _orders(expression: Expression) -> Iterator[Expression]:
    """The expression with the operands of its commutative opcodes in every order."""
    if not isinstance(expression, tuple):
        yield expression
        return
    op = expression[0]
    for operands in product(*map(_orders, expression[1:])):
        yield (op, *operands)
        if len(operands) == 2 and ops.alu(str(op)).commutative:
            yield (op, *reversed(operands))


class _Match:
    """One attempt to match a pattern. `bound` has the source that each variable of the pattern stands for."""

    def __init__(self, inexact: bool, controls: FloatControls) -> None:
        self.inexact, self.controls = inexact, controls
        self.bound: dict[str, Src] = {}

    def operation(self, pattern: tuple[Expression, ...], alu: Alu, channels: tuple[int, ...] | None) -> bool:
        """`channels` are those of its result that the instruction being rewritten reads."""
        if alu.op != pattern[0] or (self.inexact and self._is_strict(alu)):
            return False
        for operand, src in zip(pattern[1:], alu.srcs, strict=True):
            if not self.operand(operand, src if channels is None else swizzle(src, channels)):
                return False
        return True

    def _is_strict(self, alu: Alu) -> bool:
        sizes = [src.value.bit_size for src in alu.srcs]
        return bool(alu.exact or alu.fp_math) or not self.controls.strict.isdisjoint(sizes)

    def operand(self, pattern: Expression, src: Src) -> bool:
        if isinstance(pattern, str):
            earlier = self.bound.setdefault(pattern, src)
            return earlier.value is src.value and earlier.swizzle == src.swizzle
        if isinstance(pattern, tuple):
            source = src.value.instr
            return isinstance(source, Alu) and self.operation(pattern, source, src.swizzle)
        bits = constant(src)
        return bits is not None and set(bits) == {to_bits(pattern, src.value.bit_size)}

    def satisfies(self, rule: Rule) -> bool:
        return all(condition(self.bound[variable]) for variable, condition in rule.where.items())

    def build(self, b: Builder, expression: Expression) -> Value:
        if isinstance(expression, str):
            return self.bound[expression]
        if not isinstance(expression, tuple):
            return expression
        result = b.alu(str(expression[0]), *[self.build(b, operand) for operand in expression[1:]])
        assert isinstance(result.instr, Alu)
        fold_alu(result.instr, self.controls)
        return result
