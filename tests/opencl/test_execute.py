"""`irval exec`: the command's status, signals and surroundings, and hosts that are hard on a driver."""

import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pexpect
import pytest

from irval.errors import InputError
from irval.files import private_cache_folder
from irval.opencl.native.build import find_library
from irval.opencl.native.entry_points import ENTRY_POINTS

EXEC = [sys.executable, "-m", "irval", "exec"]
EXAMPLE = Path(__file__).parents[2] / "examples" / "racy_sum" / "host.c"
PATIENCE = 120


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch, program):
    """Too long for the address of a socket, and empty again after each run."""
    program("cc")
    folder = tmp_path / ("long " * 30)
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture(scope="module")
def compile_host(program, tmp_path_factory):
    program("clinfo")  # Where it is installed, so is a loader.

    def compile_(source):
        host = tmp_path_factory.mktemp("host") / "host"
        subprocess.run([program("cc"), source, "-pthread", "-lOpenCL", "-o", host], check=True)
        return str(host)

    return compile_


@pytest.fixture(scope="module")
def host(compile_host):
    return compile_host(Path(__file__).with_name("awkward_host.c"))


def execute(*words, **options):
    return subprocess.run([*EXEC, *words], capture_output=True, text=True, timeout=PATIENCE, **options)


def children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_the_command_keeps_its_input_output_and_status():
    done = execute("--check", "sh", "-c", 'cat; stat -c %a "$IRVAL_PLATFORM"; exit 3', input="typed\n")
    assert (done.returncode, done.stdout) == (3, "typed\n700\n")
    assert "nothing was checked" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE])
def test_it_dies_of_the_command_s_signal(number):
    done = execute("--", "sh", "-c", f"ulimit -c 0; kill -{number.value} $$")
    assert (done.returncode, done.stderr) == (-number, "")


def test_a_missing_command_is_named():
    done = execute("--", "./nowhere")
    assert (done.returncode, done.stderr) == (2, "irval: cannot run ./nowhere: No such file or directory\n")


def test_the_command_may_handle_ctrl_c_and_go_on(host):
    script = f"trap '{host} callbacks; exit $((5 + $?))' INT; echo ready; while :; do sleep 0.05; done"
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # Tests in the background ignore it.
    terminal = pexpect.spawn(EXEC[0], [*EXEC[1:], "sh", "-c", script], timeout=PATIENCE, preexec_fn=heed_ctrl_c)
    terminal.expect("ready")
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 5


def test_awkward_hosts(host):
    with_threads = ["threads", "relays_through_the_host", "callbacks", "chains_callbacks"]
    done = execute(host, "interruptions", "forks", "wrong_calls", "calls_at_exit", *with_threads)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_script_cannot_hide_the_loss_of_the_platform(host):
    done = execute("sh", "-c", f"{host} closes_descriptors; true")
    assert done.returncode == 70
    assert "the program has closed a descriptor" in done.stderr


@pytest.mark.slow
def test_a_fault_reaches_the_host_and_the_exit_status(host, program):
    program("ocloc")
    done = execute("sh", "-c", f"{host} faults; true")
    assert (done.returncode, done.stdout) == (1, "heard\n")


def test_standard_streams_may_be_closed(host):
    done = execute(host, "complains", "callbacks", preexec_fn=lambda: (os.close(0), os.close(2)))
    assert done.returncode == 0


@pytest.mark.slow
def test_a_bad_pointer_is_named(host, tmp_path):
    done = execute(host, "reads_into_a_constant", cwd=tmp_path)
    assert done.returncode == -signal.SIGABRT
    assert "pointer" in done.stderr


@pytest.mark.slow
def test_a_kernel_prints_to_the_host_s_output(host, program):
    program("ocloc")
    done = execute("--check", "sh", "-c", f"{host} prints | tr a-z A-Z")
    assert (done.returncode, done.stdout, done.stderr) == (0, "LAUNCHING\nFROM THE KERNEL\nFINISHED\n", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("irval", signal.SIGINT, signal.SIGINT),  # The host's handler exits with the signal's number.
        ("irval", signal.SIGTERM, -signal.SIGTERM),
        ("irval", signal.SIGKILL, -signal.SIGKILL),
        ("host", signal.SIGKILL, -signal.SIGKILL),
        ("listener", signal.SIGKILL, 70),
        ("server", signal.SIGKILL, 70),
    ],
)
def test_all_end_when_one_does_during_a_kernel(host, program, victim, number, status):
    program("ocloc")
    command = [*EXEC, "--max-steps", str(10**12), host, "exits_from_a_handler"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as irval:
        assert irval.stdout.readline() == "launching\n"
        listener, host_process = children(irval.pid)
        (server,) = children(listener)
        os.kill({"irval": irval.pid, "host": host_process, "listener": listener, "server": server}[victim], number)
        _, said = irval.communicate(timeout=PATIENCE)  # Each of the four holds the pipe open while it lives.
    assert irval.returncode == status
    assert "Traceback" not in said
    assert status != 70 or "the OpenCL platform has ended" in said


def test_a_bug_of_irval_s_is_no_error_code(host):
    broken = (
        "from irval.opencl.core import handles; handles.Handle.lookup = lambda *_: 1 / 0\n"
        "from irval.cli import main; main()"
    )
    command = [sys.executable, "-c", broken, "exec", "sh", "-c", f"{host}; echo $?"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (70, "70\n")
    assert done.stderr.startswith("irval: internal error: ZeroDivisionError")


def test_the_example_has_a_race(compile_host, program):
    program("ocloc")
    done = execute("--check", "--", compile_host(EXAMPLE))
    assert done.returncode == 1
    assert done.stdout.startswith("1 + ... + 64 = ")
    assert ":8: error[data-race]" in done.stderr


def test_the_library_needs_a_compiler_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    library = find_library(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert find_library(tmp_path) == library
    library.parent.chmod(0o777)
    with pytest.raises(InputError, match="Debian: gcc"):
        find_library(tmp_path)


def test_a_damaged_library_is_built_again(tmp_path, monkeypatch):
    name = find_library(tmp_path).name
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    damaged = private_cache_folder("opencl") / name
    damaged.touch()
    assert find_library(tmp_path) == damaged
    assert damaged.stat().st_size


def test_the_entry_points_are_in_the_loader_s_order(host, program):
    command = [program("cc"), "-E", "-DCL_TARGET_OPENCL_VERSION=300", "-"]
    header = subprocess.check_output(command, input="#include <CL/cl_icd.h>", text=True)
    table = header.partition("struct _cl_icd_dispatch")[2].partition("}")[0]
    assert re.findall(r"\b(cl[A-Z]\w+);", table) == list(ENTRY_POINTS)
