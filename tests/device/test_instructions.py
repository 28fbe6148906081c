"""What single instructions do, where compiled kernels would not tell."""

import numpy as np
import pytest

from irval.backend_gen.isa import Cond, Label, Op, Pred, Target, Type, grf, imm, null
from irval.backend_gen.isa.instruction import Flag
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, acc, arf, indirect
from tests.device.assembly import LOCAL_ID, Assembler, words, zeros

D, UD, F = Type.D, Type.UD, Type.F
MIN, MAX, NAN, INF = -(2**31), 2**31 - 1, float("nan"), float("inf")


def compute(op, result, operands, target=Target.SKL, negate=False, rounding=0, **options):
    """One instruction on `(type, value)` operands, loaded from memory."""
    a = Assembler(target)
    a.or_(arf(File.CR), arf(File.CR), rounding << 4, size=1, no_mask=True)
    sources = [grf(10 + n, type) for n, (type, _) in enumerate(operands)]
    for n, source in enumerate(sources):
        a.load(source, imm(n))
    sources[-1] = -sources[-1] if negate else sources[-1]
    getattr(a, op.name)(grf(20, result), *sources, **options)
    a.store(grf(20))
    data = np.concatenate([np.array([value], type.code).view(np.uint32) for type, value in operands])
    return a.run(data, local=1).view(result.code)[0]


@pytest.mark.parametrize(
    ("op", "result", "operands", "options", "expected"),
    [
        (Op.ADD, D, [(D, MAX), (D, 1)], {}, MIN),
        (Op.ADD, D, [(D, MAX), (D, 1)], {"saturate": True}, MAX),
        (Op.ADD, UD, [(UD, 1), (UD, 2)], {"saturate": True, "negate": True}, 0),
        (Op.ADD, D, [(D, 0), (D, MIN)], {"saturate": True, "negate": True}, MIN),
        (Op.AVG, D, [(D, MAX), (D, MAX - 1)], {}, MAX),
        (Op.MUL, UD, [(UD, 3), (UD, 0x10002)], {}, 0x30006),
        (Op.MUL, UD, [(UD, 3), (UD, 0x10002)], {"target": Target.HSW}, 6),
        (Op.AND, UD, [(UD, 7), (UD, 2)], {"negate": True}, 5),
        (Op.AND, UD, [(UD, 7), (UD, 2)], {"negate": True, "target": Target.HSW}, 6),
        (Op.SHL, UD, [(UD, 1), (UD, 33)], {}, 2),
        (Op.SHR, D, [(D, -1), (D, 28)], {}, 15),
        (Op.ASR, D, [(D, -32), (D, 4)], {}, -2),
        (Op.FBH, UD, [(D, -2)], {}, 31),
        (Op.FBH, UD, [(D, -1)], {}, 0xFFFFFFFF),
        (Op.FBL, UD, [(UD, 0)], {}, 0xFFFFFFFF),
        (Op.LZD, UD, [(UD, 0)], {}, 32),
        (Op.BFREV, UD, [(UD, 0x12)], {}, 0x48000000),
        (Op.BFE, D, [(D, 4), (D, 8), (D, 0xC00)], {}, -4),
        (Op.BFE, UD, [(UD, 8), (UD, 28), (UD, 0xC0000000)], {}, 12),
        (Op.BFI1, UD, [(UD, 4), (UD, 8)], {}, 0xF00),
        (Op.BFI2, UD, [(UD, 0xF00), (UD, 0x35), (UD, 0x1111)], {}, 0x1511),
        (Op.MATH, D, [(D, -7), (D, 2)], {"math": MathFn.IQOT}, -3),
        (Op.MATH, D, [(D, -7), (D, 2)], {"math": MathFn.IREM}, -1),
        (Op.MATH, UD, [(UD, 7), (UD, 0)], {"math": MathFn.IQOT}, 0xFFFFFFFF),
        (Op.MOV, D, [(F, 3e9)], {}, MAX),
        (Op.MOV, UD, [(F, -1.5)], {}, 0),
        (Op.MOV, D, [(F, NAN)], {}, 0),
        (Op.MOV, F, [(F, NAN)], {"saturate": True}, 0),
        (Op.MOV, F, [(D, 2**24 + 1)], {"rounding": 1}, 2**24 + 2),
        (Op.ADD, F, [(F, 1), (F, -1e-30)], {"rounding": 3}, 1 - 2**-24),
        (Op.MUL, F, [(F, 3e38), (F, 2)], {"rounding": 2}, np.finfo(np.float32).max),
        (Op.SEL, F, [(F, 2), (F, NAN)], {"cond": Cond.LT}, 2),
        (Op.SEL, F, [(F, NAN), (F, -INF)], {"cond": Cond.GE}, -INF),
        (Op.CSEL, F, [(F, 1), (F, 2), (F, -3)], {"cond": Cond.GT}, 2),
        (Op.CMP, D, [(F, NAN), (F, NAN)], {"cond": Cond.NE}, -1),
        (Op.CMP, D, [(D, -1), (UD, 1)], {"cond": Cond.LT}, -1),
        (Op.MAD, F, [(F, -1), (F, 1 + 2**-13), (F, 1 - 2**-13)], {}, -(2**-26)),
        (Op.F32TO16, UD, [(F, 1.5)], {"target": Target.HSW}, 0x3E00),
        (Op.F16TO32, F, [(UD, 0xFFFF3E00)], {"target": Target.HSW}, 1.5),
    ],
)
def test_result(op, result, operands, options, expected):
    assert compute(op, result, operands, **options) == expected


