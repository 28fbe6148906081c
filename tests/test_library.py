"""The library takes what people hand it: paths, text, shaders, named values and rules of their own."""

import importlib
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import irval
from irval import device
from irval.backend_gen.codegen import compile_shader
from irval.debug import Session
from irval.ir import Alu
from irval.ir.clone import clone
from irval.passes import run_passes
from irval.testing import assert_errors

NAMED = """\
shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
impl main {
    32 %zero = load_const (0x00000000)
    32 %0 = load_const (0x00000007)
    32 %sum = iadd %0, %0
    1 %less = ult %zero, %sum
    if %less {
        @store_ssbo (%sum, %zero, %zero) (wrmask=x, access=none, align_mul=4, align_offset=0)
    }
}
"""
RULES = """\
from irval import validate_assert

def no_iadd(state, node):
    print("noise")
    validate_assert(state, getattr(node, "op", "") != "iadd", "no-iadd", "it needs lowering")

def broken(state, node):
    node.nothing
"""


def no_iadd(state, node):
    irval.validate_assert(state, not (isinstance(node, Alu) and node.op == "iadd"), "no-iadd", "it needs lowering")


def launch():
    return device.make_launch(groups=(1, 1, 1), ssbo={0: np.zeros(1, np.uint32)})


@pytest.fixture
def command(tmp_path):
    (tmp_path / "a.nir").write_text(NAMED)
    (tmp_path / "mine.py").write_text(RULES)
    return lambda *words: subprocess.run(
        [sys.executable, "-m", "irval", *words], cwd=tmp_path, capture_output=True, text=True, check=False
    )


def documented_functions():
    for line in (Path(__file__).parents[1] / "docs/api.md").read_text().splitlines():
        if heading := re.match(r"## `(.*)`", line):
            module = heading[1]
        elif function := re.match(r"- `([a-z_]+)\(\w+[,)]", line):
            yield module, function[1]


@pytest.mark.parametrize(("module", "name"), list(documented_functions()))
@pytest.mark.parametrize("wrong", [None, object()], ids=["none", "object"])
def test_a_wrong_argument_is_told_what_is_wanted(module, name, wrong):
    function = getattr(importlib.import_module(module), name)
    function = getattr(function, "validate", function)
    parameters = inspect.signature(function).parameters.values()
    arguments = [wrong for each in parameters if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD]
    if name == "validate_assert":
        arguments[1] = False
    with pytest.raises(TypeError, match="must be"):
        result = function(*arguments)
        if name == "intercept":
            result.__enter__()


def test_validate_takes_text_and_paths(tmp_path):
    path = tmp_path / "a.nir"
    path.write_text(NAMED)
    assert all(map(irval.validate, (NAMED, path, str(path))))
    assert not irval.validate(NAMED.replace("32 %sum", "16 %sum"))


def test_a_string_is_text_unless_a_file_has_that_name(tmp_path):
    path = tmp_path / "{a = b}.nir"
    path.write_text(NAMED)
    assert irval.validate(str(path))
    assert irval.validate("32 %0 = undefined").status == "truncated"


def test_a_string_in_the_wrong_place_is_told_what_is_wanted():
    with pytest.raises(TypeError, match="must be a list of passes"):
        run_passes(irval.parse(NAMED), "dce")
    with pytest.raises(TypeError, match="must be a path or a Shader"):
        device.run(NAMED, launch())


def test_to_text_takes_parts():
    (function,) = irval.parse(NAMED).impls
    assert irval.to_text(function).startswith("impl main {")
    assert irval.to_text(list(function.instructions())[3]).startswith("1 %less = ult %zero")


def test_names_survive_printing_and_cloning():
    text = irval.to_text(clone(irval.parse(NAMED)))
    assert "if %less {" in text
    assert irval.to_text(irval.parse(text)) == text


@pytest.mark.parametrize(("written", "rule"), [("%typo", "ssa-undefined"), ("%sum %extra", "syntax")])
def test_messages_name_and_underline_a_named_value(written, rule):
    text = NAMED.replace("%zero, %sum", f"%zero, {written}")
    error = next(each for each in irval.validate(text).errors if each.rule == rule)
    name = written.split()[-1]
    assert name in error.message
    assert text.splitlines()[error.line - 1][error.span.column - 1 : error.span.end_column - 1] == name


def test_the_device_takes_a_shader_or_a_compiled_kernel():
    shader = irval.parse(NAMED)
    for kernel in (shader, compile_shader(shader)):
        assert [list(array) for array in device.run(kernel, launch()).values()] == [[14]]


def test_a_shader_with_no_text_is_debugged_on_its_printed_lines():
    shader = irval.parse(NAMED)
    shader.source = None
    line = next(at for at, text in enumerate(irval.to_text(shader).splitlines(), 1) if "@store" in text)
    session = Session.open(shader, launch())
    session.add_breakpoint(line)
    session.run()
    assert [int(session.evaluate(each).data) for each in ("%sum", "%sum%%0", "(int)%sum", "9%sizeof(int)")] == [
        14,
        0,
        14,
        1,
    ]


def test_only_the_result_of_passes_must_keep_the_rules():
    assert_errors(NAMED, "no-iadd", checks=[no_iadd])
    assert run_passes(irval.parse(NAMED), ["dce", "constant_fold"], checks=[no_iadd])
    with pytest.raises(irval.ValidationError, match="after dce"):
        run_passes(irval.parse(NAMED), ["dce"], checks=no_iadd)


def test_rules_on_the_command_line(command):
    result = command("check", "a.nir", "--rules", "mine:no_iadd", "--format", "sarif")
    (run,) = json.loads(result.stdout)["runs"]
    assert (result.returncode, [each["ruleId"] for each in run["results"]]) == (1, ["no-iadd"])
    assert {"id": "no-iadd"} in run["tool"]["driver"]["rules"]
    assert command("check", "a.nir", "--ignore", "no-iadd", "--rules", "mine:no_iadd").returncode == 0
    assert command("opt", "a.nir", "-p", "dce", "--rules", "mine:no_iadd").returncode == 1


def test_an_exception_in_a_rule_is_the_users(command):
    result = command("blame", "a.nir", "--rules", "mine:broken")
    assert result.returncode == 2
    assert "your rule mine:broken failed: AttributeError" in result.stderr
    assert "mine.py:8" in result.stderr
