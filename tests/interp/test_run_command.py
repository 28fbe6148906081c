import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from irval.cli import main

PAGE = (Path(__file__).parents[2] / "docs/running.md").read_text()


@pytest.fixture
def irval(tmp_path, monkeypatch):
    """In a folder with the files of the manual's first example."""
    monkeypatch.chdir(tmp_path)
    for name, language in (("square.nir", "nir"), ("launch.json", "json")):
        Path(name).write_text(re.search(f"```{language}\n(.*?)```", PAGE, re.S)[1])
    np.save("x.npy", np.arange(8, dtype=np.int32))
    return lambda *words: CliRunner().invoke(main, ["run", "--launch", "launch.json", "--engine", "ir", *words])


def test_results_go_to_a_file_and_inputs_stay(irval):
    assert irval("square.nir", "-o", "out.npz").exit_code == 0
    with np.load("out.npz") as results:
        assert (results["x"].dtype, results["x"].tolist()) == (np.int32, [n * n for n in range(8)])
    assert np.load("x.npy").tolist() == list(range(8))


def test_the_manual_shows_what_is_printed(irval):
    printed = irval("square.nir").output
    assert "49" in printed
    assert printed in PAGE
    np.save("x.npy", np.arange(6, dtype=np.int32))
    result = irval("square.nir", "-o", "out.npz")
    assert (result.exit_code, Path("out.npz").exists()) == (1, False)
    assert result.output in PAGE


def test_an_invalid_shader_gets_the_annotated_dump(irval):
    Path("bad.nir").write_text(Path("square.nir").read_text().replace("imul %4, %4", "imul %4, %44"))
    result = irval("bad.nir")
    assert result.exit_code == 1
    assert re.search(r"imul %4, %44\n\s*//.*error\[", result.output)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["square.nir", "-o", "x.npy"], "also an input of this run"),
        (["square.nir", "-o", "square.nir"], "also an input of this run"),
        (["square.nir", "-o", "nowhere/out.npz"], "no such directory"),
        (["square.nir", "--simd", "8"], "does not apply to --engine ir"),
        (["k.zebin"], "runs only NIR text"),
        (["missing.nir"], "missing.nir"),
    ],
)
def test_bad_usage_exits_with_2(irval, words, message):
    result = irval(*words)
    assert (result.exit_code, message in result.output) == (2, True)


def test_a_robust_run_skips_what_is_out_of_bounds(irval):
    np.save("x.npy", np.arange(4, dtype=np.int32))
    assert irval("square.nir", "--robust").output == "x: int32[4]\n[0 1 4 9]\n"


POINTER = """shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
impl main {
    32 %0 = load_const (0)
    32x2 %1 = @load_ubo (%0, %0) (access=none, align_mul=8, align_offset=0, range_base=0, range=8)
    64 %2 = pack_64_2x32 %1
    32 %3 = @load_global (%2) (access=none, align_mul=16, align_offset=0)
    32 %4 = @mbcnt_amd (%3, %0)
    @store_global (%4, %2) (wrmask=x, access=none, align_mul=4, align_offset=0)
}
"""


def run_seeded(*words):
    return CliRunner().invoke(main, ["run", *words])


@pytest.mark.parametrize("seed", range(4))
def test_a_seed_stands_for_a_launch_and_the_run_says_what_it_made_up(irval, seed):
    Path("a.log").write_text(Path("square.nir").read_text() + POINTER)
    first, again = (run_seeded("a.log@-1", "--seed", str(seed)) for _ in range(2))
    assert (first.exit_code, first.stdout) == (0, again.stdout)
    assert "stand-ins for: @mbcnt_amd" in first.stderr


def test_a_shader_that_faults_on_any_inputs_faults_with_a_seed(irval):
    load = "32 %5 = load_const (64)\n32 %4 = @load_shared (%5) (base=0, align_mul=4, align_offset=0)"
    Path("a.nir").write_text(
        POINTER.replace("32 %4 = @mbcnt_amd (%3, %0)", load).replace("impl", "shared_size: 8\nimpl")
    )
    assert run_seeded("a.nir", "--seed", "1").exit_code == 1


@pytest.mark.parametrize("words", [[], ["--seed", "1", "--launch", "launch.json"], ["--seed", "1", "--engine", "gen"]])
def test_a_run_takes_a_launch_or_a_seed(irval, words):
    result = run_seeded("square.nir", *words)
    assert result.exit_code == 2
    assert "--seed" in result.stderr


def test_a_fault_at_an_opaque_address_is_noted_and_passed_over(irval):
    load = "32 %5 = @mbcnt_amd (%3, %0)\n32 %4 = @load_shared (%5) (base=0, align_mul=4, align_offset=0)"
    text = POINTER.replace("32 %4 = @mbcnt_amd (%3, %0)", load).replace("impl", "shared_size: 2\nimpl")
    Path("a.nir").write_text(text)
    result = run_seeded("a.nir", "--seed", "1")
    assert (result.exit_code, "so the run is robust" in result.stderr) == (0, True)
