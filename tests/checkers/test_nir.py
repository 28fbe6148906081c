"""Races and survived faults in NIR. The two engines must agree."""

import json

import numpy as np
import pytest

from irval import device, interp
from irval.backend_gen.codegen import compile_shader
from irval.cli import main
from irval.interp.checking import check as check_on_interpreter
from irval.read import parse_file

# In each of two groups of 32: %1 is the local index, %3 a word of its own, and %5, %7 and %9 those of others.
SHADER = """shader: MESA_SHADER_COMPUTE
workgroup_size: 32, 1, 1
shared_size: 256
impl main {{
    32 %0 = load_const (0x00000000)
    32 %1 = @load_local_invocation_index
    32 %2 = load_const (0x00000004)
    32x3 %10 = @load_global_invocation_id
    32 %3 = imul %10.x, %2
    32 %5 = ixor %3, %2
    32 %6 = load_const (0x00000040)
    32 %7 = ixor %3, %6
    32 %8 = load_const (0x00000080)
    32 %9 = ixor %3, %8
    32 %11 = load_const (0x00000100)
    {}
}}
"""
OWN, NEXT_LANE, OTHER_SUBGROUP, OTHER_GROUP, FLAG = "%3", "%5", "%7", "%9", "%11"


def store(offset=OWN, value="%1", access="none"):
    return f"@store_ssbo ({value}, %0, {offset}) (wrmask=x, access={access}, align_mul=4, align_offset=0)"


def load(offset, access="none", name="%20"):
    return f"32 {name} = @load_ssbo (%0, {offset}) (access={access}, align_mul=4, align_offset=0)"


def atomic(offset=FLAG, name="%21"):
    return f"32 {name} = @ssbo_atomic (%0, {offset}, %1) (access=none, atomic_op=iadd)"


def barrier(waits="WORKGROUP", scope="WORKGROUP", modes="ssbo", semantics="ACQ|REL"):
    return f"@barrier (execution_scope={waits}, memory_scope={scope}, mem_semantics={semantics}, mem_modes={modes})"


CONTROL = barrier(scope="NONE", modes="none", semantics="NONE")
SHARED = "@store_shared (%1, %3) (base=0, wrmask=x, align_mul=4, align_offset=0)"
SHARED_LOAD = "32 %20 = @load_shared (%7) (base=0, align_mul=4, align_offset=0)"
IMAGE = "(image_dim=2D, image_array=false, format=r32_uint, access=none, range_base=0, {}_type=uint32)"
TEXELS = ["32x4 %22 = vec4 %1, %0, %0, %0", "32x4 %23 = vec4 %10.x, %0, %0, %0"]


def passed_on(scope, acquire="ACQ", access="none"):
    release = barrier("NONE", scope, semantics="REL")
    fence = [barrier("NONE", scope, semantics=acquire)] if acquire else []
    return [store(), release, atomic(), CONTROL, atomic(name="%24"), *fence, load(OTHER_GROUP, access)]


