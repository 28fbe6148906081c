"""Live ranges, which must cover every path of a lane and take work in proportion to a register's uses."""

import random

import pytest

from irval.backend_gen.codegen.machine import Inst, Pseudo, View, VReg
from irval.backend_gen.codegen.regalloc import ranges
from irval.backend_gen.codegen.regalloc.liveness import Liveness, read_position
from irval.backend_gen.isa import Op


def write(reg):
    return Inst(Op.MOV, dst=View(reg))


def read(reg):
    return Inst(Op.MOV, srcs=[View(reg)])


def body(rng, regs, depth, in_loop):
    code = []
    for _ in range(rng.randrange(4)):
        kind = rng.choice(["write", "read", *(["if", "if", "else", "loop"] if depth else [])])
        if kind == "loop":
            code += [Inst(Pseudo.DO), *body(rng, regs, depth - 1, True), Inst(Op.WHILE)]
        elif kind in ("if", "else"):
            second = [Inst(Op.ELSE), *body(rng, regs, depth - 1, in_loop)] if kind == "else" else []
            code += [Inst(Op.IF), *body(rng, regs, depth - 1, in_loop), *second, Inst(Op.ENDIF)]
        else:
            code.append((write if kind == "write" else read)(rng.choice(regs)))
    return code + ([Inst(rng.choice([Op.BREAK, Op.CONT]))] if in_loop and rng.random() < 0.4 else [])


def successors(code):
    """Where a lane can go from each instruction."""
    following, branches, loops = [[index + 1] for index in range(len(code))], [], []
    for index, inst in enumerate(code):
        if inst.op in (Op.ELSE, Op.ENDIF):
            following[branches.pop()].append(index + 1)
        if inst.op in (Op.ELSE, Op.BREAK):
            following[index] = []
        if inst.op in (Op.IF, Op.ELSE):
            branches.append(index)
        elif inst.op is Pseudo.DO:
            loops.append((index + 1, []))
        elif inst.op is Op.BREAK:
            loops[-1][1].append(following[index])
        elif inst.op in (Op.CONT, Op.WHILE):
            following[index] = [loops[-1][0]]
        if inst.op is Op.WHILE:
            for targets in loops.pop()[1]:
                targets.append(index + 1)
    return following


def needed_at(code, reg):
    following, needed, count = successors(code), {at for at, inst in enumerate(code) if reg in inst.reads()}, -1
    while count != len(needed):
        count = len(needed)
        needed |= {
            at for at, inst in enumerate(code) if reg not in inst.writes() and needed.intersection(following[at])
        }
    return needed


def test_the_ranges_cover_every_path_to_a_read():
    for seed in range(150):
        rng, regs = random.Random(seed), [VReg(32) for _ in range(5)]
        code = [*map(write, regs), *body(rng, regs, 4, False), *map(read, regs[:3])]
        for reg, spans in ranges.live_ranges(Liveness(code), regs).items():
            for at in needed_at(code, reg):
                assert any(start <= read_position(at) <= end for start, end in spans), (seed, at)


def test_a_register_is_free_in_the_arm_that_does_not_read_it():
    reg = VReg(32)
    code = [write(reg), Inst(Op.IF), Inst(Op.NOP), Inst(Op.ELSE), read(reg), Inst(Op.ENDIF)]
    assert ranges.live_ranges(Liveness(code), [reg]) == {reg: [(1, 3), (8, 8)]}


@pytest.mark.parametrize("arm", [Op.NOP, Op.BREAK, Op.CONT])
def test_branches_that_do_not_mention_a_register_cost_it_nothing(arm, monkeypatch):
    def steps(branches):
        reg, counts = VReg(32), []
        middle = [Inst(op) for op in [Op.IF, arm, Op.ENDIF] * branches]
        code = [write(reg), Inst(Pseudo.DO), read(reg), *middle, write(reg), Inst(Op.WHILE), read(reg)]
        monkeypatch.setattr(ranges, "_joined", lambda spans: counts.append(len(spans)))
        ranges.live_ranges(Liveness(code), [reg])
        return counts

    assert steps(100) == steps(10)
