import os
import re
import shlex
import signal
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from irval.debug import Frame, Stop, Value
from irval.debug.attach.remote import LaunchListener
from irval.debug.attach.wire import Link, LinkLost
from irval.device import load_kernel, load_launch, run
from irval.errors import IrvalError
from tests.debug.prompt.support import (
    COMPARE,
    IRVAL,
    NIR,
    NIR_LAUNCH,
    PATIENCE,
    WAITING,
    Terminal,
    environment,
    line_of,
    waiting_kernel,
)

CALL = line_of("call twice", WAITING)
HOST = """
import os, sys
from irval.device import load_kernel, load_launch, run
def launch(kernel="wait.nir", launch="wait.json"):
    return run(load_kernel(kernel), load_launch(launch))
"""


def host(folder, text, name="host.py"):
    (folder / name).write_text(HOST + text)
    return [sys.executable, name]


def debug(folder, commands, command, *options):
    words = [*IRVAL, "debug", "--batch", *options, *(f"--ex={line}" for line in commands), "--", *command]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(words, cwd=folder, env=environment(folder), text=True, timeout=PATIENCE, check=False, **pipes)
    return done.stdout, done.returncode


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_breakpoints_stand_across_launches_and_processes(tmp_path):
    waiting_kernel(tmp_path, (21, 0))
    python = host(tmp_path, f"launch(); launch({NIR!r}, {NIR_LAUNCH!r}); print('host got', launch()['flag'])")
    script = f"{shlex.join(IRVAL)} run wait.nir --launch wait.json -o out.npz && {shlex.join(python)}; exit 7"
    commands = ["break nowhere.cl:1", f"break wait.nir:{CALL}", "workitem 3", "run", "set var %1 = 50", "bt", "c"]
    commands += [f"tbreak minmax.nir:{COMPARE}", "c", "print %10", "c", "info breakpoints", "continue"]
    said, status = debug(tmp_path, commands, ["sh", "-c", script])
    assert re.findall(r"(?m)^(?:Temporary b|B)reakpoint (\d), .*?(\w+)\.nir", said) == [
        ("2", "wait"),
        ("2", "wait"),
        ("3", "minmax"),
        ("2", "wait"),
    ]
    assert len(set(re.findall(r"\[Process (\d+) launches main", said))) == 2
    assert np.load(tmp_path / "out.npz")["flag"].tolist() == [21, 100]
    assert "$1 = 3\n" in said and "already hit 3 times" in said and "host got [21 42]" in said
    assert "Breakpoint 1 (nowhere.cl:1) was never hit: it was set in no kernel. No source file named" in said
    assert said.endswith("[Command exited with status 7]\n") and status == 7


@pytest.mark.slow
def test_a_pytest_run_sees_the_fault_that_the_debugger_stopped_at(tmp_path):
    waiting_kernel(tmp_path, (21,))
    host(tmp_path, "def test_kernel():\n    launch()", "test_host.py")
    pytest_run = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest", "-q", "--tb=line"]
    said, status = debug(tmp_path, ["run", "print %3"], pytest_run)
    assert "$1 = 42" in said and "KernelFault" in said and "1 failed" in said and status == 1


def test_kernels_are_claimed_by_name(tmp_path):
    waiting_kernel(tmp_path, (21, 0))
    (tmp_path / "other.nir").write_text(WAITING.replace("main", "other"))
    command = host(tmp_path, "print(launch()['flag'], launch('other.nir')['flag'])")
    said, status = debug(tmp_path, ["start", "c"], command, "--kernel=other", "--kernel=typo")
    assert re.findall(r"launches (\w+)", said) == ["other"] and "other () at" in said
    assert "No kernel named typo was launched. There were: main, other." in said
    assert "[21 42] [21 42]" in said and status == 0


@pytest.mark.slow
def test_a_bug_in_the_agent_is_no_verdict_on_a_breakpoint_and_spares_the_host(tmp_path):
    waiting_kernel(tmp_path, (21, 0))
    planted = "from irval.debug import Session\nSession.add_breakpoint = lambda *_, **__: 1 / 0\n"
    said, status = debug(tmp_path, ["start", "break other.cl:3"], host(tmp_path, planted + "print(launch()['flag'])"))
    assert "internal error: ZeroDivisionError" in said and "pending" not in said
    assert "[21 42]" in said and status == 70


def test_a_command_that_is_missing_or_launches_nothing_says_so(tmp_path):
    said, status = debug(tmp_path, ["run"], ["./missing"])
    assert "Cannot run ./missing: No such file" in said and status == 2
    said, status = debug(tmp_path, ["step", "run"], ["sh", "-c", "kill -TERM $$"])
    assert "not running" in said and "launched no kernel" in said and "by signal 15" in said and status == 143


