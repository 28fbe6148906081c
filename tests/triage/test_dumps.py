"""`irval dumps`, and taking one dump of a log in other commands."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from irval.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples/passes.log"


def irval(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def test_each_dump_has_a_line():
    result = irval("dumps", EXAMPLE)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert [row[0] for row in rows] == ["1", "2", "3", "4", "5"]
    assert rows[3][1:] == ["74", "fragment", "GLSL3", "demo_opt_reuse_products", "10", "invalid", "(1", "error)"]
    assert result.exit_code == 1


@pytest.mark.parametrize("selector", ["@4", "@-2", "@demo_opt_reuse_products", ":74", ":98"])
@pytest.mark.parametrize("command", [["check"], ["opt", "-p", "dce"], ["compile", "--stats"]])
def test_commands_take_one_dump(command, selector):
    result = irval(*command, f"{EXAMPLE}{selector}")
    assert (result.exit_code, "passes.log:98: %4 (line 90)" in result.output) == (1, True)


def test_fmt_prints_only_the_chosen_dump():
    assert irval("fmt", f"{EXAMPLE}@2").stdout.count("shader: ") == 1


def test_a_whole_log_where_one_shader_is_wanted_says_how_to_pick():
    assert "irval dumps LOG" in irval("compile", "--stats", EXAMPLE).stderr


def test_the_log_is_never_the_output(tmp_path):
    log = shutil.copy(EXAMPLE, tmp_path)
    assert "cannot write" in irval("compile", f"{log}@1", "-o", log).stderr
    assert Path(log).read_bytes() == EXAMPLE.read_bytes()
