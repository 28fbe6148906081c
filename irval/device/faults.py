"""The device's faults: what hardware would hide, or hang on."""

from irval.errors import IrvalError
from irval.launch.faults import Fault, FaultKind, Place, Trap
from irval.launch.invocations import Invocation


class BatchError(IrvalError):
    """The command streamer cannot run a batch buffer."""


def unsupported(what: str) -> Trap:
    return Trap(FaultKind.UNSUPPORTED, f"{what} is not modelled")


def illegal(problem: str) -> Trap:
    return Trap(FaultKind.ILLEGAL, problem)


class KernelFault(Fault):
    """A fault on the simulated GPU. Besides the kind, problem, work item and place, it has the machine instruction.

    `place` is None unless the kernel has a line table.
    """

    def __init__(
        self,
        kind: FaultKind,
        problem: str,
        invocation: Invocation,
        place: Place | None,
        *,
        kernel: str,
        offset: int,
        instruction: str,
        address: int | None,
    ) -> None:
        self.kernel = kernel
        self.offset = offset
        """Where the instruction is, from the start of the kernel's code."""
        self.instruction = instruction
        self.address = address
        """The GPU address of the access, for a fault in memory."""
        super().__init__(kind, problem, invocation, place)

    def _report(self) -> str:
        lines = [f"kernel {self.kernel} faulted [{self.kind}]: {self.problem}", f"  work item    {self.work_item}"]
        if self.address is not None:
            lines.append(f"  address      {self.address:#x}")
        lines.append(f"  instruction  {self.offset:#x}: {self.instruction}")
        if self.place:
            source = f"{self.place}: {self.place.text}" if self.place.text else self.place
            lines.append(f"  source       {source}")
        return "\n".join(lines)
