import random

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.backend_gen.isa import (
    Cond,
    Decoded,
    DecodeError,
    EncodeError,
    Instruction,
    Label,
    Op,
    Pred,
    Target,
    Type,
    Undecodable,
    assemble,
    check,
    decode,
    decode_all,
    disassemble,
    encode,
    grf,
    imm,
    null,
    set_breakpoint,
)
from irval.backend_gen.isa.instruction import element_offsets, written_channels
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import SCALAR, File, Imm, Region, arf
from tests.backend_gen.isa.generate import Generator

every_target = pytest.mark.parametrize("target", Target)
seeds = st.integers(0, 2**32).map(random.Random)
F = Type.F
MOVE = Instruction(Op.MOV, 8, grf(2), (grf(3),))
MAD = Instruction(Op.MAD, 8, grf(1, F), (grf(2, F), grf(3, F), grf(4, F)))


@every_target
@settings(max_examples=30)
@given(seeds)
def test_decoding_undoes_encoding(target, source):
    generator = Generator(source, target)
    for _ in range(50):
        instruction = generator.instruction()
        assert decode(encode(instruction, target), 0, target) == Decoded(0, 16, instruction)


@every_target
@settings(max_examples=20)
@given(seeds)
def test_what_was_compacted_compacts_again(target, source):
    words = (source.getrandbits(64) & ~0x7F | 1 << 29 | source.choice([Op.MOV, Op.ADD, Op.MAD]).code for _ in range(99))
    items = decode_all(b"".join(word.to_bytes(8, "little") for word in words), target)
    program = [item.instruction for item in items if isinstance(item, Decoded)]
    again = decode_all(assemble(program, target, compact=True).code, target)
    assert [item.instruction for item in again] == program
    # The rest had bits that mean nothing, such as a second source on a mov, and that the tables have no entry without.
    assert sum(item.size == 8 for item in again) >= len(again) / 3


@every_target
@settings(max_examples=150)
@given(st.binary(max_size=64), seeds)
def test_any_bytes_are_listed_and_judged(target, noise, source):
    damaged = bytearray(b"".join(encode(Generator(source, target).instruction(), target) for _ in range(4)))
    for _ in range(12):
        damaged[source.randrange(len(damaged))] ^= 1 << source.randrange(8)
    code = bytes(damaged) + noise
    items = decode_all(code, target)
    assert [item.offset for item in items] == [0, *(item.offset + item.size for item in items[:-1])]
    assert items[-1].offset + items[-1].size == len(code)
    listing = disassemble(code, target)
    assert listing.count("undecodable") == sum(isinstance(item, Undecodable) for item in items)
    program = [item.instruction for item in items if isinstance(item, Decoded)]
    assert all(0 <= violation.index < len(program) for violation in check(program, target))


@pytest.mark.parametrize(
    ("target", "instruction", "word"),
    [
        (Target.HSW, Instruction(Op.MOV, 8, grf(1, F), (imm(1.0, F),)), 0x3F800000_00000000_202003FD_00600001),
        (Target.BDW, Instruction(Op.MOV, 8, grf(1, Type.W), (imm(1, Type.W),)), 0x00010001_00000000_20201E68_00600001),
        (Target.SKL, Instruction(Op.JMPI, no_mask=True, jip=128), 0x00000070_0E001400_34000004_00000020),
        (Target.SKL, Instruction(Op.WHILE, 16, jip=-48), 0xFFFFFFD0_0E000000_20000000_00800027),
        (Target.HSW, Instruction(Op.IF, 16, pred=Pred.NORMAL, jip=40, uip=40), 0x00050005_00000000_20003C84_00810022),
    ],
)
def test_known_encodings(target, instruction, word):
    assert encode(instruction, target) == word.to_bytes(16, "little")


@pytest.mark.parametrize(
    ("target", "instruction", "why"),
    [
        (Target.BDW, Instruction(Op.SENDS, 8, null(), (grf(1), grf(2))), "bdw has no sends"),
        (Target.HSW, evolve(MOVE, dst=grf(2, Type.Q)), "dst type cannot be Type.Q"),
        (Target.HSW, evolve(MOVE, srcs=(imm(1.0, Type.DF),)), "immediate type cannot be Type.DF"),
        (Target.SKL, evolve(MOVE, exec_size=3), "exec size cannot be 3"),
        (Target.SKL, evolve(MOVE, eot=True), "mov has no eot"),
        (Target.SKL, evolve(MOVE, srcs=()), "takes a destination and 1 source"),
        (Target.SKL, evolve(MOVE, dst=-grf(2)), "no source modifier"),
        (Target.SKL, evolve(MOVE, srcs=(grf(3, subreg=8),)), "src0 offset cannot be 32"),
        (Target.SKL, evolve(MOVE, srcs=(Imm(1 << 16, Type.W),)), "not the bits of a :w"),
        (Target.SKL, evolve(MOVE, srcs=(grf(3).with_region(3, 1, 0),)), "src0 vstride cannot be 3"),
        (Target.SKL, Instruction(Op.ADD, 8, grf(1), (imm(1), grf(2))), "only the last source"),
        (Target.SKL, Instruction(Op.ADD, 8, grf(1), (grf(2), imm(1, Type.Q))), "must be the only source"),
        (Target.SKL, Instruction(Op.MATH, 8, grf(1), (grf(2),), math=MathFn.INV, cond=Cond.EQ), "math has no cond"),
        (Target.SKL, evolve(MAD, srcs=(grf(2, F), grf(3, F), imm(1.0, F))), "takes no immediate"),
        (Target.SKL, evolve(MAD, srcs=(grf(2, F).strided(2), *MAD.srcs[1:])), "no Align16 form"),
        (Target.SKL, evolve(MAD, srcs=(grf(2, Type.D), *MAD.srcs[1:])), "share one type"),
        (Target.SKL, evolve(MAD, srcs=(grf(2, Type.DF).scalar(),) * 3), "cannot broadcast a double"),
        (Target.SKL, evolve(MAD, dst=null(F)), "dst must be a general register"),
        (Target.SKL, evolve(MAD, exec_size=1, dst=grf(1, F, 1)), "needs NoMask"),
        (Target.SKL, Instruction(Op.SEND, 8, null(), (grf(1),), desc=arf(File.A, 0, 1)), "a0.0"),
        (Target.HSW, Instruction(Op.WHILE, 8, jip=-(2**18) - 8), "jip cannot be"),
        (Target.SKL, Instruction(Op.IF, 8, jip=16), "uip cannot be None"),
    ],
)
def test_what_has_no_encoding_is_refused(target, instruction, why):
    with pytest.raises(EncodeError, match=why):
        encode(instruction, target)


