"""Read watchpoints, printing breakpoints, command lists, and memory that has no variables."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from irval.cli import main
from irval.debug import Session
from irval.device import make_launch
from tests.debug.prompt.support import Prompt
from tests.debug.support import KERNELS, built, line

READ, SHARE, RACE, WRITE = (line("lowered.nir", label) for label in ("read", "share", "race", "write"))
DATA = np.array([10, 10, 0, 0, 0], np.uint32)
EXITED = "[Kernel exited normally]"


def prompt(**options):
    return Prompt(Session(built("lowered.nir"), make_launch(groups=(1,), ssbo={0: DATA}), **options))


@pytest.fixture
def ask():
    return prompt()


def test_shared_and_scratch_are_bytes_at_the_shaders_offsets(ask):
    ask(f"break {RACE} if get_local_id(0) == 2", "run")
    assert ask("print *(uint *)$shared@4") == "$1 = {10, 11, 12, 13}"
    assert ask("print *(uint *)($shared + %3)") == "$2 = 12"
    assert ask("print *(uint (*)[2])$scratch") == "$3 = {<not yet set>, 12}"
    assert ask("across ((uint *)$scratch)[1]").split() == ["(0,0,0)", "10", "11", "12", "13"]
    assert "use 0 to 7" in ask("print $scratch[8]")


def test_rwatch_stops_for_each_reader_and_for_no_writer(ask):
    assert ask("rwatch ssbo0[0]@2 if get_global_id(0) % 2") == "Hardware read watchpoint 1: ssbo0[0]@2"
    assert "(1,0,0)]\nHardware read watchpoint 1: ssbo0[0]@2\nValue = {10, 10}\n" in ask("run")
    assert "(3,0,0)]" in ask("continue")
    assert ask("continue") == EXITED


def test_a_step_passes_the_other_readers(ask):
    assert "watchpoint" not in ask("rwatch ssbo0[0]", "run", "next")


def test_awatch_stops_for_a_store_that_changes_nothing(ask):
    ask("awatch ssbo0[1]", "awatch ssbo0[2]")
    assert "Hardware access (read/write) watchpoint 1: ssbo0[1]\nValue = 10\n" in ask("run")
    assert "Old value = 0\nNew value = 10\n" in ask("continue")
    assert "acc watchpoint" in ask("info breakpoints")


def test_dprintf_prints_for_each_work_item_and_goes_on(ask):
    assert ask(f'dprintf {SHARE},"%d: %#x, %.1f\\n", get_global_id(0), %5, %2').startswith("Dprintf 1 at ")
    assert ask("condition 1 %2 > 1", "run") == f"2: 0xc, 2.0\n3: 0xd, 3.0\n{EXITED}"
    assert ask(f'dprintf {SHARE},"%d", nothing').startswith('No symbol "nothing"')
    assert ask(f'dprintf {SHARE},"%d %d", 1').startswith("Wrong number of arguments")


def test_commands_run_at_each_hit(ask):
    ask(f"break {SHARE}", "commands", "silent", 'printf "%d,", %5', "continue", "print 666", "end")
    assert ask("run") == f"10,11,12,13,\n{EXITED}"
    assert "        continue" in ask("info breakpoints")
    assert "Breakpoint 1, " in ask("commands 1", "end", "run")


def test_every_breakpoint_at_a_place_runs_its_commands_until_one_fails(ask):
    ask(f"break {SHARE}", f"tbreak {SHARE}", "commands", "print 2", "print nothing", "continue", "end")
    assert ask("commands 1", "print 1", "end", "run").splitlines()[-3:-1] == ["$1 = 1", "$2 = 2"]


def test_scripts_and_ex_run_in_their_order(tmp_path):
    np.save(tmp_path / "data.npy", DATA)
    (launch := tmp_path / "launch.json").write_text(json.dumps({"groups": [1], "ssbo": {"0": "data.npy"}}))
    (script := tmp_path / "script").write_text("commands\n  silent\n  print %5\n  continue\nend\n")
    options = ["-ex", f"break {SHARE}", "-x", str(script), "-ex", "run", "--batch", "--launch", str(launch)]
    result = CliRunner().invoke(main, ["debug", str(KERNELS / "lowered.nir"), *options])
    assert (result.exit_code, result.output.splitlines()[-2:]) == (0, ["$4 = 13", EXITED])


def test_a_script_that_sources_itself_ends(ask, tmp_path):
    (script := tmp_path / "script").write_text(f"source {script}")
    assert "sources itself" in ask(f"source {script}")


def test_threads_in_one_place_share_a_row(ask):
    rows = ask("workitem 1", f"break {SHARE}", "run", "info threads").splitlines()
    assert [" ".join(row.split()).partition(" live")[0] for row in rows[1:]] == [
        "* (1,0,0) 1",
        "(0,0,0), (2,0,0) to (3,0,0) 3",
    ]
