"""Putting a command that is to be debugged on the OpenCL platform."""

import sys
import tempfile
from pathlib import Path

from attrs import evolve

from irval.backend_gen.isa.targets import DEFAULT_TARGET, Target
from irval.debug.attach.command import Command
from irval.errors import InputError
from irval.opencl.execute import NO_LOADER, has_loader
from irval.opencl.native.build import find_library


def on_platform(command: Command) -> Command:
    """The command under `irval exec`. It may use only irval's Python API, so it runs even if there is no platform."""
    target = Target(command.target or DEFAULT_TARGET)
    if not target.is_built_by_ocloc:
        raise InputError(f"the OpenCL platform cannot be {target}, which ocloc does not build for")
    if sys.platform != "linux":
        return evolve(command, obstacle="the OpenCL platform needs Linux")
    try:
        with tempfile.TemporaryDirectory(prefix="irval-") as spare_folder:
            find_library(Path(spare_folder))
    except InputError as error:
        return evolve(command, obstacle=str(error))
    options = [f"--target={target}", "--may-go-unused"]
    if command.check:
        options.append("--check")
    if command.max_steps:
        options.append(f"--max-steps={command.max_steps}")
    wrapper = [sys.executable, "-P", "-m", "irval", "exec", *options, "--"]
    return evolve(command, wrapper=wrapper, obstacle="" if has_loader() else NO_LOADER)
