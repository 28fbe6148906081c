"""Counting what a pass did to generated shaders. Every pytest run loads this, so it imports little."""

from __future__ import annotations

from dataclasses import dataclass

from irval.testing.failures import CheckFailed
from irval.text import plural


@dataclass
class Tally:
    shaders: int = 0
    changed: int = 0
    uncompared: int = 0
    """How many of the changed shaders showed nothing when they ran."""
    failed: int = 0
    endless: int = 0
    """How many of the failures were loops that no longer end."""
    hung: int = 0
    """How many were hangs of the pass itself."""
    lines: int = 0
    """How many the pass added, changed or removed, in the shaders that ran."""
    lines_run: int = 0
    obstacle: str = ""
    """Why the first uncompared shader showed nothing."""
    refused: int = 0
    """How many could not be given to Mesa."""
    refusal: str = ""

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.shaders + other.shaders,
            self.changed + other.changed,
            self.uncompared + other.uncompared,
            self.failed + other.failed,
            self.endless + other.endless,
            self.hung + other.hung,
            self.lines + other.lines,
            self.lines_run + other.lines_run,
            self.obstacle or other.obstacle,
            self.refused + other.refused,
            self.refusal or other.refusal,
        )

    def __str__(self) -> str:
        parts = [f"changed {self.changed} of {plural(self.shaders, 'generated shader')}"]
        if self.lines:
            share = 100 * self.lines_run // self.lines
            parts.append(f"{share}% of the changed code ran ({self.lines_run} of {plural(self.lines, 'line')})")
        if self.uncompared:
            parts.append(f"{self.uncompared:,} could not be compared (the first: {self.obstacle})")
        if self.refused:
            parts.append(f"{self.refused:,} could not be given to Mesa (the first: {self.refusal})")
        if self.failed:
            parts.append(f"it failed on {self.failed:,}")
        return "; ".join(parts)


class Tallies(dict[str, Tally]):
    """By the name of the pass."""

    def __missing__(self, name: str) -> Tally:
        return self.setdefault(name, Tally())

    def require_evidence(self) -> None:
        """Fail if several shaders showed nothing about a pass. One alone may be a single case of a wider test."""
        __tracebackhide__ = True
        for name, tally in self.items():
            if tally.shaders < 2 or tally.failed:
                continue
            if tally.refused == tally.shaders:
                raise CheckFailed(f"no generated shader could be given to {name}; the first: {tally.refusal}")
            if not tally.changed:
                raise CheckFailed(
                    f"{name} changed none of {tally.shaders:,} generated shaders, so nothing was tested\n\n"
                    "Choose shaders that it works on, with shaders(features=...) or shaders(like=PATH), or put the\n"
                    "passes that prepare for it first in a list. Only shaders(stage=...) has textures.\n"
                    "If the pass must leave these shaders alone, say so with progress=False."
                )
            if tally.uncompared == tally.changed or (tally.lines and not tally.lines_run):
                raise CheckFailed(
                    f"the test shows nothing about {name}, which {tally}\n\n"
                    "Try more examples, or other shaders with shaders(features=...) or shaders(like=PATH)."
                )
