"""What the device announces. A run yields the events that its driver may act on, and tells listeners the rest."""

from typing import TypeAlias

from attrs import frozen

from irval.device.faults import KernelFault
from irval.device.memory import Array, BufferObject


@frozen
class Dispatched:
    """A batch of work groups is loaded and has not run yet. Groups are numbered with x fastest."""

    first_group: int
    groups: int


@frozen(eq=False)
class Attention:
    """The threads in these slots now wait for the host."""

    slots: Array


@frozen
class Stalled:
    """No thread can run until the host resumes one."""


@frozen
class Faulted:
    """A fault while debugging is enabled. Every thread is then halted, the guilty one before its instruction."""

    fault: KernelFault


Event: TypeAlias = Dispatched | Attention | Stalled | Faulted


@frozen(eq=False)
class MemoryAccess:
    """One message's access of `size` bytes at each enabled offset into `buffer`.

    `offsets` and `enabled` have a column for each of `slots`, and a row for each channel from `first_channel` on.
    A block message belongs to no channel: `first_channel` is None, and the rows are its dwords.
    """

    buffer: BufferObject
    offsets: Array
    size: int
    enabled: Array
    slots: Array
    first_channel: int | None
    writes: bool
    ip: int


class Listener:
    """Subclass this, and override what is of interest."""

    reads = True
    """Whether `on_access` is to hear of accesses that only read."""

    def on_access(self, access: MemoryAccess) -> None:
        """Called as an access is made. A halt requested here takes effect after the instruction."""

    def on_attention(self, slots: Array) -> None:
        """Called when threads begin to wait for the host."""

    def on_fault(self, fault: KernelFault) -> None:
        """Called before a fault is raised or yielded."""
