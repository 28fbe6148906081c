from click.testing import CliRunner

import irval
from irval.cli import main
from tests.read.samples import BROKEN, MESA_22, VALID


def fmt(tmp_path, text):
    (tmp_path / "in.log").write_text(text)
    return CliRunner().invoke(main, ["fmt", str(tmp_path / "in.log")])


def test_prints_each_shader_without_the_log(tmp_path):
    result = fmt(tmp_path, f"starting\n{VALID}nir_opt_dce\n{BROKEN}done\n")
    assert (result.exit_code, result.stdout) == (0, f"{VALID}\n{BROKEN}")


def test_old_registers_become_intrinsics(tmp_path):
    printed = fmt(tmp_path, MESA_22).stdout
    assert all(op in printed for op in ("@decl_reg", "@store_reg_indirect", "fneg", "fabs", "fsat"))
    assert irval.validate(irval.parse(printed)).ok
    assert fmt(tmp_path, printed).stdout == printed


def test_a_syntax_error_is_reported_and_the_rest_printed(tmp_path):
    result = fmt(tmp_path, VALID.replace("%5.x, %5.y", "%5.x,, %5.y") + VALID)
    assert (result.exit_code, result.stdout) == (2, VALID)
    assert "in.log:15:27: expected a value" in result.stderr


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    assert "name: a\\x07b" in fmt(tmp_path, VALID.replace("soft_sum", "a\x07b")).stdout
