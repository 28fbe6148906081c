"""Each kind of fault names its work item and instruction, and no code at all can do worse than fault."""

import contextlib
import random

import numpy as np
import pytest
from attrs import evolve

from irval.backend_gen.isa import Cond, Label, Msg, Pred, Target, Type, grf, imm, null
from irval.backend_gen.isa.message_kinds import BTI_SLM
from irval.backend_gen.isa.operands import File, arf, indirect
from irval.device import Job, KernelFault, load_kernel
from irval.launch.faults import FaultKind
from tests.device.assembly import GROUP_ID, LOCAL_ID, Assembler, kernel_of, launch_of, words, zeros
from tests.device.cases import CASES


def fault_of(assembler, data=None, **options):
    with pytest.raises(KernelFault) as caught:
        assembler.run(zeros(64) if data is None else data, **options)
    return caught.value


@pytest.mark.parametrize("target", Target)
def test_a_write_past_the_end(target):
    a = Assembler(target)
    a.add(grf(10), LOCAL_ID, GROUP_ID)
    a.store(grf(10), grf(10))
    job = a.job(zeros(13), local=12, groups=3)
    with pytest.raises(KernelFault, match="write of 4 bytes at offset 52 of buffer `data`, which has 52") as caught:
        job.finish()
    fault = caught.value
    assert (fault.kind, fault.work_item, fault.offset) == (FaultKind.OUT_OF_BOUNDS, (35, 0, 0), 64)
    assert fault.address == job.buffers["data"].address + 52
    assert "untyped surface write" in fault.instruction
    assert not job.outputs()["data"].any()


@pytest.mark.parametrize(
    ("bti", "index", "words"),
    [
        (0, -1, "offset -4 of buffer `data`"),
        (BTI_SLM, 64, "offset 256 of shared local memory, which has 256 bytes"),
        (255, 512, "offset 2048 of scratch space, which has 2048 bytes for each thread"),
        (7, 0, "binding table index 7 is unbound"),
    ],
)
def test_a_read_out_of_bounds(bti, index, words):
    a = Assembler()
    a.load(grf(10), imm(index), bti=bti)
    fault = fault_of(a, groups=2)
    assert fault.kind is FaultKind.OUT_OF_BOUNDS
    assert words in fault.problem


def test_a_channel_that_is_off_cannot_fault():
    a = Assembler()
    a.mov(grf(10), LOCAL_ID, no_mask=True)
    a.shl(grf(10), grf(10), 20, no_mask=True)
    a.message(Msg.UNTYPED_READ, grf(10), 1, grf(11), 1)
    a.store(grf(11), imm(1))
    assert a.run(words(7, 0), local=1).tolist() == [7, 7]


@pytest.mark.parametrize(
    ("from_nir", "no_mask", "first", "step", "faults"),
    [
        (False, True, 28, 4, False),
        (False, True, 32, 4, True),
        (False, True, 0, 32, True),
        (False, False, 28, 4, True),
        (True, True, 28, 4, True),
    ],
)
def test_only_a_uniform_run_of_intels_may_pass_the_end(from_nir, no_mask, first, step, faults):
    a = Assembler()
    a.mul(grf(10), LOCAL_ID, imm(step, Type.UW))
    a.add(grf(10), grf(10), first + 224)
    a.message(Msg.UNTYPED_READ, grf(10), 1, grf(11), 1, bti=BTI_SLM, no_mask=no_mask)
    kernel, launch = a.kernel(), launch_of(zeros())
    if not from_nir:
        kernel, launch = evolve(kernel, info=evolve(kernel.info, nir=None)), evolve(launch, ssbo={})
    with pytest.raises(KernelFault, match="out-of-bounds") if faults else contextlib.nullcontext():
        Job(kernel, launch).finish()


