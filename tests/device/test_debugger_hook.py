"""The way from a launch to a debugger in another process."""

import os
import socket
import subprocess
import sys

import pytest

from irval.device import load_kernel, load_launch, run
from irval.errors import InputError
from tests.device.cases import CASES

KERNEL, LAUNCH = CASES / "reduce/skl.zebin", CASES / "reduce/launch.json"
HOST = """
import sys
from irval.device import load_kernel, load_launch, run
assert "irval.debug" not in sys.modules
print(sorted(run(load_kernel(sys.argv[1]), load_launch(sys.argv[2]))), "irval.debug" in sys.modules)
"""


def start_host(**variables):
    command = [sys.executable, "-c", HOST, KERNEL, LAUNCH]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def test_a_host_that_imports_only_the_device_reaches_the_debugger(tmp_path_factory):
    address = str(tmp_path_factory.mktemp("hook") / "socket")
    with socket.socket(socket.AF_UNIX) as debugger:
        debugger.bind(address)
        debugger.listen()
        debugger.settimeout(60)
        with start_host(IRVAL_DEBUGGER=address) as host:
            connection, _ = debugger.accept()
            with connection:
                greeting = connection.recv(4096)
            output, _ = host.communicate()
    assert b"reduce" in greeting
    assert output == "['sums', 'values'] True\n"


def test_without_a_debugger_none_of_it_is_loaded():
    with start_host(IRVAL_DEBUGGER="") as host:
        assert host.communicate()[0] == "['sums', 'values'] False\n"


def test_a_missing_hook_is_reported(monkeypatch, tmp_path):
    monkeypatch.setenv("IRVAL_DEBUGGER", str(tmp_path / "socket"))
    monkeypatch.setattr("importlib.metadata.entry_points", lambda **_: ())
    with pytest.raises(InputError, match="IRVAL_DEBUGGER is set, but"):
        run(load_kernel(KERNEL), load_launch(LAUNCH))
