"""What only the device announces. `irval.launch.events` has the events that both engines share."""

from typing import TypeAlias

from attrs import frozen

from irval.device.faults import KernelFault
from irval.device.memory import BufferObject
from irval.launch.events import Dispatched, MemoryAccess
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