def test_a_null_pointer():
    a = Assembler()
    a.message(Msg.A64_SCATTERED_READ, grf(10), 2, grf(12), 1, bti=255)
    fault = fault_of(a)
    assert (fault.problem, fault.address) == ("read of 4 bytes outside every buffer", 0)


def test_a_misaligned_dword():
    a = Assembler()
    a.mov(grf(10), LOCAL_ID)
    a.message(Msg.UNTYPED_READ, grf(10), 1, grf(11), 1)
    fault = fault_of(a)
    assert (fault.kind, fault.work_item) == (FaultKind.MISALIGNED, (1, 0, 0))


@pytest.mark.parametrize("kind", [Msg.TYPED_READ, Msg.SAMPLER_LD_LZ])
def test_a_texel_outside_the_image(kind):
    a = Assembler()
    a.mov(grf(10), LOCAL_ID)
    a.message(kind, grf(10), 2, grf(20), 1, bti=1)
    fault = fault_of(a, image=(np.zeros((2, 5), np.float32), "r32f"))
    assert fault.problem == "read of texel (5, 0) of buffer `image0`, which is 5 by 2"


def test_an_indirect_operand_outside_the_registers():
    a = Assembler()
    a.mov(arf(File.A, type=Type.UW), 4096, size=1)
    a.mov(grf(10), indirect(0))
    assert fault_of(a).kind is FaultKind.OUT_OF_BOUNDS


def barrier_below(count, otherwise):
    a, other, end = Assembler(), Label(), Label()
    a.cmp(null(), LOCAL_ID, count, cond=Cond.LT)
    a.if_(pred=Pred.NORMAL, jip=other, uip=end)
    a.barrier()
    a.else_(jip=end, uip=end)
    a.place(other)
    if otherwise:
        a.barrier()
    a.place(end)
    a.endif(jip=16)
    return a


@pytest.mark.parametrize(
    ("count", "otherwise", "work_item", "words"),
    [(8, False, 8, "never reaches a barrier"), (3, False, 3, "does not reach"), (8, True, 0, "another barrier")],
)
def test_a_barrier_that_not_all_reach(count, otherwise, work_item, words):
    fault = fault_of(barrier_below(count, otherwise), local=16)
    assert (fault.kind, fault.work_item) == (FaultKind.BARRIER, (work_item, 0, 0))
    assert words in fault.problem


def test_a_kernel_past_its_step_limit():
    a, top = Assembler(), Label()
    a.place(top)
    a.cmp(null(), LOCAL_ID, 13, cond=Cond.EQ)
    a.while_(pred=Pred.NORMAL, jip=top)
    fault = fault_of(a, local=16, max_steps=1000)
    assert (fault.kind, fault.work_item) == (FaultKind.STEP_LIMIT, (13, 0, 0))


def test_what_is_not_modelled_is_named():
    a, b = Assembler(), Assembler()
    a.message(Msg.RENDER_TARGET_WRITE, grf(10))
    b.pln(grf(10, Type.F), grf(11, Type.F).scalar(), grf(12, Type.F))
    for assembler, name in ((a, "render target write"), (b, "pln")):
        fault = fault_of(assembler)
        assert fault.kind is FaultKind.UNSUPPORTED
        assert name in fault.problem


def changed(a, **fields):
    a.items[-1] = evolve(a.items[-1], **fields)


def with_descriptor_bit(a):
    a.load(grf(10))
    changed(a, desc=a.items[-1].desc | 1 << 30)


def with_extended_descriptor(a):
    a.load(grf(10))
    changed(a, ex_desc=1 << 16)


def interpolating_upwards(a):
    a.or_(arf(File.CR), arf(File.CR), 0x10, size=1)
    a.lrp(*(grf(n, Type.F) for n in range(10, 14)))


def predicated_end(a):
    a.message(Msg.END_OF_THREAD, grf(127))
    changed(a, eot=True, pred=Pred.NORMAL)


