"""Exported tests: their text, and, with a build of Mesa, that they compile and do what they say."""

import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import irval
from irval.cli import main
from irval.ir.compare import structure
from irval.mesa.bridge import Mesa
from irval.mesa.errors import BadCall, Refused
from irval.mesa.gtest.writer import gtest_text
from irval.testing import generate
from irval.validate.report import ValidationError

HEADER = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 1, 1, 1\nnum_ssbos: 1\n"
STORE = "@store_ssbo ({}, %0, %0) (wrmask=x, access=none, align_mul=4, align_offset=0)"


def shader(*lines, above=""):
    body = "".join(f"    {line}\n" for line in ("32 %0 = load_const (0x00000000)", *lines))
    return irval.parse(f"{HEADER}{above}decl_function main () (entrypoint)\n\nimpl main {{\n{body}}}\n")


def saturating_add(*last):
    constants = "8 %1 = load_const (0xfb)", "8 %2 = load_const (0x34)"
    return shader(*constants, "8 %3 = uadd_sat %1, %2", "32 %4 = u2u32 %3", *last)


FOLDED_WRONGLY = saturating_add(STORE.format("%4"))
FAULTS = Path(__file__).with_name("faults.c")
LOAD = "@load_ssbo (%0, {}) (access=none, align_mul=4, align_offset=0)"
SUM = "32 %1 = " + LOAD.format("%0"), "32 %2 = load_const (0x00000040)", "32 %3 = iadd %1, %2"
ADDS = shader(*SUM, STORE.format("%3"))
ADDS_TO_AN_OFFSET = shader(
    "32 %1 = load_const (0x00000004)", "32 %2 = iadd %0, %1", "32 %3 = " + LOAD.format("%2"), STORE.format("%3")
)
VOTES = shader(*SUM, "32 %4 = @read_first_invocation (%3)", STORE.format("%4"))
ADDS_TO_A_POINTER = shader(
    "32 %1 = deref_var &u (uniform int)",
    "32 %2 = load_const (0x00000040)",
    "32 %3 = iadd %1, %2",
    STORE.format("%3"),
    above="decl_var uniform INTERP_MODE_NONE none int u (0, 0, 0)\n",
)
# The callback, the shader, and a sign of the form that the test must take.
PLANTED = {
    "wrong": ("subtracts", ADDS, "EXPECT_EQ(invocation.read("),
    "stray": ("subtracts", ADDS_TO_AN_OFFSET, "EXPECT_EQ(invocation.read("),
    "unevaluated": ("subtracts", VOTES, "EXPECT_NE("),
    "address": ("subtracts", ADDS_TO_A_POINTER, "EXPECT_NE("),
    "invalid": ("corrupts", ADDS, "the validator rejects"),
    "stale": ("branches", ADDS, "the validator rejects"),
    "hidden": ("hides", ADDS, "EXPECT_TRUE(progress ||"),
    "hung": ("hangs", ADDS, "deadline limit(1)"),
}
ODD_NAME = 'a"*/\\??/é'
DECLARATIONS = shader(
    f"32 %1 = deref_var &{ODD_NAME} (shared S[2])",
    "32 %2 = deref_array &(*%1)[1] (shared S)",
    "32 %3 = deref_struct &%2->colour (shared vec4)",
    "32x4 %4 = @load_deref (%3) (access=coherent|volatile)",
    "32x2 %5 = fadd! %4.zx, %4.yy",
    "32 %6 = deref_var &tex (uniform sampler2DArray)",
    "32x3 %7 = vec3 %5.x, %5.y, %0",
    "32x4 %8 = (float32)txl %6 (texture_deref), %6 (sampler_deref), %7 (coord), %0 (lod)",
    "32 %9 = iadd.nsw %8.w, %0",
    STORE.format("%9"),
    above=f"decl_var shared INTERP_MODE_NONE none S[2] {ODD_NAME}\n"
    "decl_var uniform INTERP_MODE_NONE none sampler2DArray tex (0, 0, 3)\n"
    "decl_var uniform INTERP_MODE_NONE none mat2 m (1, 0, 0) = { 1.0, 0.5, -2.0, 0.0 }\n",
)


