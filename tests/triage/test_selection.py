"""`irval diff`, and how its arguments pick dumps."""

import pytest

from tests.triage.logs import dump, irval

LOG = dump(label="pass_a") + dump("32 %2 = imul %0, %1", "pass_b") + dump("32 %9 = iadd %0, %1", "pass_a")


@pytest.mark.parametrize("second", ["a.log@2", "a.log@-2", "a.log@pass_b", "a.log:12", "a.log:19"])
def test_selectors(save, second):
    done = irval("diff", "--context", 0, save(LOG) + "@1", second)
    lines = done.stdout.splitlines()
    assert done.exit_code == 1
    assert lines[:3] == ["--- a.log:2 (pass_a)", "+++ a.log:13 (pass_b)", "@@ -8 +19 @@"]
    assert [(line[0], line.split()[4]) for line in lines[3:]] == [("-", "iadd"), ("+", "imul")]


def test_equal_shaders_print_nothing(save):
    done = irval("diff", save(LOG) + "@1", "a.log@-1")
    assert (done.exit_code, done.output) == (0, "")


def test_a_file_whose_name_looks_like_a_selector_is_that_file(save):
    assert irval("diff", save(dump(), "run@2"), save(dump(), "run:1")).exit_code == 0


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a.log", "a.log has 3 dumps, at lines 2, 13, 24; pick one, as in a.log:2"),
        ("a.log@pass_a", "a.log has 2 dumps after pass_a, at lines 2, 24"),
        ("a.log@pass_c", "none after pass_c"),
        ("a.log@0", "none is number 0"),
        ("a.log@4", "a.log has 3 dumps, and none is number 4"),
        ("a.log@-4", "none is number -4"),
        ("a.log:99", "none at or after line 99"),
        ("b.log", "b.log: cannot read"),
    ],
)
def test_a_selector_must_pick_one_dump(save, second, message):
    done = irval("diff", save(LOG) + "@1", second)
    assert done.exit_code == 2
    assert message in done.stderr


def test_whole_files_are_compared_dump_by_dump(save):
    assert irval("diff", save(LOG), save(LOG, "b.log")).exit_code == 0
    done = irval("diff", "a.log", save(LOG + dump(), "b.log"))
    assert (done.exit_code, done.stdout) == (1, "b.log:35 (nir_opt_a): no such dump in the other file\n")


def test_a_cut_dump_is_refused(save):
    done = irval("diff", save(dump()), save(dump().partition("    block b1")[0], "b.log"))
    assert done.exit_code == 2
    assert "cut short" in done.stderr


def test_old_source_modifiers_equal_the_instructions_that_replaced_them(save):
    old = "impl main {\nvec1 32 ssa_0 = undefined\nvec1 32 ssa_1 = fsqrt -ssa_0\n}\n"
    new = "impl main {\n32 %0 = undefined\n32 %1 = fneg %0\n32 %2 = fsqrt %1\n}\n"
    assert irval("diff", save(old), save(new, "b.log")).output == ""
