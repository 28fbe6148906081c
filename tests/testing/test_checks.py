import numpy as np
import pytest

import irval
from irval.interp import make_launch
from irval.ir import Alu
from irval.passes import Dce
from irval.testing import CheckFailed, NothingCompared, PassChecker, PassFailed, assert_errors, assert_warnings

HALVE = """
shader: MESA_SHADER_COMPUTE
workgroup_size: 4, 1, 1
decl_function main () (entrypoint)
impl main {
    32 %0 = load_const (0)
    32 %1 = load_const (2)
    32 %2 = @load_local_invocation_index
    32 %3 = ishl %2, %1
    32 %4 = @load_ssbo (%0, %3)
    32 %5 = ushr %4, %1
    32 %6 = ineg %5
    @store_ssbo (%5, %0, %3) (wrmask=x)
}
"""
CLEAN = HALVE.replace("    32 %6 = ineg %5\n", "")
MISFIT = "impl main {\n32 %0 = load_const (1)\n16 %1 = ineg %0\n32 %2 = ineg %0.y\n}"


def renaming(old, new, progress=True):
    def rename(shader):
        for instr in shader.entrypoint.instructions():
            if isinstance(instr, Alu) and instr.op == old:
                instr.op = new
        return progress

    return rename


def failure_of(check, *args, **options):
    with pytest.raises(CheckFailed) as caught:
        check(*args, **options)
    return caught.value


def test_nir_shows_errors_in_place(nir):
    assert nir(HALVE).workgroup_size == (4, 1, 1)
    assert "error[alu-swizzle-range]" in str(failure_of(nir, MISFIT))
    assert "error[syntax]" in str(failure_of(nir, HALVE.replace("ineg %5", "ineg %5,,")))
    assert "pass a Path" in str(failure_of(nir, "shader.nir"))


def test_the_expected_text_may_be_numbered_otherwise_and_lack_a_header(nir, check_pass):
    shader = nir(HALVE)
    after = check_pass("dce", shader, CLEAN[CLEAN.index("impl") :].replace("%", "%1"), progress=True)
    assert "ineg" in irval.to_text(shader)
    assert "ineg" not in irval.to_text(after)


def test_another_text_gives_a_diff(check_pass):
    message = str(failure_of(check_pass, "dce", HALVE, HALVE))
    assert message.startswith("dce did not give the expected shader")
    assert [line.split() for line in message.splitlines() if line.startswith(("- ", "+ "))] == [
        ["-", "32", "%6", "=", "ineg", "%5"]
    ]


def test_an_invalid_result(check_pass):
    failure = failure_of(check_pass, renaming("ineg", "iadd"), HALVE)
    assert failure.kind == "invalid"
    assert "NIR validation failed after rename" in str(failure)


def test_a_change_with_no_progress(check_pass):
    failure = failure_of(check_pass, renaming("ineg", "inot", progress=False), HALVE)
    assert failure.kind == "progress"
    assert "inot" in str(failure)


@pytest.mark.parametrize(
    ("text", "progress", "words"), [(CLEAN, True, "but should have"), (HALVE, False, "should not")]
)
def test_other_progress_than_expected(check_pass, text, progress, words):
    assert words in str(failure_of(check_pass, "dce", text, progress=progress))


def test_a_pass_that_returns_nothing(check_pass):
    assert "returned None" in str(failure_of(check_pass, lambda shader: None, HALVE))


def test_a_crash_keeps_its_cause_and_shrinks(check_pass):
    def fragile(shader):
        return any({"ineg": None}[instr.op] + 1 for instr in shader.entrypoint.instructions() if "ineg" in repr(instr))

    failure = failure_of(check_pass, fragile, HALVE)
    assert (failure.kind, type(failure.__cause__)) == ("crash", TypeError)
    assert failure.shrink().instructions == 2


def test_other_results_show_the_input_and_the_invocation(check_pass):
    launch = make_launch(ssbo={0: np.array([1, 2, 0x80000000, 3], np.uint32)})
    message = str(failure_of(check_pass, renaming("ushr", "ishr"), HALVE, launch=launch))
    assert "ssbo0[2] differs" in message
    assert "invocation (2, 0, 0)" in message
    listings = message.partition("Before the pass")[2].splitlines()
    values = [line.rpartition("// = ")[2] for line in listings if "@load_ssbo" in line or "shr" in line]
    mark = "  <-- first to differ"
    assert values == ["0x80000000", "0x20000000" + mark, "0x80000000", "0xe0000000" + mark]


def test_made_up_inputs_find_it_too(check_pass):
    failure = failure_of(check_pass, renaming("ushr", "ishr"), HALVE)
    assert isinstance(failure, PassFailed)
    assert "On made-up launch" in str(failure)
    check_pass(renaming("ushr", "ishr"), HALVE, compare=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HALVE.replace("load_const (0)", "load_const (0)\nloop {\n}"), "step-limit"),
        (HALVE.replace("ishl %2, %1", "inot %2"), "out-of-bounds"),
    ],
)
def test_a_comparison_that_cannot_run_fails(check_pass, text, cause):
    message = str(failure_of(check_pass, "dce", text, max_steps=100))
    assert "cannot tell whether dce keeps the results" in message
    assert cause in message
    check_pass("dce", text, compare=False)


def test_a_shader_with_no_output_fails_unless_its_text_is_expected(check_pass):
    silent = HALVE.replace("@store", "// @store")
    assert "shows nothing about dce" in str(failure_of(check_pass, "dce", silent))
    with pytest.warns(NothingCompared) as caught:
        check_pass("dce", silent, "impl main {\n}")
    assert caught[0].filename == __file__


def test_golden_files(check_pass, tmp_path):
    golden, written = tmp_path / "new" / "golden.nir", []
    updating = PassChecker(written.append)
    assert "--irval-update" in str(failure_of(PassChecker(), "dce", HALVE, golden))
    updating("dce", HALVE, golden)
    PassChecker()("dce", HALVE, golden)
    golden.write_text(annotated := "// Mine.\n" + golden.read_text())
    updating("dce", HALVE, golden)
    failure_of(updating, renaming("ushr", "ishr"), HALVE, golden)
    assert (golden.read_text(), written) == (annotated, [golden])
    assert "--irval-update" in str(failure_of(PassChecker(), "cse", HALVE, golden))
    updating("cse", HALVE, golden)
    assert "ineg" in golden.read_text()
    assert list(golden.parent.iterdir()) == [golden]


def test_exactly_the_given_rules():
    rules = {error.rule for error in irval.validate(irval.parse(MISFIT)).errors}
    assert len(rules) == 2
    assert_errors(MISFIT, *rules)
    assert "unexpected: alu-swizzle-range" in str(failure_of(assert_errors, MISFIT, *rules - {"alu-swizzle-range"}))
    assert "did you mean alu-swizzle-range?" in str(failure_of(assert_errors, HALVE, "alu-swizle-range"))
    assert_warnings(HALVE)
    assert "missing:    foreign-line" in str(failure_of(assert_warnings, HALVE, "foreign-line"))


def test_a_pass_may_be_given_as_its_class(check_pass):
    check_pass(Dce, HALVE, CLEAN, progress=True)


def test_swapped_arguments_are_named(check_pass):
    with pytest.raises(TypeError, match="the pass comes first"):
        check_pass(HALVE, "dce")
