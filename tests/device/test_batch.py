"""The batch buffer: what the runtime writes, and that the device goes by those bytes alone."""

import re

import pytest

from irval.backend_gen.isa import Target
from irval.device.faults import BatchError
from irval.device.streamer import read_commands
from tests.device.assembly import GROUP_ID, Assembler, zeros
from tests.device.test_exceptions import debug_setup


def job_for(target, **options):
    a = Assembler(target)
    a.store(GROUP_ID, GROUP_ID)
    return a.job(zeros(4), local=11, groups=4, **options)


def commands(job):
    return {command.layout.name: command for command in read_commands(job.target, job.memory, job.batch.address)}


@pytest.mark.parametrize(
    ("target", "headers"),
    [
        (Target.HSW, "69040002 61010008 70000006 70010002 70020002 71050009 70040000 7a000003 05000000"),
        (Target.BDW, "69040002 6101000e 70000007 70010002 70020002 7105000d 70040000 7a000004 05000000"),
        (Target.SKL, "69040302 61010011 70000007 70010002 70020002 7105000d 70040000 7a000004 05000000"),
    ],
)
def test_the_commands_of_a_plain_launch(target, headers):
    dump = job_for(target).dump_batch()
    assert re.findall(r"(?m)^0x\w+  (\w+)", dump) == headers.split()
    for said in ("right_mask: 0x7", "threads: 2", "groups_x: 4", "binding table index 0", "(buffer `data`)"):
        assert said in dump


@pytest.mark.parametrize(
    ("target", "write"), [(Target.BDW, ("0x20c0", "0x100010")), (Target.SKL, ("0x20ec", "0x400040"))]
)
def test_debugging_is_enabled_through_the_batch(target, write):
    dump = job_for(target, debug=debug_setup(target)).dump_batch()
    assert "STATE_SIP" in dump
    assert re.findall(r"register: (\w+).*\n +value: (\w+)", dump) == [write, ("0xe400", "0x90")]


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
