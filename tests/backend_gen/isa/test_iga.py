"""Agreement with Intel's own tool, in both directions. Each call of it takes many instructions."""

import random
import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.backend_gen.isa import (
    Decoded,
    Instruction,
    Label,
    Message,
    Msg,
    Op,
    Pred,
    Target,
    Type,
    assemble,
    decode,
    decode_all,
    disassemble,
    encode,
    format_instruction,
    grf,
    imm,
    send,
)
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, Reg, Region
from tests.backend_gen.isa.generate import Generator
from tests.backend_gen.isa.iga import Iga

pytestmark = pytest.mark.parametrize("target", Target, scope="module")


@pytest.fixture(scope="module")
def iga(program, tmp_path_factory, target):
    return Iga(program("iga64"), tmp_path_factory.mktemp("iga"), target)


def instructions(code, target):
    return [item.instruction for item in decode_all(code, target)]


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_iga_reads_our_bytes_and_our_listing_as_we_do(iga, target, seed):
    generator = Generator(random.Random(seed), target, plain=True)
    program = [generator.instruction() for _ in range(150)]
    code = b"".join(encode(each, target) for each in program)
    from_our_listing = iga.assemble(disassemble(code, target))
    assert instructions(from_our_listing, target) == program
    assert from_our_listing == iga.assemble(iga.disassemble(code))


def compacted(opcode=Op.ADD.code, control=11, types=18, subregs=0, src0=28, src1=28):
    word = opcode | control << 8 | types << 13 | subregs << 18 | 1 << 29 | src0 << 30 | src1 << 35
    # Registers 32 and 33 are acc0 and acc1, for the entries that name an architecture register.
    return (word | 32 << 40 | 33 << 48 | 30 << 56).to_bytes(8, "little")


def table_walk(target):
    """One instruction for each entry of each compaction table that Intel's syntax can show."""
    for index in range(32):
        yield compacted(control=index)
        yield compacted(Op.MOV.code, types=index)
        yield compacted(types=index)
        yield compacted(types=9, subregs=index)
        yield compacted(src0=index)
        yield compacted(src1=index)
    for control, sources in product(range(4), repeat=2) if target.has_compact_ternary else ():
        word = Op.MAD.code | control << 8 | sources << 10 | 9 << 12 | 3 << 28 | 5 << 34 | 100 << 43 | 77 << 50 | 3 << 57
        yield word.to_bytes(8, "little")


def test_every_compaction_table_entry_expands_as_iga_expands_it(iga, target):
    def is_shown(code):
        (item,) = decode_all(code, target)
        if not isinstance(item, Decoded) or "Align16" in format_instruction(item.instruction, target):
            return False
        return all(src.file is File.GRF for src in item.instruction.srcs[1:] if isinstance(src, Reg))

    words = list(filter(is_shown, table_walk(target)))
    assert len(words) > 160
    code = b"".join(words)
    native = re.compile(r"Compacted,|,?Compacted")
    assert iga.assemble(native.sub("", disassemble(code, target))) == iga.assemble(
        native.sub("", iga.disassemble(code))
    )


def test_iga_follows_our_jumps_through_compacted_code(iga, target):
    top, otherwise, end, out, function = (Label() for _ in range(5))
    move = Instruction(Op.MOV, 8, grf(2), (grf(3),))
    items = [
        *(top, move, Instruction(Op.IF, 8, pred=Pred.NORMAL, jip=otherwise, uip=end), move),
        *(Instruction(Op.ELSE, 8, jip=end, uip=end), otherwise, Instruction(Op.BREAK, 8, jip=end, uip=out), end),
        *(Instruction(Op.ENDIF, 8, jip=out), move, out, Instruction(Op.WHILE, 8, jip=top)),
        *(Instruction(Op.JMPI, no_mask=True, jip=top), Instruction(Op.CALL, 8, grf(9, Type.D), jip=function)),
        *(move, function, move),
    ]
    assembly = assemble(items, target, compact=True)
    at = assembly.labels
    listing = iga.disassemble(assembly.code)
    assert listing.count("Compacted") == 5
    jumps = [int(number) for number in re.findall(r" L(\d+)", listing)]
    else_jumps = [end] if target is Target.HSW else [end, end]
    assert jumps == [at[label] for label in (otherwise, end, *else_jumps, end, out, out, top, top, function)]


