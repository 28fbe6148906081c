"""What an engine announces to its listeners as it runs.

Both engines run many invocations at once, so an event holds arrays. An invocation is given by its `Invocation.index`,
and work groups are numbered with x fastest.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

from attrs import frozen

from irval.launch.faults import Fault
from irval.launch.model import Array

if TYPE_CHECKING:
    from irval.ir import If, Instr

MemorySpace: TypeAlias = Literal["global", "shared", "private"]
"""Who can reach a piece of memory: the whole launch, one work group, or one invocation or hardware thread."""


class Allocation(Protocol):
    """A piece of memory. In shared or private memory, `data` holds the copies of all its owners, side by side."""

    name: str
    data: Array


class AccessKind(StrEnum):
    READ = "read"
    WRITE = "write"
    ATOMIC = "atomic operation"


@frozen
class Dispatched:
    """A batch of work groups is loaded and has not run yet: `groups` of them, from number `first_group` on."""

    first_group: int
    groups: int


@frozen(eq=False, kw_only=True)
class MemoryAccess:
    """One instruction's access of `size` bytes at each enabled offset into `buffer.data`.

    `offsets`, `enabled` and `invocations` have one shape. An element that is not enabled means nothing.
    """

    kind: AccessKind
    buffer: Allocation
    space: MemorySpace
    offsets: Array
    size: int
    enabled: Array
    invocations: Array
    instruction: Hashable
    """The IR's instruction on the interpreter, and the offset into the kernel's code on the device."""
    is_collective: bool = False
    """Whether a hardware thread made the access for all of its lanes. `invocations` then has the first of them."""

    @property
    def writes(self) -> bool:
        """Whether this is a write or an atomic operation."""
        return self.kind is not AccessKind.READ


@frozen(eq=False)
class Barrier:
    """Every invocation of these work groups has reached a barrier. `instruction` is as in `MemoryAccess`."""

    groups: Array
    instruction: Hashable


@frozen(eq=False)
class Step:
    """One instruction of the IR that has just run, or one `if` that is about to branch.

    Only the interpreter announces steps. It announces a call before it enters the function.
    """

    instr: Instr | If
    invocations: Array
    """The `Invocation.index` of each that ran it."""
    value: Array | None
    """The bits of its result or condition, of shape (components, len(invocations))."""


class Listener:
    """Hears of what a run does. Subclass it, and override the methods for the events of interest."""

    reads = True
    """Whether `on_access` hears of accesses that only read."""
    steps = False
    """Whether `on_step` is called, which slows the interpreter."""

    def on_dispatch(self, dispatched: Dispatched) -> None:
        """Called before each batch of work groups runs."""

    def on_access(self, access: MemoryAccess) -> None:
        """Called once an instruction has read or written memory.

        On the device, a halt that is requested here takes effect after that instruction.
        """

    def on_barrier(self, barrier: Barrier) -> None:
        """Called when work groups complete a barrier, before any of their invocations goes on."""

    def on_step(self, step: Step) -> None:
        """Called for each instruction that the interpreter runs, if `steps` is set."""

    def on_attention(self, slots: Array) -> None:
        """Called when hardware threads of the device begin to wait for the host."""

    def on_fault(self, fault: Fault) -> None:
        """Called before a fault is raised, or yielded to a debugger."""