@pytest.mark.parametrize(
    ("code", "offset", "why"),
    [
        (encode(MOVE, Target.SKL)[:12], 0, "ends inside"),
        (encode(MOVE, Target.SKL), 16, "outside the code"),
        (encode(MOVE, Target.SKL), -16, "outside the code"),
        (b"\x7f" + bytes(15), 0, "skl has no opcode 0x7f"),
        (bytes(15) + b"\1", 0, "opcode 0 with other bits"),
        (b"\x01\x00\xe0" + bytes(13), 0, "exec size 7 is reserved"),
    ],
)
def test_decoding_says_why_it_fails(code, offset, why):
    with pytest.raises(DecodeError, match=why):
        decode(code, offset, Target.SKL)


@every_target
@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("instruction", [MOVE, MAD])
def test_the_breakpoint_bit_changes_nothing_else(target, compact, instruction):
    original = assemble([MOVE, instruction], target, compact)
    code, at = bytearray(original.code), original.offsets[1]
    set_breakpoint(code, at)
    assert decode(code, at, target).instruction == evolve(
        decode(original.code, at, target).instruction, breakpoint=True
    )
    set_breakpoint(code, at, enabled=False)
    assert code == original.code


@every_target
def test_jumps_land_on_their_labels_after_compaction(target):
    top, end = Label("top"), Label("end")
    wide = Instruction(Op.MOV, 8, grf(2), (imm(1 << 20),))
    items = [MOVE, top, MOVE, Instruction(Op.JMPI, jip=end), wide, MOVE, Instruction(Op.WHILE, 8, jip=top), end]
    assembly = assemble([*items, Instruction(Op.CALLA, 8, grf(9), jip=top)], target, compact=True)
    assert assembly.offsets == [0, 8, 16, 32, 48, 56, 72]
    assert assembly.labels == {top: 8, end: 72}
    assert [item.instruction.jip for item in decode_all(assembly.code, target)] == [None, None, 56, None, None, -48, 8]


@pytest.mark.parametrize(
    ("items", "why"),
    [
        ([Instruction(Op.JMPI, jip=Label("lost"))], "never placed: 'lost'"),
        ([Label("twin")] * 2, "placed twice"),
        ([Instruction(Op.JMPI, jip=32)], "which compaction would change"),
        ([MOVE, evolve(MOVE, exec_size=5)], r"instruction 1 \(mov\): exec size"),
    ],
)
def test_the_assembler_names_what_is_wrong(items, why):
    with pytest.raises(EncodeError, match=why):
        assemble(items, Target.SKL, compact=True)


def test_immediates():
    assert imm(-2, Type.W) == Imm(0xFFFE, Type.W)
    assert (imm(-2, Type.W).value, imm(1.5, Type.HF).value, imm(2**63, Type.UQ).value) == (-2, 1.5, 2**63)
    assert Imm(0x8F543210, Type.V).elements == (0, 1, 2, 3, 4, 5, -1, -8)
    assert Imm(0x8F543210, Type.UV).elements[6:] == (15, 8)
    assert Imm(0x7FB83000, Type.VF).elements == (0.0, 1.0, -1.5, 31.0)
    with pytest.raises(EncodeError, match="does not fit :hf"):
        imm(1e6, Type.HF)


@pytest.mark.parametrize("type", [Type.UB, Type.W, Type.F, Type.DF])
@pytest.mark.parametrize("exec_size", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("stride", [0, 1, 2, 4, 8])
def test_a_linear_region_reads_every_nth_element_legally(type, exec_size, stride):
    source = grf(4, type, region=Region.linear(stride, exec_size, type.size))
    assert element_offsets(source, exec_size) == [n * stride * type.size for n in range(exec_size)]
    broken = {each.rule for each in check([Instruction(Op.MOV, exec_size, grf(1, type), (source,))], Target.SKL)}
    assert broken <= {"operand-too-large"}


def test_align16_channels():
    swizzled = evolve(grf(1, F, region=Region(4, 4, 1)), swizzle=(3, 3, 0, 1))
    assert element_offsets(swizzled, 8, align16=True) == [12, 12, 0, 4, 28, 28, 16, 20]
    doubles = evolve(grf(1, Type.DF, region=Region(2, 2, 1)), swizzle=(2, 3, 0, 1))
    assert element_offsets(doubles, 4, align16=True) == [8, 0, 24, 16]
    assert element_offsets(grf(1, F, region=SCALAR), 4, align16=True) == [0] * 4
    assert written_channels(evolve(MAD, dst=evolve(MAD.dst, writemask=0b0110), align16=True)) == 0b01100110
    assert written_channels(evolve(MAD, exec_size=2, dst=evolve(grf(1, Type.DF), writemask=12), align16=True)) == 0b10
