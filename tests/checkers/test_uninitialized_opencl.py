"""Uninitialised values in OpenCL C, which Intel's compiler would fold away in any other build."""

import subprocess

import numpy as np
import pytest

from irval import device
from irval.device.runtime.checking import check
from irval.launch.model import Buffer, Launch, Scalar
from tests.checkers.uninitialized_cases import EXPECTED, kind_of, source


@pytest.fixture(scope="module")
def reports_of(program, tmp_path_factory):
    program("ocloc")
    path = tmp_path_factory.mktemp("uninitialized") / "kernel.cl"
    path.write_text(source(EXPECTED))
    kernel = device.load_kernel(path, checking=True)

    def run(name):
        which = Scalar("int32", np.int32(list(EXPECTED).index(name)).tobytes())
        buffers = [Buffer("out", np.zeros(512, np.int32)), Buffer("in", np.arange(16, dtype=np.int32))]
        return check(kernel, Launch(groups=(1, 1, 1), local=(16, 1, 1), args=[*buffers, which])).reports

    return run


@pytest.mark.parametrize("name", EXPECTED)
def test_just_the_marked_lines_are_reported(reports_of, name):
    assert {(each.place.line, kind_of(each)) for each in reports_of(name)} == set(EXPECTED[name].items())


@pytest.mark.parametrize(("name", "first", "count"), [("one_path", 5, 1), ("local_memory", 6, 1), ("switched", 0, 16)])
def test_a_report_names_the_first_guilty_work_item_and_counts_them(reports_of, name, first, count):
    (report,) = reports_of(name)
    assert (report.invocation.global_id, report.count) == ((first, 0, 0), count)


ZEBIN = """
typedef struct { char tag; int number; } Padded;
#define FILL \\
    local Padded all[16]; int i = get_local_id(0); \\
    all[i].tag = 1; if (i < setters) all[i].number = i; \\
    barrier(CLK_LOCAL_MEM_FENCE)
kernel void declared(global Padded *out, int setters) { FILL; out[i] = all[15 - i]; }
kernel void cast(global int *out, int setters) { FILL; ((global Padded *)(out + 1))[i] = all[15 - i]; }
kernel void built_in(global float *out, int setters) {
    local float2 all[16];
    int i = get_local_id(0);
    if (15 - i < setters) all[i].x = i;
    out[i] = sin(all[i]).x;
}
"""


@pytest.fixture(scope="module", params=["-cl-std=CL1.2", "-cl-opt-disable"])
def zebin(request, program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zebin")
    (folder / "kernel.cl").write_text(ZEBIN)
    build = "compile -q -file kernel.cl -device skl --format zebin -output kernel -output_no_suffix"
    subprocess.run([program("ocloc"), *build.split(), "-options", request.param], cwd=folder, check=True)
    return folder / "kernel"


@pytest.mark.parametrize("name", ["declared", "cast", "built_in"])
def test_a_ready_made_zebin_may_carry_padding_and_unused_components_but_no_unset_member(zebin, name):
    kernel = device.load_kernel(zebin, name)
    for setters, guilty in ((16, set()), (15, {(0, 0, 0)})):
        args = [Buffer("out", np.zeros(132, np.uint8)), Scalar("int32", np.int32(setters).tobytes())]
        reports = check(kernel, Launch(groups=(1, 1, 1), local=(16, 1, 1), args=args)).reports
        assert {each.invocation.global_id for each in reports} == guilty
