"""What only the device announces. `irval.launch.events` has the events that both engines share."""

from typing import NamedTuple, TypeAlias

from attrs import frozen

from irval.backend_gen.isa import Instruction
from irval.device.eu.threads import Cohort, Rows, Step
from irval.device.faults import KernelFault
from irval.device.memory import BufferObject
from irval.device.state import Pipeline
from irval.launch.events import Dispatched, Listener, MemoryAccess
from irval.launch.model import Array


@frozen(eq=False)
class Attention:
    """The threads in these `slots` now wait for the host to call `Job.resume`."""

    slots: Array


@frozen
class Stalled:
    """No thread can run until the host resumes one."""


@frozen
class Faulted:
    """A `fault` while debugging is enabled. Every thread is then halted, the guilty one before its instruction."""

    fault: KernelFault


Event: TypeAlias = Dispatched | Attention | Stalled | Faulted
"""What a job yields to the code that drives it."""


@frozen(eq=False, kw_only=True)
class MessageAccess(MemoryAccess):
    """A memory access, with the hardware threads that sent its message.

    The arrays have a column for each of `slots`, and a row for each channel from `first_channel` on.
    A block message belongs to no channel: `first_channel` is None, and the rows are its dwords.
    """

    buffer: BufferObject
    instruction: int
    slots: Array
    first_channel: int | None


class Carried(NamedTuple):
    """`size` bytes at `offset` from each channel's address, and the rows of the register file that carry them."""

    offset: int
    size: int
    rows: Rows
    is_aligned: bool = True
    """Whether they are a whole dword at a multiple of four."""


@frozen(eq=False)
class Transfer:
    """What a message moves between registers and memory. `address` holds the low dword of each channel's address."""

    address: Rows
    sent: tuple[Carried, ...] = ()
    received: tuple[Carried, ...] = ()
    combines: bool = False
    """Whether what is sent is combined with what is in memory, and does not replace it."""


@frozen(eq=False)
class PortMessage:
    """What channels have sent to the check port. Each array has an element for each of them, in work-item order."""

    are_notes: bool
    """Whether they have come to notes, or else have failed checks."""
    offsets: Array
    values: Array
    invocations: Array


class InstructionListener(Listener):
    """A listener that follows the kernel's instructions, and the data that they move. Only the device calls it."""

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        """The step to execute in place of `step`. It is asked when the instruction at `offset` is decoded."""
        return step

    def on_port(self, message: PortMessage) -> bool:
        """Called for a message to the check port. A failed check is a fault, unless some listener returns True."""
        return False

    def on_transfer(
        self, cohort: Cohort, transfer: Transfer, buffer: BufferObject, places: Array, on: Array | None
    ) -> None:
        """Called before `on_access`, with each channel's offset into `buffer`. `on` is None if every channel is."""
