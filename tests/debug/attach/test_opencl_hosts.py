"""`irval debug -- COMMAND` and a DAP launch, for programs that know only OpenCL."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from irval.backend_gen.binary.sources import numbered
from irval.debug.attach.outlines import Outline, why_unbound
from tests.debug.attach.test_attach import debug, host
from tests.debug.dap.client import Client
from tests.debug.prompt.support import IRVAL, PATIENCE, ROOT, Terminal, waiting_kernel

HOST = [sys.executable, str(Path(__file__).with_name("opencl_host.py"))]
SOURCE = """\
int twice(int x) {
    return 2 * x;
}
kernel void __attribute__((vec_type_hint(int))) unused(global int *a) {
    a[0] = 1;  // }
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


@pytest.fixture
def folder(tmp_path, program):
    pytest.importorskip("pyopencl")
    program("ocloc")
    program("cc")
    (tmp_path / "kernel.cl").write_text(SOURCE)
    return tmp_path


@pytest.fixture
def racy_sum(folder, program):
    program("clinfo")  # Where it is installed, so is a loader.
    subprocess.run(["cc", "-g", ROOT / "examples/racy_sum/host.c", "-lOpenCL", "-o", folder / "sum"], check=True)
    return "./sum"


@pytest.mark.parametrize(
    ("location", "why"),
    [
        ("other.cl:2", "no program had a file named other.cl. There were: kernel.cl."),
        ("kernel.cl:90", "no program had a line 90 in that file."),
        ("7", "the line has no code."),
        ("5", "its kernel, unused, was never launched."),
        ("unused", "its kernel, unused, was never launched."),
        ("2", "no kernel that was launched has code of twice."),
        ("grou", "no program had a function named grou. Did you mean `grow`?"),
    ],
)
def test_the_text_tells_why_a_breakpoint_never_bound(location, why):
    outline = Outline(("unused", "grow", "overrun", "spin"), {"/src/kernel.cl": numbered(SOURCE.encode())})
    assert why_unbound(location, [outline], {("overrun", outline)}).startswith(why)


def test_breakpoints_bind_only_where_their_text_is(folder):
    commands = ["break kernel.cl:2 if x == 8", "break kernel.cl:5", "break 3 if first < 0", "break other.cl:2"]
    commands += ["workitem 3", "run", "backtrace", "continue"]
    said, status = debug(folder, commands, [*HOST, "string", "grow", "grow", "string"])
    assert re.findall(r"(?m)^Breakpoint (\d), (\w+)", said) == [("1", "twice")]
    assert said.index("growing 4") < said.index("Breakpoint 1, ") and "grow () at" in said
    assert "Breakpoint 2 (kernel.cl:5) was never hit: its kernel, unused, was never launched." in said
    assert re.search(r"Breakpoint 3 at program-\w+.cl:3 was never hit .* `first < 0` was never true", said)
    assert "no program had a file named other.cl" in said and said.count("never hit") == 3
    assert "host got [ 5  9 13 17]" in said and status == 0


@pytest.mark.slow
def test_a_launch_that_was_hurried_stops_at_its_fault(folder):
    commands = ["workitem 9", "break grow", "run", "print at", "continue"]
    said, status = debug(folder, commands, [*HOST, "grow", "overrun"])
    assert re.findall(r"launches (\w+)", said) == ["overrun"]
    assert "[Switching to work item (2,0,0)]" in said and "$1 = 400" in said
    assert "overrun failed" in said and "host got [0 2 4 6]" in said and status == 1
    assert "no launch that could have hit it had a work item (9,0,0)" in said


@pytest.mark.slow
def test_ctrl_c_stops_a_launch_that_was_hurried(folder):
    with Terminal(
        [*IRVAL, "debug", "-ex", "tbreak grow", "-ex", "run", "--", *HOST, "grow", "spin"], folder
    ) as terminal:
        terminal.answer()
        terminal.enter("continue")
        terminal.expect_exact("[Kernel exited normally]")
        while os.tcgetpgrp(terminal.child_fd) != terminal.pid:  # The debugger takes the terminal for a long launch.
            assert terminal.isalive()
        assert "spin ()" in terminal.interrupt_until("Kernel interrupted.")
        terminal.ask("set var a[0] = 5")
        assert "host got [5 " in terminal.ask("continue")


@pytest.mark.slow
def test_a_race_stops_at_the_guilty_work_item(folder, racy_sum):
    said, status = debug(folder, ["run", "print stride", "continue"], [racy_sum], "--check")
    assert said.count("error[data-race]") == 1 and "$1 = 16" in said and "= 2080" in said and status == 1


@pytest.mark.slow
def test_the_host_sits_in_gdb(folder, racy_sum, program):
    gdb = [program("gdb"), "-q", "-nx", "-ex", "set debuginfod enabled off", "-ex", "break clReleaseKernel", racy_sum]
    with Terminal([*IRVAL, "debug", "-ex", "tbreak 11", "-ex", "run", "--", *gdb], folder, term="dumb") as terminal:
        for prompt, line in ("(gdb) ", "run"), ("(irval) ", "set var partial[0] = 7"), ("(irval) ", "continue"):
            terminal.expect_exact(prompt)
            terminal.sendline(line)
        for line in "up", "print total * 6", "continue", "quit":
            terminal.expect_exact("(gdb) ")
            terminal.sendline(line)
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
    client("launch", command=[*HOST, "string", "grow", "string"], cwd=str(folder), workItem=[1])
    source = {"path": str(folder / "kernel.cl")}
    client("setFunctionBreakpoints", breakpoints=[{"name": "string"}])
    client("configurationDone")
    (point,) = client("setBreakpoints", source=source, breakpoints=[{"line": 11}])["breakpoints"]
    assert (point["verified"], point["reason"]) == (False, "pending")

    def top():
        return client("stackTrace", threadId=client.event("stopped")["threadId"])["stackFrames"][0]

    reference = top()["source"]["sourceReference"]
    assert client.event("breakpoint")["breakpoint"]["source"]["sourceReference"] == reference
    client("setFunctionBreakpoints", breakpoints=[])
    client("continue", threadId=2)
    frame = top()
    bound = client.event("breakpoint")["breakpoint"]
    assert (bound["id"], bound["verified"], bound["line"]) == (point["id"], True, 11)
    assert frame["source"]["path"] == source["path"]
    assert client("source", sourceReference=reference)["content"].startswith("kernel void string")
    pair = client("evaluate", expression="pair", frameId=frame["id"])["variablesReference"]
    _, y = client("variables", variablesReference=pair)["variables"]
    client("setVariable", variablesReference=pair, name=y["name"], value="20")
    client("stepIn", threadId=2)
    assert top()["name"] == "twice"
    client("continue", threadId=2)
    assert client.event("exited") == {"exitCode": 0}
    assert "growing 2\n" in client.console() and "host got [ 3 41  7  9]" in client.console()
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
