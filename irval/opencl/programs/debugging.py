"""Offering a host's programs and launches to `irval debug`, which is loaded only if the host runs under it."""

import os
from collections.abc import Callable

from irval.backend_gen.binary import Binary
from irval.checkers.reports import Report
from irval.device.runtime.job import DEBUGGER_VARIABLE, Outputs
from irval.device.runtime.loader import LoadedKernel
from irval.launch.model import Launch
from irval.opencl.core import host
from irval.opencl.core.status import CLError, Status


def announce(binary: Binary) -> None:
    if address := os.environ.get(DEBUGGER_VARIABLE):
        from irval.debug.attach.agent import announce_program

        announce_program(address, host.process.pid, binary)


def announce_failure() -> None:
    if address := os.environ.get(DEBUGGER_VARIABLE):
        from irval.debug.attach.agent import announce_failed_build

        announce_failed_build(address, host.process.pid)


def run_debugged(
    kernel: LoadedKernel, launch: Launch, max_steps: int, on_report: Callable[[Report], object]
) -> tuple[Outputs, Outputs] | None:
    """The outputs and the bits of them that are unset; None if no debugger takes the launch."""
    if address := os.environ.get(DEBUGGER_VARIABLE):
        from irval.debug.attach.agent import ShownFault, offer_opencl_launch

        try:
            return offer_opencl_launch(address, host.process.pid, kernel, launch, max_steps, on_report)
        except ShownFault as fault:
            raise CLError(Status.OUT_OF_RESOURCES) from fault
    return None
