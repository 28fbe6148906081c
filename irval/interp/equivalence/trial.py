"""Two shaders on the same inputs, and which of their outputs differ by more than a pass may change them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, frozen

from irval.interp.copies import Copies
from irval.interp.equivalence import matching
from irval.interp.equivalence.execution import DISCARDED, Conditions, Execution, by_copy, execute
from irval.interp.equivalence.freedom import Freedom
from irval.interp.equivalence.shadows import resized
from irval.interp.equivalence.tracking import Tracker
from irval.interp.made_up.outputs import Output
from irval.interp.program import Program
from irval.launch.events import Listener
from irval.launch.model import Array

SIDES = BEFORE, AFTER = 0, 1
_STEP_ALLOWANCE = 10
"""How many times more steps the second shader gets. A pass may lengthen a shader that was just within the limit."""
_ABSENT_IS_ZERO = (DISCARDED, "out:@", "out:emitted", "out:restarts")
"""How the names of outputs start that record an event. Any other output that a shader lacks is undefined."""

OutputReader: TypeAlias = Callable[[int, Mapping[str, Array]], Mapping[str, Output]]
"""From a side and its results, the outputs under names that both sides share."""


class ShapesDiffer(Exception):
    """An output has two shapes, so its elements cannot be paired."""


class Mismatch(NamedTuple):
    """One output of both shaders, and which of its elements differ."""

    name: str
    old: Array
    new: Array
    elements: Array


@frozen(eq=False, kw_only=True)
class Trial:
    """Each pair holds the first shader's part, and then the second's."""

    programs: tuple[Program, Program]
    copies: tuple[Copies, Copies]
    conditions: Conditions
    outputs: OutputReader
    freedoms: tuple[Freedom, Freedom]
    tolerance: float = 0.0
    may_drop_varyings: bool = False

    @property
    def count(self) -> int:
        return self.copies[BEFORE].count

    def under(self, **conditions: Any) -> Trial:
        return evolve(self, conditions=evolve(self.conditions, **conditions))

    def shortened(self, steps: int) -> Trial:
        return self.under(max_steps=min(self.conditions.max_steps, steps))

    def pick(self, copy: int) -> Trial:
        """The trial of one copy alone."""
        old, new = (Copies(copies.pick(copy)) for copies in self.copies)
        return evolve(self, copies=(old, new))

    def run(self, side: int, *, tracker: Tracker | None = None, listeners: Sequence[Listener] = ()) -> Execution:
        conditions = self.conditions
        if side == AFTER and self.count == 1:
            conditions = evolve(conditions, max_steps=_STEP_ALLOWANCE * conditions.max_steps)
        return execute(self.programs[side], self.copies[side], conditions, tracker=tracker, listeners=listeners)

    def unequal(self, old: Execution, new: Execution) -> list[Mismatch]:
        """Where the bits differ, in the copies that neither shader failed on. This is quick."""
        found = []
        is_valid = ~(old.failed | new.failed)
        for name, was, now, is_varying in self._paired(old, new):
            elements = matching.unequal(was, now)
            if not elements.any():
                continue
            if name.startswith("out:") and not name.startswith(_ABSENT_IS_ZERO):
                elements &= ~self.is_filler(was)
                if self.may_drop_varyings and is_varying:
                    elements &= ~self.is_filler(now)
                for discarded in (old.results.get(DISCARDED), new.results.get(DISCARDED)):
                    if discarded is not None and len(discarded) == len(elements):
                        elements[discarded] = False
            found.append(Mismatch(name, was, now, elements & _for_each_element(is_valid, elements)))
        return [each for each in found if each.elements.any()]

    def beyond_doubt(self, mismatches: list[Mismatch]) -> tuple[list[Mismatch], Array]:
        """Those mismatches that no undefined value and no rounding explains, and which invocations were lost.

        It runs the shaders again, and follows how far each value is free to move.
        """
        lost = None
        shadows: list[Mapping[str, Output]] = [{}, {}]
        for side in SIDES:
            tracker = Tracker(self.freedoms[side], self.conditions.filler, lost)
            execution = self.run(side, tracker=tracker)
            shadows[side] = self.outputs(side, dict(map(_widened, execution.results.items())))
            is_lost = tracker.lost[: self.count * execution.invocations]
            # Where only the second shader's path is open, the first one's stores are unmarked: the copy shows nothing.
            is_void = np.zeros(self.count, bool) if lost is None else by_copy(is_lost & ~lost, self.count)
            lost = is_lost
            mismatches = [self._narrowed(each, shadows, lost, is_void) for each in mismatches]
            mismatches = [each for each in mismatches if each.elements.any()]
            if not mismatches:
                break
        assert lost is not None
        return mismatches, lost

    def copies_in(self, mismatches: list[Mismatch]) -> Array:
        """Which copies have one of these."""
        found = np.zeros(self.count, bool)
        for each in mismatches:
            found |= by_copy(each.elements, self.count)
        return found

    def is_filler(self, array: Array) -> Array:
        """Which elements hold what stands for an undefined value. A single byte may do so by chance."""
        return ~matching.unequal(array, self._filled(array)) & (array.itemsize > 1)

    def _bits(self, output: Output) -> Array:
        if output.written is None or output.written.all():
            return output.bits
        return np.where(output.written, output.bits, self._filled(output.bits))

    def _filled(self, like: Array) -> Array:
        return np.full(like.nbytes, self.conditions.filler, np.uint8).view(like.dtype).reshape(like.shape)

    def _paired(self, old: Execution, new: Execution) -> Iterator[tuple[str, Array, Array, bool]]:
        before, after = self.outputs(BEFORE, old.results), self.outputs(AFTER, new.results)
        for name, output in {**after, **before}.items():
            is_event = name.startswith(_ABSENT_IS_ZERO)
            if name in before and name in after:
                was, now = self._bits(before[name]), self._bits(after[name])
                if was.shape != now.shape or was.itemsize != now.itemsize:
                    raise ShapesDiffer(
                        f"{name} had {was.dtype} of shape {was.shape}, and now has {now.dtype} of shape {now.shape}"
                    )
                yield name, was, now, output.is_varying
            elif name in before:
                if name.startswith("out:"):
                    was = self._bits(output)
                    yield name, was, np.zeros_like(was) if is_event else self._filled(was), output.is_varying
            elif is_event:
                yield name, np.zeros_like(output.bits), output.bits, False

    def _narrowed(
        self, mismatch: Mismatch, shadows: Sequence[Mapping[str, Output]], lost: Array, is_void: Array
    ) -> Mismatch:
        name, was, now, elements = mismatch
        elements = elements & ~_for_each_element(is_void, elements)
        if name == DISCARDED:
            return mismatch._replace(elements=elements & ~_for_each_element(lost, elements))
        old, new = (resized(side[name].bits, was.itemsize) if name in side else np.zeros_like(was) for side in shadows)
        with np.errstate(all="ignore"):
            return mismatch._replace(elements=elements & matching.apart(was, now, old, new, self.tolerance))


class Sample(NamedTuple):
    """One of a trial's launches. Few samples are ever run again, so it is taken out only when asked for."""

    among: Trial
    copy: int

    @property
    def trial(self) -> Trial:
        return self.among.pick(self.copy)


def _widened(shadow: tuple[str, Array]) -> tuple[str, Array]:
    """An output of halves may be converted to singles, which its shadow would not survive."""
    name, array = shadow
    return name, resized(array, 4) if name.startswith("out:") and array.dtype == np.float16 else array


def _for_each_element(flags: Array, elements: Array) -> Array:
    """Flags for the copies or the invocations, spread over the elements of an output."""
    return flags.repeat(elements.size // flags.size).reshape(elements.shape)
