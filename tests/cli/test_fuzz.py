import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

import irval
from irval.cli import fuzz, main
from irval.ir import Alu
from irval.passes.pipeline import PASSES
from irval.testing import trial
from irval.testing.fuzz import cases

HERE = "tests.cli.test_fuzz"
SHADER = """shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
decl_function main () (entrypoint)
impl main {
    32 %0 = load_const (0)
    32 %1 = @load_ssbo (%0, %0)
    32 %2 = load_const (5)
    32 %3 = OPCODE %1, %2
    32 %4 = ineg %1
    32 %5 = inot %3
    @store_ssbo (%5, %0, %0) (wrmask=x)
}
"""


def alus(shader, *ops):
    instrs = [instr for function in shader.impls for instr in function.instructions()]
    return [instr for instr in instrs if isinstance(instr, Alu) and instr.op in ops]


def signs(shader):
    found = alus(shader, "umin", "umax")
    for instr in found:
        instr.op = instr.op.replace("u", "i")
    return bool(found)


def crashes(shader):
    return bool(alus(shader, "umin") and {}["key"])


def hangs(shader):
    while alus(shader, "umin"):
        pass
    return False


def breaks(shader):
    for instr in alus(shader, "umin"):
        instr.dest.bit_size = 16
    return True


def lies(shader):
    PASSES["dce"](shader)
    return False


def interrupts(shader):
    if not alus(shader, "ineg"):  # The reducer has begun.
        os.kill(os.getpid(), signal.SIGINT)
    return signs(shader)


@pytest.fixture(autouse=True)
def dumps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("dumps").mkdir()
    for number, op in enumerate(["iadd", "umin", "umax", "umin"]):
        Path(f"dumps/{number}.nir").write_text(SHADER.replace("OPCODE", op).replace("(5)", f"({5 + number})"))


def run(*args):
    return CliRunner().invoke(main, ["fuzz", "-j1", "-o", "out", *args])


def saved(folder="out"):
    return {path.parent.name: path.read_text() for path in Path(folder).glob("*/shader.nir")}


def test_sound_passes_end_with_what_was_tried():
    result = run("-p", "dce,cse", "dumps")
    assert result.exit_code == 0
    assert "tried 4 dumps" in result.stdout
    assert "dce  changed 4\n  cse  changed 0" in result.stdout
    assert "no failure found, but nothing was tested of cse" in result.stdout
    assert not Path("out").exists()


def test_each_distinct_miscompile_is_saved_once_and_its_command_shows_it():
    result = run("-p", f"dce,{HERE}:signs,cse", "dumps")
    assert result.exit_code == 1
    assert f"{HERE}:signs changes what the shader computes (umin), in 4 instructions; met 2 times" in result.stdout
    assert "(umax)" in result.stdout
    first = saved()
    assert len(first) == 2
    command = Path("out", min(first), "report.txt").read_text().splitlines()[3]
    shell = f'irval() {{ "$0" -m irval "$@"; }}; {command}'
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    again = subprocess.run(["sh", "-c", shell, sys.executable], env=environment, capture_output=True, text=True)
    assert again.returncode == 1
    assert again.stdout.startswith("different:")

    run("-p", f"{HERE}:signs", "dumps/1.nir")
    assert len(saved()) == 3
    assert first.items() <= saved().items()


def test_one_fault_does_not_hide_another_in_the_same_shader():
    both = SHADER.replace("OPCODE", "umin").replace("ineg %1", "umax %1, %2\n@store_ssbo (%4, %2, %0) (wrmask=x)")
    Path("both.nir").write_text(both)
    assert "1 failed, with 2 distinct failures" in run("-p", f"{HERE}:signs", "both.nir").stdout


@pytest.mark.parametrize(
    ("name", "deed"),
    [("crashes", "crashes (KeyError"), ("breaks", "makes the shader invalid"), ("lies", "changes the shader, but")],
)
def test_the_guilty_pass_of_a_list_is_named(name, deed):
    result = run("-p", f"cse,{HERE}:{name},copy_prop", "dumps")
    assert result.exit_code == 1
    assert f"  {HERE}:{name} {deed}" in result.stdout
    (text,) = saved().values()
    assert len(list(irval.parse(text).impls[0].instructions())) <= 2


def test_a_hang_is_a_failure(monkeypatch):
    monkeypatch.setattr(fuzz, "_PYTHON_PASS_SECONDS", 0.05)
    assert f"{HERE}:hangs hangs" in run("-p", f"{HERE}:hangs", "dumps/1.nir").stdout


def test_ctrl_c_keeps_the_failure_that_is_being_reduced(monkeypatch):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        kills = iter([os.kill])
        monkeypatch.setattr(os, "kill", lambda *args: next(kills, lambda *_: None)(*args))
        result = run("-p", f"{HERE}:interrupts", "dumps")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert result.exit_code == 130
    assert "interrupted: tried 2 dumps" in result.stdout
    assert "not fully reduced" in result.stdout
    assert len(saved()) == 1


def test_a_hang_is_not_waited_for_again_once_the_run_must_stop(monkeypatch):
    monkeypatch.setattr(fuzz, "_PYTHON_PASS_SECONDS", 0.2)
    monkeypatch.setattr(trial, "_HURRIED_SECONDS", 0.05)
    monkeypatch.setattr(fuzz._Run, "_keep_reducing", lambda _: False)
    assert run("-p", f"{HERE}:hangs", "dumps").exit_code == 1
    (report,) = Path().glob("*/*/report.txt")
    assert "within 0.05 seconds" in report.read_text()


@pytest.mark.parametrize(("args", "sweeps"), [([], 1), (["--without", "opcodes"], 0)])
def test_the_sweep_of_opcodes_can_be_left_out(monkeypatch, args, sweeps):
    monkeypatch.setattr(cases, "opcode_shader", spy := Mock(wraps=cases.opcode_shader))
    assert run("-p", "cse", "-n", "1", *args).exit_code == 0
    assert spy.call_count == sweeps


def test_nothing_tested_is_not_success():
    Path("bad.nir").write_text(SHADER.replace("OPCODE %1", "iadd %9"))
    assert "1: the dump is invalid" in run("-p", "dce", "bad.nir").stdout
    for args in (["dce", "bad.nir"], ["cse", "dumps"], ["dce", "missing.nir"]):
        result = run("-p", *args)
        assert result.exit_code == 2
        assert "nothing was tested" in result.stdout


def test_a_bug_in_irval_is_not_blamed_on_the_pass(monkeypatch):
    monkeypatch.setattr(trial, "compare", lambda *_, **__: 1 // 0)
    result = run("-p", "dce", "dumps")
    assert result.exit_code == 70
    assert "4 not tested, because of a bug in irval" in result.stdout
    assert not saved()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-p", "dcee"], "did you mean dce"),
        (["-p", "dce", "-o", "dumps/0.nir/out"], "not a writable folder"),
        (["-p", "dce", "--without", "lops"], "no feature is named"),
    ],
)
def test_bad_usage_is_refused_before_the_work(args, message):
    result = run(*args)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.slow
def test_a_seed_gives_the_same_finds_on_any_number_of_cores():
    for jobs in "12":
        assert run("-p", f"{HERE}:signs", "-n", "8", "--seed", "3", "-j", jobs, "-o", jobs).exit_code == 1
    assert saved("1") == saved("2") != {}
