"""`irval debug -- COMMAND` and a DAP launch, for programs that know only OpenCL."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.debug.attach.test_attach import debug, host
from tests.debug.dap.client import Client
from tests.debug.prompt.support import IRVAL, PATIENCE, ROOT, Terminal, waiting_kernel

HOST = "./host"
SOURCE = """\
int twice(int x) {
    return 2 * x;
}
kernel void unused(global int *a) {
    a[0] = 1;
}
// Doubles each number.
kernel void grow(global int *a) {
    int2 pair = (int2)(get_global_id(0), a[get_global_id(0)]);
    if (pair.x == 1) printf("growing %d\\n", pair.y);
    a[pair.x] = twice(pair.y);
}
kernel void overrun(global int *a) {
    int at = get_global_id(0) == 2 ? 400 : 0;
    a[at] = 7;
}
kernel void spin(volatile global int *a) {
    while (a[0] == 0) a[1] = a[2];
}
"""


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """Builds are cached by path, so tests in one folder share them."""
    return tmp_path_factory.mktemp("hosts")


@pytest.fixture
def folder(shared_folder, program):
    program("ocloc")
    program("clinfo")  # Where it is installed, so is a loader.
    compiler = program("cc")
    if not (shared_folder / HOST).exists():
        (shared_folder / "kernel.cl").write_text(SOURCE)
        source = Path(__file__).with_name("opencl_host.c")
        subprocess.run([compiler, "-g", source, "-lOpenCL", "-o", shared_folder / HOST], check=True)
    return shared_folder


def test_breakpoints_bind_when_their_kernel_is_built(folder):
    commands = ["break kernel.cl:2 if x >= 4", "ignore 1 1", "break 11 if pair.y < 0", "break unused"]
    commands += ["break other.cl:2", "workitem 3", "run", "backtrace", "run", "continue"]
    said, status = debug(folder, commands, [HOST, "grow", "grow", "grow"])
    assert said.index("file kernel.cl, line 2.") < said.index("launches grow")
    assert re.findall(r"(?m)^Breakpoint (\d), (\w+)", said) == [("1", "twice")] * 2 and "grow () at" in said
    assert re.findall(r"growing (\d)", said) == ["1", "2", "4"], "a launch that begins again prints once"
    assert re.search(r"Breakpoint 2 at kernel.cl:11 was never hit .* `pair.y < 0` was never true", said)
    assert "Breakpoint 3 (unused) was never hit: its kernel, unused, was built but never launched." in said
    assert "has a file named other.cl" in said and said.count("never hit") == 3
    assert "host got 0 8 16 24" in said and status == 0


@pytest.mark.slow
def test_a_failed_build_is_told_from_a_missing_platform(folder, tmp_path):
    (tmp_path / "kernel.cl").write_text("kernel void grow(global int *a) { a[0] = undeclared; }")
    said, _ = debug(tmp_path, ["break grow", "run"], [folder / HOST])
    assert "1 build failed." in said and "never hit: no program was built." in said and "inherit" not in said


@pytest.mark.slow
def test_a_hurried_launch_stops_at_its_fault_or_at_ctrl_c(folder):
    words = [*IRVAL, "debug", "-ex=workitem 9", "-ex=break grow", "-ex=run", "--", HOST, "grow", "overrun", "spin"]
    with Terminal(words, folder) as terminal:
        said = terminal.answer()
        assert re.findall(r"launches (\w+)", said) == ["overrun"] and "[Switching to work item (2,0,0)]" in said
        assert "$1 = 400" in terminal.ask("print at")
        terminal.enter("continue")
        terminal.expect_exact("overrun failed")
        assert "faulted" not in terminal.before
        while os.tcgetpgrp(terminal.child_fd) != terminal.pid:  # The debugger takes the terminal for a long launch.
            assert terminal.isalive()
        assert "spin ()" in terminal.interrupt_until("Kernel interrupted.")
        terminal.ask("set var a[0] = 5")
        said = terminal.ask("continue")
        assert "host got 5 4 4 6" in said and "no launch that could have hit it had a work item (9,0,0)" in said
        terminal.sendline("quit")
        assert terminal.wait() == 1


@pytest.mark.slow
def test_a_race_stops_at_the_guilty_work_item(folder):
    subprocess.run(["cc", ROOT / "examples/racy_sum/host.c", "-lOpenCL", "-o", folder / "sum"], check=True)
    said, status = debug(folder, ["run", "print stride", "continue"], ["./sum"], "--check")
    assert said.count("error[data-race]") == 1 and "$1 = 16" in said and "= 2080" in said and status == 1


@pytest.mark.slow
def test_the_host_sits_in_gdb(folder, program):
    gdb = [program("gdb"), "-q", "-nx", "-ex", "set debuginfod enabled off", "-ex", "break clEnqueueReadBuffer", HOST]
    with Terminal([*IRVAL, "debug", "-ex", "tbreak 11", "-ex", "run", "--", *gdb], folder, term="dumb") as terminal:
        at_kernel = [("(irval) ", "set var pair.y = 7"), ("(irval) ", "continue")]
        for prompt, line in ("(gdb) ", "run grow"), *at_kernel, ("(gdb) ", "continue"):
            terminal.expect_exact(prompt)
            terminal.sendline(line)
        terminal.expect_exact("host got 14 2 4 6")
        terminal.expect_exact("(gdb) ")
        terminal.sendline("quit")
        terminal.expect_exact("[Command exited normally]")
        terminal.expect_exact("(irval) ")


def test_a_python_host_needs_no_compiler(tmp_path):
    waiting_kernel(tmp_path, (21, 0))
    command = host(tmp_path, "print(launch()['flag'])")
    words = [*IRVAL, "debug", "--batch", "--check", '-ex=dprintf twice,"twice\\n"', "-ex=run", "--"]
    bare = os.environ | {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    options = {"cwd": tmp_path, "env": bare, "text": True, "timeout": PATIENCE}
    said = subprocess.check_output([*words, *command], **options)
    assert said.count("twice\n") == 4 and "[21 42]" in said
    assert "needs a C compiler" in subprocess.check_output([*words, shutil.which("true")], **options)


@pytest.mark.slow
def test_an_editor_debugs_a_command(folder):
    client = Client([*IRVAL, "dap"])
    client("initialize", adapterID="irval")
    assert "Cannot run ./missing" in client.refusal("launch", command=["./missing"])
    client("launch", command=[HOST, "string", "grow", "string"], cwd=str(folder), workItem=[1])
    source = {"path": str(folder / "kernel.cl")}
    client("setFunctionBreakpoints", breakpoints=[{"name": "string"}])
    (point,) = client("setBreakpoints", source=source, breakpoints=[{"line": 11}])["breakpoints"]
    assert (point["verified"], point["reason"]) == (False, "pending")
    client("configurationDone")
    bound = client.event("breakpoint")["breakpoint"]  # kernel.cl is built first, and launched second.
    assert (bound["id"], bound["verified"], bound["line"]) == (point["id"], True, 11)
    assert bound["source"]["path"] == source["path"]

    def top():
        return client("stackTrace", threadId=client.event("stopped")["threadId"])["stackFrames"][0]

    reference = top()["source"]["sourceReference"]
    client("setFunctionBreakpoints", breakpoints=[])
    client("continue", threadId=2)
    frame = top()
    assert frame["source"]["path"] == source["path"]
    assert client("source", sourceReference=reference)["content"].startswith("kernel void string")
    pair = client("evaluate", expression="pair", frameId=frame["id"])["variablesReference"]
    _, y = client("variables", variablesReference=pair)["variables"]
    client("setVariable", variablesReference=pair, name=y["name"], value="20")
    client("stepIn", threadId=2)
    assert top()["name"] == "twice"
    client("continue", threadId=2)
    assert client.event("exited") == {"exitCode": 0}
    assert "growing 2\n" in client.console() and "host got 3 41 7 9" in client.console()
    client.close()


def test_an_editor_outlives_the_host(tmp_path):
    waiting_kernel(tmp_path)
    client = Client()
    client("initialize", adapterID="irval")
    client("launch", command=host(tmp_path, "launch()"), cwd=str(tmp_path), stopOnEntry=True)
    client("configurationDone")
    client.event("stopped")
    os.kill(int(re.search(r"Process (\d+)", client.console())[1]), signal.SIGKILL)
    assert len(client("threads")["threads"]) == 4
    client("continue", threadId=1)
    assert client.event("exited") == {"exitCode": 137}
    client.close()


def test_an_editor_that_leaves_ends_the_command():
    client = Client()
    client("initialize", adapterID="irval")
    client("launch", command=["sh", "-c", "echo $$ $WORD; exec sleep 1000"], env={"WORD": "here"})
    client("configurationDone")
    process, word = client.event("output")["output"].split()
    client("pause", threadId=1)
    client("disconnect")
    client.close()
    assert word == "here"
    with pytest.raises(ProcessLookupError):
        os.kill(int(process), signal.SIGCONT)