@pytest.mark.parametrize("type", [Type.B, Type.W, D, Type.Q])
def test_abs_comes_before_a_source_is_widened(type):
    a = Assembler()
    a.mov(grf(10, type).strided(2), imm(-5, Type.W), size=2)
    a.add(grf(12, Type.Q), abs(grf(10, type).scalar()), imm(1, Type.W))
    a.store(grf(12).scalar())
    assert a.run(zeros(1), local=1).tolist() == [6]


def test_the_accumulator_takes_the_carry():
    a = Assembler()
    a.load(grf(10))
    a.addc(grf(11), grf(10), 2, acc_write=True)
    a.store(acc(UD))
    assert a.run(words(0, -3, -2, -1), local=4).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("pred", "expected"),
    [
        (Pred.NORMAL, [1, 1, 0, 1, 0, 0, 0, 0]),
        (Pred.ALL2H, [1, 1, 0, 0, 0, 0, 0, 0]),
        (Pred.ANY4H, [1, 1, 1, 1, 0, 0, 0, 0]),
        (Pred.ANY8H, [1] * 8),
        (Pred.ALL8H, [0] * 8),
    ],
)
def test_predicates_combine_channels(pred, expected):
    a = Assembler()
    a.mov(arf(File.F, 1, 1, Type.UW), 0b1011, size=1, no_mask=True)
    a.mov(grf(10), 1, pred=pred, flag=Flag(1, 1))
    a.store(grf(10))
    assert a.run(zeros()).tolist() == expected


def test_regions_of_bytes_interleave():
    a = Assembler()
    a.mov(grf(10, Type.UB).strided(2), LOCAL_ID)
    a.mov(grf(10, Type.UB, 1).strided(2), imm(0xEE, Type.UW))
    a.store(grf(10, Type.UB, 1).with_region(1, 2, 1))
    assert a.run(zeros()).tolist() == [0xEE, 1, 1, 0xEE, 0xEE, 2, 2, 0xEE]


def test_each_channel_can_have_its_own_address_register():
    a = Assembler()
    a.load(grf(10))
    a.mul(arf(File.A, type=Type.UW).strided(1), LOCAL_ID, imm(-4, Type.W))
    a.mov(grf(11), indirect(0, 10 * 32 + 28).with_region(None, 1, 0))
    a.store(grf(11))
    assert a.run(words(*range(8))).tolist() == list(range(7, -1, -1))


@pytest.mark.parametrize("target", Target)
def test_channels_leave_a_loop_by_break_continue_and_halt(target):
    top, tail, after_if, end, total, turn = Label(), Label(), Label(), Label(), grf(10), grf(11)
    a = Assembler(target)
    a.place(top)
    a.add(turn, turn, 1)
    a.cmp(null(), turn, LOCAL_ID, cond=Cond.GT)
    a.break_(pred=Pred.NORMAL, jip=tail, uip=tail)
    a.cmp(null(), turn, 2, cond=Cond.EQ)
    a.if_(pred=Pred.NORMAL, jip=after_if, uip=after_if)
    a.cont(jip=after_if, uip=tail)
    a.place(after_if)
    a.endif(jip=tail)
    a.add(total, total, turn)
    a.cmp(null(), turn, 6, cond=Cond.EQ)
    a.halt(pred=Pred.NORMAL, jip=tail, uip=end)
    a.place(tail)
    a.while_(jip=top)
    a.add(total, total, 100)
    a.place(end)
    a.store(total)
    assert a.run(zeros(12), local=12).tolist() == [100, 101, 101, 104, 108, 113] + [19] * 6


def test_the_last_thread_of_a_group_has_only_its_work_items_live():
    a = Assembler()
    a.store(arf(File.CE))
    assert a.run(zeros(12), local=11).tolist() == [0xFF] * 8 + [0b111] * 3 + [0]
