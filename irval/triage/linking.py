"""Signs that two stages were linked between two dumps, which Mesa does without printing.

A linker drops the outputs that the next stage does not read, puts constants and other inputs in place of inputs, and
moves both to other locations.
"""

from __future__ import annotations

from typing import NamedTuple

from irval.ir import Deref, Intrinsic, Shader
from irval.ir.indices import int_index, io_index, written_channels

_VARYING = "VARYING_SLOT_"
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
        shared_names, shared_values = self.variables.keys() & other.variables, self.by_value.keys() & other.by_value
        return any(self.variables[name] != other.variables[name] for name in shared_names) or any(
            self.by_value[value].isdisjoint(other.by_value[value]) for value in shared_values
        )

    def differs_from(self, other: _Side) -> bool:
        """Lowering the variables, or the reverse, is no sign: it changes every access."""
        if (self.variables and other.lowered and not self.lowered) or (self.lowered and other.variables):
            return False
        return self.lowered != other.lowered or {*self.variables.values()} != {*other.variables.values()}


class Signs(NamedTuple):
    outputs_differ: bool
    """Another set of outputs is written."""
    values_may_differ: bool
    """An input is gone or new, or something has moved. Only the other stage could show whether that is sound."""


def signs_of_linking(before: Shader, after: Shader) -> Signs:
    (old_in, old_out), (new_in, new_out) = _sides(before), _sides(after)
    moved = old_in.is_moved_in(new_in) or old_out.is_moved_in(new_out)
    return Signs(old_out.differs_from(new_out), moved or old_in.differs_from(new_in))


def _sides(shader: Shader) -> tuple[_Side, _Side]:
    inputs, outputs = _Side({}, set(), {}), _Side({}, set(), {})
    by_mode = {"shader_in": inputs, "shader_out": outputs}
    for instr in (instr for function in shader.impls for instr in function.instructions()):
        if isinstance(instr, Deref) and (variable := instr.var) and variable.mode in by_mode:
            if (location := variable.location or "~0").startswith((_VARYING, "~0")):
                by_mode[variable.mode].variables[variable.name] = location
        elif isinstance(instr, Intrinsic) and (location := io_index(instr).location).startswith(_VARYING):
            value = instr.dest or instr.srcs[0].value
            channels = written_channels(instr, value.num_components)
            places = {(location, int_index(instr, "component") + channel) for channel in channels}
            side = outputs if "output" in instr.op else inputs
            side.lowered.update(places)
            side.by_value.setdefault(value.index, set()).update(places)
    return inputs, outputs