def test_plain_instructions_are_plain_builder_calls():
    text = gtest_text(FOLDED_WRONGLY, name="saturating-add")
    assert "TEST_F(saturating_add_test, " in text
    assert "nir_def *uadd_sat_3 = nir_uadd_sat(b, imm_1, nir_imm_intN_t(b, 0x34, 8));" in text
    assert "nir_store_ssbo(b, u2u32_4, zero_0, zero_0);" in text
    assert "std::" not in text  # No helper is needed.


def test_names_stay_text():
    text = gtest_text(DECLARATIONS, name="x */ y")
    assert r'"a\"*/\\?\?/\303\251"' in text
    assert text.isascii()
    assert "class x_y_test " in text


@pytest.mark.parametrize(
    ("line", "built"),
    [
        ("32 %1 = ffma_weak %0, %0, %0", "nir_ffma(b, "),
        ("32 %1 = i2b32 %0", "nir_ine32(b, "),
        ("32 %1 = fddx_fine %0", "_nir_build_ddx_fine(b, "),
    ],
)
def test_another_mesas_opcode_is_put_in_the_targets_terms(line, built):
    assert built in gtest_text(shader(line))


def test_float_controls_are_for_mesa_25_unless_another_is_named():
    newer = shader("32 %1 = fadd %0, %0 // exact")
    assert "b->exact = true;" in gtest_text(newer)
    assert "b->fp_math_ctrl = nir_fp_exact;" in gtest_text(newer, version=(26, 1))


def test_flags_that_mesa_25_lacks_are_named_and_left_out():
    newer = shader("32 %1 = " + LOAD.format("%0").replace("none", "coherent|atomic"))
    assert "the dump's flags atomic." in (text := gtest_text(newer))
    assert ".access = ACCESS_COHERENT}" in text
    assert "ACCESS_ATOMIC" in gtest_text(newer, version=(26, 1))


def test_a_continue_gets_the_construct_that_mesa_26_needs():
    loop = shader("1 %1 = ieq %0, %0", "loop {", "if %1 {", "continue", "}", "break", "}")
    assert "continue_construct" not in gtest_text(loop)
    assert "nir_loop_add_continue_construct(" in gtest_text(loop, version=(26, 1))


def test_a_guess_is_named():
    assert "does not show the members of `S`" in gtest_text(DECLARATIONS)


@pytest.mark.parametrize(
    ("export", "error", "message"),
    [
        (lambda: gtest_text(shader("16 %1 = iadd %0, %0")), ValidationError, "alu-"),
        (lambda: gtest_text(FOLDED_WRONGLY, passes=["nir_opt_cse"]), BadCall, "--mesa BUILD"),
        (lambda: gtest_text(FOLDED_WRONGLY, version=(22, 3)), Refused, "23.3 and later"),
        (lambda: gtest_text(shader("32 %1 = @load_next_years_value")), Refused, "@load_next_years_value"),
        (lambda: gtest_text(shader("32 %1 = faddd %0, %0")), Refused, "25.0 has no opcode `faddd`"),
        (lambda: gtest_text(shader("32 %1 = fmul_rtz %0, %0")), Refused, "--mesa-version 26.1 or later"),
    ],
)
def test_what_cannot_be_exported_is_refused(export, error, message):
    with pytest.raises(error, match=message):
        export()


def test_the_command_never_overwrites_its_input(tmp_path):
    path = tmp_path / "add.nir"
    path.write_text(text := irval.to_text(FOLDED_WRONGLY))
    assert "TEST_F(add_test, " in CliRunner().invoke(main, ["export", str(path), "--format", "gtest"]).stdout
    assert CliRunner().invoke(main, ["export", str(path), "-o", str(path)]).exit_code == 2
    assert path.read_text() == text


