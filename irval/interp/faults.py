"""Making a fault that names its place in a shader's text."""

from __future__ import annotations

from irval.ir import If, Instr, Loop, Shader
from irval.launch.faults import Fault, FaultKind, Place, Trap
from irval.launch.invocations import Invocation


def fault_at(
    trap: Trap, shader: Shader, node: Instr | Loop | None = None, invocation: Invocation | None = None
) -> Fault:
    """The fault for a trap at `node`, or in the shader as a whole."""
    return Fault(trap.kind, trap.problem, invocation, place_of(shader, node))


def unsupported(problem: str, shader: Shader, node: Instr | None = None) -> Fault:
    """The fault for a shader that cannot be run at all."""
    return Fault(FaultKind.UNSUPPORTED, problem, None, place_of(shader, node))


def place_of(shader: Shader, node: Instr | If | Loop | None) -> Place:
    source = shader.source
    file = source.path if source else "<shader>"
    if node is None:
        return Place(file)
    text = source.lines[source.position(node.line)].strip() if source and node.line else repr(node)
    return Place(file, node.line, text)
