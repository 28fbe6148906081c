"""Each case breaks exactly one rule on the targets that forbid it, and none on those that allow it."""

import re
from pathlib import Path

import pytest
from attrs import evolve

from irval.backend_gen.isa import (
    Cond,
    Instruction,
    Label,
    Message,
    Msg,
    Op,
    Pred,
    Target,
    Type,
    Violation,
    check,
    check_workarounds,
    grf,
    imm,
    null,
    send,
)
from irval.backend_gen.isa.instruction import Flag
from irval.backend_gen.isa.legality.checker import AFTER_LONG_MATH, UNENCODABLE
from irval.backend_gen.isa.legality.rule import RULES
from irval.backend_gen.isa.legality.workarounds import WORKAROUNDS
from irval.backend_gen.isa.message_kinds import BTI_SLM, AtomicOp
from irval.backend_gen.isa.opcodes import MathFn, Sfid, ThreadControl
from irval.backend_gen.isa.operands import File, Region, acc, arf, indirect

B, W, D, UD, Q, HF, F, DF = Type.B, Type.W, Type.D, Type.UD, Type.Q, Type.HF, Type.F, Type.DF
ALL = "hsw bdw skl"


def inst(op, exec_size, dst, *srcs, **options):
    return Instruction(op, exec_size, dst, srcs, **options)


def mov(exec_size, dst, src, **options):
    return inst(Op.MOV, exec_size, dst, src, **options)


def binary(op, type, exec_size=8, **options):
    return inst(op, exec_size, grf(1, type), grf(3, type), grf(5, type), **options)


def math(function, type, exec_size=8):
    return Instruction(Op.MATH, exec_size, grf(1, type), (grf(3, type),) * function.sources, math=function)


def message(kind, mlen, rlen=0, header=False, exec_size=8, **fields):
    return send(Message(kind, mlen, rlen, header, **fields), Target.SKL, exec_size, grf(10) if rlen else None, grf(20))


READ = message(Msg.UNTYPED_READ, 1, 2, channels=3)
WRITE = send(Message(Msg.UNTYPED_WRITE), Target.SKL, 8, None, grf(20), grf(30), 1)
END = evolve(message(Msg.END_OF_THREAD, 1), srcs=(grf(127),), eot=True)
MAD = inst(Op.MAD, 8, grf(1, F), grf(2, F), grf(3, F), grf(4, F))

