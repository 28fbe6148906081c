"""What a debug session returns. These are snapshots: none changes when the kernel runs on."""

from __future__ import annotations

from typing import Literal

from attrs import field, frozen

from irval.errors import IrvalError

WorkItem = tuple[int, int, int]
"""A global id."""

StopReason = Literal[
    "start", "breakpoint", "watchpoint", "step", "finish", "interrupt", "report", "fault", "exited", "terminated"
]  # fmt: skip

WatchedAccess = Literal["write", "read", "access"]
"""What a watchpoint stops for: a store that changes the value, a read of it, or any access."""


class DebugError(IrvalError):
    """The debugger cannot meet a request. The message says why and what to do; the session is as it was."""


@frozen
class Value:
    """A variable or the result of an expression, for one work item.

    `data` is a bool, int or float, or a list or dict of those, with None for whatever is unavailable. `problem` says
    why the whole value is unavailable, and `text` then shows it in angle brackets. `address` is where a pointer points
    or else where the value lies in memory. `length` counts what `Session.children` gives. `number` is n of `$n`.
    """

    name: str
    type: str
    text: str
    data: object = None
    problem: str | None = None
    address: int | None = None
    length: int = 0
    number: int | None = None
    _origin: object = field(default=None, repr=False, eq=False, alias="origin")

    def __str__(self) -> str:
        return self.text


@frozen
class Frame:
    """One call, inlined or real; level 0 is the innermost. `address` is an offset into the kernel's code.

    `file` is the name that the compiler recorded, and `path` is where that file is now, unless it is missing or has
    changed. Code without a line has line 0. `at_line_start` is false in the middle of a line, where GDB shows the
    address too.
    """

    level: int
    function: str
    address: int
    file: str = ""
    line: int = 0
    path: str | None = None
    at_line_start: bool = False
    is_inlined: bool = False


@frozen
class Breakpoint:
    """A breakpoint or a watchpoint.

    The `location` of a watchpoint is its expression. `notice` says where a breakpoint moved to, and why. A
    breakpoint with a `message`, which is a format and its arguments as `printf` takes them, prints and does not stop.
    The next `ignore_count` hits are counted, and do not stop.
    """

    number: int
    kind: Literal["breakpoint", "watchpoint"]
    location: str
    addresses: tuple[int, ...] = ()
    function: str = ""
    file: str = ""
    line: int = 0
    path: str | None = None
    condition: str | None = None
    temporary: bool = False
    enabled: bool = True
    hits: int = 0
    notice: str | None = None
    access: WatchedAccess = "write"
    message: str | None = None
    ignore_count: int = 0


@frozen
class Finding:
    """What a checker found: its `kind`, such as "data-race", and the `text` that `irval run --check` would print."""

    kind: str
    problem: str
    text: str


@frozen
class Stop:
    """Why the kernel is not running.

    After "exited", and after "terminated", which follows a fault, there is no work item and no frame. `new` goes with
    a watchpoint, and so does `old` if the value changed. `returned` goes with "finish", `report` with "report", and
    `fault` with "fault" and "terminated". `also_hit` are further breakpoints at the same place. `notices` are whole
    sentences for the user, such as that a breakpoint was never hit. `output` is what the kernel and breakpoints with
    messages have printed since the stop before.
    """

    reason: StopReason
    work_item: WorkItem | None = None
    frame: Frame | None = None
    breakpoint: Breakpoint | None = None
    old: Value | None = None
    new: Value | None = None
    returned: Value | None = None
    fault: IrvalError | None = None
    notices: tuple[str, ...] = ()
    also_hit: tuple[Breakpoint, ...] = ()
    report: Finding | None = None
    output: str = ""

    @property
    def is_final(self) -> bool:
        """Whether the kernel has ended."""
        return self.reason in ("exited", "terminated")


@frozen
class WorkItemState:
    """Where a work item is. An "inactive" one's lane is masked off: `frame` is then where its thread is."""

    id: WorkItem
    state: Literal["live", "inactive", "finished", "not started"]
    thread: int | None = None
    lane: int | None = None
    frame: Frame | None = None


@frozen
class SourceLine:
    """One line of a `Listing`. It `has_code` if a breakpoint can stop there."""

    number: int
    text: str
    has_code: bool


@frozen
class Listing:
    """Some lines of a source file that has `length` lines. `path` is as in `Frame`.

    The text `is_verified` if the binary has its checksum. Otherwise it is that of the file as it is now.
    """

    file: str
    path: str | None
    length: int
    lines: tuple[SourceLine, ...]
    is_verified: bool = True


@frozen
class MachineInstruction:
    """One instruction of a disassembly.

    `address` is an offset into the kernel's code, and `offset` is one into `function`.
    """

    address: int
    data: bytes
    text: str
    function: str
    offset: int
    file: str = ""
    line: int = 0
    path: str | None = None
