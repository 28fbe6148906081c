"""Races, async copies and survived faults in OpenCL C. One kernel runs whichever case of `races.cl` it is told to."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from irval import device
from irval.checkers import Reports
from irval.device.runtime.checking import run_robustly

TEXT = Path(__file__).with_name("races.cl").read_text()


def _expected():
    cases = {}
    for number, line in enumerate(TEXT.splitlines(), 1):
        if found := re.match(r"CASE\((\w+)\)", line):
            case = cases[found[1]] = set()
        elif found := re.search(r"; // ([a-z-]+)$", line):
            case.add((found[1], number))
    return cases


EXPECTED = _expected()


@pytest.fixture(scope="module")
def kernel(program, tmp_path_factory):
    program("ocloc")
    calls = "".join(f"if (which == {number}) {name}(a, t);\n" for number, name in enumerate(EXPECTED))
    path = tmp_path_factory.mktemp("races") / "k.cl"
    path.write_text(f"{TEXT}kernel void k(global int *a, int which) {{\nlocal int t[96];\n{calls}}}\n")
    return device.load_kernel(path, options="-cl-std=CL2.0 -w", checking=True)


def launch(name):
    which = np.int32(list(EXPECTED).index(name))
    return device.make_launch(groups=(2, 1, 1), local=(32, 1, 1), args=[np.arange(256, dtype=np.int32), which])


@pytest.mark.parametrize("name", EXPECTED)
def test_each_marked_line_is_reported_and_nothing_else(kernel, name):
    reports = device.check(kernel, launch(name)).reports
    assert len(reports) == len(EXPECTED[name]), "\n".join(map(str, reports))
    for report in reports:
        places = [report.place, *([report.other.place] if report.other else [])]
        assert any((report.kind, place.line) in EXPECTED[name] for place in places), str(report)


def test_a_race_shows_both_accesses_and_the_barrier_that_does_not_help(kernel):
    (report,) = device.check(kernel, launch("wrong_flags")).reports
    assert (report.invocation.global_id, report.other.invocation.global_id) == ((0, 0, 0), (16, 0, 0))
    assert (report.other.place.text, report.count) == ("a[G] = G;", 64)
    assert re.fullmatch(
        rf"the barrier at .*:{report.place.line - 1} between them does not order global memory", report.note
    )


@pytest.mark.parametrize("run", [run_robustly, lambda *arguments: device.check(*arguments).outputs])
def test_a_bad_load_gives_zero_and_a_bad_store_does_nothing(kernel, run):
    (a,) = run(kernel, launch("overruns")).values()
    assert a[:8].tolist() == [7 + 250, 6 + 251, 3 + 252, 3 + 253, 3 + 254, 3 + 255, 3, 3]
    assert not a[64:128].any()


def test_a_dimension_past_the_last_has_one_work_item(kernel):
    (a,) = device.check(kernel, launch("dimension_past_the_last")).outputs.values()
    assert a[:64].tolist() == [1] * 64


@pytest.mark.parametrize(("flags", "kinds"), [("CLK_LOCAL_MEM_FENCE", set()), ("CLK_GLOBAL_MEM_FENCE", {"data-race"})])
def test_a_ready_made_zebin_has_its_barriers_flags_in_its_spirv(program, tmp_path, flags, kinds):
    (tmp_path / "k.cl").write_text(
        "kernel void k(global int *a) { local int t[64]; int i = get_local_id(0);"
        f"t[i] = a[i]; barrier({flags}); a[i] = t[63 - i]; }}"
    )
    build = "compile -file k.cl -device skl --format zebin -output k -output_no_suffix -q"
    subprocess.run([program("ocloc"), *build.split()], cwd=tmp_path, check=True)
    zebin, reports = next(path for path in tmp_path.iterdir() if path.suffix in ("", ".bin")), Reports()
    launch = device.make_launch(groups=(1, 1, 1), local=(64, 1, 1), args=[np.arange(64, dtype=np.int32)])
    device.check(device.load_kernel(zebin), launch, reports=reports)
    assert {report.kind for report in reports} == kinds
    assert "races of accesses that the compiler has merged or removed" in reports.unchecked


def test_a_barriers_flags_may_be_a_parameter(program, tmp_path):
    program("ocloc")
    (tmp_path / "k.cl").write_text(
        "void meet(cl_mem_fence_flags flags) { mem_fence(flags); barrier(flags); }\n"
        "kernel void k(global int *a, uint flags) { local int t[64]; int i = get_local_id(0);\n"
        "t[i] = a[i]; meet(flags); a[i] = t[63 - i]; }"
    )
    kernel = device.load_kernel(tmp_path / "k.cl", checking=True)
    for flags, barriers in ((1, []), (2, ["k.cl:1"])):
        args = [np.arange(64, dtype=np.int32), np.uint32(flags)]
        reports = device.check(kernel, device.make_launch(groups=(1, 1, 1), local=(64, 1, 1), args=args)).reports
        assert [re.search(r"k\.cl:\d+", report.note)[0] for report in reports] == barriers
