"""Running one launch of a host's on the device, as the options of `irval exec` say."""

import io
from collections.abc import Hashable, Mapping
from contextlib import redirect_stdout

from attrs import evolve

from irval import device
from irval.checkers.reports import Report, Reports
from irval.checkers.violations import Violations
from irval.device.runtime.loader import LoadedKernel
from irval.device.state import DEFAULT_MAX_STEPS
from irval.errors import InternalError, IrvalError
from irval.launch.faults import Fault
from irval.launch.model import Array, Launch
from irval.opencl.core import host, run
from irval.opencl.core.status import CLError, Status
from irval.opencl.programs.binding import Binding
from irval.opencl.programs.debugging import run_debugged

_new_reports: list[Report] = []
_reports = Reports(on_new=_new_reports.append)
"""Those of all this host's launches, so that alike ones are merged."""
_said: set[Hashable] = set()


class _HostOutput(io.TextIOBase):
    def write(self, text: str) -> int:
        host.print_output(text.encode())
        return len(text)


def execute(kernel: LoadedKernel, launch: Launch, binding: Binding) -> None:
    """A fault is reported, and leaves the memory objects as they were."""
    launch = evolve(launch, args=binding.args, unset=binding.unset)
    number, captured = run.count_launch(), None
    if run.settings.capture:
        from irval.opencl.programs.capture import capture

        captured = capture(run.settings.capture, number, kernel, launch)
    where = f"\n    in launch {number}, of kernel {kernel.name}" + (f", captured in {captured}" if captured else "")
    steps = run.settings.max_steps or DEFAULT_MAX_STEPS
    try:
        with redirect_stdout(_HostOutput()):
            if results := run_debugged(kernel, launch, steps, lambda report: run.report(f"{report}{where}")):
                binding.store(*results)
            elif run.settings.check:
                binding.store(*_check(kernel, launch, steps, where))
            else:
                binding.store(device.Job(kernel, launch, max_steps=steps).finish(), unset={})
    except InternalError:
        raise
    except IrvalError as error:
        is_among_reports = isinstance(error, Fault) and run.settings.check and error.kind in Violations.survives
        alike = (error.kind, error.place, kernel.name) if isinstance(error, Fault) else str(error)
        if not is_among_reports and _is_news(alike):
            run.report(f"{error}{where}")
        raise CLError(Status.OUT_OF_RESOURCES) from error


def _check(
    kernel: LoadedKernel, launch: Launch, steps: int, where: str
) -> tuple[Mapping[str, Array], Mapping[str, Array]]:
    """The outputs, and the bits of them that are still unset."""
    from irval.device.runtime.checking import add_checkers

    job = device.Job(kernel.for_checking(), launch, max_steps=steps)
    definedness = add_checkers(job, _reports)
    try:
        return job.finish(), definedness.unset_outputs()
    finally:
        for report in _new_reports:
            run.report(f"{report}{where}")
        if _reports.unchecked and _is_news(
            missing := f"{kernel.name}: note: not checked: {'; '.join(_reports.unchecked)}"
        ):
            run.warn(missing)
        _new_reports.clear()
        _reports.unchecked.clear()


def _is_news(alike: Hashable) -> bool:
    is_new = alike not in _said
    _said.add(alike)
    return is_new
