"""The batch buffer: what the runtime writes, and that the device goes by those bytes alone."""

import re

import numpy as np
import pytest
from attrs import evolve

from irval.backend_gen.isa import Msg, Target, grf
from irval.device import Job
from irval.device.faults import BatchError, KernelFault
from irval.device.streamer import read_commands
from tests.device.assembly import GROUP_ID, Assembler, launch_of, zeros
from tests.device.test_exceptions import debug_setup


def job_for(target, **options):
    a = Assembler(target)
    a.store(GROUP_ID, GROUP_ID)
    return a.job(zeros(4), local=11, groups=4, **options)


def register_writes(dump):
    return re.findall(r"register: (\w+).*\n +value: (\w+)", dump)


def commands(job):
    return {command.structure.name: command for command in read_commands(job.target, job.memory, job.batch.address)}


@pytest.mark.parametrize(
    ("target", "headers"),
    [
        (Target.HSW, "69040002 61010008 70000006 70010002 70020002 71050009 70040000 05000000"),
        (Target.BDW, "780e0000 69040002 6101000e 70000007 70010002 70020002 7105000d 70040000 05000000"),
        (Target.SKL, "780e0000 69040302 61010011 70000007 70010002 70020002 7105000d 70040000 05000000"),
    ],
)
def test_the_commands_of_a_plain_launch(target, headers):
    dump = job_for(target).dump_batch()
    assert re.findall(r"(?m)^0x\w+  (\w+)  (?!PIPE_CONTROL|MI_LOAD)", dump) == headers.split()
    fields = ("right_mask: 0x7", "threads: 2", "groups_x: 4", "simd_size: 0 (SIMD8)", "(buffer `data`)")
    for said in (*fields, "binding table index 0: a buffer of 16 bytes"):
        assert said in dump


@pytest.mark.parametrize(
    ("target", "write"),
    [(Target.HSW, ("0x20c0", "0x100010")), (Target.BDW, ("0x20ec", "0x400040")), (Target.SKL, ("0x20ec", "0x400040"))],
)
def test_debugging_is_enabled_through_the_batch(target, write):
    dump = job_for(target, debug=debug_setup(target)).dump_batch()
    assert "STATE_SIP" in dump
    assert register_writes(dump)[-2:] == [write, ("0xe400", "0x90")]


@pytest.mark.parametrize(
    ("target", "register", "without", "with_shared"),
    [
        (Target.HSW, "0xb020", "0x2040040", "0x20400a1"),
        (Target.BDW, "0x7034", "0x80000340", "0x60000321"),
        (Target.SKL, "0x7034", "0x80000340", "0x60000321"),
    ],
)
def test_shared_memory_needs_its_part_of_the_l3_cache(target, register, without, with_shared):
    loaded = Assembler(target).kernel()
    unshared = Job(evolve(loaded, info=evolve(loaded.info, slm_size=0)), launch_of(zeros(4)))
    assert (register, without) in register_writes(unshared.dump_batch())
    job = job_for(target)
    assert (register, with_shared) in register_writes(job.dump_batch())
    for command in read_commands(target, job.memory, job.batch.address):
        if command.fields.get("register") == int(register, 16):
            flip(job, command.address, dword=2, bit=0)
    with pytest.raises(BatchError, match="the L3 cache has no part for it"):
        job.finish()


@pytest.mark.parametrize("target", Target)
def test_state_changes_only_after_a_stall(target):
    job = job_for(target)
    for command in read_commands(target, job.memory, job.batch.address):
        if command.fields.get("stall"):
            flip(job, command.address, dword=1, bit=20)
    with pytest.raises(BatchError, match=r"a write to L3\w+ needs a PIPE_CONTROL"):
        job.finish()


@pytest.mark.parametrize(("target", "dword"), [(Target.HSW, 4), (Target.SKL, 7)])
def test_the_walker_in_memory_decides_what_runs(target, dword):
    job = job_for(target)
    job.memory.write(commands(job)["GPGPU_WALKER"].address + 4 * dword, b"\3")
    assert job.finish()["data"].tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize(
    ("name", "patch", "words"),
    [
        ("PIPELINE_SELECT", b"\0", "pipeline is not selected"),
        ("PIPELINE_SELECT", b"\0\0\0\x7b", "0x7b000000 .* is not modelled"),
        ("GPGPU_WALKER", b"\x09", "does not have the 15 dwords of skl"),
        ("MEDIA_CURBE_LOAD", bytes(16), "more constant data than was loaded"),
        ("MEDIA_VFE_STATE", bytes(36), "before any MEDIA_VFE_STATE"),
    ],
)
def test_a_broken_batch_is_refused(name, patch, words):
    job = job_for(Target.SKL)
    job.memory.write(commands(job)[name].address, patch)
    with pytest.raises(BatchError, match=words):
        job.finish()


def flip(job, address, dword, bit):
    value = int.from_bytes(job.memory.read(address + 4 * dword, 4), "little")
    job.memory.write(address + 4 * dword, (value ^ 1 << bit).to_bytes(4, "little"))


@pytest.mark.parametrize(
    ("target", "name", "dword", "bit", "words"),
    [
        (Target.SKL, "GPGPU_WALKER", 0, 10, "bit 10 of dword 0 of GPGPU_WALKER is not modelled"),  # Indirect.
        (Target.BDW, "PIPE_CONTROL", 1, 14, "bit 14 of dword 1 of PIPE_CONTROL"),  # A write after the flush.
        (Target.SKL, "PIPELINE_SELECT", 0, 9, "before any PIPELINE_SELECT"),
        (Target.SKL, "STATE_BASE_ADDRESS", 15, 12, "cuts off part of instruction heap"),
        (Target.HSW, "STATE_BASE_ADDRESS", 7, 12, "cuts off part of dynamic state heap"),
        (Target.HSW, "MEDIA_VFE_STATE", 2, 2, "media mode"),
        (Target.BDW, "MEDIA_VFE_STATE", 5, 2, "larger than the room"),
    ],
)
def test_a_bit_that_would_change_the_run_is_not_ignored(target, name, dword, bit, words):
    job = job_for(target)
    flip(job, commands(job)[name].address, dword, bit)
    with pytest.raises(BatchError, match=words):
        job.finish()


@pytest.mark.parametrize(
    ("dword", "bit", "words"),
    [
        (0, 13, "bit 13 of dword 0"),
        (3, 21, "a surface of type 1"),
        (7, 25, "rearranged"),
        (3, 4, "longer than its pitch"),
    ],
)
def test_nor_is_one_in_a_surface_state(dword, bit, words):
    a = Assembler()
    a.message(Msg.TYPED_READ, grf(10), 2, grf(20), 1, bti=1)
    job = a.job(zeros(), image=(np.zeros((2, 8), np.float32), "r32f"))
    state = re.search(r"at (\w+), binding table index 1: an image of 8 by 2, r32f", job.dump_batch())
    flip(job, int(state[1], 16), dword, bit)
    with pytest.raises(KernelFault, match=words):
        job.finish()
