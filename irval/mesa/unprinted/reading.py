"""One whole shader that a text could stand for.

A `Reading` supplies what the text lacks: from what the user stated, from the rest of the text, or else by a guess. A
guess is harmless until a pass looks at it, and no list says which passes do. So `refuse_observed_guesses` runs the
passes on other readings too, and refuses the shader if the outcome changes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from shlex import quote

from irval.errors import InputError
from irval.ir import Alu, Deref, Shader, Tex, Type, Variable
from irval.ir.float_controls import Requests, float_requests
from irval.mesa import spellings
from irval.mesa.errors import Refused
from irval.mesa.facts import Facts
from irval.mesa.spellings import Fields, Value, Version
from irval.mesa.unprinted import floats, textures
from irval.mesa.unprinted.gaps import Chooser, Gap
from irval.mesa.unprinted.initializers import Constant, MismatchError, constant_of, inline_sampler_fields
from irval.mesa.unprinted.types import FullType, Types

_UNLISTED_LOCATIONS = (-1, 200)  # Mesa declares only the inputs and outputs in slots 0 to 127.
_MOST_CONSTANT_DATA = 1 << 24
_FILLERS = (b"\0", b"\x5a")


class Reading:
    """A shader in the terms of one version of Mesa. Each method may raise `Refused`."""

    def __init__(self, shader: Shader, facts: Facts, version: Version, choices: Mapping[str, int] | None = None):
        self.shader, self.facts, self.version = shader, facts, version
        self._chooser = Chooser(choices or {})
        self._types = Types(shader, facts, self._chooser)

    @property
    def gaps(self) -> list[Gap]:
        """What has been guessed so far."""
        return [gap for gap, _ in self._chooser.gaps.values()]

    def type(self, type: Type, line: int = 0) -> FullType:
        return self._types.full(type, line)

    def member_index(self, deref: Deref) -> int:
        return self._types.member_index(deref)

    @cached_property
    def unlisted_variables(self) -> list[Variable]:
        """The inputs and outputs that derefs name but nothing declares. Valid shaders have them."""
        declared = set(self.shader.variables)
        instrs = (instr for function in self.shader.impls for instr in function.instructions())
        named = dict.fromkeys(instr.var for instr in instrs if isinstance(instr, Deref) and instr.var)
        return [it for it in named if it not in declared and it.mode in ("shader_in", "shader_out")]

    def variable_fields(self, variable: Variable) -> Fields:
        """The fields of a `nir_variable`, but for its name, its type and its initializers."""
        stated = self.facts.variables.get(variable.name, {})
        fields = spellings.variable_fields(variable)
        if variable.type.kind == "sampler" and isinstance(variable.initializer, tuple):
            fields |= inline_sampler_fields(variable)
        if variable.location is None and "location" not in stated and variable in self.unlisted_variables:
            gap = Gap(f"the location of `{variable.name}`", f"variable {variable.name}.location = 32", variable.line)
            fields["data.location"] = self._chooser.choose(gap, _UNLISTED_LOCATIONS)
        elif variable in self._free_slots:
            fields["data.location"] = self._free_slots[variable]
        return fields | {f"data.{name}": value for name, value in stated.items()}

    @cached_property
    def _free_slots(self) -> dict[Variable, str]:
        """A generic slot for each input and output that is declared with none. Slot 0 would be the position."""
        prefixes = {("vertex", "shader_in"): "VERT_ATTRIB_GENERIC", ("fragment", "shader_out"): "FRAG_RESULT_DATA"}
        slots = {}
        for mode in ("shader_in", "shader_out"):
            prefix = prefixes.get((self.shader.stage or "", mode), "VARYING_SLOT_VAR")
            variables = [each for each in self.shader.variables if each.mode == mode]
            placed = ((re.match(rf"{prefix}(\d+)", each.location or ""), each) for each in variables)
            free = max((int(found[1]) + _slot_count(each.type) for found, each in placed if found), default=0)
            for variable in variables:
                if variable.location is None:
                    slots[variable] = f"{prefix}{free}"
                    free += _slot_count(variable.type)
        return slots

    def initializer(self, variable: Variable) -> Constant | Variable | None:
        """Its `constant_initializer`, or the variable that is its `pointer_initializer`."""
        value, name = variable.initializer, variable.name
        if value is None or (variable.type.kind == "sampler" and isinstance(value, tuple)):
            return None
        if isinstance(value, str) and value.startswith("&"):
            for other in self.shader.variables:
                if other.name == value[1:]:
                    return other
            raise Refused(f"`{name}` starts as a pointer to `{value[1:]}`, which is not declared", variable.line)
        inner = variable.type.without_array
        if value != "null" and inner.kind == "struct" and not self._types.has_known_members(inner):
            gap = Gap(f"the members of `{inner}`", f"struct {inner} {{ vec4 a; float[2] b; }}", variable.line)
            raise _refusal(f"the initializer of `{name}` needs", gap)
        try:
            return constant_of(value, self.type(variable.type, variable.line))
        except MismatchError:
            advice = "; Mesa prints only the first component, so add the others" if inner.bit_size == 64 else ""
            raise Refused(
                f"the initializer of `{name}` does not fit `{variable.type}`{advice}", variable.line
            ) from None

    def constant_data(self) -> bytes:
        """Mesa prints only how much there is."""
        size, stated = self.shader.info.number("constants"), self.facts.constants
        line = self.shader.source.header_lines.get("constants", 0) if self.shader.source else 0
        if not size:
            return b""
        if size > _MOST_CONSTANT_DATA:
            raise Refused(f"`constants: {size}` is more constant data than irval gives to Mesa", line)
        if stated is None:
            # Unlike a guessed type, guessed data that a pass folds in would change what the shader computes.
            gap = Gap("the shader's constant data", "constants = 00 00 80 3f", line, may_guess=False)
            return self._chooser.choose(gap, _FILLERS) * size
        if len(stated) != size:
            raise Refused(f"the shader has {size} bytes of constant data, but --state gives {len(stated)}", line)
        return stated

    def tex_fields(self, tex: Tex) -> Fields:
        return textures.tex_fields(tex, self.shader, self.facts, self._chooser)

    def alu_fields(self, alu: Alu) -> Fields:
        return floats.alu_fields(alu, self._float_requests, self.version)

    @property
    def float_controls(self) -> Value:
        """The header's `float_controls_execution_mode`."""
        return floats.execution_mode(self._float_requests, self.version)

    @cached_property
    def _float_requests(self) -> Requests:
        try:
            return float_requests(self.shader)
        except InputError as error:
            raise Refused(str(error), 0) from None

    def refuse_observed_guesses(self, has_other_outcome: Callable[[Reading], bool]) -> None:
        """Raise `Refused` if another reading has another outcome than this one, which has been built already."""
        counts = {
            gap: count for gap, count in self._chooser.gaps.values() if not (gap.may_guess and self.facts.may_guess)
        }

        def differs(gaps: Iterable[Gap], choice: int) -> bool:
            choices = {gap.what: choice for gap in gaps}
            return has_other_outcome(Reading(self.shader, self.facts, self.version, choices))

        for choice in range(1, max(counts.values(), default=0)):
            if differs(counts, choice):
                observed = next((gap for gap in counts if differs([gap], choice)), next(iter(counts)))
                raise _refusal("the result depends on", observed)


def _slot_count(type: Type) -> int:
    if type.kind in ("array", "matrix") and type.element:
        return max(type.length, 1) * _slot_count(type.element)
    return 2 if type.bit_size * type.components > 128 else 1


def _refusal(subject: str, gap: Gap) -> Refused:
    message = f"{subject} {gap.what}, which the text does not show; state it, as in --state {quote(gap.statement)}"
    return Refused(message, gap.line)
