"""Runs the rules over a program.

An instruction's shape is all of it but its general registers' numbers, its immediates' values and its jumps' distances.
Programs repeat their shapes, so most rules run once for each.
"""

from collections.abc import Hashable, Iterable
from functools import cache
from operator import attrgetter

import attrs
from attrs import evolve, frozen

from irval.backend_gen.isa.encoder import encode
from irval.backend_gen.isa.errors import EncodeError
from irval.backend_gen.isa.instruction import Instruction, Label
from irval.backend_gen.isa.legality.rule import ALU, RULES, Rule, Subject
from irval.backend_gen.isa.legality.workarounds import WORKAROUNDS
from irval.backend_gen.isa.opcodes import MathFn, Op
from irval.backend_gen.isa.operands import File, Operand, Reg
from irval.backend_gen.isa.targets import Target
from irval.errors import require_type

# The two rules that are not about one encodable instruction.
UNENCODABLE = "unencodable"
AFTER_LONG_MATH = "after-long-math"

_OPTIONS = attrgetter(*(name for name in attrs.fields_dict(Instruction) if name not in ("dst", "srcs", "jip", "uip")))
_REGISTER = attrgetter(*(name for name in attrs.fields_dict(Reg) if name != "nr"))


@frozen
class Violation:
    """A broken restriction: instruction number `index`, not counting labels, breaks `rule`, as `message` explains."""

    index: int
    rule: str
    message: str

    def __str__(self) -> str:
        return f"instruction {self.index}: {self.rule}: {self.message}"


@frozen
class _Verdict:
    """What holds for every instruction of a shape."""

    problems: list[tuple[str, str]]
    remaining_rules: list[Rule]
    writes_two_registers: bool = False


def check(instructions: Iterable[Instruction | Label], target: Target) -> list[Violation]:
    """Every documented restriction of `target` that the instructions break, in order."""
    require_type("instructions", instructions, Iterable, "a list")
    require_type("target", target, Target, "a Target")
    verdicts: dict[Hashable, _Verdict] = {}
    violations = []
    previous: MathFn | None = None
    for index, inst in enumerate(item for item in instructions if isinstance(item, Instruction)):
        shape = (_OPTIONS(inst), inst.jip is None, inst.uip is None, *map(_operand_shape, (inst.dst, *inst.srcs)))
        verdict = verdicts.get(shape)
        if verdict is None:
            verdict = verdicts[shape] = _judge(inst, target)
        problems = verdict.problems + _problems(verdict.remaining_rules, Subject(inst, target))
        if previous in (MathFn.POW, MathFn.FDIV) and target.has_long_math_hazard and verdict.writes_two_registers:
            problems.append((AFTER_LONG_MATH, "the instruction after a pow or fdiv cannot write two registers"))
        violations += [Violation(index, name, message) for name, message in problems]
        previous = inst.math
    return violations


def check_workarounds(instructions: Iterable[Instruction | Label], target: Target) -> list[Violation]:
    """The precautions of Mesa's compiler that a whole kernel omits, in order. Intel's compiler omits them too."""
    require_type("instructions", instructions, Iterable, "a list")
    require_type("target", target, Target, "a Target")
    program = [item for item in instructions if isinstance(item, Instruction)]
    violations = [
        Violation(index, name, message)
        for name, omissions in WORKAROUNDS.items()
        for index, message in omissions(program, target)
    ]
    return sorted(violations, key=attrgetter("index"))


def _operand_shape(operand: Operand | None) -> Hashable:
    if isinstance(operand, Reg):
        return _REGISTER(operand), None if operand.file is File.GRF else operand.nr
    return None if operand is None else operand.type


def _judge(inst: Instruction, target: Target) -> _Verdict:
    try:
        # Where a jump lands is for the assembler to say.
        encode(inst if inst.jip is None else evolve(inst, jip=0, uip=None if inst.uip is None else 0), target)
    except EncodeError as error:
        return _Verdict([(UNENCODABLE, str(error))], [])
    subject = Subject(inst, target)
    by_shape, by_numbers = _rules(inst.op, target)
    return _Verdict(_problems(by_shape, subject), by_numbers, inst.op in ALU and subject.span("dst") == 2)


def _problems(rules: list[Rule], subject: Subject) -> list[tuple[str, str]]:
    return [(rule.name, message) for rule in rules for message in rule.problems(subject)]


@cache
def _rules(op: Op, target: Target) -> tuple[list[Rule], list[Rule]]:
    """The rules that an instruction's shape settles, and those that read its numbers."""
    rules = [rule for rule in RULES.values() if op in rule.ops and target in rule.targets]
    return [rule for rule in rules if not rule.reads_numbers], [rule for rule in rules if rule.reads_numbers]
