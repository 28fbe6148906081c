"""Signs that two stages were linked between two dumps, which Mesa does without printing.

A linker drops the outputs that the next stage does not read, puts constants and other inputs in place of inputs, and
moves both to other locations. It also moves arithmetic from a stage to the one before it.
"""

from __future__ import annotations

from typing import NamedTuple

from irval.ir import Deref, Instr, Intrinsic, Shader
from irval.ir.indices import int_index, io_index, written_channels
from irval.triage.moved_arithmetic import VARYING, has_moved_arithmetic

_NO_LOCATION = "~0"
_NOT_BETWEEN_STAGES: dict[str | None, str] = {"vertex": "shader_in", "fragment": "shader_out"}
_Place = tuple[str, int]
"""A location and a component. A variable's location has its components in it."""


class _Side(NamedTuple):
    """A shader's use of its inputs from the stage before, or of its outputs to the next."""

    variables: dict[str, str]
    """The location of each that the code names."""
    lowered: set[_Place]
    by_value: dict[int, set[_Place]]
    """By the number of the value that is loaded or stored, which most passes keep."""

    def is_moved_in(self, other: _Side) -> bool:
        placed = [name for name in self.variables.keys() & other.variables if self.variables[name] != _NO_LOCATION]
        values = self.by_value.keys() & other.by_value
        is_variable_moved = any(self.variables[name] != other.variables[name] for name in placed)
        return is_variable_moved or any(self.by_value[value].isdisjoint(other.by_value[value]) for value in values)

    def differs_from(self, other: _Side) -> bool:
        """Lowering the variables, or the reverse, is no sign: it changes every access."""
        if (self.variables and other.lowered and not self.lowered) or (self.lowered and other.variables):
            return False
        return self.lowered != other.lowered or self.variables.keys() != other.variables.keys()


class Signs(NamedTuple):
    outputs_differ: bool
    """Another set of outputs is written."""
    values_may_differ: bool
    """An input is gone or new, or something has moved. Only the other stage could show whether that is sound."""


def signs_of_linking(before: Shader, after: Shader) -> Signs:
    (old_in, old_out), (new_in, new_out) = _sides(before), _sides(after)
    moved = old_in.is_moved_in(new_in) or old_out.is_moved_in(new_out) or has_moved_arithmetic(before, after)
    # An input that went with all its users was not replaced by anything.
    replaced = old_in.differs_from(new_in) and not _statements(after) <= _statements(before)
    return Signs(old_out.differs_from(new_out), moved or replaced)


def _statements(shader: Shader) -> set[tuple[object, ...]]:
    return {_statement(instr) for function in shader.impls for instr in function.instructions()}


def _statement(instr: Instr) -> tuple[object, ...]:
    """The numbers of an instruction's result and sources; and for a store, which has no number, what it says."""
    sources = [src.value.index for src in instr.srcs]
    if instr.dest:
        return instr.dest.index, *sources
    return f"{instr.op} {instr.indices}" if isinstance(instr, Intrinsic) else None, *sources


def _sides(shader: Shader) -> tuple[_Side, _Side]:
    inputs, outputs = _Side({}, set(), {}), _Side({}, set(), {})
    by_mode = {"shader_in": inputs, "shader_out": outputs}
    by_mode.pop(_NOT_BETWEEN_STAGES.get(shader.stage, ""), None)
    for instr in (instr for function in shader.impls for instr in function.instructions()):
        if isinstance(instr, Deref) and (variable := instr.var) and variable.mode in by_mode:
            if (location := variable.location or _NO_LOCATION).startswith((VARYING, _NO_LOCATION)):
                by_mode[variable.mode].variables[variable.name] = location
        elif isinstance(instr, Intrinsic) and (location := io_index(instr).location).startswith(VARYING):
            value = instr.dest or instr.srcs[0].value
            channels = written_channels(instr, value.num_components)
            places = {(location, int_index(instr, "component") + channel) for channel in channels}
            side = outputs if "output" in instr.op else inputs
            side.lowered.update(places)
            side.by_value.setdefault(value.index, set()).update(places)
    return inputs, outputs
