import sys
from pathlib import Path

import pytest

from tests.triage.logs import dump, irval, long_log

OPCODES = """\
from types import SimpleNamespace
from mock_nir_types import tfloat
print("generating")
opcodes = {"fnew": SimpleNamespace(output_type=tfloat, output_size=0, input_types=[tfloat] * 3, input_sizes=[0] * 3)}
"""
INTRINSICS = """\
from types import SimpleNamespace
INTR_OPCODES = {}
INTR_OPCODES["load_new"] = SimpleNamespace(
    src_components=[1], has_dest=True, dest_components=2, bit_sizes=[32], bit_size_src=-1,
    indices=[SimpleNamespace(name="base")],
)
"""


@pytest.fixture
def tree(save):
    save(OPCODES, "mesa/src/compiler/nir/nir_opcodes.py")
    save(INTRINSICS, "mesa/src/compiler/nir/nir_intrinsics.py")
    save("tfloat = 'float'\n", "mesa/src/compiler/nir/mock_nir_types.py")
    return "mesa"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("32x2 %2 = @load_new (%0) (base=1)", 0),
        ("32x3 %2 = @load_new (%0) (base=1)", 1),
        ("16x2 %2 = @load_new (%0) (base=1)", 1),
        ("32 %2 = fnew %0, %1, %1", 0),
        ("32 %2 = fnew %0, %1", 1),
    ],
)
def test_what_the_tree_adds_is_checked(save, tree, line, status):
    path = save(dump(line))
    assert "1 valid; 1 warning" in irval("check", path).stdout
    assert irval("check", "--strict", "--mesa-src", tree, path).exit_code == status


def test_workers_get_the_trees_signatures(save, tree):
    path = save(long_log(50) + dump("32 %2 = fnew %0, %1"))
    assert "fnew" in irval("check", "--format", "line", "-j", 2, "--mesa-src", tree, path).stdout.splitlines()[-1]
    assert "warning" not in irval("check", "-j", 2, "--mesa-src", tree, path).stdout


def test_the_tree_is_left_as_it_was_and_its_prints_stay_out_of_the_report(save, tree, monkeypatch):
    monkeypatch.delitem(sys.modules, "mock_nir_types", raising=False)
    before = sorted(Path(tree).rglob("*"))
    done = irval("check", "--format", "json", "--mesa-src", f"{tree}/src/compiler/nir", save(dump()))
    assert done.stdout.startswith('{"version"')
    assert sorted(Path(tree).rglob("*")) == before


def test_nothing_runs_without_the_flag(save, tree):
    assert "generating" not in irval("check", save(dump(), "mesa/src/compiler/nir/a.nir"), tree).output
    assert "RUNS its nir_opcodes.py" in " ".join(irval("check", "--help").stdout.split())


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (INTRINSICS + "assert 'load_new' not in INTR_OPCODES\n", "nir_intrinsics.py:7: cannot load signatures: Assert"),
        ("def broken(:\n", "SyntaxError"),
        ("raise SystemExit(0)\n", "SystemExit"),
        ("", "it defines no `INTR_OPCODES`"),
    ],
)
def test_a_faulty_script_gets_a_message(save, tree, script, message):
    save(script, "mesa/src/compiler/nir/nir_intrinsics.py")
    done = irval("check", "--mesa-src", tree, save(dump()))
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_folder_that_is_no_mesa_tree(save):
    assert "not a Mesa tree" in irval("check", "--mesa-src", ".", save(dump())).stderr