IGNORABLE = {
    "bit 30 of this message's descriptor": with_descriptor_bit,
    "bit 16 of the extended descriptor": with_extended_descriptor,
    "lrp that rounds": interpolating_upwards,
    "a predicated end of thread": predicated_end,
    "a predicated wait": lambda a: a.wait(None, arf(File.N), size=1, pred=Pred.NORMAL),
    "bit 0 of cr0.0": lambda a: a.or_(arf(File.CR), arf(File.CR), 1, size=1),
    "the tm register": lambda a: a.mov(grf(10), arf(File.TM), size=1),
    "sel with both": lambda a: a.sel(grf(10), grf(11), 1, pred=Pred.NORMAL, cond=Cond.LT),
    "oword channels": lambda a: a.message(Msg.SCRATCH_WRITE, grf(10), 2, header=True),
}


@pytest.mark.parametrize("words", IGNORABLE)
def test_a_field_that_would_change_the_result_is_not_ignored(words):
    IGNORABLE[words](a := Assembler())
    fault = fault_of(a)
    assert fault.kind is FaultKind.UNSUPPORTED
    assert words in fault.problem


def test_a_barrier_message_must_name_the_groups_own_barrier():
    a = Assembler()
    a.message(Msg.BARRIER, grf(10), no_mask=True)
    fault = fault_of(a, groups=2)
    assert (fault.kind, fault.work_item) == (FaultKind.BARRIER, (8, 0, 0))


@pytest.mark.parametrize(("kind", "level"), [(Msg.TYPED_READ, 3), (Msg.SAMPLER_LD, 2)])
def test_a_mipmap_level(kind, level):
    a = Assembler()
    a.shr(grf(10 + level), LOCAL_ID, 2)
    a.message(kind, grf(10), level + 1, grf(20), 1, bti=1)
    fault = fault_of(a, image=(np.zeros((2, 5), np.float32), "r32f"))
    assert (fault.problem, fault.work_item) == ("read of a mipmap level that buffer `image0` lacks", (4, 0, 0))


def test_a_jump_that_strands_channels():
    a, join, end = Assembler(), Label(), Label()
    a.cmp(null(), LOCAL_ID, 5, cond=Cond.LT)
    a.if_(pred=Pred.NORMAL, jip=join, uip=join)
    a.jmpi(size=1, no_mask=True, jip=end)
    a.place(join)
    a.endif(jip=end)
    a.place(end)
    fault = fault_of(a)
    assert (fault.kind, fault.work_item) == (FaultKind.ILLEGAL, (5, 0, 0))


@pytest.mark.parametrize(
    ("code", "words"), [(bytes(16), "illegal opcode"), (b"\xff" * 16, "does not decode"), (b"~" + bytes(15), "leaves")]
)
def test_bytes_that_are_no_kernel(code, words):
    with pytest.raises(KernelFault, match=words):
        Job(kernel_of(code, Target.SKL), launch_of(zeros())).finish()


def mutants(code, seed, count):
    """Runs of real instructions with some bits flipped, which get much further than random bytes do."""
    chance = random.Random(seed)
    for _ in range(count):
        start = chance.randrange(0, len(code) - 48, 16)
        mutant = bytearray(code[start : start + 48] if chance.random() < 0.9 else chance.randbytes(48))
        for _ in range(chance.randrange(8)):
            mutant[chance.randrange(48)] ^= 1 << chance.randrange(8)
        yield bytes(mutant)


@pytest.mark.parametrize("target", Target)
def test_any_code_touches_only_the_memory_that_it_was_given(target):
    code = load_kernel(CASES / "atomics/skl-g.zebin").info.code
    for mutant in mutants(code, seed=1, count=300):
        data = zeros()
        job = Job(kernel_of(mutant, target), launch_of(data, local=12, groups=2), max_steps=50)
        batch = job.batch.data.copy()
        with contextlib.suppress(KernelFault):
            job.finish()
        assert not data.any()
        assert (job.batch.data == batch).all()
