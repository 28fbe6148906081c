import pytest
from attrs import evolve

from irval.backend_gen.isa import (
    Cond,
    Instruction,
    Label,
    Op,
    Pred,
    Target,
    Type,
    assemble,
    decode,
    disassemble,
    encode,
    format_instruction,
    grf,
    imm,
    null,
)
from irval.backend_gen.isa.instruction import Flag
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, Reg, Region, indirect

F = Type.F
ROW = Region(4, 4, 1)
MOVE = Instruction(Op.MOV, 8, grf(2), (grf(3),))


@pytest.mark.parametrize(
    ("instruction", "text"),
    [
        (
            Instruction(
                Op.ADD, 16, grf(1, F), (-abs(grf(2, F).scalar(3)), imm(0.1, F)), saturate=True, channel_offset=16
            ),
            "add (16|M16) (sat)r1.0<1>:f -(abs)r2.3<0;1,0>:f 0.1:f",
        ),
        (
            Instruction(
                Op.AND, 8, null(), (-grf(2), imm(255)), cond=Cond.NE, flag=Flag(1, 0), pred=Pred.ANY8H, no_mask=True
            ),
            "(W&f1.0.any8h) and (8|M0) (ne)f1.0 null<1>:ud ~r2.0<8;8,1>:ud 0xFF:ud",
        ),
        (
            evolve(MOVE, srcs=(indirect(2, -32, region=Region(None, 1, 0)),)),
            "mov (8|M0) r2.0<1>:ud r[a0.2,-32]<1,0>:ud",
        ),
        (
            Instruction(Op.MATH, 4, evolve(grf(1, F), mme=0), (grf(2, F),), math=MathFn.RSQTM),
            "math.rsqtm (4|M0) (eo)f0.0 r1.mme0:f r2.nomme:f",
        ),
        (evolve(MOVE, align16=True), "mov (8|M0) r2.0<1>:ud r3.0<1;1,0>:ud"),
        (
            evolve(MOVE, dst=evolve(grf(2), writemask=5), srcs=(evolve(grf(3), swizzle=(1, 1, 3, 0)),), align16=True),
            "mov (8|M0) r2.0.xz:ud r3.0<4>.yywx:ud {Align16}",
        ),
        (
            evolve(MOVE, srcs=(Reg(File.ACC, 2, region=ROW, swizzle=(3, 0, 0, 0)),), align16=True),
            "mov (8|M0) r2.0<1>:ud mme3.0<1;1,0>:ud",
        ),
        (
            Instruction(Op.CBIT, 8, grf(1), (-grf(2),), saturate=True),
            "cbit (8|M0) r1.0<1>:ud r2.0<8;8,1>:ud // ALSO -src0, (sat), which iga64 cannot write here",
        ),
        (Instruction(Op.GOTO, 8, jip=-16, uip=32, branch_control=True), "goto.b (8|M0) L48 L96"),
    ],
)
def test_syntax(instruction, text):
    decoded = decode(encode(instruction, Target.SKL), 0, Target.SKL).instruction
    assert " ".join(format_instruction(decoded, Target.SKL, offset=64).split()) == text


def test_labels_notes_and_bytes_that_are_no_instruction():
    top, end = Label(), Label()
    items = [top, MOVE, Instruction(Op.BREAK, 8, jip=top, uip=end), end]
    code = assemble(items, Target.BDW, compact=True).code + b"\xff" * 8 + b"\x01\x02"
    lines = [" ".join(line.split()) for line in disassemble(code, Target.BDW, {12: ["two\nlines\x1b[2J"]}).splitlines()]
    assert lines == [
        "L0:",
        "/* 0000 */ mov (8|M0) r2.0<1>:ud r3.0<8;8,1>:ud {Compacted}",
        "// two",
        "// lines\\x1b[2J",
        "/* 0008 */ break (8|M0) L0 L24",
        "L24:",
        "/* 0018 */ illegal // undecodable bytes ff ff ff ff ff ff ff ff: bdw has no opcode 0x7f",
        "/* 0020 */ illegal // undecodable bytes 01 02: the code ends inside this instruction",
    ]


@pytest.mark.parametrize(("distance", "is_wild"), [(16, False), (8, True), (32, True), (-16, True)])
def test_a_jump_to_nowhere_is_pointed_out(distance, is_wild):
    listing = disassemble(encode(Instruction(Op.JMPI, jip=distance), Target.SKL), Target.SKL)
    assert ("no instruction starts" in listing) == is_wild
    assert listing.endswith("L16:\n") != is_wild
