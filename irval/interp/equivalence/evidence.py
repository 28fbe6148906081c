"""What the launches so far have shown, short of a difference."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from irval.interp.equivalence.execution import Execution
from irval.interp.equivalence.judging import UNDEFINED_PATH, NoEvidence, judge
from irval.interp.equivalence.prepared import Prepared
from irval.interp.equivalence.trial import BEFORE, SIDES, Sample, Trial
from irval.interp.equivalence.verdicts import CannotCompare, Coverage, Difference, NoDifference
from irval.interp.equivalence.visibility import is_visible
from irval.interp.equivalence.witness import Different
from irval.ir import Block, Instr
from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Array

_ENGINE_FAULTS = (FaultKind.UNSUPPORTED, FaultKind.LIMIT)
"""These say nothing against a shader."""
_NOTHING_WRITTEN = "the first shader writes nothing on the inputs that could be compared"


class Evidence:
    def __init__(self, shaders: tuple[Prepared, Prepared]) -> None:
        self._shaders = shaders
        self.launches = self._invocations = self._dropped = 0
        self._reached: tuple[set[Block], set[Block]] = (set(), set())
        self._samples: list[Sample] = []
        self._opaque: frozenset[str] = frozenset()
        self._unsettled = ""
        """Why a launch on which the results do differ is no witness."""
        self._obstacle = ""
        """Why the first launch that was dropped showed nothing."""

    def add(self, trial: Trial, old: Execution, new: Execution, agrees: Array) -> None:
        """Count the copies in which the two runs agree."""
        count = int(np.count_nonzero(agrees))
        self.launches += count
        self._invocations += count * old.invocations
        self._dropped += agrees.size - count
        self._opaque |= old.opaque | new.opaque
        chosen = np.zeros_like(agrees)
        for reached, execution in zip(self._reached, (old, new), strict=True):
            for block, copies in execution.reached.items():
                if block not in reached and (copies := copies & agrees).any():
                    reached.add(block)
                    if not (copies & chosen).any():
                        chosen[copies.argmax()] = True
        if count and not chosen.any():  # This round's grid or buffers may be of another kind.
            chosen[agrees.argmax()] = True
        self._samples += [Sample(trial, copy) for copy in np.flatnonzero(chosen).tolist()]

    def weigh(self, trial: Trial) -> Different | None:
        """Judge one launch, and keep what it shows."""
        try:
            finding, old, new = judge(trial)
        except Fault as fault:
            if fault.kind is FaultKind.UNSUPPORTED:
                raise
            self._obstacle = self._obstacle or f"the first shader fails on every launch that was tried:\n{fault}"
            return None
        if isinstance(finding, Difference):
            if finding.fault and not (isinstance(finding.fault, Fault) and finding.fault.kind not in _ENGINE_FAULTS):
                raise finding.fault
            return Different(finding, trial, old.opaque | (new.opaque if new else frozenset()))
        if finding is None and new is not None:
            self.add(trial, old, new, np.ones(1, bool))
        elif isinstance(finding, NoEvidence):
            self._obstacle = self._obstacle or finding.reason
        elif finding is not None:
            self._unsettled = self._unsettled or finding.reason
        return None

    @property
    def is_unsettled(self) -> bool:
        return bool(self._unsettled)

    def unreached(self, side: int, instructions: Iterable[Instr]) -> list[Instr]:
        return [instr for instr in instructions if instr.block not in self._reached[side]]

    def verdict(self) -> NoDifference | CannotCompare:
        if self._unsettled or not self.launches:
            return CannotCompare(self._unsettled or self._obstacle or UNDEFINED_PATH)
        before, after = (self._coverage(side) for side in SIDES)
        ran = [instr for instr in self._shaders[BEFORE].instructions if instr.block in self._reached[BEFORE]]
        has_outputs = any(map(is_visible, ran))
        if not has_outputs and self._dropped and any(map(is_visible, before.unreached)):
            return CannotCompare(self._obstacle or _NOTHING_WRITTEN)
        counts = self.launches, self._invocations, self._dropped
        return NoDifference(*counts, before, after, self._opaque, has_outputs, self._samples)

    def _coverage(self, side: int) -> Coverage:
        instructions = self._shaders[side].instructions
        blocks = [block for function in self._shaders[side].program.shader.impls for block in function.blocks()]
        ran = [block in self._reached[side] for block in blocks]
        return Coverage(len(instructions), self.unreached(side, instructions), ran)
