"""Running one launch of a host's on the device, as the options of `irval exec` say."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from attrs import evolve

from irval import device
from irval.checkers.reports import Reports
from irval.checkers.violations import Violations
from irval.device.runtime.job import Outputs
from irval.device.runtime.loader import LoadedKernel
from irval.device.state import DEFAULT_MAX_STEPS
from irval.errors import InputError, InternalError, IrvalError
from irval.launch.faults import Fault
from irval.launch.model import Launch
from irval.opencl.core import host, run
from irval.opencl.core.status import CLError, Status
from irval.opencl.programs.binding import Binding
from irval.opencl.programs.debugging import run_debugged
from irval.opencl.programs.reporting import LaunchReporter
from irval.text import shown_path


class _HostOutput(io.TextIOBase):
    def write(self, text: str) -> int:
        host.print_output(text.encode())
        return len(text)


def execute(kernel: LoadedKernel, grid: Launch, binding: Binding) -> None:
    """A fault is reported, and leaves the memory objects as they were."""
    launch = evolve(grid, args=binding.args, unset=binding.unset, access=binding.access)
    number = run.count_launch()
    reporter = LaunchReporter(kernel.name, number)
    if run.settings.capture:
        _capture(run.settings.capture, number, kernel, launch, reporter)
    try:
        with redirect_stdout(_HostOutput()):
            binding.store(*_run(kernel, launch, reporter))
    except InternalError:
        raise
    except IrvalError as error:
        is_among_reports = isinstance(error, Fault) and run.settings.check and error.kind in Violations.survives
        if not is_among_reports:
            reporter.report(error)
        raise CLError(Status.OUT_OF_RESOURCES) from error


def _capture(parent: Path, number: int, kernel: LoadedKernel, launch: Launch, reporter: LaunchReporter) -> None:
    """A launch that cannot be saved still runs."""
    from irval.opencl.programs.capture import capture

    try:
        reporter.where += f", captured in {shown_path(capture(parent, number, kernel, launch))}"
    except OSError as error:
        reporter.report(InputError(f"{shown_path(parent)}: cannot capture: {error.strerror}"))


def _run(kernel: LoadedKernel, launch: Launch, reporter: LaunchReporter) -> tuple[Outputs, Outputs]:
    """The outputs, and the bits of them that are still unset."""
    steps = run.settings.max_steps or DEFAULT_MAX_STEPS
    if results := run_debugged(kernel, launch, steps, reporter.report):
        return results
    if not run.settings.check:
        return device.Job(kernel, launch, max_steps=steps).finish(), {}
    from irval.device.runtime.checking import add_checkers

    job, reports = device.Job(kernel.for_checking(), launch, max_steps=steps), Reports()
    definedness = add_checkers(job, reports)
    try:
        return job.finish(), definedness.unset_outputs()
    finally:
        for report in reports:
            reporter.report(report)
        reporter.note_unchecked(reports.unchecked)
