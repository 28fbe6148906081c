"""How the commands behave as processes: what they load, on a terminal, and when they are stopped."""

import os
import re
import signal
import subprocess
import sys

import pexpect
import pytest

from tests.triage.logs import BAD, IRVAL, dump, irval_process, long_log


def test_a_small_check_loads_nothing_that_it_does_not_need(save):
    done = irval_process("check", "-j", 2, save(dump()), env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "irval.triage.batch" in loaded
    assert not loaded & {"cachetools", "irval.print.printer", "irval.read.recovery"}
    assert not loaded & {"numpy", "concurrent", "pygments", "tqdm", "irval.triage.sarif", "irval.mesa.source_tree"}


def started(jobs):
    """`irval check`, in a process group of its own, busy with a log that has not ended."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*IRVAL, "check", "--format", "line", "-j", str(jobs), "-"]
    process = subprocess.Popen(command, start_new_session=True, **pipes)
    process.stdin.write(long_log(340).encode() if jobs > 1 else long_log(6).encode())
    process.stdin.flush()
    assert b"error[" in process.stdout.readline()
    return process


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_is_quiet(jobs):
    process = started(jobs)
    os.killpg(process.pid, signal.SIGINT)
    # The pipes close only when every worker has gone too.
    assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == 130


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_closed_pipe_is_quiet(jobs):
    process = started(jobs)
    process.stdout.close()
    assert process.communicate(dump(BAD).encode(), timeout=60)[1] == b""
    assert process.returncode == 141


def test_workers_do_not_outlive_a_killed_command():
    process = started(2)
    process.kill()
    assert process.communicate(timeout=60)[1] == b""


def on_terminal(*arguments, **environment):
    """With no delay before the progress bar."""
    script = "import irval.progress as p, irval.cli as c; p.DELAY_SECONDS = 0; c.main()"
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    return pexpect.spawn(sys.executable, ["-c", script, *arguments], env=environment, timeout=60).read().decode()


def test_a_terminal_gets_colour_and_a_progress_bar_that_is_wiped(save):
    shown = on_terminal("check", save(dump(BAD)))
    assert "\x1b[31m\x1b[1m" in shown
    bar, _, rest = re.split(r"(\r +\r)", shown, maxsplit=1)
    assert "100%" in bar
    assert "NIR validation failed" in rest


def test_no_color(save):
    shown = on_terminal("blame", save(dump() + dump(BAD)), NO_COLOR="1")
    assert "broke" in shown
    assert "\x1b" not in shown.replace("\x1b[K", "")
