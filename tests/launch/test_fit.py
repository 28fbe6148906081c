"""Launches that do not fit their kernel are refused, and those that do are not."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from irval import device, interp
from irval.backend_gen.codegen import compile_shader
from irval.cli.run import command
from irval.errors import InputError
from irval.interp import make_launch
from irval.launch.model import LaunchError
from tests.backend_gen.codegen.support import kernel, simulate

SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef float real;
typedef global int *ints;
typedef struct { float x, y; } point;
int4 texel(read_only image2d_t image) { return read_imagei(image, (int2)(0)); }
kernel void k(global float *a, global real *b, ints c, global half *d, global point *e, global void *f,
              float4 g, real h, read_only image2d_t i, write_only image2d_t j, point l) {
    a[0] = g.x + h + texel(i).x + l.y;
    write_imagef(j, (int2)(0), g);
}
"""
RECORD = np.dtype([("x", "f4"), ("y", "f4")])
FITTING = {
    **{name: np.zeros(4, dtype) for name, dtype in zip("abcdef", ["f4", "f4", "i4", "f2", RECORD, "f8"], strict=True)},
    "g": {"float32": [1, 2, 3, 4]},
    "h": np.float32(1),
    "i": (np.ones((1, 1), "i4"), "r32i"),
    "j": (np.zeros((1, 1, 4), "u1"), "rgba8"),
    "l": np.ones(1, RECORD),
}


@pytest.fixture(scope="module")
def run_opencl(tmp_path_factory, program):
    program("ocloc")
    path = tmp_path_factory.mktemp("fit") / "k.cl"
    path.write_text(SOURCE)
    loaded = device.load_kernel(path)
    return lambda changes: device.run(loaded, make_launch(local=[1], args=list((FITTING | changes).values())))


@pytest.mark.parametrize(
    ("name", "argument", "said"),
    [
        ("a", np.zeros(4), r"`float\* a`.*float64.*astype\(np.float32\)"),
        ("a", np.zeros(4, "u4"), "uint32"),
        ("b", np.zeros(4, "i4"), "int32.*float32"),
        ("c", np.zeros(4, "i8"), "int64.*int32"),
        ("c", np.zeros(4, "f4"), "float32.*int32"),
        ("d", np.zeros(4, "f4"), "float32.*float16"),
        ("e", np.zeros(4), "float64.*float32"),
        ("g", {"int32": [1, 2, 3, 4]}, "int32; pass float32"),
        ("g", {"float64": [1, 2]}, "float64; pass float32"),
        ("g", np.zeros(4, "i4"), "int32"),
        ("h", np.int32(1), "int32; pass float32"),
        ("h", np.float64(1), "float64, but must be 4 bytes"),
        ("i", (np.ones((1, 1), "f4"), "r32f"), "r32f.*integers"),
        ("j", (np.ones((1, 1), "u4"), "r32ui"), "r32ui.*floats"),
        ("l", np.zeros(1), "float64"),
    ],
)
def test_an_opencl_argument_of_another_type_is_refused(run_opencl, name, argument, said):
    with pytest.raises(LaunchError, match=said):
        run_opencl({name: argument})


def test_bytes_records_and_the_other_signedness_pass(run_opencl):
    types = {"b": "u1", "c": "u4", "d": "u2", "e": "c8"}
    results = run_opencl({"a": np.zeros(2, RECORD), **{name: np.zeros(4, dtype) for name, dtype in types.items()}})
    assert results["args0"]["x"][0] == 4


STRUCTS = """
typedef struct { float x, y; char tag; } tagged;
typedef union { float f; int i; } either;
kernel void k(global tagged *a, global either *b, global float3 *c) { a->x = b->f + c->z; }
"""
TAGGED = [("x", "f4"), ("y", "f4"), ("tag", "i1")]


def test_structs_unions_and_vectors_of_three(tmp_path, program):
    program("ocloc")
    (tmp_path / "k.cl").write_text(STRUCTS)
    loaded = device.load_kernel(tmp_path / "k.cl")
    fitting = {"a": np.zeros(2, np.dtype(TAGGED, align=True)), "b": np.zeros(1, "i4"), "c": np.ones((2, 4), "f4")}
    assert device.run(loaded, make_launch(local=[1], args=list(fitting.values())))["args0"]["x"][0] == 1
    for name, array, said in [
        ("a", np.zeros(6), "float64"),
        ("a", np.zeros(2, TAGGED), "have 9 bytes, but the struct has 12"),
        ("a", np.zeros(2, [("x", float), ("y", float), ("tag", int)]), "'x'.* is float64"),
        ("b", np.zeros(1), "float64"),
        ("c", np.zeros((4, 3), "f4"), "add a column"),
    ]:
        with pytest.raises(LaunchError, match=said):
            device.run(loaded, make_launch(local=[1], args=list((fitting | {name: array}).values())))


def interpreted(shader, launch):
    return interp.run(shader, launch)


def compiled(shader, launch):
    return simulate(compile_shader(shader), launch)


both_engines = pytest.mark.parametrize("run", [interpreted, compiled])


def squaring(op):
    return kernel(
        f"""32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0) (align_mul=4)
        32 %2 = {op} %1, %1
        @store_ssbo (%2, %0, %0) (wrmask=x, align_mul=4)""",
        size="1, 1, 1",
    )


