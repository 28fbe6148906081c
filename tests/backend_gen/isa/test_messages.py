import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.backend_gen.isa import (
    EncodeError,
    Instruction,
    Message,
    Msg,
    Op,
    Target,
    decode_message,
    encode_message,
    explain_send,
    grf,
    null,
    send,
)
from irval.backend_gen.isa.message_kinds import BTI_SLM, AtomicOp
from irval.backend_gen.isa.messages import data_length
from irval.backend_gen.isa.opcodes import Sfid
from irval.backend_gen.isa.operands import File, arf


def explained(sfid, desc, target=Target.SKL):
    return explain_send(Instruction(Op.SEND, 8, null(), (grf(1),), sfid=sfid, desc=desc), target)


@pytest.mark.parametrize("target", Target)
@settings(max_examples=40)
@given(bits=st.integers(0, 2**29 - 1))
def test_encoding_undoes_decoding(target, bits):
    for sfid in range(16):
        for type in range(32):
            desc = bits ^ type << (12 if sfid == Sfid.SAMPLER else 14) ^ type
            message = decode_message(sfid, desc, target)
            assert (message.mlen, message.rlen) == (desc >> 25, desc >> 20 & 31)
            if message.kind is not None:
                assert decode_message(*encode_message(message, target), target) == message


@pytest.mark.parametrize("kind", Msg)
def test_every_kind_can_be_sent_and_is_named(kind):
    atomic = AtomicOp.FMAX if "FLOAT" in kind.name else AtomicOp.ADD
    instruction = send(Message(kind, owords=1, atomic=atomic), Target.SKL, 8, None, grf(1))
    assert decode_message(instruction.sfid, instruction.desc, Target.SKL).kind is kind
    assert kind.title in explain_send(instruction, Target.SKL)


@pytest.mark.parametrize(
    ("sfid", "desc", "text"),
    [
        (12, 0x04405A02, "data cache 1: untyped surface read, bti 2, channel mask xz, SIMD16; mlen 2, rlen 4"),
        (12, 0x0C20AEFE, "untyped atomic operation, cmpwr, with return, bti 254 (shared local memory), SIMD16;"),
        (12, 0x0E0B6001, "typed surface write, bti 1, channel mask xyzw, SIMD8, high slots; mlen 7, rlen 0, header"),
        (12, 0x044409FF, "A64 scattered read, bti 255 (stateless), SIMD8, dword elements, 4 per channel;"),
        (10, 0x022C1003, "data cache 0: scratch block read, 2 registers, at offset 0x60;"),
        (10, 0x0219E000, "data cache 0: memory fence, commit;"),
        (9, 0x02280301, "constant cache: oword block read, bti 1, 4 owords;"),
        (2, 0x022DA003, "sampler: ld_lz, bti 3, sampler 0, SIMD16;"),
        (3, 0x02000004, "gateway: barrier;"),
        (7, 0x02000010, "thread spawner: end of thread;"),
        (5, 0x10031000, "render cache: render target write, bti 0, SIMD16, last render target;"),
        (5, 0x02000007 | 9 << 14, "render cache: type 9, bti 7;"),
        (12, 0x02007F00, "type 1 (untyped surface read whose channels 15 is reserved), bti 0;"),
        (14, 0x02000123, "shared function 14: control 0x123;"),
    ],
)
def test_sends_in_words(sfid, desc, text):
    assert text in explained(sfid, desc)


@pytest.mark.parametrize("target", Target)
@pytest.mark.parametrize(
    ("type", "title"),
    [
        (4, "media block read"),
        (5, "typed surface read"),
        (6, "typed atomic operation"),
        (7, "memory fence"),
        (10, "media block write"),
        (12, "render target write"),
        (13, "typed surface write"),
    ],
)
def test_render_cache_types(target, type, title):
    text = explained(Sfid.RENDER_CACHE, type << 14 | 0x0C21, target)
    assert text.startswith(f"render cache: {title}")
    assert "bti 33" in text
    assert ("channel mask xy" in text) == ("surface" in title)


def test_generations_differ():
    assert "type 26" in explained(Sfid.DATA_CACHE_1, 0x060681FF, Target.HSW)
    spill = Message(Msg.SCRATCH_READ, registers=4)
    assert [encode_message(spill, target)[1] >> 12 & 3 for target in Target] == [3, 2, 2]
    with pytest.raises(EncodeError, match="bdw has no ld_lz message"):
        encode_message(Message(Msg.SAMPLER_LD_LZ), Target.BDW)


def test_a_field_that_does_not_fit_is_named():
    with pytest.raises(EncodeError, match="scratch block read: offset cannot be 16"):
        encode_message(Message(Msg.SCRATCH_READ, offset=16), Target.SKL)


def test_a_split_send():
    instruction = send(Message(Msg.UNTYPED_WRITE, bti=BTI_SLM), Target.SKL, 8, None, grf(1), grf(5), 1)
    assert (instruction.op, data_length(instruction)) == (Op.SENDS, 1)
    assert explain_send(instruction, Target.SKL).endswith("mlen 1+1, rlen 0")
    assert explain_send(evolve(instruction, desc=arf(File.A)), Target.SKL) == "data cache 1: the descriptor is in a0.0"
    by_register = evolve(instruction, sfid=0, ex_desc=arf(File.A, 0, 2))
    assert explain_send(by_register, Target.SKL) == "the shared function in a0.2; mlen 1+?, rlen 0"