@pytest.mark.parametrize(("type", "subreg"), [(Type.F, 0), (Type.F, 7), (Type.DF, 2), (Type.DF, 3)])
def test_a_scalar_mad_is_encoded_as_intel_encodes_it(iga, target, type, subreg):
    sources = tuple(grf(2, type).scalar(element) for element in range(3))
    mad = Instruction(Op.MAD, 1, grf(1, type, subreg), sources, no_mask=True)
    text = format_instruction(mad, target)
    decoded = decode(encode(mad, target), 0, target).instruction
    assert decoded == decode(iga.assemble(text), 0, target).instruction
    assert format_instruction(decoded, target) == text


def test_odd_floats_keep_their_bits(iga, target):
    values = [0.0, -0.0, 0.1, 1e20, 3.4028234e38, 1e-45, 1.17549435e-38, float("inf"), float("-inf"), float("nan")]
    program = [Instruction(Op.MOV, 8, grf(1, Type.F, 0, Region(1, 1, 1)), (imm(value, Type.F),)) for value in values]
    listing = disassemble(assemble(program, target).code, target)
    assert instructions(iga.assemble(listing), target) == program


def test_a_negated_math_source_is_listed_so_that_it_assembles(iga, target):
    code = encode(Instruction(Op.MATH, 8, grf(1, Type.F), (-grf(2, Type.F),), math=MathFn.EXP), target)
    listing = disassemble(code, target)
    assert ("ALSO -src0" if target is Target.HSW else "-r2.0") in listing
    assert iga.assemble(listing) == iga.assemble(iga.disassemble(code))


IN_IGAS_WORDS = [
    (Message(Msg.UNTYPED_READ, 2, 4, bti=3, simd=16, channels=0b0101), "untyped surface read with xz"),
    (Message(Msg.UNTYPED_ATOMIC, 2, atomic=AtomicOp.UMAX), "untyped atomic int32 unsigned-integer max"),
    (
        Message(Msg.TYPED_WRITE, 7, header=True, bti=1, slot_group=1, channels=15),
        r"write \(high slot group\) with xyzw",
    ),
    (Message(Msg.BYTE_SCATTERED_WRITE, 2, element_size=2), "byte scattering write 16b"),
    (Message(Msg.OWORD_BLOCK_READ, 1, 4, True, owords=8), "oword block read x8"),
    (Message(Msg.CONSTANT_OWORD_BLOCK_READ, 1, 1, True, owords=1, high_oword=True), "constant oword block read x1H"),
    (Message(Msg.SCRATCH_WRITE, 3, header=True, registers=2, offset=64), "scratch block write x2"),
    (Message(Msg.MEMORY_FENCE, 1, 1, True, commit=True), "synchronized global fence"),
    (Message(Msg.BARRIER), "barrier"),
    (Message(Msg.END_OF_THREAD), "end of thread"),
    (Message(Msg.SAMPLER_LD, 2, 8, bti=0, simd=16, sampler=2), "simd16 sample load using sampler index 2"),
    (Message(Msg.A64_SCATTERED_READ, 2, 2, element_size=8), "a64 qword gathering read"),
    (Message(Msg.A64_ATOMIC, 4, atomic=AtomicOp.ADD, element_size=8), "a64 atomic int64 integer add"),
    (Message(Msg.A64_BLOCK_WRITE, 3, header=True, owords=4), "oword block write x4"),
    (Message(Msg.UNTYPED_FLOAT_ATOMIC, 2, atomic=AtomicOp.FMIN), "float atomic min"),
]


def test_iga_names_our_messages(iga, target):
    cases = [(message, words) for message, words in IN_IGAS_WORDS if target in message.kind.targets]
    code = assemble([send(message, target, 8, grf(10), grf(20)) for message, _ in cases], target).code
    lines = [line for line in iga.disassemble(code).splitlines() if "send" in line]
    for (_, words), line in zip(cases, lines, strict=True):
        assert re.search(words, line)