# The rule, the targets that forbid the instruction, those that allow it, and the instruction.
CASES = [
    (UNENCODABLE, "hsw", "bdw skl", mov(8, grf(1, Q), grf(3, D))),
    ("region-too-wide", ALL, "", mov(4, grf(1), grf(2))),
    ("region-not-canonical", ALL, "", mov(8, grf(1), grf(2).with_region(4, 8, 1))),
    ("region-not-canonical", ALL, "", mov(8, grf(1), grf(2).with_region(1, 1, 1))),
    ("region-not-canonical", ALL, "", mov(1, grf(1), grf(2).with_region(1, 1, 0))),
    ("region-not-canonical", ALL, "", mov(8, grf(1), grf(2).with_region(0, 4, 0))),
    ("row-crosses-register", ALL, "", mov(8, grf(1), grf(2, subreg=4))),
    ("operand-too-large", "bdw skl", "", mov(16, grf(1, DF), grf(8, F))),
    ("operand-misaligned", ALL, "", mov(1, grf(1), grf(2).advance(2).scalar())),
    ("register-out-of-range", ALL, "", mov(16, grf(127), grf(2))),
    ("register-out-of-range", ALL, "", mov(1, arf(File.F, 1, 1), imm(0))),
    ("register-out-of-range", "hsw", "bdw skl", mov(16, arf(File.A, type=W), grf(2, W))),
    ("ternary-misaligned", ALL, "", evolve(MAD, exec_size=4, dst=grf(1, F, 2))),
    ("align16-stride", ALL, "", mov(8, grf(1), grf(2).with_region(8, 4, 1), align16=True)),
    ("indirect-addressing", "hsw", "bdw skl", mov(16, grf(1), indirect(0, region=Region(None, 1, 0)))),
    ("indirect-addressing", ALL, "", inst(Op.ADD, 8, grf(1), grf(2), indirect(0, region=Region(None, 1, 0)))),
    ("dst-uneven-owords", "hsw bdw", "skl", mov(4, grf(1, subreg=1), grf(2).strided(4, 4))),
    ("dst-uneven-registers", "bdw", "skl", mov(8, grf(1, subreg=2), imm(0))),
    ("source-does-not-follow-dst", "hsw", "bdw skl", inst(Op.ADD, 16, grf(1, D), grf(3, D), grf(5, W))),
    ("source-does-not-follow-dst", "hsw", "skl", mov(16, grf(1), grf(3, W, 12).with_region(4, 4, 1))),
    ("second-half-mask", "hsw", "bdw skl", mov(8, grf(1).strided(2), imm(0))),
    ("opcode-type", ALL, "", binary(Op.AND, F)),
    ("opcode-type", ALL, "", inst(Op.RNDD, 4, grf(1, DF), grf(3, DF).scalar())),
    ("opcode-type", "bdw", "skl", math(MathFn.INV, HF)),
    ("mixed-source-types", ALL, "", inst(Op.ADD, 8, grf(1, F), grf(2, F), grf(3, D))),
    ("no-direct-conversion", "bdw skl", "", mov(8, grf(1, Q), grf(3, B))),
    ("no-direct-conversion", "bdw skl", "", inst(Op.ADD, 8, grf(1, DF), grf(3, F), grf(4, F))),
    ("no-direct-conversion", ALL, "", inst(Op.ADD, 8, grf(1, D), grf(3, F), grf(4, F))),
    ("packed-byte-dst", ALL, "", binary(Op.ADD, B)),
    ("narrowing-dst", ALL, "", mov(8, grf(1, W), grf(2, D))),
    ("narrowing-dst", ALL, "", mov(4, grf(1, W, 1).strided(2), grf(2, D).strided(1, 4))),
    ("half-integer-conversion", "bdw skl", "", mov(8, grf(1, HF), grf(2, W))),
    ("mixed-float", "bdw", "skl", inst(Op.ADD, 8, grf(1, F), grf(2, HF), grf(3, HF))),
    ("mixed-float", "skl", "", mov(8, grf(1, HF, 2), grf(2, F))),
    ("mixed-float", "skl", "", mov(16, grf(1, HF), grf(2, F))),
    ("vector-immediate", ALL, "", mov(8, grf(1, D), imm(0x76543210, Type.V))),
    ("multiply-types", "bdw skl", "", inst(Op.MUL, 8, grf(1, D), grf(2, W), grf(3, D))),
    ("multiply-types", ALL, "", inst(Op.MUL, 8, grf(1, D), grf(2, D), grf(3, W), cond=Cond.EQ)),
    ("multiply-types", "bdw", "hsw skl", evolve(binary(Op.MUL, D), dst=acc())),
    ("multiply-truncates", "hsw", "bdw skl", inst(Op.MUL, 8, grf(1), grf(2), imm(0x10000))),
    ("illegal-opcode", ALL, "", Instruction(Op.ILLEGAL)),
    ("channel-group", ALL, "", mov(16, grf(1), grf(3), channel_offset=8)),
    ("flag-out-of-range", ALL, "", mov(16, grf(1), grf(3), channel_offset=16, pred=Pred.NORMAL, flag=Flag(0, 1))),
    ("execution-size", ALL, "", math(MathFn.IQOT, D, 16)),
    ("execution-size", ALL, "", binary(Op.MACH, D, 16)),
    ("execution-size", "hsw", "bdw skl", binary(Op.BFI1, UD, 16)),
    ("null-source", ALL, "", mov(8, grf(1), null())),
    ("source-modifier", ALL, "", inst(Op.CBIT, 8, grf(1), -grf(2))),
    ("source-modifier", "bdw skl", "hsw", inst(Op.NOT, 8, grf(1), abs(grf(2)))),
    ("cannot-saturate", ALL, "", binary(Op.OR, D, saturate=True)),
    ("condition", ALL, "", binary(Op.SEL, D)),
    ("condition", ALL, "", binary(Op.CMP, D)),
    ("condition", ALL, "", binary(Op.MACH, D, cond=Cond.EQ)),
    ("architecture-source", ALL, "", inst(Op.ADD, 8, grf(1, D), grf(2, D), acc())),
    ("accumulator-operand", "hsw", "bdw skl", inst(Op.MUL, 8, grf(1, F), acc(F), grf(2, F))),
    ("math-operand", "hsw", "bdw skl", evolve(math(MathFn.POW, F), srcs=(grf(3, F), imm(2.0, F)))),
    ("math-operand", ALL, "", evolve(math(MathFn.SIN, F), dst=acc(F))),
    ("needs-switch", ALL, "", mov(1, arf(File.CR), imm(0))),
    ("needs-switch", "hsw", "bdw skl", evolve(binary(Op.CMP, D, cond=Cond.LT), dst=null(D))),
    ("not-scalar", ALL, "", Instruction(Op.JMPI, jip=Label())),
    ("wait-operand", ALL, "", inst(Op.WAIT, 1, None, grf(1).scalar(), no_mask=True)),
    ("cannot-predicate", ALL, "", Instruction(Op.ENDIF, 8, jip=16, pred=Pred.NORMAL)),
    ("send-operand", ALL, "", evolve(READ, dst=null())),
    ("send-operand", ALL, "", evolve(READ, srcs=(grf(20, subreg=4),))),
    ("send-registers", ALL, "", evolve(READ, dst=grf(127))),
    ("send-registers", "bdw skl", "hsw", evolve(READ, dst=grf(126), srcs=(grf(126),))),
    ("send-registers", "skl", "", evolve(WRITE, srcs=(grf(20), grf(20)))),
    ("end-of-thread", ALL, "", evolve(END, srcs=(grf(111),))),
    ("end-of-thread", ALL, "", evolve(message(Msg.UNTYPED_WRITE, 2), srcs=(grf(120),), eot=True)),
    ("send-thread-control", "hsw bdw", "skl", evolve(READ, thread_control=ThreadControl.ATOMIC)),
    ("message-unknown", "hsw", "bdw skl", message(Msg.A64_SCATTERED_READ, 2, 1)),
    ("message-unknown", ALL, "", evolve(READ, sfid=14)),
    ("message-header", "hsw bdw", "skl", message(Msg.TYPED_READ, 2, 1, bti=0)),
    ("message-header", "bdw skl", "", message(Msg.A64_SCATTERED_READ, 3, 1, header=True)),
    ("fence-commit", "skl", "hsw bdw", message(Msg.MEMORY_FENCE, 1, header=True)),
    ("mixed-float", "bdw skl", "", mov(1, grf(1, HF, 2), grf(3, F).scalar())),
    ("message-surface", "bdw skl", "", message(Msg.A64_SCATTERED_READ, 2, 1, bti=3)),
    ("message-surface", ALL, "", message(Msg.SAMPLER_LD, 2, 4, bti=BTI_SLM)),
    ("message-channels", ALL, "", evolve(READ, exec_size=16)),
    ("message-channels", ALL, "", message(Msg.UNTYPED_WRITE, 3, channels=0b0101)),
    ("message-length", ALL, "", message(Msg.UNTYPED_READ, 1, 1, channels=3)),
    ("message-length", ALL, "", message(Msg.UNTYPED_ATOMIC, 2, atomic=AtomicOp.CMPWR)),
    ("message-length", ALL, "", message(Msg.SCRATCH_WRITE, 2, header=True, registers=2)),
    ("message-length", ALL, "", message(Msg.BARRIER, 0)),
    ("message-length", "skl", "", evolve(WRITE, ex_desc=2 << 6)),
]


