import os
import shlex
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

import irval
from irval.cli import main

SHADER = """shader: MESA_SHADER_COMPUTE
name: sample
workgroup_size: 8, 1, 1
decl_function main () (entrypoint)
impl main {
    32 %0 = load_const (0)
    32 %1 = @load_local_invocation_index
    1  %2 = ult %0, %1
    if %2 {
        32 %3 = u2f32 %1
        32 %4 = fsin %3
        @store_ssbo (%4, %0, %1) (wrmask=x)
    }
}
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "a $(shader) 'of mine'.nir"
    path.write_text(SHADER)
    return path


def reduce(*args):
    return CliRunner().invoke(main, ["reduce", *map(str, args)])


def operations(text):
    shader = irval.parse(text)
    assert irval.validate(shader).ok
    return [getattr(instr, "op", "const") for instr in shader.entrypoint.instructions()]


@pytest.mark.parametrize(
    "test",
    [
        ["grep -q fsin"],
        ["grep -e fsin {} --quiet"],
        ["cat {} | grep -q fsin", "--shell"],
        ["grep -q fsin", "--shell"],
        ['grep -q fsin "$1" && rm "$1"', "--shell"],
    ],
)
def test_ways_to_reach_the_copy(path, test):
    result = reduce(path, "--test", *test)
    assert result.exit_code == 0, result.output
    assert operations(result.stdout) == ["const", "fsin"]
    assert "done: from 6 instructions" in result.stderr
    assert path.read_text() == SHADER


def test_the_interesting_shader_of_a_log_goes_to_the_output(tmp_path):
    log = tmp_path / "app.log"
    log.write_text(f"noise\n{SHADER.replace('fsin', 'fcos')}more noise\n{SHADER}")
    result = reduce(log, "--test", "grep -q fsin", "-o", tmp_path / "out.nir")
    assert (result.exit_code, result.stdout) == (0, "")
    assert operations((tmp_path / "out.nir").read_text()) == ["const", "fsin"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["grep -c fcos"], "the shader is not interesting to begin with: the test exited with status 1"),
        (["sh -c 'echo oops; exit 3'"], "It printed:\noops"),
        (["sleep 60", "--shell", "--timeout", "0.1"], "was still running after 0.1 s"),
        (["no-such-program"], "cannot run no-such-program"),
        (["cat {} | grep fsin"], "| needs a shell"),
        (["grep 'fsin"], "no closing quotation"),
        ([""], "the command is empty"),
    ],
)
def test_refusals(path, tmp_path, args, words):
    result = reduce(path, "-o", tmp_path / "out.nir", "--test", *args)
    assert result.exit_code == 2
    assert words in result.stderr
    assert not (tmp_path / "out.nir").exists()


def test_the_output_is_never_the_input(path, tmp_path):
    (tmp_path / "link.nir").symlink_to(path)
    result = reduce(path, "--test", "true", "-o", tmp_path / "link.nir")
    assert (result.exit_code, path.read_text()) == (2, SHADER)


def test_a_test_that_ignores_its_input_draws_a_warning(path):
    assert "does the test read the copy" in reduce(path, "--test", "true").stderr


def test_max_tests(path):
    assert "stopped at --max-tests" in reduce(path, "--test", "grep -q fsin", "--max-tests", 2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_keeps_the_best_so_far(path, tmp_path, number):
    """The test accepts one smaller shader, and signals irval when offered the next."""
    flag = shlex.quote(str(tmp_path / "flag"))
    test = (
        f"if [ -e {flag} ]; then kill -{int(number)} $PPID; sleep 60; fi; "
        f"grep -q fsin {{}} && {{ grep -q store {{}} || touch {flag}; }}"
    )
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    done = subprocess.run(
        [sys.executable, "-m", "irval", "reduce", path, "--shell", "--test", test],
        capture_output=True,
        text=True,
        timeout=50,
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    assert done.returncode == 130
    assert "interrupted" in done.stderr
    assert "fsin" in operations(done.stdout)
    assert "store_ssbo" not in operations(done.stdout)
    assert list(scratch.iterdir()) == []
