"""Programs, kernels and launches, as an unchanged host sees them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from irval.device import KernelFault, check, load_launch, run

HOST = Path(__file__).with_name("kernel_host.py")
SOURCE = """\
#include "pair.h"
#warning noticed
kernel void overrun(global int *a) {
    a[get_global_id(0)] = STEP;
}
kernel void decide(global int *a, global int *out) {
    if (a[get_global_id(0)] > 0) out[get_global_id(0)] = 1;
}
kernel void alias(volatile global int *a, volatile global int *b) {
    a[a == b ? 0 : 32] = STEP;
    b[1] = b[0];
}
kernel __attribute__((reqd_work_group_size(2, 1, 1), vec_type_hint(int4)))
void mixed(global int *out, const global int *restrict absent, local int *swap, Pair pair, float big) {
    swap[get_local_id(0)] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = swap[1 - get_local_id(0)] + pair.a + pair.b + (absent || !isinf(big));
    if (get_global_id(0) == 2) printf("first %d\\n", STEP);
}
kernel void count(global int *total, global float4 *out) {
    atomic_inc(total);
    out[get_global_id(0)].y = 1;
    if (get_global_id(0) == 1) out[1].y += 1;
}
#ifdef cl_intel_subgroups
#error the device has no such extension
#endif
"""


@pytest.fixture
def execute(program, tmp_path):
    pytest.importorskip("pyopencl")
    program("ocloc")
    program("cc")
    for name, text in {"cl/kernels.cl": SOURCE, "include/pair.h": "typedef struct { char a; int b; } Pair;"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)

    def execute(options, *scenarios):
        command = [sys.executable, "-m", "irval", "exec", *options, "--", sys.executable, HOST, *scenarios]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return execute


def replay(engine, folder):
    return engine(folder / "kernel.cl", load_launch(folder / "launch.json"))


def test_arguments_queries_and_their_capture(execute, tmp_path):
    taken = tmp_path / "saved" / "0001-alias" / "kernel.cl"
    taken.parent.mkdir(parents=True)
    taken.write_text("mine")
    done = execute(["--capture", "saved"], "arguments", "queries")
    assert (done.returncode, done.stdout, done.stderr) == (0, "first 2\n", "")
    assert taken.read_text() == "mine"
    assert sorted(each.name for each in (tmp_path / "saved").iterdir())[1:] == [
        "0001-alias.2",
        "0002-alias",
        "0003-mixed",
    ]
    assert replay(run, tmp_path / "saved/0002-alias")["a"][32:34].tolist() == [2, 2]
    assert replay(run, tmp_path / "saved/0003-mixed")["out"].tolist() == [0, 0, 10, 9, 12, 11]


def test_a_fault_in_a_reloaded_binary_fails_its_event_and_is_printed_once(execute, tmp_path):
    done = execute(["--capture", "saved"], "faults")
    assert (done.returncode, done.stdout) == (1, "[-5, -5, -5]\n")
    assert done.stderr.count("cl/kernels.cl:4: a[get_global_id(0)] = STEP;") == 1
    assert done.stderr.endswith("cl/kernels.cl:4: again in 2 later launches\n")
    with pytest.raises(KernelFault, match=r"kernel\.cl:4"):
        replay(run, tmp_path / "saved/0003-overrun")


def test_a_capture_holds_includes_however_they_are_named(execute, tmp_path):
    (tmp_path / "kernel.cl").write_text("kernel void put(global int *a) { a[0] = UP + ABSOLUTE; }")
    (tmp_path / "include/up.h").write_text("#define UP 3")
    (tmp_path / "include/absolute.h").write_text("#define ABSOLUTE 4")
    done = execute(["--capture", "saved"], "includes")
    assert (done.returncode, done.stderr) == (0, "")
    shutil.rmtree(tmp_path / "include")
    folder = tmp_path / "saved/0001-put"
    assert (folder / "include/include/up.h").exists()
    assert run(folder / "kernel_.cl", load_launch(folder / "launch.json"))["a"].tolist() == [7]


@pytest.mark.slow
def test_unset_bytes_are_followed_through_launches_and_copies(execute, tmp_path):
    done = execute(["--check", "--capture", "saved"], "unset", "arguments")
    assert done.returncode == 1
    assert done.stderr.count("error[") == 1
    assert "kernels.cl:7: error[uninitialized]" in done.stderr
    assert "in launch 3, of kernel decide" in done.stderr
    assert "kernels.cl:7: again in 1 later launch\n" in done.stderr
    assert [report.kind for report in replay(check, tmp_path / "saved/0003-decide").reports] == ["uninitialized"]


@pytest.mark.slow
def test_a_counter_that_was_never_zeroed_and_accesses_that_flags_forbid(execute, tmp_path):
    done = execute(["--check", "--capture", "saved"], "flags")
    assert done.returncode == 1
    assert re.findall(r":(\d+): error\[(.*)", done.stderr) == [
        ("21", "uninitialized]: an atomic operation updates an uninitialized value in buffer `total`"),
        ("21", "access-flags]: buffer `total` was created with CL_MEM_READ_ONLY, which forbids this atomic operation"),
        ("23", "access-flags]: buffer `out` was created with CL_MEM_WRITE_ONLY, which forbids this read"),
    ]
    assert [each.kind for each in replay(check, tmp_path / "saved/0003-count").reports] == ["access-flags"] * 2


@pytest.mark.slow
def test_spirv_of_another_front_end_is_specialised_and_has_its_bounds_checked(execute, program, tmp_path):
    program("spirv-as")
    done = execute(["--check", "--capture", "saved"], "spirv")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert done.stderr.count("put: note: not checked: uninitialised private variables") == 1
    folder = tmp_path / "saved/0002-put"
    with pytest.raises(KernelFault, match="write of 4 bytes at offset 8"):
        run(folder / "kernel.zebin", load_launch(folder / "launch.json"))