def test_folding_stated_constant_data_is_no_miscompile(mesa_build):
    loads = "32 %1 = @load_constant (%0) (base=0, range=4, align_mul=4, align_offset=0)"
    with Mesa(mesa_build, state=["constants = 00 00 80 3f"]) as mesa:
        if mesa.version < (23, 3):
            pytest.skip("irval writes no tests for this Mesa")
        text = gtest_text(shader(loads, STORE.format("%1"), above="constants: 4\n"), mesa, ["nir_opt_constant_folding"])
    assert "{0x0, 0x0, 0x80, 0x3f}" in text
    assert "EXPECT_EQ(count_intrinsics(nir_intrinsic_load_constant), 0u);" in text


def compiled(mesa, texts, folder):
    """A function that runs one of these tests. They are built as Mesa builds its own, and must draw no warning."""
    build = mesa.build
    unit = next((unit for unit in build.units if unit.source.name == "opt_if_tests.cpp"), None)
    if unit is None:
        pytest.skip("the build is configured without tests")
    (folder / "tests.cpp").write_text("".join(texts))
    (folder / "main.cpp").write_text('#include "src/gtest-all.cc"\n#include "src/gtest_main.cc"\n')
    flags = {"tests": ["-Wall", "-Werror", f"-I{unit.source.parent}"], "main": [f"-I{build.source / 'src/gtest'}"]}
    for name, own in flags.items():
        build.run(
            [*unit.compiler, "-O0", "-g0", *own, "-c", folder / f"{name}.cpp", "-o", folder / f"{name}.o"], "no compile"
        )
    build.link([folder / "tests.o", folder / "main.o", *build.libraries], folder / "tests")

    def run(name, **variables):
        command = [folder / "tests", f"--gtest_filter={name}_test.*"]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=folder, env=os.environ | variables, check=False
        )

    return run


@pytest.mark.slow
def test_exported_tests_build_the_same_shader_and_fail_where_mesa_is_wrong(mesa_build, tmp_path):
    shaders = [DECLARATIONS, *(generate(0, size=25, stage=stage).shader for stage in ("compute", "fragment"))]
    with Mesa(mesa_build, callbacks=[FAULTS], timeout=1) as mesa:
        if mesa.version < (23, 3):
            pytest.skip("irval writes no tests for this Mesa")
        printing = '"as built"); nir_print_shader(b->shader, stdout);'
        texts = [gtest_text(it, mesa, name=f"s{at}").replace('"as built");', printing) for at, it in enumerate(shaders)]
        texts.append(gtest_text(shaders[1], mesa, ["nir_opt_if", "nir_opt_vectorize(4)", "nir_opt_dce"], "sound"))
        texts.append(gtest_text(FOLDED_WRONGLY, mesa, ["nir_opt_constant_folding"], "folded"))
        calls = {name: f"nir_shader_lower_instructions(is_add, {it[0]}, NULL)" for name, it in PLANTED.items()}
        mesa.check_passes(list(calls.values()))
        for at, (name, (_, each, sign)) in enumerate(PLANTED.items()):
            text = gtest_text(each, mesa, [calls[name]], name)
            assert sign in text
            texts.append(text.replace(FAULTS.read_text(), "") if at else text)  # One file holds them all.
        run = compiled(mesa, texts, tmp_path)
        for at, each in enumerate(shaders):
            assert structure(irval.parse(run(f"s{at}").stdout))[1:] == structure(mesa.run(each).shader)[1:]
        is_buggy = "0x0000002f" in mesa.run(FOLDED_WRONGLY, ["nir_opt_constant_folding"]).text
    assert "PASSED  ] 1 test" in run("sound").stdout
    assert run("folded").returncode == is_buggy
    assert [name for name in PLANTED if not run(name).returncode] == []
    assert [name for name in PLANTED if "PASSED  ] 1 test" not in run(name, MENDED="1").stdout] == []
