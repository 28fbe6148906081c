"""A program or a launch in a host, with what the debugger can ask to have done with it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from attrs import evolve

from irval.backend_gen.binary import Binary
from irval.backend_gen.binary.sources import Lines
from irval.checkers.reports import Report
from irval.debug.attach.hosted import HostedSession
from irval.debug.attach.transcript import Transcript
from irval.debug.hardware.threads import debug_setup
from irval.debug.results import Breakpoint
from irval.debug.symbols import locations
from irval.debug.symbols.program import Program
from irval.device import KernelFault
from irval.device.events import Attention, Faulted, Stalled
from irval.device.runtime.job import Job, Outputs
from irval.device.runtime.loader import LoadedKernel, kernel_in
from irval.launch.model import Launch
from irval.ocloc.program import recorded_program

Ending = Literal["finished", "interrupted", "faulted"]


class Offer:
    """`on_output` takes text for the debugger to show."""

    def __init__(self, binary: Binary) -> None:
        self.session: HostedSession | None = None
        self.on_output: Callable[[str], object] | None = None
        self._binary = binary

    def outline(self) -> tuple[list[str], Mapping[str, Lines]]:
        program = recorded_program(self._binary)
        return [kernel.name for kernel in self._binary.kernels], program.lines() if program else {}

    def locate(self, name: str, check: bool, wanted: Iterable[str]) -> dict[str, Breakpoint]:
        """Those of the locations that a kernel has, in the build that a session would run."""
        kernel = kernel_in(self._binary, name).for_debugging()
        kernel = kernel.for_checking() if check else kernel
        program = Program(kernel.binary, kernel.info)
        fitting = [location for location in wanted if not locations.misfit(program, location, None)]
        return {location: locations.breakpoint_at(program, location, None) for location in fitting}

    def interrupt(self) -> None:
        """Safe from another thread."""


class LaunchOffer(Offer):
    """A run leaves the launch's arrays as they are, so a launch that was hurried can begin again in a session."""

    def __init__(
        self, kernel: LoadedKernel, launch: Launch, max_steps: int | None, on_printf: Callable[[str], object] | None
    ) -> None:
        super().__init__(kernel.binary)
        self._kernel = kernel
        self._launch = launch
        self._max_steps = max_steps
        self._printed = Transcript(on_printf) if on_printf else None
        self._hurried: Job | None = None
        self._outputs: Outputs | None = None
        self._fault: KernelFault | None = None

    def open(self, check: bool) -> None:
        self.session = HostedSession(self._kernel, self._launch, self._max_steps, check, self._printed)
        self.session.on_output = self.on_output

    def hurry(self) -> Ending:
        """Run the kernel as the host built it, with nothing listening. Only a fault or an interrupt stops it."""
        self.session = None
        setup = evolve(debug_setup(self._binary.target), break_at_entry=False)
        assert self._printed  # Only the OpenCL platform's launches are hurried.
        job = Job(self._kernel, self._launch, debug=setup, max_steps=self._max_steps, output=self._printed.write)
        self._hurried = job
        try:
            for event in job.events():
                if isinstance(event, Faulted):
                    raise event.fault
                if isinstance(event, Attention | Stalled):
                    return "interrupted"
        except KernelFault as fault:
            self._fault = fault
            return "faulted"
        finally:
            self._hurried = None
        self._outputs = job.outputs(copy=False)
        return "finished"

    def interrupt(self) -> None:
        if session := self.session:
            session.interrupt()
        elif job := self._hurried:
            job.halt()

    def conclude(self, on_report: Callable[[Report], object]) -> tuple[Outputs, Outputs] | None:
        """The outputs and their unset bits, once the debugger has let go; None if the kernel has yet to be run."""
        if self._fault:
            raise self._fault
        if self.session:
            return self.session.conclude(on_report)
        return None if self._outputs is None else (self._outputs, {})
