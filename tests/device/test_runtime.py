"""Loading kernels, binding launches, and Intel's binaries from end to end."""

import json
import struct

import numpy as np
import pytest
from click.testing import CliRunner

from irval.backend_gen.binary.sources import UNVERIFIED
from irval.cli import main
from irval.device import Job, KernelFault, Local, load_kernel, load_launch, make_launch, run
from irval.device.runtime.job import launch_hooks
from irval.errors import InputError
from tests.device.cases import CASES

VALUES, SUMS = np.ones(256, np.float32), np.zeros(2, np.float32)
ARGUMENTS = [VALUES, SUMS, Local(512), np.uint32(200)]


def reduction(build="skl"):
    return load_kernel(CASES / f"reduce/{build}.zebin")


def launch_with(args=ARGUMENTS, **keys):
    return make_launch(**{"groups": (2, 1, 1), "local": (128, 1, 1), "args": args} | keys)


@pytest.mark.parametrize("path", sorted(CASES.glob("*/*.zebin")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_intels_binaries_give_pocls_results(path):
    outputs = run(load_kernel(path), load_launch(path.with_name("launch.json")))
    for name, expected in np.load(path.with_name("expected.npz")).items():
        np.testing.assert_array_equal(outputs[name], expected, strict=True)


def test_the_arrays_of_a_launch_are_not_changed():
    assert run(reduction(), launch_with())["args1"].tolist() == [128, 72]
    assert not SUMS.any()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"args": ARGUMENTS[:3]}, "has 3 items, but reduce takes 4: values, sums, part, n"),
        ({"args": [*ARGUMENTS[:3], np.float32(1)]}, r"args\[3\]: for `uint n`, it is float32"),
        ({"args": [*ARGUMENTS[:3], np.uint64(1)]}, r"args\[3\]: .* of uint64"),
        ({"args": [VALUES, SUMS, SUMS, np.uint32(1)]}, "is a buffer, but must be local memory"),
        ({"kernel": "other"}, "kernel: is `other`"),
    ],
)
def test_a_launch_that_does_not_fit(keys, words):
    with pytest.raises(InputError, match=words):
        Job(reduction(), launch_with(**keys))


def test_a_group_cannot_have_more_threads_than_the_walker_counts():
    with pytest.raises(InputError, match="at most 512 work items"):
        Job(reduction("skl-g"), launch_with(local=(1024, 1, 1)))


def test_a_fault_has_its_source_line():
    with pytest.raises(KernelFault) as caught:
        run(reduction("skl-g"), launch_with([VALUES[:150], *ARGUMENTS[1:]]))
    assert caught.value.work_item == (150, 0, 0)
    assert str(caught.value).endswith(f"kernel.cl:8: float mine = inside ? values[gid] : 0.0f;  // from {UNVERIFIED}")


def test_slots_and_work_items_map_both_ways():
    job = Job(reduction(), launch_with(groups=(2, 3, 2), local=(5, 3, 3)))
    next(job.events())
    assert job.work_item(*job.locate((7, 8, 4))) == (7, 8, 4)
    assert job.locate((10, 0, 0)) is None
    assert job.work_item(job.threads_per_group - 1, job.simd - 1) is None


def test_a_hook_can_take_over_a_launch():
    launch_hooks.extend([lambda kernel, *_: {"name": kernel.name}, lambda *_: None])
    try:
        assert run(reduction(), launch_with()) == {"name": "reduce"}
    finally:
        del launch_hooks[-2:]


def irval_run(kernel, launch, *options):
    return CliRunner().invoke(main, ["run", str(kernel), "--launch", str(launch), *options])


def test_dump_batch():
    result = irval_run(CASES / "reduce/bdw.zebin", CASES / "reduce/launch.json", "--dump-batch")
    assert result.exit_code == 0
    assert "GPGPU_WALKER" in result.stdout


@pytest.mark.parametrize(
    ("option", "words"), [("--target=bdw", "built for skl, not bdw"), ("--simd=8", "built at SIMD32")]
)
def test_an_option_that_a_binary_contradicts(option, words):
    result = irval_run(CASES / "reduce/skl.zebin", CASES / "reduce/launch.json", option)
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()
    launch = {"groups": [1, 1, 1], "local": [2, 1, 1], "args": [{"buffer": "out.npy"}]}
    np.save(folder / "out.npy", np.zeros(2, np.int32))
    (folder / "launch.json").write_text(json.dumps(launch))
    (folder / "value.h").write_text("#define VALUE 42\n")
    (folder / "k.cl").write_text('#include "value.h"\nkernel void k(global int *out) { out[1] = VALUE; }\n')
    return folder


