"""What an engine announces to its listeners as it runs.

Both engines run many invocations at once, so an event holds arrays. An invocation is given by its `Invocation.index`,
and work groups are numbered with x fastest.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

from attrs import frozen

from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Array
from irval.launch.ordering import Ordering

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
    written: Array | None = None
    """For a write, a row of `size` bytes for each offset, if the engine gives them."""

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
class Fence:
    """These invocations have come to a barrier or a memory fence. If their group waits there, `Barrier` follows."""

    invocations: Array
    ordering: Ordering
    instruction: Hashable


@frozen(eq=False)
class CopyStep:
    """Work items pass a part of an async copy, with a number each. Only the device announces it.

    They give each of the copy's arguments in turn, then it `starts`, and then it `returns` an event. Later they
    `wait` for an event, or for every event if their number is `ANY_EVENT`.
    """

    ANY_EVENT = -1

    step: Literal["argument", "starts", "returns", "wait"]
    invocations: Array
    numbers: Array
    instruction: Hashable


@frozen
class Violation:
    """A fault that the run goes on after. `count` invocations made it at once, of which `invocation` is the first."""

    kind: FaultKind
    problem: str
    instruction: Hashable
    invocation: int
    count: int = 1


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
    survives: frozenset[FaultKind] = frozenset()
    """The faults that the run is to go on after. An access that faults then reads zero, or writes nothing."""

    def on_dispatch(self, dispatched: Dispatched) -> None:
        """Called before each batch of work groups runs."""

    def on_access(self, access: MemoryAccess) -> None:
        """Called once an instruction has read or written memory.

        On the device, a halt that is requested here takes effect after that instruction.
        """

    def on_barrier(self, barrier: Barrier) -> None:
        """Called when work groups complete a barrier, before any of their invocations goes on."""

    def on_fence(self, fence: Fence) -> None:
        """Called when invocations come to a barrier or a fence. The device calls it only in a checked run."""

    def on_copy(self, copy: CopyStep) -> None:
        """Called for each part of an async copy, in a checked run."""

    def on_violation(self, violation: Violation) -> None:
        """Called in place of a fault whose kind is in `survives`."""

    def on_retire(self) -> None:
        """Called by the device when all the work groups of a batch have ended."""

    def on_step(self, step: Step) -> None:
        """Called for each instruction that the interpreter runs, if `steps` is set."""

    def on_attention(self, slots: Array) -> None:
        """Called when hardware threads of the device begin to wait for the host."""

    def on_fault(self, fault: Fault) -> None:
        """Called before a fault is raised, or yielded to a debugger."""


def is_survived(listeners: Iterable[Listener], violation: Violation) -> bool:
    """Tell the listeners that survive such a fault. If there is none, the engine must raise it."""
    survivors = [listener for listener in listeners if violation.kind in listener.survives]
    for listener in survivors:
        listener.on_violation(violation)
    return bool(survivors)