SOUND = {
    "own word": [store(), load(OWN), store()],
    "same value": [store("%0", "%2")],
    "barrier": [store(), barrier(), load(OTHER_SUBGROUP)],
    "fence and then barrier": [store(), barrier("NONE"), CONTROL, load(OTHER_SUBGROUP)],
    "subgroup barrier": [store(), barrier("SUBGROUP", "SUBGROUP"), load(NEXT_LANE)],
    "shared": [SHARED, barrier(modes="shared"), SHARED_LOAD],
    "atomics": [atomic(), load(FLAG, "coherent")],
    "volatile": [store(access="volatile"), load(OTHER_GROUP, "volatile")],
    "release and acquire": passed_on("DEVICE"),
    "release and coherent load": passed_on("DEVICE", None, "coherent"),
    "image, same value": [*TEXELS, f"@image_store (%0, %22, %0, %22, %0) {IMAGE.format('src')}"],
}
RACY = {
    "lanes": [store(), load(NEXT_LANE)],
    "write after read": [load(OTHER_SUBGROUP), store()],
    "one instruction": [store("%0")],
    "groups": [store(), barrier(scope="DEVICE"), load(OTHER_GROUP)],
    "other memory": [store(), barrier(modes="shared"), load(OTHER_SUBGROUP)],
    "shared, other memory": [SHARED, barrier(), SHARED_LOAD],
    "no memory": [store(), CONTROL, load(OTHER_SUBGROUP)],
    "no release": [store(), barrier(semantics="ACQ"), load(OTHER_SUBGROUP)],
    "narrow scope": [store(), barrier(scope="SUBGROUP"), load(OTHER_SUBGROUP)],
    "fence alone": [store(), barrier("NONE"), load(NEXT_LANE)],
    "subgroup barrier": [store(), barrier("SUBGROUP", "SUBGROUP"), load(OTHER_SUBGROUP)],
    "coherent": [store(access="coherent"), load(OTHER_SUBGROUP, "coherent")],
    "atomic and load": [atomic(), load(FLAG)],
    "release within the group": passed_on("WORKGROUP"),
    "no acquire": passed_on("DEVICE", None),
    "image": [*TEXELS, f"@image_store (%0, %22, %0, %23, %0) {IMAGE.format('src')}"],
}
ENGINES = {
    "ir": lambda path, launch: check_on_interpreter(parse_file(path), launch),
    "gen": lambda path, launch: device.check(device.load_kernel(path, checking=True), launch),
}


def write(tmp_path, lines):
    path = tmp_path / "k.nir"
    path.write_text(SHADER.format("\n    ".join(lines)))
    return path


def launch():
    image = {0: (np.zeros((1, 32), np.uint32), "r32ui")}
    return interp.make_launch(groups=(2, 1, 1), ssbo={0: np.zeros(65, np.uint32)}, image=image)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", SOUND)
def test_ordered_accesses_are_no_race(tmp_path, engine, name):
    assert ENGINES[engine](write(tmp_path, SOUND[name]), launch()).reports == []


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", RACY)
def test_unordered_accesses_are_one_race(tmp_path, engine, name):
    (report,) = ENGINES[engine](write(tmp_path, RACY[name]), launch()).reports
    assert (report.kind, report.place.text) == ("data-race", RACY[name][-1])
    assert report.invocation != report.other.invocation


@pytest.mark.parametrize(("modes", "races"), [("ssbo", 0), ("shared", 1)])
def test_our_zebin_carries_its_barriers(tmp_path, modes, races):
    lines = [store(), barrier(modes=modes), load(OTHER_SUBGROUP), "32 %31 = ult32 %20, %11", store(FLAG, "%31")]
    zebin = compile_shader(parse_file(write(tmp_path, lines)), "skl").zebin
    assert len(device.check(device.load_kernel(zebin), launch()).reports) == races


@pytest.mark.parametrize("engine", ENGINES)
def test_the_run_goes_on_after_each_fault(tmp_path, engine):
    lines = [
        "32 %30 = iadd %3, %11",
        load("%30"),
        "1 %31 = ult %1, %2",
        f"if %31 {{\n{barrier()}\n}}",
        "32 %32 = iadd %20, %2",
        store(value="%32"),
    ]
    outputs, reports = ENGINES[engine](write(tmp_path, lines), launch())
    assert [report.kind for report in reports] == ["out-of-bounds", "barrier"]
    assert reports[0].count == 63
    assert outputs["ssbo0"].tolist() == [4] * 64 + [0]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_command_reports_writes_its_output_and_fails(tmp_path, capsys, engine):
    path = write(tmp_path, RACY["other memory"])
    np.save(tmp_path / "a.npy", np.zeros(64, np.uint32))
    (tmp_path / "launch.json").write_text(json.dumps({"groups": [2], "ssbo": {"0": "a.npy"}}))
    arguments = ["--launch", str(tmp_path / "launch.json"), "-o", str(tmp_path / "out.npz"), "--engine", engine]
    with pytest.raises(SystemExit, match=r"^1$"):
        main(["run", str(path), "--check", *arguments])
    said = capsys.readouterr().err
    assert said.startswith(f"{path}:18: error[data-race]: read at offset 64 of ")
    assert said.endswith(f"the barrier at {path}:17 between them does not order global memory\n    63 more like it\n")
    assert np.load(tmp_path / "out.npz")["a"].tolist() == [*range(32)] * 2
