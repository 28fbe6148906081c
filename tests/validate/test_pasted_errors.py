"""Mesa's error lines as reports quote them, and `blame` on faults that Mesa's validator misses."""

import pytest
from click.testing import CliRunner

import irval
from irval.cli import main
from irval.validate.mesa_conditions import look_up

CONDITION = "state->nr_tagged_srcs == 0"
PLACE = "(../src/compiler/nir/nir_validate.c:1823)"
HEADER = "shader: MESA_SHADER_COMPUTE\nname: t\nmax_subgroup_size: 128\ndecl_function main () (entrypoint)\n"
VALUES = "32 %0 = undefined\n1 %1 = undefined\n32x2 %2 = undefined\n"


@pytest.fixture
def run(tmp_path):
    """Runs a command, with `text` in the file that `FILE` stands for."""

    def invoke(*words, text=""):
        (path := tmp_path / "dump.nir").write_text(text)
        return CliRunner().invoke(main, [str(path) if word == "FILE" else word for word in words])

    return invoke


@pytest.mark.parametrize(
    "text",
    [
        f"MESA: error: error: {CONDITION} {PLACE} when I start the game",
        f"> error: {CONDITION}\n> {PLACE}",
        f"`error: state-&gt;nr_tagged_srcs == 0 {PLACE}`",
        f"error: {CONDITION} (nir_validate.c:...)",
        f"error: {CONDITION} (nir_validate.c)",
    ],
)
def test_both_commands_know_a_quoted_error(text, run):
    assert run("explain", text).stdout.startswith(f"Mesa's condition: {CONDITION}\n")
    checked = run("check", "FILE", text=text)
    assert checked.exit_code == 1
    assert "Usual cause" in checked.stdout
    assert "resembles" not in checked.stdout


def test_an_error_that_is_cut_short():
    assert look_up(f"error: {CONDITION} (../src/compi") == look_up(CONDITION)
    match = look_up("error: state->nr_tagged_src...")
    assert (match.condition, match.is_exact) == (CONDITION, False)
    assert look_up("error: state->") is None


def test_explain_takes_several_errors(run):
    result = run("explain", f"error: {CONDITION} {PLACE}\nerror: block->successors[1] == NULL {PLACE}")
    assert result.stdout.count("Mesa's condition") == 2
    assert run("explain", f"error: {CONDITION} {PLACE}\nerror: unheard_of {PLACE}").exit_code == 2


@pytest.mark.parametrize(
    "fault",
    [
        "32 %3 = fadd %0",
        "if %1 {\n1 %3 = undefined\n}\nif %3 {\n}",
        "0 %3 = @load_shared (%0)",
        "32 %3 = fadd %2.xy, %0",
        "32x3 %3 = vec2 %0, %0",
        "32 %3 = @load_shared (%1)",
        "@load_shared (%0)",
        "32x4 %3 = (float32)txl %0 (lod), 0 (texture), 2D",
        "32 %3 = iadd %0, %0 // preserve:nan",
    ],
)
def test_blame_names_the_pass_and_the_version(fault, run):
    log = f"nir_good\n{HEADER}impl main {{\n{VALUES}}}\nnir_bad\n{HEADER}impl main {{\n{VALUES}{fault}\n}}\n"
    said = run("blame", "FILE", text=log).stdout
    assert "nir_bad broke the compute shader t" in said
    assert "Checked as Mesa 25.3 or later" in said


def test_a_new_value_of_mesa_25_0_is_not_taken_for_divergent():
    body = "div 32 %0 = load_const (0x1)\ndiv 32 %1 = iadd %0, %0\ncon 32 %2 = iadd %1, %1\n"
    body += "div 32 %3 = @load_subgroup_invocation\ndiv 32 %4 = iadd %3, %0\ncon 32 %5 = iadd %4, %1\n"
    report = irval.validate(irval.parse(f"shader: MESA_SHADER_COMPUTE\nimpl main {{\n{body}}}"), divergence=True)
    assert [error.line for error in report.errors] == [8]
