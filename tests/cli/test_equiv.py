import shlex
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from irval.cli import main

SHIFT = """shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
impl main {
    32 %0 = load_const (0)
    32 %1 = @load_ssbo (%0, %0)
    32 %2 = load_const (1)
    32 %3 = ishr %1, %2
    @store_ssbo (%3, %0, %0) (wrmask=x)
}
"""


@pytest.fixture
def equiv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(after, *options):
        (tmp_path / "a.nir").write_text(SHIFT)
        (tmp_path / "b.nir").write_text(after)
        return CliRunner().invoke(main, ["equiv", "a.nir", "b.nir", *options])

    return run


def test_no_difference_says_what_was_tried(equiv):
    result = equiv(SHIFT)
    assert result.exit_code == 0
    assert "ran 5 of 5 instructions of the first" in result.stdout


def test_a_saved_witness_gives_the_two_values_again(equiv):
    result = equiv(SHIFT.replace("ishr", "ushr"), "--save", "witness")
    assert result.exit_code == 1
    assert "after:  line 7: 32 %3 = ushr" in result.stdout
    for title, command in zip(("before: ", "after:  "), result.stdout.splitlines()[-2:], strict=True):
        assert CliRunner().invoke(main, [*shlex.split(command)[1:], "-o", "out.npz"]).exit_code == 0
        assert f"{title}{np.load('out.npz')['ssbo0'][0]:#010x}" in result.stdout
    assert equiv(SHIFT.replace("ishr", "ushr"), "--launch", "witness/before/launch.json").exit_code == 1


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (SHIFT.replace("%1, %2", "%1, %9"), "cannot compare an invalid shader"),
        ("shader: MESA_SHADER_VERTEX\nimpl main {\n}\n", "the second a vertex shader"),
    ],
)
def test_what_cannot_be_compared_has_a_reason(equiv, after, reason):
    result = equiv(after)
    assert result.exit_code == 2
    assert reason in result.output


WRONG_PASS = """
def lower(shader):
    for instr in shader.entrypoint.instructions():
        if getattr(instr, "op", "") == "ishr":
            instr.op = "ushr"
    return True
"""


@pytest.mark.slow
@pytest.mark.parametrize(("op", "status"), [("ishr", 0), ("ishl", 1)])
def test_the_recipe_for_reduce_keeps_only_a_shader_that_the_pass_miscompiles(tmp_path, op, status):
    (tmp_path / "shifts.py").write_text(WRONG_PASS)
    (tmp_path / "a.nir").write_text(SHIFT.replace("ishr", op))
    irval = shlex.join([sys.executable, "-m", "irval"])
    recipe = f"{irval} opt a.nir -p shifts:lower | {irval} equiv a.nir -; test $? = 1"
    result = subprocess.run(recipe, shell=True, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (status, "")
