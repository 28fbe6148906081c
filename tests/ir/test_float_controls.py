"""The header's float controls, from their bits to the results of both engines and of the passes."""

import numpy as np
import pytest

from irval.backend_gen.codegen import UnsupportedError, compile_shader
from irval.errors import InputError
from irval.interp import make_launch, run
from irval.ir.float_controls import float_controls
from irval.passes import Optimize
from irval.passes.algebraic import FAST_MATH
from irval.print.printer import to_text
from tests.backend_gen.codegen.support import kernel, run_both

OLD, MIDDLE = "source_sha1: {0x1}\nsubgroup_size: 0\n", "source_blake3: {0x1}\nsubgroup_size: 0\n"
NEW = "source_blake3: {0x1}\nmax_subgroup_size: 64\nmin_subgroup_size: 1\n"


def header(mode, keys=""):
    return f"{keys}float_controls_execution_mode: {mode}"


def controls_of(mode, keys="", body=""):
    return float_controls(kernel(body, header=header(mode, keys)))


@pytest.mark.parametrize(
    ("keys", "mode"),
    [
        (OLD, "0x4010"),
        (OLD, "0x00100010"),
        (MIDDLE, "0x00102000"),
        (NEW, "0x00102000"),
        (NEW, "0x00000810 (Mesa 26.0)"),
        ("", "0x00102000 (Mesa 25.3.1)"),
        ("", "0x00100010 (Mesa 24.1)"),
        ("", "0x00000810"),
    ],
)
def test_each_version_has_its_own_bits(keys, mode):
    controls = controls_of(mode, keys)
    assert (controls.flush, controls.toward_zero, controls.keep) == ({32}, {64}, set())


@pytest.mark.parametrize(("keys", "mode"), [("", "0x12"), (MIDDLE, "0x00002400"), ("", "0x80000000"), ("", "on")])
def test_a_mode_that_cannot_be_read_is_refused(keys, mode):
    with pytest.raises(InputError, match="float_controls_execution_mode"):
        controls_of(mode, keys)


@pytest.mark.parametrize(("keys", "mode"), [(NEW, "0x00000010"), ("subgroup_size: 16\n", "0x10"), ("", "0x2000")])
def test_a_mode_with_two_meanings_is_refused_with_the_way_to_settle_it(keys, mode):
    with pytest.raises(InputError, match="means one thing") as refusal:
        controls_of(mode, keys)
    settled = str(refusal.value).split("`")[-2]
    assert controls_of(settled, keys).flush == {32}
    assert settled in to_text(kernel("", header=header(settled, keys)))


def test_the_controls_of_an_instruction_show_mesa_26():
    body = "32 %0 = load_const (0)\n32 %1 = fadd %0, %0 // preserve:sz"
    assert controls_of("0x00000010", NEW, body).flush == {32}


def applying(op, bits, operands, mode, known=False):
    """A shader that applies an opcode, and its launch. The operands are constants if they are `known`."""
    array = np.array([*operands, 0], f"f{bits // 8}")
    words = ", ".join(hex(word) for word in array.view(f"u{bits // 8}"))
    made = f"load_const ({words})" if known else "@load_ssbo (%0, %0)"
    body = f"""32 %0 = load_const (0)
        {bits}x{len(array)} %1 = {made}
        {bits} %2 = {op} {", ".join(f"%1.{channel}" for channel in "xyz"[: len(operands)])}
        @store_ssbo (%2, %0, %0) (wrmask=x)"""
    return kernel(body, "1, 1, 1", header(mode)), make_launch(ssbo={0: array})


@pytest.mark.parametrize(
    ("op", "bits", "operands", "mode", "wanted"),
    [
        ("fmul", 32, (1e-20, -1e-20), "0x10", -0.0),
        ("fmul", 32, (2.0**-140, 2.0**40), "0x10", 0.0),
        ("fmul", 32, (2.0**-140, 2.0**40), "0x28", 2.0**-100),
        ("fneg", 64, (5e-324,), "0x20", -0.0),
        ("fadd", 16, (2.0**-20, 2.0**-20), "0x8", 0.0),
        ("fadd", 16, (2048, -(2.0**-24)), "0x200", 2047),
        ("fsub", 32, (1, 2.0**-100), "0x400", 1 - 2.0**-24),
        ("fsub", 32, (1, 2.0**-100), "0xa00", 1),
        ("fmul", 32, (2.0**100, 2.0**100), "0x400", np.finfo("f4").max),
        ("ffma", 64, (2.0**-600, 2.0**-600, -1), "0x800", -1 + 2.0**-53),
        ("ffma", 16, (1 + 2.0**-10, 1.5, -(2.0**-24)), "0x0", 1.5 + 2.0**-10),
        ("fmod", 64, (123456789.5, 1), "0x0", 0.5),
        ("frem", 64, (-123456789.5, 1), "0x0", -0.5),
        ("fexp2", 64, (-1030,), "0x0", 2.0**-1030),
        ("flog2", 64, (2.0**600,), "0x0", 600),
    ],
)
def test_both_engines_and_the_folder_give_the_exact_result(op, bits, operands, mode, wanted):
    shader, launch = applying(op, bits, operands, mode)
    folded, _ = applying(op, bits, operands, mode, known=True)
    Optimize()(folded)
    assert op not in to_text(folded)
    for results in (run_both(shader, launch)[0], run(folded, launch)):
        assert results["ssbo0"][:1].tobytes() == np.array(wanted, f"f{bits // 8}").tobytes()


def test_the_mode_is_right_wherever_paths_meet():
    """The division's steps round to nearest, and the subtractions around them toward zero."""
    body = """32 %0 = load_const (0)
        32 %1 = load_const (3.0)
        32 %2 = load_const (1e-10)
        32 %3 = load_const (0.01)
        32 %4 = @load_ssbo (%0, %0)
        32 %5 = fsub %4, %2
        @store_ssbo (%5, %0, %0) (wrmask=x)
        loop {
            32 %6 = @load_ssbo (%0, %0)
            32 %7 = fsub %6, %2
            32 %8 = fdiv %7, %1
            @store_ssbo (%8, %0, %0) (wrmask=x)
            1 %9 = flt %8, %3
            if %9 {
                break
            }
        }"""
    for target in ("skl", "hsw"):
        run_both(kernel(body, "1, 1, 1", header("0x410")), make_launch(ssbo={0: np.float32([1e9])}), target=target)


def test_haswell_cannot_keep_denormal_singles():
    with pytest.raises(UnsupportedError, match="hsw always flushes"):
        compile_shader(applying("fadd", 32, (1, 1), "0x2")[0], "hsw")


@pytest.mark.parametrize(("mode", "changes"), [("0x0", True), ("0x49", True), ("0x92", False), ("0x2000", False)])
def test_fast_math_leaves_controlled_sizes_alone(mode, changes):
    body = "32 %0 = load_const (0)\n32 %1 = @load_ssbo (%0, %0)\n32 %2 = fadd %1, %0"
    assert FAST_MATH(kernel(body, header=header(mode, MIDDLE))) == changes


@pytest.mark.parametrize(("mode", "stays"), [("0x0", False), ("0x10", True)])
def test_two_negations_stay_where_they_flush(mode, stays):
    body = """32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0)
        32 %2 = fneg %1
        32 %3 = fneg %2
        @store_ssbo (%3, %0, %0) (wrmask=x)"""
    shader = kernel(body, header=header(mode))
    Optimize()(shader)
    assert ("fneg" in to_text(shader)) == stays
