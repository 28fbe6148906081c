"""`irval check --mesa`."""

import json
import subprocess
import sys

import pytest

from irval.validate.catalogue import RULES

VALID = "shader: MESA_SHADER_COMPUTE\nimpl main {\n    32 %0 = undefined\n}\n"
INVALID = VALID.replace("}", "    16 %1 = iadd %0, %0\n}")
STALE_EDGE = "impl main {\n    block b0:  // preds: b1\n    // succs: b1\n    block b1:\n}\n"


def check(mesa_build, text, *flags):
    command = [sys.executable, "-m", "irval", "check", "--mesa", mesa_build, "--format", "json", *flags, "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout)["files"][0]["shaders"]


@pytest.mark.parametrize(
    ("text", "exit_status", "status", "differs", "rule"),
    [
        (VALID, 0, "accepted", False, None),
        (INVALID, 1, "rejected", False, "mesa-error"),
        (RULES["mesa-differs"].example, 1, "accepted", True, "mesa-differs"),
        (RULES["mesa-unchecked"].example, 2, "unchecked", False, "mesa-unchecked"),
        (STALE_EDGE, 1, "unchecked", False, "mesa-unchecked"),
    ],
)
def test_each_shader_gets_mesas_verdict(mesa_build, text, exit_status, status, differs, rule):
    got, (shader,) = check(mesa_build, text)
    assert (got, shader["mesa"]["status"], shader["mesa"]["differs"]) == (exit_status, status, differs)
    assert {each["rule"] for each in shader["diagnostics"] if each["rule"].startswith("mesa-")} == {rule} - {None}


def test_repeats_and_workers_give_mesas_errors_on_each_dumps_own_line(mesa_build):
    padding = "// padding\n" * 5000  # Workers start only after so many lines.
    log = VALID.replace("}", padding + "}") + INVALID + INVALID
    _, shaders = check(mesa_build, log, "-j", "2")
    errors = [each["line"] for shader in shaders for each in shader["diagnostics"] if each["rule"] == "mesa-error"]
    assert errors == [number for number, line in enumerate(log.splitlines(), 1) if "iadd" in line]
