"""What `check_pass` asks for beyond equal results, and what it says was tried."""

import numpy as np
import pytest

from irval import validate_assert
from irval.interp import make_launch
from irval.ir import Alu, If, Phi
from irval.ir.builder import Builder
from irval.ir.rewrite import remove
from irval.testing import CheckFailed, Generated, PassChecker, PassFailed, generate
from tests.testing.test_checks import HALVE, failure_of, renaming
from tests.testing.test_plugin import run_pytest

BRANCH = """
shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
impl main {
    32 %0 = load_const (0)
    32 %1 = @load_ssbo (%0, %0)
    1 %2 = ieq %1, %0
    @store_ssbo (%1, %0, %0) (wrmask=x)
    if %2 {
        32 %3 = ior %1, %1
        @store_ssbo (%3, %0, %0) (wrmask=x)
    } else {
        32 %4 = ior %1, %1
        @store_ssbo (%4, %0, %0) (wrmask=x)
    }
}
"""
MERGE = """
shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
impl main {
    32 %0 = load_const (0)
    32 %1 = @load_ssbo (%0, %0)
    1 %2 = ieq %1, %0
    if %2 {
        block b1:
    } else {
        block b2:
    }
    32 %3 = phi b1: %1, b2: %1
    @store_ssbo (%3, %0, %0) (wrmask=x)
}
"""
ZERO, ONE = (make_launch(ssbo={0: np.array([number], np.uint32)}) for number in (0, 1))
SUMMED_UP = """
import pytest
from hypothesis import given, settings
from irval.testing import generate, shaders

@settings(max_examples=5, deadline=None, database=None)
@given(shaders(size=3))
def test_idle(check_pass, generated):
    check_pass(lambda shader: True, generated)

def test_meant_to_be_idle(check_pass):
    for seed in range(2):
        check_pass(lambda shader: False, generate(seed, size=3), progress=False)

@pytest.mark.parametrize("seed", range(3))
def test_busy(check_pass, seed):
    check_pass("optimize", generate(seed, features=[]))
"""


def test_changed_lines_that_never_ran_are_shown(check_pass):
    sound = renaming("ior", "iand")
    message = str(failure_of(check_pass, sound, BRANCH, launch=ZERO))
    assert [line.split()[1] for line in message.splitlines() if line.endswith("<-- never ran")] == ["%4"]
    check_pass(sound, BRANCH, launch=[ZERO, ONE])
    check_pass(sound, BRANCH, launch=ZERO, coverage=False)
    check_pass(sound, BRANCH)


def test_a_removed_store_must_have_run(check_pass):
    def drop_last(shader):
        remove(list(shader.entrypoint.instructions())[-1])
        return True

    assert "<-- removed; never ran" in str(failure_of(check_pass, drop_last, BRANCH, launch=ZERO))
    check_pass(drop_last, BRANCH, launch=ONE)


def drop_the_if(shader):
    remove(next(node for node in shader.entrypoint.nodes() if isinstance(node, If)))
    return True


def never_enter(shader):
    node = next(node for node in shader.entrypoint.nodes() if isinstance(node, If))
    node.condition.set(Builder.before(node.condition.value.instr).const(False))
    return True


@pytest.mark.parametrize("step", [drop_the_if, never_enter])
def test_a_branch_that_is_cut_off_must_have_run_or_be_known_dead(check_pass, step):
    assert "<-- removed; never ran" in str(failure_of(check_pass, step, BRANCH, launch=ONE))
    after = check_pass(step, BRANCH, launch=ONE, coverage=False)
    check_pass(step, BRANCH, after, launch=ONE)
    check_pass(step, BRANCH.replace("ieq %1, %0", "ine %1, %1"), launch=ONE)


def test_a_new_operand_of_a_phi_must_have_been_taken(check_pass):
    def take_zero_from_else(shader):
        phi = next(instr for instr in shader.entrypoint.instructions() if isinstance(instr, Phi))
        phi.srcs[1].set(next(shader.entrypoint.instructions()).dest)
        return True

    assert "<-- never ran" in str(failure_of(check_pass, take_zero_from_else, MERGE, launch=ZERO))
    assert failure_of(check_pass, take_zero_from_else, MERGE, launch=ONE).kind == "results"


