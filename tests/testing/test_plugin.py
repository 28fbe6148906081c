"""The plugin as a stranger meets it: pytest in another process, in a folder with no conftest."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from irval.testing import CheckFailed, check_expected_errors

BROKEN = "impl main {\n    32 %0 = load_const (1)\n    32 %1 = ineg %0.y COMMENT\n}\n"
EXAMPLE = Path(__file__).parents[2] / "examples" / "strength_reduction"


def pytest_process(folder, *args):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *args]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def run_pytest(folder, *args):
    return pytest_process(folder, *args).stdout


def test_unrelated_runs_load_nothing_heavy_and_collect_only_files_with_expectations(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    assert 'irval.testing.plugin' in sys.modules\n"
        "    assert not {'lark', 'numpy', 'hypothesis', 'irval.ir'} & set(sys.modules)\n"
        "def test_fails():\n"
        "    assert False\n"
        "def test_still_light():\n"
        "    test_light()\n"
    )
    (tmp_path / "binary.nir").write_bytes(bytes(range(256)))
    (tmp_path / "invalid.nir").write_text(BROKEN.replace("COMMENT", ""))
    (tmp_path / "dangling.nir").symlink_to("nowhere")
    assert "1 failed, 2 passed" in run_pytest(tmp_path, "-p", "no:hypothesispytest")


@pytest.mark.slow
def test_the_example_outside_the_checkout_with_bugs_and_updates(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "tiles.golden.nir").write_text("stale")
    (copy / "wrong.nir").write_text(BROKEN.replace("COMMENT", "// expected-error[syntax]"))
    output = run_pytest(tmp_path, "--irval-update", "-k", "not any_shader")
    assert "1 failed, 5 passed" in output
    assert "example/wrong.nir:3: missing error[syntax]" in output
    assert "irval: wrote" in output
    assert (copy / "tiles.golden.nir").read_text() == (EXAMPLE / "tiles.golden.nir").read_text()

    source = (copy / "strength.py").read_text()
    (copy / "strength.py").write_text(source.replace("number - 1", "number"))
    output = run_pytest(tmp_path, "-k", "golden")
    assert "reduce_strength changed what the shader computes" in output
    assert "irval: the same failure in" in output


@pytest.mark.slow
def test_a_failing_property_test_is_shrunk_in_few_calls(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("__pycache__"))
    source = (copy / "strength.py").read_text()
    source = source.replace('("udiv", "umod")', '("udiv", "idiv", "umod")').replace('== "udiv"', '!= "umod"')
    (copy / "strength.py").write_text(source)
    output = run_pytest(tmp_path, "-k", "any_shader", "--hypothesis-show-statistics")
    assert int(re.search(r"the same failure in (\d+) instructions", output)[1]) <= 6
    assert int(re.search(r"Tried (\d+) shrinks", output)[1]) < 200
    assert "Explanation" not in output


def test_seeds_as_parameters_fail_the_run_if_none_was_changed(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "from irval.testing import generate\n"
        "@pytest.mark.parametrize('seed', range(3))\n"
        "def test_idle(check_pass, seed):\n"
        "    check_pass(lambda shader: False, generate(seed, size=3))\n"
    )
    process = pytest_process(tmp_path)
    assert process.returncode == 1
    assert "FAILED test_it.py::test_idle: <lambda> changed none of 3 generated shaders" in process.stdout


def test_each_failure_of_a_group_is_shrunk(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "from irval.testing import PassFailed, generate\n"
        "def test_twice(check_pass):\n"
        "    wrong = (lambda shader: 1 / 0), (lambda shader: {}[0])\n"
        "    caught = [pytest.raises(PassFailed, check_pass, each, generate(0, size=3)) for each in wrong]\n"
        "    raise ExceptionGroup('as Hypothesis does', [each.value for each in caught])\n"
    )
    assert run_pytest(tmp_path).count("irval: the same failure in") == 2


def check(tmp_path, text):
    path = tmp_path / "case.nir"
    path.write_bytes(text.encode())
    check_expected_errors(path, "case.nir")


@pytest.mark.parametrize(
    "comment",
    [
        "// expected-error[alu-swizzle-range]",
        "//expected-error[alu-swizzle-range]: reads .y",
        "\n\n    // expected-error[alu-swizzle-range] reads .y",
    ],
)
@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text * 2])
def test_an_expectation_is_met(tmp_path, comment, form):
    check(tmp_path, form(BROKEN.replace("COMMENT", comment)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BROKEN.replace("COMMENT", "// expected-error[alu-swizzle-range] reads .z"), "3: missing .* saying 'reads .z'"),
        (BROKEN.replace("COMMENT", "// expected-error[alu-swizzle-range]" * 2), "3: missing"),
        (BROKEN.replace("COMMENT", "// expected-warning[alu-swizzle-range]"), "3: unexpected error"),
        (BROKEN.replace("COMMENT", "").replace("(1)", "(1) // expected-error[alu-swizzle-range]"), "2: missing"),
        (BROKEN.replace("COMMENT", "// expected-error {{reads}}"), r"3: write `// expected-error\[RULE\]`"),
        ("// expected-error[syntax]\n", "no shader"),
    ],
)
def test_an_expectation_is_not_met(tmp_path, text, words):
    with pytest.raises(CheckFailed, match=words):
        check(tmp_path, text)


def test_the_build_folder_does_not_hide_the_configuration(tmp_path):
    project, build = tmp_path / "project", tmp_path / "build"
    project.mkdir()
    build.mkdir()
    (project / "pytest.ini").write_text("[pytest]\npython_files = check_*.py\n")
    (project / "check_it.py").write_text("def test_it(mesa_build):\n    assert mesa_build.name == 'build'\n")
    assert "1 passed" in run_pytest(project, "-p", "no:hypothesispytest", "--mesa", str(build))
