"""What stops a run, and where."""

from __future__ import annotations

from typing import Literal

from attrs import frozen

from irval.errors import IrvalError
from irval.ir import Instr, Loop, Shader
from irval.launch.model import Size

FaultKind = Literal["out-of-bounds", "barrier", "step-limit", "limit", "unsupported"]


@frozen
class Invocation:
    """`index` counts through the first work group, then the next. A vertex or fragment has no other id."""

    index: int
    global_id: Size | None = None
    group: Size | None = None
    local_id: Size | None = None

    def __str__(self) -> str:
        if self.global_id is None:
            return f"invocation {self.index}"
        return f"invocation {self.global_id} (group {self.group}, local {self.local_id})"


class Fault(IrvalError):
    """A shader did what has no meaning, or what the interpreter cannot run. `line` is 0 for code built in memory."""

    def __init__(
        self, kind: FaultKind, problem: str, shader: Shader, instr: Instr | Loop | None, invocation: Invocation | None
    ) -> None:
        self.kind, self.problem, self.instr, self.invocation = kind, problem, instr, invocation
        self.line = instr.line if instr else 0
        source = shader.source
        place = (source.path if source else "<shader>") + (f":{self.line}" if self.line else "")
        lines = [f"{place}: error[{kind}]: {problem}"]
        if instr:
            lines.append(source.lines[source.position(self.line)].strip() if source and self.line else repr(instr))
        if invocation:
            lines.append(f"in {invocation}")
        super().__init__("\n    ".join(lines))


class Trap(Exception):
    """A fault on its way to the executor, which knows the instruction. `lane` is a position among the active lanes."""

    def __init__(self, kind: FaultKind, problem: str, lane: int = 0) -> None:
        self.kind, self.problem, self.lane = kind, problem, lane
