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