def test_opencl_source_is_built_first(program, project):
    program("ocloc")
    before = set(project.iterdir())
    assert "[ 0 42]" in irval_run(project / "k.cl", project / "launch.json").stdout
    assert set(project.iterdir()) == before


def test_a_debug_build_finds_its_source_from_any_directory(program, project, monkeypatch):
    program("ocloc")
    monkeypatch.chdir(project)
    kernel = load_kernel("k.cl")
    assert kernel.for_debugging().binary.path == "k.cl"
    monkeypatch.chdir(project.parent)
    assert kernel.for_debugging().binary.debug


def test_compiler_errors_are_passed_on(program, project):
    program("ocloc")
    (project / "value.h").write_text("")
    result = irval_run(project / "k.cl", project / "launch.json")
    assert result.exit_code == 1
    assert f"\n{project / 'k.cl'}:2:43: error: use of undeclared identifier 'VALUE'" in result.stderr


def test_without_ocloc_the_message_says_what_to_install(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    result = irval_run(project / "k.cl", project / "launch.json")
    assert result.exit_code == 2
    assert "intel-opencl-icd" in result.stderr


def test_one_kernel_of_several_is_built_with_its_lines(program, project):
    program("ocloc")
    body = "(global int *out) { barrier(CLK_LOCAL_MEM_FENCE); out[9] = 1; }\n"
    (project / "k.cl").write_text(f"kernel void first{body}kernel void second{body}")
    with pytest.raises(KernelFault) as caught:
        run(load_kernel(project / "k.cl", "second", debug=True), load_launch(project / "launch.json"))
    assert caught.value.line == 2


def test_a_fault_in_an_optimised_build_of_source_has_its_line(program, project):
    program("ocloc")
    (project / "k.cl").write_text("kernel void k(global int *out) {\n  out[0] = 1;\n  out[9] = 2;\n}\n")
    result = irval_run(project / "k.cl", project / "launch.json")
    assert result.exit_code == 1
    assert result.stderr.endswith("k.cl:3: out[9] = 2;\n")


@pytest.mark.parametrize(("target", "debug"), [("skl", False), ("bdw", False), ("skl", True)])
def test_arguments_of_every_kind_arrive(program, project, target, debug):
    program("ocloc")
    (project / "k.cl").write_text("""
        typedef struct { char tag; long wide; short pair[2]; } Mixed;
        kernel void k(char c, local char *small, double d, local long4 *large, ushort s, Mixed m, int unused,
                      float4 v, ulong u, global double *out) {
            local short own[3];
            int id = get_local_id(0);
            small[id] = c + id; large[id] = u + id; own[id] = m.pair[id & 1];
            barrier(CLK_LOCAL_MEM_FENCE);
            double all[] = {small[2 - id], large[2 - id].w, own[2 - id], d, s, m.tag, m.wide, v.z};
            for (int n = 0; n < 8; n++) out[8 * id + n] = all[n];
        }""")
    mixed = np.frombuffer(struct.pack("<b7xq2h4x", -5, 1 << 40, -7, 9), np.uint8)
    args = [np.int8(-3), Local(3), np.float64(0.1), Local(96), np.uint16(65000), mixed, np.int32(0)]
    args += [np.float32([1, 2, 3, 4]), np.uint64(1 << 50), np.zeros((3, 8))]
    kernel = load_kernel(project / "k.cl", target=target, debug=debug)
    out = run(kernel, launch_with(args, groups=(1, 1, 1), local=(3, 1, 1)))["args9"]
    assert out.tolist() == [[n - 3, 2**50 + n, (-7, 9, -7)[n], 0.1, 65000, -5, 2**40, 3] for n in (2, 1, 0)]


def test_a_2d_image_cannot_stand_for_a_3d_one(program, project):
    program("ocloc")
    body = "out->x = read_imagei(source, (int4)(0, 0, 5, 0)).x;"
    head = "typedef struct { int x; } image_stats;\nkernel void k(global image_stats *out, read_only image3d_t source)"
    (project / "k.cl").write_text(f"{head} {{ {body} }}")
    args = [{"buffer": "out.npy"}, {"image": "image.npy", "format": "r32i"}]
    np.save(project / "image.npy", np.zeros((2, 2), np.int32))
    (project / "launch.json").write_text(json.dumps({"groups": [1, 1, 1], "local": [1, 1, 1], "args": args}))
    result = irval_run(project / "k.cl", project / "launch.json")
    assert "args[1]: r32i needs the shape (depth, height, width), but" in result.stderr
