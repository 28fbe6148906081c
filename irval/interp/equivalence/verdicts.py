"""The three answers of a comparison."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import field, frozen

from irval.checkers.reports import Report
from irval.interp.equivalence.trial import Sample
from irval.ir import Instr
from irval.launch.faults import Fault
from irval.launch.invocations import Invocation
from irval.launch.model import LaunchError
from irval.text import plural

_LEAST_LIKELY_FLOAT, _GREATEST_LIKELY_FLOAT = 1e-9, 1e12


@frozen
class Outcome:
    """What one shader left in one place. `line` is 0 if it never wrote there, or did so in code built in memory."""

    value: np.generic
    invocation: Invocation | None
    line: int
    is_undefined: bool = False

    def __str__(self) -> str:
        text = "undefined" if self.is_undefined else _describe(self.value)
        if self.invocation is None:
            return f"{text}, never written"
        place = f" at line {self.line}" if self.line else ""
        return f"{text}, from {self.invocation}{place}"


def _describe(value: np.generic) -> str:
    """An integer comes in hex and in decimal, and as a float too if its bits look like one."""
    if value.dtype.kind not in "iu":
        return str(value)
    bits = f"{value:#0{2 + 2 * value.itemsize}x}"
    if value.dtype == np.uint32:
        number = value.view(np.float32)
        if _LEAST_LIKELY_FLOAT < abs(number) < _GREATEST_LIKELY_FLOAT:
            return f"{bits} ({value}, or {number!s} as a float)"
    return f"{bits} ({value})"


@frozen
class Difference:
    """How two shaders differ: in one element of one result, or by a `fault` or a `race` that only the second has."""

    name: str = ""
    index: tuple[int, ...] = ()
    before: Outcome | None = None
    after: Outcome | None = None
    count: int = 0
    """How many elements of that result differ."""
    fault: Fault | LaunchError | None = None
    race: Report | None = None

    @property
    def invocation(self) -> Invocation | None:
        if self.before and self.after:
            return self.before.invocation or self.after.invocation
        if self.race:
            return self.race.invocation
        return self.fault.invocation if isinstance(self.fault, Fault) else None

    def __str__(self) -> str:
        if self.fault:
            return f"only the second shader fails: {self.fault}"
        if self.race:
            return f"only the second shader has a data race: {self.race}"
        others = f" (and {self.count - 1} more)" if self.count > 1 else ""
        return f"{self.name}{list(self.index)} differs{others}\n  before: {self.before}\n  after:  {self.after}"


@frozen
class Coverage:
    """How much of one shader ran, on the launches that were compared."""

    instructions: int
    unreached: Sequence[Instr]
    blocks: Sequence[bool] = field(repr=False)
    """Whether each block ran, in printed order."""

    def __str__(self) -> str:
        return f"{self.instructions - len(self.unreached)} of {plural(self.instructions, 'instruction')}"


@frozen
class NoDifference:
    """No launch that was tried shows a difference. That is evidence, and no proof."""

    launches: int
    """How many were compared."""
    invocations: int
    """In all of those."""
    dropped: int
    """How many more showed nothing, because of a long loop, a fault, or a branch on what is undefined."""
    before: Coverage
    after: Coverage
    opaque: frozenset[str]
    """The operations that ran as made-up functions, for want of a model."""
    has_outputs: bool
    """Whether the first shader ran anything that the comparison could see, such as a store to a buffer."""
    samples: Sequence[Sample] = field(eq=False, repr=False)
    """A few of the launches: one from each round, and enough to run every block that ran."""

    def __str__(self) -> str:
        tried = f"{plural(self.launches, 'set')} of inputs ({plural(self.invocations, 'invocation')})"
        lines = [f"no difference found on {tried}", f"ran {self.before} of the first, and {self.after} of the second"]
        for name, coverage in (("first", self.before), ("second", self.after)):
            if spans := _spans(coverage.unreached):
                lines.append(f"never ran in the {name}: {spans}")
        if not self.has_outputs:
            lines.append("the first wrote no buffer, image or output, so there was little to compare")
        if self.dropped:
            lines.append(
                f"left out {self.dropped:,} more, on which a shader ran too long, or the first has no defined result"
            )
        return "\n  ".join([*lines, *opaque_note(self.opaque)])


@frozen
class CannotCompare:
    """The shaders could not be run alike, or the text does not show whether a difference is real."""

    reason: str

    def __str__(self) -> str:
        return f"cannot compare: {self.reason}"


def opaque_note(opaque: frozenset[str]) -> list[str]:
    return [f"this rests on made-up meanings for {', '.join(sorted(opaque))}"] if opaque else []


def _spans(instructions: Sequence[Instr], most: int = 8) -> str:
    """Such as `lines 4-7, 12`. Code that was built in memory has none."""
    spans: list[list[int]] = []
    for line in sorted({instr.line for instr in instructions if instr.line}):
        if spans and line == spans[-1][1] + 1:
            spans[-1][1] = line
        else:
            spans.append([line, line])
    words = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
    text = ", ".join(words[:most] + ["..."] * (len(words) > most))
    return text and f"{'line' if text.isdigit() else 'lines'} {text}"
