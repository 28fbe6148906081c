"""A program or a launch in a host, with what the debugger can ask to have done with it."""

from collections.abc import Callable, Mapping
from typing import Literal

from attrs import evolve

from irval.backend_gen.binary import Binary
from irval.backend_gen.binary.sources import Lines
from irval.checkers.reports import Report
from irval.debug.attach.hosted import HostedSession
from irval.debug.hardware.threads import debug_setup
from irval.device import KernelFault
from irval.device.events import Attention, Faulted, Stalled
from irval.device.runtime.job import Job, Outputs
from irval.device.runtime.loader import LoadedKernel
from irval.device.runtime.printing import write_to_stdout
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
        self._on_printf = on_printf
        self._hurried: Job | None = None
        self._outputs: Outputs | None = None
        self._fault: KernelFault | None = None
        self._already_printed = 0

    def open(self, check: bool) -> None:
        on_printf = self._print_the_rest if self._on_printf else None
        self.session = HostedSession(self._kernel, self._launch, self._max_steps, check, on_printf)
        self.session.on_output = self.on_output

    def hurry(self) -> Ending:
        """Run the kernel as the host built it, with nothing listening. Only a fault or an interrupt stops it."""
        self.session = None
        setup = evolve(debug_setup(self._binary.target), break_at_entry=False)
        self._hurried = job = Job(
            self._kernel, self._launch, debug=setup, max_steps=self._max_steps, output=self._print
        )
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

    def _print(self, text: str) -> None:
        self._already_printed += len(text)
        (self._on_printf or write_to_stdout)(text)

    def _print_the_rest(self, text: str) -> None:
        """A launch that begins again prints again what the host has had."""
        rest, self._already_printed = text[self._already_printed :], max(self._already_printed - len(text), 0)
        if rest and self._on_printf:
            self._on_printf(rest)
