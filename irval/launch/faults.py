"""What stops a run on either engine: the kind of fault, the invocation that caused it, and its place."""

from __future__ import annotations

from enum import StrEnum

from attrs import frozen

from irval.errors import IrvalError
from irval.launch.invocations import Invocation
from irval.launch.model import Size
from irval.text import shown_path


class FaultKind(StrEnum):
    """What went wrong. Each kind equals its name in messages, such as `"out-of-bounds"`."""

    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    BARRIER = "barrier"
    STEP_LIMIT = "step-limit"
    LIMIT = "limit"
    ILLEGAL = "illegal"
    UNSUPPORTED = "unsupported"


@frozen
class Place:
    """A line of the user's source."""

    file: str
    line: int = 0
    """It is 0 where the line is not known, as for code that was built in memory."""
    text: str | None = None

    def __str__(self) -> str:
        return f"{shown_path(self.file)}:{self.line}" if self.line else shown_path(self.file)


class Fault(IrvalError):
    """A shader or kernel did something that has no defined result, or that the engine cannot run.

    `kind` is a `FaultKind`, and `problem` says in words what happened. `invocation` and `place` say who did it and
    where, and are None if the engine cannot tell.
    """

    def __init__(self, kind: FaultKind, problem: str, invocation: Invocation | None, place: Place | None) -> None:
        self.kind = kind
        self.problem = problem
        self.invocation = invocation
        self.place = place
        super().__init__(self._report())

    @property
    def line(self) -> int:
        """The line of source, or 0 if it is not known."""
        return self.place.line if self.place else 0

    @property
    def work_item(self) -> Size | None:
        """The global id of the invocation, if it has one."""
        return self.invocation.global_id if self.invocation else None

    def _report(self) -> str:
        heading = f"error[{self.kind}]: {self.problem}"
        lines = [f"{self.place}: {heading}" if self.place else heading]
        if self.place and self.place.text:
            lines.append(self.place.text)
        if self.invocation:
            lines.append(f"in {self.invocation}")
        return "\n    ".join(lines)


class Trap(Exception):
    """A fault inside an engine, on its way up to the code that can name its invocation and place.

    Whoever raises it gives what it knows. On the interpreter, `lane` is a position among the active lanes. On the
    device, it is a channel of the hardware thread in `slot`, `address` is that of a memory access, and the scheduler
    sets `ip` to the address of the instruction.
    """

    def __init__(
        self,
        kind: FaultKind,
        problem: str,
        lane: int | None = None,
        *,
        slot: int | None = None,
        address: int | None = None,
    ) -> None:
        super().__init__(problem)
        self.kind = kind
        self.problem = problem
        self.lane = lane
        self.slot = slot
        self.address = address
        self.ip = 0