@pytest.mark.parametrize(("rule", "forbidding", "allowing", "instruction"), CASES, ids=[case[0] for case in CASES])
def test_rule(rule, forbidding, allowing, instruction):
    for name in forbidding.split():
        assert {violation.rule for violation in check([instruction], Target(name))} == {rule}, name
    for name in allowing.split():
        assert check([instruction], Target(name)) == [], name


def test_every_rule_is_broken_by_a_case_and_is_in_the_manual():
    assert {case[0] for case in CASES} == {*RULES, UNENCODABLE}
    manual = (Path(__file__).parents[3] / "docs/isa.md").read_text()
    assert set(re.findall(r"^\| `([a-z0-9]+(?:-[a-z0-9]+)*)` \| (?:all|hsw|bdw|skl)", manual, re.M)) == {
        *RULES,
        UNENCODABLE,
        AFTER_LONG_MATH,
        *WORKAROUNDS,
    }


@pytest.mark.parametrize("target", Target)
def test_the_instructions_that_the_cases_start_from_are_legal(target):
    scalar_mad = evolve(MAD, exec_size=1, dst=grf(1, F, 3), no_mask=True)
    assert check([READ, MAD, scalar_mad, mov(16, grf(1, D), grf(3, W)), END], target) == []
    assert END.sfid == Sfid.SPAWNER


