"""What goes wrong in a kernel that hardware would hide, or hang on."""

from enum import Enum

from irval.errors import IrvalError


class FaultKind(Enum):
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    BARRIER = "barrier"
    STEP_LIMIT = "step-limit"
    ILLEGAL = "illegal"
    UNSUPPORTED = "unsupported"


class BatchError(IrvalError):
    """The command streamer cannot run a batch buffer."""


class Trap(Exception):
    """A fault as the hardware units see it: in a thread slot and a channel, with no idea of work items or source.

    Whoever raises it gives what it knows. The scheduler fills in the rest.
    """

    def __init__(
        self,
        kind: FaultKind,
        problem: str,
        slot: int | None = None,
        channel: int | None = None,
        address: int | None = None,
    ) -> None:
        super().__init__(problem)
        self.kind = kind
        self.problem = problem
        self.slot = slot
        self.channel = channel
        self.address = address
        self.ip = 0


def unsupported(what: str) -> Trap:
    return Trap(FaultKind.UNSUPPORTED, f"{what} is not modelled")


def illegal(problem: str) -> Trap:
    return Trap(FaultKind.ILLEGAL, problem)


class KernelFault(IrvalError):
    """A kernel did something that has no defined result, or that the device does not model."""

    def __init__(
        self,
        kind: FaultKind,
        problem: str,
        *,
        kernel: str,
        work_item: tuple[int, int, int],
        slot: int,
        lane: int,
        offset: int,
        instruction: str,
        address: int | None,
        source: tuple[str, int] | None,
        source_text: str | None,
    ) -> None:
        self.kind = kind
        self.problem = problem
        self.work_item = work_item
        """The global id."""
        self.slot = slot
        self.lane = lane
        self.offset = offset
        """Of the instruction, from the start of the kernel's code."""
        self.instruction = instruction
        self.address = address
        """The GPU address of the access, for a fault in memory."""
        self.source = source
        """The file and line, if the kernel has a line table."""
        lines = [f"kernel {kernel} faulted [{kind.value}]: {problem}", f"  work item    {work_item}"]
        if address is not None:
            lines.append(f"  address      {address:#x}")
        lines.append(f"  instruction  {offset:#x}: {instruction}")
        if source is not None:
            lines.append(f"  source       {source[0]}:{source[1]}" + (f": {source_text}" if source_text else ""))
        super().__init__("\n".join(lines))
