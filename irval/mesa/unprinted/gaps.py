"""Facts that the text leaves open, and the choice that is made for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

_Candidate = TypeVar("_Candidate")


class Gap(NamedTuple):
    what: str
    """Such as `the shape of texture 1`. It identifies the gap."""
    statement: str
    """An example of what would settle it."""
    line: int = 0
    may_guess: bool = True
    """Whether `--state guess` settles it."""


class Chooser:
    """Settles each gap by its first candidate, or by the one that `choices` names, and keeps the gaps that it met."""

    def __init__(self, choices: Mapping[str, int]) -> None:
        self._choices = choices
        self.gaps: dict[str, tuple[Gap, int]] = {}
        """By `what`: each gap, and how many candidates it has."""

    def choose(self, gap: Gap, candidates: Sequence[_Candidate]) -> _Candidate:
        if len(candidates) > 1:
            first, most = self.gaps.get(gap.what, (gap, 0))
            self.gaps[gap.what] = first, max(most, len(candidates))
        return candidates[self._choices.get(gap.what, 0) % len(candidates)]