def test_what_may_follow_a_pow():
    wide = mov(16, grf(10), grf(12))
    program = [Label(), math(MathFn.POW, F), wide, math(MathFn.POW, F), Instruction(Op.NOP), wide]
    assert [(each.index, each.rule) for each in check(program, Target.SKL)] == [(1, AFTER_LONG_MATH)]
    assert check(program, Target.HSW) == []


def branch(op, **options):
    return Instruction(op, 8, **{"jip": 32, "uip": None if op is Op.ENDIF else 32} | options)


def compare(flag=(0, 0)):
    return inst(Op.CMP, 8, grf(1), grf(3), grf(5), cond=Cond.EQ, flag=Flag(*flag))


IF, ENDIF, NOP = branch(Op.IF), branch(Op.ENDIF), Instruction(Op.NOP)
JOINING_ELSE = branch(Op.ELSE, jip=16, branch_control=True)
USE_FLAG = mov(8, grf(1), grf(2), pred=Pred.NORMAL)
READ_F0 = mov(1, null(), arf(File.F), no_mask=True)


@pytest.mark.parametrize(
    ("rule", "omitting", "taking", "program"),
    [
        ("else-join", "bdw skl", "hsw", [IF, branch(Op.ELSE), NOP, ENDIF]),
        ("else-join", "bdw skl", "", [IF, JOINING_ELSE, MAD, ENDIF]),
        ("else-join", "bdw skl", "", [IF, branch(Op.ELSE), IF, JOINING_ELSE, NOP, ENDIF, NOP, ENDIF]),
        ("else-join", "", "bdw skl", [IF, JOINING_ELSE, IF, ENDIF, NOP, ENDIF]),
        ("unread-flag", "skl", "hsw bdw", [compare(), END]),
        ("unread-flag", "skl", "", [compare(Flag(0, 1)), USE_FLAG, END]),
        ("unread-flag", "skl", "", [compare(), IF, USE_FLAG, ENDIF, END]),
        ("unread-flag", "skl", "", [READ_F0, evolve(compare(), pred=Pred.NORMAL), END]),
        ("unread-flag", "skl", "", [mov(1, arf(File.F, 1, type=W), imm(0, W)), READ_F0, END]),
        ("unread-flag", "", "skl", [compare(), USE_FLAG, END]),
        ("unread-flag", "", "skl", [IF, compare(), compare(Flag(0, 1)), ENDIF, READ_F0, END]),
        ("stateless-header", ALL, "", [READ]),
        ("stateless-header", "", ALL, [message(Msg.UNTYPED_READ, 2, 1, header=True), message(Msg.BARRIER, 1)]),
        ("stateless-header", "", "bdw skl", [message(Msg.A64_SCATTERED_READ, 2, 1)]),
        ("wide-half-source", "bdw skl", "", [mov(16, grf(1, F), grf(3, HF))]),
    ],
)
def test_workaround(rule, omitting, taking, program):
    for name in omitting.split():
        assert check(program, Target(name)) == []
        assert [violation.rule for violation in check_workarounds(program, Target(name))] == [rule]
    for name in taking.split():
        assert check_workarounds(program, Target(name)) == []


def test_instructions_of_one_shape_are_each_judged_by_their_own_registers():
    program = [mov(16, grf(nr), grf(2)) for nr in (10, 127, 126)]
    assert check(program, Target.SKL) == [Violation(1, "register-out-of-range", "dst reaches r128")]
    assert str(check(program, Target.SKL)[0]) == "instruction 1: register-out-of-range: dst reaches r128"
