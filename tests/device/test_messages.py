"""The shared functions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irval.backend_gen.isa import Cond, Label, Msg, Pred, Target, Type, grf, imm, null
from irval.backend_gen.isa.message_kinds import BTI_SLM, AtomicOp
from irval.device import KernelFault, Listener
from irval.device.shared.atomics import apply
from tests.device.assembly import GROUP_ID, LOCAL_ID, Assembler, words, zeros


def signed(value):
    return (value ^ 2**31) - 2**31


ONE_AT_A_TIME = {
    AtomicOp.AND: lambda old, a, _: old & a,
    AtomicOp.MOV: lambda old, a, _: a,
    AtomicOp.INC: lambda old, *_: old + 1,
    AtomicOp.PREDEC: lambda old, *_: old - 1,
    AtomicOp.SUB: lambda old, a, _: old - a,
    AtomicOp.REVSUB: lambda old, a, _: a - old,
    AtomicOp.IMIN: lambda old, a, _: min(old, a, key=signed),
    AtomicOp.UMAX: lambda old, a, _: max(old, a),
    AtomicOp.CMPWR: lambda old, a, b: b if old == a else old,
}
values = st.sampled_from([0, 1, 2, 7, 2**31, 2**32 - 1])


@given(st.sampled_from(list(ONE_AT_A_TIME)), st.lists(st.tuples(st.integers(0, 2), values, values), min_size=1))
def test_atomics_act_as_if_one_after_another(op, requests):
    memory, returned = [1, 2, 7], []
    for index, a, b in requests:
        old, memory[index] = memory[index], ONE_AT_A_TIME[op](memory[index], a, b) % 2**32
        returned.append(memory[index] if op is AtomicOp.PREDEC else old)
    cells, (index, *operands) = words(1, 2, 7), np.array(requests, np.uint32).T
    assert apply(op, cells, index, operands[: op.operands]).tolist() == returned
    assert cells.tolist() == memory


def test_threads_that_retry_a_swap_take_turns():
    retry = Label()
    a = Assembler()
    a.place(retry)
    a.load(grf(11), imm(0))
    a.add(grf(12), grf(11), 1)
    a.message(Msg.UNTYPED_ATOMIC, grf(10), 3, grf(13), 1, atomic=AtomicOp.CMPWR, returns=True)
    a.cmp(null(), grf(13), grf(11), cond=Cond.NE)
    a.while_(pred=Pred.NORMAL, jip=retry)
    # All together, the last thread would go round 800 times.
    assert a.run(zeros(1), groups=100, max_steps=2000).tolist() == [800]


def test_a_float_atomic_compares_as_floats():
    a = Assembler()
    a.mov(grf(11, Type.F), -LOCAL_ID.retype(Type.W))
    a.message(Msg.UNTYPED_FLOAT_ATOMIC, grf(10), 2, atomic=AtomicOp.FMIN)
    assert a.run(np.float32([-2])).tolist() == [-7]


@pytest.mark.parametrize("target", Target)
def test_each_group_has_its_own_shared_memory_and_barrier(target):
    a = Assembler(target)
    a.mul(grf(10), GROUP_ID, imm(24, Type.UW))
    a.add(grf(10), grf(10), LOCAL_ID)
    a.store(grf(10), bti=BTI_SLM)
    a.barrier()
    a.add(grf(11, Type.D), -LOCAL_ID.retype(Type.W), 23)
    a.load(grf(12), grf(11), bti=BTI_SLM)
    a.store(grf(12), grf(10))
    # More threads than are resident at once.
    assert (a.run(zeros(24 * 700), local=24, groups=700) == np.arange(24 * 700).reshape(-1, 24)[:, ::-1].ravel()).all()


def test_threads_that_spin_let_the_one_they_wait_for_run():
    spin = Label()
    a = Assembler()
    a.add(grf(10), GROUP_ID, 1)
    a.place(spin)
    a.load(grf(11), grf(10))
    a.cmp(null(), grf(11), 0, cond=Cond.EQ)
    a.while_(pred=Pred.NORMAL, jip=spin)
    a.add(grf(11), grf(11), 1)
    a.store(grf(11), GROUP_ID)
    assert a.run(words(0, 0, 0, 0, 1), local=1, groups=4).tolist() == [5, 4, 3, 2, 1]


@pytest.mark.parametrize("target", Target)
def test_a_scratch_block_obeys_the_execution_mask(target):
    a = Assembler(target)
    a.mov(grf(10), grf(0), no_mask=True)
    a.add(grf(11), LOCAL_ID, 1, no_mask=True)
    a.message(Msg.SCRATCH_WRITE, grf(10), 2, header=True, offset=64, dword_channels=True)
    a.message(Msg.SCRATCH_READ, grf(0), 1, grf(12), 1, header=True, offset=64, no_mask=True)
    a.store(grf(12, subreg=2).with_region(4, 4, 1))
    assert a.run(zeros(11), local=11).tolist() == [3, 4, 5, 6, 7, 8, 0, 0, 11, 0, 0]


@pytest.mark.parametrize("target", Target)
def test_so_does_an_oword_block_write(target):
    a = Assembler(target)
    a.mov(grf(11), 7, no_mask=True)
    a.message(Msg.OWORD_BLOCK_WRITE, grf(10), 2, header=True)
    assert a.run(zeros(), local=3).tolist() == [7, 7, 7, 0, 0, 0, 0, 0]


def test_eight_bytes_for_each_channel_at_any_address():
    a = Assembler(Target.BDW)
    data = np.arange(40, dtype=np.uint8)
    base = a.job(data).buffers["data"].address
    a.mul(grf(20), LOCAL_ID, imm(9, Type.UW))
    a.mov(grf(10, Type.UQ), imm(base + 1, Type.UQ))
    a.add(grf(10, Type.UQ), grf(10, Type.UQ).with_region(4, 4, 1), grf(20))
    a.message(Msg.A64_SCATTERED_READ, grf(10), 2, grf(12), 2, bti=255, element_size=1, elements=8)
    a.add(grf(10, Type.UQ), grf(10, Type.UQ).with_region(4, 4, 1), imm(20))
    a.message(Msg.A64_SCATTERED_WRITE, grf(10), 4, bti=255, element_size=1, elements=8)
    assert a.run(data, local=2)[20:].tolist() == [20, *range(1, 9), 29, *range(10, 18), 38, 39]


def test_a_block_may_end_out_of_bounds_if_that_part_is_not_used():
    a = Assembler()
    a.mov(grf(11), 9)
    a.message(Msg.CONSTANT_OWORD_BLOCK_READ, grf(10), 1, grf(11), 1, header=True, no_mask=True)
    a.add(grf(12), grf(11).scalar(1), grf(11).scalar(2))
    a.store(grf(12))
    assert a.run(words(4, 5, 6), local=1).tolist() == [11, 5, 6]
    with pytest.raises(KernelFault, match="use of a value that was read at offset 8"):
        a.run(words(4, 5), local=1)


@pytest.mark.parametrize(
    ("format", "texel", "expected"),
    [
        ("rgba8", np.uint8([0, 51, 255, 102]), np.float32([0, 0.2, 1, 0.4])),
        ("rg8_snorm", np.int8([-128, 127]), np.float32([-1, 1, 0, 1])),
        ("r16f", np.float16(1.5), np.float32([1.5, 0, 0, 1])),
        ("rg16i", np.int16([-3, 4]), np.int32([-3, 4, 0, 1])),
    ],
)
@pytest.mark.parametrize(("target", "kind"), [(Target.HSW, Msg.TYPED_READ), (Target.SKL, Msg.SAMPLER_LD)])
def test_a_texel_is_converted_from_its_format(target, kind, format, texel, expected):
    a = Assembler(target)
    a.mov(grf(10), 2)
    a.mov(grf(11), 1)
    a.message(kind, grf(10), 2, grf(20), 4, bti=1, channels=15)
    for component in range(4):
        a.store(grf(20 + component), imm(component))
    image = np.zeros((2, 3, *texel.shape), texel.dtype)
    image[1, 2] = texel
    assert (a.run(np.zeros_like(expected), image=(image, format)) == expected).all()


def test_a_typed_write_clamps_and_rounds():
    a = Assembler(Target.BDW)
    a.mov(grf(10), LOCAL_ID)
    a.load(grf(12))
    a.message(Msg.TYPED_WRITE, grf(10), 3, bti=1)
    job = a.job(np.float32([-1, 0.25, 2, np.nan]), local=4, image=(np.ones((1, 4), np.uint8), "r8"))
    assert job.finish()["image0"].tolist() == [[0, 64, 255, 0]]


def test_resinfo_gives_the_size():
    a = Assembler()
    a.message(Msg.SAMPLER_RESINFO, grf(10), 1, grf(20), 4, bti=1)
    a.store(grf(20), imm(0))
    a.store(grf(21), imm(1))
    assert a.run(zeros(2), image=(np.zeros((5, 3), np.float32), "r32f")).tolist() == [3, 5]


def test_listeners_hear_of_the_accesses_that_they_ask_for():
    class Recorder(Listener):
        def __init__(self, reads):
            self.reads, self.heard = reads, []

        def on_access(self, access):
            self.heard.append((access.buffer.name, access.writes, access.offsets[access.enabled].tolist()))

    a = Assembler()
    a.load(grf(10))
    a.store(grf(10), grf(10), bti=BTI_SLM)
    everything, stores = Recorder(True), Recorder(False)
    a.run(words(5, 3), local=2, listeners=[everything, stores])
    assert everything.heard == [("buffer `data`", False, [0, 4]), ("shared local memory", True, [20, 12])]
    assert stores.heard == everything.heard[1:]


def test_listeners_hear_of_batches_and_barriers_and_of_who_made_each_access():
    heard = []

    class Recorder(Listener):
        def on_dispatch(self, dispatched):
            heard.append(("dispatch", dispatched.first_group, dispatched.groups))

        def on_access(self, access):
            invocations = sorted(access.invocations[access.enabled].tolist())
            heard.append((access.kind, access.space, access.is_collective, invocations))

        def on_barrier(self, barrier):
            heard.append(("barrier", barrier.groups.tolist()))

    a = Assembler()
    a.store(imm(1), bti=BTI_SLM)
    a.barrier()
    a.load(grf(10))
    a.message(Msg.UNTYPED_READ, grf(30), 1, grf(11), 1, no_mask=True)
    a.run(zeros(16), local=10, groups=2, listeners=[Recorder()])
    assert heard == [
        ("dispatch", 0, 2),
        ("write", "shared", False, list(range(20))),
        ("barrier", [0, 1]),
        ("read", "global", False, list(range(20))),
        ("read", "global", True, sorted([0, 8, 10, 18] * 8)),
    ]