def test_code_that_the_pass_left_alone_need_not_run(check_pass):
    check_pass("dce", BRANCH.replace("1 %2", "32 %9 = ineg %1\n1 %2"), launch=ZERO, progress=True)


def test_a_list_names_its_guilty_pass(check_pass):
    assert str(failure_of(check_pass, ["dce", renaming("ushr", "ishr"), "cse"], HALVE)).startswith("rename changed")
    assert check_pass(["cse", "dce"], HALVE, progress=True)


def test_shrinking_keeps_the_rule_that_was_broken(check_pass):
    def no_shifts(state, node):
        if isinstance(node, Alu):
            validate_assert(state, "sh" not in node.op, f"no-{node.op}", "is a shift")

    with pytest.raises(PassFailed, match="breaks no-ishl") as caught:
        check_pass("cse", HALVE, checks=[no_shifts])
    smaller = caught.value.shrink()
    assert smaller.instructions <= 3
    assert "breaks no-ishl" in str(smaller)


@pytest.mark.parametrize(
    ("step", "shader", "options", "words"),
    [
        (None, HALVE, {}, "or a list of those, not NoneType"),
        ([["dce"]], HALVE, {}, "not list"),
        ("dce", 3, {}, "a Shader, NIR text or a Path"),
        ("dce", HALVE, {"expected": True}, "`expected` must be"),
        ("dce", HALVE, {"launch": {}}, "make_launch"),
        ("dce", HALVE, {"checks": ["rule"]}, "functions of"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_anything_else_is_a_type_error(check_pass, step, shader, options, words):
    with pytest.raises(TypeError, match=words):
        check_pass(step, shader, **options)


def test_the_tally_needs_no_pytest():
    checker = PassChecker()
    for seed in range(2):
        checker(lambda shader: False, generate(seed, size=3))
    with pytest.raises(CheckFailed, match="changed none of 2"):
        checker.tallies.require_evidence()


def test_an_endless_loop_gets_less_patience_the_second_time(nir):
    def add_loop(shader):
        with Builder.before(list(shader.entrypoint.instructions())[-1]).loop():
            pass
        return True

    checker, generated = PassChecker(), Generated(nir(BRANCH), ONE)
    first, second = (str(failure_of(checker, add_loop, generated, max_steps=500)) for _ in range(2))
    assert "after 5,000 steps" in first
    assert "step-limit" in second
    assert "after 5,000 steps" not in second


def test_what_a_preparing_pass_changed_is_no_evidence():
    checker = PassChecker()
    for seed in range(2):
        checker(["optimize", lambda shader: True], generate(seed, features=[], size=6), compare=False)
    with pytest.raises(CheckFailed, match="changed none of 2"):
        checker.tallies.require_evidence()


def test_a_shader_that_was_not_compared_is_counted_with_its_reason(nir):
    checker, silent = PassChecker(), nir("impl main {\n32 %0 = load_const (1)\n}")
    for _ in range(2):
        checker("dce", Generated(silent, ZERO))
    with pytest.raises(CheckFailed, match=r"2 could not be compared .the first: the shader writes no buffer"):
        checker.tallies.require_evidence()


@pytest.mark.slow
def test_the_summary_comes_through_from_a_worker(tmp_path):
    (tmp_path / "test_it.py").write_text(SUMMED_UP)
    output = run_pytest(tmp_path, "-n", "1")
    assert "1 failed, 4 passed" in output
    assert "<lambda> changed none of 5 generated shaders" in output
    assert "irval: test_it.py::test_busy: optimize changed 3 of 3 generated shaders; 100% of the changed code" in output


def test_a_function_that_nothing_calls_may_go(check_pass):
    def drop_unused(shader):
        shader.functions[:] = [shader.entrypoint]
        return True

    declared = "decl_function main () (entrypoint)\ndecl_function unused ()\nimpl main"
    unused = "impl unused {\n32 %0 = load_const (0)\n@store_ssbo (%0, %0, %0) (wrmask=x)\n}"
    check_pass(drop_unused, BRANCH.replace("impl main", declared) + unused, progress=True)