@both_engines
@pytest.mark.parametrize(("op", "dtype"), [("fmul", "f8"), ("fmul", "i4"), ("imul", "i8"), ("imul", "f4")])
def test_a_buffer_is_held_to_the_arithmetic_on_it(run, op, dtype):
    with pytest.raises(LaunchError, match=f"ssbo.0: .* holds {np.dtype(dtype).name}"):
        run(squaring(op), make_launch(ssbo={0: np.zeros(2, dtype)}))


@both_engines
@pytest.mark.parametrize(("op", "dtype"), [("fmul", "u4"), ("fmul", RECORD), ("iand", "f4"), ("ior", "i4")])
def test_raw_words_and_bitwise_opcodes_suit_each_other(run, op, dtype):
    assert run(squaring(op), make_launch(ssbo={0: np.zeros(2, dtype)}))["ssbo0"].dtype == dtype


def accessing(body, declared=""):
    variable = f"decl_var ssbo INTERP_MODE_NONE none {declared} a (0, 0, 0)" if declared else ""
    return kernel(f"32 %0 = load_const (0)\n32 %1 = load_const (1)\n{body}", "1, 1, 1", variable)


COPY = "32 %2 = @load_ssbo (%0, %0)\n@store_ssbo (%2, %0, %0) (wrmask=x)"


@both_engines
@pytest.mark.parametrize(
    ("body", "declared", "wrong", "right"),
    [
        (COPY, "float[]", "f8", "f4"),
        (COPY, "uvec2[]", "u8", "i4"),
        (COPY, "double[]", "f4", "f8"),
        ("32 %2 = @load_ssbo (%0, %0)\n32 %3 = fneg %2", "int[]", "i8", "i4"),
        ("32 %2 = @load_ssbo (%0, %0)\n32 %3 = ishl %2, %1", "", "i8", "i4"),
        ("32x2 %2 = @load_ssbo (%0, %0)\n32x2 %3 = iadd %2, %2", "", "i8", "i4"),
        ("32 %2 = @ssbo_atomic (%0, %0, %1) (atomic_op=iadd)", "", "f4", "i4"),
        ("@store_ssbo (%1, %0, %0) (wrmask=x)", "", "f8", "f4"),
        ("32 %2 = @load_local_invocation_index\n@store_ssbo (%1, %2, %0) (wrmask=x)", "", "i8", "i4"),
    ],
)
def test_a_buffer_is_held_to_its_variable_and_to_the_width_of_the_shader(run, body, declared, wrong, right):
    shader = accessing(body, declared)
    assert run(shader, make_launch(ssbo={0: np.zeros(2, right)}))["ssbo0"].dtype == right
    with pytest.raises(LaunchError, match=f"ssbo.0: .* holds {np.dtype(wrong).name}"):
        run(shader, make_launch(ssbo={0: np.zeros(2, wrong)}))


@both_engines
def test_uniforms_that_are_all_floats_are_held_to_that(run):
    with pytest.raises(LaunchError, match=r"ubo\.0: .* holds int32"):
        run(accessing("32 %2 = @load_ubo (%0, %0)\n32 %3 = fneg %2"), make_launch(ubo={0: np.int32([2])}))


@both_engines
@pytest.mark.parametrize(
    "keys",
    [
        {"invocations": 4},
        {"push_constants": np.zeros(1)},
        {"uniforms": {"a": np.zeros(1)}},
        {"inputs": {"a": np.zeros(1)}},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_a_key_that_would_be_ignored_is_refused(run, keys):
    with pytest.raises(LaunchError, match=f"launch: {next(iter(keys))}: "):
        run(squaring("imul"), make_launch(ssbo={0: np.zeros(2, "i4")}, **keys))


@both_engines
@pytest.mark.parametrize(
    ("declared", "said"),
    [("r8g8b8a8_unorm", "says rgba8"), ("r11g11b10_float", "cannot hold"), ("none", "used as floats")],
)
def test_an_image_of_another_format_is_refused(run, declared, said):
    shader = kernel(
        f"""32 %0 = load_const (0)
        32x4 %1 = load_const (0, 0, 0, 0)
        32x4 %2 = @image_load (%0, %1, %0, %0) (image_dim=2D, format={declared}, dest_type=float32)
        @store_ssbo (%2, %0, %0) (wrmask=xyzw)"""
    )
    with pytest.raises(LaunchError, match=f"r32ui.*{said}"):
        run(shader, make_launch(ssbo={0: np.zeros(4, "f4")}, image={0: (np.zeros((1, 1), "u4"), "r32ui")}))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.nir").write_text(
        "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 1, 1, 1\nimpl main {\n32 %0 = load_const (0)\n"
        "32 %1 = load_const (0x7fc01234)\n@store_ssbo (%1, %0, %0) (wrmask=x)\n}\n"
    )
    (tmp_path / "launch.json").write_text(json.dumps({"groups": [1], "ssbo": {"0": "a.npy"}}))
    np.save("a.npy", np.zeros(2, [("names", "U1", 2), ("size", "f4")]))
    return tmp_path


def test_records_are_printed_whatever_their_text_fields_hold(folder):
    result = CliRunner().invoke(command, ["k.nir", "--launch", "launch.json"], catch_exceptions=False)
    assert str(0x7FC01234) in result.output


@pytest.mark.parametrize("output", ["a.npy", "launch.json", "k.cl", "header.h"])
def test_results_never_replace_an_input(folder, output):
    (folder / "k.cl").write_text('#include "header.h"\n')
    (folder / "header.h").write_text("kernel void k() {}\n")
    with pytest.raises(InputError, match="also an input"):
        command.main(["k.cl", "--launch", "launch.json", "-o", output], standalone_mode=False)
