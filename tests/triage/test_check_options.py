"""The options of `irval check` that choose the rules, and how much of a dump is shown."""

import json

import pytest
from click.testing import CliRunner

from irval.cli import check, explain

HEADER = "shader: MESA_SHADER_COMPUTE\nmax_subgroup_size: 64\n"


@pytest.fixture
def checked(tmp_path):
    def run(body, *options):
        (path := tmp_path / "a.nir").write_text(f"{HEADER}impl main {{\n{body}\n}}\n")
        return CliRunner().invoke(check.command, [str(path), *options])

    return run


def test_the_version_is_stated_or_assumed_and_is_reported(checked):
    body = "loop {\ncontinue\n}"
    assumed, stated = checked(body), checked(body, "--mesa-version", "26.1")
    assert (assumed.exit_code, stated.exit_code) == (0, 1)
    assert "Checked as Mesa 25.3 or later (assumed" in assumed.stdout
    assert "Checked as Mesa 26.1\n" in stated.stdout
    report = json.loads(checked(body, "--mesa-version", "26.1", "--format", "json").stdout)
    assert report["files"][0]["shaders"][0]["mesa_version"] == "26.1"
    assert checked(body, "--mesa-version", "new").exit_code == 2


def test_divergence_is_checked_on_request(checked):
    body = "div 32 %0 = @load_local_invocation_index\ncon 32 %1 = ineg %0"
    assert (checked(body).exit_code, checked(body, "--divergence").exit_code) == (0, 1)


def test_a_terminal_gets_the_context_and_a_pipe_the_whole_dump(checked, monkeypatch):
    body = "\n".join(f"32 %{number} = undefined" for number in range(10)) + "\n32 %10 = fadd %9"
    assert "%0 = " in checked(body).stdout
    monkeypatch.setattr(check, "is_terminal", lambda stream: True)
    assert "%0 = " not in checked(body).stdout
    assert "%7 = " in checked(body).stdout
    assert "%0 = " in checked(body, "--whole").stdout
    assert checked(body, "--whole", "--context", "1").exit_code == 2


def test_explain_takes_mesas_error():
    done = CliRunner().invoke(explain.command, ["error: nir_intrinsic_range(instr) != 0 (nir_validate.c:616)"])
    assert "Usual cause" in done.stdout
    assert "error[ubo-range]" in done.stdout
