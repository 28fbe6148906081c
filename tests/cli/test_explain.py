from click.testing import CliRunner

from irval.cli import main
from irval.validate.catalogue import RULES


def explain(*args):
    return CliRunner().invoke(main, ["explain", *args])


def test_reason_and_failing_example():
    result = explain("alu-swizzle-range")
    assert result.exit_code == 0
    assert result.output.startswith("error[alu-swizzle-range]: Every channel read exists in the source\n\nUsually a")
    assert "^^^^ error[alu-swizzle-range] example.nir:3: reads .z" in result.output
    assert "\x1b" not in result.output


def test_id_as_pasted_from_a_diagnostic():
    assert explain("error[phi-size]").output == explain("phi-size").output


def test_rule_that_only_an_edit_can_break():
    assert "// In Python: instrs[0].remove()" in explain("ssa-removed").output


def test_without_a_rule_lists_them_all():
    assert [line.split()[0] for line in explain().output.splitlines() if line.startswith("  ")] == list(RULES)


def test_unknown_rule_suggests_others():
    result = explain("alu-swizle-range")
    assert result.exit_code == 2
    assert "did you mean alu-swizzle-range" in result.output
