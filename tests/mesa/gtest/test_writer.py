"""Exported tests: their text, and, with a build of Mesa, that they compile and do what they say."""

import subprocess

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
PART_FOLDED_WRONGLY = saturating_add("32 %5 = @load_local_invocation_index", "32 %6 = iadd %4, %5", STORE.format("%6"))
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


def test_a_guess_is_named():
    assert "does not show the members of `S`" in gtest_text(DECLARATIONS)


@pytest.mark.parametrize(
    ("export", "error", "message"),
    [
        (lambda: gtest_text(shader("16 %1 = iadd %0, %0")), ValidationError, "alu-"),
        (lambda: gtest_text(FOLDED_WRONGLY, passes=["nir_opt_cse"]), BadCall, "--mesa BUILD"),
        (lambda: gtest_text(FOLDED_WRONGLY, version=(22, 3)), Refused, "23.3 and later"),
        (lambda: gtest_text(shader("32 %1 = @load_next_years_value")), Refused, "@load_next_years_value"),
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
        build.run([*unit.compiler, *own, "-c", folder / f"{name}.cpp", "-o", folder / f"{name}.o"], "no compile")
    build.link([folder / "tests.o", folder / "main.o", *build.libraries], folder / "tests")
    return lambda name: subprocess.run(
        [folder / "tests", f"--gtest_filter={name}_test.*"], capture_output=True, text=True, cwd=folder, check=False
    )


@pytest.mark.slow
def test_exported_tests_build_the_same_shader_and_fail_where_mesa_is_wrong(mesa_build, tmp_path):
    shaders = [DECLARATIONS, *(generate(0, size=25, stage=stage).shader for stage in ("compute", "fragment"))]
    with Mesa(mesa_build) as mesa:
        if mesa.version < (23, 3):
            pytest.skip("irval writes no tests for this Mesa")
        printing = '"as built"); nir_print_shader(b->shader, stdout);'
        texts = [gtest_text(it, mesa, name=f"s{at}").replace('"as built");', printing) for at, it in enumerate(shaders)]
        texts.append(gtest_text(shaders[1], mesa, ["nir_opt_if", "nir_opt_vectorize(4)", "nir_opt_dce"], "sound"))
        texts.append(gtest_text(FOLDED_WRONGLY, mesa, ["nir_opt_constant_folding"], "folded"))
        texts.append(gtest_text(PART_FOLDED_WRONGLY, mesa, ["nir_opt_constant_folding"], "part"))
        run = compiled(mesa, texts, tmp_path)
        for at, each in enumerate(shaders):
            assert structure(irval.parse(run(f"s{at}").stdout))[1:] == structure(mesa.run(each).shader)[1:]
        is_buggy = "0x0000002f" in mesa.run(FOLDED_WRONGLY, ["nir_opt_constant_folding"]).text
    assert "PASSED  ] 1 test" in run("sound").stdout
    assert (run("folded").returncode, run("part").returncode) == (is_buggy, is_buggy)
