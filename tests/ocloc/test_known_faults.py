"""What Intel's compiler gets wrong gives the right values from source, and is refused in a ready-made zebin."""

import itertools
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest

from irval.device import KernelFault, load_kernel, make_launch, run
from irval.errors import InputError
from tests.device.peers import input_words, oclgrind, standard_launch

SOURCE = """
#define KERNEL(name) kernel void name(global int *x)
#define CHAR(n) ((global char *)x)[4 * n]
#define SHORT(n) ((global short *)x)[2 * n]
KERNEL(divide_shorts) { x[0] = SHORT(0) / (short)((SHORT(1) & 15) | 1); }
KERNEL(divide_chars) { x[0] = CHAR(0) % (uchar)CHAR(1); }
KERNEL(negate_char) { x[0] = (char)-CHAR(2); }
KERNEL(negate_widened) { x[0] = -SHORT(3) >> 1; }
KERNEL(abs_char) { x[0] = (char)abs(CHAR(2)); }
KERNEL(divide_widened) { x[0] = ((long)x[0] / x[1]) >> 1; }
KERNEL(negate_vector) { x[0] = (int)(-convert_float4(vload4(0, x))).y; }
KERNEL(divide_unsigned) { x[0] = (uchar)CHAR(0) / (ushort)SHORT(1) + (uint)SHORT(0) / (ushort)SHORT(1) % 2; }
KERNEL(round_zero) { x[0] = as_int(round(-(float)(x[1] - 7))) >> 31; }
KERNEL(ceil_zero) { x[0] = as_long(ceil(x[0] * 0.001)) >> 63; }
KERNEL(saturate) { x[0] = mad_sat((long)x[0], 0L, 5L); }
KERNEL(add_longs) { *(global long *)x = add_sat(((global long *)x)[0], ((global long *)x)[1]); }
KERNEL(average) { *(global ulong *)x = rotate(rhadd(x[1] - 8UL, x[0] + 99UL), 1UL); }
KERNEL(negate_shifted) { x[0] = (char)(-CHAR(2) >> ((int)get_global_id(0) & 0)); }
KERNEL(average_longs) { *(global ulong *)x = rhadd(((global ulong *)x)[0], ((global ulong *)x)[1]); }
KERNEL(subtract_shorts) { x[0] = (SHORT(1) - SHORT(3)) >> 1; }
KERNEL(round_others) { x[0] = as_int(round(x[0] * 0.001f)) >> 31 & (int)floor(x[0] * 0.001); }
KERNEL(ceil_to_int) { x[0] = (int)ceil(x[0] * 0.001); }
int twice(int n) { int turns = 0; again: n += 50; if (++turns < 2) goto again; return n + 1; }
KERNEL(go_back) { barrier(CLK_GLOBAL_MEM_FENCE); x[0] = twice(x[0]); }
typedef struct { char c; int a[4]; } Five;
__attribute__((noinline)) Five raised(Five five) { five.c += 1; five.a[1] += 10; return five; }
KERNEL(pass_struct) { volatile Five five = {1, {x[0], x[1]}}; x[0] = raised(five).a[1] * 100; x[0] += five.a[1]; }
"""
RESULTS = {
    "divide_shorts": -14,
    "divide_chars": -2,
    "negate_char": -128,
    "negate_widened": 16384,
    "abs_char": -128,
    "divide_widened": -7,
    "negate_vector": -7,
    "divide_unsigned": 156 // 7 + (2**32 - 100) // 7 % 2,
    "round_zero": -1,
    "ceil_zero": -1,
    "saturate": 5,
    "negate_shifted": -128,
    "average": -1,
    "subtract_shorts": 16387,
    "round_others": -1,
    "ceil_to_int": 0,
    "go_back": 1,
    "pass_struct": 1707,
}


def result(kernel):
    launch = make_launch(groups=(1, 1, 1), local=(1, 1, 1), args=[np.array([-100, 7, -128, -32768], np.int32)])
    return run(kernel, launch)["args0"][0]


@pytest.fixture(scope="module")
def source(program, tmp_path_factory):
    program("ocloc")
    path = tmp_path_factory.mktemp("faults") / "k.cl"
    path.write_text(SOURCE)
    return path


def ready_made(source, *arguments):
    command = ["ocloc", "compile", "-q", "-file", source.name, "-device", "skl", "--format", "zebin", *arguments]
    subprocess.run([*command, "-output", f"{source.stem}.zebin", "-output_no_suffix"], cwd=source.parent, check=True)
    return source.with_suffix(".zebin").read_bytes()


def test_the_optimised_build_is_right(source):
    assert {name: result(load_kernel(source, name)) for name in RESULTS} == RESULTS


@pytest.mark.parametrize(("name", "target"), [("negate_vector", "skl"), ("abs_char", "skl"), ("go_back", "bdw")])
def test_the_debug_build_is_right(source, name, target):
    assert result(load_kernel(source, name, target=target, debug=True)) == RESULTS[name]


