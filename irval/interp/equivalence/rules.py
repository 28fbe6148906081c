"""What one comparison allows a pass to change, and how it runs the two shaders."""

from __future__ import annotations

from functools import cached_property

from attrs import frozen

from irval.interp.binding import WORKGROUP_STAGES
from irval.interp.copies import Copies
from irval.interp.equivalence import rounding
from irval.interp.equivalence.changes import rewritten
from irval.interp.equivalence.execution import Conditions
from irval.interp.equivalence.freedom import Freedom, has_floats
from irval.interp.equivalence.prepared import Prepared
from irval.interp.equivalence.trial import AFTER, BEFORE, OutputReader, Trial
from irval.interp.equivalence.visibility import writes_for_others
from irval.interp.intrinsics.subgroups import QUAD
from irval.interp.io_slots import output_space
from irval.interp.program import Program
from irval.interp.runner import default_subgroup_size
from irval.ir import Alu, Instr

_FILLERS = (0x7B, 0xD6)
"""Bytes for undefined values. As floats they are huge, so that they show in a sum; as booleans they are opposite."""
_VEC4_BYTES = 16
"""A pass picks a component by a promise of this much. If only a greater one is false, the pass must still be right."""


@frozen(kw_only=True)
class Allowances:
    """What a pass may change, beyond making undefined values defined."""

    inexact: bool = True
    """It may rewrite floats by the laws of real numbers, unless `exact` or the float controls forbid that."""
    tolerance: float = 0.0
    """Floats may differ by this much more, both relative and absolute."""
    linking: bool = False
    """It may remove and move the variables through which stages talk to each other."""
    rebinding: bool = False
    """Locations and bindings may have been renumbered, so a difference that comes with new ones proves nothing."""


class Rules:
    def __init__(
        self, shaders: tuple[Prepared, Prepared], allow: Allowances, max_steps: int, subgroup_size: int | None = None
    ) -> None:
        self.shaders, self._allow, self._max_steps = shaders, allow, max_steps
        self.subgroup_size = subgroup_size or default_subgroup_size(shaders[BEFORE].shader)

    @cached_property
    def changed(self) -> tuple[list[Instr], list[Instr]]:
        """Of each shader, the instructions that the other has no like of."""
        old, new = (shader.fingerprints for shader in self.shaders)
        return old.missing_from(new), new.missing_from(old)

    @property
    def invocations(self) -> int:
        """The fewest that show all that the shaders do, where their header leaves the number open."""
        stage = self.shaders[BEFORE].shader.stage
        if stage in (None, *WORKGROUP_STAGES) or any(shader.uses_subgroups for shader in self.shaders):
            return 2 * self.subgroup_size
        return QUAD if any(shader.uses_quads for shader in self.shaders) else 1

    @cached_property
    def may_race(self) -> bool:
        """Whether the pass changed a shader that writes memory which other invocations can reach."""
        after = self.shaders[AFTER]
        shares_outputs = output_space(after.shader) == "shared"
        return any(self.changed) and any(writes_for_others(instr, shares_outputs) for instr in after.instructions)

    def trial(
        self, programs: tuple[Program, Program], copies: tuple[Copies, Copies], outputs: OutputReader, seed: int = 0
    ) -> Trial:
        allow, filler = self._allow, _FILLERS[seed % len(_FILLERS)]
        conditions = Conditions(
            subgroup_size=self.subgroup_size,
            max_steps=self._max_steps,
            filler=filler,
            largest_alignment=_VEC4_BYTES if self.shaders[BEFORE].overstates_alignment else None,
        )
        return Trial(
            programs=programs,
            copies=copies,
            conditions=conditions,
            outputs=outputs,
            freedoms=self._freedoms,
            tolerance=allow.tolerance,
            may_drop_varyings=allow.linking,
        )

    @cached_property
    def _freedoms(self) -> tuple[Freedom, Freedom]:
        """Floats may move only if the pass touched some, and round anew only if it touched an inexact operation."""
        controls = self.shaders[BEFORE].program.controls
        old, new = (filter(has_floats, changed) for changed in self.changed)
        touches_floats = self._allow.inexact and bool(rewritten(old, new, self.shaders[AFTER].instructions))
        may_round = touches_floats and any(
            has_floats(instr) and (not isinstance(instr, Alu) or rounding.may_be_rewritten(instr, controls))
            for instr in self.changed[BEFORE]
        )
        # Where an initializer becomes constants, or the reverse, only one of the texts has all their digits.
        first, second = (shader.initialized for shader in self.shaders)
        return (
            Freedom(is_first=True, inexact=touches_floats, initialized=dict(list(first - second))),
            Freedom(is_first=False, inexact=may_round, initialized=dict(list(second - first))),
        )
