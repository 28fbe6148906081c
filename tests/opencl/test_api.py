"""The API as a host sees it. The files in `hosted/` are tests too, which pytest runs again under `irval exec`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HOSTED = Path(__file__).with_name("hosted")


def run_hosted(program, *arguments, options=()):
    program("cc")
    program("clinfo")  # Where it is installed, so is a loader.
    alone = ["-q", "--tb=short", "-p", "no:cacheprovider", "-c", os.devnull, "--noconftest", "--rootdir", HOSTED]
    host = [sys.executable, "-m", "pytest", *alone, *arguments]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYOPENCL_NO_CACHE": "1"}
    command = [sys.executable, "-m", "irval", "exec", *options, "--", *host]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_queues_and_memory(program):
    run_hosted(program, HOSTED / "queues.py", HOSTED / "buffers.py", HOSTED / "images.py")


@pytest.mark.slow
def test_each_feature_that_the_device_reports(program):
    program("ocloc")
    run_hosted(program, HOSTED / "features.py")


@pytest.mark.slow
def test_the_accesses_inside_built_in_functions_are_no_races(program):
    program("ocloc")
    run_hosted(program, HOSTED / "features.py", "-k", "long-int64-local or collectives", options=["--check"])