def test_saturating_arithmetic_on_longs(source):
    path = source.with_name("saturate.cl")
    path.write_text("""kernel void k(global long2 *a, global long2 *b, global long2 *c) {
        int i = get_global_id(0);
        long2 x = a[i], y = b[i], z = c[i];
        a[i] = add_sat(x, y); b[i] = sub_sat(x, y); c[i] = mad_sat(x, y, z);
    }""")
    cases = list(itertools.product([0, 1, -1, 7, 2**32, -(2**31), 2**63 - 1, -(2**63)], repeat=3))
    launch = make_launch(groups=(16, 1, 1), local=(16, 1, 1), args=list(np.array(cases, np.int64).T.copy()))
    exact = np.array([(a + b, a - b, a * b + c) for a, b, c in cases], object).T
    found = run(load_kernel(path), launch)
    assert [found[f"args{n}"].tolist() for n in range(3)] == exact.clip(-(2**63), 2**63 - 1).tolist()


@pytest.mark.slow
def test_the_gamma_function_of_doubles_is_as_precise_as_opencl_asks(source):
    path = source.with_name("gamma.cl")
    path.write_text("kernel void k(global double *x) { x[get_global_id(0)] = tgamma(x[get_global_id(0)]); }")
    wanted = {value: math.gamma(value) for value in (1e-28, 5, 7.1, 127.5, 171.5, -8.3, -170.5, -200.25)}
    wanted |= {-0.0: -np.inf, 172: np.inf, np.inf: np.inf, -200: np.nan, -np.inf: np.nan, np.nan: np.nan}
    launch = make_launch(local=(len(wanted), 1, 1), args=[np.array(list(wanted))])
    np.testing.assert_allclose(run(load_kernel(path), launch)["args0"], list(wanted.values()), rtol=16 * 2.0**-52)


@pytest.mark.slow
def test_work_items_that_wait_past_a_backward_goto_keep_their_values(program, tmp_path):
    program("ocloc")
    program("oclgrind-kernel")
    path = Path(__file__).with_name("backward_goto.cl")
    found = run(load_kernel(path), standard_launch(input_words()))["args1"]
    np.testing.assert_array_equal(found, oclgrind(path, "k", input_words(), tmp_path))


def test_an_optimised_zebin_is_refused_by_name(source):
    zebin = ready_made(source)
    refused = {"divide_shorts": "as unsigned", "divide_chars": "as unsigned", "saturate": "mad_sat", "average": "rhadd"}
    refused["pass_struct"] = "struct by value"
    for name, says in refused.items():
        with pytest.raises(InputError, match=says):
            load_kernel(zebin, name)
    for name in ("negate_char", "negate_shifted", "abs_char", "divide_widened"):
        with pytest.raises(KernelFault, match="negation or abs"):
            result(load_kernel(zebin, name))
    for name in ("round_zero", "ceil_zero"):
        with pytest.raises(KernelFault, match="for a result of -0"):
            result(load_kernel(zebin, name))
    sound = (
        "negate_vector",
        "negate_widened",
        "divide_unsigned",
        "subtract_shorts",
        "round_others",
        "ceil_to_int",
        "go_back",
    )
    for name in sound:
        assert result(load_kernel(zebin, name)) == RESULTS[name]


def test_a_zebin_without_spirv_is_judged_by_its_code(source):
    zebin = ready_made(source, "-exclude_ir")
    for name, says in {"divide_shorts": "as unsigned", "add_longs": "add_sat", "average_longs": "rhadd"}.items():
        with pytest.raises(InputError, match=says):
            load_kernel(zebin, name)
    for name, says in {"negate_char": "negation", "round_zero": "round", "ceil_zero": "ceil"}.items():
        with pytest.raises(KernelFault, match=says):
            result(load_kernel(zebin, name))
    for name in ("divide_unsigned", "round_others", "go_back"):
        assert result(load_kernel(zebin, name)) == RESULTS[name]


@pytest.mark.parametrize("arguments", [[], ["-exclude_ir"]])
def test_a_zebin_with_tangled_gotos_is_refused(source, arguments):
    path = source.with_name("tangled.cl")
    path.write_text(f'#include "{Path(__file__).with_name("backward_goto.cl")}"\n')
    with pytest.raises(InputError, match="backward goto"):
        load_kernel(ready_made(path, *arguments))


@pytest.mark.parametrize("arguments", [[], ["-exclude_ir"]])
def test_an_unoptimised_zebin_that_negates_a_vector_is_refused(source, arguments):
    zebin = ready_made(source, "-options", "-cl-opt-disable", *arguments)
    with pytest.raises(InputError, match="only the first component"):
        load_kernel(zebin, "negate_vector")
    assert result(load_kernel(zebin, "divide_shorts")) == -14