def test_the_kernel_runs_on_when_the_debugger_is_killed(tmp_path):
    waiting_kernel(tmp_path)
    command = host(
        tmp_path,
        f"""
print(os.environ["IRVAL_DEBUGGER"], flush=True)
first, second = launch()["flag"], launch({NIR!r}, {NIR_LAUNCH!r})["highest"]
open("draft", "w").write(f"{{first}} {{second}}")
os.rename("draft", "result")
""",
    )
    with Terminal([*IRVAL, "debug", "-ex", "break twice", "-ex", "start", "--", *command], tmp_path) as terminal:
        address = Path(re.search(r"(?m)^/.*socket$", terminal.answer())[0])
        assert [stat.S_IMODE(path.stat().st_mode) for path in (address, address.parent)] == [0o600, 0o700]
        terminal.ask("set var flag[0] = 4")
        terminal.kill(signal.SIGKILL)
        eventually((tmp_path / "result").exists)
    assert (tmp_path / "result").read_text() == "[4 8] [44.5 35.9]"
    eventually(lambda: not address.parent.exists())


def test_the_kernel_runs_on_when_the_debugger_is_killed_while_it_runs(tmp_path):
    # The kernel spins until the host sets its flag, which it does only once the debugger has gone.
    waiting_kernel(tmp_path)
    command = host(
        tmp_path,
        """
from irval.debug import Session
from irval.launch.events import Listener
def detach(session, detach=Session.detach):
    session.evaluate("flag[0] = 4")
    return detach(session)
def resume(session, resume=Session.resume):
    class Announcer(Listener):
        def on_access(self, access):
            if access.buffer is job.buffers["flag"]:
                open("spinning", "w").close()
    job = session._execution.job
    job.listeners.append(Announcer())
    return resume(session)
Session.detach, Session.resume = detach, resume
result = str(launch()["flag"])
with open("draft", "w") as draft:
    draft.write(result)
os.rename("draft", "result")
""",
    )
    commands = ["--ex=break twice", "--ex=start", "--ex=continue"]
    with Terminal([*IRVAL, "debug", *commands, "--", *command], tmp_path) as terminal:
        eventually((tmp_path / "spinning").exists)
        terminal.kill(signal.SIGKILL)
        eventually((tmp_path / "result").exists)
    assert (tmp_path / "result").read_text() == "[4 8]"


def test_the_terminal_and_ctrl_c_go_to_the_command_or_the_kernel(tmp_path):
    waiting_kernel(tmp_path)
    command = host(
        tmp_path,
        """
print("hello", input("name? "), launch()["flag"])
try:
    input("waiting")
except KeyboardInterrupt:
    sys.exit(3)
""",
    )
    with Terminal([*IRVAL, "debug", "-ex", "run", "--", *command], tmp_path) as terminal:
        terminal.expect_exact("name? ")
        terminal.sendline("kernel")
        terminal.expect("launches main")
        assert "main ()" in terminal.interrupt_until("Kernel interrupted.")
        terminal.ask("set var flag[0] = 21")
        terminal.enter("continue")
        terminal.expect_exact("hello kernel [21 42]\r\nwaiting")
        assert "with status 3" in terminal.interrupt_until("[Command exited")
        terminal.sendline("quit")
        assert terminal.exit_status() == 3


@pytest.mark.slow
def test_the_prompt_outlives_the_host_and_can_kill_the_command(tmp_path):
    waiting_kernel(tmp_path)
    with Terminal([*IRVAL, "debug", "-ex", "start", "--", *host(tmp_path, "launch()")], tmp_path) as terminal:
        os.kill(int(re.search(r"Process (\d+)", terminal.answer())[1]), signal.SIGKILL)
        said = terminal.ask("next")
        assert "has gone" in said and "terminated by signal 9" in said
        process = int(re.search(r"Process (\d+)", terminal.ask("start"))[1])
        assert terminal.ask("kill") == "[Command killed]\n"
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_stale_address_changes_nothing(tmp_path, monkeypatch):
    kernel, launch = waiting_kernel(tmp_path, (21, 0))
    listener = LaunchListener()
    listener.close()
    assert not Path(listener.address).parent.exists()
    monkeypatch.setenv("IRVAL_DEBUGGER", listener.address)
    assert run(load_kernel(kernel), load_launch(launch))["flag"].tolist() == [21, 42]


def test_with_no_debugger_none_of_it_is_loaded(tmp_path):
    waiting_kernel(tmp_path, (21, 0))
    command = host(tmp_path, "launch(); sys.exit(any(name.startswith('irval.debug') for name in sys.modules))")
    subprocess.run(command, cwd=tmp_path, check=True, timeout=PATIENCE)


def test_the_wire_carries_results_and_builds_nothing_else():
    near, far = socket.socketpair()
    with near, far:
        sender, receiver = Link(near), Link(far)
        result = {(1, 2, 3): Stop("step", (1, 2, 3), Frame(0, "ma\nin", 16), new=Value("x", "int", "1", 1)), 4: b"\0"}
        sender.send(result=result, fault=IrvalError("why"))
        message = receiver.receive()
        assert message["result"] == result and str(message["fault"]) == "why"
        assert receiver.receive(timeout=0) is None
        for damaged in b'{"result": {"$": "Session"}}\n', b"\x80\x04.\n", b"[]\n":
            near.sendall(damaged)
            with pytest.raises(LinkLost):
                receiver.receive()
